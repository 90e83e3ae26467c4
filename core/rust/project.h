#pragma once

#include "core/base/progress.h"
#include "core/model/burn_release.h"
#include "core/rust/syntax.h"

#include <map>
#include <span>

namespace ember::rust {

/// What a path leads to.
struct Resolved {
    /// The declaration, where the project has one: a struct, an enum, an alias, a trait, a constant or a function.
    const Item* item = nullptr;
    /// With an item, the names after it: {"new"} for `Model::new`, {"Relu"} for a variant, imported or not.
    /// Without one, the whole path with its imports undone: {"burn", "tensor", "activation", "relu"}. A name that is
    /// not imported, such as `Vec`, or that may come from a `use burn::nn::*`, stays as it is written.
    std::vector<std::string> names;
    /// For such a name: the paths of the `use …::*` in reach that lead out of the project.
    std::vector<std::vector<std::string>> globs;
};

enum class Namespace { Types, Values };

/// Follows `use`, `self`, `super`, `crate` and the project's other crates. Locals, generic parameters and `Self` are
/// the caller's to try first. `last` is the namespace of a path that ends at an item.
Resolved resolve(const Path& path, const Module& from, Namespace last);

/// The Rust source of a Cargo package with its binaries and examples, and of the packages of its workspace. Immutable.
class Project {
public:
    enum class Extent {
        Linked,  ///< What Cargo and `mod` lead to.
        /// Also the files that nothing leads to: in the folder, in `src` there or one folder up, and in the package.
        Nearby,
    };

    /// `path` is a Cargo.toml, a folder or one Rust file; a file in a package brings its package. `target` is never
    /// searched, and no path in the source leads out of the workspace or the repository around it.
    static std::shared_ptr<const Project> load(const std::filesystem::path& path, Progress& progress,
                                               Extent extent = Extent::Linked);
    /// One crate from texts in memory, of which the first is its root. `#[since(N)]` and `#[until(N)]` on anything keep
    /// it for those minor versions of `release` alone.
    static std::shared_ptr<const Project> fromTexts(std::vector<SourceFile> files, BurnRelease release);
    /// The Cargo.toml of the nearest package or workspace around `file` that depends on Burn; empty where there is
    /// none.
    static std::filesystem::path manifestAround(const std::filesystem::path& file);

    virtual ~Project() = default;

    /// The project as it is with those of `settings` that are named "feature.NAME" or "cfg.NAME"; null where there are
    /// none. Fails for a name that the source does not have, or a value other than "true" and "false".
    virtual std::shared_ptr<const Project> with(const std::map<std::string, std::string>& settings,
                                                Progress& progress) const = 0;

    virtual const std::filesystem::path& folder() const = 0;
    /// By Cargo.lock, or else Cargo.toml.
    virtual std::optional<BurnRelease> release() const = 0;
    /// All that was read, manifests included.
    virtual std::vector<std::filesystem::path> files() const = 0;
    /// The items of every module, impls included, but not their members, and nothing of tests. Those of the package
    /// that `load` was given come first.
    virtual std::span<const Item* const> items() const = 0;
    /// The impls for a struct or an enum. With null, those for all other types.
    virtual std::span<const Item* const> implsOf(const Item* type) const = 0;
    /// Whether the item lies in the package that `load` was given, or in one that this depends on.
    virtual bool isInReach(const Item& item) const = 0;
    /// What could not be read: a missing module, a mistake in a declaration. The rest is there all the same.
    virtual std::span<const Error> gaps() const = 0;
};
using ProjectPtr = std::shared_ptr<const Project>;

/// Whether `path` is `folder` or lies in it, once links are followed.
bool liesIn(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace ember::rust
