#pragma once

#include "core/formats/burn/schema/rust_source.h"

#include <set>

namespace ember::burn {

/// A run of a file's tokens, which is consumed from the front.
struct Tokens {
    const RustFile* file = nullptr;
    std::size_t begin = 0;
    std::size_t end = 0;

    bool empty() const { return begin >= end; }
    std::string_view peek(std::size_t ahead = 0) const;
    std::string_view take();
    bool accept(std::string_view token);
    bool atBracket() const { return peek() == "(" || peek() == "[" || peek() == "{"; }
    /// What lies inside the bracket at the front.
    Tokens takeGroup();
    /// What lies inside the `<…>` at the front, if there is one.
    Tokens takeGenerics();
    /// What comes before the first `stop` outside brackets and generic arguments. The stop is consumed too.
    Tokens takeUntil(std::string_view stop);
    /// Whether there were any.
    bool skipAttributes();
    std::vector<std::string_view> all() const;
};

struct RustFunction {
    std::string_view owner;  ///< The type of its impl block; empty for a free function.
    std::string_view name;
    Tokens ownerArguments;
    Tokens generics;
    Tokens parameters;
    Tokens body;
};

/// The functions and constants of Rust source, as tokens.
struct RustOutline {
    explicit RustOutline(const RustSource& source);

    std::multimap<std::string_view, RustFunction> functions;
    std::multimap<std::string_view, Tokens> constants;
    std::multimap<std::string_view, const RustFile*> structs;
    std::set<std::string_view> changedFields;  ///< Those that some code assigns to, lends out or resizes.

private:
    void addItems(Tokens tokens, const RustFunction& impl, std::size_t depth);
    void addChangedFields(Tokens tokens);
};

}  // namespace ember::burn
