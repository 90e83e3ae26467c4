#pragma once

#include "core/base/error.h"
#include "core/formats/burn/schema/schema.h"

namespace ember::burn {

/// The tree in exactly the shape of `type`: stateless fields are added, dropped and put in order. Fails with
/// TemplateMismatch at the first place where the tensors do not fit. `path` names the node in errors.
NodePtr conform(const NodePtr& node, const Type& type, const std::string& path = {});

Error templateMismatch(const std::string& path, const std::string& cause);

/// Fails with TemplateMismatch where every constructor of a struct gives a tensor or a list another size than the tree
/// has. Only constant sizes count. The tree has the shape of `type`, which is one of the source's.
void checkSizes(const NodePtr& tree, const Type& type, const RustSource& source);

}  // namespace ember::burn
