// Edits that change the values of tensors and keep their shapes.
#include "core/base/text.h"
#include "core/edit/computed.h"
#include "core/edit/edit_kind.h"
#include "core/edit/literal.h"
#include "core/edit/scope.h"
#include "core/model/flat_models.h"
#include "core/model/param_map.h"
#include "core/model/role.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

using Type = Parameter::Type;

Tensor castAndWatch(Draft& draft, const std::string& path, const Tensor& tensor, DType to) {
    if (holdsExactly(to, tensor.dtype()))
        return cast(tensor, to);
    return watched(draft, path, [&](Witness witness) { return cast(tensor, to, std::move(witness)); });
}

template <typename Change>
ValueChange eachValue(Change change) {
    return [change](std::uint64_t /*first*/, std::span<double> values) {
        std::ranges::transform(values, values.begin(), change);
    };
}

/// What a cast would spoil, as the end of a sentence; empty where it only rounds.
std::string damageOf(const Tensor& narrowed, const CastWitness& witness, bool isDividedBy, Progress& progress) {
    if (witness.overflow)
        return fmt::format("has values that overflow {}", narrowed.typeName());
    if (!witness.underflow || narrowed.kind() != Kind::Float)
        return {};
    if (isDividedBy || isAllZero(narrowed, progress))
        return fmt::format("has values that underflow {} to zero", narrowed.typeName());
    return {};
}

void castTensors(Draft& draft, const Arguments& arguments) {
    const DType to = *dtypeNamed(arguments.text("to"));
    const Scope scope(arguments);
    std::map<std::string, NodePtr> nodes;
    bool widensAll = true;
    for (const Child& leaf : tensorsIn(draft, scope)) {
        const Tensor& tensor = *leaf.node->tensor;
        nodes[leaf.name] = leaf.node;
        widensAll = widensAll && (tensor.kind() != kindOf(to) || holdsExactly(to, tensor.dtype()));
    }
    Targets targets{kindOf(to), {TensorRole::Weight, TensorRole::Statistic}};
    if (widensAll || kindOf(to) != Kind::Float)
        targets.roles.insert(targets.roles.end(), {TensorRole::Buffer, TensorRole::Scale});
    Texts spoilt;
    Texts flushed;
    bool castsAny = false;
    changeTensors(draft, scope, targets, [&](const std::string& path, const Tensor& tensor) {
        const TensorRole role = roleOf(path, *nodes.at(path));
        if (role == TensorRole::Setting && tensor.kind() == Kind::Float && !holdsExactly(to, tensor.dtype())) {
            spoilt.push_back(fmt::format("'{}' is an operator's setting, which is never rounded", path));
            return tensor;
        }
        const auto witness = std::make_shared<CastWitness>();
        Tensor narrowed = cast(tensor, to, witness);
        if (!holdsExactly(to, tensor.dtype()))
            rehearse(narrowed, draft.progress);
        const bool isDividedBy = role == TensorRole::Scale || isVariance(path, *nodes.at(path));
        if (const std::string damage = damageOf(narrowed, *witness, isDividedBy, draft.progress); !damage.empty()) {
            spoilt.push_back(fmt::format("'{}' {}", path, damage));
            return tensor;
        }
        if (witness->underflow)
            flushed.push_back(path);
        castsAny = true;
        return narrowed;
    });
    if (!castsAny)
        refuse(listSome(spoilt), "Leave it as it is, or choose a dtype that holds its values.");
    for (const std::string& reason : spoilt)
        draft.warn(reason + ", so it keeps its dtype.");
    if (!flushed.empty())
        draft.note(fmt::format("Values too near zero for {} become zero in {}.", nameOf(to), listSome(flushed)));
}

void changeAndWatch(Draft& draft, const Arguments& arguments, const ValueChange& change) {
    changeTensors(draft, Scope(arguments), weights(), [&](const std::string& path, const Tensor& tensor) {
        return watched(draft, path,
                       [&](Witness witness) { return withValuesChanged(tensor, change, std::move(witness)); });
    });
}

