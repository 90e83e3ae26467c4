#pragma once

#include "core/formats/burn/schema/rust_source.h"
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
    const RustItem* declaration = nullptr;  ///< Of one of the user's structs.
    std::vector<std::string> arguments;     ///< Its generic ones, as they are spelt.
};

/// Works out Types from Rust declarations as one release's derive macros would, and owns them.
class Schema {
public:
    explicit Schema(BurnRelease release, std::shared_ptr<const RustSource> user = nullptr)
        : m_release(release), m_user(std::move(user)) {}
    Schema(const Schema&) = delete;
    Schema& operator=(const Schema&) = delete;

    BurnRelease release() const { return m_release; }
    /// One of Burn's own types, with one of them as its argument where it takes one.
    const Type& burnType(const std::string& name, const std::string& argument = {});
    /// A type of the user's source. Fails with NeedsTemplate, naming it, where a module in it is not declared.
    const Type& userType(const std::string& name);
    const Type& add(Type type) { return m_types.emplace_back(std::move(type)); }

private:
    struct Scope;
    const Type& resolve(const RustType& spelled, const Scope& scope);
    const Type* resolveKeyword(const RustType& spelled, const Scope& scope);
    const Type& resolveItem(const RustItem& item, bool isUsers, const RustType& spelled, const Scope& scope);
    const Type& constant(bool usesBackend);

    BurnRelease m_release;
    std::shared_ptr<const RustSource> m_user;
    std::deque<Type> m_types;
    std::map<std::pair<const RustItem*, std::string>, const Type*> m_resolved;
};

}  // namespace ember::burn
