#pragma once

#include "core/formats/format.h"
#include "core/model/aliases.h"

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

    std::shared_ptr<const FormatDetails> after(Change change) const override {
        return change == Change::Port ? nullptr : shared_from_this();
    }
};

inline const Source* sourceOf(const Model& model) {
    return dynamic_cast<const Source*>(model.details.get());
}

// header.cpp
Tensor tensorOfType(const std::string& type, Shape shape, const Bytes& bytes);
std::string typeOf(const Tensor& tensor);
/// Whether a tensor is written as it was stored, and not as its values.
bool staysEncoded(const Tensor& tensor);

/// Takes the layout from the metadata, or else guesses it.
void readLayout(Model& model);
/// The model's metadata with its layout.
Children metadataFor(const Model& model, Diagnostics& losses);

// writing.cpp
WritePlan planFiles(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                    Progress& progress);

}  // namespace ember::safetensors