void scale(Draft& draft, const Arguments& arguments) {
    const double factor = arguments.number("by");
    const double offset = arguments.number("add");
    // Adding zero would turn -0 into +0.
    changeAndWatch(draft, arguments,
                   eachValue([=](double value) { return offset == 0 ? value * factor : value * factor + offset; }));
}

void clamp(Draft& draft, const Arguments& arguments) {
    const double least = arguments.has("min") ? arguments.number("min") : -HUGE_VAL;
    const double most = arguments.has("max") ? arguments.number("max") : HUGE_VAL;
    if (!arguments.has("min") && !arguments.has("max"))
        refuse("there is no bound", "Give 'min', 'max' or both.");
    if (least > most)
        refuse("the lower bound is above the upper one");
    changeAndWatch(draft, arguments, eachValue([=](double value) { return std::clamp(value, least, most); }));
}

void fill(Draft& draft, const Arguments& arguments) {
    changeTensors(draft, Scope(arguments), weights(), [&](const std::string& /*path*/, const Tensor& tensor) {
        return strided(parseElement(tensor.dtype(), arguments.text("value")), tensor.shape(), Shape(tensor.rank(), 0),
                       0);
    });
}

void replaceNonFinite(Draft& draft, const Arguments& arguments) {
    const double forNan = arguments.number("nan");
    const double forInfinity = arguments.number("inf");
    changeTensors(draft, Scope(arguments, Scope::Default::Everything),
                  {Kind::Float, {TensorRole::Weight, TensorRole::Statistic, TensorRole::Scale}},
                  [&](const std::string& /*path*/, const Tensor& tensor) {
                      if (tensor.kind() == Kind::Float) {
                          parseElement(tensor.dtype(), formatExact(forNan));
                          parseElement(tensor.dtype(), formatExact(forInfinity));
                      }
                      return withValuesChanged(tensor, eachValue([=](double value) {
                                                   if (std::isinf(value))
                                                       return value > 0 ? forInfinity : 0 - forInfinity;
                                                   return std::isnan(value) ? forNan : value;
                                               }));
                  });
}

void prune(Draft& draft, const Arguments& arguments) {
    if (arguments.has("fraction") == arguments.has("below"))
        refuse("pruning needs either a fraction or a magnitude", "Give one of 'fraction' and 'below'.");
    const bool byFraction = arguments.has("fraction");
    const double amount = arguments.number(byFraction ? "fraction" : "below");
    if (amount < 0 || (byFraction && amount > 1))
        refuse(byFraction ? "the fraction must lie from 0 to 1" : "the magnitude cannot be negative");
    changeTensors(draft, Scope(arguments), weights(), [&](const std::string& /*path*/, const Tensor& tensor) {
        if (byFraction)
            return withSmallestZeroed(tensor, std::llrint(amount * static_cast<double>(tensor.elementCount())),
                                      draft.progress);
        return withValuesChanged(tensor, eachValue([=](double value) { return std::abs(value) < amount ? 0 : value; }));
    });
}

void changeOne(Draft& draft, const Arguments& arguments, const TensorChange& change) {
    const std::string& path = draft.focus = arguments.text("path");
    const Scope scope(arguments);
    if (std::ranges::count(attempt([&] { return tensorsIn(draft, scope); }).value_or(Children()), path, &Child::name) ==
        0)
        refuse(fmt::format("there is no tensor at '{}'", path), "Check the path against the module tree.");
    changeTensors(draft, scope, {.dependsOnPath = true}, [&](const std::string& at, const Tensor& tensor) {
        return at == path ? change(at, tensor) : tensor;
    });
}

