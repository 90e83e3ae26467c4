#include "core/formats/burn/schema/rust_source.h"

#include "core/base/limits.h"

#include <algorithm>
#include <array>

namespace ember::burn {
namespace {

/// The type that an impl block is for, from what stands between `impl` and its brace.
RustFunction implOf(Tokens header) {
    RustFunction impl;
    header.takeGenerics();
    while (!header.empty() && header.peek() != "where") {
        impl.owner = header.take();
        impl.ownerArguments = header.takeGenerics();
    }
    return impl;
}

/// Up to a brace, or up to the semicolon of an item that has none.
Tokens takeHeader(Tokens& tokens) {
    Tokens header = tokens;
    while (!tokens.empty() && tokens.peek() != "{" && tokens.peek() != ";") {
        if (tokens.atBracket())
            tokens.takeGroup();
        else
            tokens.take();
    }
    header.end = tokens.begin;
    return header;
}

}  // namespace

std::string_view Tokens::peek(std::size_t ahead) const {
    return begin + ahead < end ? file->tokens[begin + ahead] : std::string_view();
}

std::string_view Tokens::take() {
    return empty() ? std::string_view() : file->tokens[begin++];
}

bool Tokens::accept(std::string_view token) {
    return peek() == token && !take().empty();
}

Tokens Tokens::takeGroup() {
    const Tokens inside{file, begin + 1, std::min(file->closers[begin], end)};
    begin = std::min(inside.end + 1, end);
    return inside;
}

Tokens Tokens::takeGenerics() {
    if (!accept("<"))
        return {};
    Tokens inside = *this;
    for (int depth = 1; depth > 0 && !empty(); take()) {
        depth += int{peek() == "<"} - int{peek() == ">"};
        inside.end = begin;
    }
    return inside;
}

Tokens Tokens::takeUntil(std::string_view stop) {
    Tokens before = *this;
    while (!empty() && peek() != stop) {
        if (atBracket())
            takeGroup();
        else if (const std::string_view token = take(); token == "::" || (token[0] >= 'A' && token[0] <= 'Z'))
            takeGenerics();
    }
    before.end = begin;
    take();
    return before;
}

bool Tokens::skipAttributes() {
    const std::size_t start = begin;
    while (peek(1) == "[" && accept("#"))
        takeGroup();
    return begin != start;
}

std::vector<std::string_view> Tokens::all() const {
    std::vector<std::string_view> tokens;
    for (Tokens rest = *this; !rest.empty();)
        tokens.push_back(rest.take());
    return tokens;
}

RustOutline::RustOutline(const RustSource& source) {
    for (const auto& file : source.files()) {
        addItems({file.get(), 0, file->tokens.size()}, {}, 0);
        addChangedFields({file.get(), 0, file->tokens.size()});
    }
}

void RustOutline::addItems(Tokens tokens, const RustFunction& impl, std::size_t depth) {
    while (!tokens.empty() && depth < limits::nesting.most) {
        if (tokens.atBracket()) {
            addItems(tokens.takeGroup(), {}, depth + 1);
        } else if (tokens.accept("struct")) {
            structs.emplace(tokens.take(), tokens.file);
            takeHeader(tokens);
        } else if (tokens.peek(2) == ":" && tokens.accept("const")) {
            const std::string_view name = tokens.take();
            Tokens value = tokens.takeUntil(";");
            value.takeUntil("=");
            constants.emplace(name, value);
        } else if (tokens.accept("impl")) {
            const RustFunction inner = implOf(takeHeader(tokens));
            if (tokens.atBracket())
                addItems(tokens.takeGroup(), inner, depth + 1);
        } else if (tokens.take() == "fn") {
            RustFunction function = impl;
            Tokens header = takeHeader(tokens);
            function.name = header.take();
            function.generics = header.takeGenerics();
            if (header.atBracket() && tokens.atBracket()) {
                function.parameters = header.takeGroup();
                function.body = tokens.takeGroup();
                functions.emplace(function.name, function);
                addItems(function.body, {}, depth + 1);
            }
        }
    }
}

void RustOutline::addChangedFields(Tokens tokens) {
    constexpr std::array changing{"push",  "pop",    "insert",  "remove",   "extend",   "append",  "truncate",
                                  "clear", "resize", "replace", "iter_mut", "last_mut", "get_mut", "as_mut"};
    while (!tokens.empty()) {
        const std::string_view token = tokens.take();
        Tokens place = tokens;
        if (token == "mut") {
            place.take();
            while (place.accept("."))
                changedFields.insert(place.take());
        } else if (token == ".") {
            const std::string_view field = place.take();
            if (place.peek() == "[")
                place.takeGroup();
            const bool isAssigned = place.peek() == "=" && place.peek(1) != "=" && place.peek(1) != ">";
            if (isAssigned || (place.peek() == "." && std::ranges::count(changing, place.peek(1)) > 0))
                changedFields.insert(field);
        }
    }
}

}  // namespace ember::burn
