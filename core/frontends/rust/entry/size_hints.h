#pragma once

#include "core/rust/project.h"

namespace ember::rust {

/// The sizes that a project's source names for its data, the likeliest first: the 28 of `reshape([1, 28, 28])` or of
/// `const WIDTH: usize = 28`. They only choose among sizes that fit.
struct SizeHints {
    std::vector<std::int64_t> sides;    ///< Of pictures.
    std::vector<std::int64_t> lengths;  ///< Of sequences.
};

SizeHints sizeHintsOf(const Project& project);

}  // namespace ember::rust
