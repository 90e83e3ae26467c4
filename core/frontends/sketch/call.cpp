#include "core/frontends/sketch/call.h"

#include "core/base/text.h"
#include "core/frontends/sketch/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::sketch {
namespace {

/// Each parameter with its default, which is empty for a required one.
std::vector<std::pair<std::string, std::string_view>> entriesOf(const Rule& rule) {
    std::vector<std::pair<std::string, std::string_view>> entries;
    for (std::string_view entry : split(rule.signature, ',')) {
        if (entry.empty())
            continue;
        entry.remove_prefix(entry.find_first_not_of(' '));
        const std::size_t sign = entry.find('=');
        entries.emplace_back(entry.substr(0, sign), sign == std::string_view::npos ? "" : entry.substr(sign + 1));
    }
    return entries;
}

Item defaultOf(std::string_view text) {
    if (text == "none")
        return {};
    if (text == "true" || text == "false")
        return text == "true";
    if (const std::optional<double> value = parseNumber<double>(text))
        return Number{*value, text.find_first_of(".e") == std::string_view::npos};
    return Word{std::string(text)};
}

}  // namespace

std::vector<std::string> parametersOf(const Rule& rule) {
    std::vector<std::string> names;
    for (auto& [name, fallback] : entriesOf(rule))
        names.push_back(std::move(name));
    return names;
}

std::optional<Wire> wireOf(SketchGraph& graph, const Item& item) {
    if (const Wire* wire = item.first().as<Wire>())
        return wire->isNumber ? graph.sizeAsScalar(*wire) : *wire;
    if (const Part* part = item.as<Part>(); part != nullptr && part->node != nullptr && part->node->tensor)
        return graph.read(*part);
    return std::nullopt;
}

Call::Call(const Rule& rule, SketchGraph& graph, Part module, TextSpan place, const std::vector<Argument>& arguments)
    : m_rule(rule), m_graph(graph), m_module(std::move(module)) {
    const std::vector<std::string> names = parametersOf(rule);
    const auto usage = [&] { return fmt::format("It takes ({}).", rule.signature); };
    std::size_t position = 0;
    for (const Argument& given : arguments) {
        if (given.label && std::ranges::count(names, given.label->text) == 0) {
            const std::string hint = didYouMean(given.label->text, names);
            failAt(given.label->place, fmt::format("{} has no setting '{}'", subject(), given.label->text),
                   hint.empty() ? usage() : hint);
        }
        if (!given.label && position == names.size())
            failAt(given.place, fmt::format("{} takes only {}", subject(), counted(names.size(), "argument")), usage());
        const std::string& name = given.label ? given.label->text : names[position++];
        if (!m_arguments.emplace(name, Argument{given.value.first(), given.place}).second)
            failAt(given.label ? given.label->place : given.place, fmt::format("'{}' is given twice", name));
    }
    for (const auto& [name, fallback] : entriesOf(rule)) {
        if (m_arguments.contains(name))
            continue;
        if (fallback.empty())
            failAt(place, fmt::format("{} needs '{}'", subject(), name), usage());
        m_arguments.emplace(name, Argument{defaultOf(fallback), place});
    }
}

std::string Call::subject() const {
    return m_module.node != nullptr ? fmt::format("'{}' ({})", m_module.path, m_rule.name) : std::string(m_rule.name);
}

const Argument& Call::argument(std::string_view name) const {
    const auto found = m_arguments.find(name);
    if (found == m_arguments.end())
        fail(ErrorCode::Internal, fmt::format("{} has no parameter '{}'", m_rule.name, name));
    return found->second;
}

void Call::refuse(std::string_view name, std::string_view wanted, std::string remedy) const {
    failAt(argument(name).place,
           fmt::format("{} needs {}{}, not {}", subject(), wanted, name == "x" ? "" : fmt::format(" for '{}'", name),
                       item(name).describe()),
           std::move(remedy));
}

Wire Call::tensor(std::string_view name) const {
    std::optional<Wire> wire = wireOf(m_graph, item(name));
    if (!wire)
        refuse(name, "a tensor");
    return std::move(*wire);
}

Wire Call::floats(std::string_view name, std::optional<std::int64_t> rank, std::optional<std::uint64_t> width) const {
    Wire wire = tensor(name);
    if (!wire.isFloat())
        refuse(name, "floats", "float(x) converts it.");
    if (rank && wire.rank() != *rank)
        refuse(name, counted(*rank, "axis", "axes"));
    if (width && (wire.rank() == 0 || wire.dim(-1).differsFrom(static_cast<std::int64_t>(*width))))
        refuse(name, fmt::format("a last axis of {}", *width),
               wire.rank() > 3 ? "flatten(x) joins the axes after the batch."
                               : "Check the sizes of the input, and the strides, padding and pooling before this.");
    return wire;
}

