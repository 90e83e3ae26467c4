#include "core/frontends/rust/language/members.h"

#include "core/frontends/rust/language/names.h"
#include "core/frontends/rust/language/types.h"

#include <algorithm>

namespace ember::rust::language {
namespace {

struct Member {
    const Item* item;
    const Item* impl;  ///< A trait's default member lies elsewhere.
};

struct Table {
    std::unordered_map<std::string_view, std::vector<Member>> members;
    std::set<std::string_view> traits;
};

}  // namespace

struct MemberCache {
    std::unordered_map<const Item*, Table> ofItems;
    std::map<std::string, Table, std::less<>> ofOwners;
};

namespace {

bool isBlanket(const KnownType& pattern) {
    return !pattern.isKnown() || pattern.name.starts_with('\'');
}

const Item* traitOfImpl(State& state, const Item& impl) {
    if (impl.trait.form != Type::Form::Named)
        return nullptr;
    const Item* trait = lookUp(state, impl.trait.path, contextOf(impl), Namespace::Types).item;
    return trait != nullptr && trait->form == Item::Form::Trait ? trait : nullptr;
}

void addImpl(State& state, Table& table, const Item& impl) {
    state.step(impl.members.size() / 8);
    table.traits.insert(lastName(impl.trait));
    for (const auto& member : impl.members)
        table.members[member->name].push_back({member.get(), &impl});
    const Item* trait = traitOfImpl(state, impl);
    for (std::size_t index = 0; trait != nullptr && index < trait->members.size(); ++index) {
        const Item& fallback = *trait->members[index];
        std::vector<Member>& named = table.members[fallback.name];
        if (fallback.body && (named.empty() || named.back().impl != &impl))
            named.push_back({&fallback, &impl});
    }
}

const Table& tableOf(State& state, const Item* type, std::string_view owner) {
    MemberCache& cache = cached(state.members);
    if (const auto found = cache.ofItems.find(type); found != cache.ofItems.end())
        return found->second;
    if (const auto found = type == nullptr ? cache.ofOwners.find(owner) : cache.ofOwners.end();
        found != cache.ofOwners.end())
        return found->second;
    Table table;
    const bool isOwn = type != nullptr && !isOfLibrary(*type);
    for (const Item* impl : isOwn ? state.project.implsOf(type) : std::span<const Item* const>())
        addImpl(state, table, *impl);
    for (const Item* impl : state.project.implsOf(nullptr)) {
        const KnownType& pattern = patternOf(state, impl->type, *impl);
        if (isBlanket(pattern) || (pattern.item == type && ownerOfType(pattern.name) == owner))
            addImpl(state, table, *impl);
    }
    for (const Item* impl : isOwn ? std::span<const Item* const>() : state.library.implsFor(owner))
        addImpl(state, table, *impl);
    return (type != nullptr ? cache.ofItems[type] : cache.ofOwners[std::string(owner)]) = std::move(table);
}

/// A default member knows only its trait's parameters.
void bindTraitGenerics(State& state, const Member& member, Callee& callee) {
    Context ofImpl = contextOf(*member.impl);
    ofImpl.callee = std::exchange(callee, {member.item, callee.self});
    const std::vector<GenericParameter>& generics = member.item->owner->generics;
    const std::vector<Type>& written = member.impl->trait.path.segments.back().arguments;
    for (std::size_t index = 0; index < std::min(generics.size(), written.size()); ++index)
        callee.generics[generics[index].name] = knownType(state, written[index], ofImpl);
}

}  // namespace

std::vector<Callee> Members::all() const {
    return !inherent.empty() ? inherent : !ofTraits.empty() ? ofTraits : blanket;
}

Members findMembers(State& state, const KnownType& type, std::string_view name, std::string_view owner) {
    const bool isByOwner = type.item == nullptr && !owner.empty();
    const Table& table = tableOf(state, type.item, isByOwner ? owner : ownerOfType(type.name));
    Members found;
    const auto named = table.members.find(name);
    if (named == table.members.end())
        return found;
    for (const Member& member : named->second) {
        const KnownType& pattern = patternOf(state, member.impl->type, *member.impl);
        const bool isLibrary = isOfLibrary(*member.impl);
        const bool isForAll = isLibrary && (isBlanket(pattern) ||
                                            (pattern.name == ownerOfType(pattern.name) && pattern.arguments.empty()));
        if (!isForAll && !fits(pattern, type))
            continue;
        Callee callee{member.item, type};
        bindGenerics(pattern, type, callee.generics);
        if (!isForAll && !hasPlaceholders(pattern))
            refine(callee.self, pattern);
        if (member.item->owner != member.impl && member.item->owner != nullptr)
            bindTraitGenerics(state, member, callee);
        const bool isInherent = member.impl->trait.form == Type::Form::Inferred;
        (isBlanket(pattern) && !isLibrary ? found.blanket
         : isInherent                     ? found.inherent
                                          : found.ofTraits)
            .push_back(std::move(callee));
    }
    return found;
}

bool implementsTrait(State& state, const KnownType& type, std::string_view trait) {
    return type.item != nullptr &&
           (type.item->derives(trait) || tableOf(state, type.item, type.name).traits.contains(trait));
}

std::string_view traitOf(const Item& member) {
    if (member.owner == nullptr)
        return {};
    return member.owner->form == Item::Form::Trait ? member.owner->name : lastName(member.owner->trait);
}

}  // namespace ember::rust::language
