#include "core/frontends/torchscript/operators.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ember::torchscript {
namespace {

/// By their numbers in c10::ScalarType.
constexpr std::pair<std::int64_t, DType> scalarTypes[] = {
    {0, DType::U8},  {1, DType::I8},  {2, DType::I16}, {3, DType::I32},   {4, DType::I64},
    {5, DType::F16}, {6, DType::F32}, {7, DType::F64}, {11, DType::Bool}, {15, DType::BF16},
};

/// As it is now, whatever is written to it later.
Datum copyOf(const Datum& datum) {
    if (datum.type == Datum::Type::List)
        return datum.depth > 1 ? Datum() : Datum(Datum::Type::List, transformed(datum.list(), copyOf));
    return datum.cell ? Datum(datum.wire()) : datum;
}

/// Whether all tensors in it surely are.
bool isContiguous(const Datum& datum) {
    if (datum.items)
        return datum.depth <= 1 && std::ranges::all_of(*datum.items, isContiguous);
    return !datum.cell || datum.cell->isContiguous || datum.cell->type().rank() == 0;
}

}  // namespace

std::int64_t scalarTypeOf(DType dtype) {
    for (const auto& [number, each] : scalarTypes) {
        if (each == dtype)
            return number;
    }
    refuse(fmt::format("the code computes in {}", nameOf(dtype)));
}

Wire floats(const Wire& x, const std::vector<Datum>& others) {
    if (!x.isFloat())
        refuse(fmt::format("floats are needed, not {}", nameOf(x.dtype())));
    for (const Datum& other : others) {
        if (!other.isNone() && other.wire().dtype() != x.dtype())
            refuse(fmt::format("{} meets {}", nameOf(x.dtype()), nameOf(other.wire().dtype())));
    }
    return x;
}

Wire ofRank(const Wire& x, std::int64_t least, std::int64_t most) {
    if (x.rank() < least || x.rank() > most)
        refuse(fmt::format("a tensor has rank {} where {} is needed", x.rank(), x.rank() < least ? least : most));
    return x;
}

Wire productOf(ScriptGraph& graph, const Wires& factors) {
    Wire product = integerLiteral(1);
    for (const Wire& factor : factors)
        product = product.isKnown() && product.number() == 1 ? factor : binary(graph, "Mul", product, factor);
    return product;
}

