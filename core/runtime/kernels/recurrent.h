#pragma once

#include "core/runtime/engine/call.h"

namespace ember::runtime {

/// The weights of an LSTM that are not floats. Both functions set `target`, which is [count, 4 · hidden] with the
/// gates in ONNX's order, to the product of `count` rows and a direction's matrix, without a bias. The two directions
/// may call them at the same time, from inside `Workspace::parallel`.
struct LstmProducts {
    using Product = std::function<void(Index direction, const float* rows, Index count, float* target)>;

    Index directions = 1;
    Index hidden = 0;
    Product ofInputs;  ///< Gets all steps of all sequences at once.
    Product ofStates;  ///< Gets one step of all sequences.
};

/// Runs a node that has LSTM's attributes, outputs and inputs, but for the weights in the inputs 1 and 2.
void runLstm(Call& call, const LstmProducts& products);

}  // namespace ember::runtime
