#include "core/frontends/rust/language/patterns.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/doubts.h"
#include "core/frontends/rust/language/evaluation.h"
#include "core/frontends/rust/language/names.h"
#include "core/frontends/rust/language/objects.h"
#include "core/frontends/rust/language/places.h"
#include "core/frontends/rust/language/types.h"
#include "core/frontends/rust/language/unknowns.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust::language {
namespace {

using Kind = Pattern::Form;

bool hasMutableReference(const Pattern& pattern) {
    return (pattern.isReference && pattern.isMutable) || std::ranges::any_of(pattern.parts, hasMutableReference);
}

bool isRest(const Pattern& pattern) {
    return pattern.form == Kind::Rest ||
           (pattern.form == Kind::Name && !pattern.parts.empty() && isRest(pattern.parts.front()));
}

bool isFalse(const Value& condition) {
    return condition.flag() != nullptr && !*condition.flag();
}

void declare(State& state, const Pattern& pattern, Value value, const Type* written = nullptr) {
    state.frame->locals.push_back(
        {pattern.name, std::make_shared<Value>(std::move(value)), pattern.isMutable && !pattern.isReference, written});
}

class Matcher {
public:
    explicit Matcher(State& state) : m_state(state) {}

    Value match(const Pattern& pattern, const Scrutinee& given) {
        m_state.step();
        const Value& value = given.value;
        switch (pattern.form) {
        case Kind::Wildcard:
        case Kind::Rest: return true;
        case Kind::Name: return name(pattern, given);
        case Kind::Literal: return compareValues(m_state, "==", value, evaluate(m_state, pattern.values.front()));
        case Kind::Range: return range(pattern.values.front(), value);
        case Kind::Reference: return match(pattern.parts.front(), {value, std::holds_alternative<Reference>(value)});
        case Kind::Tuple:
        case Kind::Slice: return sequence(pattern, given);
        case Kind::Path: return path(pattern, pattern.path, given);
        case Kind::TupleStruct:
        case Kind::Struct: return object(pattern, pattern.path, given);
        case Kind::Or: return alternatives(pattern, given);
        }
        return false;
    }

private:
    /// Through a `&mut`, a part is one too.
    static Scrutinee partOf(const Scrutinee& whole, std::size_t index) {
        const Value& value = whole.value;
        const Value& part = (value.object() != nullptr ? value.object()->fields : *value.items()).at(index);
        const Reference* reference = std::get_if<Reference>(&value);
        if (reference == nullptr || std::holds_alternative<Reference>(part))
            return {part};
        Reference inner = innermost(*reference);
        inner.steps.push_back(index);
        return {std::move(inner), whole.isLent};
    }

    /// Adds a part's outcome, and says whether the match may still succeed.
    bool also(Value& condition, const Pattern& pattern, const Scrutinee& part) {
        const Value outcome = match(pattern, part);
        if (outcome.flag() == nullptr || !*outcome.flag())
            condition = combined(m_state, "&&", condition, outcome);
        return !isFalse(condition);
    }

    Value name(const Pattern& pattern, const Scrutinee& given) {
        if (isUpper(pattern.name.front()) && pattern.parts.empty() && !pattern.isMutable && !pattern.isReference) {
            const Path& named = pathOfName(m_state, pattern);
            const Name& meaning = lookUp(m_state, named, m_state.context(), Namespace::Values);
            const Item* item = meaning.item;
            const bool isUnit = item != nullptr && item->form == Item::Form::Struct && item->fields.empty();
            const bool isImported = meaning.text != pattern.name;
            if (isUnit || (item != nullptr && (item->form == Item::Form::Constant || !meaning.rest.empty())) ||
                (item == nullptr && isImported))
                return path(pattern, named, given);
            // A variant of another crate's enum, from a `use …::*`.
            if (item == nullptr && given.value.unknown() != nullptr && std::ranges::any_of(pattern.name, isLower))
                return given.value.plain();
        }
        const bool keepsReference = pattern.isReference ? pattern.isMutable : !given.isLent;
        declare(m_state, pattern, keepsReference ? given.value : given.value.plain());
        return pattern.parts.empty() ? Value(true) : match(pattern.parts.front(), given);
    }

    Value range(const Expression& bounds, const Value& value) {
        Value condition = true;
        if (!bounds.operands[0].isAbsent())
            condition = compareValues(m_state, ">=", value, evaluate(m_state, bounds.operands[0]));
        if (bounds.operands[1].isAbsent())
            return condition;
        const Value end = evaluate(m_state, bounds.operands[1]);
        return combined(m_state, "&&", condition,
                        compareValues(m_state, bounds.text == "..=" ? "<=" : "<", value, end));
    }

