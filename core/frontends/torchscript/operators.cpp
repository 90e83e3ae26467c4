#include "core/frontends/torchscript/operators.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::torchscript {
namespace {

/// By their numbers in c10::ScalarType.
constexpr std::pair<std::int64_t, DType> scalarTypes[] = {
    {0, DType::U8},  {1, DType::I8},  {2, DType::I16}, {3, DType::I32},   {4, DType::I64},
    {5, DType::F16}, {6, DType::F32}, {7, DType::F64}, {11, DType::Bool}, {15, DType::BF16},
};

void shareStorage(const Datum& view, const Cell& base) {
    if (view.cell) {
        view.cell->storage = base.storage;
        view.cell->writesSeen = base.writesSeen;
    } else if (view.items) {
        for (const Datum& item : *view.items)
            shareStorage(item, base);
    }
}

void overwrite(const Datum& target, const Wire& result, ScriptGraph& graph) {
    const DType dtype = target.wire().dtype();
    Cell& cell = *target.cell;
    if (cell.storage->outlivesCall)
        refuse("a weight is changed in place, so each call would differ");
    cell.wire = graph.cast(result, dtype);
    cell.wire.isNumber = false;
    cell.writesSeen = ++cell.storage->writes;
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

void Operators::add(std::string_view names, std::string_view parameters, const Rule& rule, bool isView) {
    Form form{split(parameters, ' '), 0, rule, isView};
    form.positional = std::ranges::find(form.parameters, "*") - form.parameters.begin();
    std::erase(form.parameters, "*");
    for (const std::string_view name : split(names, ' '))
        m_forms[name].push_back(form);
}

std::optional<std::vector<Datum>> Operators::Form::bind(const Arguments& arguments) const {
    if (arguments.positional.size() > positional)
        return std::nullopt;
    std::vector<Datum> bound = arguments.positional;
    bound.resize(parameters.size());
    for (const auto& [name, value] : arguments.named) {
        const std::size_t index = std::ranges::find(parameters, name) - parameters.begin();
        if (index == parameters.size() || index < arguments.positional.size())
            return std::nullopt;
        bound[index] = value;
    }
    return bound;
}

const std::vector<Operators::Form>* Operators::find(std::string_view name, bool& inPlace) const {
    for (const std::string_view space : {"torch.", "ops.aten.", "ops."}) {
        if (name.starts_with(space)) {
            name.remove_prefix(space.size());
            break;
        }
    }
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
        Datum result = form.rule(call);
        const Datum& self = call.arguments[0];
        if (inPlace) {
            overwrite(self, result.wire(), graph);
            return self;
        }
        if (form.isView && self.cell)
            shareStorage(result, *self.cell);
        return result;
    }
    std::vector<std::string> given{counted(arguments.positional.size(), "argument")};
    for (const auto& named : arguments.named)
        given.emplace_back(named.first);
    refuse(fmt::format("the form with {} is not supported", join(given, ", ")));
}

const Operators& operators() {
    static const Operators table = [] {
        Operators all;
        for (const auto add : {addArithmetic, addActivations, addLayout, addGenerators, addReductions, addLayers,
                               addSpatial, addResizing, addAttention, addBuiltins})
            add(all);
        return all;
    }();
    return table;
}

}  // namespace ember::torchscript
