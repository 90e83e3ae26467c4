#include "core/rust/parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace ember::rust {
namespace {

struct Rival {
    Item* item;
    int distance;
    std::string setting;
};

/// The body becomes `if setting { its own } else { the other's }`, so whoever needs it asks for the setting.
void join(Item& item, const Item& other, const std::string& setting) {
    if (!item.body || !other.body)
        return;
    Sources* sources = item.module->crate->sources;
    item.body = [=, own = item.body, others = other.body,
                 both = std::make_shared<Expression>()]() -> const Expression& {
        const std::scoped_lock lock(sources->mutex);
        if (both->isAbsent()) {
            Expression first = own();
            Expression second = others();
            guard(first, setting);
            wrap(second, Expression::Form::Block);
            first.operands.back() = std::move(second);
            *both = std::move(first);
        }
        return *both;
    };
    item.mentions = [own = item.mentions, others = other.mentions](std::string_view name) {
        return own(name) || others(name);
    };
}

class Linker {
public:
    explicit Linker(Sources& sources) : m_sources(sources) {}

    void run(std::size_t first) {
        const auto modules = std::ranges::subrange(m_sources.modules.begin() + first, m_sources.modules.end());
        std::unordered_set<const Module*> fresh;
        for (Module& module : modules) {
            fresh.insert(&module);
            module.isDropped = module.isDropped || (module.parent != nullptr && module.parent->isDropped);
            for (auto& [name, bindings] : module.names) {
                if (bindings.size() > 1)
                    settle(bindings);
            }
        }
        resolveGlobs(m_sources, first, true);

        std::vector<std::pair<Item*, const Item*>> impls;
        for (Module& module : modules) {
            askWhereAGlobMayServe(module);
            for (const std::shared_ptr<Item>& item : module.items) {
                if (item->form == Item::Form::Impl && !module.isDropped)
                    impls.emplace_back(item.get(), typeOf(*item));
            }
        }
        settleMembers(impls);
        for (const auto& [impl, type] : impls) {
            // Others may be reading the lists that were there before this body was parsed.
            const bool isNew = first == 0 || (type != nullptr && fresh.contains(type->module));
            if (isNew && !m_losers.contains(impl))
                m_sources.impls[type].push_back(impl);
        }
        for (Module& module : modules) {
            const auto lost = std::ranges::stable_partition(
                module.items, [&](const std::shared_ptr<Item>& item) { return !m_losers.contains(item.get()); });
            m_sources.unused.insert(m_sources.unused.end(), lost.begin(), lost.end());
            module.items.erase(lost.begin(), lost.end());
        }
    }

private:
    void settle(std::vector<Binding>& bindings) {
        for (const Spaces space : {InTypes, InValues}) {
            std::vector<Rival> rivals;
            int nearestModule = std::numeric_limits<int>::max();
            for (const Binding& binding : bindings) {
                if (binding.item != nullptr && (binding.spaces & space) != 0 && !m_losers.contains(binding.item))
                    rivals.push_back({binding.item, binding.condition.distance(), binding.condition.setting});
                if (binding.module != nullptr)
                    nearestModule = std::min(nearestModule, binding.condition.distance());
            }
            pick(rivals);
            for (const Binding& binding : bindings) {
                if (binding.module != nullptr && binding.module->parent != nullptr)
                    binding.module->isDropped = binding.condition.distance() > nearestModule;
            }
        }
        std::erase_if(bindings, [&](const Binding& binding) { return m_losers.contains(binding.item); });
    }

    /// All but one lose, except for aliases that nothing tells apart; their name then leads nowhere.
    void pick(std::vector<Rival>& rivals) {
        if (rivals.size() < 2)
            return;
        std::ranges::stable_sort(rivals, {}, &Rival::distance);
        Item& first = *rivals.front().item;
        constexpr std::size_t mostJoined = 8;
        std::size_t joined = 0;
        for (const auto& [other, distance, setting] : std::span(rivals).subspan(1)) {
            const bool isCopy = other->where != first.where && other->where.text() == first.where.text();
            // The default features do not tell how the checkpoint's program was built.
            const bool mayReplace = first.body && !setting.empty() && !rivals.front().setting.empty();
            const bool isTied = (distance == rivals.front().distance || mayReplace) && !isCopy;
            if (isTied && setting.empty()) {
                if (distance == 0 && other->owner == nullptr)
                    m_sources.addGap(errorAt(other->head, fmt::format("{} is defined twice", other->name)));
            } else if (isTied && first.form == Item::Form::Alias && other->owner == nullptr) {
                continue;
            } else if (isTied && first.body) {
                if (++joined <= mostJoined)
                    join(first, *other, setting);
            } else if (isTied) {
                m_sources.addGap(errorAt(
                    other->head,
                    fmt::format("this definition of {} is left out, since it depends on {}", other->name, setting),
                    "Give that setting."));
            }
            m_losers.insert(other);
        }
    }

