#pragma once

#include "core/model/graph.h"

namespace ember {

/// The parts of a list as people type it: "2, 2", "[2 2]", "batch × 3".
std::vector<std::string> wordsOf(std::string text);

/// Sets an attribute from text, or removes it. Refuses one that the operator lacks or needs, and text of another kind.
void changeAttribute(GraphNode& node, std::int64_t opset, const std::string& name,
                     const std::optional<std::string>& text);
/// The text that sets an attribute to what it is. Nothing for one that cannot be typed, such as a graph.
std::optional<std::string> typedForm(const Attribute& attribute);

}  // namespace ember
