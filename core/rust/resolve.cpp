#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/rust/module.h"
#include "core/rust/source_limits.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

using Names = std::vector<std::string>;
using Globs = std::vector<Names>;

bool isWithin(const Module* inner, const Module* outer) {
    while (inner != nullptr && inner != outer)
        inner = inner->parent;
    return inner == outer;
}

/// Null for modules of two crates.
const Module* commonAncestor(const Module* one, const Module* other) {
    while (!isWithin(other, one))
        one = one->parent;
    return one;
}

/// {"crate", "model"}
Names pathOf(const Module& module) {
    Names names;
    for (const Module* each = &module; each->parent != nullptr; each = each->parent) {
        if (!each->isBlock)
            names.push_back(each->name);
    }
    names.emplace_back("crate");
    std::ranges::reverse(names);
    return names;
}

Target foreign(Names names, std::string_view last) {
    Target target;
    target.names = std::move(names);
    target.names.emplace_back(last);
    return target;
}

Target moduleTarget(const Module* module) {
    return {.module = module};
}

const Macro* macroInScope(const Macro* macros, std::string_view name, Sources& sources) {
    for (; macros != nullptr && macros->name != name; macros = macros->previous)
        most::macroSteps.check(++sources.counts.macroSteps);
    return macros;
}

/// Whether one is `type BatchNorm<B> = nn::BatchNorm<B, 2>`, and the other is that or `use nn::BatchNorm`.
bool nameOneType(const Target& one, const Target& other) {
    const auto nameOf = [](const Target& target) -> std::string_view {
        const Item* alias = target.item;
        if (alias == nullptr)
            return target.names.empty() ? "" : std::string_view(target.names.back());
        const bool isNamesake = alias->form == Item::Form::Alias && alias->type.form == Type::Form::Named &&
                                alias->type.path.segments.back().name == alias->name;
        return isNamesake ? std::string_view(alias->name) : "";
    };
    return (one.item != nullptr || other.item != nullptr) && !nameOf(one).empty() && nameOf(one) == nameOf(other);
}

/// The definitions that one name may have.
class Choice {
public:
    void offer(Target target) {
        // What a foreign import names may lie in another namespace, so the project's own comes first.
        const auto rank = [](const Target& each) {
            return std::tuple(each.distance, each.isGuess, !each.item && !each.module && !each.macro);
        };
        const auto identity = [](const Target& each) {
            return std::tie(each.item, each.module, each.macro, each.names);
        };
        if (!m_best || rank(target) < rank(*m_best)) {
            m_best = std::move(target);
            m_isTied = false;
        } else if (target.distance > 0 && target.distance == m_best->distance) {
            m_isTied = m_isTied || (identity(target) != identity(*m_best) && !nameOneType(target, *m_best));
        }
    }

    bool isSettledAt(int distance) const { return m_best && m_best->distance <= distance; }

    std::optional<Target> take(std::string_view name) {
        return m_isTied ? foreign({fmt::format("cfg({})", m_best->setting)}, name) : std::move(m_best);
    }

private:
    std::optional<Target> m_best;
    bool m_isTied = false;
};

/// One query.
class Resolver {
public:
    explicit Resolver(Sources& sources) : m_sources(sources) {}

    Target follow(std::span<const std::string> names, const Module& from, Spaces space, bool isImport) {
        const bool isGlobal = names.front().empty() && names.size() > 1;
        names = names.subspan(isGlobal ? 1 : 0);
        const auto spaceAt = [&](std::size_t index) { return index + 1 == names.size() ? space : InTypes; };
        Target target = isGlobal ? crateNamed(names.front(), from).value_or(foreign({}, names.front()))
                                 : start(names.front(), from, spaceAt(0), isImport);
        spend(names.size() + target.names.size());
        for (std::size_t index = 1; index < names.size(); ++index) {
            if (target.module != nullptr)
                target = step(target, names[index], spaceAt(index), from);
            else
                target.names.push_back(names[index]);
        }
        return target;
    }

private:
    static std::optional<Target> crateNamed(std::string_view name, const Module& from) {
        const auto found = from.crate->dependencies.find(name);
        if (found == from.crate->dependencies.end())
            return std::nullopt;
        const auto& [crate, foreignName] = found->second;
        return crate != nullptr ? moduleTarget(crate->root) : foreign({}, foreignName);
    }

    static Target parentOf(const Module& module) {
        const Module& named = module.named();
        return moduleTarget(named.parent != nullptr ? &named.parent->named() : &named);
    }

