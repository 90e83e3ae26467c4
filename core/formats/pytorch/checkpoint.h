#pragma once

#include "core/formats/format.h"
#include "core/formats/torch_pickle/archive.h"

namespace ember::pytorch {

/// The file that a model was read from.
struct SavedFile : FormatDetails {
    Bytes file;
    std::vector<Record> records;  ///< None in the old container.

    /// Some records are in no tensor of the tree, such as a module's non-persistent buffers.
    void verify(Progress& progress) const override { verifyRecords(records, progress); }
};

/// What torch.save wrote, in an archive or in the container of the releases before 1.6.
struct Checkpoint : SavedFile {
    std::shared_ptr<const Provenance> provenance;
    bool hasBurnLayout = false;
    Bytes trailer;                     ///< What follows the pickle in an archive, or the storages in the old container.
    std::vector<std::string> omitted;  ///< The messages of its omissions.
    std::vector<std::string> carried;  ///< Of those, the ones whose bytes are written again after an edit too.

    // For an archive.
    std::string folder;
    std::vector<Record> foreignRecords;
    std::uint64_t alignment = 0;

    // For the old container.
    Bytes preamble;  ///< Its magic number and its version.
    const pickle::Object* systemInfo = nullptr;
};

bool isOldContainer(ByteSpan head);
Model readOldContainer(const Bytes& file, Progress& progress);
Model readCheckpoint(const Archive& archive, Progress& progress);

/// A model that was read from PyTorch is the objects that it was, but for its edits. Any other is a flat state dict
/// that `torch.load(weights_only=True)` accepts.
FileLayout layOutCheckpoint(const Model& model, Diagnostics& losses, Progress& progress);

/// A copy that fails where any of the records is damaged.
FileLayout copyOf(const SavedFile& source);

/// As `readTorchScript`, with the roles that the classes declare, the omissions of the archive, and what a save needs.
Model readScriptArchive(const Archive& archive, const ScriptLowering& lower, Progress& progress);

/// The archive with its code, if the model came from one and at most the values of its tensors have changed.
std::optional<FileLayout> layOutScript(const Model& model, Diagnostics& losses);

}  // namespace ember::pytorch
