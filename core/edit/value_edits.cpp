// Edits that change the values of tensors and keep their shapes, from this model and from others.
#include "core/base/text.h"
#include "core/edit/computed.h"
#include "core/edit/families.h"
#include "core/edit/literal.h"
#include "core/edit/scope.h"
#include "core/formats/common/stored_tensors.h"
#include "core/model/param_map.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

using Type = Parameter::Type;
using Witness = std::shared_ptr<CastWitness>;

/// Makes a tensor whose values may leave its dtype's range, and warns now of those that do.
Tensor watched(Draft& draft, const std::string& path, const std::function<Tensor(Witness)>& make) {
    const auto witness = std::make_shared<CastWitness>();
    Tensor tensor = make(witness);
    rehearse(tensor, draft.progress);
    if (witness->overflow)
        draft.warn(fmt::format("'{}' has values that overflow {}.", path, tensor.typeName()), path);
    if (witness->underflow)
        draft.warn(fmt::format("'{}' has values that underflow {} to zero.", path, tensor.typeName()), path);
    return tensor;
}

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

void castTensors(Draft& draft, const Arguments& arguments) {
    const DType to = *dtypeNamed(arguments.text("to"));
    changeTensors(draft, Scope(arguments), kindOf(to),
                  [&](const std::string& path, const Tensor& tensor) { return castAndWatch(draft, path, tensor, to); });
}