    Value path(const Pattern& pattern, const Path& named, const Scrutinee& given) {
        if (constructorOf(m_state, named, Namespace::Values))
            return object(pattern, named, given);
        return compareValues(m_state, "==", given.value, evaluatePath(m_state, named, {}));
    }

    /// The position among `count` parts that the pattern's part at `index` stands for, unless it is the `..`.
    static std::size_t positionOf(const Pattern& pattern, std::size_t index, std::size_t count) {
        const bool isAfterRest = std::ranges::any_of(std::span(pattern.parts).first(index), isRest);
        return isAfterRest ? count - (pattern.parts.size() - index) : index;
    }

    static bool takes(const Pattern& pattern, std::size_t count) {
        return std::ranges::any_of(pattern.parts, isRest) ? count + 1 >= pattern.parts.size()
                                                          : count == pattern.parts.size();
    }

    Value sequence(const Pattern& pattern, const Scrutinee& given) {
        const Value& value = given.value;
        if (value.unknown() != nullptr)
            return unknownSequence(pattern, value.plain());
        if (pattern.form == Kind::Tuple && std::holds_alternative<std::monostate>(value.plain()))
            return true;
        if (value.items() == nullptr && pattern.form == Kind::Slice && value.tensor() == nullptr)
            return sequence(pattern, {listValue(m_state.interpreter.elements(value))});
        if (value.items() == nullptr)
            m_state.refuse("this pattern does not take " + value.describe());
        const std::size_t count = value.items()->size();
        if (!takes(pattern, count))
            return false;
        Value condition = true;
        for (std::size_t index = 0; index < pattern.parts.size(); ++index) {
            const Pattern& part = pattern.parts[index];
            if (!isRest(part) && !also(condition, part, partOf(given, positionOf(pattern, index, count))))
                break;
            if (isRest(part) && part.form == Kind::Name)
                declare(m_state, part, restOf(given, index, count + 1 - pattern.parts.size()));
        }
        return condition;
    }

    Value restOf(const Scrutinee& given, std::size_t first, std::size_t count) {
        const Value bounds = libraryObject(
            m_state, "Range", {},
            {integerValue(static_cast<std::int64_t>(first)), integerValue(static_cast<std::int64_t>(first + count))});
        const bool isBorrowed = std::holds_alternative<Reference>(given.value) && !given.isLent;
        return callMethod(m_state, {.name = isBorrowed ? "index_mut" : "index", .values = {given.value, bounds}});
    }

    Value unknownSequence(const Pattern& pattern, const Value& value) {
        const KnownType& type = value.unknown()->type;
        const bool hasLength =
            pattern.form == Kind::Tuple || type.number || (pattern.parts.size() == 1 && isRest(pattern.parts.front()));
        Value condition = hasLength ? Value(true) : value;
        for (std::size_t index = 0; index < pattern.parts.size(); ++index) {
            const std::size_t position =
                pattern.form == Kind::Tuple ? positionOf(pattern, index, type.arguments.size()) : 0;
            const KnownType part = isRest(pattern.parts[index]) ? KnownType() : type.argument(position);
            also(condition, pattern.parts[index], {unknownFrom(m_state, {value}, part)});
        }
        return condition;
    }

    /// The index of the field that the pattern's part stands for.
    std::size_t fieldOf(const Pattern& pattern, std::size_t index, const std::vector<Field>& fields) const {
        if (pattern.form != Kind::Struct)
            return positionOf(pattern, index, fields.size());
        return static_cast<std::size_t>(std::ranges::find(fields, pattern.names.at(index), &Field::name) -
                                        fields.begin());
    }

    Value object(const Pattern& pattern, const Path& named, const Scrutinee& given) {
        const std::optional<Constructor> constructor =
            constructorOf(m_state, named, pattern.form == Kind::Struct ? Namespace::Types : Namespace::Values);
        if (const Value* hoped = hopedFor(given.value);
            hoped != nullptr && constructor && hoped->object()->variant == constructor->variant)
            return combined(m_state, "&&", given.value.plain(), this->object(pattern, named, {*hoped}));
        const Object* object = given.value.object();
        if (!constructor || object == nullptr || object->type != constructor->type.item)
            return unknownObject(pattern, named, constructor, given.value.plain());
        if (object->variant != constructor->variant)
            return false;
        const std::size_t count = object->fields.size();
        Value condition = true;
        for (std::size_t index = 0; index < pattern.parts.size() && !isFalse(condition); ++index) {
            if (pattern.parts[index].form == Kind::Rest)
                continue;
            const std::size_t field = fieldOf(pattern, index, constructor->fields());
            also(condition, pattern.parts[index],
                 field < count
                     ? partOf(given, field)
                     : Scrutinee{unknownOf(m_state, fmt::format("this field of {} is not known", named.text()))});
        }
        return condition;
    }

