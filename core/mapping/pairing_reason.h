#pragma once

#include <string_view>

namespace ember {

/// Why two tensors of two models are taken for the same one.
enum class PairedBy {
    Nothing,
    Path,
    Layout,  ///< The paths are each other's spelling in Burn and PyTorch.
    Id,
    Content,
};

std::string_view nameOf(PairedBy reason);  ///< "path", "layout", "id", "content"; empty for Nothing

}  // namespace ember
