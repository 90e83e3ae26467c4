#pragma once

#include "core/formats/file_layout.h"
#include "core/model/burn_release.h"
#include "core/model/node.h"

namespace ember::burn {

/// A tensor from the `X` of its dtype `{"QFloat": X}`. It has no values where the scheme does not explain the bytes.
Tensor quantisedTensor(const NodePtr& scheme, const Shape& shape, const Bytes& bytes);
/// A tensor whose dtype we do not know. It keeps its bytes for a file of the same release.
Tensor opaqueTensor(const NodePtr& dtype, const Shape& shape, const Bytes& bytes);

/// A tensor's `dtype` and `bytes`, as one release wants them.
struct StoredTensor {
    NodePtr dtype;
    FileLayout bytes;
};

/// The stored form of an encoded tensor for a release, or nothing where that release cannot express it.
std::optional<StoredTensor> storedEncoding(const Tensor& tensor, BurnRelease release);
/// The first release that spells a quantised tensor as this one is spelt.
std::optional<BurnRelease> releaseOfEncoding(const Tensor& tensor);

}  // namespace ember::burn
