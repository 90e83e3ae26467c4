#include "core/formats/burn/schema/schema.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {

using Form = Type::Form;
using rust::Item;
using Written = rust::Type::Form;

/// A written type with its names resolved and its generic parameters put in.
struct Schema::Spelled {
    Written form = Written::Named;
    std::string name;
    const Item* item = nullptr;
    bool isUsers = false;  ///< Whose item it is.
    bool isBackend = false;
    RustNumber number;  ///< Of a const argument; an array's length.
    std::vector<Spelled> arguments;

    bool mentionsBackend() const { return isBackend || std::ranges::any_of(arguments, &Spelled::mentionsBackend); }

    std::string text() const {
        std::string text = fmt::format("{}{}{}{}{}<", static_cast<int>(form), name, fmt::ptr(item),
                                       isBackend ? "!" : "", number ? std::to_string(*number) : "");
        for (const Spelled& argument : arguments)
            text += argument.text();
        Limit{"characters in a type's name", 1 << 16}.check(text.size());  // generics can double at each level
        return text + ">";
    }
};

/// Where a type is written: in whose source, and with which generic arguments in force.
struct Schema::Scope {
    const Item* item = nullptr;
    bool isUsers = false;
    bool inModule = true;
    std::map<std::string, Spelled> generics;
};

namespace {

/// Counts the levels of a type while it lives.
struct Descent {
    explicit Descent(std::size_t& levels) : depth(levels) {
        Limit{"levels of a type", 4 * limits::nesting.most}.check(depth + 1);
        ++depth;
    }
    ~Descent() { --depth; }

    std::size_t& depth;
};

bool isBackend(const rust::GenericParameter& parameter) {
    return parameter.name == "B" || std::ranges::any_of(parameter.bounds, [](const rust::Type& bound) {
               return bound.path.text().ends_with("Backend");
           });
}

const Item* burnItem(BurnRelease release, const std::string& name) {
    const rust::Module& root = *burnTypes(release).items().front()->module;
    return rust::resolve({{{name}}}, root, rust::Namespace::Types).item;
}

/// For a name whose import we cannot follow: a saved type of that name, from beside `user` if possible.
const Item* namesake(const rust::Project& project, const std::string& name, const Item& user) {
    const Item* found = nullptr;
    for (const Item* item : project.items()) {
        if (item->name != name || !isSaved(*item))
            continue;
        if (item->where.file->path.parent_path() == user.where.file->path.parent_path())
            return item;
        found = found != nullptr ? found : item;
    }
    return found;
}

}  // namespace

const Type& Schema::burnType(const std::string& name, const std::string& argument) {
    Spelled spelled{.name = name, .item = burnItem(m_release, name)};
    if (!argument.empty())
        spelled.arguments.push_back({.name = argument, .item = burnItem(m_release, argument)});
    return resolve(unaliased(spelled), {.inModule = spelled.item->derives("Module")});
}

const Type& Schema::userType(const std::string& name) {
    return resolve({.name = name, .item = m_user->find(name), .isUsers = true}, {});
}

const Type& Schema::constant(bool usesBackend) {
    // Before 0.8 a constant took no bytes.
    return add({.form = m_release < BurnRelease{8} ? Form::Unit : Form::Constant, .usesBackend = usesBackend});
}

Schema::Spelled Schema::spell(const rust::Type& written, const Scope& scope) {
    const Descent descent(m_depth);
    Spelled spelled = written.form == Written::Named ? spellName(written.path, scope) : Spelled{written.form};
    std::map<std::string, RustNumber> numbers;
    const auto numberOf = [&](const rust::Expression& value) {
        for (const auto& [name, argument] : scope.generics)
            numbers[name] = argument.number;
        return m_numbers.numberOf(value, *scope.item->module, numbers);
    };
    if (written.length)
        spelled.number = numberOf(*written.length);
    else if (written.form == Written::Named && scope.isUsers && spelled.item == nullptr && !spelled.number &&
             written.path.segments.back().arguments.empty())
        spelled.number = numberOf({.form = rust::Expression::Form::Path, .path = written.path});

    if (written.form == Written::Named || written.form == Written::Tuple || written.form == Written::Array) {
        for (const rust::Type& part :
             written.form == Written::Named ? written.path.segments.back().arguments : written.parts)
            spelled.arguments.push_back(spell(part, scope));
    } else {
        // References and functions hold nothing that a record saves.
        spelled.name = written.text();
    }
    return unaliased(std::move(spelled));
}

