#pragma once

#include "core/frontends/rust/construction/solver.h"

namespace ember::rust {

/// A method of the model that takes tensors and gives tensors.
struct Method {
    Callee callee;
    /// `forward` is the forward pass by convention. Without one, it is whatever no other such method calls. One that
    /// computes a training loss comes last.
    bool isUsual = false;
};

std::vector<Method> methodsOf(const Subject& subject, const Instance& instance);

}  // namespace ember::rust
