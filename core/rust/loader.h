#pragma once

#include "core/rust/cargo.h"
#include "core/rust/module.h"

namespace ember::rust {

/// What loading finds beside the crates.
struct LoadedCrates {
    std::filesystem::path folder;
    std::optional<BurnRelease> release;
    std::vector<std::filesystem::path> manifests;
};

/// Adds the crates that a path stands for, the nearest first.
class Loader {
public:
    /// `given` has the user's settings in `on` and `off`.
    Loader(Sources& sources, const Flags& given) : m_sources(sources), m_given(given) {}

    LoadedCrates run(const std::filesystem::path& path, Project::Extent extent);

private:
    using Paths = std::vector<std::filesystem::path>;
    using Packages = std::vector<const Package*>;

    /// Its failure becomes a gap.
    bool succeeds(const std::function<void()>& work);
    void declare(Module& module, const std::filesystem::path& file);

    const Package* packageAt(const std::filesystem::path& folder);
    Packages usersBelow(const Package& home);
    void addWorkspace(const Package& home);
    void addPackages(const Packages& chosen, bool isInReach);
    void settleRelease(const Packages& packages);
    void enableFeatures(const Packages& chosen, const Packages& all);
    Crate& addCrate(const Package& package, bool isInReach);
    void addDependencies(Crate& crate, const Package& package);

    // loose_files.cpp: source that no manifest leads to. Where no `mod` says otherwise, a file is a module of its name.
    /// Whether the file, or anything in the folder, is in the module tree.
    bool hasDeclared(const std::filesystem::path& path) const;
    void addLoose(const std::filesystem::path& path);
    void addNearby(const std::filesystem::path& folder, int depth);
    void collect(const std::filesystem::path& folder, int depth, Paths& files, Packages* packages);
    void keepRelated(Paths& files, const std::filesystem::path& named);
    void declareLoose(Paths files, const std::filesystem::path& top);
    Module& looseRoot(const std::filesystem::path& folder);
    Module& looseModule(const std::filesystem::path& place, const std::filesystem::path& top);

    Sources& m_sources;
    const Flags& m_given;
    Cargo m_cargo;
    LoadedCrates m_loaded;
    const Package* m_home = nullptr;
    std::map<std::filesystem::path, const Package*> m_packages;
    std::map<const Package*, NameSet> m_features;
    std::map<const Package*, Crate*> m_crates;  ///< Their libraries.
    std::map<std::filesystem::path, Module*> m_moduleOfFolder;
    std::size_t m_programs = 0;
    std::size_t m_foldersSearched = 0;
};

bool isFolder(const std::filesystem::path& path);
bool isThere(const std::filesystem::path& path);
/// The repository that `folder` lies in, or else the outermost package, or else `folder`.
std::filesystem::path repositoryAround(const std::filesystem::path& folder);

}  // namespace ember::rust