void changeAndWatch(Draft& draft, const Arguments& arguments, const ValueChange& change) {
    changeTensors(draft, Scope(arguments), Kind::Float, [&](const std::string& path, const Tensor& tensor) {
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
    changeTensors(draft, Scope(arguments), Kind::Float, [&](const std::string& /*path*/, const Tensor& tensor) {
        return strided(parseElement(tensor.dtype(), arguments.text("value")), tensor.shape(), Shape(tensor.rank(), 0),
                       0);
    });
}

void replaceNonFinite(Draft& draft, const Arguments& arguments) {
    const double forNan = arguments.number("nan");
    const double forInfinity = arguments.number("inf");
    changeTensors(draft, Scope(arguments, Scope::Default::Everything), Kind::Float,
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
    changeTensors(draft, Scope(arguments), Kind::Float, [&](const std::string& /*path*/, const Tensor& tensor) {
        if (byFraction)
            return withSmallestZeroed(tensor, std::llrint(amount * static_cast<double>(tensor.elementCount())),
                                      draft.progress);
        return withValuesChanged(tensor, eachValue([=](double value) { return std::abs(value) < amount ? 0 : value; }));
    });
}

void changeOne(Draft& draft, const Arguments& arguments, const TensorChange& change) {
    const std::string& path = draft.focus = arguments.text("path");
    if (ParamMap(draft.model).find(path) == nullptr)
        refuse(fmt::format("there is no tensor at '{}'", path), "Check the path against the module tree.");
    changeTensors(draft, Scope(arguments), std::nullopt, [&](const std::string& at, const Tensor& tensor) {
        return at == path ? change(at, tensor) : tensor;
    });
}

void replaceValues(Draft& draft, const Arguments& arguments) {
    const Snapshot file = openOther(arguments.text("file"), draft.progress);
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

/// `weights` has one for this model and then one for each file.
void blend(Draft& draft, const Arguments& arguments, const Texts& files, const std::vector<double>& weights) {
    std::vector<ParamMap> others;
    others.reserve(files.size());
    for (const std::string& file : files)
        others.emplace_back(*openOther(file, draft.progress));
    const bool staysInRange = std::ranges::all_of(weights, [](double weight) { return weight >= 0; });
    const Scope scope(arguments, Scope::Default::Everything);
    changeTensors(draft, scope, Kind::Float, [&](const std::string& path, const Tensor& tensor) {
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
        return mayOverflow ? watched(draft, path, make) : make(nullptr);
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

Parameter optionalNumber(std::string name, std::string label, std::string help = {}) {
    return {.name = std::move(name),
            .label = std::move(label),
            .type = Type::Number,
            .optional = true,
            .help = std::move(help)};
}

std::string fileNameIn(const Arguments& arguments) {
    return std::filesystem::path(arguments.text("file")).filename();
}

}  // namespace

std::vector<EditKind> valueEdits() {
    Texts dtypes;
    for (const DType dtype : allDTypes())
        dtypes.emplace_back(nameOf(dtype));
    const Parameter tensor{"path", "Tensor", Type::Path};
    return {
        {"cast", "Cast", "Converts to another dtype, rounding to the nearest value.",
         Scope::parametersWith({{.name = "to", .label = "Dtype", .choices = dtypes}}), castTensors,
         [](const Arguments& given) { return fmt::format("Cast {} to {}", Scope::describe(given), given.text("to")); }},
        {"scale", "Scale", "Multiplies each value, and may then add to it.",
         Scope::parametersWith({{"by", "Factor", Type::Number}, {"add", "Then add", Type::Number, 0.0}}), scale,
         [](const Arguments& given) {
             return fmt::format("Scale {} by {}", Scope::describe(given), given.number("by"));
         }},
        {"clamp", "Clamp", "Moves each value outside the bounds to the nearer one. NaN stays.",
         Scope::parametersWith({optionalNumber("min", "At least"), optionalNumber("max", "At most")}), clamp,
         [](const Arguments& given) { return "Clamp " + Scope::describe(given); }},
        {"fill", "Fill", "Sets every element to one value.",
         Scope::parametersWith({{"value", "Value", Type::Literal, "0"}}), fill,
         [](const Arguments& given) {
             return fmt::format("Fill {} with {}", Scope::describe(given), given.text("value"));
         }},
        {"replace_non_finite", "Replace NaN and Inf", "Puts numbers in the place of NaN and the infinities.",
         Scope::parametersWith(
             {{"nan", "NaN becomes", Type::Number, 0.0},
              {"inf", "Infinity becomes", Type::Number, 0.0, false, {}, "Minus infinity becomes its negative."}}),
         replaceNonFinite, [](const Arguments& given) { return "Replace NaN and Inf in " + Scope::describe(given); }},
        {"prune", "Prune by Magnitude", "Sets the values nearest to zero to zero, in each tensor by itself.",
         Scope::parametersWith({optionalNumber("fraction", "Fraction", "From 0 to 1."),
                                optionalNumber("below", "Or all below", "A magnitude.")}),
         prune, [](const Arguments& given) { return "Prune " + Scope::describe(given); }},
        {"replace_values",
         "Replace from a File",
         "Takes a tensor's values from a .npy file, or from any file of one tensor. The dtype stays.",
         {tensor, {"file", "File", Type::File}, {"any_shape", "Allow another shape", Type::Flag, false}},
         replaceValues,
         [](const Arguments& given) {
             return fmt::format("Replace {} from {}", given.text("path"), fileNameIn(given));
         }},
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
    };
}

std::vector<EditKind> blendEdits() {
    return {
        {"average", "Average with Checkpoints",
         "Takes the mean of this model's floats and those of other checkpoints, as they are saved on disk.",
         Scope::parametersWith({{"files", "Files", Type::Files}}), average,
         [](const Arguments& given) { return "Average with " + counted(given.texts("files").size(), "file"); }},
        {"interpolate", "Interpolate with a Checkpoint",
         "Moves this model's floats towards those of another checkpoint.",
         Scope::parametersWith(
             {{"file", "File", Type::File},
              {"amount", "Amount", Type::Number, 0.5, false, {}, "0 keeps this model, and 1 gives the other."}}),
         interpolate,
         [](const Arguments& given) {
             return fmt::format("Move {} towards {}", given.number("amount"), fileNameIn(given));
         }},
    };
}

}  // namespace ember
