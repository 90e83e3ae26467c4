#include "core/api/hub_package.h"

#include "core/api/checks/package_check.h"
#include "core/api/description.h"
#include "core/api/hub_weights.h"
#include "core/api/running/text_inputs.h"
#include "core/api/samples.h"
#include "core/base/text.h"
#include "core/edit/package_edits.h"
#include "core/mapping/hub/hub_view.h"
#include "core/model/hub.h"

#include <fmt/format.h>

namespace ember::api {
namespace {

constexpr std::string_view companions =
    "config.json tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json vocab.txt vocab.json "
    "merges.txt chat_template.jinja chat_template.json generation_config.json preprocessor_config.json "
    "processor_config.json sentence_bert_config.json config_sentence_transformers.json modules.json "
    "1_Pooling/config.json";

/// An ONNX file may lie beside anything, so only one that reads text counts.
bool isFromHub(const Model& model) {
    return model.origin.format.holds.graph ? model.graph && textInputOf(model) != nullptr
                                           : hubViewOf(withoutForwardPass(model)).has_value();
}

bool hasArchitecture(const Model& model) {
    return model.graph && !model.origin.format.holds.graph && isFromHub(model);
}

}  // namespace

std::string manifestFor(const Model& model) {
    Description card{.name = std::filesystem::path(model.origin.file).stem().string()};
    if (!model.origin.format.holds.graph && isFromHub(model))
        readCard(card, model);
    return "model_name = " + tomlString(card.name) +
           (card.licence.empty() ? "" : "\nlicense = " + tomlString(card.licence));
}

void addHubFiles(Package& package, const Model& model, Diagnostics& notes) {
    if (!isFromHub(model))
        return;
    if (findChild(model.metadata, "tokenizer.ggml.tokens") != nullptr)
        notes.push_back(warningThat("A GGUF's tokenizer is no file of its own, so the package takes only token ids."));
    if (findChild(model.metadata, "general.architecture") != nullptr)
        return;
    std::vector<std::string> added;
    for (const std::string_view name : split(companions, ' ')) {
        if (std::optional<Bytes> content = hubFile(model, name)) {
            package.setFile(fmt::format("model/{}", name), std::move(*content));
            added.emplace_back(name);
        }
    }
    if (!added.empty())
        notes.push_back(noteThat(fmt::format("The package also has the model's {}.", join(added, ", "))));
}

void addSampleTest(Package& package, const Model& model, Diagnostics& notes, Progress& progress) {
    if (!hasArchitecture(model) || package.manifest.runner != "onnx" || !package.manifest.selfTests.empty())
        return;
    const Result<> recorded = attempt([&] {
        runtime::Session session(model);
        const Sample sample = sampleOf(model, session, {}, {}, progress);
        NamedTensors outputs;
        for (const auto& [name, tensor] : sample.outputs)
            outputs.emplace_back(name, tensor);
        recordCase(package, "self_test", "made-up input", {sample.inputs.begin(), sample.inputs.end()}, outputs,
                   progress);
    });
    progress.checkCancelled();
    if (!recorded)
        notes.push_back(warningThat(fmt::format("The package has no self-test: {}.", recorded.error().cause)));
}

Snapshot inHubPackage(Snapshot model, const Format& format, Scan scan, Diagnostics& notes, Progress& progress) {
    if (!format.info().holds.package || !hasArchitecture(*model))
        return model;
    Package package = model->package ? *model->package : packageAround(*model, "", notes, progress);
    if (scan == Scan::Now)
        addSampleTest(package, *model, notes, progress);
    auto packed = std::make_shared<Model>(*model);
    packed->package = std::make_shared<const Package>(std::move(package));
    return packed;
}

}  // namespace ember::api
