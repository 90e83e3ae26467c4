#pragma once

#include "core/model/node.h"

namespace ember::burn {

// How serde spells small Rust values in a self-describing format.

/// The variant of an enum, which is a string if it has no payload and a map of one key otherwise. Empty for no enum.
std::string variantOf(const Node* value);
const Node* payloadOf(const Node* value);
NodePtr variantNode(std::string name, NodePtr payload = nullptr);

/// From a list of unsigned integers, or from `{"dims": list}`.
std::optional<Shape> shapeIn(const Node* value);
NodePtr shapeNode(const Shape& shape);
std::optional<double> realOf(const Node* value);
std::optional<double> realOf(const Scalar& value);

/// From Burn's name of a dtype, such as "BF16".
std::optional<DType> plainDTypeNamed(std::string_view name);

/// Whether `text` has one of the forms that Burn has generated ids in: nanoid, UUID or base32.
bool isSpelledLikeId(std::string_view text);
/// Whether `start` could be the beginning of such an id of `length` characters.
bool canStartId(std::string_view start, std::size_t length);

/// The kind that a group's names speak for: Enum for one capitalised name, Map for param ids, else Struct.
NodeKind kindOfNamedGroup(const Children& children);

}  // namespace ember::burn
