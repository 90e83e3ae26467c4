#pragma once

#include "core/frontends/rust/language/interpreter.h"
#include "core/frontends/rust/tensors/open_tensor.h"

namespace ember::rust::tensors {

/// The arguments of an operation, in which no tensor is open any more.
struct Operands {
    Interpreter& interpreter;
    std::string_view name;
    Values values;
    TensorType result;  ///< As far as `::<D>` or the place of the call tells.

    const Value& operator[](std::size_t index) const;
    bool has(std::size_t index) const { return index < values.size(); }
    Traced traced(std::size_t index) const;
    const Wire& wire(std::size_t index = 0) const;
    /// A tensor, or a number as an element of the first tensor among the arguments.
    Traced element(std::size_t index) const;
    std::int64_t integer(std::size_t index) const { return interpreter.integer((*this)[index]); }
    /// Of the first argument, counted from its start.
    std::int64_t axis(std::size_t index) const { return wire().axis(integer(index)); }
    /// A sequence of fixed numbers, or one of them.
    Integers integers(std::size_t index) const;

    Traced call(std::string_view word, const std::vector<Traced>& given, const std::vector<Setting>& named = {}) const;
    Value tensor(std::string_view word, const std::vector<Traced>& given, const std::vector<Setting>& named = {}) const;
    /// Each result of a word that has several.
    Values tensors(std::string_view word, const std::vector<Traced>& given,
                   const std::vector<Setting>& named = {}) const;
    /// The size of an axis of the first argument.
    Value size(std::int64_t axis) const;
};

/// Something that Burn does with tensors.
struct Operation {
    std::string_view names;  ///< With spaces between several.
    /// How the types go together: a letter for each argument, then ">" and one for the result.
    ///
    /// `s` is Self: a tensor of the common rank and kind, or a number, or a list of such tensors. `f`, `n` and `b` are
    /// Self where that is Float, Int or Bool. `m` and `i` are a mask and indices of the common rank, `v` is a vector of
    /// indices, `j` indices of any rank, `k` the common kind at any rank, and `.` anything else.
    ///
    /// The result is `s` where it has Self's shape, `r` where it has its type, `k` where it has its kind, `f`, `i` or
    /// `m` where it has its rank and is Float, Int or Bool, and else `.`.
    std::string_view signature;
    std::function<Value(Operands&)> run;
};
using Operations = std::vector<Operation>;

void addOperations(Builtins& builtins, std::string_view owner, const Operations& operations);
void addBuiltin(Builtins& builtins, std::string_view owner, std::string_view names,
                const std::function<Value(Invocation&)>& run, unsigned traits = Builtin::None);

/// Hands all arguments to one of the sketches' words. With no word, that is the operation's own name.
std::function<Value(Operands&)> word(std::string_view name = {});

Traced tracedIntegers(const Integers& values);
Traced tracedKind(DType kind);
/// What a DType is computed in: floats in f32, and integers in i64. Fails for one that would round or wrap.
DType kindOfDType(const Value& dtype);
/// A number as an element of a tensor of that kind. A tensor or a size stays as it is.
Traced elementOf(Interpreter& interpreter, const Value& value, DType kind);
/// The sizes in a Shape, a sequence or a tuple.
Values sizesIn(Interpreter& interpreter, const Value& shape);
/// What inference knows of an Integer or a Size.
SymbolicDim dimIn(const Value& size);
/// The TensorData of nested arrays.
Value dataOf(Interpreter& interpreter, const Value& nested);
/// An Unknown of no type, which has this one's cause.
Value fromUnknown(const Value& unknown);
/// An Unknown for the values of a tensor, from which a tensor's operation can still take them.
Value unreadValues(Interpreter& interpreter, const Value& tensor, std::string_view method);
/// The tensor behind such an Unknown; null for any other value.
const Value* tensorBehind(const Value& value);

void addArithmetic(Builtins& builtins);
void addCreation(Builtins& builtins);
void addData(Builtins& builtins);
void addIndexing(Builtins& builtins);
void addLayout(Builtins& builtins);

}  // namespace ember::rust::tensors
