#pragma once

#include "core/base/limits.h"
#include "core/frontends/rust/language/interpreter.h"

#include <span>

// What the parts of Rust's standard library share.

namespace ember::rust::standard {

inline constexpr Limit mostItems{"items in a Vec of the Rust source", std::uint64_t{1} << 23};
inline constexpr Limit mostText{"bytes in a String of the Rust source", std::uint64_t{1} << 16};

inline constexpr unsigned changes = Builtin::Changes;
inline constexpr unsigned takesUnknown = Builtin::TakesUnknown;

/// Lists builtins. Owners and names are literals, with spaces between several that share the code.
class Table {
public:
    Table(Builtins& builtins, std::string_view owners) : m_builtins(builtins), m_owners(owners) {}
    void add(std::string_view names, Value (*run)(Invocation&), unsigned traits = Builtin::None) const;

private:
    Builtins& m_builtins;
    std::string_view m_owners;
};

void addAdapters(Builtins& builtins);
void addCells(Builtins& builtins);
void addComparisons(Builtins& builtins);
void addConsumers(Builtins& builtins);
void addConversions(Builtins& builtins);
void addIntegers(Builtins& builtins);
void addFormatting(Builtins& builtins);
void addMaps(Builtins& builtins);
void addReals(Builtins& builtins);
void addSlices(Builtins& builtins);
void addSources(Builtins& builtins);
void addStrings(Builtins& builtins);
void addVectors(Builtins& builtins);

/// The real program would stop here.
[[noreturn]] void panic(const std::string& cause);
/// Throws Undecided for an Unknown or a Size, and else fails.
[[noreturn]] void refuse(Interpreter& interpreter, const Value& value, std::string_view wanted);

Value some(Interpreter& interpreter, Value value);
Value none(Interpreter& interpreter);
Value optionOf(Interpreter& interpreter, std::optional<Value> value);
Value ok(Interpreter& interpreter, Value value);
Value err(Interpreter& interpreter, Value value);
/// What a Some or an Ok holds; nothing for a None or an Err.
std::optional<Value> payloadOf(Interpreter& interpreter, const Value& value);
/// Whether it is an object of this type of our library.
bool isStandard(const Value& value, std::string_view type);

/// The first argument. It fails where there is none, and keeps a `&mut`.
const Value& receiver(const Invocation& call);
/// An argument that is stored or handed on, so that a `&mut` stays one.
const Value& passed(const Invocation& call, std::size_t index);
/// A length or a position.
std::size_t countOf(Interpreter& interpreter, const Value& value);
Value countValue(std::size_t count);
/// The type after `name::`, or else the expected one.
const KnownType& resultType(const Invocation& call);
/// The value as a `&mut`: itself where it is one, and else a new variable.
Reference referenceTo(const Value& value);
Reference partOf(Reference whole, std::size_t index);
/// Gives what the place held before.
Value replaceAt(const Reference& place, Value value);
/// Notes that the sequence at `whole` is about to hold these items.
void deepen(const Reference& whole, std::span<const Value> items);

/// A part of a sequence that is borrowed as `&mut`. One that is only read is a copy.
struct Slice final : Native {
    Reference whole;
    std::size_t begin = 0;
    std::size_t end = 0;

    std::string_view typeName() const override { return "SliceMut"; }
    std::size_t size() const { return end - begin; }
    Value part(std::size_t from, std::size_t to) const;
    Reference at(std::size_t index) const { return partOf(whole, begin + index); }
};
/// Of a Slice, or of `&mut` of a sequence.
Slice sliceOf(Interpreter& interpreter, const Value& value);

/// The items of a sequence or a Slice. They stay as they are while other code runs.
struct Items : std::span<const Value> {
    std::shared_ptr<const Values> owner;
};
Items itemsOf(Interpreter& interpreter, const Value& value);
/// Unshares a sequence. No Rust code may run while the result is in use.
Values& itemsToChange(Interpreter& interpreter, Value& sequence);
/// Counts the work and the memory of `count` more items, after `present` ones.
void allocate(Interpreter& interpreter, std::size_t count, std::size_t present = 0);
Value copyOf(Interpreter& interpreter, std::span<const Value> items);
/// Where a range begins and ends in something of this length. Nothing where it does not lie within.
std::optional<std::pair<std::size_t, std::size_t>> boundsOf(Interpreter& interpreter, const Value& range,
                                                            std::size_t length);
/// The same, but panics.
std::pair<std::size_t, std::size_t> boundsWithin(Interpreter& interpreter, const Value& range, std::size_t length);

/// As `clone()`: the value itself, but with new cells, unless an Rc or an Arc shares them.
Value cloned(Interpreter& interpreter, const Value& value);
Value defaultValue(Interpreter& interpreter, const KnownType& type);

/// As `partial_cmp`: below, at or above zero. Nothing for a NaN.
std::optional<int> compare(Interpreter& interpreter, const Value& left, const Value& right);
/// As `cmp`.
int order(Interpreter& interpreter, const Value& left, const Value& right);
/// An order for the keys of a hash map, which need have none of their own.
int orderOfKeys(Interpreter& interpreter, const Value& left, const Value& right);
bool areEqual(Interpreter& interpreter, const Value& left, const Value& right);
int signOf(Interpreter& interpreter, const Value& ordering);
Value orderingOf(Interpreter& interpreter, int sign);
/// As `max` or `min`, also of sizes and Unknowns.
Value extreme(Interpreter& interpreter, const Value& left, const Value& right, bool isMax);

/// The name with a static lifetime; empty for a type that is no integer.
std::string_view integerType(std::string_view name);
bool fitsIn(std::int64_t value, std::string_view type);
bool isRealName(std::string_view name);
Value realValue(double value, bool isSingle);

Value textValue(Interpreter& interpreter, std::string text);
/// A string, or a character in UTF-8.
std::string textOf(Interpreter& interpreter, const Value& value);

}  // namespace ember::rust::standard
