#pragma once

#include "core/frontends/rust/language/builtin.h"
#include "core/rust/project.h"

#include <unordered_map>
#include <unordered_set>

namespace ember::rust::language {

/// Null where there is none.
const Builtin* findBuiltin(std::string_view owner, std::string_view name);
/// The owner of the builtins of a type: "Integer" for "u8", "Vec" for "[]".
std::string_view ownerOfType(std::string_view name);

/// Our own Rust code, as it is for one release of Burn.
class Library {
public:
    /// Parsed at the first call, from any thread.
    static const Library& of(BurnRelease release);
    explicit Library(BurnRelease release);

    const Item* find(std::string_view name, Namespace space) const;
    std::span<const Item* const> implsFor(std::string_view owner) const;
    /// Whether the library or a builtin has a method of this name, and whether any such changes its receiver.
    bool hasMethod(std::string_view name) const { return m_methods.contains(name); }
    bool hasChangingMethod(std::string_view name) const { return m_changingMethods.contains(name); }

private:
    ProjectPtr m_project;
    std::unordered_map<std::string_view, const Item*> m_types;
    std::unordered_map<std::string_view, const Item*> m_values;
    std::unordered_map<std::string_view, std::vector<const Item*>> m_impls;
    std::unordered_set<std::string_view> m_methods;
    std::unordered_set<std::string_view> m_changingMethods;
};

inline bool isOfLibrary(const Item& item) {
    return item.where.file == nullptr || item.where.file->isLibrary();
}

inline bool isMutableReference(const Type& type) {
    return type.form == Type::Form::Reference && type.isMutable;
}

inline bool changesSelf(const Item& function) {
    return function.takesSelf() && isMutableReference(function.parameters.front().type);
}

/// Empty for a type that is no path.
inline std::string_view lastName(const Type& type) {
    return type.path.segments.empty() ? std::string_view() : type.path.segments.back().name;
}

}  // namespace ember::rust::language
