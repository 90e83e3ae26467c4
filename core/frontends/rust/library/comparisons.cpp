#include "core/frontends/rust/library/support.h"

#include <algorithm>
#include <cmath>

namespace ember::rust::standard {
namespace {

template <typename T>
int threeWay(const T& left, const T& right) {
    return static_cast<int>(right < left) - static_cast<int>(left < right);
}

struct Comparison {
    Interpreter& interpreter;
    /// The trait that a type of the project must derive for its fields to decide.
    std::string_view derived;

    std::optional<int> ofValues(const Value& left, const Value& right, std::size_t depth) const {
        limits::nesting.check(depth);
        interpreter.spend(1);
        if (left.integer() != nullptr && right.integer() != nullptr)
            return threeWay(left.integer()->value, right.integer()->value);
        if (left.real() != nullptr && right.real() != nullptr)
            return ofReals(*left.real(), *right.real());
        if (left.flag() != nullptr && right.flag() != nullptr)
            return threeWay(*left.flag(), *right.flag());
        if (left.text() != nullptr && right.text() != nullptr) {
            interpreter.spend(left.text()->size() / 64);
            return threeWay(*left.text(), *right.text());
        }
        if (left.items() != nullptr && right.items() != nullptr)
            return ofLists(itemsOf(interpreter, left), itemsOf(interpreter, right), depth);
        if (left.object() != nullptr && right.object() != nullptr && left.object()->type == right.object()->type)
            return ofObjects(std::get<ObjectPtr>(left.plain()), std::get<ObjectPtr>(right.plain()), depth);
        if (std::holds_alternative<std::monostate>(left.plain()))
            return 0;
        if (left.size() != nullptr || right.size() != nullptr) {
            if (interpreter.flag(interpreter.apply("==", left, right)))
                return 0;
            return interpreter.flag(interpreter.apply("<", left, right)) ? -1 : 1;
        }
        refuse(interpreter, right.unknown() != nullptr ? right : left, "a value that can be compared");
    }

    static std::optional<int> ofReals(Real left, Real right) {
        if (std::isnan(left.value) || std::isnan(right.value))
            return std::nullopt;
        if (left.isSingle || right.isSingle)
            return threeWay(static_cast<float>(left.value), static_cast<float>(right.value));
        return threeWay(left.value, right.value);
    }

    std::optional<int> ofLists(std::span<const Value> left, std::span<const Value> right, std::size_t depth) const {
        for (std::size_t index = 0; index < std::min(left.size(), right.size()); ++index) {
            if (const std::optional<int> sign = ofValues(left[index], right[index], depth + 1); sign != 0)
                return sign;
        }
        return threeWay(left.size(), right.size());
    }

    // The pointers are copies, since the project's own `cmp` may run meanwhile.
    // NOLINTNEXTLINE(performance-unnecessary-value-param)
    std::optional<int> ofObjects(ObjectPtr left, ObjectPtr right, std::size_t depth) const {
        const Item& type = *left->type;
        if (isStandard(left, "Reverse"))
            return ofLists(right->fields, left->fields, depth);
        if (!type.where.file->isLibrary() && !type.derives(derived))
            return byOwnMethod(left, right);
        if (left->variant == right->variant)
            return ofLists(left->fields, right->fields, depth);
        if (derived != "PartialEq" &&
            std::ranges::any_of(type.variants, [](const Variant& variant) { return !variant.discriminant.isAbsent(); }))
            fail(ErrorCode::Unsupported, "ordering an enum with explicit discriminants is not supported");
        return threeWay(left->variant, right->variant);
    }

