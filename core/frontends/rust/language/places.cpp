#include "core/frontends/rust/language/places.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/calls.h"
#include "core/frontends/rust/language/effects.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/members.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

const Local* localOf(const State& state, const Expression& expression) {
    const Path& path = expression.path;
    const bool isName = expression.form == Form::Path && path.segments.size() == 1 && path.qualifier == nullptr;
    return isName ? state.frame->find(path.segments.front().name) : nullptr;
}

const Values& partsOf(const Value& whole) {
    return whole.object() != nullptr ? whole.object()->fields : *whole.items();
}

std::optional<std::size_t> positionOfField(const Value& whole, std::string_view name) {
    if (const Object* object = whole.object()) {
        const Value* field = object->variant == nullptr ? object->find(name) : nullptr;
        return field != nullptr ? std::optional<std::size_t>(field - object->fields.data()) : std::nullopt;
    }
    const Sequence* sequence = std::get_if<Sequence>(&whole.plain());
    const std::optional<std::uint64_t> index =
        sequence != nullptr && sequence->isTuple ? parseIndex(name) : std::nullopt;
    return index && *index < sequence->items->size() ? index : std::nullopt;
}

std::optional<std::size_t> positionOfIndex(const State& state, const Value& whole, const Value& index) {
    if (whole.items() == nullptr || index.integer() == nullptr)
        return std::nullopt;
    const std::int64_t position = index.integer()->value;
    if (position < 0 || position >= std::ssize(*whole.items()))
        state.panic(fmt::format("the index is {}, but the length is {}", position, whole.items()->size()));
    return static_cast<std::size_t>(position);
}

Place placeOfValue(Value value) {
    return {.temporary = std::move(value)};
}

Place changeable(const Place& place) {
    return place.toChange ? place.toChange() : place;
}

/// `*place`
Place behind(Place place) {
    if (const Reference* reference = std::get_if<Reference>(&place.held()))
        return {.at = innermost(*reference), .isMutable = true};
    return place;
}

Place partOf(Place whole, std::size_t position) {
    whole = behind(std::move(whole));
    if (!whole.at)
        return placeOfValue(partsOf(whole.temporary)[position]);
    whole.at->steps.push_back(position);
    return whole;
}

/// A part that cannot be told: to change it is to forget the whole.
Place lostPart(State& state, const Place& whole, const Value& part, const Value& why) {
    return {.temporary = part, .isMutable = whole.isMutable, .toChange = [&state, whole, part, why] {
                const Reference place = borrow(whole);
                const bool isKnown = place.get().unknown() == nullptr;
                forget(state, place,
                       isKnown ? why : unknownOf(state, "how this is changed cannot be followed", {}, {why}));
                return placeOfValue(part);
            }};
}

/// An Unknown of a struct as an object with unknown fields, so that one of them can be set.
Value spelledOut(State& state, const Value& unknown) {
    const KnownType& type = unknown.unknown()->type;
    Object object{.type = type.item, .arguments = type.arguments, .made = state.here};
    for (const Field& field : type.item->fields)
        object.fields.push_back(readField(state, unknown, field.name));
    return objectValue(std::move(object));
}

Place fieldOf(State& state, Place whole, std::string_view name) {
    state.step();
    if (whole.toChange) {
        return {.temporary = readField(state, whole.temporary, name),
                .isMutable = whole.isMutable,
                .toChange = [&state, whole, name] { return changeable(fieldOf(state, changeable(whole), name)); }};
    }
    if (const std::optional<std::size_t> position = positionOfField(whole.held(), name))
        return partOf(std::move(whole), *position);
    whole = behind(std::move(whole));
    if (std::optional<Value> target = dereferenced(state, whole.held()))
        return fieldOf(state, placeBehindDeref(state, whole, std::move(*target)), name);
    const Value part = readField(state, whole.held(), name);
    const Unknown* unknown = whole.held().unknown();
    if (unknown == nullptr || unknown->type.item == nullptr || unknown->type.item->fields.empty() || !whole.at)
        return lostPart(state, whole, part, part);
    return {.temporary = part, .isMutable = whole.isMutable, .toChange = [&state, whole, name] {
                if (whole.held().unknown() != nullptr)
                    whole.at->assign(spelledOut(state, whole.held()));
                return changeable(fieldOf(state, whole, name));
            }};
}