    Target start(const std::string& name, const Module& from, Spaces space, bool isImport) {
        if (space == InTypes) {
            if (name == "crate" || name == "self")
                return moduleTarget(name == "crate" ? from.crate->root : &from.named());
            if (name == "super")
                return parentOf(from);
            if (name.starts_with("$crate"))
                return moduleTarget(m_sources.crates.at(std::stoul(name.substr(6))).root);
        }
        const std::optional<Target> crate = space == InTypes ? crateNamed(name, from) : std::nullopt;
        Globs globs;
        for (const Module* scope = &from;; scope = scope->parent) {
            // In an import, a glob may not hide a crate.
            const bool isCrate = crate && isImport && !scope->names.contains(name);
            if (std::optional<Target> found = isCrate ? std::nullopt : member(*scope, name, space, scope, globs)) {
                // `use anyhow::anyhow` names a macro, and leaves the crate as it is.
                const bool isNamesake = space == InTypes && !found->item && found->names == Names{name, name};
                return isNamesake ? foreign({}, name) : *std::move(found);
            }
            if (!scope->isBlock)
                break;
        }
        if (crate)
            return *crate;
        Target guess = foreign({}, name);
        guess.globs = std::move(globs);
        guess.isGuess = true;
        return guess;
    }

    Target step(const Target& before, const std::string& name, Spaces space, const Module& from) {
        if (name == "super" || name == "self")
            return name == "self" ? before : parentOf(*before.module);
        Globs globs;
        if (std::optional<Target> found = member(*before.module, name, space, &from, globs))
            return *std::move(found);
        Target guess = foreign(globs.empty() ? pathOf(*before.module) : Names(), name);
        guess.globs = std::move(globs);
        guess.isGuess = true;
        return guess;
    }

    /// A module that globs lead to. What it offers must be visible in `viewer`, which spans all modules on the way.
    struct Visit {
        const Module* module;
        const Module* viewer;
        int distance;
        std::string_view setting;
    };

    /// Adds the globs that lead outside.
    std::optional<Target> member(const Module& module, const std::string& name, Spaces space, const Module* viewer,
                                 Globs& globs) {
        Choice choice;
        std::vector<Visit> visits{{&module, viewer, 0, {}}};
        std::map<std::pair<const Module*, const Module*>, int> seen;
        for (std::size_t next = 0; next < visits.size(); ++next) {
            const Visit visit = visits[next];
            const auto offer = [&](Target target, const Condition& condition) {
                target.distance = visit.distance + condition.distance();
                target.setting = condition.distance() > 0 ? condition.setting : visit.setting;
                choice.offer(std::move(target));
            };
            bool hidesGlobs = false;
            if (const auto found = visit.module->names.find(name); found != visit.module->names.end()) {
                for (const Binding& binding : found->second) {
                    spend();
                    std::optional<Target> target = targetOf(binding, *visit.module, name, space);
                    hidesGlobs = hidesGlobs || (target && binding.condition.distance() == 0);
                    const bool isVisible = isWithin(visit.viewer, binding.visibleIn);
                    if (!target || (next > 0 && !isVisible))
                        continue;
                    // An import takes a name only in the namespaces where it can see it.
                    target->isGuess = target->isGuess || !isVisible;
                    offer(*std::move(target), binding.condition);
                }
            }
            if (choice.isSettledAt(0) && next == 0)
                break;
            for (const auto& [binding, target] : hidesGlobs ? std::span<const Glob>() : visit.module->globs) {
                spend();
                if (!target || !isWithin(visit.viewer, binding.visibleIn))
                    continue;
                if (target->module != nullptr) {
                    const Visit further{target->module, commonAncestor(visit.module, visit.viewer),
                                        visit.distance + binding.condition.distance(),
                                        binding.condition.distance() > 0 ? binding.condition.setting : visit.setting};
                    const auto [known, isNew] = seen.try_emplace({further.module, further.viewer}, further.distance);
                    if (further.module != &module && (isNew || further.distance < known->second))
                        visits.push_back(further);
                    known->second = std::min(known->second, further.distance);
                } else if (target->item == nullptr) {
                    addGlob(globs, *target);
                } else if (space != InMacros && hasVariant(*target->item, name)) {
                    offer({{.item = target->item, .names = {name}}}, binding.condition);
                }
            }
        }
        return choice.take(name);
    }

    bool hasVariant(const Item& type, std::string_view name) {
        const auto [names, isNew] = m_sources.variants.try_emplace(&type);
        for (const Variant& variant : isNew ? type.variants : std::span<const Variant>())
            names->second.insert(variant.name);
        return names->second.contains(name);
    }

    /// `use nn::*` after `use burn::prelude::*` may be burn::prelude::nn.
    void addGlob(Globs& globs, const Target& target) {
        const auto add = [&](Names names) {
            spend(globs.size());
            if (std::ranges::count(globs, names) == 0)
                globs.push_back(std::move(names));
        };
        add(target.names);
        for (Names prefix : target.globs) {
            prefix.insert(prefix.end(), target.names.begin(), target.names.end());
            add(std::move(prefix));
        }
    }

