#include "core/api/hub_package.h"

#include "core/api/description.h"
#include "core/api/running/text_inputs.h"
#include "core/base/text.h"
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

Model withoutGraph(Model model) {
    model.graph = nullptr;
    return model;
}

/// An ONNX file may lie beside anything, so only one that reads text counts.
bool isFromHub(const Model& model) {
    return model.origin.format.holds.graph ? model.graph && textInputOf(model) != nullptr
                                           : hubViewOf(withoutGraph(model)).has_value();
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

}  // namespace ember::api
