#pragma once

#include "core/frontends/sketch/sketch_graph.h"

namespace ember::sketch {

// The signs of the language, on numbers, sizes, tensors and lists. What does not fit fails with InvalidArgument.

Item applySign(SketchGraph& graph, std::string_view sign, const Item& value);
Item applySign(SketchGraph& graph, std::string_view sign, const Item& left, const Item& right);
/// A whole number, or the size of an open axis.
bool isSize(const Item& item);
/// What inference knows of a size.
SymbolicDim dimOf(const Item& size);
/// What `if` makes of it: a part of the checkpoint is true where it has tensors.
bool isTrue(const Item& condition);
/// Fails for a whole number too large to be exact.
Number checkedNumber(double value, bool isWhole);
/// Fails for a list that is too long, or has lists in its lists.
Item checkedList(std::vector<Item> items);
/// A function of plain numbers; nothing for one that takes only tensors.
std::optional<Item> applyToNumbers(std::string_view function, std::span<const double> values);

}  // namespace ember::sketch
