#pragma once

#include "core/runtime/engine/call.h"

namespace ember::runtime {

// A kernel runs after shape inference has accepted its node, unless it sizes itself, and only where an output has
// elements. f32 and the narrower floats compute in f32 on the fast paths. The general paths compute in f64 or i64, so
// that one body serves every dtype; `Call::give` converts the result.

using Kernels = std::vector<Kernel>;
using Trait = Kernel::Trait;

Kernels arithmeticKernels();
Kernels attentionKernels();
Kernels castKernels();
Kernels controlFlowKernels();
Kernels convolutionKernels();
Kernels generatorKernels();
Kernels indexingKernels();
Kernels layoutKernels();
Kernels normalisationKernels();
Kernels orderingKernels();
Kernels poolingKernels();
Kernels productKernels();
Kernels recurrentKernels();
Kernels reductionKernels();
Kernels resizeKernels();
Kernels samplingKernels();
Kernels sequenceKernels();
Kernels signalKernels();
Kernels unaryKernels();

// The steps that only the planner makes.
extern const Kernel bf16Rounding;
extern const Kernel fusedActivation;
extern const Kernel fusedAttention;

}  // namespace ember::runtime
