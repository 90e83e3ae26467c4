#include "core/base/text.h"
#include "core/media/chat/jinja/value.h"

#include <fmt/format.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <cmath>

namespace ember::media::jinja {
namespace {

std::string floatText(double value) {
    if (std::isnan(value))
        return "nan";
    // fmt changes to an exponent where Python does.
    const std::string text = fmt::format("{}", value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

bool isPrintable(char32_t code) {
    return code == ' ' || (U_GET_GC_MASK(static_cast<UChar32>(code)) & (U_GC_C_MASK | U_GC_Z_MASK)) == 0;
}

/// Calls `escape` for each character; where that gives nothing, the character stays.
void appendEscaped(std::string& out, std::string_view text, const std::function<std::string(char32_t)>& escape) {
    spend(text.size() / 2);
    while (!text.empty()) {
        const std::string_view character = firstCharacter(text);
        const std::string escaped = escape(codeOf(character));
        out += escaped.empty() ? character : escaped;
        textLimit.check(out.size());
        text.remove_prefix(character.size());
    }
}

void appendQuoted(std::string& out, const std::string& text) {
    const char quote = text.find('\'') != std::string::npos && text.find('"') == std::string::npos ? '"' : '\'';
    out += quote;
    appendEscaped(out, text, [&](char32_t code) -> std::string {
        const auto number = static_cast<std::uint32_t>(code);
        if (code == '\\' || code == static_cast<char32_t>(quote))
            return {'\\', static_cast<char>(code)};
        if (code == '\n' || code == '\r' || code == '\t')
            return code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
        return isPrintable(code) ? ""
               : code < 0x100    ? fmt::format("\\x{:02x}", number)
               : code < 0x10000  ? fmt::format("\\u{:04x}", number)
                                 : fmt::format("\\U{:08x}", number);
    });
    out += quote;
}

void appendRepr(std::string& out, const Value& value) {
    const List* list = value.list();
    std::string_view separator;
    if (const std::string* text = value.text()) {
        appendText(out, value.isMarkup() ? "Markup(" : "");
        appendQuoted(out, *text);
        out += value.isMarkup() ? ")" : "";
    } else if (list != nullptr && (list->kind == ListKind::List || list->kind == ListKind::Tuple)) {
        out += list->kind == ListKind::List ? '[' : '(';
        for (const Value& item : list->items) {
            appendText(out, std::exchange(separator, ", "));
            appendRepr(out, item);
        }
        out += list->kind == ListKind::List ? "]" : list->items.size() == 1 ? ",)" : ")";
    } else if (const Dict* dict = value.dict()) {
        out += '{';
        for (const auto& [key, item] : dict->entries) {
            appendText(out, std::exchange(separator, ", "));
            appendRepr(out, key);
            out += ": ";
            appendRepr(out, item);
        }
        out += '}';
    } else if (const std::optional<double> number = value.number()) {
        appendText(out, value.isBool()    ? (*number != 0 ? "True" : "False")
                        : value.isFloat() ? floatText(*number)
                                          : std::to_string(value.integerFor("repr")));
    } else if (value.isNone() || value.isUndefined()) {
        appendText(out, value.isNone() ? "None" : "Undefined");
    } else {
        lack(fmt::format("the text of a value of the type {}", value.typeName()));
    }
}

/// Python's json.dumps.
struct JsonWriter {
    bool keepsToAscii = false;
    bool sortsKeys = false;
    std::optional<std::string> indent;
    std::string comma = ", ";
    std::string colon = ": ";
    std::string out;

    void writeText(std::string_view text) {
        out += '"';
        appendEscaped(out, text, [&](char32_t code) -> std::string {
            constexpr std::u32string_view named = U"\"\\\n\r\t\b\f";
            const auto number = static_cast<std::uint32_t>(code);
            if (const std::size_t index = named.find(code); index != std::u32string_view::npos)
                return {'\\', "\"\\nrtbf"[index]};
            if (code >= ' ' && (code < 0x7f || !keepsToAscii))
                return "";
            return code < 0x10000 ? fmt::format("\\u{:04x}", number)
                                  : fmt::format("\\u{:04x}\\u{:04x}", 0xd7c0 + (number >> 10U), 0xdc00 + number % 1024);
        });
        out += '"';
    }

    static std::string scalarText(const Value& value) {
        const std::optional<double> number = value.number();
        if (value.isNone() || value.isBool())
            return value.isNone() ? "null" : value.isTrue() ? "true" : "false";
        if (!number)
            raise(fmt::format("{} cannot be written as JSON", value.typeName()));
        return std::isfinite(*number) ? repr(value)
               : std::isnan(*number)  ? "NaN"
               : *number > 0          ? "Infinity"
                                      : "-Infinity";
    }

    void startLine(std::size_t level) {
        if (indent)
            out += '\n';
        for (std::size_t count = 0; indent && count < level; ++count)
            appendText(out, *indent);
    }

    void writeGroup(std::string_view brackets, std::size_t count, std::size_t level,
                    const std::function<void(std::size_t)>& writeEntry) {
        out += brackets[0];
        for (std::size_t index = 0; index < count; ++index) {
            appendText(out, index > 0 ? comma : "");
            startLine(level + 1);
            writeEntry(index);
        }
        if (count > 0)
            startLine(level);
        out += brackets[1];
    }

    void write(const Value& value, std::size_t level) {
        const List* list = value.list();
        if (const std::string* text = value.text()) {
            writeText(*text);
        } else if (list != nullptr && (list->kind == ListKind::List || list->kind == ListKind::Tuple)) {
            writeGroup("[]", list->items.size(), level,
                       [&](std::size_t index) { write(list->items[index], level + 1); });
        } else if (const Dict* dict = value.dict()) {
            auto entries = dict->entries;
            if (sortsKeys)
                std::ranges::stable_sort(entries, [](auto& a, auto& b) { return compare("<", a.first, b.first); });
            writeGroup("{}", entries.size(), level, [&](std::size_t index) {
                const auto& [key, item] = entries[index];
                writeText(key.text() != nullptr ? *key.text() : scalarText(key));
                appendText(out, colon);
                write(item, level + 1);
            });
        } else {
            appendText(out, scalarText(value));
        }
    }
};

/// The part of a format that `%` and `str.format` have in common.
struct Format {
    char fill = ' ';
    char alignment = 0;
    bool showsPlus = false;
    bool padsWithZeros = false;
    std::size_t width = 0;
    std::optional<std::size_t> precision;
    char type = 0;
};

std::size_t takeNumber(std::string_view& rest) {
    std::size_t number = 0;
    for (; !rest.empty() && isDigit(rest[0]); rest.remove_prefix(1))
        textLimit.check(number = 10 * number + (rest[0] - '0'));
    return number;
}

char takeOneOf(std::string_view& rest, std::string_view letters) {
    const char letter = !rest.empty() && letters.find(rest[0]) != std::string_view::npos ? rest[0] : '\0';
    rest.remove_prefix(letter != 0 ? 1 : 0);
    return letter;
}

void takeSizes(std::string_view& rest, Format& format) {
    format.width = takeNumber(rest);
    if (takeOneOf(rest, ".") != 0)
        format.precision = takeNumber(rest);
}

std::string formatted(const Value& value, const Format& format) {
    constexpr std::size_t mostDigits = 300;
    const std::optional<double> number = value.number();
    const bool isText = format.type == 's' || format.type == 'r';
    if (!isText && !number)
        raise(fmt::format("the format '{}' needs a number, not {}", format.type, value.typeName()));
    if (!isText && format.precision && (*format.precision > mostDigits || format.type < 'e' || format.type > 'g'))
        lack("this precision in a format");
    std::string text;
    if (isText) {
        text = format.type == 's' ? str(value) : repr(value);
        if (format.precision)
            text = str(sliceOf(text, None(), static_cast<std::int64_t>(*format.precision), None()));
    } else if (format.type >= 'e' && format.type <= 'g') {
        spend(format.precision.value_or(0));
        text = fmt::format(fmt::runtime(fmt::format("{{:.{}{}}}", format.precision.value_or(6), format.type)), *number);
    } else {
        text = fmt::format(fmt::runtime(fmt::format("{{:{}}}", format.type)), value.integerFor("format"));
    }
    if (!isText && format.showsPlus && !text.starts_with('-'))
        text.insert(0, "+");
    const std::size_t gap = format.width - std::min<std::size_t>(format.width, characterCount(text));
    if (format.padsWithZeros && !isText && format.alignment == 0)
        return text.insert(text.starts_with('-') || text.starts_with('+') ? 1 : 0, gap, '0');
    const std::size_t before = format.alignment == '<' ? 0 : format.alignment == '^' ? gap / 2 : gap;
    return std::string(before, format.fill) + text + std::string(gap - before, format.fill);
}

std::string formattedField(const Value& value, const std::string_view specification) {
    if (specification.empty())
        return str(value);
    std::string_view rest = specification;
    Format format;
    if (rest.size() > 1 && std::string_view("<>^").find(rest[1]) != std::string_view::npos)
        format.fill = takeOneOf(rest, rest.substr(0, 1));
    format.alignment = takeOneOf(rest, "<>^");
    format.showsPlus = takeOneOf(rest, "+") != 0;
    format.padsWithZeros = takeOneOf(rest, "0") != 0;
    takeSizes(rest, format);
    format.type = takeOneOf(rest, value.text() != nullptr ? "s" : "bdefgoxX");
    if (format.type == 0)
        format.type = value.text() != nullptr ? 's' : value.integer() ? 'd' : '\0';
    if (!rest.empty() || format.type == 0 || (format.padsWithZeros && (format.alignment != 0 || format.type == 's')))
        lack(fmt::format("the format '{}' for {}", shortened(std::string(specification)), value.typeName()));
    if (format.alignment == 0 && format.type == 's')
        format.alignment = '<';
    return formatted(value, format);
}

const Value& fieldOf(std::string_view name, std::size_t& next, const Arguments& arguments) {
    const std::optional<std::uint64_t> index = name.empty() ? next++ : parseIndex(name);
    if (index && *index < arguments.positional.size())
        return arguments.positional[*index];
    spend(arguments.named.size());
    for (const auto& [key, value] : arguments.named) {
        if (key == name)
            return value;
    }
    if (name.find_first_of(".[") != std::string_view::npos)
        lack("attributes and items in the fields of 'format'");
    raise(fmt::format("'format' has no argument for the field '{}'", shortened(std::string(name))));
}

}  // namespace

std::string str(const Value& value) {
    if (value.text() == nullptr)
        return value.isUndefined() ? "" : repr(value);
    spendOnBytes(value.text()->size());
    return *value.text();
}

std::string repr(const Value& value) {
    std::string out;
    appendRepr(out, value);
    return out;
}

std::string escapedForHtml(const Value& value) {
    if (value.isMarkup())
        return str(value);
    std::string out;
    appendEscaped(out, str(value), [](char32_t code) {
        constexpr const char* entities[]{"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
        const std::size_t index = std::u32string_view(U"&<>'\"").find(code);
        return std::string(index != std::u32string_view::npos ? entities[index] : "");
    });
    return out;
}

Value toJson(const Value& value, const Arguments& arguments) {
    const auto given = arguments.match("tojson", {"ensure_ascii", "indent", "separators", "sort_keys"});
    JsonWriter writer{.keepsToAscii = given[0] != nullptr && given[0]->isTrue(),
                      .sortsKeys = given[3] != nullptr && given[3]->isTrue()};
    if (given[1] != nullptr && !given[1]->isNone()) {
        writer.indent = str(given[1]->text() != nullptr ? *given[1] : calculate("*", " ", *given[1]));
        writer.comma = ",";
    }
    if (given[2] != nullptr && !given[2]->isNone()) {
        const Value pair = elementsOf(*given[2]);
        if (lengthOf(pair) != 2)
            raise("'tojson' needs two separators");
        writer.comma = pair.list()->items[0].textFor("separators");
        writer.colon = pair.list()->items[1].textFor("separators");
    }
    writer.write(value, 0);
    return std::move(writer.out);
}

Value formatWithPercent(const std::string& pattern, const Value& operand) {
    const bool isTuple = operand.list() != nullptr && operand.list()->kind == ListKind::Tuple;
    const std::span<const Value> values = isTuple ? std::span(operand.list()->items) : std::span(&operand, 1);
    std::size_t next = 0;
    std::string out;
    for (std::string_view rest = pattern; !rest.empty();) {
        const std::string_view plain = rest.substr(0, rest.find('%'));
        appendText(out, plain);
        rest.remove_prefix(plain.size());
        if (takeOneOf(rest, "%") == 0)
            break;
        if (takeOneOf(rest, "%") != 0) {
            out += '%';
            continue;
        }
        const Value* value = nullptr;
        if (const std::size_t close = rest.starts_with('(') ? rest.find(')') : 0; close > 0 && close < rest.size()) {
            value = operand.dict() != nullptr ? operand.dict()->find(rest.substr(1, close - 1)) : nullptr;
            rest.remove_prefix(close + 1);
        } else if (next < values.size()) {
            value = &values[next++];
        }
        if (value == nullptr)
            raise("the format has a field for which there is no value");
        Format format;
        while (const char flag = takeOneOf(rest, "-+0")) {
            spend();
            format.alignment = flag == '-' ? '<' : format.alignment;
            format.showsPlus |= flag == '+';
            format.padsWithZeros |= flag == '0';
        }
        takeSizes(rest, format);
        format.type = takeOneOf(rest, "srdiefgoxX");
        if (format.type == 0)
            lack(fmt::format("the format '%{}'", rest.substr(0, 1)));
        format.type = format.type == 'i' ? 'd' : format.type;
        appendText(out,
                   formatted(format.type == 'd' && value->isFloat() ? applyFilter("int", *value, {}) : *value, format));
    }
    if (next < values.size() && operand.dict() == nullptr && (isTuple || operand.list() == nullptr))
        raise("the format has fewer fields than values");
    return out;
}

Value formatWithBraces(const std::string& pattern, const Arguments& arguments) {
    std::size_t next = 0;
    std::string out;
    for (std::string_view rest = pattern; !rest.empty();) {
        const std::string_view plain = rest.substr(0, rest.find_first_of("{}"));
        spend(plain.size() / 8);
        appendText(out, plain);
        rest.remove_prefix(plain.size());
        const char brace = takeOneOf(rest, "{}");
        if (brace == 0)
            break;
        if (takeOneOf(rest, {&brace, 1}) != 0) {
            out += brace;
            continue;
        }
        const std::string_view field = rest.substr(0, rest.find('}'));
        if (brace == '}' || field.size() == rest.size())
            raise("the braces of the format do not pair up");
        spend(field.size());
        rest.remove_prefix(field.size() + 1);
        const std::string_view head = field.substr(0, field.find(':'));
        const bool isConverted = head.ends_with("!r") || head.ends_with("!s");
        Value value = fieldOf(head.substr(0, head.size() - (isConverted ? 2 : 0)), next, arguments);
        if (isConverted)
            value = head.back() == 'r' ? repr(value) : str(value);
        appendText(out, formattedField(value, field.substr(std::min(head.size() + 1, field.size()))));
    }
    return out;
}

}  // namespace ember::media::jinja
