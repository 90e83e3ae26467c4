#pragma once

#include "core/frontends/rust/tensors/traced.h"
#include "core/rust/syntax.h"

#include <map>
#include <variant>

// What Rust code computes with. A Value is copied as a whole, and shares its parts until one side changes them. So
// `clone()`, a move, `&x`, a Box, an Rc and an Arc are all the value itself, and only `&mut` is a reference.

namespace ember::rust {

class Interpreter;
struct Value;
using Values = std::vector<Value>;

/// A type with its names resolved and its aliases and generic parameters put in, as far as they are known. References,
/// Box, Rc and Arc are left out.
struct KnownType {
    /// "usize", "Vec", "Tensor", "Model"; "()" for a tuple; "[]" for an array or a slice; "const" for a const argument.
    /// Empty where nothing is known.
    std::string name;
    const Item* item = nullptr;  ///< A struct or an enum of the project or of our library.
    /// Without backends: `Tensor<B, 2, Int>` and `Tensor<2, Int>` both have 2 and Int. A Tensor always has those two.
    std::vector<KnownType> arguments;
    std::optional<std::int64_t> number;  ///< Of a const argument; an array's length.

    bool isKnown() const { return !name.empty(); }
    /// An unknown type where there is no such argument.
    const KnownType& argument(std::size_t index) const;
    std::string text() const;
};

struct Integer {
    std::int64_t value = 0;
    std::string_view type;  ///< "usize", "i32", "char"; empty for a literal that has met no type yet.
};

struct Real {
    double value = 0;
    bool isSingle = false;
    bool isLiteral = false;  ///< It has met no type yet.
};

/// The size of an open axis, or a whole number that is computed from such sizes. A fixed size is an Integer.
struct Size {
    Traced traced;
};

struct TensorValue {
    Traced traced;
    /// Set where Rust infers the rank or the kind from a later use, as for `x.unsqueeze()`. See `settle` in tensors.h.
    std::shared_ptr<const struct OpenTensor> open;
};

/// A tuple, an array, a slice or a Vec.
struct Sequence {
    bool isTuple = false;
    std::shared_ptr<const Values> items;  ///< Never null.
    std::size_t depth = 0;
};

/// A struct, or an enum's variant. Option, Result, ranges and Burn's modules are declared in our library.
struct Object {
    const Item* type = nullptr;
    const Variant* variant = nullptr;
    std::vector<KnownType> arguments;
    Values fields;  ///< In the order of the declaration.
    Location made;
    std::optional<sketch::Part> part;  ///< Of a module that has been loaded: its place in the checkpoint.
    std::size_t depth = 0;

    const std::vector<Field>& declared() const { return variant != nullptr ? variant->fields : type->fields; }
    /// Null where there is none of that name.
    const Value* find(std::string_view field) const;
};
using ObjectPtr = std::shared_ptr<const Object>;

/// `&mut`: a variable, and the way from it to one of its parts.
struct Reference {
    std::shared_ptr<Value> variable;
    std::vector<std::size_t> steps;  ///< Positions in sequences and among an object's fields.

    /// These two go on through any further reference.
    const Value& get() const;
    /// Unshares all that lies on the way, so it is cheap where nothing is shared.
    Value& change() const;

    /// These two stop at the place itself, which may hold another reference.
    const Value& held() const;
    void assign(Value value) const;
    /// Notes that the place holds a value of this depth now. Fails past the limit.
    void deepen(std::size_t depth) const;
};

/// A value whose type is written in C++: a closure, an iterator, a map, a Param.
struct Native {
    virtual ~Native() = default;
    /// The owner of its builtins: "Iterator", "HashMap", "Param".
    virtual std::string_view typeName() const = 0;

    mutable std::size_t depth = 0;  ///< The interpreter sets it.
};
using NativePtr = std::shared_ptr<const Native>;

/// What the source does not settle: an argument that nobody gave, or the result of code that cannot be followed. It
/// does no harm until something depends on it.
struct Unknown {
    std::string name;  ///< Of a value that the user or the weights may settle: "hidden_size". Else empty.
    Error why;         ///< With the file and the span where it came from.
    KnownType type;
    /// What it was computed from. For whole numbers, `sign` is one of + - * / % between two operands, and for a bool
    /// one of == != && || !. Else it is empty.
    std::string sign;
    Values operands;
    std::shared_ptr<const Size> size;  ///< Where it is unknown only because this size is open.
    std::size_t depth = 0;
};
using UnknownPtr = std::shared_ptr<const Unknown>;

/// `()` is the monostate.
struct Value : std::variant<std::monostate, bool, Integer, Real, std::string, std::shared_ptr<const Size>,
                            std::shared_ptr<const TensorValue>, Sequence, ObjectPtr, Reference, NativePtr, UnknownPtr> {
    using variant::variant;
    // Out of line, as every copy would otherwise spell out twelve cases.
    Value() noexcept;
    Value(const Value& other);
    Value(Value&& other) noexcept;
    Value& operator=(const Value& other);
    Value& operator=(Value&& other) noexcept;
    ~Value();

    // These look through a reference, and give null for a value of another kind.
    const Value& plain() const;
    const bool* flag() const;
    const Integer* integer() const;
    const Real* real() const;
    const std::string* text() const;
    const Size* size() const;
    const TensorValue* tensor() const;
    const Values* items() const;
    const Object* object() const;
    const Unknown* unknown() const;
    template <typename T>
    const T* native() const {
        const NativePtr* held = std::get_if<NativePtr>(&plain());
        return held != nullptr ? dynamic_cast<const T*>(held->get()) : nullptr;
    }

    /// Whether it is an object of that struct, or of that variant: "Some".
    bool is(std::string_view name) const;
    /// "f32 batch × 10", "the number 3", "a Conv2d".
    std::string describe() const;
};

Value integerValue(std::int64_t value, std::string_view type = "usize");
Value tensorValue(Traced traced);
/// An Integer where it is a fixed number, and else a Size.
Value sizeValue(Traced traced);
Value listValue(Values items);
Value tupleValue(Values items);
Value objectValue(Object object);
Value unknownValue(Unknown unknown);
/// How deeply other values are nested in it. The functions above hold that to a limit, so recursion over a value is
/// safe.
std::size_t depthOf(const Value& value);

/// Is thrown where the code cannot go on without knowing a value: a loop's length, a condition, a stride. Whoever runs
/// the interpreter may settle it and start again. It is no Failure, so that nothing on the way swallows it.
struct Undecided : std::exception {
    Undecided(const Value& open, Location at);

    Value value;  ///< An Unknown or a Size.
    Location where;
};

}  // namespace ember::rust