Schema::Spelled Schema::unaliased(Spelled spelled) {
    limits::treeNodes.check(m_spelled += 1 + spelled.text().size() / 16);
    if (spelled.item == nullptr || spelled.item->form != Item::Form::Alias)
        return spelled;
    return spell(spelled.item->type, scopeOf(spelled));
}

Schema::Scope Schema::scopeOf(const Spelled& spelled) {
    const Item& item = *spelled.item;
    Scope inner{&item, spelled.isUsers, item.derives("Module")};
    for (std::size_t index = 0; index < item.generics.size(); ++index) {
        const rust::GenericParameter& parameter = item.generics[index];
        Spelled argument = index < spelled.arguments.size()               ? spelled.arguments[index]
                           : parameter.fallback.form != Written::Inferred ? spell(parameter.fallback, inner)
                                                                          : Spelled{.name = parameter.name};
        argument.isBackend = argument.isBackend || isBackend(parameter);
        inner.generics[parameter.name] = std::move(argument);
    }
    return inner;
}

Schema::Spelled Schema::spellName(const rust::Path& path, const Scope& scope) {
    const std::string& last = path.segments.back().name;
    if (const auto generic = scope.generics.find(path.segments.front().name); generic != scope.generics.end())
        return path.segments.size() == 1 ? generic->second
                                         : Spelled{.name = last, .isBackend = generic->second.isBackend};
    if (path.qualifier || path.is("B"))
        return {.name = last, .isBackend = path.is("B")};

    const rust::Resolved resolved = rust::resolve(path, *scope.item->module, rust::Namespace::Types);
    if (const Item* item = resolved.item) {
        const bool isKnown = resolved.names.empty() && (item->form == Item::Form::Alias || isSaved(*item));
        return {isKnown ? Written::Named : Written::Other, last, isKnown ? item : nullptr, scope.isUsers};
    }
    const std::string& name = resolved.names.back();
    if (const Item* burns = burnItem(m_release, name); burns != nullptr && burns->derives("Module"))
        return {.name = name, .item = burns};
    const bool mayBeUsers = scope.isUsers && !isOneOf(resolved.names.front(), {"burn", "nn", "burn_nn", "std"}) &&
                            !isOneOf(name, {"Param", "Tensor", "Option", "Vec", "Int", "Bool"}) && isCapitalised(name);
    return {
        .name = name, .item = mayBeUsers ? namesake(*m_user->project, name, *scope.item) : nullptr, .isUsers = true};
}

const Type& Schema::resolve(const Spelled& spelled, const Scope& scope) {
    limits::treeNodes.check(m_types.size());
    const Descent descent(m_depth);
    if (spelled.form == Written::Tuple) {
        Type tuple{.form = spelled.arguments.empty() ? Form::Unit : Form::Tuple};
        for (const Spelled& argument : spelled.arguments) {
            tuple.members.push_back({std::to_string(tuple.members.size()), &resolve(argument, scope)});
            tuple.usesBackend = tuple.usesBackend || tuple.members.back().type->usesBackend;
        }
        return add(std::move(tuple));
    }
    if (spelled.form == Written::Array) {
        const Type& element = resolve(spelled.arguments.front(), scope);
        // Before 0.12 an array was saved with its count, like a Vec.
        return add({.form = m_release < BurnRelease{12} ? Form::Vec : Form::Array,
                    .element = &element,
                    .length = spelled.number,
                    .usesBackend = element.usesBackend});
    }
    if (spelled.item != nullptr)
        return resolveItem(spelled);
    if (const Type* type = spelled.form == Written::Named ? resolveKeyword(spelled, scope) : nullptr)
        return *type;
    if (scope.inModule && std::ranges::none_of(spelled.arguments, &Spelled::mentionsBackend))
        return constant(false);
    fail(ErrorCode::NeedsTemplate, fmt::format("the type '{}' is not declared in the Rust source", spelled.name),
         "Give the folder that holds all of the model's source as the template.", Option::Template);
}