    Value unknownObject(const Pattern& pattern, const Path& named, const std::optional<Constructor>& constructor,
                        const Value& given) {
        const Value value =
            given.unknown() != nullptr
                ? given
                : unknownOf(m_state, fmt::format("whether {} is a {} is not known", given.describe(), named.text()));
        KnownType type;
        if (constructor) {
            type = constructor->type;
            // The type of `foreign()?` may be noted as a Result where it is an Option.
            if (type.item == value.unknown()->type.item || type.name == "Option" || type.name == "Result")
                refine(type, {type.name, type.item, value.unknown()->type.arguments});
        }
        const bool isCertain =
            constructor ? type.item->variants.size() <= 1 : pattern.form == Kind::Struct && named.segments.size() == 1;
        Value condition = isCertain ? Value(true) : value;
        for (std::size_t index = 0; index < pattern.parts.size(); ++index) {
            if (pattern.parts[index].form == Kind::Rest)
                continue;
            KnownType part;
            if (const std::size_t field = constructor ? fieldOf(pattern, index, constructor->fields()) : 0;
                constructor && field < constructor->fields().size())
                part = typeOfField(m_state, type, constructor->fields()[field]);
            also(condition, pattern.parts[index], {unknownFrom(m_state, {value}, std::move(part))});
        }
        return condition;
    }

    Value alternatives(const Pattern& pattern, const Scrutinee& given) {
        std::vector<Local>& locals = m_state.frame->locals;
        const std::size_t count = locals.size();
        Value undecided = false;
        Value condition = false;
        for (const Pattern& part : pattern.parts) {
            const Value outcome = match(part, given);
            if (outcome.flag() != nullptr && *outcome.flag() && isFalse(condition))
                return true;
            locals.resize(count);
            undecided = outcome.flag() == nullptr ? outcome : undecided;
            condition = combined(m_state, "||", condition, outcome);
        }
        if (!isFalse(condition))
            bindAll(m_state, pattern, unknownFrom(m_state, {undecided}));
        return condition;
    }

    State& m_state;
};

}  // namespace

Scrutinee evaluateScrutinee(State& state, const Expression& expression, std::span<const Pattern> patterns,
                            const KnownType& expected) {
    if (std::ranges::none_of(patterns, hasMutableReference))
        return {evaluate(state, expression, expected)};
    const Place place = locate(state, expression, expected);
    const bool isLent = !std::holds_alternative<Reference>(place.held());
    return {borrow(place), isLent};
}

Value matchPattern(State& state, const Pattern& pattern, const Scrutinee& scrutinee) {
    return Matcher(state).match(pattern, scrutinee);
}

void bindPattern(State& state, const Pattern& pattern, Value value, const Type* written) {
    if (pattern.form == Kind::Name && pattern.parts.empty()) {
        declare(state, pattern, std::move(value), written);
        return;
    }
    const Scrutinee scrutinee{std::move(value)};
    if (isFalse(matchPattern(state, pattern, scrutinee)))
        state.refuse("this pattern does not take " + scrutinee.value.describe());
}

void bindAll(State& state, const Pattern& pattern, const Value& value, bool isMutable) {
    if (pattern.form == Kind::Name && !(pattern.name == "None" && pattern.parts.empty())) {
        declare(state, pattern, value);
        state.frame->locals.back().isMutable |= isMutable;
    }
    for (const Pattern& part : std::span(pattern.parts).first(pattern.form == Kind::Or ? 1 : pattern.parts.size()))
        bindAll(state, part, value, isMutable);
}

KnownType typeOfPattern(const Pattern& pattern) {
    if ((pattern.form != Kind::Slice && pattern.form != Kind::Tuple) || std::ranges::any_of(pattern.parts, isRest))
        return {};
    if (pattern.form == Kind::Slice)
        return {"[]", nullptr, {{}}, std::ssize(pattern.parts)};
    KnownType type{"()"};
    for (const Pattern& part : pattern.parts)
        type.arguments.push_back(typeOfPattern(part));
    return type;
}

}  // namespace ember::rust::language
