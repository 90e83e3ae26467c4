#include "core/frontends/rust/library/support.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace ember::rust::standard {
namespace {

using Text = std::optional<std::string>;

/// What follows the colon in `{:>8.3}`.
struct Style {
    char fill = ' ';
    char align = 0;
    bool hasSign = false;
    bool hasZeros = false;
    std::size_t width = 0;
    std::optional<std::size_t> precision;
    std::string_view kind;

    bool isDebug() const { return kind == "?"; }
};

std::string padded(std::string text, const Style& style, bool isNumber) {
    if (isNumber && style.hasSign && !text.starts_with('-') && text != "NaN")
        text.insert(0, "+");
    const auto length = text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continuesCharacter));
    const std::size_t missing = std::max(style.width, length) - length;
    if (isNumber && style.hasZeros)
        return text.insert(text.starts_with('-') || text.starts_with('+') ? 1 : 0, missing, '0');
    const char align = style.align != 0 ? style.align : isNumber ? '>' : '<';
    const std::size_t before = align == '>' ? missing : align == '^' ? missing / 2 : 0;
    return std::string(before, style.fill) + text + std::string(missing - before, style.fill);
}

/// "1.5e-7" of "1.5e-07".
std::string withShortExponent(const std::string& text) {
    const std::size_t mark = text.find('e');
    return text.substr(0, mark + 1) + std::to_string(std::stoi(text.substr(mark + 1)));
}

/// The same digits without an exponent.
std::string spelledOut(const std::string& scientific) {
    const std::size_t mark = scientific.find('e');
    const int whole = std::stoi(scientific.substr(mark + 1)) + 1;
    std::string digits = scientific.substr(0, mark);
    std::erase_if(digits, [](char letter) { return !isDigit(letter); });
    if (whole <= 0)
        digits = "0." + std::string(static_cast<std::size_t>(-whole), '0') + digits;
    else if (static_cast<std::size_t>(whole) < digits.size())
        digits.insert(static_cast<std::size_t>(whole), ".");
    else
        digits.resize(static_cast<std::size_t>(whole), '0');
    return scientific.starts_with('-') ? "-" + digits : digits;
}

std::string realText(const Real& real, const Style& style) {
    if (!std::isfinite(real.value))
        return std::isnan(real.value) ? "NaN" : real.value < 0 ? "-inf" : "inf";
    if (style.precision) {
        return style.kind == "e" ? withShortExponent(fmt::format("{:.{}e}", real.value, *style.precision))
                                 : fmt::format("{:.{}f}", real.value, *style.precision);
    }
    std::array<char, 32> buffer{};
    const auto shortest = [&](auto number) {
        char* end =
            std::to_chars(buffer.data(), buffer.data() + buffer.size(), number, std::chars_format::scientific).ptr;
        return std::string(buffer.data(), end);
    };
    const std::string scientific = real.isSingle ? shortest(static_cast<float>(real.value)) : shortest(real.value);
    const int exponent = std::stoi(scientific.substr(scientific.find('e') + 1));
    if (style.kind == "e" || (style.isDebug() && (exponent >= 16 || exponent < -4)))
        return withShortExponent(scientific);
    const std::string text = spelledOut(scientific);
    return style.isDebug() && text.find('.') == std::string::npos ? text + ".0" : text;
}

Text stringText(const std::string& text, const Style& style, char quote) {
    const bool isPlain = std::ranges::all_of(
        text, [&](char letter) { return letter >= ' ' && letter <= '~' && letter != quote && letter != '\\'; });
    if (!style.isDebug() && !style.precision)
        return padded(text, style, false);
    if (!isPlain)
        return std::nullopt;
    return style.isDebug() ? quote + text + quote : padded(text.substr(0, *style.precision), style, false);
}

Text valueText(Interpreter& interpreter, const Value& value, const Style& style, std::size_t depth);

Text listText(Interpreter& interpreter, const Values& items, const Style& style, std::size_t depth,
              const std::vector<Field>* fields = nullptr) {
    std::string text;
    for (std::size_t index = 0; index < items.size(); ++index) {
        const Text item = valueText(interpreter, items[index], style, depth + 1);
        if (!item || text.size() > mostText.most)
            return std::nullopt;
        text += (index > 0 ? ", " : "") + (fields != nullptr ? fields->at(index).name + ": " : "") + *item;
    }
    return text;
}

Text objectText(Interpreter& interpreter, const Object& object, const Style& style, std::size_t depth) {
    if (!object.type->derives("Debug"))
        return std::nullopt;
    const std::string& name = object.variant != nullptr ? object.variant->name : object.type->name;
    if (object.fields.empty())
        return name;
    const bool hasNames = object.declared().front().name != "0";
    Text fields = listText(interpreter, object.fields, style, depth, hasNames ? &object.declared() : nullptr);
    if (!fields)
        return fields;
    return hasNames ? name + " { " + *fields + " }" : name + "(" + *fields + ")";
}

