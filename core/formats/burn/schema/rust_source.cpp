#include "core/formats/burn/schema/rust_source.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/text_file.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {
namespace {

constexpr auto npos = std::string_view::npos;

bool isWordByte(unsigned char byte) {
    return byte >= 0x80 || isWordCharacter(static_cast<char>(byte));
}

std::size_t blockCommentLength(std::string_view text) {
    std::size_t at = 2;
    for (int depth = 1; depth > 0 && at < text.size();) {
        const int change = text.substr(at).starts_with("/*") ? 1 : text.substr(at).starts_with("*/") ? -1 : 0;
        depth += change;
        at += change != 0 ? 2 : 1;
    }
    return at;
}

/// The length of the comment, string or character at the start of `text`, or zero.
std::size_t ignoredLength(std::string_view text) {
    if (text.starts_with("//"))
        return text.find_first_of("\r\n");
    if (text.starts_with("/*"))
        return blockCommentLength(text);
    if (const std::size_t quote = text.starts_with('r') ? text.find_first_not_of('#', 1) : npos;
        quote != npos && text[quote] == '"') {
        const std::size_t end = text.find('"' + std::string(quote - 1, '#'), quote + 1);
        return end == npos ? npos : end + quote;
    }
    const bool isCharacter = text.size() > 2 && text[0] == '\'' && (text[1] == '\\' || text[2] == '\'');
    if (text[0] != '"' && !isCharacter)
        return 0;
    std::size_t at = 1;
    while (at < text.size() && text[at] != text[0])
        at += text[at] == '\\' ? 2 : 1;
    return at + 1;
}

std::vector<std::string_view> tokensOf(std::string_view text) {
    std::vector<std::string_view> tokens;
    while (!text.empty()) {
        std::size_t length = static_cast<unsigned char>(text[0]) <= ' ' ? 1 : ignoredLength(text);
        if (length == 0 && text.starts_with("r#")) {
            length = 2;
        } else if (length == 0) {
            length = text.starts_with("::") || text.starts_with("->") ? 2 : 1;
            while (isWordByte(text[0]) && length < text.size() && isWordByte(text[length]))
                ++length;
            tokens.push_back(text.substr(0, length));
        }
        text.remove_prefix(std::min(length, text.size()));
    }
    return tokens;
}

std::vector<std::size_t> closersOf(const std::vector<std::string_view>& tokens) {
    std::vector<std::size_t> closers(tokens.size(), tokens.size());
    std::vector<std::size_t> open;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
        if (tokens[at] == "(" || tokens[at] == "[" || tokens[at] == "{") {
            open.push_back(at);
        } else if (!open.empty() && (tokens[at] == ")" || tokens[at] == "]" || tokens[at] == "}")) {
            closers[open.back()] = at;
            open.pop_back();
        }
    }
    return closers;
}

class Parser : Tokens {
public:
    explicit Parser(const RustFile& source) : Tokens{&source, 0, source.tokens.size()} {}

    void parse(std::vector<RustItem>& items, std::map<std::string, std::string>& constants) {
        while (!empty()) {
            const Attributes attributes = readAttributes();
            skipVisibility();
            const std::size_t start = begin;
            if (attributes.derives != RustItem::Derives::Neither && (peek() == "struct" || peek() == "enum")) {
                items.push_back(readItem(attributes.derives));
            } else if (peek() == "type") {
                // Aliases may name anything, so one that we cannot read is of no concern to us.
                if (auto alias = attempt([this] { return readAlias(); }))
                    items.push_back(std::move(*alias));
                begin = start + 1;
            } else if (peek() == "const" && peek(2) == ":" && peek(4) == "=" && peek(6) == ";") {
                constants.try_emplace(std::string(peek(1)), peek(5));
                begin += 7;
            } else if (accept("use")) {
                readRenames(items);
            } else {
                ++begin;
            }
        }
    }

private:
    struct Attributes {
        RustItem::Derives derives = RustItem::Derives::Neither;
        RustMember member;
    };

    void expect(std::string_view token) {
        if (!accept(token))
            refuse(fmt::format("'{}'", token));
    }
    std::string word() {
        if (peek().empty() || !isWordByte(peek()[0]))
            refuse("a name");
        return std::string(take());
    }
    [[noreturn]] void refuse(const std::string& expected) const {
        fail(
            {.code = ErrorCode::Corrupt,
             .place = lineAndColumn(file->text, peek().empty() ? file->text.size() : peek().data() - file->text.data()),
             .cause = fmt::format("this Rust declaration has {} where {} should be",
                                  peek().empty() ? "its end" : fmt::format("'{}'", peek()), expected),
             .remedy = "Check that the source compiles, or use a saved file of the model as the template."});
    }

    /// Moves to the first of `stops` that is outside brackets, and returns the tokens on the way.
    std::string skipTo(std::string_view stops) {
        std::string skipped;
        for (int depth = 0; !peek().empty(); ++begin) {
            const bool isMark = peek().size() == 1;
            if (isMark && depth == 0 && stops.find(peek()) != npos)
                break;
            depth += int{isMark && std::string_view("<([{").find(peek()) != npos} -
                     int{isMark && std::string_view(">)]}").find(peek()) != npos};
            skipped += peek();
        }
        return skipped;
    }

