#pragma once

#include "core/formats/numpy/npy.h"

namespace ember::numpy {

// `np.save` of a dict or of a ragged list writes an array of objects, whose content is a pickle.

/// What such an array holds, if that is a dict or has arrays in it; else null.
NodePtr unpickledTreeOf(const Array& array, Progress& progress);

/// An array that the tree shows unpickled.
struct Unpickled {
    std::string path;
    NodePtr tree;
    NodePtr array;  ///< The leaf that stands for its bytes.
};

/// The leaves of a tree, with those of each array of `unpickled` replaced by that array. We write no such pickle, so
/// one that was edited is a harm.
Children leavesToSave(const NodePtr& root, std::span<const Unpickled> unpickled, Diagnostics& losses);

}  // namespace ember::numpy
