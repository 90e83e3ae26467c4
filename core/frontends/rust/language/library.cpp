#include "core/frontends/rust/language/library.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/library_texts.h"
#include "core/frontends/rust/language/numbers.h"

#include <mutex>

namespace ember::rust::language {
namespace {

using BuiltinsByName = std::unordered_map<std::string_view, Builtins>;

const BuiltinsByName& allBuiltins() {
    static const BuiltinsByName all = [] {
        BuiltinsByName byName;
        for (const auto family : {standardBuiltins, tensorBuiltins, moduleBuiltins}) {
            for (Builtin& builtin : family())
                byName[builtin.name].push_back(std::move(builtin));
        }
        return byName;
    }();
    return all;
}

std::string_view ownerOfImpl(const Type& type) {
    switch (type.form) {
    case Type::Form::Reference: return ownerOfImpl(type.parts.front());
    case Type::Form::Tuple:
    case Type::Form::Array: return "Vec";
    case Type::Form::Named: return ownerOfType(lastName(type));
    default: return "*";
    }
}

}  // namespace

const Builtin* findBuiltin(std::string_view owner, std::string_view name) {
    const auto named = allBuiltins().find(name);
    if (named == allBuiltins().end())
        return nullptr;
    for (const Builtin& builtin : named->second) {
        if (builtin.owner == owner)
            return &builtin;
    }
    return nullptr;
}

std::string_view ownerOfType(std::string_view name) {
    if (findIntegerType(name) != nullptr)
        return "Integer";
    if (name == "f32" || name == "f64")
        return "Real";
    if (isOneOf(name, {"[]", "()", "VecDeque"}))
        return "Vec";
    return isOneOf(name, {"str", "Path", "PathBuf"}) ? "String" : name;
}

const Library& Library::of(BurnRelease release) {
    static std::mutex mutex;
    static std::map<BurnRelease, Library> libraries;
    const std::scoped_lock lock(mutex);
    return libraries.try_emplace(release, release).first->second;
}

Library::Library(BurnRelease release) {
    std::vector<SourceFile> files;
    for (const auto& [name, text] : libraryTexts())
        files.emplace_back(std::filesystem::path(), std::string(text));
    m_project = Project::fromTexts(std::move(files), release);
    if (!m_project->gaps().empty())
        fail(ErrorCode::Internal, "our own Rust library has a mistake: " + m_project->gaps().front().message());
    for (const Item* item : m_project->items()) {
        if (item->form == Item::Form::Impl)
            m_impls[ownerOfImpl(item->type)].push_back(item);
        else if (item->form == Item::Form::Function || item->form == Item::Form::Constant)
            m_values.emplace(item->name, item);
        else
            m_types.emplace(item->name, item);
        for (const auto& member : item->members)
            (changesSelf(*member) ? m_changingMethods : m_methods).insert(member->name);
    }
    for (const auto& [name, builtins] : allBuiltins()) {
        for (const Builtin& builtin : builtins)
            ((builtin.traits & Builtin::Changes) != 0 ? m_changingMethods : m_methods).insert(name);
    }
    m_methods.insert(m_changingMethods.begin(), m_changingMethods.end());
}

const Item* Library::find(std::string_view name, Namespace space) const {
    const auto& items = space == Namespace::Types ? m_types : m_values;
    const auto found = items.find(name);
    return found != items.end() ? found->second : nullptr;
}

std::span<const Item* const> Library::implsFor(std::string_view owner) const {
    const auto found = m_impls.find(owner);
    return found != m_impls.end() ? std::span<const Item* const>(found->second) : std::span<const Item* const>();
}

}  // namespace ember::rust::language
