#include "core/formats/pytorch/pytorch.h"

#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/mapped_file.h"
#include "core/formats/common/shards.h"
#include "core/formats/foreign.h"
#include "core/formats/pytorch/state_dict_writer.h"
#include "core/formats/torch_pickle/archive.h"
#include "core/formats/torch_pickle/object_tree.h"
#include "core/formats/torchscript/torchscript.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember {
namespace {

namespace fs = std::filesystem;
using namespace pytorch;

bool isOldContainer(ByteSpan head) {
    // Its first pickle is the number 0x1950a86a20f9469cfc6c, in binary or for protocol 1 in decimal.
    const std::string_view start = asText(head).substr(0, 32);
    return start.starts_with("L119547037146038801333356L") ||
           (start.starts_with('\x80') && start.find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") <= 11);
}

bool isOtherPickle(ByteSpan head) {
    const std::string_view start = asText(head);
    return start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5 &&
           std::string_view("}](c\x8c\x95").find(start[2]) != std::string_view::npos;
}

bool isTorchArchive(ByteSpan head) {
    const auto mentions = [head](std::string_view name) { return asText(head).find(name) != std::string_view::npos; };
    return isZip(head) && (mentions("/data.pkl") || mentions("/data/0") || mentions("/data/weights/") ||
                           mentions("/constants.pkl") || mentions("/code/__torch__"));
}

Model readOldContainer(const Bytes& file, Progress& progress) {
    ByteReader reader(file);
    pickle::Unpickler unpickler(progress);
    for (int skipped = 0; skipped < 3; ++skipped)  // the magic number, the version and the sizes of C's types
        unpickler.load(reader);
    const pickle::Object& root = unpickler.load(reader);
    std::map<std::string, const TorchType*> types;
    for (const pickle::Object& object : unpickler.objects()) {
        if (const auto storage = storageIdOf(object))
            types.emplace(storage->key, storage->type);
    }

    const pickle::Object& keys = unpickler.load(reader);
    std::map<std::string, Bytes> storages;
    const SparseAccess sparse(file.span());
    for (const pickle::Object* key : keys.items) {
        const std::string what = fmt::format("the storage '{}'", key->text);
        const auto type = types.find(std::string(key->text));
        const auto elements = reader.little<std::uint64_t>(what);
        if (type == types.end())
            failCorrupt(reader.position() - sizeof elements, what + " belongs to no tensor");
        storages[type->first] = reader.share(elementCount({elements}) * type->second->size, what);
    }
    TensorRebuilder tensors(std::move(storages), false);
    return modelFromObject(root, tensors, progress);
}

Model readArchive(const Bytes& file, Progress& progress) {
    const Archive archive(file, progress);
    return archive.isTorchScript() ? readTorchScript(archive, {}, progress) : archive.read("data");
}

Model readSingle(const Bytes& file, Progress& progress) {
    if (isZip(file.span()))
        return readArchive(file, progress);
    if (isOldContainer(file.span()))
        return readOldContainer(file, progress);
    if (isOtherPickle(file.span()))
        fail(ErrorCode::NotAModel, "this is a Python pickle that torch.save did not write",
             "If you trust it, load it in Python and save its tensors with torch.save or numpy.savez.");
    fail(explainForeignFile(headOf(file.span())));
}

class PyTorchFormat final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "pytorch",
                .title = "PyTorch",
                .extensions = {"pt", "pth", "ckpt", "bin", "bin.index.json"},
                .canWrite = true,
                .holds = {.scalars = true}};
    }

    Confidence probe(ByteSpan head) const override {
        if (isOldContainer(head) || isShardIndex(head, ".bin"))
            return Confidence::Certain;
        if (isTorchArchive(head))
            return Confidence::Likely;
        return isOtherPickle(head) ? Confidence::Possible : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        const auto readFile = [&](const Bytes& file) { return readSingle(file, progress); };
        if (!isShardIndex(headOf(request.bytes.span()), ".bin"))
            return readFile(request.bytes);
        Model model = readShards(
            request, [&](const Bytes& shard, const fs::path& /*path*/) { return readFile(shard); }, progress);
        model.details = nullptr;
        return model;
    }

    WritePlan plan(const Model& model, const fs::path& target, const ExportOptions& /*options*/,
                   Progress& /*progress*/) const override {
        if (hasExtension(target, ".json"))
            fail(ErrorCode::Unsupported, "PyTorch shards can be read but not written", "Write safetensors shards.");
        WritePlan plan;
        plan.files.push_back({target, layOutCheckpoint(model, plan.losses)});
        if (model.origin.writer == "TorchScript")
            plan.losses.push_back(
                {Loss::Severity::Warning, "The TorchScript code is dropped; only the weights are kept."});
        return plan;
    }

    fs::path entryPointOf(const fs::path& folder) const override {
        return checkpointIn(folder, ".bin.index.json", "pytorch_model.bin");
    }
};

}  // namespace

std::unique_ptr<const Format> pytorchFormat() {
    return std::make_unique<PyTorchFormat>();
}

}  // namespace ember
