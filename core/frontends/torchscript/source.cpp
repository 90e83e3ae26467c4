#include "core/frontends/torchscript/source.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::torchscript {
namespace {

/// Takes anything: what makes no sense is refused when its statement is reached.
Token firstToken(std::string_view text) {
    std::size_t end = 1;
    if (isDigit(text[0])) {
        while (end < text.size() && (isWordCharacter(text[end]) || text[end] == '.' ||
                                     (text[end - 1] == 'e' && (text[end] == '-' || text[end] == '+'))))
            ++end;
        return {Token::Kind::Number, text.substr(0, end)};
    }
    if (isWordCharacter(text[0])) {
        while (end < text.size() && isWordCharacter(text[end]))
            ++end;
        return {Token::Kind::Name, text.substr(0, end)};
    }
    if (text[0] == '"' || text[0] == '\'') {
        while (end < text.size() && text[end] != text[0] && text[end] != '\n')
            end += text[end] == '\\' ? 2 : 1;
        const bool isClosed = end < text.size() && text[end] == text[0];
        return {isClosed ? Token::Kind::Text : Token::Kind::Sign, text.substr(0, isClosed ? end + 1 : end)};
    }
    return {Token::Kind::Sign, text.substr(0, 1)};
}

std::vector<Line> linesOf(std::string_view text) {
    std::vector<Line> lines;
    std::size_t number = 1;
    std::size_t lineStart = 0;
    std::size_t brackets = 0;
    bool isFresh = true;
    for (std::size_t at = 0; at < text.size();) {
        const char c = text[at];
        if (c == '\n') {
            ++number;
            lineStart = ++at;
            isFresh = brackets == 0;
        } else if (c == ' ' || c == '\r' || c == '\t') {
            ++at;
        } else if (c == '#') {
            at = text.find('\n', at);
        } else {
            if (std::exchange(isFresh, false))
                lines.push_back({number, at - lineStart, {}});
            at += lines.back().tokens.emplace_back(firstToken(text.substr(at))).text.size();
            if (c == '(' || c == '[' || c == '{')
                ++brackets;
            else if ((c == ')' || c == ']' || c == '}') && brackets > 0)
                --brackets;
        }
    }
    return lines;
}

}  // namespace

Lines blockOf(Lines lines) {
    std::size_t end = 1;
    while (end < lines.size() && lines[end].indent > lines[0].indent)
        ++end;
    return lines.subspan(1, end - 1);
}

std::string unquoted(std::string_view literal) {
    constexpr std::string_view letters = "abfnrtv";
    std::string text;
    for (std::size_t at = 1; at + 1 < literal.size(); ++at) {
        if (literal[at] != '\\') {
            text += literal[at];
        } else if (isDigit(literal[++at])) {
            int code = 0;
            for (const std::size_t end = at + 3; at < end && isDigit(literal[at]); ++at)
                code = code * 8 + (literal[at] - '0');
            text += static_cast<char>(code);
            --at;
        } else {
            const std::size_t letter = letters.find(literal[at]);
            text += letter == std::string_view::npos ? literal[at] : "\a\b\f\n\r\t\v"[letter];
        }
    }
    return text;
}

std::string placeOf(std::string_view file, std::size_t line) {
    return fmt::format("{}, line {}", file, line);
}

const Source::File& Source::parsed(const std::string& name, const Bytes& text) {
    const auto [entry, isNew] = m_files.try_emplace(name);
    File& file = entry->second;
    if (!isNew)
        return file;
    file.lines = linesOf(text.text());
    std::string_view type;
    for (Lines rest = file.lines; !rest.empty(); rest = rest.subspan(1)) {
        const Line& line = rest.front();
        if (line.tokens.size() > 1 && line.tokens[0].text == "class") {
            type = line.tokens[1].text.substr(0, 1024);
        } else if (line.tokens[0].text == "__forward_hooks__" || line.tokens[0].text == "__forward_pre_hooks__") {
            file.definitions[fmt::format("{}.{}", type, hooks)] = {entry->first, &line, {}};
        } else if (line.tokens.size() > 1 && line.tokens[0].text == "def") {
            const Lines body = blockOf(rest);
            const std::string_view function = line.tokens[1].text;
            file.definitions[line.indent > 0 ? fmt::format("{}.{}", type, function) : std::string(function)] = {
                entry->first, &line, body};
            rest = rest.subspan(body.size());
        }
    }
    return file;
}

const Definition* Source::find(std::string_view qualified, const std::string& suffix) {
    const std::size_t dot = qualified.rfind('.');
    std::string path(qualified.substr(0, dot));
    std::ranges::replace(path, '.', '/');
    const auto text = m_texts.find("code/" + path + ".py");
    if (text == m_texts.end())
        return nullptr;
    const auto& definitions = parsed(text->first, text->second).definitions;
    const auto found = definitions.find(std::string(qualified.substr(dot + 1)) + suffix);
    return found != definitions.end() ? &found->second : nullptr;
}

std::map<std::string, std::string> Source::operatorsCalled() {
    std::map<std::string, std::string> called;
    for (const auto& [file, text] : m_texts) {
        for (const Line& line : parsed(file, text).lines) {
            const std::vector<Token>& tokens = line.tokens;
            for (std::size_t at = 0; at < tokens.size(); ++at) {
                if ((tokens[at].text != "torch" && tokens[at].text != "ops") || (at > 0 && tokens[at - 1].text == "."))
                    continue;
                std::string name(tokens[at].text);
                for (; at + 2 < tokens.size() && tokens[at + 1].text == "."; at += 2)
                    name.append(".").append(tokens[at + 2].text);
                if (at + 1 < tokens.size() && tokens[at + 1].text == "(")
                    called.try_emplace(name, placeOf(file, line.number));
            }
        }
    }
    return called;
}

}  // namespace ember::torchscript
