#include "core/frontends/rust/language/unknowns.h"

#include "core/frontends/rust/language/types.h"

#include <algorithm>

namespace ember::rust::language {
namespace {

/// An Unknown or a failure takes about as long as this many steps.
constexpr std::uint64_t costOfUnknown = 4;
constexpr std::uint64_t costOfFailure = 100;

Value finished(State& state, Unknown unknown) {
    state.spend(costOfUnknown);
    if (std::optional<Value> replaced = replacementOf(state, unknown.type))
        return std::move(*replaced);
    return unknownValue(std::move(unknown));
}

bool isIdentical(const Value& one, const Value& other) {
    if (one.index() != other.index())
        return false;
    if (const Reference* reference = std::get_if<Reference>(&one))
        return reference->variable == std::get<Reference>(other).variable &&
               reference->steps == std::get<Reference>(other).steps;
    if (one.integer() != nullptr)
        return one.integer()->value == other.integer()->value;
    if (one.real() != nullptr)
        return one.real()->value == other.real()->value;
    if (one.flag() != nullptr)
        return *one.flag() == *other.flag();
    if (one.text() != nullptr)
        return *one.text() == *other.text();
    return one.items() == other.items() && one.object() == other.object() && one.tensor() == other.tensor() &&
           one.size() == other.size() && one.unknown() == other.unknown() &&
           one.native<Native>() == other.native<Native>();
}

Values mergedParts(State& state, const Values& one, const Values& other) {
    Values parts;
    for (std::size_t index = 0; index < one.size(); ++index)
        parts.push_back(merged(state, one[index], other[index]));
    return parts;
}

}  // namespace

Value unknownOf(State& state, std::string cause, KnownType type, Values operands) {
    Error why = state.blamed({.code = ErrorCode::Unsupported, .cause = std::move(cause)});
    return finished(state, {.why = std::move(why), .type = std::move(type), .operands = std::move(operands)});
}

Value unknownFrom(State& state, Values operands, KnownType type, std::string_view sign) {
    // What nobody can settle says most about why the result is not known.
    const auto rank = [](const Value& operand) {
        const Unknown* open = operand.unknown();
        return open == nullptr ? 0 : isIrrelevant(*open) ? 1 : open->size != nullptr ? 2 : isSettleable(*open) ? 3 : 4;
    };
    Unknown unknown{.type = std::move(type), .sign = std::string(sign)};
    const auto source = std::ranges::max_element(operands, {}, rank);
    const auto size = std::ranges::find_if(operands, [](const Value& operand) { return operand.size() != nullptr; });
    if (source != operands.end() && source->unknown() != nullptr) {
        unknown.why = source->unknown()->why;
        unknown.size = source->unknown()->size;
    } else if (size != operands.end()) {
        unknown.why = state.blamed({.code = ErrorCode::Unsupported, .cause = "this depends on " + size->describe()});
        unknown.size = std::get<std::shared_ptr<const Size>>(size->plain());
    } else {
        unknown.why = state.blamed({.code = ErrorCode::Unsupported, .cause = "this cannot be followed"});
    }
    unknown.operands = std::move(operands);
    return finished(state, std::move(unknown));
}

std::optional<Value> replacementOf(State& state, const KnownType& type) {
    if (!state.isExploring() || !state.observer.replace || type.item == nullptr ||
        type.item->form != Item::Form::Struct || isOfLibrary(*type.item))
        return std::nullopt;
    return state.observer.replace(*type.item);
}

bool isIrrelevant(const Unknown& unknown) {
    return unknown.type.name == "Device" || unknown.type.name == "Default";
}

bool isSettleable(const Unknown& unknown) {
    return !unknown.name.empty() || unknown.why.option == Option::Setting;
}

Value merged(State& state, const Value& one, const Value& other) {
    state.step();
    if (isIdentical(one, other))
        return one;
    if (one.items() != nullptr && other.items() != nullptr && one.items()->size() == other.items()->size()) {
        Values parts = mergedParts(state, *one.items(), *other.items());
        return std::get<Sequence>(one.plain()).isTuple ? tupleValue(std::move(parts)) : listValue(std::move(parts));
    }
    const Object* first = one.object();
    const Object* second = other.object();
    if (first != nullptr && second != nullptr && first->type == second->type && first->variant == second->variant &&
        first->fields.size() == second->fields.size()) {
        Object object = *first;
        object.fields = mergedParts(state, first->fields, second->fields);
        return objectValue(std::move(object));
    }
    KnownType type = typeOfValue(state, one);
    const KnownType otherType = typeOfValue(state, other);
    refine(type, otherType);
    if (type.name == "Vec")
        type.number.reset();
    if (type.item != otherType.item && otherType.isKnown())
        type = {};
    return unknownOf(state, "this depends on a branch that the source does not settle", std::move(type), {one, other});
}

void joinWith(State& state, Journal::Mark mark) {
    state.journal.join(mark, [&](const Value& now, const Value& then) { return merged(state, now, then); });
}

std::optional<Value> setbackOf(State& state, const std::function<void()>& work) {
    Unknown unknown;
    try {
        work();
        return std::nullopt;
    } catch (const Failure& failure) {
        const ErrorCode code = failure.error().code;
        if (code == ErrorCode::Cancelled || (code == ErrorCode::LimitExceeded && !state.isExploring()))
            throw;
        unknown.why = state.blamed(failure.error());
    } catch (const Undecided& undecided) {
        unknown.operands = {undecided.value};
        const Unknown* open = undecided.value.unknown();
        unknown.why = open != nullptr ? open->why
                                      : state.blamed({.code = ErrorCode::Unsupported,
                                                      .cause = "this depends on " + undecided.value.describe()});
    }
    state.jump = {};
    state.step(costOfFailure);
    return unknownValue(std::move(unknown));
}

Value standInFor(State& state, const Value& unknown, std::span<const Value> values) {
    if (state.mode != Mode::Sketching || unknown.unknown() == nullptr)
        return unknown;
    const KnownType& type = unknown.unknown()->type;
    for (const Value& value : type.isKnown() && type.name != "Tensor" ? values.first(0) : values) {
        if (value.tensor() != nullptr)
            return tensorValue(state.tracer.standIn(value.tensor()->traced, unknown.unknown()->why));
    }
    return unknown;
}

}  // namespace ember::rust::language
