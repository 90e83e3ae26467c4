// An input is the name of a fixture, a line break, and JSON: the settings that go with that fixture's weights.
#include "core/base/text.h"
#include "core/frontends/forward_pass.h"
#include "core/mapping/adapter_file.h"
#include "core/mapping/adapters.h"
#include "core/model/json_tree.h"
#include "core/model/tree.h"
#include "core/runtime/decoding/decoder.h"
#include "tests/fuzz/target.h"
#include "tests/support/hub_fixtures.h"

#include <map>

namespace ember::fuzz {
namespace {

using Models = std::map<std::string, Snapshot, std::less<>>;

Models openAll(const std::string& within) {
    Models models;
    for (const std::string& name : test::hubFixtureNames()) {
        if (const std::filesystem::path file = test::fixture("hub/" + name) / within; exists(file))
            models[name] = test::open(file);
    }
    return models;
}

const Models& folders() {
    static const Models models = openAll("model.safetensors");
    return models;
}

const Models& ggufs() {
    static const Models models = openAll("golden/model.gguf");
    return models;
}

std::pair<Snapshot, std::string_view> partsOf(const Bytes& input, const Models& models) {
    const std::size_t end = input.text().find('\n');
    const auto model = models.find(input.text().substr(0, end));
    if (model == models.end() || end == std::string_view::npos)
        fail(ErrorCode::Corrupt, "the first line names no fixture");
    return {model->second, input.text().substr(end + 1)};
}

void compileAndStep(const Model& model) {
    Progress progress;
    std::optional<ForwardPass> pass = architectureFor(model);
    if (!pass)
        fail(ErrorCode::Unsupported, "these are no settings of transformers");
    const Runnable runnable = withForwardPass(model, *pass, progress);
    if (runnable.refusal)
        refuseFaultIn(runnable.refusal->cause);
    runnable.accepted();
    if (!runnable.compiled->canDecode)
        return;
    pass->options.decodes = true;
    runtime::Decoder decoder(*withForwardPass(model, *pass, progress).accepted(),
                             {.session = {.memoryLimit = std::uint64_t{256} << 20}});
    if (decoder.encoderInputs().empty())
        decoder.logitsAfter(std::vector<std::int64_t>{3, 4, 5}, progress);
}

void readConfig(const Bytes& input) {
    const auto [model, text] = partsOf(input, folders());
    compileAndStep(*test::withConfig(*model, Bytes::copyOf(asBytes(text))));
}

/// The target "gguf" has the file's syntax. As JSON, the keys can change freely and still reach their readers.
void readMetadata(const Bytes& input) {
    const auto [stored, text] = partsOf(input, ggufs());
    Model model = *stored;
    model.metadata = parseJsonTree(text)->children;
    compileAndStep(model);
}

const Models& adapters() {
    static const Models models{{"gpt2", test::open(test::fixture("merge/gpt2"))},
                               {"llama", test::open(test::fixture("merge/llama"))}};
    return models;
}

void readAdapterConfig(const Bytes& input) {
    const auto [stored, text] = partsOf(input, adapters());
    Model adapter = *stored;
    adapter.assets = Assets([config = Bytes::copyOf(asBytes(text))](std::string_view /*name*/) { return config; });
    Progress progress;
    Diagnostics notes;
    summaryOf(readAdapter(adapter), progress);
    const Model merged = withAdapter(*partsOf(input, folders()).first, adapter, notes, progress);
    for (const Child& entry : tensorsOf(merged.tree))
        entry.node->tensor.value().contiguous(progress);
}

Inputs adapterSeeds() {
    Inputs seeds;
    for (const auto& [name, model] : adapters())
        seeds.push_back(name + '\n' + std::string(model->assets.read(adapterConfigName).value().text()));
    return seeds;
}

Inputs configSeeds() {
    Inputs seeds;
    for (const auto& [name, model] : folders())
        seeds.push_back(name + '\n' + std::string(model->assets.read("config.json").value().text()));
    return seeds;
}

std::string jsonOf(const Node& value) {
    if (!value.isList())
        return textOf(&value) != nullptr ? jsonString(*textOf(&value)) : formatValue(value);
    std::vector<std::string> entries(lengthOf(value));
    const LongList::Cursor next = cursorOn(value);
    for (std::string& entry : entries)
        entry = jsonOf(*next());
    return '[' + join(entries, ",") + ']';
}

Inputs metadataSeeds() {
    Inputs seeds;
    for (const auto& [name, model] : ggufs()) {
        std::vector<std::string> entries;
        for (const auto& [key, value] : model->metadata) {
            if (!key.starts_with("tokenizer."))
                entries.push_back(jsonString(key) + ':' + jsonOf(*value));
        }
        seeds.push_back(name + "\n{" + join(entries, ",\n") + '}');
    }
    return seeds;
}

}  // namespace

std::vector<Target> hubTargets() {
    return {{"hub-config", configSeeds, readConfig},
            {"hub-gguf", metadataSeeds, readMetadata},
            {"adapter-config", adapterSeeds, readAdapterConfig}};
}

}  // namespace ember::fuzz