    /// The struct or enum that an impl is for, through references and aliases; null for any other type.
    static const Item* typeOf(const Item& impl) {
        const Item* within = &impl;
        for (std::size_t step = 0; step < most::importChain.most; ++step) {
            const Type* type = &within->type;
            while (type->form == Type::Form::Reference)
                type = &type->parts.front();
            if (type->form != Type::Form::Named || type->path.qualifier ||
                std::ranges::any_of(within->generics, [&](const auto& each) { return type->path.is(each.name); }))
                return nullptr;
            const Target target = findTarget(type->path, *within->module, InTypes);
            if (target.item == nullptr || !target.names.empty() || target.item->form == Item::Form::Trait)
                return nullptr;
            if (target.item->form != Item::Form::Alias)
                return target.item;
            within = target.item;
        }
        return nullptr;
    }

    /// Without its feature, a method would be the trait's own.
    static bool hasDefault(const Item& impl, const std::string& name) {
        const Item* trait =
            impl.trait.form == Type::Form::Named ? findTarget(impl.trait.path, *impl.module, InTypes).item : nullptr;
        return trait != nullptr && std::ranges::any_of(trait->members, [&](const auto& member) {
                   return member->name == name && member->body;
               });
    }

    /// Without its feature, a function such as `gelu` would be that of `use activation::*`.
    static void askWhereAGlobMayServe(const Module& module) {
        const auto isOfActivations = [](const Glob& glob) {
            return !glob.binding.import.empty() && glob.binding.import.back() == "activation";
        };
        if (std::ranges::none_of(module.globs, isOfActivations))
            return;
        for (const auto& [name, bindings] : module.names) {
            if (bindings.size() != 1 || bindings.front().condition.setting.empty())
                continue;
            const Item* function = findTarget({.segments = {{name}}}, module, InValues).item;
            if (function != nullptr && function->form == Item::Form::Function && function->name != "main")
                for (const std::shared_ptr<Item>& item : function->module->items) {
                    if (item.get() == function)
                        join(*item, *item, bindings.front().condition.setting);
                }
        }
    }

    /// Rival methods may lie in different impls, and those in different modules.
    void settleMembers(const std::vector<std::pair<Item*, const Item*>>& impls) {
        using Key = std::tuple<const void*, const std::string*, std::string_view, Item::Form>;
        std::set<std::string> headers;
        std::map<Key, std::vector<Rival>> members;
        for (const auto& [impl, type] : impls) {
            const Condition& around = impl->module->condition;
            const Condition& own = m_sources.conditions.at(impl).second;
            const std::string* header = &*headers.insert(impl->trait.text() + " for " + impl->type.text()).first;
            for (const std::shared_ptr<const Item>& member : impl->members) {
                const auto& [item, condition] = m_sources.conditions.at(member.get());
                const Condition all = condition && own && around;
                if (!condition.setting.empty() && hasDefault(*impl, member->name))
                    join(*item, *item, condition.setting);
                if (all.possible != Condition::Yes)
                    members[{type != nullptr ? static_cast<const void*>(type) : impl->module, header, member->name,
                             member->form}]
                        .push_back({item, around.distance() + own.distance() + condition.distance(), all.setting});
            }
        }
        for (auto& [key, rivals] : members)
            pick(rivals);
        for (const auto& [impl, type] : impls) {
            const auto lost =
                std::ranges::stable_partition(impl->members, [&](const std::shared_ptr<const Item>& member) {
                    return !m_losers.contains(member.get());
                });
            if (!lost.empty() && lost.size() == impl->members.size())
                m_losers.insert(impl);
            m_sources.unused.insert(m_sources.unused.end(), lost.begin(), lost.end());
            impl->members.erase(lost.begin(), lost.end());
        }
    }

    Sources& m_sources;
    std::unordered_set<const Item*> m_losers;
};

}  // namespace

void link(Sources& sources, std::size_t first) {
    if (first < sources.modules.size())
        Linker(sources).run(first);
}

}  // namespace ember::rust
