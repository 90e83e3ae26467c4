#include "core/base/text.h"
#include "core/mapping/hub/gguf_conversion.h"
#include "core/model/hub.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ember::hub {
namespace {

constexpr std::string_view originalKey = "original_max_position_embeddings";

[[noreturn]] void refuse(std::string_view what) {
    fail(ErrorCode::Unsupported, fmt::format("writing {} as a Hugging Face folder is not implemented", what),
         "Convert it to ONNX, or use the folder that the GGUF was made from.");
}

/// A GGUF has only the divisors that Llama 3's scaling gives, so this looks for settings that give the same.
ConfigObject asLlama3(ConfigObject rope, std::uint64_t width, std::uint64_t context) {
    const NodePtr stated = rope.take("rope_freqs");
    std::vector<double> divisors;
    for (const Child& entry : stated->children)
        divisors.push_back(realOf(entry.node.get()).value_or(0));
    if (std::ranges::all_of(divisors, [](double divisor) { return divisor == 1; }))
        return rope;
    if (!hasText(rope.entries(), "rope_type", "default") || divisors.size() * 2 != width)
        refuse("the tensor 'rope_freqs.weight' with these other settings of RoPE");

    const std::uint64_t original = context > 8192 ? 8192 : std::max<std::uint64_t>(context / 2, 1);
    const double factor = divisors.back();
    const double theta = realOf(rope.find("rope_theta")).value_or(1e4);
    // The share of its frequency that a pair keeps is a ramp over the turns that it makes in the original context.
    const auto turnsOf = [&](std::size_t pair) {
        return static_cast<double>(original) / (2 * std::numbers::pi) /
               std::pow(theta, 2 * static_cast<double>(pair) / static_cast<double>(width));
    };
    const auto keptOf = [&](std::size_t pair) { return (1 / divisors[pair] - 1 / factor) / (1 - 1 / factor); };
    const std::size_t firstChanged =
        std::ranges::find_if(divisors, [](double each) { return each != 1; }) - divisors.begin();
    const std::size_t firstStretched = std::ranges::find(divisors, factor) - divisors.begin();
    std::vector<std::pair<double, double>> ramps{{1, 4}, {2 * turnsOf(0), 4 * turnsOf(0)}};
    for (const std::size_t fast : {firstChanged, firstChanged - 1}) {
        for (const std::size_t slow : {firstStretched - 1, firstStretched}) {
            if (fast >= slow || slow >= divisors.size())
                continue;
            const double span = (turnsOf(fast) - turnsOf(slow)) / (keptOf(fast) - keptOf(slow));
            const double fewest = turnsOf(slow) - keptOf(slow) * span;
            ramps.emplace_back(fewest, fewest + span);
        }
    }
    rope.set("rope_type", std::string("llama3"));
    rope.set("factor", factor);
    rope.set(originalKey, original);
    for (const auto& [fewest, most] : ramps) {
        rope.set("low_freq_factor", fewest);
        rope.set("high_freq_factor", most);
        if (fewest > 0 && most > fewest &&
            std::ranges::equal(llama3Divisors(rope, width), divisors,
                               [](double a, double b) { return std::abs(a / b - 1) < 1e-5; }))
            return rope;
    }
    refuse("a 'rope_freqs.weight' that is not Llama 3's scaling");
}

/// transformers 4 would ignore rope_parameters without a word, and 5 reads the older keys too.
void spellRope(ConfigObject& config, std::string_view modelType) {
    const NodePtr stated = config.take("rope_parameters");
    if (!stated)
        return;
    ConfigObject rope(stated->children);
    if (const NodePtr local = rope.take("sliding_attention")) {
        config.set("rope_local_base_freq", ConfigObject(local->children).take("rope_theta"));
        rope = ConfigObject(rope.take("full_attention")->children);
    }
    const std::uint64_t context = unsignedOf(config.find("max_position_embeddings")).value_or(0);
    if (rope.find("rope_freqs") != nullptr)
        rope = asLlama3(rope, unsignedOf(config.find("head_dim")).value_or(0), context);
    // This family came with transformers 5, and has a default share of its own.
    if (modelType.starts_with("qwen3_5")) {
        rope.setDefault("partial_rotary_factor", scalarNode(1.0));
        config.set("rope_parameters", rope.node());
        return;
    }
    config.set("rope_theta", rope.take("rope_theta"));
    config.set("partial_rotary_factor", rope.take("partial_rotary_factor"));
    if (modelType == "phi3")
        config.set(originalKey, unsignedOf(rope.find(originalKey)).value_or(context));
    if (!hasText(rope.entries(), "rope_type", "default"))
        config.set("rope_scaling", rope.node());
}

/// Checkpoints have a matrix for each expert, and Mixtral's have names of their own.
void addTensor(std::string name, const Tensor& tensor, bool isMixtral, Children& tensors) {
    const auto add = [&](std::string path, const Tensor& values) {
        constexpr std::pair<std::string_view, std::string_view> mixtral[] = {
            {".mlp.", ".block_sparse_moe."}, {".gate_proj.", ".w1."}, {".down_proj.", ".w2."}, {".up_proj.", ".w3."}};
        for (const auto& [from, to] : mixtral) {
            if (const std::size_t place = path.find(from); isMixtral && place != std::string::npos)
                path.replace(place, from.size(), to);
        }
        tensors.push_back({std::move(path), paramNode(values)});
    };
    const std::string stem = name.substr(0, name.rfind('.') + 1);
    if (!stem.ends_with(".experts.") || tensor.rank() != 3) {
        add(std::move(name), tensor);
        return;
    }
    const std::string projection = name.substr(stem.size());
    const Shape& shape = tensor.shape();
    for (std::uint64_t expert = 0; expert < shape[0]; ++expert) {
        const Tensor matrix = reshaped(sliced(tensor, 0, expert, 1), {shape[1], shape[2]});
        const auto pathOf = [&](std::string_view part) { return fmt::format("{}{}.{}.weight", stem, expert, part); };
        if (projection != "gate_up_proj") {
            add(pathOf(projection), matrix);
            continue;
        }
        add(pathOf("gate_proj"), sliced(matrix, 0, 0, shape[1] / 2));
        add(pathOf("up_proj"), sliced(matrix, 0, shape[1] / 2, shape[1] / 2));
    }
}

}  // namespace

FolderContent folderContentOf(const HubView& view) {
    const std::string& type = view.modelType;
    if (!isInWordList(type, "llama mistral mixtral qwen2 qwen3 qwen3_moe gemma gemma2 gemma3_text phi3 gpt2 bert "
                            "distilbert qwen3_5_text qwen3_5_moe_text"))
        refuse(fmt::format("a GGUF of the model_type '{}'", printable(type)));
    FolderContent content;
    ConfigObject& config = content.config;
    config = ConfigObject(view.config->children);
    spellRope(config, type);
    for (const auto& [name, node] : tensorsOf(view.tree)) {
        const Tensor& tensor = node->tensor.value();
        addTensor(name, tensor, type == "mixtral", content.tensors);
        if (name == "transformer.wte.weight")
            config.set("vocab_size", tensor.shape().at(0));
        if (name == "transformer.h.0.mlp.c_fc.weight")
            config.set("n_inner", tensor.shape().at(1));
        if (type != "mixtral" && name.ends_with(".experts.down_proj"))
            config.set("moe_intermediate_size", tensor.shape().back());
    }
    return content;
}

}  // namespace ember::hub