void replaceValues(Draft& draft, const Arguments& arguments) {
    const Snapshot file = openOther(draft, arguments, arguments.text("file"));
    const Tensor values = *onlyTensorOf(*file, "a replacement").node->tensor;
    changeOne(draft, arguments, [&](const std::string& path, const Tensor& tensor) {
        if (values.shape() != tensor.shape() && !arguments.flag("any_shape"))
            refuse(fmt::format("the shape is {}, and the file's is {}", formatShape(tensor.shape()),
                               formatShape(values.shape())),
                   "Save the array in that shape, or allow another one.");
        if (!holdsExactly(tensor.dtype(), values.dtype()))
            draft.note(
                fmt::format("The file's {} values are rounded to {}.", values.typeName(), nameOf(tensor.dtype())));
        return castAndWatch(draft, path, values, tensor.dtype());
    });
}

void setCell(Draft& draft, const Arguments& arguments) {
    changeOne(draft, arguments, [&](const std::string& /*path*/, const Tensor& tensor) {
        const Shape index(arguments.integers("index").begin(), arguments.integers("index").end());
        if (!std::ranges::equal(index, tensor.shape(), std::less()))
            refuse(fmt::format("the index lies outside the shape {}", formatShape(tensor.shape())),
                   "Give one number for each axis, counted from 0.");
        std::uint64_t position = 0;
        for (std::size_t axis = 0; axis < index.size(); ++axis)
            position = position * tensor.shape()[axis] + index[axis];
        return withElement(tensor, position, parseElement(tensor.dtype(), arguments.text("value")));
    });
}

Parameter optionalNumber(std::string name, std::string label, std::string help = {}) {
    return {.name = std::move(name),
            .label = std::move(label),
            .type = Type::Number,
            .optional = true,
            .help = std::move(help)};
}

/// `weights` has one for this model and then one for each file.
void blend(Draft& draft, const Arguments& arguments, const Texts& files, const std::vector<double>& weights) {
    std::vector<ParamMap> others;
    others.reserve(files.size());
    for (const std::string& file : files) {
        const Snapshot other = inLayoutOf(draft, openOther(draft, arguments, file, others.size()));
        others.emplace_back(*other);
    }
    const bool staysInRange = std::ranges::all_of(weights, [](double weight) { return weight >= 0; });
    const Scope scope(arguments, Scope::Default::Everything);
    std::map<std::pair<std::vector<const ElementSource*>, Shape>, Tensor> sums;  // what is tied in all stays tied
    changeTensors(
        draft, scope, {Kind::Float, {TensorRole::Weight, TensorRole::Statistic}, true},
        [&](const std::string& path, const Tensor& tensor) {
            std::vector<Tensor> terms{tensor};
            bool mayOverflow = !staysInRange;
            for (std::size_t index = 0; index < files.size(); ++index) {
                const ParamEntry* other = others[index].find(path);
                if (other == nullptr || other->tensor().shape() != tensor.shape())
                    refuse(fmt::format("the shape is {}, and {} has {}", formatShape(tensor.shape()), files[index],
                                       other != nullptr ? formatShape(other->tensor().shape()) : "no such tensor"),
                           "Choose checkpoints of one model, or only a part that they share.");
                terms.push_back(other->tensor());
                mayOverflow = mayOverflow || !holdsExactly(tensor.dtype(), other->tensor().dtype());
            }
            const auto make = [&](Witness witness) { return weightedSum(terms, weights, std::move(witness)); };
            decltype(sums)::key_type key{{}, tensor.shape()};
            for (const Tensor& term : terms)
                key.first.push_back(term.source().get());
            if (!sums.contains(key))
                sums.emplace(key, mayOverflow ? watched(draft, path, make) : make(nullptr));
            return sums.at(key);
        });
    const ParamMap own(draft.model);
    for (std::size_t index = 0; index < files.size(); ++index) {
        Texts unused;
        for (const ParamEntry& entry : others[index].entries()) {
            if (scope.has(entry.path) && own.find(entry.path) == nullptr)
                unused.push_back(entry.path);
        }
        if (!unused.empty())
            draft.warn(fmt::format("Only {} has these, so they are left out: {}.", files[index], listSome(unused)));
    }
}

