#pragma once

#include "core/frontends/rust/language/value.h"

#include <functional>

namespace ember::rust {

/// What is known of a tensor's type.
struct TensorType {
    std::optional<std::int64_t> rank;
    std::optional<DType> kind;  ///< F32, I64 or Bool.

    bool isWhole() const { return rank && kind; }
    /// With the parts of `other` that this lacks.
    TensorType operator|(const TensorType& other) const { return {rank ? rank : other.rank, kind ? kind : other.kind}; }
};

/// A tensor whose rank or kind Rust infers from a later use. Its TensorValue has a draft: where only the kind is open,
/// that is the tensor in its likeliest kind.
struct OpenTensor {
    /// Makes the tensor. An open kind may be left out.
    std::function<Traced(Interpreter&, const TensorType&)> make;
    /// A value has one type, so what one use settles holds for the others too.
    mutable TensorType type;
    std::string origin;           ///< "unsqueeze"
    std::optional<Value> wanted;  ///< An open size that, once it is fixed, settles the rank.
    std::size_t steps = 1;        ///< That `make` takes.
    bool hasDraft = false;        ///< Whether the draft has the right shape.
};

namespace tensors {

TensorType typeIn(const KnownType& type);
/// Empty for what is no tensor.
TensorType typeOfValue(const Value& value);
const Wire& wireIn(const TensorValue& tensor);

Value openTensor(Traced draft, OpenTensor open);
/// Settles as much as `type` tells. What is no tensor stays as it is.
Value narrowed(Interpreter& interpreter, const Value& value, const TensorType& type);
/// The same, but an open kind becomes the likeliest one, and an open rank fails.
Value closed(Interpreter& interpreter, const Value& value, const TensorType& type = {});

}  // namespace tensors
}  // namespace ember::rust
