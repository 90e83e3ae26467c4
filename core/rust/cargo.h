#pragma once

#include "core/rust/cfg.h"

#include <filesystem>
#include <map>

namespace ember::rust {

/// What a Cargo.toml says of its package, with all that it inherits from its workspace.
struct Package {
    struct Dependency {
        std::string key;               ///< As the manifest calls it.
        std::string package;           ///< Its real name.
        std::filesystem::path folder;  ///< Of one that is given by its path.
        std::string requirement;       ///< Empty for one that is given by a path or a repository.
        std::vector<std::string> features;
        bool hasDefaultFeatures = true;
        bool isOptional = false;
        bool isForDevelopment = false;
    };

    std::filesystem::path folder;
    std::filesystem::path workspace;  ///< The folder of its root; its own where it has none.
    std::string name;                 ///< Empty for a workspace's root that is no package.
    std::string libraryName;
    std::filesystem::path library;                ///< Empty where there is none.
    std::vector<std::filesystem::path> programs;  ///< Binaries, then examples.
    std::vector<Dependency> dependencies;
    std::map<std::string, std::vector<std::string>> features;
    bool hasBuildScript = false;

    bool usesBurn() const;
    /// Whether it is one of the crates that Burn consists of.
    bool isPartOfBurn() const;
};

/// Reads manifests, each of them once. Folders are absolute. A failure names the manifest.
class Cargo {
public:
    Cargo();
    ~Cargo();

    /// The nearest folder with a Cargo.toml, from `folder` up; empty where there is none.
    static std::filesystem::path packageAround(std::filesystem::path folder);

    const Package& package(const std::filesystem::path& folder);
    /// The folders of the members that a workspace's root lists.
    std::vector<std::filesystem::path> members(const std::filesystem::path& workspace);
    std::optional<BurnRelease> releaseOf(const Package& package);
    /// The `--cfg` flags in .cargo/config.toml, from `folder` up to `top`.
    NameSet configuredFlags(std::filesystem::path folder, const std::filesystem::path& top);
    std::vector<std::filesystem::path> filesRead() const;

private:
    struct State;
    std::unique_ptr<State> m_state;
};

/// "burn_core" for "burn-core".
std::string crateName(std::string package);
/// Sorted, without hidden ones and Cargo's target.
std::vector<std::filesystem::path> entriesOf(const std::filesystem::path& folder);

}  // namespace ember::rust
