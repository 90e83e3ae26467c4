#include "core/frontends/rust/library/iterator.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

// Strings, and paths as their text.

namespace ember::rust::standard {
namespace {

constexpr std::string_view whitespace = " \t\n\v\f\r";
constexpr std::size_t nowhere = std::string::npos;

std::string self(const Invocation& call) {
    std::string text = call.interpreter.text(call[0]);
    call.interpreter.spend(text.size() / 8);
    return text;
}

/// For the methods that would need Unicode's tables.
std::string asciiSelf(const Invocation& call) {
    std::string text = self(call);
    if (std::ranges::any_of(text, [](char byte) { return (byte & 0x80) != 0; }))
        fail(ErrorCode::Unsupported, fmt::format("`{}` is supported for ASCII only", call.name));
    return text;
}

/// What is searched for. The search is paid for here.
std::string pattern(const Invocation& call) {
    std::string wanted = textOf(call.interpreter, call[1]);
    call.interpreter.spend(wanted.size() * self(call).size() / 256);
    return wanted;
}

std::string separator(const Invocation& call) {
    std::string wanted = pattern(call);
    if (wanted.empty())
        fail(ErrorCode::Unsupported, fmt::format("`{}` with an empty pattern is not supported", call.name));
    return wanted;
}

Value optionalText(const Invocation& call, bool isThere, std::string text) {
    return isThere ? some(call.interpreter, std::move(text)) : none(call.interpreter);
}

Value characters(Invocation& call) {
    const std::string text = self(call);
    allocate(call.interpreter, text.size());
    const bool asBytes = call.name.ends_with("bytes");
    Values items;
    for (std::size_t at = 0; at < text.size();) {
        const std::size_t start = at;
        const auto first = static_cast<unsigned char>(text[at++]);
        std::int64_t code = asBytes ? first : first & (0xff >> std::countl_one(first));
        for (; !asBytes && at < text.size() && at < start + 4 && continuesCharacter(text[at]); ++at)
            code = code << 6 | (text[at] & 0x3f);
        const Value item = integerValue(code, asBytes ? "u8" : "char");
        items.push_back(call.name == "char_indices" ? tupleValue({countValue(start), item}) : item);
    }
    return call.name.ends_with("_bytes") ? listValue(std::move(items)) : iteratorOver(std::move(items));
}

Values piecesOf(Interpreter& interpreter, const std::string& text, const std::string& between,
                std::size_t most = nowhere) {
    Values pieces;
    for (std::size_t begin = 0; begin != nowhere && pieces.size() < most;) {
        const std::size_t end = pieces.size() + 1 < most ? text.find(between, begin) : nowhere;
        interpreter.spend(1);
        pieces.emplace_back(text.substr(begin, end - begin));
        begin = end == nowhere ? end : end + between.size();
    }
    return pieces;
}

Value splitText(Invocation& call) {
    std::size_t most = nowhere;
    if (call.name == "splitn") {
        most = countOf(call.interpreter, call[1]);
        call.arguments.erase(call.arguments.begin() + 1);
    }
    return iteratorOver(piecesOf(call.interpreter, self(call), separator(call), most));
}

Value words(Invocation& call) {
    std::string text = asciiSelf(call);
    std::ranges::replace_if(text, [](char letter) { return whitespace.find(letter) != nowhere; }, ' ');
    Values pieces = piecesOf(call.interpreter, text, " ");
    std::erase_if(pieces, [](const Value& piece) { return piece.text()->empty(); });
    return iteratorOver(std::move(pieces));
}

Value lines(Invocation& call) {
    Values pieces = piecesOf(call.interpreter, self(call), "\n");
    for (Value& piece : std::span(pieces).first(pieces.size() - 1)) {
        if (piece.text()->ends_with('\r'))
            std::get<std::string>(piece).pop_back();
    }
    if (pieces.back().text()->empty())
        pieces.pop_back();
    return iteratorOver(std::move(pieces));
}

Value search(Invocation& call) {
    const std::string text = self(call);
    const std::string wanted = pattern(call);
    const std::size_t at = call.name.starts_with('r') ? text.rfind(wanted) : text.find(wanted);
    if (call.name == "contains")
        return at != nowhere;
    if (at == nowhere)
        return none(call.interpreter);
    return some(call.interpreter, call.name.ends_with("find")
                                      ? countValue(at)
                                      : tupleValue({text.substr(0, at), text.substr(at + wanted.size())}));
}

Value strip(Invocation& call) {
    const std::string text = self(call);
    const std::string edge = pattern(call);
    const bool atStart = isOneOf(call.name, {"starts_with", "strip_prefix"});
    const bool isThere = atStart ? text.starts_with(edge) : text.ends_with(edge);
    // A Path is text here too, and it compares whole components.
    const Location here = call.interpreter.here();
    const bool cutsAName = isThere && !edge.empty() && edge.size() < text.size() &&
                           (atStart ? edge.back() : edge.front()) != '/' &&
                           text[atStart ? edge.size() : text.size() - edge.size() - 1] != '/';
    const std::string_view before = here.file != nullptr ? std::string_view(here.file->text).substr(0, here.begin) : "";
    if (cutsAName && before.find("Path", before.rfind("fn ")) != std::string_view::npos)
        return call.interpreter.unknown("whether this is a Path or a string cannot be told, and it matters here");
    if (call.name.ends_with("with"))
        return isThere;
    return optionalText(call, isThere,
                        isThere ? text.substr(atStart ? edge.size() : 0, text.size() - edge.size()) : "");
}

Value trim(Invocation& call) {
    const bool hasPattern = call.name.ends_with("matches");
    const std::string text = hasPattern ? self(call) : asciiSelf(call);
    const std::string edge = hasPattern ? separator(call) : " ";
    const auto isEdge = [&](std::string_view part) {
        return hasPattern ? part == edge : whitespace.find(part) != nowhere;
    };
    std::string_view rest = text;
    while (!call.name.starts_with("trim_end") && rest.size() >= edge.size() && isEdge(rest.substr(0, edge.size())))
        rest.remove_prefix(edge.size());
    while (!call.name.starts_with("trim_start") && rest.size() >= edge.size() &&
           isEdge(rest.substr(rest.size() - edge.size())))
        rest.remove_suffix(edge.size());
    return std::string(rest);
}

Value replace(Invocation& call) {
    const std::size_t most = call.name == "replacen" ? countOf(call.interpreter, call[3]) + 1 : nowhere;
    const Value pieces = listValue(piecesOf(call.interpreter, self(call), separator(call), most));
    return call.interpreter.callMethod("join", {pieces, call[2]});
}

Value index(Invocation& call) {
    const std::string text = self(call);
    const auto bounds = boundsOf(call.interpreter, call[1], text.size());
    const bool isValid =
        bounds && !continuesCharacter(text[bounds->first]) && !continuesCharacter(text[bounds->second]);
    std::string part = isValid ? text.substr(bounds->first, bounds->second - bounds->first) : "";
    if (call.name == "get")
        return optionalText(call, isValid, std::move(part));
    if (!isValid)
        panic("the range does not lie between the characters of the text");
    return part;
}

Value parse(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    const KnownType& type = !call.generics.empty() ? call.generics.front() : call.expected.argument(0);
    const std::string text = self(call);
    if (type.item != nullptr)
        return interpreter.callAssociated(type, "from_str", {text});
    const std::string_view digits =
        std::string_view(text).substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
    Next value;
    if (type.name == "String") {
        value = text;
    } else if (type.name == "bool") {
        value = isOneOf(text, {"true", "false"}) ? Next(text == "true") : std::nullopt;
    } else if (isRealName(type.name) || (!integerType(type.name).empty() && type.name != "char")) {
        const auto whole = parseNumber<std::int64_t>(digits);
        if (const auto single = parseNumber<float>(digits); single && type.name == "f32")
            value = Real{*single, true};
        else if (const auto real = parseNumber<double>(digits); real && type.name == "f64")
            value = Real{*real, false};
        else if (whole && fitsIn(*whole, type.name) && (type.name.starts_with('i') || !text.starts_with('-')))
            value = integerValue(*whole, integerType(type.name));
        else if (!whole && !digits.empty() && isDigit(digits.back()) &&
                 digits.find_first_not_of(isRealName(type.name) ? "0123456789.eE+-" : "0123456789-") == nowhere)
            return interpreter.unknown("this number may be beyond what is supported");
    } else {
        return interpreter.unknown("the type that this text is parsed as is not written nearby");
    }
    return value ? ok(interpreter, std::move(*value)) : err(interpreter, "cannot parse " + text);
}

std::string joinedPath(const std::string& base, const std::string& rest) {
    if (base.empty() || rest.starts_with('/'))
        return rest;
    return base + (base.ends_with('/') ? "" : "/") + rest;
}

Value push(Invocation& call) {
    // A String takes a character, and a PathBuf a text.
    const bool isPath = call.name == "push" && call[1].text() != nullptr;
    const std::string added = textOf(call.interpreter, call[1]);
    call.change() = textValue(call.interpreter, isPath ? joinedPath(self(call), added) : self(call) + added);
    return {};
}

Value partOfPath(Invocation& call) {
    std::string text = self(call);
    text.erase(text.find_last_not_of('/') + 1);
    std::filesystem::path path = text;
    if (call.name == "with_extension")
        return textValue(call.interpreter, path.replace_extension(call.interpreter.text(call[1])).string());
    if (call.name == "with_file_name")
        return textValue(call.interpreter, joinedPath(path.parent_path().string(), call.interpreter.text(call[1])));
    if (call.name == "parent")
        return optionalText(call, !text.empty(), path.parent_path().string());
    if (call.name == "extension")
        return optionalText(call, path.has_extension(),
                            path.has_extension() ? path.extension().string().substr(1) : "");
    return optionalText(call, !text.empty() && path.filename() != "..",
                        (call.name == "file_stem" ? path.stem() : path.filename()).string());
}

}  // namespace

std::string textOf(Interpreter& interpreter, const Value& value) {
    if (value.integer() == nullptr || value.integer()->type != "char")
        return interpreter.text(value);
    const std::int64_t code = value.integer()->value;
    const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    std::string text(1, static_cast<char>(code >> (6 * extra) | (extra > 0 ? 0xff80 >> extra : 0)));
    for (int index = extra - 1; index >= 0; --index)
        text += static_cast<char>(0x80 | (code >> (6 * index) & 0x3f));
    return text;
}

void addStrings(Builtins& builtins) {
    const Table string(builtins, "String");
    // `Path::new` has an argument.
    string.add("new", [](Invocation& call) { return call.arguments.empty() ? Value(std::string()) : call[0]; });
    string.add("with_capacity default", [](Invocation&) -> Value { return std::string(); }, takesUnknown);
    string.add(
        "as_str as_path as_os_str to_path_buf to_os_string into_os_string display to_string_lossy into_boxed_str",
        [](Invocation& call) { return call[0]; });
    string.add("to_str", [](Invocation& call) { return some(call.interpreter, call[0]); });
    string.add("len", [](Invocation& call) { return countValue(self(call).size()); });
    string.add("is_empty", [](Invocation& call) -> Value { return self(call).empty(); });
    string.add("chars char_indices bytes as_bytes into_bytes", characters);
    string.add("split splitn", splitText);
    string.add("split_whitespace split_ascii_whitespace", words);
    string.add("lines", lines);
    string.add("contains find rfind split_once rsplit_once", search);
    string.add("starts_with ends_with strip_prefix strip_suffix", strip);
    string.add("trim trim_start trim_end trim_matches trim_start_matches trim_end_matches", trim);
    string.add("replace replacen", replace);
    string.add("index get", index);
    string.add("parse", parse);
    string.add("to_lowercase", [](Invocation& call) -> Value { return toLowerAscii(asciiSelf(call)); });
    string.add("to_uppercase", [](Invocation& call) -> Value { return toUpperAscii(asciiSelf(call)); });
    string.add("to_ascii_lowercase", [](Invocation& call) -> Value { return toLowerAscii(self(call)); });
    string.add("to_ascii_uppercase", [](Invocation& call) -> Value { return toUpperAscii(self(call)); });
    string.add("eq_ignore_ascii_case", [](Invocation& call) -> Value {
        return toLowerAscii(self(call)) == toLowerAscii(call.interpreter.text(call[1]));
    });
    string.add("repeat", [](Invocation& call) {
        const std::string once = self(call);
        std::string text;
        for (std::size_t left = countOf(call.interpreter, call[1]); left > 0 && !once.empty(); --left)
            mostText.check(text.append(once).size());
        return textValue(call.interpreter, std::move(text));
    });
    string.add("push push_str", push, changes);
    string.add(
        "clear",
        [](Invocation& call) {
            call.change() = std::string();
            return Value();
        },
        changes);

    string.add("join", [](Invocation& call) {
        return textValue(call.interpreter, joinedPath(self(call), call.interpreter.text(call[1])));
    });
    string.add("parent file_name file_stem extension with_extension with_file_name", partOfPath);
    string.add("exists try_exists is_file is_dir canonicalize metadata read_dir", [](Invocation& call) {
        return call.interpreter.unknown("this depends on the files where the program runs");
    });
}

}  // namespace ember::rust::standard
