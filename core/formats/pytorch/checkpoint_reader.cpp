#include "core/base/error_place.h"
#include "core/base/text.h"
#include "core/formats/pytorch/checkpoint.h"
#include "core/formats/pytorch/module_versions.h"
#include "core/formats/torch_pickle/object_tree.h"
#include "core/formats/torch_pickle/plain_pickle.h"
#include "core/formats/zip/zip_notes.h"
#include "core/model/layout.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::pytorch {
namespace {

bool isWrittenByTorch(std::string_view record) {
    constexpr std::string_view known[] = {"data.pkl",
                                          "byteorder",
                                          "version",
                                          ".data/version",
                                          ".format_version",
                                          ".storage_alignment",
                                          ".data/serialization_id"};
    return record.starts_with("data/") || std::ranges::count(known, record) > 0;
}

/// `carried` and `lost` are the container's omissions: those that a save after an edit keeps, and the others.
Model modelOf(const std::shared_ptr<PickleFile>& file, pickle::Unpickler& unpickler,
              std::shared_ptr<Checkpoint> checkpoint, Diagnostics carried, Diagnostics lost, Progress& progress) {
    file->protocol = unpickler.protocol();
    file->hasStateSetter = unpickler.metStateSetter();
    file->objects = unpickler.takePool();
    TracedModel traced = modelFromPickle(file, progress);
    Model& model = traced.model;
    if (!checkpoint->trailer.empty())
        carried.push_back(
            harmThat(fmt::format("The saved object is followed by {} more, as when several are saved to one "
                                 "file. Only the first is read.",
                                 counted(checkpoint->trailer.size(), "byte")),
                     "Load them one after the other in PyTorch, and save each to a file of its own."));
    if (!traced.unusedStorages.empty())
        lost.push_back(omissionOfUnused(traced.unusedStorages));
    append(model.omissions, carried);
    std::ranges::transform(model.omissions, std::back_inserter(checkpoint->carried), &Diagnostic::message);
    append(model.omissions, lost);
    std::ranges::transform(model.omissions, std::back_inserter(checkpoint->omitted), &Diagnostic::message);
    model.metadata = metadataOfVersions(*traced.provenance);
    if (checkpoint->hasBurnLayout)
        model = withLayoutStated(std::move(model), Layout::Burn);
    checkpoint->provenance = traced.provenance;
    model.details = std::move(checkpoint);
    return std::move(model);
}

}  // namespace

bool isOldContainer(ByteSpan head) {
    // Its first pickle is the number 0x1950a86a20f9469cfc6c, in binary or for protocol 1 in decimal.
    const std::string_view start = asText(head).substr(0, 32);
    return start.starts_with("L119547037146038801333356L") ||
           (start.starts_with('\x80') && start.find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") <= 11);
}

Model readOldContainer(const Bytes& bytes, Progress& progress) {
    auto checkpoint = std::make_shared<Checkpoint>();
    auto file = std::make_shared<PickleFile>();
    checkpoint->file = file->bytes = bytes;
    ByteReader reader(bytes);
    pickle::Unpickler unpickler(progress);
    unpickler.load(reader);
    unpickler.load(reader);
    checkpoint->preamble = bytes.slice(0, reader.position());
    checkpoint->systemInfo = &unpickler.load(reader);
    const pickle::Object* layout = checkpoint->systemInfo->find("layout");
    checkpoint->hasBurnLayout = layout != nullptr && layout->text == "burn";
    file->root = &unpickler.load(reader);
    file->storages = readOldStorages(reader, unpickler);
    checkpoint->trailer = reader.share(reader.remaining());
    return modelOf(file, unpickler, std::move(checkpoint), {}, {}, progress);
}

Model readCheckpoint(const Archive& archive, Progress& progress) {
    auto checkpoint = std::make_shared<Checkpoint>();
    checkpoint->file = archive.file();
    checkpoint->folder = archive.folder();
    checkpoint->records = archive.records();
    checkpoint->alignment = archive.numberIn(".storage_alignment").value_or(0);
    checkpoint->hasBurnLayout = layoutInComment(zipComment(archive.file())) == Layout::Burn;

    auto file = std::make_shared<PickleFile>();
    file->bytes = archive.pickleNamed("data");
    file->storages = archive.storages("data");
    ByteReader reader(file->bytes);
    pickle::Unpickler unpickler(progress);
    file->root = atPlace("counted within data.pkl", [&] { return &unpickler.load(reader); });
    checkpoint->trailer = reader.share(reader.remaining());

    std::vector<std::string> foreign;
    for (const Record& record : archive.records()) {
        const std::string_view name = record.entry.name;
        if (name.starts_with(archive.folder()) && isWrittenByTorch(name.substr(archive.folder().size())))
            continue;
        checkpoint->foreignRecords.push_back(record);
        if (!name.starts_with("__MACOSX/") && !name.ends_with(".DS_Store"))
            foreign.emplace_back(name);
    }
    Diagnostics carried;
    if (!foreign.empty())
        carried.push_back(harmThat(
            "The archive has entries that torch.save does not write, and they are not read: " + listSome(foreign) + ".",
            "Unzip the file to get at them."));
    return modelOf(file, unpickler, std::move(checkpoint), std::move(carried), omissionsOfZip(archive.file()),
                   progress);
}

}  // namespace ember::pytorch
