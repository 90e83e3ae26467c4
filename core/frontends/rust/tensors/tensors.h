#pragma once

#include "core/frontends/rust/language/value.h"

namespace ember::rust {

/// The tensor with the rank and the kind that `type` states, where Rust's inference left those open. Fails where it has
/// others already. Parts of the type that are not known settle nothing.
Value settle(Interpreter& interpreter, const Value& tensor, const KnownType& type);
/// "Tensor" with the rank and the kind, as far as they are settled.
KnownType typeOfTensor(const TensorValue& tensor);

/// A tensor, a number, a size, a bool, or a sequence, a Shape or an Option of those, as an argument of a rule. Throws
/// Undecided for an Unknown, and fails for a tensor whose rank is still open.
Traced tracedOf(Interpreter& interpreter, const Value& value);
/// An Integer or a Size for each axis. For an Unknown that was made as a tensor of a stated shape, such as a random
/// one, that shape, which may have Unknowns. Nothing for any other.
std::optional<Values> shapeOf(Interpreter& interpreter, const Value& tensor);
/// Such an Unknown. It keeps its shape through what works on each element.
Value unknownTensor(Interpreter& interpreter, std::string cause, Values sizes);

}  // namespace ember::rust
