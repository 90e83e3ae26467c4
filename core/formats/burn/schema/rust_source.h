#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ember::burn {

/// The tokens of one file, without comments, strings and characters.
struct RustFile {
    std::string text;
    std::vector<std::string_view> tokens;
    std::vector<std::size_t> closers;  ///< For each opening bracket, the place of its partner.
};

/// A type as Rust source spells it.
struct RustType {
    enum class Form { Named, Tuple, Array };

    Form form = Form::Named;
    std::string name;  ///< The last segment of the path, or a literal argument. For an array, its length.
    std::string root;  ///< The first segment, where there are several.
    std::vector<RustType> arguments;
};

/// A field of a struct, or a variant of an enum with its payload.
struct RustMember {
    std::string name;
    std::optional<RustType> type;
    bool skipped = false;
    // Our own list of Burn's types marks members with #[since(N)] and #[until(N)], for the minor versions that have
    // them.
    int since = 0;
    int until = 999;
    std::string usualVariant;  ///< From #[usually(Variant)]: what Burn's configuration picks by default.
};

struct RustItem {
    enum class Form { Struct, Enum, Alias };
    enum class Derives { Neither, Module, Record };

    Form form = Form::Struct;
    Derives derives = Derives::Neither;
    std::string name;
    std::vector<std::string> generics;
    std::vector<RustMember> members;  ///< An alias has one, its target.
    const RustFile* file = nullptr;
};

/// The declarations in Rust source that give records their shape. All else is skipped, and nothing is run.
class RustSource {
public:
    /// Fails, with line and column, on a declaration that it cannot read. An item is left out if its name is taken,
    /// here or in `reserved`.
    void add(std::string_view text, const RustSource* reserved = nullptr);
    void add(const RustSource& other, const RustSource* reserved);

    const std::vector<RustItem>& items() const { return m_items; }
    const std::vector<std::shared_ptr<const RustFile>>& files() const { return m_files; }
    const RustItem* find(const std::string& name) const;
    /// The value of an integer literal, or of a constant that is one.
    std::optional<std::size_t> number(const std::string& text) const;

private:
    std::vector<std::shared_ptr<const RustFile>> m_files;
    std::vector<RustItem> m_items;
    std::map<std::string, std::size_t> m_itemNamed;
    std::map<std::string, std::string> m_constants;
};

/// The saved fields of Burn's own modules, optimizer states and dtypes, for every release.
const RustSource& burnTypes();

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