Place indexOf(State& state, Place whole, const Value& index) {
    state.step();
    if (whole.toChange) {
        return {.temporary = readIndex(state, whole.temporary, index),
                .isMutable = whole.isMutable,
                .toChange = [&state, whole, index] { return changeable(indexOf(state, changeable(whole), index)); }};
    }
    if (const std::optional<std::size_t> position = positionOfIndex(state, whole.held(), index))
        return partOf(std::move(whole), *position);
    whole = behind(std::move(whole));
    Value part = readIndex(state, whole.held(), index);
    if (whole.held().unknown() != nullptr || index.unknown() != nullptr)
        return lostPart(state, whole, part, part);
    return {.temporary = std::move(part), .isMutable = whole.isMutable, .toChange = [&state, whole, index] {
                return behind(placeOfValue(callMethod(state, {.name = "index_mut", .values = {borrow(whole), index}})));
            }};
}

KnownType typeOfPartOfUnknown(State& state, const KnownType& type, std::string_view name) {
    if (type.name == "()")
        return type.argument(parseIndex(name).value_or(type.arguments.size()));
    if (type.item == nullptr)
        return {};
    const auto field = std::ranges::find(type.item->fields, name, &Field::name);
    return field != type.item->fields.end() ? typeOfField(state, type, *field) : KnownType();
}

/// One of the project's types may stand in a `Box<dyn Trait>`, and then says nothing about the next value there.
KnownType withoutOwnTypes(KnownType type) {
    if (type.item != nullptr && !isOfLibrary(*type.item))
        return {};
    for (KnownType& argument : type.arguments)
        argument = withoutOwnTypes(std::move(argument));
    return type;
}

void store(const Expression& target, const Place& place, Value value) {
    Place changed = changeable(place);
    // `*r = x` and `v[i] = x` go through a `&mut`, where `r = x` replaces it.
    if (target.form == Form::Unary || (target.form == Form::Index && !std::holds_alternative<Reference>(value)))
        changed = behind(std::move(changed));
    // A static that can change is never taken as known, so an assignment to one needs no place.
    if (changed.at)
        changed.at->assign(std::move(value));
}

void assignTo(State& state, const Expression& target, Value value) {
    if (target.form == Form::Tuple || target.form == Form::Array) {
        if (value.unknown() == nullptr && (value.items() == nullptr || value.items()->size() != target.operands.size()))
            state.refuse("this assignment does not take " + value.describe());
        for (std::size_t index = 0; index < target.operands.size(); ++index)
            assignTo(state, target.operands[index],
                     value.items() != nullptr ? (*value.items())[index] : unknownFrom(state, {value}));
        return;
    }
    if (target.form == Form::Struct ||
        (target.form == Form::Call && isCapitalised(target.operands.front().path.text())))
        state.refuse("an assignment to a struct's pattern cannot be followed");
    if (target.isAbsent() || (target.form == Form::Path && target.path.is("_")))
        return;
    const Place place = locate(state, target);
    meet(state, value, typeOfPlace(state, target, place));
    store(target, place, std::move(value));
}

/// Whether locating it runs no code, so that it may be done before the value is evaluated.
bool isPlainPlace(const Expression& target) {
    if (target.form == Form::Path || target.form == Form::Integer)
        return true;
    return (target.form == Form::Field || target.form == Form::Index || target.form == Form::Unary) &&
           std::ranges::all_of(target.operands, isPlainPlace);
}

