#pragma once

#include "core/model/model.h"

namespace ember {

struct Respelt {
    NodePtr tree;
    std::vector<std::string> changes;  ///< "self as self_", each once.
};

/// For Burn, fields get names that Rust can spell: `self` becomes `self_`, and `conv-1` becomes `conv_1`. For PyTorch,
/// a keyword loses its underscore again.
Respelt withFieldNamesFor(const NodePtr& root, Layout layout);

}  // namespace ember
