#pragma once

#include "core/frontends/sketch/sketch.h"

namespace ember::sketch {

struct Completion {
    std::string text;
    std::string detail;
};

/// What may stand at the end of `line`, which is the text up to the caret. Each starts with the name that is being
/// typed there. `variables` are those of the latest compilation.
std::vector<Completion> completionsFor(std::string_view line, const Model& checkpoint,
                                       const std::map<std::string, std::string>& variables);

/// The parameters of the call that is open at the end of `line`, and what it does; empty outside a call.
std::string signatureAt(std::string_view line, const Model& checkpoint,
                        const std::map<std::string, std::string>& variables);

}  // namespace ember::sketch
