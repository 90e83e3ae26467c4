#pragma once

#include "core/edit/edit_kind.h"

namespace ember {

/// How a changed graph's outputs stand to those of the original, on the same made-up inputs.
struct RunComparison {
    Texts runs;  ///< For each: the sizes of the open axes, as in "batch = 2", or else nothing.
    bool hasOpenAxes = false;
    /// The largest ‖B − A‖ / ‖A‖ of an output. For integers it is the share that differs, and for another shape
    /// infinite.
    double error = 0;
    std::string worst;     ///< The output that has it, with its run.
    std::string failure;   ///< Why the changed graph did not run where the original did.
    std::string obstacle;  ///< Why there are no runs, or fewer than wanted.
};

/// `graph_simplify`
EditKind simplifyEdit();

}  // namespace ember
