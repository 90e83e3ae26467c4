#pragma once

#include "core/model/node.h"

namespace ember {

/// Parses a JSON header into Structs, Vecs and scalars, in order and in linear time. Errors count bytes from `offset`.
NodePtr parseJsonTree(std::string_view text, std::uint64_t offset = 0);
/// A JSON string literal. Bytes that are not UTF-8 are replaced.
std::string jsonString(std::string_view text);
/// A tree that `parseJsonTree` could have made, as Python prints it with an indent of two.
std::string jsonText(const Node& node, std::size_t depth = 0);

}  // namespace ember
