#pragma once

#include "core/base/error.h"
#include "core/mapping/hub/hub_view.h"

namespace ember {

/// A sketch that comes with the program, for some of transformers' model types.
struct Architecture {
    std::string_view name;  ///< "llama.sketch"
    std::string_view text;
    std::vector<std::string> modelTypes;
};

std::span<const Architecture> allArchitectures();
/// Null for a model type that we have none for.
const Architecture* findArchitecture(std::string_view modelType);
/// Says that there is none for this model, and what to do.
Error unknownArchitecture(const HubView& view);
/// Its architecture or, where that is not known, the one that fits its tensors best, marked as a guess. Nothing for a
/// model that is no Hugging Face folder or GGUF.
std::optional<std::string> draftArchitecture(const Model& model, Progress& progress);

/// The model with transformers' class names on its modules, as the sketch beside it or else its architecture gives
/// them. Any other model comes back as it is, and so does one that its architecture refuses.
Snapshot withArchitectureTypes(Snapshot model, Progress& progress);

}  // namespace ember
