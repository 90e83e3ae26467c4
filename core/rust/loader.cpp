#include "core/rust/loader.h"

#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/rust/parser.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

namespace fs = std::filesystem;

constexpr int mostFoldersDown = 16;

bool isFolder(const fs::path& path) {
    std::error_code error;
    return fs::is_directory(path, error);
}

bool isThere(const fs::path& path) {
    std::error_code error;
    return fs::exists(path, error);
}

bool isRootFile(const fs::path& file) {
    return isOneOf(file.filename().native(), {"lib.rs", "main.rs", "mod.rs"});
}

bool hasRootFile(const fs::path& folder) {
    return isThere(folder / "lib.rs") || isThere(folder / "main.rs") || isThere(folder / "mod.rs");
}

/// The repository that `folder` lies in, or else `folder`.
fs::path repositoryAround(const fs::path& folder) {
    for (fs::path each = folder; each.has_relative_path(); each = each.parent_path()) {
        if (isThere(each / ".git") || isThere(each / ".hg") || isThere(each / ".jj"))
            return each;
    }
    return folder;
}

class Loader {
public:
    Loader(Sources& sources, const Flags& given) : m_sources(sources), m_given(given) {}

    Loaded run(const fs::path& path) {
        const bool isRustFile = !isFolder(path) && path.filename() != "Cargo.toml";
        const fs::path folder = isFolder(path) ? path : path.parent_path();
        const fs::path home = Cargo::packageAround(folder);
        // A damaged manifest is the user's to mend only where it is what they named.
        const bool hasPackage =
            !home.empty() &&
            (home == folder && !isRustFile ? (m_cargo.package(home), true) : succeeds([&] { m_cargo.package(home); }));
        m_loaded.folder = hasPackage ? home : folder;
        if (hasPackage) {
            m_sources.boundary = repositoryAround(m_cargo.package(home).workspace);
            addWorkspace(m_cargo.package(home));
        }
        if (!hasPackage || (home != folder || isRustFile ? !hasRead(path) : m_crates.empty() && m_programs == 0))
            addLoose(path, isRustFile);
        m_loaded.manifests = m_cargo.filesRead();
        return m_loaded;
    }

private:
    template <typename Work>
    bool succeeds(Work work) {
        Result<> result = attempt(work);
        if (!result)
            m_sources.addGap(std::move(result.error()));
        return result.has_value();
    }

    /// The file, or anything in the folder.
    bool hasRead(const fs::path& path) const {
        std::error_code error;
        const fs::path real = fs::canonical(path, error);
        const auto next = m_sources.listOfFile.lower_bound(real);
        return next != m_sources.listOfFile.end() && std::ranges::mismatch(real, next->first).in1 == real.end();
    }

    /// Null for one that is foreign or cannot be read.
    const Package* packageAt(const fs::path& folder) {
        const auto [known, isNew] = m_packages.try_emplace(folder);
        if (!isNew || folder.empty())
            return known->second;
        m_sources.progress->checkCancelled();
        if (!liesIn(folder, m_sources.boundary)) {
            if (!isThere(folder.parent_path() / "burn-tensor") && isThere(folder))
                m_sources.addGap(
                    {.code = ErrorCode::Unsupported,
                     .file = folder.string(),
                     .cause = "this package lies outside the workspace and its repository, so it is not read",
                     .remedy = "Give the folder that holds both packages."});
        } else if (isThere(folder / "Cargo.toml") && succeeds([&] { m_cargo.package(folder); })) {
            known->second = m_cargo.package(folder).isPartOfBurn() ? nullptr : &m_cargo.package(folder);
        }
        return known->second;
    }

