#pragma once

#include "core/model/node.h"

namespace ember {

/// Parses a JSON header into Structs, Vecs and scalars, in order and in linear time. Errors count bytes from `offset`.
NodePtr parseJsonTree(std::string_view text, std::uint64_t offset = 0);
/// A JSON string literal. Bytes that are not UTF-8 are replaced.
std::string jsonString(std::string_view text);

}  // namespace ember
