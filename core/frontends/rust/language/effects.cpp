#include "core/frontends/rust/language/effects.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/calls.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"
#include "core/rust/macros.h"

#include <algorithm>

namespace ember::rust::language {

struct EffectCache {
    std::unordered_map<const Expression*, Effects> ofExpressions;
    /// By the name of each of the project's methods, whether any of that name takes `&mut self`.
    std::optional<std::unordered_map<std::string_view, bool>> methods;
    std::set<const Closure*> forgetting;
};

namespace {

bool borrowsMutably(const Pattern& pattern) {
    return (pattern.isReference && pattern.isMutable) || std::ranges::any_of(pattern.parts, borrowsMutably);
}

void collect(State& state, const Expression& expression, const Module& from, Effects& effects) {
    state.step();
    const Module& module = expression.scope != nullptr ? *expression.scope : from;
    const std::vector<Expression>& operands = expression.operands;
    switch (expression.form) {
    case Form::Path:
        if (expression.path.segments.size() == 1)
            effects.names.insert(expression.path.segments.front().name);
        break;
    case Form::String:
        for (const std::string_view name : capturesOf(expression.text))
            effects.names.insert(name);
        break;
    case Form::Assign: effects.assigned.push_back(&operands.front()); break;
    case Form::Unary:
        if (expression.text == "&mut")
            effects.borrowed.push_back(&operands.front());
        break;
    case Form::MethodCall:
        effects.methodCalls.push_back(&expression);
        if (const std::string& name = expression.path.segments.front().name; name.ends_with("_mut"))
            effects.borrowed.push_back(&operands.front());
        break;
    case Form::Macro:
        if (const Result<const Expression*> expanded = attempt([&] { return &expand(expression, module); }))
            collect(state, **expanded, module, effects);
        break;
    default: break;
    }
    if (expression.form != Form::Closure && !operands.empty() &&
        std::ranges::any_of(expression.patterns, borrowsMutably))
        effects.borrowed.push_back(&operands.front());
    const bool onlyReads = expression.form == Form::Field || expression.form == Form::Index ||
                           expression.form == Form::Binary || expression.form == Form::Unary ||
                           expression.form == Form::Cast || expression.form == Form::Assign;
    for (const Expression& operand : operands) {
        const bool isReceiver = expression.form == Form::MethodCall && &operand == operands.data();
        if (operand.form == Form::Path && !onlyReads && !isReceiver)
            effects.passed.push_back(&operand);
        collect(state, operand, module, effects);
    }
}

/// The part of a variable that an expression lies in, as far as fields alone tell. Nothing where it cannot change.
std::optional<Reference> placeAround(State& state, const Expression& expression) {
    std::vector<std::string_view> fields;
    const Expression* root = &expression;
    for (; root->form != Form::Path; root = &root->operands.front()) {
        if (root->form == Form::Field)
            fields.emplace_back(root->text);
        else if (root->form == Form::Index || root->form == Form::MethodCall || root->form == Form::Try)
            fields.clear();
        else if (root->form != Form::Unary)
            return std::nullopt;
    }
    const Local* local =
        root->path.segments.size() == 1 ? state.frame->find(root->path.segments.front().name) : nullptr;
    if (local == nullptr)
        return std::nullopt;
    Reference place{local->variable};
    bool isMutable = local->isMutable;
    for (;; fields.pop_back()) {
        isMutable = isMutable || std::holds_alternative<Reference>(place.held());
        const Object* object = place.get().object();
        const Value* field = object != nullptr && !fields.empty() ? object->find(fields.back()) : nullptr;
        if (field == nullptr)
            return isMutable ? std::optional(std::move(place)) : std::nullopt;
        place.steps.push_back(static_cast<std::size_t>(field - object->fields.data()));
    }
}

void forgetPlaces(State& state, std::span<const Expression* const> places, const Value& why) {
    for (const Expression* expression : places) {
        state.step();
        if (expression->form == Form::Tuple || expression->form == Form::Array) {
            for (const Expression& part : expression->operands)
                forgetPlaces(state, std::array{&part}, why);
        } else if (const std::optional<Reference> place = placeAround(state, *expression)) {
            forget(state, *place, why);
        }
    }
}

std::vector<const Expression*> changedReceivers(State& state, const Effects& effects) {
    std::vector<const Expression*> receivers;
    for (const Expression* call : effects.methodCalls) {
        const Expression& receiver = call->operands.front();
        const std::string& name = call->path.segments.front().name;
        // What a method gave is borrowed, or is nobody's.
        if (receiver.form == Form::MethodCall || !mayChangeReceiver(state, name))
            continue;
        const std::optional<Reference> place = placeAround(state, receiver);
        if (place && (place->get().tensor() == nullptr || name == "inplace"))
            receivers.push_back(&receiver);
    }
    return receivers;
}

const Value* passedValue(State& state, const Expression& path) {
    const Local* local = path.path.segments.size() == 1 ? state.frame->find(path.path.segments.front().name) : nullptr;
    return local != nullptr ? local->variable.get() : nullptr;
}

constexpr std::size_t mostParts = 32;

/// A Cell, a Mutex or a OnceLock changes through a shared reference too.
void forgetCells(State& state, const Value& value, const Value& why) {
    const Object* object = value.object();
    const Values* parts = object != nullptr ? &object->fields : value.items();
    // Burn's layers have no cells.
    if (parts != nullptr && (object == nullptr || !isOfLibrary(*object->type) || !object->type->derives("Module"))) {
        state.spend(1 + parts->size() / mostParts);
        for (const Value& part : *parts)
            forgetCells(state, part, why);
    }
    if (!std::holds_alternative<NativePtr>(value.plain()))
        return;
    const std::string_view kind = ownerOf(value);
    // The call has the cell among its operands, and the cell would keep both alive.
    const Value reason = why.unknown() != nullptr ? unknownValue({.why = why.unknown()->why}) : why;
    if (kind == "OnceLock") {
        callMethod(state, {.name = "set", .values = {value.plain(), reason}});
    } else if (kind == "Cell" || kind == "Mutex") {
        const Value got = callMethod(state, {.name = "get_mut", .values = {value.plain()}});
        if (const Reference* content =
                std::get_if<Reference>(kind == "Mutex" && got.is("Ok") ? got.object()->fields.data() : &got))
            forget(state, *content, reason);
    }
}

void forgetWithin(State& state, const Value& value, const Value& why, std::size_t depth) {
    if (const Reference* reference = std::get_if<Reference>(&value)) {
        if (value.native<Closure>() == nullptr)
            return forget(state, *reference, why);
    }
    if (const Closure* closure = value.native<Closure>()) {
        std::set<const Closure*>& forgetting = cached(state.effects).forgetting;
        if (!forgetting.insert(closure).second)
            return;
        const std::shared_ptr<void> done(nullptr, [&](void*) { forgetting.erase(closure); });
        Frame frame{closure->context, closure->captured};
        const Override entered(state.frame, &frame);
        return forgetEffects(state, *closure->code, why);
    }
    const Values* parts = value.object() != nullptr ? &value.object()->fields : value.items();
    for (std::size_t index = 0; depth > 0 && parts != nullptr && index < std::min(parts->size(), mostParts); ++index)
        forgetWithin(state, (*parts)[index], why, depth - 1);
}

}  // namespace

const Effects& effectsOf(State& state, const Expression& expression) {
    auto& known = cached(state.effects).ofExpressions;
    if (const auto found = known.find(&expression); found != known.end())
        return found->second;
    Effects effects;
    collect(state, expression, *state.context().module, effects);
    return known.emplace(&expression, std::move(effects)).first->second;
}

std::vector<std::string_view> capturesOf(std::string_view format) {
    std::vector<std::string_view> names;
    bool isInside = false;
    for (std::size_t index = 0; index < format.size();) {
        std::size_t end = index;
        while (end < format.size() && isWordCharacter(format[end]))
            ++end;
        if (end == index) {
            isInside = format[index] == '{' ? !isInside : isInside && format[index] != '}';
            ++index;
            continue;
        }
        const bool isName = isInside && (format[index - 1] == '{' || format.substr(end, 1) == "$");
        while (index < end && isDigit(format[index]))
            ++index;
        if (isName && index < end)
            names.push_back(format.substr(index, end - index));
        index = end;
    }
    return names;
}

bool mayChangeReceiver(State& state, std::string_view method) {
    auto& methods = cached(state.effects).methods;
    if (!methods) {
        methods.emplace();
        for (const Item* item : state.project.items()) {
            for (const auto& member : item->members)
                (*methods)[member->name] |= changesSelf(*member);
        }
    }
    const auto own = methods->find(method);
    if (state.library.hasChangingMethod(method) || (own != methods->end() && own->second))
        return true;
    return own == methods->end() && !state.library.hasMethod(method) && !method.starts_with("with_") &&
           !isOneOf(method, {"clone", "into", "save", "elapsed", "display"});
}

bool mayChangeAnything(State& state, const Expression& expression) {
    const Effects& effects = effectsOf(state, expression);
    const auto mayChange = [&](const Expression* path) {
        const Value* value = passedValue(state, *path);
        return value != nullptr && (std::holds_alternative<Reference>(*value) || value->native<Closure>() != nullptr);
    };
    return !effects.assigned.empty() || !effects.borrowed.empty() || !changedReceivers(state, effects).empty() ||
           std::ranges::any_of(effects.passed, mayChange);
}

void forget(State& state, const Reference& place, const Value& why) {
    const Value& old = place.get();
    if (old.native<Closure>() != nullptr)
        return forgetThrough(state, Value(old), why);
    if (why.unknown() == nullptr || (old.unknown() != nullptr && !isSettleable(*old.unknown())))
        return;
    KnownType type = typeOfValue(state, old);
    if (type.name == "Vec")
        type.number.reset();
    Value unknown = unknownFrom(state, {why}, std::move(type));
    place.change() = std::move(unknown);
}

void forgetThrough(State& state, const Value& value, const Value& why) {
    forgetCells(state, Value(value.plain()), why);
    forgetWithin(state, value, why, 2);
}

void forgetAssigned(State& state, const Expression& expression, const Value& why) {
    forgetPlaces(state, effectsOf(state, expression).assigned, why);
}

void forgetBorrowed(State& state, const Expression& expression, const Value& why) {
    forgetPlaces(state, effectsOf(state, expression).borrowed, why);
}

void forgetEffects(State& state, const Expression& expression, const Value& why) {
    const Effects& effects = effectsOf(state, expression);
    for (const std::string_view name : effects.names) {
        if (const Local* local = state.frame->find(name))
            forgetCells(state, Value(*local->variable), why);
    }
    forgetPlaces(state, changedReceivers(state, effects), why);
    forgetPlaces(state, effects.assigned, why);
    forgetPlaces(state, effects.borrowed, why);
    for (const Expression* path : effects.passed) {
        if (const Value* value = passedValue(state, *path))
            forgetThrough(state, Value(*value), why);
    }
}

}  // namespace ember::rust::language