    std::optional<int> byOwnMethod(const Value& left, const Value& right) const {
        if (derived == "PartialEq")
            fail(ErrorCode::Unsupported, "a key of a hash map must derive PartialEq");
        if (derived == "Ord")
            return signOf(interpreter, interpreter.callMethod("cmp", {left, right}));
        const std::optional<Value> ordering =
            payloadOf(interpreter, interpreter.callMethod("partial_cmp", {left, right}));
        return ordering ? std::optional(signOf(interpreter, *ordering)) : std::nullopt;
    }
};

int certain(std::optional<int> sign) {
    if (!sign)
        fail(ErrorCode::Unsupported, "NaN has no place in an order");
    return *sign;
}

/// A type's own method would have been found first, so one that derives none has none.
void expectDerived(const Invocation& call, std::string_view trait) {
    const Object* object = call[0].object();
    if (object != nullptr && !object->type->where.file->isLibrary() && !object->type->derives(trait))
        refuse(call.interpreter, call[0], "a value that can be compared");
}

Value extremeOfSizes(Interpreter& interpreter, const Value& left, const Value& right, bool isMax) {
    const auto traced = [&](const Value& value) {
        return value.size() != nullptr ? value.size()->traced : tracedInteger(interpreter.integer(value));
    };
    return sizeValue(interpreter.tracer().sign(isMax ? "max" : "min", traced(left), traced(right)));
}

Value minOrMax(Invocation& call) {
    return call.interpreter.settled(extreme(call.interpreter, call[0], call[1], call.name == "max"), call.owner);
}

Value clamp(Invocation& call) {
    Interpreter& interpreter = call.interpreter;
    if (call[1].size() == nullptr && call[2].size() == nullptr &&
        compare(interpreter, call[1], call[2]).value_or(1) > 0)
        panic("the least value of `clamp` is above its greatest");
    if (call[0].real() != nullptr && std::isnan(call[0].real()->value))
        return call[0];
    return extreme(interpreter, extreme(interpreter, call[0], call[1], true), call[2], false);
}

Value compareBySign(Invocation& call) {
    static const std::map<std::string_view, std::string_view> signs = {
        {"eq", "=="}, {"ne", "!="}, {"lt", "<"},  {"le", "<="}, {"gt", ">"}, {"ge", ">="},
        {"add", "+"}, {"sub", "-"}, {"mul", "*"}, {"div", "/"}, {"rem", "%"}};
    return call.interpreter.apply(signs.at(call.name), call[0], call[1]);
}

Value arithmetic(Invocation& call) {
    // A sign with any other right side is that side's to carry out.
    const Value& right = call[1];
    if (right.tensor() != nullptr || right.object() != nullptr)
        refuse(call.interpreter, right, "a number");
    return compareBySign(call);
}

}  // namespace

std::optional<int> compare(Interpreter& interpreter, const Value& left, const Value& right) {
    return Comparison{interpreter, "PartialOrd"}.ofValues(left, right, 0);
}

int order(Interpreter& interpreter, const Value& left, const Value& right) {
    return certain(Comparison{interpreter, "Ord"}.ofValues(left, right, 0));
}

int orderOfKeys(Interpreter& interpreter, const Value& left, const Value& right) {
    return certain(Comparison{interpreter, "PartialEq"}.ofValues(left, right, 0));
}

bool areEqual(Interpreter& interpreter, const Value& left, const Value& right) {
    interpreter.spend(1);
    return interpreter.flag(interpreter.apply("==", left, right));
}

int signOf(Interpreter& interpreter, const Value& ordering) {
    if (!isStandard(ordering, "Ordering"))
        refuse(interpreter, ordering, "an Ordering");
    return static_cast<int>(ordering.is("Greater")) - static_cast<int>(ordering.is("Less"));
}

Value orderingOf(Interpreter& interpreter, int sign) {
    return interpreter.make("Ordering", sign == 0 ? "Equal" : sign < 0 ? "Less" : "Greater", {});
}

Value extreme(Interpreter& interpreter, const Value& left, const Value& right, bool isMax) {
    for (const Value* side : {&left, &right}) {
        if (const Unknown* open = side->unknown())
            return unknownValue({.why = open->why, .type = open->type, .operands = {left.plain(), right.plain()}});
    }
    if (left.size() != nullptr || right.size() != nullptr)
        return extremeOfSizes(interpreter, left, right, isMax);
    if (left.real() != nullptr && right.real() != nullptr) {
        const double one = left.real()->value;
        const double other = right.real()->value;
        if (left.real()->isLiteral && right.real()->isLiteral)
            return (one < other) == isMax ? right : left;
        return realValue(isMax ? std::fmax(one, other) : std::fmin(one, other),
                         left.real()->isSingle || right.real()->isSingle);
    }
    const Value& result = (order(interpreter, left, right) <= 0) == isMax ? right : left;
    if (result.integer() == nullptr || !result.integer()->type.empty())
        return result;
    return Integer{result.integer()->value, std::max(left.integer()->type, right.integer()->type)};
}

void addComparisons(Builtins& builtins) {
    Table(builtins, "Integer Real String bool Vec Option cmp Ord").add("min max", minOrMax);
    Table(builtins, "Integer Real Ord").add("clamp", clamp);
    Table(builtins, "* Ord").add("cmp", [](Invocation& call) {
        expectDerived(call, "Ord");
        return orderingOf(call.interpreter, order(call.interpreter, call[0], call[1]));
    });
    Table(builtins, "* PartialOrd").add("partial_cmp", [](Invocation& call) {
        expectDerived(call, "PartialOrd");
        const std::optional<int> sign = compare(call.interpreter, call[0], call[1]);
        return sign ? some(call.interpreter, orderingOf(call.interpreter, *sign)) : none(call.interpreter);
    });
    Table(builtins, "Integer Real").add("add sub mul div rem", arithmetic);
    Table(builtins, "Integer Real String bool").add("eq ne lt le gt ge", compareBySign);
}

}  // namespace ember::rust::standard
