#pragma once

#include "core/codegen/emitter.h"

namespace ember::codegen::recurrent {

/// Of LSTM, GRU and RNN.
enum Input : std::size_t { X, W, R, Bias, Lengths, Hidden, Cell, Peepholes };

/// ONNX's names for the activations of one direction: three for an LSTM, two for a GRU and one for an RNN.
std::vector<std::string> activationsOf(const Emitter& step, std::uint64_t direction);
/// [batch, hidden]
Term initialState(Emitter& step, Input input, std::uint64_t direction);
/// One direction as a loop over the steps, for what Burn's modules lack. `x` and the sequence that comes back have
/// the batch first, and the last states follow the sequence.
std::vector<Term> spelledOut(Emitter& step, const Term& x, std::uint64_t direction, bool isReversed);

}  // namespace ember::codegen::recurrent
