#pragma once

#include "core/base/progress.h"
#include "core/rust/cfg.h"
#include "core/rust/project.h"

#include <deque>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

// The module tree. Only core/rust looks inside it.

namespace ember::rust {

struct Crate;
struct Sources;

/// A `macro_rules!`. It also stands for all the macros that are in scope after it.
struct Macro {
    std::string_view name;
    Tokens rules;
    const Macro* previous = nullptr;
    const Crate* crate = nullptr;
    Condition condition;
    bool hasRival = false;   ///< Another `cfg` defines it too, and the default features pick neither.
    std::size_t locals = 0;  ///< Of one in a function: how many of its variables it can see.
};

/// Sets of namespaces.
enum Spaces : std::uint8_t { InTypes = 1, InValues = 2, InMacros = 4, InAll = 7 };

/// What a name in a module stands for. With no target, it is a declaration that could not be read.
struct Binding {
    Spaces spaces = InAll;
    const Module* visibleIn = nullptr;  ///< Null for everywhere.
    Condition condition;

    Item* item = nullptr;
    Module* module = nullptr;
    const Macro* macro = nullptr;     ///< With an import, those in scope at it.
    std::vector<std::string> import;  ///< An empty first name is a leading `::`.
};

/// Where a path leads.
struct Target : Resolved {
    const Module* module = nullptr;
    const Macro* macro = nullptr;
    int distance = 0;  ///< The sum over the conditions on the way.
    std::string setting;
    bool isGuess = false;  ///< The project has no such name, or only a private one.
};

struct Glob {
    Binding binding;
    std::optional<Target> target;
};

/// Also a block that declares something.
struct Module {
    Crate* crate = nullptr;
    Module* parent = nullptr;
    std::string name;  ///< Empty for a root and for a block.
    bool isBlock = false;
    bool isInline = false;
    bool isDropped = false;        ///< The default features pick another module of its name, or of its parent's.
    Condition condition;           ///< With those of its parents.
    std::filesystem::path folder;  ///< Of the files of its modules.

    std::map<std::string, std::vector<Binding>, std::less<>> names;
    std::vector<Glob> globs;
    std::vector<std::shared_ptr<Item>> items;

    /// Itself, or what a block lies in.
    const Module& named() const;
};

struct Crate {
    struct Dependency {
        const Crate* crate = nullptr;  ///< Null for a foreign one.
        std::string name;
    };

    Sources* sources = nullptr;
    Flags flags;
    Module* root = nullptr;
    std::string id;  ///< What `$crate` becomes.
    std::filesystem::path packageFolder;
    std::map<std::string, Dependency, std::less<>> dependencies;
    std::vector<const Crate*> macroSources;  ///< By `#[macro_use] extern crate`.
    bool isInReach = true;
};

/// A macro's call among declarations, whose macro may be declared later.
struct WaitingCall {
    Tokens call;
    Module* module = nullptr;
    Item* owner = nullptr;
    const Macro* macros = nullptr;
    Condition condition;
    std::size_t depth = 0;
};

/// Owns all that a project is made of. It still grows as bodies are parsed, which holds the mutex.
struct Sources {
    static constexpr std::size_t mostGaps = 1000;

    std::recursive_mutex mutex;
    Progress* progress = nullptr;    ///< Only while loading.
    std::filesystem::path boundary;  ///< Nothing outside it is read.

    std::deque<SourceFile> files;
    std::deque<SourceFile> snippets;  ///< Code from strings.
    std::deque<TokenList> lists;
    std::map<std::filesystem::path, const TokenList*> listOfFile;
    std::unordered_set<const TokenList*> declared;  ///< The files that are modules, or included in one.
    std::deque<Crate> crates;
    std::deque<Module> modules;
    std::deque<Macro> macros;
    const Macro* wellKnownMacros = nullptr;
    std::multimap<std::string_view, const Macro*> macrosNamed;
    NameSet renames;  ///< The names after `as` in imports, which may be those of macros.
    std::vector<WaitingCall> waiting;
    std::vector<std::shared_ptr<const Item>> unused;  ///< Unreadable, or beaten by a rival, but still pointed to.
    std::unordered_map<const Item*, std::pair<Item*, Condition>> conditions;  ///< Of impls and their members.
    std::unordered_map<const Item*, std::vector<const Item*>> impls;
    std::unordered_map<const Item*, std::set<std::string_view>> variants;  ///< Of the enums that globs lead to.
    std::unordered_map<std::string, Resolved> resolved;
    std::vector<Error> gaps;

    struct Counts {
        std::uint64_t bytes = 0;
        std::uint64_t tokens = 0;
        std::uint64_t declarations = 0;
        std::uint64_t expansions = 0;
        std::uint64_t macroSteps = 0;
        std::uint64_t lookupSteps = 0;
        std::uint32_t marks = 0;
    } counts;

    Crate& addCrate(Flags flags, std::filesystem::path folder);
    Module& addModule(Module& parent);
    const TokenList& addText(SourceFile file);
    /// Fails, at `where`, for a file that is missing, outside the boundary or past a limit.
    const TokenList& read(const std::filesystem::path& file, Location where);
    /// Rethrows a cancellation.
    void addGap(Error error);
};

// These take the modules from `first` on, which are new.

/// Finds what the globs stand for. Unless it `isLast`, those that seem to lead outside are left for a later call.
void resolveGlobs(Sources& sources, std::size_t first, bool isLast);
/// Picks among rival definitions, resolves the globs, and files the impls under their types.
void link(Sources& sources, std::size_t first);

/// Null where the project has no such macro. `macros` are those in textual scope.
const Macro* findMacro(const Path& path, const Module& from, const Macro* macros);
/// As `resolve`, without its cache.
Target findTarget(const Path& path, const Module& from, Spaces space);

}  // namespace ember::rust