    std::optional<Target> targetOf(const Binding& binding, const Module& in, const std::string& name, Spaces space) {
        if ((binding.spaces & space) == 0)
            return std::nullopt;
        if (binding.import.empty()) {
            if (binding.item == nullptr && binding.module == nullptr && binding.macro == nullptr)
                return foreign(pathOf(in), name);
            return Target{{.item = binding.item}, binding.module, binding.macro};
        }
        std::optional<Target> target = imported(binding, in, space);
        if (!target || !target->isGuess)
            return target;
        for (const Spaces other : {InTypes, InValues, InMacros}) {
            if (const auto elsewhere = other != space ? imported(binding, in, other) : std::nullopt;
                elsewhere && !elsewhere->isGuess)
                return std::nullopt;
        }
        return target;
    }

    /// Nothing while the import is being followed.
    std::optional<Target> imported(const Binding& binding, const Module& in, Spaces space) {
        if (m_open.contains(&binding))
            return std::nullopt;
        const auto [known, isNew] = m_imports.try_emplace({&binding, space});
        if (!isNew)
            return known->second;
        const Macro* macro = space == InMacros && binding.import.size() == 1
                                 ? macroInScope(binding.macro, binding.import.front(), m_sources)
                                 : nullptr;
        m_open.insert(&binding);
        most::importChain.check(m_open.size());
        known->second = macro != nullptr ? Target{.macro = macro} : follow(binding.import, in, space, true);
        m_open.erase(&binding);
        return known->second;
    }

    void spend(std::size_t steps = 1) { most::lookupSteps.check(m_sources.counts.lookupSteps += steps); }

    Sources& m_sources;
    std::map<std::pair<const Binding*, Spaces>, std::optional<Target>> m_imports;
    std::set<const Binding*> m_open;
};

}  // namespace

Target findTarget(const Path& path, const Module& from, Spaces space) {
    Names names = transformed(path.segments, &PathSegment::name);
    if (path.isGlobal || names.empty())
        names.insert(names.begin(), "");
    return Resolver(*from.crate->sources).follow(names, from, space, false);
}

Resolved resolve(const Path& path, const Module& from, Namespace last) {
    Sources& sources = *from.crate->sources;
    const std::scoped_lock lock(sources.mutex);
    const auto address = reinterpret_cast<std::uintptr_t>(&from);
    std::string key(reinterpret_cast<const char*>(&address), sizeof address);
    key += static_cast<char>((last == Namespace::Types ? 2 : 0) + (path.isGlobal ? 1 : 0));
    for (const PathSegment& segment : path.segments)
        key.append(segment.name) += ':';
    if (const auto known = sources.resolved.find(key); known != sources.resolved.end())
        return known->second;

    sources.counts.lookupSteps = 0;
    Target target = findTarget(path, from, last == Namespace::Types ? InTypes : InValues);
    // A module of the name `f32` does not hide the type.
    if (target.module != nullptr)
        target.names = path.segments.size() == 1 ? Names{path.text()} : pathOf(*target.module);
    return sources.resolved.emplace(std::move(key), Resolved{target.item, target.names, target.globs}).first->second;
}

void resolveGlobs(Sources& sources, std::size_t first, bool isLast) {
    // One glob may bring the name that another starts with, so a guess waits until nothing else can be found.
    const auto round = [&](bool takesGuesses) {
        std::vector<std::pair<Glob*, Target>> guesses;
        bool hasFound = false;
        for (std::size_t index = first; index < sources.modules.size(); ++index) {
            Module& module = sources.modules[index];
            for (Glob& glob : module.globs) {
                if (glob.target)
                    continue;
                most::lookupSteps.check(sources.counts.lookupSteps += 4);
                Target target = Resolver(sources).follow(glob.binding.import, module, InTypes, true);
                hasFound = hasFound || !target.isGuess;
                if (!target.isGuess)
                    glob.target = std::move(target);
                else if (takesGuesses)
                    guesses.emplace_back(&glob, std::move(target));
            }
        }
        for (auto& [glob, target] : guesses)
            glob->target = std::move(target);
        return hasFound;
    };
    while (round(false)) {
    }
    if (isLast)
        round(true);
}

const Macro* findMacro(const Path& path, const Module& from, const Macro* macros) {
    Sources& sources = *from.crate->sources;
    const std::string& name = path.segments.back().name;
    if (!sources.macrosNamed.contains(name) && !sources.renames.contains(name))
        return nullptr;
    const bool isBare = path.segments.size() == 1;
    if (const Macro* macro = isBare ? macroInScope(macros, name, sources) : nullptr)
        return macro;
    if (const Macro* macro = findTarget(path, from, InMacros).macro)
        return macro;
    for (const Crate* crate : isBare ? from.crate->macroSources : std::vector<const Crate*>()) {
        if (const Macro* macro = findTarget(path, *crate->root, InMacros).macro)
            return macro;
    }
    return macroInScope(sources.wellKnownMacros, name, sources);
}

}  // namespace ember::rust