Value runCompoundAssignment(State& state, const Expression& assignment) {
    const Expression& target = assignment.operands[0];
    const std::string_view sign = std::string_view(assignment.text).substr(0, assignment.text.size() - 1);
    KnownType expected;
    if (isPlainPlace(target) && sign != "<<" && sign != ">>") {
        if (const Place before = locate(state, target); before.held().object() == nullptr)
            expected = typeOfValue(state, before.held());
    }
    const Value operand = evaluate(state, assignment.operands[1], expected);
    const Place place = behind(locate(state, target));
    if (const std::string method = fmt::format("{}_assign", methodOfSign(sign));
        place.held().object() != nullptr && hasOwnMethod(state, place.held(), method))
        return callMethod(state, {.name = method, .values = {borrow(place), operand}, .written = &assignment});
    const Site site(state, assignment.head);
    Value value = applySign(state, sign, Value(place.held()), operand);
    noteResult(state, &assignment, assignment.where, value);
    borrow(place).assign(std::move(value));
    return {};
}

}  // namespace

Reference innermost(Reference reference) {
    // Fails for references that lead to each other.
    reference.get();
    while (const Reference* further = std::get_if<Reference>(&reference.held()))
        reference = Reference(*further);
    return reference;
}

Place placeBehindDeref(State& state, const Place& pointer, Value target) {
    limits::nesting.check(pointer.derefs);
    return {.temporary = std::move(target),
            .isMutable = pointer.isMutable || std::holds_alternative<Reference>(pointer.held()),
            .toChange =
                [&state, pointer] {
                    if (findMembers(state, typeOfValue(state, pointer.held()), "deref_mut").empty())
                        return placeOfValue(dereferenced(state, pointer.held()).value_or(Value()));
                    return behind(placeOfValue(callMethod(state, {.name = "deref_mut", .values = {borrow(pointer)}})));
                },
            .derefs = pointer.derefs + 1};
}

Reference borrow(const Place& place) {
    const Place changed = behind(changeable(place));
    return changed.at ? *changed.at : Reference{std::make_shared<Value>(changed.temporary)};
}

Place locate(State& state, const Expression& expression, const KnownType& expected) {
    state.step();
    if (const Local* local = localOf(state, expression))
        return {.at = Reference{local->variable}, .isMutable = local->isMutable};
    if (expression.form == Form::Field) {
        Place whole = locate(state, expression.operands.front());
        state.reach(expression.head);
        return fieldOf(state, std::move(whole), expression.text);
    }
    if (expression.form == Form::Index) {
        Place whole = locate(state, expression.operands[0]);
        const Value index = evaluate(state, expression.operands[1]).plain();
        const Site site(state, expression.head);
        return indexOf(state, std::move(whole), index);
    }
    if (expression.form != Form::Unary || expression.text != "*")
        return placeOfValue(evaluate(state, expression, expected));
    Place pointer = locate(state, expression.operands.front(), expected);
    if (std::holds_alternative<Reference>(pointer.held()) || isSharedReference(state, expression.operands.front()))
        return behind(std::move(pointer));
    std::optional<Value> target = dereferenced(state, pointer.held());
    return target ? placeBehindDeref(state, pointer, std::move(*target)) : pointer;
}

bool isSharedReference(const State& state, const Expression& expression) {
    const Local* local = localOf(state, expression);
    if (local == nullptr)
        return expression.form == Form::Unary && expression.text == "&";
    return local->written != nullptr && local->written->form == Type::Form::Reference;
}

Value readField(State& state, const Value& whole, std::string_view name) {
    if (const std::optional<std::size_t> position = positionOfField(whole, name))
        return partsOf(whole)[*position];
    if (const Unknown* unknown = whole.unknown())
        return unknownFrom(state, {whole}, typeOfPartOfUnknown(state, unknown->type, name));
    if (const Builtin* builtin = findBuiltin(ownerOf(whole), fmt::format(".{}", name)))
        return callBuiltin(state, *builtin, {.name = builtin->name, .values = {whole.plain()}});
    state.step();
    if (const std::optional<Value> target = dereferenced(state, whole))
        return readField(state, *target, name);
    return unknownOf(state, fmt::format("the field '{}' of {} is not known", name, whole.describe()));
}

