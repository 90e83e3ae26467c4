#include "core/rust/loader.h"

#include "core/rust/parser.h"

#include <algorithm>

namespace ember::rust {

namespace fs = std::filesystem;

bool isFolder(const fs::path& path) {
    std::error_code error;
    return fs::is_directory(path, error);
}

bool isThere(const fs::path& path) {
    std::error_code error;
    return fs::exists(path, error);
}

fs::path repositoryAround(const fs::path& folder) {
    fs::path outermost = folder;
    for (fs::path each = folder; each.has_relative_path(); each = each.parent_path()) {
        if (isThere(each / ".git") || isThere(each / ".hg") || isThere(each / ".jj"))
            return each;
        if (isThere(each / "Cargo.toml"))
            outermost = each;
    }
    return outermost;
}

LoadedCrates Loader::run(const fs::path& path, Project::Extent extent) {
    const bool isManifest = path.filename() == "Cargo.toml";
    const bool isNearby = extent == Project::Extent::Nearby;
    const fs::path folder = isFolder(path) ? path : path.parent_path();
    const fs::path& named = isManifest ? folder : path;
    const fs::path home = Cargo::packageAround(folder);
    // A damaged manifest is the user's to mend only where it is what they named.
    if (home == named && !isNearby)
        m_home = &m_cargo.package(home);
    else if (!home.empty())
        succeeds([&] { m_home = &m_cargo.package(home); });

    m_loaded.folder = m_home != nullptr ? home : folder;
    if (m_home != nullptr) {
        m_sources.boundary = repositoryAround(m_home->workspace);
        addWorkspace(*m_home);
    }
    const bool isCovered = home == named ? !m_sources.listOfFile.empty() : hasDeclared(named);
    if (!isCovered && !(isNearby && named == folder))
        addLoose(named);
    if (isNearby)
        addNearby(folder, named == folder ? 0 : 1);
    for (const fs::path& locked : {folder, folder.parent_path(), home}) {
        if (!m_loaded.release && !locked.empty() && (m_home == nullptr || m_crates.size() + m_programs == 0))
            m_loaded.release = m_cargo.releaseOf({.workspace = locked});
    }
    m_loaded.manifests = m_cargo.filesRead();
    return m_loaded;
}

bool Loader::succeeds(const std::function<void()>& work) {
    Result<> result = attempt(work);
    if (!result)
        m_sources.addGap(std::move(result.error()));
    return result.has_value();
}

void Loader::declare(Module& module, const fs::path& file) {
    succeeds([&] { Parser(module).declareAll(Tokens::of(m_sources.read(file, {}))); });
}

/// Null for one that is foreign or cannot be read.
const Package* Loader::packageAt(const fs::path& folder) {
    const auto [known, isNew] = m_packages.try_emplace(folder);
    if (!isNew || folder.empty())
        return known->second;
    m_sources.progress->checkCancelled();
    if (!liesIn(folder, m_sources.boundary)) {
        if (!isThere(folder.parent_path() / "burn-tensor") && isThere(folder))
            m_sources.addGap({.code = ErrorCode::Unsupported,
                              .file = folder.string(),
                              .cause = "this package lies outside the workspace and its repository, so it is not read",
                              .remedy = "Give the folder that holds both packages."});
    } else if (isThere(folder / "Cargo.toml") && succeeds([&] { m_cargo.package(folder); })) {
        known->second = m_cargo.package(folder).isPartOfBurn() ? nullptr : &m_cargo.package(folder);
    }
    return known->second;
}

/// The packages in its folder, such as examples/demo, that are no members and depend on it.
Loader::Packages Loader::usersBelow(const Package& home) {
    Paths folders = entriesOf(home.folder);
    for (const char* name : {"examples", "crates", "apps", "tools"})
        std::ranges::copy(entriesOf(home.folder / name), std::back_inserter(folders));
    Packages users;
    for (const fs::path& folder : folders) {
        if (m_packages.contains(folder) || !isThere(folder / "Cargo.toml") || !liesIn(folder, home.folder))
            continue;
        const Package* below = attempt([&] { return &m_cargo.package(folder); }).value_or(nullptr);
        if (below != nullptr &&
            std::ranges::count(below->dependencies, home.folder, &Package::Dependency::folder) > 0 &&
            packageAt(folder) != nullptr)
            users.push_back(below);
    }
    return users;
}

void Loader::addWorkspace(const Package& home) {
    Packages own;
    Packages others;
    std::vector<fs::path> folders{home.workspace};
    succeeds([&] { std::ranges::copy(m_cargo.members(home.workspace), std::back_inserter(folders)); });
    if (!home.name.empty() && !home.isPartOfBurn())
        own.push_back(&home);
    for (const fs::path& folder : folders) {
        if (const Package* member = packageAt(folder);
            member != nullptr && member != &home &&
            (member->usesBurn() ||
             std::ranges::count(member->dependencies, home.folder, &Package::Dependency::folder) > 0))
            (home.name.empty() || (home.folder == home.workspace && !home.usesBurn()) ? own : others).push_back(member);
    }
    addPackages(own, true);
    std::ranges::copy(usersBelow(home), std::back_inserter(others));
    std::erase_if(others, [&](const Package* other) {
        return m_loaded.release && m_cargo.releaseOf(*other).value_or(*m_loaded.release) != m_loaded.release;
    });
    addPackages(others, false);
}

void Loader::addPackages(const Packages& chosen, bool isInReach) {
    Packages all = chosen;
    std::set<const Package*> seen(all.begin(), all.end());
    for (std::size_t next = 0; next < all.size(); ++next) {
        for (const Package::Dependency& dependency : all[next]->dependencies) {
            const bool isNeeded = !dependency.isForDevelopment || next < chosen.size();
            const Package* used = isNeeded ? packageAt(dependency.folder) : nullptr;
            if (used != nullptr && seen.insert(used).second)
                all.push_back(used);
        }
    }
    enableFeatures(chosen, all);
    if (isInReach)
        settleRelease(all);

    // Every library has its crate before any is read, since an import may name one.
    std::vector<std::tuple<Crate*, const Package*, fs::path>> roots;
    for (std::size_t index = 0; index < all.size(); ++index) {
        const Package& package = *all[index];
        if (!package.library.empty() && !m_crates.contains(&package))
            roots.emplace_back(m_crates[&package] = &addCrate(package, isInReach), &package, package.library);
        for (const fs::path& program : index < chosen.size() ? package.programs : std::vector<fs::path>()) {
            if (succeeds([&] { checkAt({}, most::files, ++m_programs); }))
                roots.emplace_back(&addCrate(package, isInReach), &package, program);
        }
    }
    for (const auto& [crate, package, file] : roots)
        addDependencies(*crate, *package);
    for (const auto& [crate, package, file] : roots) {
        crate->root->folder = file.parent_path();
        if (liesIn(file, m_sources.boundary))
            declare(*crate->root, file);
        else
            m_sources.addGap({.code = ErrorCode::Unsupported,
                              .file = file.string(),
                              .cause = "this file lies outside the project, so it is not read"});
    }
}

void Loader::settleRelease(const Packages& packages) {
    std::set<BurnRelease> releases;
    for (const Package* package : packages) {
        const auto release = package->usesBurn() ? m_cargo.releaseOf(*package) : std::nullopt;
        if (release)
            releases.insert(*release);
        if (package->usesBurn() && package->folder == m_loaded.folder)
            break;
    }
    if (releases.size() == 1)
        m_loaded.release = *releases.begin();
}

/// Those that Cargo turns on to build `chosen`. A package that is read already keeps its own.
void Loader::enableFeatures(const Packages& chosen, const Packages& all) {
    std::vector<std::pair<const Package*, std::string>> rest;
    const auto use = [&](const Package::Dependency& dependency) {
        const Package* used = m_packages[dependency.folder];
        for (const std::string& feature : dependency.features)
            rest.emplace_back(used, feature);
        if (dependency.hasDefaultFeatures)
            rest.emplace_back(used, "default");
    };
    for (const Package* package : chosen)
        rest.emplace_back(package, "default");
    for (const Package* package : all) {
        for (const Package::Dependency& dependency : package->dependencies) {
            if (!dependency.isForDevelopment || std::ranges::count(chosen, m_packages[dependency.folder]) == 0)
                use(dependency);
        }
        for (const std::string& setting : m_given.on) {
            if (setting.starts_with("feature."))
                rest.emplace_back(package, setting.substr(8));
        }
    }
    while (!rest.empty()) {
        const auto [package, feature] = std::move(rest.back());
        rest.pop_back();
        if (package == nullptr || m_given.off.contains("feature." + feature) ||
            !m_features[package].insert("feature." + feature).second)
            continue;
        if (const std::size_t slash = feature.find('/'); slash != std::string::npos) {
            const std::string key = feature.substr(0, std::min(slash, feature.find('?')));
            const auto used = std::ranges::find(package->dependencies, key, &Package::Dependency::key);
            if (used != package->dependencies.end()) {
                rest.emplace_back(m_packages[used->folder], feature.substr(slash + 1));
                if (used->isOptional && key.size() == slash)
                    rest.emplace_back(package, key);
            }
        } else if (const auto implied = package->features.find(feature); implied != package->features.end()) {
            for (const std::string& each : implied->second)
                rest.emplace_back(package, each);
        }
    }
}

Crate& Loader::addCrate(const Package& package, bool isInReach) {
    checkAt({}, most::declarations,
            m_sources.counts.declarations += (package.dependencies.size() + package.features.size()) / 4);
    Flags flags = m_given;
    flags.on.insert(m_features[&package].begin(), m_features[&package].end());
    flags.on.merge(m_cargo.configuredFlags(m_loaded.folder, m_sources.boundary));
    flags.hasBuildScript = package.hasBuildScript;
    flags.features.emplace();
    for (const auto& [name, implied] : package.features)
        flags.features->insert("feature." + name);
    for (const Package::Dependency& dependency : package.dependencies) {
        if (dependency.isOptional)
            flags.features->insert("feature." + dependency.key);
    }
    Crate& crate = m_sources.addCrate(std::move(flags), {});
    crate.packageFolder = package.folder;
    crate.isInReach = isInReach;
    return crate;
}

void Loader::addDependencies(Crate& crate, const Package& package) {
    for (const Package::Dependency& dependency : package.dependencies) {
        const auto library = m_crates.find(m_packages[dependency.folder]);
        const bool isOurs = library != m_crates.end();
        const bool isRenamed = dependency.key != dependency.package;
        crate.dependencies[isOurs && !isRenamed ? library->first->libraryName : crateName(dependency.key)] = {
            isOurs ? library->second : nullptr, crateName(dependency.package)};
    }
    if (const auto own = m_crates.find(&package); own != m_crates.end() && own->second != &crate)
        crate.dependencies[package.libraryName] = {own->second};
}

}  // namespace ember::rust
