#include "core/formats/burn/schema/schema.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {

using Form = Type::Form;

/// Where a type is spelt: in whose source, and with which generic arguments in force.
struct Schema::Scope {
    bool isUsers = false;
    bool inModule = true;
    std::size_t depth = 0;
    std::map<std::string, RustType> generics;

    RustType substituted(const RustType& spelled) const {
        if (const auto found = generics.find(spelled.name); found != generics.end() && spelled.root.empty()) {
            if (spelled.form == RustType::Form::Named)
                return found->second;
            return {spelled.form, found->second.name, {}, {substituted(spelled.arguments.front())}};
        }
        RustType result = spelled;
        for (RustType& argument : result.arguments)
            argument = substituted(argument);
        return result;
    }
};

namespace {

bool mentionsBackend(const RustType& spelled) {
    return spelled.name == "B" || spelled.root == "B" || std::ranges::any_of(spelled.arguments, mentionsBackend);
}

std::string textOf(const RustType& spelled) {
    std::string text = fmt::format("{}{}<", static_cast<int>(spelled.form), spelled.name);
    for (const RustType& argument : spelled.arguments)
        text += textOf(argument);
    return text + ">";
}

}  // namespace

const Type& Schema::burnType(const std::string& name, const std::string& argument) {
    RustType spelled{.name = name};
    if (!argument.empty())
        spelled.arguments.push_back({.name = argument});
    return resolve(spelled, {.inModule = burnTypes().find(name)->derives == RustItem::Derives::Module});
}

const Type& Schema::userType(const std::string& name) {
    return resolve({.name = name}, {.isUsers = true});
}

const Type& Schema::constant(bool usesBackend) {
    // Before 0.8 a constant took no bytes.
    return add({.form = m_release < BurnRelease{8} ? Form::Unit : Form::Constant, .usesBackend = usesBackend});
}

const Type& Schema::resolve(const RustType& spelled, const Scope& scope) {
    limits::treeNodes.check(m_types.size());
    if (spelled.form == RustType::Form::Tuple) {
        Type tuple{.form = spelled.arguments.empty() ? Form::Unit : Form::Tuple};
        for (const RustType& argument : spelled.arguments) {
            tuple.members.push_back({std::to_string(tuple.members.size()), &resolve(argument, scope)});
            tuple.usesBackend = tuple.usesBackend || tuple.members.back().type->usesBackend;
        }
        return add(std::move(tuple));
    }
    const RustSource& source = scope.isUsers ? *m_user : burnTypes();
    if (spelled.form == RustType::Form::Array) {
        const Type& element = resolve(spelled.arguments.front(), scope);
        // Before 0.12 an array was saved with its count, like a Vec.
        return add({.form = m_release < BurnRelease{12} ? Form::Vec : Form::Array,
                    .element = &element,
                    .length = source.number(spelled.name),
                    .usesBackend = element.usesBackend});
    }

    const bool namesBurn = isOneOf(spelled.root, {"burn", "nn", "burn_nn"});
    if (const RustItem* item = scope.isUsers && !namesBurn ? m_user->find(spelled.name) : nullptr)
        return resolveItem(*item, true, spelled, scope);
    if (const Type* type = resolveKeyword(spelled, scope))
        return *type;
    const RustItem* item = burnTypes().find(spelled.name);
    if (item != nullptr && (!scope.isUsers || item->derives == RustItem::Derives::Module))
        return resolveItem(*item, false, spelled, scope);
    if (scope.inModule && std::ranges::none_of(spelled.arguments, mentionsBackend))
        return constant(false);
    fail(ErrorCode::NeedsTemplate, fmt::format("the type '{}' is not declared in the Rust source", spelled.name),
         "Give the folder that holds all of the model's source as the template.", Option::Template);
}

const Type* Schema::resolveKeyword(const RustType& spelled, const Scope& scope) {
    const std::string& name = spelled.name;
    const std::vector<RustType>& arguments = spelled.arguments;
    const auto container = [&](Form form) {
        const Type& element = resolve(arguments.back(), scope);
        return &add({.form = form, .element = &element, .usesBackend = element.usesBackend});
    };
    const auto tensor = [&](Form form, const RustType& of) {
        Type type{.form = form, .usesBackend = true};
        for (const RustType& argument : of.arguments) {
            if (argument.name == "Int" || argument.name == "Bool")
                type.kind = argument.name == "Int" ? Kind::Int : Kind::Bool;
            else if (const auto rank = (scope.isUsers ? *m_user : burnTypes()).number(argument.name))
                type.length = rank;
        }
        return &add(std::move(type));
    };

    if (name == "Tensor")
        return scope.inModule ? &constant(true) : tensor(Form::Tensor, spelled);
    if (isOneOf(name, {"PhantomData", "Ignored", "Device"}))
        return scope.inModule ? &constant(mentionsBackend(spelled)) : &add({.form = Form::Unit});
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

const Type& Schema::resolveItem(const RustItem& item, bool isUsers, const RustType& spelled, const Scope& scope) {
    Scope inner{.isUsers = isUsers, .inModule = item.derives == RustItem::Derives::Module, .depth = scope.depth + 1};
    limits::nesting.check(inner.depth);
    for (std::size_t index = 0; index < std::min(item.generics.size(), spelled.arguments.size()); ++index)
        inner.generics[item.generics[index]] = spelled.arguments[index];
    const std::string instance = textOf(spelled);
    Limit{"characters in a type's name", 1 << 16}.check(instance.size());  // generics can double at each level
    if (item.form == RustItem::Form::Alias) {
        inner.inModule = scope.inModule;
        RustType target = inner.substituted(*item.members.front().type);
        if (item.generics.empty() && target.arguments.empty())
            target.arguments = spelled.arguments;
        return resolve(target, inner);
    }

    const Type*& known = m_resolved[{&item, instance}];
    if (known != nullptr)
        return *known;
    // Entered before its members, so that a type can contain itself.
    Type& type =
        m_types.emplace_back(Type{.form = item.form == RustItem::Form::Enum ? Form::Enum : Form::Struct,
                                  .name = item.name,
                                  .usesBackend = !inner.inModule || std::ranges::count(item.generics, "B") > 0});
    known = &type;
    if (isUsers && type.form == Form::Struct) {
        type.declaration = &item;
        for (const RustType& argument : spelled.arguments)
            type.arguments.push_back(argument.form == RustType::Form::Named ? argument.name : "");
    }
    for (const RustMember& member : item.members) {
        if (m_release.minor < member.since || m_release.minor > member.until)
            continue;
        const Type* held = member.skipped ? &constant(false)
                           : member.type  ? &resolve(inner.substituted(*member.type), inner)
                                          : nullptr;
        // From 0.21 a field that does not involve the backend is one nil, however it is built.
        if (held != nullptr && inner.inModule && !held->usesBackend && m_release >= BurnRelease{21})
            held = &constant(false);
        type.usesBackend = type.usesBackend || (held != nullptr && held->usesBackend);
        type.members.push_back({member.name, held, member.usualVariant});
    }
    if (inner.inModule && (!type.usesBackend || type.members.empty()))
        type = constant(false);
    return type;
}

}  // namespace ember::burn