Value readIndex(State& state, const Value& whole, const Value& index) {
    if (const std::optional<std::size_t> position = positionOfIndex(state, whole, index))
        return (*whole.items())[*position];
    if (whole.items() != nullptr &&
        (index.size() != nullptr ||
         (index.unknown() != nullptr && isSettleable(*index.unknown()) && !state.isExploring())))
        throw Undecided(index, state.here);
    if (whole.unknown() == nullptr && (whole.items() == nullptr || index.unknown() == nullptr))
        return callMethod(state, {.name = "index", .values = {whole.plain(), index}});
    const KnownType type = typeOfValue(state, whole);
    const bool isList = type.name == "Vec" || type.name == "[]";
    // A list that a setting gives is asked for, so that its elements have names of their own.
    if (isList && whole.unknown() != nullptr && isSettleable(*whole.unknown()) && !state.isExploring())
        throw Undecided(whole, state.here);
    const KnownType element = isList ? type.argument(0) : KnownType();
    return unknownFrom(state, {whole, index},
                       isList && index.object() != nullptr ? KnownType{"[]", nullptr, {element}} : element);
}

Value evaluateIndex(State& state, const Expression& expression) {
    const Value whole = evaluate(state, expression.operands[0]);
    const Value index = evaluate(state, expression.operands[1]).plain();
    const Site site(state, expression.head);
    return readIndex(state, whole, index);
}

KnownType typeOfPlace(State& state, const Expression& expression, const Place& place) {
    KnownType type;
    if (const Local* local = localOf(state, expression); local != nullptr && local->written != nullptr) {
        type = knownType(state, *local->written, state.context());
        if (local->inferred != nullptr && fits(*local->inferred, typeOfValue(state, place.held())))
            refine(type, *local->inferred);
    } else if (expression.form == Form::Field && place.at && !place.at->steps.empty()) {
        Reference around = *place.at;
        around.steps.pop_back();
        if (const Object* object = around.get().object();
            object != nullptr && place.at->steps.back() < object->declared().size())
            type = typeOfField(state, {object->type->name, object->type, object->arguments},
                               object->declared()[place.at->steps.back()]);
    }
    if (const Value& value = place.held(); !std::holds_alternative<std::monostate>(value))
        refine(type, withoutOwnTypes(typeOfValue(state, value)));
    if (type.name == "Vec")
        type.number.reset();
    return type;
}

Value runAssignment(State& state, const Expression& assignment) {
    if (assignment.text != "=")
        return runCompoundAssignment(state, assignment);
    const Expression& target = assignment.operands[0];
    const bool isPlain = isPlainPlace(target) && !target.path.is("_");
    const KnownType expected = isPlain ? typeOfPlace(state, target, locate(state, target)) : KnownType();
    Value value = evaluate(state, assignment.operands[1], expected);
    const Site site(state, assignment.head);
    meet(state, value, expected);
    const Expression& source = assignment.operands[1];
    if (source.form != Form::If && source.form != Form::Match && source.form != Form::Block)
        noteResult(state, &assignment, source.form == Form::MethodCall ? source.head : assignment.where, value);
    if (const Local* local = localOf(state, target);
        local != nullptr && !state.context().isLibrary && value.tensor() != nullptr && value.tensor()->open == nullptr)
        state.tracer.name(value.tensor()->traced, local->name.substr(0, local->name.find('\'')));
    if (isPlain)
        store(target, locate(state, target), std::move(value));
    else
        assignTo(state, target, std::move(value));
    return {};
}

}  // namespace ember::rust::language
