#pragma once

#include "core/mapping/hub/config_object.h"
#include "core/mapping/hub/hub_view.h"

// The tables of gguf_family.h in both directions: a folder's config and tensors as a GGUF's, and back. Tensors stay
// lazy, and keep their types.
namespace ember::hub {

struct GgufContent {
    std::string architecture;  ///< "llama"
    Children keys;             ///< Those of the architecture, with their whole names.
    Children tensors;
};

/// Fails, naming it, for a type of model that `ggufOf` does not know.
void requireConvertible(std::string_view modelType);
/// `config` has its family's defaults filled in, and `tensors` are those that the model uses. Fails for a tensor that
/// has no place in a GGUF. A setting of RoPE or of pooling that has none is a harm.
GgufContent ggufOf(std::string_view modelType, const Node& config, const Children& tensors, Diagnostics& diagnostics);
/// Adds a harm for each other setting that llama.cpp would take in another way. `readBack` is the GGUF's own config.
void reportLostSettings(const Node& config, const Node& readBack, Diagnostics& diagnostics);

/// Whether llama.cpp needs this tensor in f32, whatever the others are.
bool staysSingle(std::string_view name, const Tensor& tensor);

NodePtr u32Node(std::uint64_t value);
NodePtr f32Node(double value);

struct FolderContent {
    ConfigObject config;
    Children tensors;
};

/// The view of a GGUF as transformers' files spell it. Fails for what they cannot state.
FolderContent folderContentOf(const HubView& view);

/// What Llama 3's scaling divides the frequency of each pair by, for heads of that width.
std::vector<double> llama3Divisors(const ConfigObject& rope, std::uint64_t width);

}  // namespace ember::hub
