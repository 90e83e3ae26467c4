#include "core/api/hub_conversion.h"

#include "core/api/description.h"
#include "core/api/hub_weights.h"
#include "core/base/text.h"
#include "core/formats/registry.h"
#include "core/mapping/hub/gguf_conversion.h"
#include "core/media/chat/chat_template.h"
#include "core/media/text/tokenizer_conversion.h"
#include "core/model/hub.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ember::api {
namespace {

/// The tensors that the graph reads. The others are masks, or a part that llama.cpp keeps in a file of its own.
Children usedTensors(const Model& model, const sketch::Compiled& compiled, Diagnostics& diagnostics) {
    std::set<std::string_view> read;
    for (const Initializer& weight : compiled.graph->initializers)
        read.insert(weight.name);
    Children tensors = tensorsOf(model.tree);
    std::erase_if(tensors, [&](const Child& entry) { return !read.contains(entry.name); });
    if (!compiled.unread.empty())
        diagnostics.push_back(warningThat(fmt::format("The GGUF leaves out what the text model does not use: {}.",
                                                      printable(listSome(compiled.unread)))));
    return tensors;
}

/// Gives the tensors their final types, and returns that of most values.
DType settleTypes(Children& tensors, std::optional<Precision> precision, Diagnostics& diagnostics, Progress& progress) {
    if (precision == Precision::Double)
        fail(ErrorCode::InvalidArgument, "llama.cpp does not compute with f64", "Choose half, bf16 or full.",
             Option::Precision);
    const auto typeFor = [&](const Child& entry) {
        const Tensor& tensor = entry.node->tensor.value();
        if (hub::staysSingle(entry.name, tensor))
            return DType::F32;
        return precision ? floatTypeOf(*precision) : tensor.dtype() == DType::BF16 ? DType::BF16 : DType::F16;
    };
    castWeights(tensors, typeFor, diagnostics, progress);
    return mainFloatType(tensors);
}

void addGeneral(Children& keys, const Model& folder, const hub::GgufContent& content) {
    Description card;
    readCard(card, folder);
    const auto add = [&](std::string key, std::string text) {
        if (!text.empty())
            keys.push_back({std::move(key), scalarNode(std::move(text))});
    };
    add("general.architecture", content.architecture);
    add("general.type", "model");
    add("general.name", card.name.substr(card.name.rfind('/') + 1));
    add("general.license", card.licence);
}

/// llama.cpp's programs take these in place of their own defaults.
void addSampling(Children& keys, const Node& generation) {
    if (const std::optional<std::uint64_t> topK = unsignedOf(generation.find("top_k")); topK && *topK <= INT32_MAX)
        keys.push_back({"general.sampling.top_k", makeNode({.kind = NodeKind::Scalar,
                                                            .scalar = static_cast<std::int64_t>(*topK),
                                                            .storedType = DType::I32})});
    for (const auto& [key, setting] : samplingKeys) {
        if (const std::optional<double> value = realOf(generation.find(setting)))
            keys.push_back({std::string(key), hub::f32Node(*value)});
    }
}

void addTokenizer(Model& gguf, const Model& folder, const hub::GgufContent& content, const Node& config,
                  Diagnostics& diagnostics, Progress& progress) {
    Children& keys = gguf.metadata;
    const std::uint64_t size = nodeAt(gguf.tree, "token_embd.weight")->tensor.value().shape().at(0);
    if (const Node* types = findChild(content.tensors, "token_types.weight");
        types != nullptr || content.architecture == "bert")
        keys.push_back({"tokenizer.ggml.token_type_count",
                        hub::u32Node(types != nullptr ? types->tensor.value().shape().at(0) : 1)});
    if (!media::hasTokenizer(folder)) {
        if (const std::string key = content.architecture + ".vocab_size"; findChild(keys, key) == nullptr)
            keys.push_back({key, hub::u32Node(size)});
        keys.push_back({"tokenizer.ggml.model", scalarNode(std::string("none"))});
        diagnostics.push_back(warningThat("The folder has no tokenizer, so the GGUF takes only token ids."));
        return;
    }
    std::ranges::move(media::text::ggufKeysOfTokenizer(folder, gguf, config, size, diagnostics, progress),
                      std::back_inserter(keys));
    const std::optional<media::ChatTemplate> chat = media::chatTemplateOf(folder);
    if (chat)
        keys.push_back({"tokenizer.chat_template", scalarNode(chat->text)});
    if (chat && chat->forTools) {
        keys.push_back({"tokenizer.chat_template.tool_use", scalarNode(chat->forTools->text)});
        keys.push_back({"tokenizer.chat_templates", listNode(NodeKind::Vec, {scalarNode(std::string("tool_use"))})});
    }
}

Model converted(const Model& folder, const HubView& view, std::optional<Precision> precision, Diagnostics& diagnostics,
                Progress& progress) {
    if (view.refusal)
        fail(*view.refusal);
    hub::requireConvertible(view.modelType);
    progress.begin("Converting to GGUF");
    const Runnable source = underArchitecture(folder, progress);
    source.accepted();
    const sketch::Compiled& compiled = source.compiled.value();
    append(diagnostics, folder.omissions);
    // The others are on unknown settings, and on an adapter that is not applied.
    std::ranges::copy_if(source.notes, std::back_inserter(diagnostics),
                         [](const Diagnostic& note) { return note.severity != Severity::Note; });
    hub::GgufContent content =
        hub::ggufOf(view.modelType, *compiled.config, usedTensors(folder, compiled, diagnostics), diagnostics);

    Model gguf{.layout = Layout::PyTorch, .warnings = folder.warnings, .guesses = folder.guesses};
    gguf.origin = folder.origin;
    gguf.origin.format = formatWithId("gguf")->info();
    gguf.tree = treeFromDottedNames(content.tensors);
    addGeneral(gguf.metadata, folder, content);
    hub::ConfigObject tokens(view.config->children);
    if (NodePtr generation = hubJson(folder, "generation_config.json")) {
        addSampling(gguf.metadata, *generation);
        tokens.set("eos_token_id", hub::ConfigObject(generation->children).take("eos_token_id"));
    }
    gguf.metadata.insert(gguf.metadata.end(), content.keys.begin(), content.keys.end());

    const Runnable readBack = underArchitecture(gguf, progress);
    if (readBack.refusal)
        fail(ErrorCode::Unsupported, "a GGUF cannot hold this model, since there " + readBack.refusal->cause,
             "Convert it to ONNX, which keeps all of the model.");
    hub::reportLostSettings(*compiled.config, *readBack.compiled.value().config, diagnostics);
    addTokenizer(gguf, folder, content, *tokens.node(), diagnostics, progress);

    const DType type = settleTypes(content.tensors, precision, diagnostics, progress);
    gguf.tree = treeFromDottedNames(std::move(content.tensors));
    gguf.metadata.push_back({"general.quantization_version", hub::u32Node(2)});
    gguf.metadata.push_back({"general.file_type", hub::u32Node(type == DType::F16 ? 1 : type == DType::BF16 ? 32 : 0)});
    return gguf;
}

}  // namespace

Model asGguf(const Model& folder, Diagnostics& diagnostics, Progress& progress, std::optional<Precision> precision) {
    if (folder.origin.format.id == "gguf")
        return folder;
    const Model weights = withoutWrapper(withoutForwardPass(folder), diagnostics);
    return inFile(folder.origin.file,
                  [&] { return converted(weights, requireHubView(weights), precision, diagnostics, progress); });
}

}  // namespace ember::api