    void addWorkspace(const Package& home) {
        std::vector<const Package*> own;
        std::vector<const Package*> others;
        std::vector<fs::path> folders{home.workspace};
        succeeds([&] { std::ranges::copy(m_cargo.members(home.workspace), std::back_inserter(folders)); });
        if (!home.name.empty() && !home.isPartOfBurn())
            own.push_back(&home);
        for (const fs::path& folder : folders) {
            if (const Package* member = packageAt(folder); member != nullptr && member != &home && member->usesBurn())
                (home.name.empty() || (home.folder == home.workspace && !home.usesBurn()) ? own : others)
                    .push_back(member);
        }
        addPackages(own, true);
        std::erase_if(others, [&](const Package* other) {
            return m_loaded.release && m_cargo.releaseOf(*other).value_or(*m_loaded.release) != m_loaded.release;
        });
        addPackages(others, false);
    }

    void addPackages(const std::vector<const Package*>& chosen, bool isInReach) {
        std::vector<const Package*> all = chosen;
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

    void settleRelease(const std::vector<const Package*>& packages) {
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
    void enableFeatures(const std::vector<const Package*>& chosen, const std::vector<const Package*>& all) {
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

    Crate& addCrate(const Package& package, bool isInReach) {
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

    void addDependencies(Crate& crate, const Package& package) {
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

    void declare(Module& module, const fs::path& file) {
        succeeds([&] { Parser(module).declareAll(Tokens::of(m_sources.read(file, {}))); });
    }

    /// Source that no manifest leads to. Where no `mod` says otherwise, each file is a module of its name.
    void addLoose(const fs::path& path, bool isRustFile) {
        fs::path top = isFolder(path) ? path : path.parent_path();
        const Package* around = m_sources.boundary.empty() ? nullptr : &m_cargo.package(m_loaded.folder);
        const auto isPartOfParent = [&] {
            return top.has_relative_path() && !isThere(top / "lib.rs") && !isThere(top / "main.rs") &&
                   (isThere(top / "mod.rs") || isThere(fs::path(top) += ".rs")) && hasRootFile(top.parent_path());
        };
        while (around == nullptr && isPartOfParent())
            top = top.parent_path();
        if (around == nullptr)
            m_sources.boundary = repositoryAround(top);

        std::vector<fs::path> files;
        std::vector<const Package*> packages;
        std::size_t visits = 0;
        collect(top, isRustFile ? 1 : mostFoldersDown, files, isRustFile ? nullptr : &packages, visits);
        addPackages(packages, true);
        if (isRustFile) {
            m_sources.read(path, {});
            keepRelated(files, path, around == nullptr);
        }
        std::ranges::stable_sort(files, {}, [](const fs::path& file) {
            return std::pair(std::distance(file.begin(), file.end()) - (isRootFile(file) ? 1 : 0),
                             file.filename() == "lib.rs" ? 0
                             : isRootFile(file)          ? 1
                                                         : 2);
        });
        std::map<fs::path, Module*> modules;
        for (const fs::path& file : files) {
            if (!isUnread(file) || !liesIn(file, file == path ? file : m_sources.boundary))
                continue;
            const bool isProgram = file.filename() == "main.rs" || file.filename() == "lib.rs";
            const fs::path place = isRootFile(file) ? file.parent_path() : file.parent_path() / file.stem();
            Module& module = isProgram ? *looseCrate(around, place).root : looseModule(place, top, around, modules);
            modules.try_emplace(place, &module);
            declare(module, file);
        }
    }

    bool isUnread(const fs::path& file) const {
        std::error_code error;
        const auto known = m_sources.listOfFile.find(fs::canonical(file, error));
        return known == m_sources.listOfFile.end() || !m_sources.declared.contains(known->second);
    }

    void collect(const fs::path& folder, int depth, std::vector<fs::path>& files, std::vector<const Package*>* packages,
                 std::size_t& visits) {
        m_sources.progress->checkCancelled();
        for (const fs::path& entry : entriesOf(folder)) {
            std::error_code error;
            if (hasExtension(entry, ".rs") && fs::is_regular_file(entry, error)) {
                files.push_back(entry);
            } else if (depth == 0 || !fs::is_directory(fs::symlink_status(entry, error)) ||
                       ++visits > most::packages.most) {
                continue;
            } else if (!isThere(entry / "Cargo.toml")) {
                collect(entry, depth - 1, files, packages, visits);
            } else if (const Package* package = packages != nullptr ? packageAt(entry) : nullptr) {
                if (!package->name.empty())
                    packages->push_back(package);
                for (const fs::path& member : m_cargo.members(entry)) {
                    if (const Package* each = packageAt(member); each != nullptr && each != package && each->usesBurn())
                        packages->push_back(each);
                }
            }
        }
    }

    /// The named file, the roots that name it, and the files that any of those names. A folder of downloads may hold
    /// much else.
    void keepRelated(std::vector<fs::path>& files, const fs::path& named, bool takesRoots) {
        const auto moduleName = [](const fs::path& file) {
            return (isRootFile(file) ? file.parent_path().filename() : file.stem()).string();
        };
        const auto wordsOf = [&](const fs::path& file) {
            NameSet words;
            const TokenList* list = attempt([&] { return &m_sources.read(file, {}); }).value_or(nullptr);
            for (std::size_t at = 1; list != nullptr && at + 1 < list->tokens.size(); ++at) {
                if (list->tokens[at - 1].is("mod") || list->tokens[at + 1].is("::"))
                    words.emplace(list->tokens[at].text());
            }
            return words;
        };
        std::erase_if(files, [&](const fs::path& file) { return file == named || !liesIn(file, m_sources.boundary); });
        std::vector<fs::path> kept{named};
        for (std::size_t next = 0; next < kept.size(); ++next) {
            const NameSet words = wordsOf(kept[next]);
            const fs::path current = kept[next];
            const auto rest = std::ranges::stable_partition(files, [&](const fs::path& file) {
                const bool isAbove = file.parent_path() == current.parent_path() ||
                                     file.parent_path() == current.parent_path().parent_path();
                return isRootFile(file) && isAbove ? !takesRoots || !wordsOf(file).contains(moduleName(current))
                                                   : !words.contains(moduleName(file));
            });
            kept.insert(kept.end(), rest.begin(), rest.end());
            files.erase(rest.begin(), rest.end());
        }
        files = std::move(kept);
    }

    Crate& looseCrate(const Package* around, const fs::path& folder) {
        Crate& crate = around != nullptr ? addCrate(*around, true) : m_sources.addCrate(m_given, {});
        crate.root->folder = folder;
        crate.dependencies["burn"] = {.name = "burn"};
        if (around != nullptr)
            addDependencies(crate, *around);
        return crate;
    }

    Module& looseModule(const fs::path& place, const fs::path& top, const Package* around,
                        std::map<fs::path, Module*>& modules) {
        if (const auto known = modules.find(place); known != modules.end())
            return *known->second;
        if (place == top || !place.has_relative_path()) {
            Module& root = *looseCrate(around, top).root;
            // The folder may be a module of a crate that we do not have, which calls it `crate::models`.
            root.names[top.filename().string()].push_back(
                {.spaces = InTypes, .condition = {.usual = Condition::No}, .module = &root});
            return *(modules[place] = &root);
        }
        Module& parent = looseModule(place.parent_path(), top, around, modules);
        const std::string name = place.filename().string();
        std::vector<Binding>& bindings = parent.names[name];
        const auto declared = std::ranges::find_if(
            bindings, [&](const Binding& each) { return each.module != nullptr && each.module->folder == place; });
        if (declared != bindings.end())
            return *(modules[place] = declared->module);
        Module& module = m_sources.addModule(parent);
        module.name = name;
        module.folder = place;
        bindings.push_back({.spaces = InTypes, .module = &module});
        return *(modules[place] = &module);
    }

    Sources& m_sources;
    const Flags& m_given;
    Cargo m_cargo;
    Loaded m_loaded;
    std::map<fs::path, const Package*> m_packages;
    std::map<const Package*, NameSet> m_features;
    std::map<const Package*, Crate*> m_crates;  ///< Their libraries.
    std::size_t m_programs = 0;
};

}  // namespace

Loaded loadCrates(Sources& sources, const fs::path& path, const Flags& given) {
    return Loader(sources, given).run(path);
}

}  // namespace ember::rust
