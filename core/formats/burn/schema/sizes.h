#pragma once

#include "core/formats/burn/schema/schema.h"

namespace ember::burn {

/// Fails with TemplateMismatch where every constructor of a struct gives a tensor or a list another size than the tree
/// has. Only constant sizes count. The tree has the shape of `type`, which is one of the source's.
void checkSizes(const NodePtr& tree, const Type& type, const RustSource& source);

}  // namespace ember::burn
