#include "core/base/platform/mapped_file.h"
#include "core/base/platform/spill.h"
#include "core/formats/registry.h"
#include "core/formats/zip/zip_reader.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

namespace ember::fuzz {
namespace {

using test::fixture;

void open(const Bytes& input, const std::string& extension, const OpenOptions& options = {}) {
    exercise(*test::openBytes(input, scratchFolder() / ("model." + extension), options));
}

Inputs operator+(Inputs first, const Inputs& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Inputs fixtures(std::initializer_list<std::string_view> endings) {
    return filesIn(fixture("burn"), endings) + filesIn(fixture("peers"), endings) + filesIn(fixture("codecs"), endings);
}

Inputs bundlesOf(Inputs files) {
    for (std::string& file : files) {
        if (isZip(asBytes(file)))
            file = bundleOf(Bytes::copyOf(asBytes(file)));
    }
    return files;
}

void openSafetensors(const Bytes& input) {
    open(input, "safetensors");
    // These are decoded only beside their config.
    for (const char* scheme : {"codecs/gptq", "codecs/awq"}) {
        if (input.text().find("qweight") != std::string_view::npos)
            exercise(*test::openBytes(input, fixture(scheme) / "model.safetensors"));
    }
}

void openBincode(const Bytes& input) {
    // With a template the decoder reads the file, and without one the scanner does.
    if (input.size() % 2 == 0)
        succeeds([&] { open(input, "bin", {fixture("burn/0.21/tree-full.mpk")}); });
    open(input, "bin");
}

/// An unedited checkpoint is saved as a copy, so only a change reaches the code that writes its objects again.
void rewrite(Model model, Progress& progress) {
    const Children tensors = tensorsOf(model.tree);
    const auto isLarge = [](const Child& entry) { return entry.node->tensor->elementCount() > 1 << 16; };
    if (tensors.empty() || std::ranges::any_of(tensors, isLarge))
        return;
    const std::string& changed = tensors[model.origin.fileSize % tensors.size()].name;
    Node root = *mapTensors(model.tree, [&](const std::string& path, const Tensor& tensor) {
        return path == changed && tensor.hasValues() ? cast(tensor, DType::F64) : tensor;
    });
    if (!root.children.empty() && model.origin.fileSize % 2 == 0)
        root.children.front().name = "renamed";
    model.tree = makeNode(std::move(root));
    const auto name = scratchFolder() / "saved.pt";
    Spill saved;
    formatWithId("pytorch")->plan(model, name, {}, progress).files.back().content.writeTo(saved, progress);
    if (const Result<Snapshot> reopened = attempt([&] { return test::openBytes(saved.finish(), name); }); !reopened)
        fail(ErrorCode::Internal, "a rewritten file does not open: " + reopened.error().message());
}

void openPickle(const Bytes& input) {
    Progress progress;
    const Bytes file = input.text().starts_with('\n') ? archiveOf(input) : input;
    const Snapshot model = test::openBytes(file, scratchFolder() / "model.pt");
    exercise(*model);
    if (model->origin.format.id == "pytorch")
        succeeds([&] { rewrite(*model, progress); });
}

Inputs onnxSeeds() {
    // ONNX's cases reach the rule of nearly every operator.
    return fixtures({".onnx", ".pb"}) + filesIn("/usr/share/libonnx-testdata/data", {"model.onnx"});
}

void openOnnx(const Bytes& input) {
    [[maybe_unused]] static const auto data =
        scratchFile("external.data", mapFile(fixture("peers/external.data")).span());
    if (!succeeds([&] { open(input, "onnx"); }))
        open(input, "pb");
}

Inputs npySeeds() {
    Inputs seeds = fixtures({".npy"});
    const Bytes archive = mapFile(fixture("peers/stored.npz"));
    Progress progress;
    for (const Bytes& array : readZipEntries(archive, listZip(archive), progress))
        seeds.emplace_back(array.text());
    return seeds;
}

/// The sample is too large to be a seed, so its manifest and index go around a small model.
Inputs cartonSeeds() {
    const Bytes sample = mapFile(test::sourceFile("resources/samples/fashion-mnist.carton"));
    const std::vector<ZipEntry> entries = listZip(sample);
    Progress progress;
    const std::vector<Bytes> contents = readZipEntries(sample, entries, progress);
    std::string shrunk;
    for (std::size_t index = 0; index < entries.size(); ++index) {
        const bool isModel = entries[index].name == "model/model.onnx";
        const Bytes content = isModel ? mapFile(fixture("peers/model.onnx")) : contents[index];
        shrunk += bundled(entries[index].name, content.text().substr(0, 2000));
    }
    const std::string linked = bundled("carton.toml", R"(spec_version = 1
required_platforms = ["x86_64-unknown-linux-gnu", "aarch64-apple-darwin"]
input = [{name = "words", dtype = "string", shape = "any", internal_name = "x"}]
self_test = [{inputs = {words = "@tensor_data/nest"}}]
[runner]
runner_name = "noop"
required_framework_version = ">=1.2, <2, ~1.4.0-pre.1, ^0.*"
runner_compat_version = 1
opts = {threads = 2, fast = true, scale = 0.5, name = "a"}
)") + bundled("tensor_data/index.toml", R"(tensor = [{name = "nest", dtype = "nested", inner = ["words"]},
{name = "words", dtype = "string", shape = [2], file = "words.toml"}])") +
                               bundled("tensor_data/words.toml", R"(data = ["a", "b"])") +
                               bundled("MANIFEST", "model/far.bin=abc\n") +
                               bundled("LINKS", "[urls]\nabc = [\"https://example.invalid/far\"]\n");
    return {shrunk, linked};
}

}  // namespace

std::vector<Target> modelTargets() {
    return {
        {"burn-mpk", [] { return fixtures({".mpk"}); }, [](const Bytes& input) { open(input, "mpk"); }},
        {"burn-json", [] { return fixtures({"-full.json", "-half.json"}); },
         [](const Bytes& input) { open(input, "json"); }},
        {"burn-bin", [] { return fixtures({".bin"}); }, openBincode},
        {"burnpack", [] { return fixtures({".bpk"}); }, [](const Bytes& input) { open(input, "bpk"); }},
        {"safetensors", [] { return fixtures({".safetensors"}); }, openSafetensors},
        {"pickle", [] { return bundlesOf(fixtures({".pt", ".ckpt"}) + filesIn(fixture("checkpoints"), {".pt"})); },
         openPickle},
        {"torchscript",
         [] {
             return bundlesOf(filesIn(fixture("torchscript"), {".pt"}) + filesIn(fixture("goldens/programs"), {".pt"}) +
                              fixtures({"script.pt"}));
         },
         openPickle},
        {"pt2",
         [] { return bundlesOf(filesIn(fixture("goldens/programs"), {".pt2"}) + filesIn(fixture("pt2"), {".pt2"})); },
         [](const Bytes& input) { open(archiveOf(input), "pt2"); }},
        {"onnx", onnxSeeds, openOnnx},
        {"npy", npySeeds, [](const Bytes& input) { open(input, "npy"); }},
        {"zip", [] { return fixtures({".npz", "state.pt", "script.pt", "state-full.mpk.gz"}); },
         [](const Bytes& input) { open(input, "npz"); }},
        {"gguf", [] { return fixtures({".gguf"}); }, [](const Bytes& input) { open(input, "gguf"); }},
        {"tflite", [] { return filesIn(fixture("tflite"), {".tflite"}); },
         [](const Bytes& input) { open(input, "tflite"); }},
        {"carton", cartonSeeds, [](const Bytes& input) { open(archiveOf(input), "carton"); }},
    };
}

}  // namespace ember::fuzz
