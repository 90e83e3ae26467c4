#include "core/mapping/hub/sentence_steps.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/model/hub.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember {
namespace {

constexpr Limit stepCount{"modules of sentence-transformers", 64};
constexpr std::string_view stepsFile = "modules.json";
constexpr std::string_view settingsFile = "config_sentence_transformers.json";

struct Mode {
    std::string_view name;
    std::string_view flag;  ///< How older releases spell it. Their results are joined in the order of this table.
};

constexpr Mode allModes[] = {
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"mean", "pooling_mode_mean_tokens"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"},
};

[[noreturn]] void refuse(const Model& model, std::string_view file, const std::string& what) {
    fail({.code = ErrorCode::Unsupported,
          .file = hubPath(model, file).string(),
          .cause = fmt::format("{} is not implemented", what),
          .remedy = "Without modules.json, the model gives its hidden states."});
}

[[noreturn]] void damaged(const Model& model, std::string_view file, std::string cause) {
    fail({.code = ErrorCode::Corrupt,
          .file = hubPath(model, file).string(),
          .cause = std::move(cause),
          .remedy = "Download the model's whole folder again."});
}

/// Refuses a setting that is stated, and is not that text.
void expectText(const Model& model, std::string_view file, const NodePtr& settings, std::string_view key,
                std::string_view wanted) {
    const NodePtr value = settings ? nodeAt(settings, key) : nullptr;
    const std::string* text = textOf(value.get());
    if (value && value->kind != NodeKind::None && (text == nullptr || *text != wanted))
        refuse(model, file, fmt::format("{} = {}", key, printable(formatValue(*value))));
}

struct Step {
    std::string type;
    std::string kind;  ///< The class, if it is the library's own. Its package has moved between releases.
    std::string folder;

    std::string settingsFile() const { return folder.empty() ? "config.json" : folder + "/config.json"; }
};

std::vector<Step> stepsOf(const Model& model, const Node& list) {
    if (!list.isList())
        damaged(model, stepsFile, "this is no list of modules");
    stepCount.check(list.children.size());
    std::vector<Step> steps;
    for (const Child& entry : list.children) {
        const std::string* type = textOf(entry.node->find("type"));
        const std::string* folder = textOf(entry.node->find("path"));
        if (type == nullptr || folder == nullptr)
            damaged(model, stepsFile, fmt::format("module {} lacks its type or its path", entry.name));
        steps.push_back(
            {*type, type->starts_with("sentence_transformers.") ? type->substr(type->rfind('.') + 1) : "", *folder});
    }
    return steps;
}

/// What is pooled has to be the last hidden state of the model as its config describes it.
void checkTransformer(const Model& model) {
    constexpr std::string_view file = "sentence_bert_config.json";
    const NodePtr settings = hubJson(model, file);
    expectText(model, file, settings, "transformer_task", "feature-extraction");
    expectText(model, file, settings, "module_output_name", "token_embeddings");
    expectText(model, file, settings, "modality_config.text.method", "forward");
    expectText(model, file, settings, "modality_config.text.method_output_name", "last_hidden_state");
    for (const char* key : {"config_args", "config_kwargs"}) {
        const Node* changes = settings ? settings->find(key) : nullptr;
        if (changes == nullptr)
            continue;
        for (const Child& change : changes->children) {
            if (change.name != "trust_remote_code")
                refuse(model, file, fmt::format("{}.{}", key, printable(change.name)));
        }
    }
}

std::vector<NodePtr> modesOf(const Model& model, const std::string& file, const NodePtr& settings) {
    std::vector<NodePtr> modes;
    if (const NodePtr stated = nodeAt(settings, "pooling_mode")) {
        for (const Child& entry : stated->isList() ? stated->children : Children{{"", stated}}) {
            const std::string* name = textOf(entry.node.get());
            if (name == nullptr || std::ranges::count(allModes, *name, &Mode::name) == 0)
                refuse(model, file, fmt::format("pooling_mode = {}", printable(formatValue(*entry.node))));
            modes.push_back(entry.node);
        }
        if (modes.empty())
            damaged(model, file, "pooling_mode names no mode");
        return modes;
    }
    for (const Mode& mode : allModes) {
        const Node* flag = settings->find(mode.flag);
        if (flag != nullptr && !truthOf(flag))
            damaged(model, file, fmt::format("{} is neither true nor false", mode.flag));
        if (truthOf(flag) == true)
            modes.push_back(scalarNode(std::string(mode.name)));
    }
    return modes.empty() ? std::vector{scalarNode(std::string("mean"))} : modes;
}

bool hasDefaultPrompt(const NodePtr& settings) {
    const std::string* name = settings ? textOf(settings->find("default_prompt_name")) : nullptr;
    const Node* prompts = name != nullptr ? settings->find("prompts") : nullptr;
    const std::string* prompt = prompts != nullptr ? textOf(prompts->find(*name)) : nullptr;
    return prompt != nullptr && !prompt->empty();
}

/// transformers' names for torch.nn's activations.
constexpr std::pair<std::string_view, std::string_view> activations[] = {
    {"Tanh", "tanh"}, {"Identity", "linear"}, {"ReLU", "relu"},
    {"GELU", "gelu"}, {"SiLU", "silu"},       {"Sigmoid", "sigmoid"},
    {"Mish", "mish"}, {"ReLU6", "relu6"},     {"LeakyReLU", "leaky_relu"},
};

std::string activationOf(const Model& model, const Step& step, const Node* stated) {
    if (stated == nullptr)
        return "tanh";
    const std::string* name = textOf(stated);
    for (const auto& [type, ours] : activations) {
        if (name != nullptr && name->starts_with("torch.nn.") && name->substr(name->rfind('.') + 1) == type)
            return std::string(ours);
    }
    refuse(model, step.settingsFile(), fmt::format("activation_function = {}", printable(formatValue(*stated))));
}

NodePtr denseStep(const Model& model, const Step& step, const NodePtr& settings) {
    if (!settings || settings->kind != NodeKind::Struct)
        damaged(model, step.settingsFile(), "the settings of the Dense that modules.json names are missing");
    for (const char* name : {"/model.safetensors", "/pytorch_model.bin"}) {
        std::optional<Bytes> content = hubFile(model, step.folder + name);
        if (!content)
            continue;
        auto weights = std::make_shared<StepWeights>();
        weights->file = hubPath(model, step.folder + name);
        weights->content = std::move(*content);
        Node node{.kind = NodeKind::Struct};
        node.children = {{"type", scalarNode(step.kind)},
                         {"path", scalarNode(step.folder)},
                         {"activation", scalarNode(activationOf(model, step, settings->find("activation_function")))},
                         {"bias", scalarNode(truthOf(settings->find("bias")).value_or(true))},
                         {"use_residual", scalarNode(truthOf(settings->find("use_residual")).value_or(false))}};
        node.details = std::move(weights);
        return makeNode(std::move(node));
    }
    damaged(model, step.folder + "/model.safetensors", "the weights of the Dense that modules.json names are missing");
}

NodePtr normalizeStep() {
    return groupNode(NodeKind::Struct, {{"type", scalarNode(std::string("Normalize"))}});
}

NodePtr stepAfterPooling(const Model& model, const Step& step) {
    const NodePtr settings = step.folder.empty() ? nullptr : hubJson(model, step.settingsFile());
    for (const char* key : {"module_input_name", "module_output_name"})
        expectText(model, step.settingsFile(), settings, key, "sentence_embedding");
    return step.kind == "Dense" ? denseStep(model, step, settings) : normalizeStep();
}

Children entriesOf(std::vector<NodePtr> modes, std::vector<NodePtr> steps) {
    return {{"modes", listNode(NodeKind::Vec, std::move(modes))}, {"steps", listNode(NodeKind::Vec, std::move(steps))}};
}

}  // namespace