Integers axesOf(const Wire& x) {
    Integers axes(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
}

Integers onBothSides(Integers pads) {
    const Integers copy = pads;
    pads.insert(pads.end(), copy.begin(), copy.end());
    return pads;
}

Wires Call::wires(std::size_t index) const {
    return transformed(arguments[index].list(), [&](const Datum& item) { return item.wire(); });
}

std::int64_t Call::integer(std::size_t index, std::optional<std::int64_t> otherwise) const {
    return otherwise && !has(index) ? *otherwise : graph.fixed((*this)[index].asSize());
}

double Call::real(std::size_t index, std::optional<double> otherwise) const {
    if (otherwise && !has(index))
        return *otherwise;
    if (!(*this)[index].isKnown())
        refuse(fmt::format("argument {} has to be a constant", index + 1));
    return (*this)[index].number();
}

bool Call::flag(std::size_t index, bool otherwise) const {
    return real(index, otherwise ? 1 : 0) != 0;
}

std::string Call::text(std::size_t index, std::string_view otherwise) const {
    if (has(index) && arguments[index].type != Datum::Type::Text)
        refuse(fmt::format("argument {} has to be a string", index + 1));
    return has(index) ? arguments[index].text : std::string(otherwise);
}

Integers Call::integers(std::size_t index) const {
    if (arguments[index].type != Datum::Type::List)
        return has(index) ? Integers{integer(index)} : Integers{};
    return transformed(wires(index), [&](const Wire& item) { return graph.fixed(item.asSize()); });
}

Integers Call::perAxis(std::size_t index, std::size_t count, const Integers& otherwise) const {
    Integers all = integers(index);
    if (all.empty())
        all = otherwise;
    if (all.size() == 1)
        all = Integers(count, all[0]);
    if (all.size() != count || std::ranges::any_of(all, [](auto each) { return each < 0 || each > INT32_MAX; }))
        refuse(fmt::format("argument {} has to be {}", index + 1, counted(count, "size")));
    return all;
}

DType Call::dtype(std::size_t index, DType otherwise) const {
    if (!has(index))
        return otherwise;
    for (const auto& [number, each] : scalarTypes) {
        if (number == integer(index))
            return each;
    }
    refuse(fmt::format("dtype number {} is not supported", integer(index)));
}

void Operators::add(std::string_view names, std::string_view parameters, const Rule& rule, Aliasing aliasing) {
    Form form{split(parameters, ' '), 0, rule, aliasing};
    form.positional = std::ranges::find(form.parameters, "*") - form.parameters.begin();
    std::erase(form.parameters, "*");
    for (const std::string_view name : split(names, ' '))
        m_forms[name].push_back(form);
}

std::optional<std::vector<Datum>> Operators::Form::bind(const Arguments& arguments) const {
    const auto positionOf = [&](std::string_view name) -> std::size_t {
        return std::ranges::find(parameters, name) - parameters.begin();
    };
    std::vector<Datum> bound = arguments.positional;
    auto named = arguments.named;
    for (std::size_t index = 1; index < arguments.schemaNames.size(); ++index) {
        const std::size_t own = positionOf(arguments.schemaNames[index]);
        if (index < bound.size() && own < parameters.size() && (own > index || own >= positional))
            bound.resize(index);
        if (index >= bound.size())
            named.emplace_back(arguments.schemaNames[index], arguments.positional[index]);
    }
    const std::size_t given = bound.size();
    if (given > positional)
        return std::nullopt;
    bound.resize(parameters.size());
    for (const auto& [name, value] : named) {
        const std::size_t index = positionOf(name);
        if (index == parameters.size() || index < given)
            return std::nullopt;
        bound[index] = value;
    }
    return bound;
}

bool Operators::Form::asksForOtherStrides(const Call& call) const {
    constexpr std::int64_t channelsLast = 2;  // and 3 for volumes
    const std::size_t format = std::ranges::find(parameters, "memory_format") - parameters.begin();
    return format < parameters.size() && call.integer(format, 0) >= channelsLast;
}

/// The forms of `to` have `copy` and the memory format in several places, so whatever could be either counts.
bool Operators::Form::asksForCopy(const Call& call) const {
    std::size_t integers = 0;
    for (std::size_t index = 1; index < call.arguments.size(); ++index) {
        if (!call.arguments[index].cell || !call[index].isNumber)
            continue;
        const bool isFlag = call[index].dtype() == DType::Bool;
        if (isFlag ? call.flag(index) : parameters[index] == "memory_format" || (index < positional && ++integers > 1))
            return true;
    }
    return false;
}

Datum Operators::Form::apply(Call& call) const {
    Datum result = rule(call);
    const Datum& self = call.arguments[0];
    const bool isCast = aliasing == Aliasing::SameOrCast && result.wire().dtype() != self.wire().dtype();
    if (aliasing == Aliasing::None || aliasing == Aliasing::Scattered || isCast || !self.cell) {
        // New tensors take their strides from the arguments.
        if (result.cell && !result.cell->view && result.cell.use_count() == 1)
            result.cell->isContiguous = aliasing != Aliasing::Scattered &&
                                        std::ranges::all_of(call.arguments, isContiguous) && !asksForOtherStrides(call);
    } else if (aliasing == Aliasing::SameOrCast && !asksForCopy(call)) {
        *result.cell = *self.cell;
    } else if (aliasing == Aliasing::SameOrCast ||
               (aliasing == Aliasing::ReshapeOrCopy && (!isContiguous(self) || asksForOtherStrides(call)))) {
        mayBeViews(result, self);
    } else {
        const Call settings{call.graph, transformed(call.arguments, copyOf)};
        makeViews(call.graph, result, self, aliasing != Aliasing::View, [this, settings](const Wire& x) {
            Call again = settings;
            again.arguments[0] = x;
            return rule(again);
        });
    }
    return result;
}

const std::vector<Operators::Form>* Operators::find(std::string_view name, bool& inPlace) const {
    for (const std::string_view space : {"torch.", "ops.aten.", "ops."}) {
        if (name.starts_with(space)) {
            name.remove_prefix(space.size());
            break;
        }
    }
    for (const auto& [assigning, plain] :
         {std::pair{"__iand__", "bitwise_and_"}, {"__ior__", "bitwise_or_"}, {"__ixor__", "bitwise_xor_"}})
        name = name == assigning ? plain : name;
    inPlace = name.ends_with('_') && !m_forms.contains(name);
    const auto found = m_forms.find(name.substr(0, name.size() - (inPlace ? 1 : 0)));
    return found != m_forms.end() ? &found->second : nullptr;
}

bool Operators::knows(std::string_view name) const {
    bool inPlace = false;
    return find(name, inPlace) != nullptr;
}

Datum Operators::call(std::string_view name, const Arguments& arguments, ScriptGraph& graph) const {
    bool inPlace = false;
    const std::vector<Form>* forms = find(name, inPlace);
    if (forms == nullptr)
        refuse("this operator is not supported");
    for (const Form& form : *forms) {
        auto bound = form.bind(arguments);
        if (!bound)
            continue;
        Call call{graph, std::move(*bound)};
        const Datum& self = call.arguments[0];
        if (!inPlace)
            return form.apply(call);
        if (self.type == Datum::Type::List && name.ends_with(".add_")) {
            extendList(graph, self, call.arguments[1]);
        } else if (form.aliasing == Aliasing::View || form.aliasing == Aliasing::Reshape) {
            // `unsqueeze_` changes no element, only what this one tensor shows.
            const Wire before = self.wire();
            const Datum view = form.apply(call);
            if (view.wire().name != before.name && graph.line != 0)
                refuse("a branch or a loop changes a tensor's shape in place");
            *self.cell = *view.cell;
        } else {
            overwrite(graph, self, form.rule(call).wire());
        }
        return self;
    }
    std::vector<std::string> given{counted(arguments.positional.size(), "argument")};
    for (const auto& named : arguments.named)
        given.emplace_back(named.first);
    refuse(fmt::format("the form with {} is not supported", join(given, ", ")));
}

const Operators& operators() {
    static const Operators table = [] {
        Operators all;
        for (const auto add :
             {addArithmetic, addActivations, addLayout, addGenerators, addReductions, addLayers, addSpatial, addPooling,
              addRecurrent, addIndexing, addResizing, addAttention, addBuiltins, addLists})
            add(all);
        return all;
    }();
    return table;
}

}  // namespace ember::torchscript
