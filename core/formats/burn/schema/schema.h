#pragma once

#include "core/formats/burn/schema/constructors.h"
#include "core/model/burn_release.h"
#include "core/model/node.h"

#include <deque>

namespace ember::burn {

/// The shape of a value in the records of one release: all that bincode leaves out.
struct Type {
    enum class Form {
        Constant,  ///< A field of a module that is not saved; it leaves a nil.
        Unit,
        Scalar,
        Tensor,
        Param,
        Option,
        Vec,
        Array,
        Map,  ///< Keyed by strings.
        Tuple,
        Struct,
        Enum,
    };
    struct Member {
        std::string name;
        const Type* type = nullptr;  ///< Null for a variant with no payload.
        std::string usualVariant;
    };

    Form form = Form::Constant;
    std::string name;  ///< Of a struct, an enum or a scalar.
    const Type* element = nullptr;
    std::vector<Member> members;
    std::optional<std::size_t> length;  ///< An array's length or a tensor's rank, where the source gives it.
    Kind kind = Kind::Float;
    bool usesBackend = false;
    const rust::Item* declaration = nullptr;  ///< Of one of the user's structs.
    std::vector<RustNumber> arguments;        ///< Its generic ones, where they are numbers.
};

/// Works out Types from Rust declarations as one release's derive macros would, and owns them.
class Schema {
public:
    explicit Schema(BurnRelease release, std::shared_ptr<const RustSource> user = nullptr)
        : m_release(release), m_user(std::move(user)), m_numbers(m_user ? *m_user->project : burnTypes(release)) {}
    Schema(const Schema&) = delete;
    Schema& operator=(const Schema&) = delete;

    BurnRelease release() const { return m_release; }
    /// One of Burn's own types, with one of them as its argument where it takes one.
    const Type& burnType(const std::string& name, const std::string& argument = {});
    /// A type of the user's source. Fails with NeedsTemplate, naming it, where a module in it is not declared.
    const Type& userType(const std::string& name);
    const Type& add(Type type) { return m_types.emplace_back(std::move(type)); }

private:
    struct Spelled;
    struct Scope;
    Spelled spell(const rust::Type& written, const Scope& scope);
    Spelled spellName(const rust::Path& path, const Scope& scope);
    Spelled unaliased(Spelled spelled);
    Scope scopeOf(const Spelled& spelled);
    const Type& resolve(const Spelled& spelled, const Scope& scope);
    const Type* resolveKeyword(const Spelled& spelled, const Scope& scope);
    const Type& resolveItem(const Spelled& spelled);
    const Type* resolvePayload(const rust::Variant& variant, const Scope& scope);
    const Type& constant(bool usesBackend);

    BurnRelease m_release;
    std::shared_ptr<const RustSource> m_user;
    Constructors m_numbers;
    std::deque<Type> m_types;
    std::map<std::pair<const rust::Item*, std::string>, const Type*> m_resolved;
    std::size_t m_depth = 0;
    std::uint64_t m_spelled = 0;
};

}  // namespace ember::burn