Wire Call::mask(std::string_view name, std::int64_t rank) const {
    Wire wire = tensor(name);
    if (wire.dtype() != DType::Bool || wire.rank() != rank)
        refuse(name, fmt::format("bools with {} axes", rank), "A comparison such as tokens == 0 gives bools.");
    return wire;
}

const std::vector<Item>& Call::list(std::string_view name) const {
    const List* list = item(name).as<List>();
    if (list == nullptr || list->items->empty())
        refuse(name, "a list in square brackets");
    return *list->items;
}

void Call::requireFixed(std::string_view name, const Item& value, std::string_view wanted) const {
    const Wire* size = value.as<Wire>();
    if (size != nullptr && size->isNumber)
        throw OpenSize(attempt([&] { refuse(name, wanted, "Give that axis of the input a fixed size."); }).error(),
                       size->integer());
}

std::int64_t Call::fixedSize(const Wire& x, std::int64_t axis) const {
    const auto& size = x.dim(axis).number();
    if (size && *size >= 1 && *size <= INT32_MAX)
        return *size;
    Error error = attempt([&] {
                      refuse("x", fmt::format("a fixed size on axis {}", axis), "Give the input fixed sizes.");
                  }).error();
    if (size)
        fail(std::move(error));
    throw OpenSize(std::move(error), x.dim(axis));
}

Wire Call::operand(std::string_view name, DType dtype) const {
    const Item& value = item(name);
    if (const bool* truth = value.as<bool>(); truth != nullptr && dtype == DType::Bool)
        return m_graph.scalar(*truth ? 1 : 0, dtype);
    if (const Number* number = value.as<Number>(); number != nullptr && dtype != DType::Bool) {
        if (!number->isWhole && dtype != DType::F32)
            refuse(name, "a whole number");
        return m_graph.scalar(number->value, dtype);
    }
    const Wire wire = tensor(name);
    if (wire.dtype() != dtype && (value.as<Wire>() == nullptr || !value.as<Wire>()->isNumber))
        refuse(name, nameOf(dtype), "float(x), int(x) and bool(x) convert a tensor.");
    return m_graph.cast(wire, dtype);
}

Wire Call::numbers(std::string_view name) const {
    Wire wire = tensor(name);
    if (wire.dtype() == DType::Bool)
        refuse(name, "numbers", "float(x) and int(x) convert it.");
    return wire;
}

Wire Call::indices(std::string_view name) const {
    Wire wire = tensor(name);
    if (wire.dtype() != DType::I64)
        refuse(name, "integers", "int(x) converts it.");
    return wire;
}

DType Call::dtype(std::string_view name) const {
    return dtypeNamed(choice(name, {"f32", "i64", "bool"})).value();
}

double Call::real(std::string_view name) const {
    requireFixed(name, item(name), "a number");
    const Number* number = item(name).as<Number>();
    if (number == nullptr)
        refuse(name, "a number");
    return number->value;
}

Attribute Call::realSetting(std::string_view name, std::string attribute) const {
    return {std::move(attribute), static_cast<float>(real(name))};
}

std::int64_t Call::whole(std::string_view name, const Item& value, std::int64_t least) const {
    const Number* number = value.as<Number>();
    if (number == nullptr || !number->isWhole || number->value < static_cast<double>(least) ||
        number->value > INT32_MAX) {
        const std::string wanted =
            least == INT32_MIN ? "a whole number" : fmt::format("a whole number of {} or more", least);
        requireFixed(name, value, wanted);
        refuse(name, wanted);
    }
    return static_cast<std::int64_t>(number->value);
}

std::int64_t Call::integer(std::string_view name, std::int64_t least) const {
    return whole(name, item(name), least);
}

Integers Call::integers(std::string_view name, std::size_t count, std::int64_t least) const {
    Integers values;
    const List* list = item(name).as<List>();
    if (list != nullptr && list->items->size() != count)
        refuse(name, count == 1 ? "one number" : fmt::format("a list of {}", count));
    for (std::size_t index = 0; index < count; ++index)
        values.push_back(whole(name, list != nullptr ? (*list->items)[index] : item(name), least));
    return values;
}

bool Call::flag(std::string_view name) const {
    const bool* value = item(name).as<bool>();
    if (value == nullptr)
        refuse(name, "true or false");
    return *value;
}

std::string Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
    const Word* word = item(name).as<Word>();
    if (word == nullptr || std::ranges::count(choices, word->text) == 0)
        refuse(name, "one of " + join(std::vector<std::string>(choices.begin(), choices.end()), ", "));
    return word->text;
}

}  // namespace ember::sketch