void average(Draft& draft, const Arguments& arguments) {
    const Texts& files = arguments.texts("files");
    if (files.empty())
        refuse("there is no file to average with");
    blend(draft, arguments, files, std::vector(files.size() + 1, 1 / static_cast<double>(files.size() + 1)));
}

void interpolate(Draft& draft, const Arguments& arguments) {
    blend(draft, arguments, {arguments.text("file")}, {1 - arguments.number("amount"), arguments.number("amount")});
}

}  // namespace

std::vector<EditKind> valueEdits() {
    Texts dtypes;
    for (const DType dtype : allDTypes())
        dtypes.emplace_back(nameOf(dtype));
    const Parameter tensor{"path", "Tensor", Type::Path};
    return {
        {"cast", "Cast",
         "Converts to another dtype, rounding to the nearest value. A tensor that would overflow keeps its own.",
         Scope::parametersWith({{.name = "to", .label = "Dtype", .choices = dtypes}}), castTensors,
         summary("Cast {scope} to {to}")},
        {"scale", "Scale", "Multiplies each value, and may then add to it.",
         Scope::parametersWith({{"by", "Factor", Type::Number}, {"add", "Then add", Type::Number, 0.0}}), scale,
         summary("Scale {scope} by {by}")},
        {"clamp", "Clamp", "Moves each value outside the bounds to the nearer one. NaN stays.",
         Scope::parametersWith({optionalNumber("min", "At least"), optionalNumber("max", "At most")}), clamp,
         summary("Clamp {scope}")},
        {"fill", "Fill", "Sets every element to one value.",
         Scope::parametersWith({{"value", "Value", Type::Literal, "0"}}), fill, summary("Fill {scope} with {value}")},
        {"replace_non_finite", "Replace NaN and Inf", "Puts numbers in the place of NaN and the infinities.",
         Scope::parametersWith(
             {{"nan", "NaN becomes", Type::Number, 0.0},
              {"inf", "Infinity becomes", Type::Number, 0.0, false, {}, "Minus infinity becomes its negative."}}),
         replaceNonFinite, summary("Replace NaN and Inf in {scope}")},
        {"prune", "Prune by Magnitude", "Sets the values nearest to zero to zero, in each tensor by itself.",
         Scope::parametersWith({optionalNumber("fraction", "Fraction", "From 0 to 1."),
                                optionalNumber("below", "Or all below", "A magnitude.")}),
         prune, summary("Prune {scope}")},
        {"replace_values",
         "Replace from a File",
         "Takes a tensor's values from a .npy file, or from any file of one tensor. The dtype stays.",
         {tensor,
          {"file", "File", Type::File},
          {"any_shape", "Allow another shape", Type::Flag, false},
          unsavedParameter()},
         replaceValues,
         summary("Replace {path} from {file}")},
        {"set_cell",
         "Set a Cell",
         "Changes one element.",
         {tensor, {"index", "Index", Type::Integers, Integers()}, {"value", "Value", Type::Literal}},
         setCell,
         [](const Arguments& given) {
             const Integers& index = given.integers("index");
             return fmt::format("Set {}{} to {}", given.text("path"), formatIndex({index.begin(), index.end()}),
                                given.text("value"));
         }},
        {"average", "Average with Checkpoints", "Takes the mean of this model's floats and those of other checkpoints.",
         Scope::parametersWith({{"files", "Files", Type::Files}, unsavedParameter()}), average,
         [](const Arguments& given) { return "Average with " + counted(given.texts("files").size(), "file"); }},
        {"interpolate", "Interpolate with a Checkpoint",
         "Moves this model's floats towards those of another checkpoint.",
         Scope::parametersWith(
             {{"file", "File", Type::File},
              {"amount", "Amount", Type::Number, 0.5, false, {}, "0 keeps this model, and 1 gives the other."},
              unsavedParameter()}),
         interpolate, summary("Move {amount} towards {file}")},
    };
}

}  // namespace ember
