#include "core/frontends/rust/language/objects.h"

#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/places.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

Value evaluateForeignStruct(State& state, const Expression& literal, std::string cause, const KnownType& type) {
    Call call{.pending = literal.operands, .written = &literal};
    return callUnknown(state, std::move(call), std::move(cause), type);
}

}  // namespace

std::optional<Constructor> constructorOf(KnownType type, std::span<const std::string_view> rest) {
    if (type.item == nullptr || rest.size() > 1)
        return std::nullopt;
    if (rest.empty())
        return type.item->form == Item::Form::Struct ? std::optional(Constructor{std::move(type)}) : std::nullopt;
    const auto variant = std::ranges::find(type.item->variants, rest.front(), &Variant::name);
    return variant != type.item->variants.end() ? std::optional(Constructor{std::move(type), &*variant}) : std::nullopt;
}

std::optional<Constructor> constructorOf(State& state, const Path& path, Namespace space) {
    std::optional<TypePrefix> prefix = typePrefixOf(state, path, state.context(), space);
    return prefix ? constructorOf(std::move(prefix->type), prefix->rest) : std::nullopt;
}

Value construct(State& state, const Constructor& constructor, Values fields) {
    const KnownType& type = constructor.type;
    if (std::optional<Value> replaced = replacementOf(state, type))
        return std::move(*replaced);
    const std::vector<Field>& declared = constructor.fields();
    if (fields.size() != declared.size())
        state.refuse(fmt::format("{} has {} fields here, not {}", type.name, declared.size(), fields.size()));
    // The arguments of an Option or a Result are only what was expected of it.
    const bool isWrapper = isOfLibrary(*type.item) && (type.name == "Option" || type.name == "Result");
    for (std::size_t index = 0; index < fields.size() && !isWrapper; ++index)
        meet(state, fields[index], typeOfField(state, type, declared[index]), conversionsIn(contextOf(*type.item)));
    state.spend(1);
    return objectValue({.type = type.item,
                        .variant = constructor.variant,
                        .arguments = isWrapper && !fields.empty() ? std::vector<KnownType>() : type.arguments,
                        .fields = std::move(fields),
                        .made = state.here});
}

Value callConstructor(State& state, Constructor constructor, Call call) {
    KnownType& type = constructor.type;
    if (type.item == call.expected.item)
        refine(type, call.expected);
    else if (type.name == "Option" && call.expected.name == "Result")
        type.arguments = {call.expected.argument(0)};
    while (!call.pending.empty() && call.values.size() < constructor.fields().size())
        evaluateNext(state, call, typeOfField(state, type, constructor.fields()[call.values.size()]));
    evaluateAll(state, call);
    const Site site(state, call.where());
    return construct(state, constructor, std::move(call.values));
}

Value evaluateStruct(State& state, const Expression& literal, const KnownType& expected) {
    std::optional<Constructor> constructor = constructorOf(state, literal.path, Namespace::Types);
    if (!constructor)
        return evaluateForeignStruct(state, literal, fmt::format("the struct {} is not known", literal.path.text()),
                                     expected);
    KnownType& type = constructor->type;
    if (type.item == expected.item)
        refine(type, expected);
    const std::vector<Field>& declared = constructor->fields();
    for (const std::string& name : literal.names) {
        if (std::ranges::count(declared, name, &Field::name) == 0)
            return evaluateForeignStruct(state, literal,
                                         fmt::format("the field '{}' of {} is not known", name, type.name), type);
    }
    std::vector<std::optional<Value>> given(declared.size());
    for (std::size_t index = 0; index < literal.names.size(); ++index) {
        const auto field = std::ranges::find(declared, literal.names[index], &Field::name);
        given[static_cast<std::size_t>(field - declared.begin())] =
            evaluate(state, literal.operands[index], typeOfField(state, type, *field));
    }
    std::optional<Value> base;
    if (literal.operands.size() > literal.names.size()) {
        base = evaluate(state, literal.operands.back(), type);
        meet(state, *base, type);
    }
    const Site site(state, literal.head);
    Values fields;
    for (std::size_t index = 0; index < declared.size(); ++index) {
        const std::string& name = declared[index].name;
        fields.push_back(given[index] ? std::move(*given[index])
                         : base       ? readField(state, *base, name)
                                      : unknownOf(state, fmt::format("the field '{}' is not given", name)));
    }
    return construct(state, *constructor, std::move(fields));
}

Value libraryObject(State& state, std::string_view type, std::string_view variant, Values fields) {
    const Item* item = state.library.find(type, Namespace::Types);
    const std::optional<Constructor> constructor =
        constructorOf({{}, item}, std::span(&variant, variant.empty() ? 0 : 1));
    if (!constructor || constructor->fields().size() != fields.size())
        state.refuse(
            fmt::format("{}{}{} is not known in this release of Burn", type, variant.empty() ? "" : "::", variant));
    return objectValue(
        {.type = item, .variant = constructor->variant, .fields = std::move(fields), .made = state.here});
}

}  // namespace ember::rust::language