Text valueText(Interpreter& interpreter, const Value& value, const Style& style, std::size_t depth) {
    limits::nesting.check(depth);
    interpreter.spend(1);
    if (const Integer* integer = value.integer()) {
        if (integer->type == "char")
            return stringText(textOf(interpreter, value), style, '\'');
        if (style.kind.empty() || style.isDebug())
            return padded(std::to_string(integer->value), style, true);
        if (integer->value < 0 || style.kind == "e")
            return std::nullopt;
        return padded(fmt::format(fmt::runtime(fmt::format("{{:{}}}", style.kind)), integer->value), style, true);
    }
    if (value.real() != nullptr)
        return padded(realText(*value.real(), style), style, true);
    if (value.flag() != nullptr)
        return padded(*value.flag() ? "true" : "false", style, false);
    if (value.text() != nullptr)
        return stringText(*value.text(), style, '"');
    if (!style.isDebug())
        return std::nullopt;
    if (value.object() != nullptr)
        return objectText(interpreter, *value.object(), style, depth);
    if (std::holds_alternative<std::monostate>(value.plain()))
        return "()";
    const auto* sequence = std::get_if<Sequence>(&value.plain());
    Text items = sequence != nullptr ? listText(interpreter, *sequence->items, style, depth) : std::nullopt;
    if (!items)
        return items;
    return sequence->isTuple ? "(" + *items + (sequence->items->size() == 1 ? ",)" : ")") : "[" + *items + "]";
}

/// Fills the placeholders of one call, in their order.
class Placeholders {
public:
    explicit Placeholders(const Invocation& call) : m_call(call) {}

    /// `inside` is what lies between the braces.
    Text fill(std::string_view inside) {
        const std::string_view name = inside.substr(0, inside.find(':'));
        m_rest = inside.substr(std::min(name.size() + 1, inside.size()));
        const std::optional<Style> style = readStyle();
        const Value* value = argument(name);
        return style && value != nullptr ? valueText(m_call.interpreter, *value, *style, 0) : std::nullopt;
    }

private:
    /// The next one for an empty name.
    const Value* argument(std::string_view name) {
        if (!name.empty() && !isDigit(name.front())) {
            const auto found = m_call.named.find(std::string(name));
            return found != m_call.named.end() ? &found->second : nullptr;
        }
        const std::size_t index =
            name.empty() ? m_next++ : parseNumber<std::size_t>(name).value_or(m_call.arguments.size());
        return index < m_call.arguments.size() - 1 ? &m_call.arguments[index + 1] : nullptr;
    }

    bool take(char letter) {
        const bool isThere = m_rest.starts_with(letter);
        m_rest.remove_prefix(isThere ? 1 : 0);
        return isThere;
    }

    /// Zero where none is written, and nothing where it is not known.
    std::optional<std::size_t> readCount() {
        std::string_view word = m_rest.substr(0, m_rest.find_first_of("$."));
        const bool isArgument = m_rest.substr(word.size()).starts_with('$');
        if (!isArgument && !take('*')) {
            word = m_rest.substr(0, m_rest.find_first_not_of("0123456789"));
            m_rest.remove_prefix(word.size());
            return word.empty() ? 0 : parseNumber<std::size_t>(word);
        }
        m_rest.remove_prefix(isArgument ? word.size() + 1 : 0);
        const Value* value = argument(isArgument ? word : "");
        if (value == nullptr || value->integer() == nullptr)
            return std::nullopt;
        return static_cast<std::size_t>(value->integer()->value);
    }

    std::optional<Style> readStyle() {
        Style style;
        if (const std::size_t at = m_rest.substr(0, 2).find_last_of("<^>"); at != std::string_view::npos) {
            style.fill = at > 0 ? m_rest.front() : ' ';
            style.align = m_rest[at];
            m_rest.remove_prefix(at + 1);
        }
        style.hasSign = take('+');
        style.hasZeros = !m_rest.starts_with("0$") && take('0');
        const std::optional<std::size_t> width = readCount();
        const bool hasPrecision = take('.');
        style.precision = hasPrecision ? readCount() : std::nullopt;
        style.kind = m_rest;
        if (!width || hasPrecision != style.precision.has_value() || std::max(width, style.precision) > mostText.most ||
            !isOneOf(style.kind, {"", "?", "e", "x", "X", "b", "o"}))
            return std::nullopt;
        style.width = *width;
        return style;
    }

    const Invocation& m_call;
    std::size_t m_next = 0;
    std::string_view m_rest;
};

Text formatted(const Invocation& call) {
    if (call[0].text() == nullptr)
        return std::nullopt;
    const std::string& pattern = *call[0].text();
    call.interpreter.spend(pattern.size() / 8);
    Placeholders placeholders(call);
    std::string text;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        const bool isBrace = pattern[at] == '{' || pattern[at] == '}';
        if (!isBrace || pattern[at + 1] == pattern[at]) {
            text += pattern[at];
            at += isBrace ? 1 : 0;
            continue;
        }
        const std::size_t end = pattern.find('}', at + 1);
        if (end == std::string::npos)
            return std::nullopt;
        const Text part = placeholders.fill(std::string_view(pattern).substr(at + 1, end - at - 1));
        if (!part || text.size() > mostText.most)
            return std::nullopt;
        text += *part;
        at = end;
    }
    return text;
}

Value format(Invocation& call) {
    if (Text text = formatted(call))
        return textValue(call.interpreter, std::move(*text));
    Values operands = call.arguments;
    for (const auto& [name, value] : call.named)
        operands.push_back(value);
    return call.interpreter.unknown("a part of this text is not known", std::move(operands));
}

Value concatenate(Invocation& call) {
    std::string text;
    for (const Value& part : call.arguments) {
        const Text shown = valueText(call.interpreter, part, {}, 0);
        if (!shown)
            return call.interpreter.unknown("a part of this text is not known", call.arguments);
        mostText.check(text.append(*shown).size());
    }
    return textValue(call.interpreter, std::move(text));
}

}  // namespace

void addFormatting(Builtins& builtins) {
    Table(builtins, "!").add("format format_args", format, takesUnknown);
    Table(builtins, "!").add("concat", concatenate);
    Table(builtins, "* ToString").add("to_string", concatenate);
}

}  // namespace ember::rust::standard