const Type* Schema::resolveKeyword(const Spelled& spelled, const Scope& scope) {
    const std::string& name = spelled.name;
    const std::vector<Spelled>& arguments = spelled.arguments;
    const auto container = [&](Form form) {
        const Type& element = resolve(arguments.back(), scope);
        return &add({.form = form, .element = &element, .usesBackend = element.usesBackend});
    };
    const auto tensor = [&](Form form, const Spelled& of) {
        Type type{.form = form, .usesBackend = true};
        for (const Spelled& argument : of.arguments) {
            if (argument.name == "Int" || argument.name == "Bool")
                type.kind = argument.name == "Int" ? Kind::Int : Kind::Bool;
            else if (argument.number)
                type.length = argument.number;
        }
        return &add(std::move(type));
    };

    if (name == "Tensor")
        return scope.inModule ? &constant(true) : tensor(Form::Tensor, spelled);
    if (isOneOf(name, {"PhantomData", "Ignored", "Device"}))
        return scope.inModule ? &constant(spelled.mentionsBackend()) : &add({.form = Form::Unit});
    if (isOneOf(name, {"bool", "String", "ParamId", "f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "isize",
                       "u8", "u16", "u32", "u64", "usize"}))
        return scope.inModule ? &constant(false) : &add({.form = Form::Scalar, .name = name});
    if (arguments.empty())
        return nullptr;
    if (name == "Param" || name == "RunningState")
        return tensor(Form::Param, arguments.front());
    if (name == "Box")
        return &resolve(arguments.front(), scope);
    if (name == "Option" || name == "Vec")
        return container(name == "Vec" ? Form::Vec : Form::Option);
    return name == "HashMap" && !scope.inModule ? container(Form::Map) : nullptr;
}

/// Null for a variant that has none.
const Type* Schema::resolvePayload(const rust::Variant& variant, const Scope& scope) {
    const Spelled all{.form = Written::Tuple, .arguments = transformed(variant.fields, [&](const rust::Field& field) {
                                                  return spell(field.type, scope);
                                              })};
    return variant.fields.empty() ? nullptr : &resolve(variant.fields.size() == 1 ? all.arguments.front() : all, scope);
}

const Type& Schema::resolveItem(const Spelled& spelled) {
    const Item& item = *spelled.item;
    const Scope inner = scopeOf(spelled);
    const Type*& known = m_resolved[{&item, spelled.text()}];
    if (known != nullptr)
        return *known;
    // Entered before its members, so that a type can contain itself.
    Type& type =
        m_types.emplace_back(Type{.form = item.form == Item::Form::Enum ? Form::Enum : Form::Struct,
                                  .name = item.name,
                                  .usesBackend = !inner.inModule || std::ranges::any_of(item.generics, isBackend)});
    known = &type;
    if (spelled.isUsers && type.form == Form::Struct) {
        type.declaration = &item;
        type.arguments = transformed(spelled.arguments, &Spelled::number);
    }
    const auto addMember = [&](const std::string& name, const Type* held, const rust::Attribute* usual) {
        // From 0.21 a field that does not involve the backend is one nil, however it is built.
        if (held != nullptr && inner.inModule && !held->usesBackend && m_release >= BurnRelease{21})
            held = &constant(false);
        type.usesBackend = type.usesBackend || (held != nullptr && held->usesBackend);
        type.members.push_back({name, held, usual != nullptr && !spelled.isUsers ? usual->parts.front().name : ""});
    };
    for (const rust::Field& field : item.fields) {
        const bool isSkipped = rust::findAttribute(field.attributes, "module", "skip") != nullptr;
        addMember(field.name, isSkipped ? &constant(false) : &resolve(spell(field.type, inner), inner),
                  rust::findAttribute(field.attributes, "usually"));
    }
    for (const rust::Variant& variant : item.variants)
        addMember(variant.name, resolvePayload(variant, inner), nullptr);
    if (inner.inModule && (!type.usesBackend || type.members.empty()))
        type = constant(false);
    return type;
}

}  // namespace ember::burn
