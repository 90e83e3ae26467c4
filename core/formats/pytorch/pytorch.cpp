
#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/formats/common/shards.h"
#include "core/formats/pytorch/checkpoint.h"
#include "core/formats/registry.h"
#include "core/formats/torch_pickle/plain_pickle.h"
#include "core/model/scaled_tensors.h"

namespace ember {
namespace {

namespace fs = std::filesystem;
using namespace pytorch;

bool isTorchArchive(ByteSpan head) {
    const auto mentions = [head](std::string_view name) { return asText(head).find(name) != std::string_view::npos; };
    return isZip(head) && (mentions("/data.pkl") || mentions("/data/0") || mentions("/data/weights/") ||
                           mentions("/constants.pkl") || mentions("/code/__torch__"));
}

Model readSingle(const Bytes& file, const fs::path& path, const ScriptLowering& lower, Progress& progress) {
    if (isZip(file.span())) {
        const Archive archive(file, progress, path.string());
        return archive.isTorchScript() ? readScriptArchive(archive, lower, progress)
                                       : readCheckpoint(archive, progress);
    }
    if (isOldContainer(file.span()))
        return readOldContainer(file, progress);
    if (announcesPickle(file.span()))
        fail(ErrorCode::NotAModel, "this is a Python pickle that torch.save did not write",
             "Open it by itself, not as a shard.");
    fail(explainForeignFile(headOf(file.span())));
}

class PyTorchFormat final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "pytorch",
                .title = "PyTorch",
                .extensions = {"pt", "pth", "ckpt", "bin", "bin.index.json"},
                .canWrite = true,
                .holds = {.scalars = true, .unreadParts = true},
                .framework = Layout::PyTorch};
    }

    Confidence probe(ByteSpan head) const override {
        if (isOldContainer(head) || isShardIndex(head, ".bin"))
            return Confidence::Certain;
        return isTorchArchive(head) ? Confidence::Likely : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        const auto readFile = [&](const Bytes& file, const fs::path& path) {
            return readSingle(file, path, request.options.lowerScript, progress);
        };
        const bool isSharded = isShardIndex(headOf(request.bytes.span()), ".bin");
        Model model = isSharded ? readShards(request, readFile, progress) : readFile(request.bytes, request.path);
        if (isSharded)
            model.details = nullptr;
        if (model.origin.writer != "TorchScript")  // whose code reads codes and scales by their names
            model.tree = joinScales(model.tree, request.assets);
        return model;
    }

    WritePlan plan(const Model& model, const fs::path& target, const ExportOptions& /*options*/,
                   Progress& progress) const override {
        if (hasExtension(target, ".json"))
            fail(ErrorCode::Unsupported, "PyTorch shards can be read but not written", "Write safetensors shards.");
        WritePlan plan;
        std::optional<FileLayout> script = layOutScript(model, plan.losses);
        if (!script && model.origin.writer == "TorchScript" && model.layout == Layout::PyTorch)
            plan.losses.push_back(harmThat("The TorchScript code does not fit the changed model, so only a state "
                                           "dict would be written, which torch.jit.load refuses.",
                                           "Change only values, or write ONNX or safetensors."));
        plan.files.push_back({target, script ? std::move(*script) : layOutCheckpoint(model, plan.losses, progress)});
        return plan;
    }

    fs::path entryPointOf(const fs::path& folder) const override {
        return checkpointIn(folder, ".bin.index.json", "pytorch_model.bin");
    }

    /// Burn's bincode files end in .bin too.
    bool claimsName(const Model& model, const fs::path& target, const ExportOptions& options) const override {
        return hasExtension(target, ".bin") && options.setting(releaseSetting).empty() &&
               options.templateFile.empty() &&
               (target.filename() == "pytorch_model.bin" ||
                (model.origin.format == info() && knownExtension(model.origin.file).starts_with("bin")));
    }
};

}  // namespace

std::unique_ptr<const Format> pytorchFormat() {
    return std::make_unique<PyTorchFormat>();
}

}  // namespace ember