NodePtr poolingOf(const Model& model) {
    const NodePtr list = hubJson(model, stepsFile);
    if (!list)
        return nullptr;
    const std::vector<Step> steps = stepsOf(model, *list);
    std::vector<NodePtr> later;
    for (std::size_t index = 0; index < steps.size(); ++index) {
        const Step& step = steps[index];
        if (!isInWordList(step.kind, index == 0 ? "Transformer" : index == 1 ? "Pooling" : "Dense Normalize"))
            refuse(model, stepsFile, fmt::format("{} as module {}", printable(shortened(step.type)), index));
        if (index > 1)
            later.push_back(stepAfterPooling(model, step));
    }
    // A cross-encoder has only its Transformer.
    if (steps.size() < 2)
        return nullptr;
    checkTransformer(model);

    const std::string file = steps[1].settingsFile();
    const NodePtr pooling = hubJson(model, file);
    if (!pooling || pooling->kind != NodeKind::Struct)
        damaged(model, file, "the settings of the Pooling that modules.json names are missing");
    const NodePtr settings = hubJson(model, settingsFile);
    if (truthOf(pooling->find("include_prompt")) == false && hasDefaultPrompt(settings))
        refuse(model, file, "include_prompt = false with a default prompt");

    Children entries = entriesOf(modesOf(model, file, pooling), std::move(later));
    if (const NodePtr width = settings ? nodeAt(settings, "truncate_dim") : nullptr;
        width && width->kind != NodeKind::None) {
        if (unsignedOf(width.get()).value_or(0) == 0)
            damaged(model, settingsFile, "truncate_dim is no number above zero");
        entries.push_back({"truncate_dim", width});
    }
    return groupNode(NodeKind::Struct, std::move(entries));
}

NodePtr poolingOfGguf(std::uint64_t type) {
    if (type == 0)
        return nullptr;
    if (type > 3)
        fail(ErrorCode::Unsupported, fmt::format("the file has pooling_type = {}, which is not implemented", type),
             "Open the folder that it was converted from.");
    // The file does not say whether the model normalises. llama.cpp's programs do, unless they are told not to.
    const std::string mode = type == 1 ? "mean" : type == 2 ? "cls" : "lasttoken";
    return groupNode(NodeKind::Struct, entriesOf({scalarNode(mode)}, {normalizeStep()}));
}

}  // namespace ember
