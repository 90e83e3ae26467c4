#pragma once

#include "core/frontends/rust/entry/pass.h"
#include "core/frontends/rust/entry/size_hints.h"

namespace ember::rust {

/// A pass whose inputs have the sizes that the code forces, and are open wherever it allows.
struct SizedPass {
    Pass pass;
    Axes axes;
    /// The axes that are fixed although the code takes other sizes too, as the length that a loop runs over.
    std::vector<std::string> chosen;
    std::vector<std::string> assumed;  ///< Those of them that a loop needs, and whose size nobody has given.
    std::map<std::string, std::uint64_t> usualSizes;
};

/// A Rust type gives only a tensor's rank. So the method is run with open axes, which shows what it expects of them,
/// and then again with those fixed.
SizedPass runWithFittingSizes(const Subject& subject, const Instance& instance, const Callee& method,
                              const std::map<std::string, Shape>& shapes, const SizeHints& hints);

}  // namespace ember::rust