    Attributes readAttributes() {
        Attributes attributes;
        while (peek() == "#" && peek(1) == "[") {
            begin += 2;
            const std::string_view name = peek();
            const std::string_view argument = peek(2);
            bool inDerive = false;
            for (int depth = 1; depth > 0 && !peek().empty(); ++begin) {
                depth += int{peek() == "["} - int{peek() == "]"};
                inDerive = inDerive || peek() == "derive";
                if (inDerive && (peek() == "Module" || peek() == "Record"))
                    attributes.derives = peek() == "Module" ? RustItem::Derives::Module : RustItem::Derives::Record;
            }
            attributes.member.skipped = attributes.member.skipped || (name == "module" && argument == "skip");
            if (name == "since" || name == "until")
                (name == "since" ? attributes.member.since : attributes.member.until) =
                    static_cast<int>(parseIndex(argument).value_or(0));
            if (name == "usually")
                attributes.member.usualVariant = argument;
        }
        return attributes;
    }

    void skipVisibility() {
        if (accept("pub") && peek() == "(" && (peek(1) == "crate" || peek(1) == "super" || peek(1) == "in")) {
            ++begin;
            skipTo(")");
            expect(")");
        }
    }

    std::vector<std::string> readGenerics() {
        std::vector<std::string> names;
        for (bool more = accept("<"); more && !accept(">"); accept(",")) {
            const bool isLifetime = accept("'");
            accept("const");
            if (std::string name = word(); !isLifetime)
                names.push_back(std::move(name));
            skipTo(",>");
        }
        return names;
    }

    std::vector<RustType> readTypes(std::string_view closer, std::size_t depth) {
        std::vector<RustType> types;
        while (!accept(closer)) {
            readAttributes();
            skipVisibility();
            if (accept("'"))
                word();
            else
                types.push_back(readType(depth + 1));
            if (peek() != closer)
                expect(",");
        }
        return types;
    }

    RustType readType(std::size_t depth = 0) {
        limits::nesting.check(depth);
        if (accept("("))
            return {.form = RustType::Form::Tuple, .arguments = readTypes(")", depth)};
        if (accept("[")) {
            RustType array{.form = RustType::Form::Array, .arguments = {readType(depth + 1)}};
            expect(";");
            array.name = skipTo("]");
            expect("]");
            return array;
        }
        // References, functions, qualified paths and expressions hold nothing that a record saves.
        if (peek() == "&" || peek() == "<" || peek() == "{" || peek() == "fn" || peek() == "dyn")
            return {.name = skipTo(",>)];}")};
        accept("::");
        RustType type{.name = word()};
        while (accept("::")) {
            if (type.root.empty())
                type.root = type.name;
            type.name = word();
        }
        if (accept("<"))
            type.arguments = readTypes(">", depth);
        return type;
    }

    RustMember readMember(RustItem::Form form) {
        RustMember member = readAttributes().member;
        skipVisibility();
        member.name = word();
        if (form == RustItem::Form::Struct) {
            expect(":");
            member.type = readType();
        } else if (accept("(")) {
            RustType payload{.form = RustType::Form::Tuple, .arguments = readTypes(")", 0)};
            member.type = payload.arguments.size() == 1 ? payload.arguments.front() : payload;
        } else {
            skipTo(",}");
        }
        if (peek() != "}")
            expect(",");
        return member;
    }

    RustItem readItem(RustItem::Derives derives) {
        RustItem item{.form = word() == "struct" ? RustItem::Form::Struct : RustItem::Form::Enum, .derives = derives};
        item.name = word();
        item.generics = readGenerics();
        skipTo("{;");
        if (accept("{")) {
            while (!accept("}"))
                item.members.push_back(readMember(item.form));
        }
        return item;
    }

    RustItem readAlias() {
        expect("type");
        RustItem alias{.form = RustItem::Form::Alias, .name = word()};
        alias.generics = readGenerics();
        expect("=");
        alias.members.push_back({.type = readType()});
        expect(";");
        return alias;
    }

    void readRenames(std::vector<RustItem>& items) {
        for (; !peek().empty() && peek() != ";"; ++begin) {
            if (peek(1) == "as")
                items.push_back({.form = RustItem::Form::Alias,
                                 .name = std::string(peek(2)),
                                 .members = {{.type = RustType{.name = std::string(peek())}}}});
        }
    }
};

}  // namespace

void RustSource::add(std::string_view text, const RustSource* reserved) {
    limits::headerBytes.check(text.size());
    const auto file = std::make_shared<RustFile>(RustFile{.text = std::string(text)});
    file->tokens = tokensOf(file->text);
    file->closers = closersOf(file->tokens);
    RustSource parsed;
    parsed.m_files = {file};
    Parser(*file).parse(parsed.m_items, parsed.m_constants);
    for (RustItem& item : parsed.m_items)
        item.file = file.get();
    add(parsed, reserved);
}

void RustSource::add(const RustSource& other, const RustSource* reserved) {
    m_files.insert(m_files.end(), other.m_files.begin(), other.m_files.end());
    m_constants.insert(other.m_constants.begin(), other.m_constants.end());
    for (const RustItem& item : other.m_items) {
        if ((reserved == nullptr || reserved->find(item.name) == nullptr) &&
            m_itemNamed.try_emplace(item.name, m_items.size()).second)
            m_items.push_back(item);
    }
}

const RustItem* RustSource::find(const std::string& name) const {
    const auto found = m_itemNamed.find(name);
    return found != m_itemNamed.end() ? &m_items[found->second] : nullptr;
}

std::optional<std::size_t> RustSource::number(const std::string& text) const {
    const auto constant = m_constants.find(text);
    std::string digits = constant != m_constants.end() ? constant->second : text;
    std::erase(digits, '_');
    return parseIndex(digits.substr(0, digits.find("usize")));
}

}  // namespace ember::burn
