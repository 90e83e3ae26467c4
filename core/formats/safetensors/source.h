#pragma once

#include "core/formats/format.h"

namespace ember::safetensors {

inline constexpr std::string_view metadataKey = "__metadata__";

struct StoredFile {
    std::string name;                  ///< Of a shard.
    std::optional<Children> metadata;  ///< Absent where the header has no such entry.
    Children tensors;                  ///< In the header's order, with codes and scales apart.
    std::vector<std::uint64_t> offsets;
};

/// The model as it was read, so that a save keeps what the tree does not hold.
struct Source final : FormatDetails {
    std::vector<StoredFile> files;
    NodePtr index;  ///< Null for a single file.
    Children metadata;
    NodePtr tree;
    Layout layout = Layout::PyTorch;
    bool statesLayout = false;
};

inline const Source* sourceOf(const Model& model) {
    return dynamic_cast<const Source*>(model.details.get());
}

/// Stays the same through a rename or a cast.
const void* identityOf(const Tensor& tensor);

// types.cpp
Tensor tensorOfType(const std::string& type, Shape shape, const Bytes& bytes);
std::string typeOf(const Tensor& tensor);
/// Whether a tensor is written as it was stored, and not as its values.
bool staysEncoded(const Tensor& tensor);

// metadata.cpp
/// Takes the layout from the metadata, or else guesses it.
void readLayout(Model& model);
/// Whether an entry of the metadata stands for a tied tensor, under the name of the one that is stored.
bool isAlias(const Child& entry, const NodePtr& tree);
/// The model's metadata with its layout.
Children metadataFor(const Model& model, Diagnostics& losses);

// writing.cpp
WritePlan planFiles(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                    Progress& progress);

}  // namespace ember::safetensors
