#pragma once

#include "core/formats/burn/templates/template.h"

namespace ember::burn {

/// For each of the `nameless` tensors, which are in a file's order, its place among the model's. Fails with
/// TemplateMismatch at the first disagreement.
std::vector<std::size_t> matchByIdOrOrder(const std::vector<NodePtr>& nameless, const Model& named);

bool holdsScalars(const NodePtr& tree);

/// Whether a tree's numbers and strings are the file's own, or a template's that must not pass for them.
enum class Scalars { Kept, Blanked };
/// The tree with its tensors replaced, in order.
NodePtr withTensors(const NodePtr& tree, const std::vector<NodePtr>& tensors, Scalars scalars);
/// The tensors of `tree` in the structure of `pattern`, matched by path. Fails with TemplateMismatch.
NodePtr inStructureOf(const NodePtr& pattern, const NodePtr& tree);

/// The first of the template's types that the tree conforms to, and the tree in its shape.
std::pair<const Type*, NodePtr> conformToSource(const NodePtr& tree, const Template& pattern, Schema& schema);

}  // namespace ember::burn
