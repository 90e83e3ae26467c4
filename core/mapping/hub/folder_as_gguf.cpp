#include "core/base/text.h"
#include "core/mapping/hub/gguf_conversion.h"
#include "core/mapping/hub/gguf_family.h"
#include "core/mapping/hub/hybrids.h"
#include "core/model/hub.h"
#include "core/tensor/joined.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ember::hub {
namespace {

constexpr std::string_view convertible =
    "llama mistral ministral mixtral qwen2 qwen3 qwen3_moe gemma gemma2 gemma3 gemma3_text phi3 gpt2 bert distilbert "
    "qwen3_5_text qwen3_5_moe_text";
constexpr auto useOnnx = "Convert it to ONNX, which keeps all of the model.";

std::uint64_t countIn(const ConfigObject& config, std::string_view key) {
    return unsignedOf(config.find(key)).value_or(0);
}

std::string wordIn(const ConfigObject& config, std::string_view key) {
    const std::string* text = textOf(config.find(key));
    return text != nullptr ? *text : "";
}

ConfigObject objectIn(const ConfigObject& config, std::string_view key) {
    const Node* object = config.find(key);
    return object != nullptr ? ConfigObject(object->children) : ConfigObject();
}

Diagnostic lostSetting(std::string_view setting, std::string_view instead) {
    return harmThat(fmt::format("A GGUF cannot state {}. llama.cpp would {}.", setting, instead), useOnnx);
}

/// For each layer, how many tokens it sees; zero for all.
std::vector<std::uint64_t> windowsOf(const ConfigObject& config) {
    const std::string type = wordIn(config, "model_type");
    const bool hasWindow =
        type.starts_with("qwen") ? truthOf(config.find("use_sliding_window")) == true : type != "llama";
    const std::uint64_t reach = hasWindow && type != "gemma" ? countIn(config, "sliding_window") : 0;
    const std::uint64_t period = type == "gemma2" ? 2 : countIn(config, "sliding_window_pattern");
    const Node* listed = isOneOf(type, {"mixtral", "phi3", "qwen3_moe"}) ? nullptr : config.find("layer_types");
    std::vector<std::uint64_t> windows;
    for (std::uint64_t layer = 0; layer < countIn(config, "num_hidden_layers"); ++layer) {
        bool slides = true;
        if (listed != nullptr && layer < listed->children.size())
            slides = formatValue(*listed->children[layer].node).find("sliding") != std::string::npos;
        else if (type.starts_with("gemma"))
            slides = period == 0 || (layer + 1) % period != 0;
        else if (isOneOf(type, {"qwen2", "qwen3"}))
            slides = layer >= countIn(config, "max_window_layers");
        windows.push_back(slides ? reach : 0);
    }
    return windows;
}

/// Without the steps that only tell whether the checkpoint has a head.
std::string_view bare(std::string_view name) {
    while (isInWordList(name.substr(0, name.find('.')), "model language_model transformer bert distilbert") &&
           name.find('.') != std::string_view::npos)
        name.remove_prefix(name.find('.') + 1);
    return name;
}

std::string inCurrentNames(std::string_view stored) {
    constexpr std::pair<std::string_view, std::string_view> older[] = {
        {".block_sparse_moe.", ".mlp."}, {".w1.", ".gate_proj."},       {".w2.", ".down_proj."},
        {".w3.", ".up_proj."},           {"Norm.gamma", "Norm.weight"}, {"Norm.beta", "Norm.bias"}};
    std::string name(bare(stored));
    for (const auto& [from, to] : older) {
        if (const std::size_t place = name.find(from); place != std::string::npos)
            name.replace(place, from.size(), to);
    }
    return name;
}

bool haveSameValues(const Tensor& a, const Tensor& b) {
    if (a.shape() != b.shape())
        return false;
    Scratch scratch;
    std::vector<float> ofA;
    std::vector<float> ofB;
    for (std::uint64_t first = 0; a.source() != b.source() && first < a.elementCount(); first += Tensor::chunkLength) {
        ofA.resize(std::min(Tensor::chunkLength, a.elementCount() - first));
        ofB.resize(ofA.size());
        a.readValues(first, ofA, scratch);
        b.readValues(first, ofB, scratch);
        if (ofA != ofB)
            return false;
    }
    return true;
}

const GgufFamily& familyOf(std::string_view modelType) {
    static const std::vector<GgufFamilies> all{decoderFamilies(), hybridFamilies(), encoderFamilies()};
    std::string type(modelType == "ministral" ? "mistral" : modelType);
    if (isOneOf(type, {"gemma3", "qwen3_5", "qwen3_5_moe"}))
        type += "_text";
    for (const GgufFamilies& families : all) {
        const auto found = std::ranges::find(families, type, &GgufFamily::modelType);
        if (found != families.end() && isInWordList(type, convertible))
            return *found;
    }
    fail(ErrorCode::Unsupported,
         fmt::format("writing a GGUF of the model_type '{}' is not implemented", printable(shortened(type))),
         "Convert it to ONNX, or use llama.cpp's convert_hf_to_gguf.py.");
}

class Converter {
public:
    Converter(std::string_view modelType, const Node& config, Diagnostics& diagnostics)
        : m_family(familyOf(modelType)), m_config(config.children), m_diagnostics(diagnostics) {
        m_content.architecture = m_family.architecture;
    }

    GgufContent run(const Children& tensors) {
        const bool isDecoder = !is("gpt2 bert");
        if (isDecoder)
            completeHeads();
        for (const auto& [name, tensor] : withExpertsStacked(tensors))
            addTensor(name, tensor);
        settleHead();
        completeSizes();
        addListedKeys();
        if (isDecoder) {
            set("attention.value_length", u32Node(headWidth()));
            addRope();
            addWindows();
        }
        addOwnKeys();
        addPooling();
        m_content.keys = m_keys.entries();
        return std::move(m_content);
    }

private:
    using Named = std::vector<std::pair<std::string, Tensor>>;

    bool is(std::string_view architectures) const { return isInWordList(m_family.architecture, architectures); }
    std::uint64_t count(std::string_view key) const { return countIn(m_config, key); }
    bool isHybrid() const { return is("qwen35 qwen35moe"); }
    std::uint64_t headWidth() const { return count("head_dim"); }
    void set(std::string_view key, NodePtr value) {
        m_keys.set(fmt::format("{}.{}", m_family.architecture, key), std::move(value));
    }
    const Tensor* find(std::string_view name) const {
        const Node* node = findChild(m_content.tensors, name);
        return node != nullptr ? &node->tensor.value() : nullptr;
    }
    [[noreturn]] void refuse(std::string_view what) const {
        fail(ErrorCode::Unsupported, fmt::format("llama.cpp's {} has no place for {}", m_family.architecture, what),
             useOnnx);
    }

    void completeHeads() {
        const std::uint64_t heads = std::max<std::uint64_t>(count("num_attention_heads"), 1);
        if (count("num_key_value_heads") == 0)
            m_config.set("num_key_value_heads", heads);
        if (headWidth() == 0)
            m_config.set("head_dim", count("hidden_size") / heads);
        if (is("qwen2 phi3") && headWidth() * heads != count("hidden_size"))
            refuse("a head_dim other than hidden_size / num_attention_heads");
        const Node* dense = m_config.find("mlp_only_layers");
        if (is("qwen3moe") && (count("decoder_sparse_step") != 1 || (dense != nullptr && !dense->children.empty())))
            refuse("the dense layers of mlp_only_layers or decoder_sparse_step");
    }

    /// A GGUF has one tensor for each projection of all the experts of a layer.
    static Named withExpertsStacked(const Children& tensors) {
        Named named;
        std::map<std::string, std::map<std::uint64_t, Tensor>> stacks;
        for (const auto& [path, node] : tensors) {
            const std::string name = inCurrentNames(path);
            const Tensor& tensor = node->tensor.value();
            const auto steps = split(name, '.');
            const bool isOfExperts = steps.size() > 4 && steps[3] == "experts";
            const std::string stem = isOfExperts ? fmt::format("layers.{}.mlp.experts.", steps[1]) : "";
            if (isOfExperts && steps.size() == 7 && parseIndex(steps[4]) && steps[6] == "weight") {
                Shape shape = tensor.shape();
                shape.insert(shape.begin(), 1);
                stacks[stem + std::string(steps[5])].emplace(parseIndex(steps[4]).value_or(0), reshaped(tensor, shape));
            } else if (isOfExperts && steps.back() == "gate_up_proj" && tensor.rank() == 3) {
                const std::uint64_t half = tensor.shape()[1] / 2;
                named.emplace_back(stem + "gate_proj", sliced(tensor, 1, 0, half));
                named.emplace_back(stem + "up_proj", sliced(tensor, 1, half, half));
            } else {
                named.emplace_back(name, tensor);
            }
        }
        for (const auto& [name, experts] : stacks) {
            const DType first = experts.begin()->second.dtype();
            const bool isMixed =
                std::ranges::any_of(experts, [&](const auto& each) { return each.second.dtype() != first; });
            std::vector<Tensor> parts;
            for (const auto& [number, tensor] : experts)
                parts.push_back(isMixed ? cast(tensor, DType::F32) : tensor);
            named.emplace_back(name, concatenated(parts, 0));
        }
        return named;
    }

    Tensor converted(const std::string& name, const Tensor& tensor, Conversion conversion) const {
        StoredAs steps;
        steps.path = name;
        steps.node = paramNode(tensor);
        steps.offset = conversion == Conversion::AddsOne ? 1 : 0;
        steps.isTransposed = conversion == Conversion::Transposes && !name.ends_with(".bias");
        if (conversion == Conversion::InterleavesQueries || conversion == Conversion::InterleavesKeys) {
            const std::vector<std::int64_t> back =
                interleavedRows(steps, count(conversion == Conversion::InterleavesKeys ? "num_key_value_heads"
                                                                                       : "num_attention_heads"));
            steps.rows.resize(back.size());
            for (std::int64_t row = 0; row < std::ssize(back); ++row)
                steps.rows[back[row]] = row;
        }
        return restored(steps);
    }

    bool addHybridTensor(const std::string& name, const Tensor& tensor) {
        std::optional<Child> stored = qwen35TensorInGguf(name, tensor, m_config);
        if (stored)
            m_content.tensors.push_back(std::move(*stored));
        return stored.has_value();
    }

    void addTensor(const std::string& name, const Tensor& tensor) {
        // llama.cpp pools by itself.
        if (is("bert") && name.starts_with("pooler."))
            return;
        if (isHybrid() && addHybridTensor(name, tensor))
            return;
        for (const TensorRow& row : m_family.tensors) {
            const auto found = match(bare(row.name), name);
            if (!found || row.gguf.starts_with("cls") ||
                (!isOneOf(found->first, {"", ".weight"}) && !(row.mayHaveBias && found->first == ".bias")))
                continue;
            std::string stored = std::string(row.gguf).append(found->first);
            if (const std::size_t mark = stored.find('#'); mark != std::string::npos)
                stored.replace(mark, 1, found->second);
            if (stored.ends_with("attn_output.bias") && !is("llama gpt2 bert") &&
                find("blk.0.attn_output.bias") == nullptr)
                m_diagnostics.push_back(lostSetting("attention_bias for this architecture", "not load the file"));
            m_content.tensors.push_back({stored, paramNode(converted(name, tensor, row.conversion))});
            return;
        }
        refuse(fmt::format("the tensor '{}'", printable(name)));
    }

    void settleHead() {
        const Tensor* head = find("output.weight");
        const Tensor* tokens = find("token_embd.weight");
        const bool isTied = truthOf(m_config.find("tie_word_embeddings")) == true;
        const bool mustTie = is("gemma gemma2");
        if (head == nullptr || tokens == nullptr) {
            if (!isTied && m_config.find("pooling") == nullptr && !is("bert"))
                m_diagnostics.push_back(
                    harmThat("The model has no head, and llama.cpp would take its embedding for one.",
                             "Convert the model that has its lm_head."));
        } else if ((isTied || mustTie) && haveSameValues(*head, *tokens)) {
            std::erase_if(m_content.tensors, [](const Child& entry) { return entry.name == "output.weight"; });
        } else if (mustTie) {
            refuse("an lm_head that differs from the embedding");
        }
    }

    /// The weights know the sizes that a config may leave out.
    void completeSizes() {
        const auto take = [&](std::string_view key, std::string_view name, std::size_t axis) {
            if (const Tensor* tensor = find(name); tensor != nullptr && axis < tensor->rank())
                m_config.set(key, tensor->shape()[axis]);
        };
        take("vocab_size", "token_embd.weight", 0);
        take(m_family.modelType == "distilbert" ? "hidden_dim" : "intermediate_size", "blk.0.ffn_down.weight", 1);
        take(is("llama") ? "intermediate_size" : "moe_intermediate_size", "blk.0.ffn_down_exps.weight", 2);
        take(is("llama") ? "num_local_experts" : "num_experts", "blk.0.ffn_down_exps.weight", 0);
        take("shared_expert_intermediate_size", "blk.0.ffn_down_shexp.weight", 1);
        if (is("bert"))
            take("hidden_size", "token_embd.weight", 1);
        // The model with pictures around it ignores the cap.
        if (wordIn(m_config, "model_type") == "gemma3")
            m_config.take("final_logit_softcapping");
    }

    void addListedKeys() {
        for (const KeyRow& row : m_family.keys) {
            const std::optional<double> value = row.config.empty() ? std::nullopt : realOf(m_config.find(row.config));
            if (!value || *value <= 0 || row.gguf == "attention.sliding_window")
                continue;
            const bool isReal = row.gguf.ends_with("epsilon") || row.gguf.ends_with("softcapping");
            set(row.gguf, isReal ? f32Node(*value) : u32Node(static_cast<std::uint64_t>(std::min(*value, 0x1p62))));
        }
    }

    void addLinearAttention() {
        set("ssm.inner_size", u32Node(count("linear_value_head_dim") * count("linear_num_value_heads")));
        if (count("linear_value_head_dim") != count("linear_key_head_dim"))
            m_diagnostics.push_back(
                lostSetting("a linear_value_head_dim other than linear_key_head_dim", "not load the file"));
        if (realOf(m_config.find("rms_norm_eps")) > 1e-5)
            m_diagnostics.push_back(
                lostSetting("an epsilon of 1e-6 for the keys of linear attention", "use rms_norm_eps there too"));
        std::vector<NodePtr> recurrent(count("num_hidden_layers"));
        for (std::size_t layer = 0; layer < recurrent.size(); ++layer)
            recurrent[layer] = scalarNode(find(fmt::format("blk.{}.ssm_a", layer)) != nullptr);
        set("attention.recurrent_layers", listNode(NodeKind::Vec, std::move(recurrent)));
        set("full_attention_interval", u32Node(count("full_attention_interval")));
        // Text has the same position in all sections, but llama.cpp requires them.
        const ConfigObject stated = objectIn(objectIn(m_config, "rope_parameters"), "mrope_section");
        std::vector<NodePtr> sections;
        for (const std::uint64_t usual : {11, 11, 10, 0}) {
            const std::uint64_t pairs =
                stated.entries().empty() ? usual : countIn(stated, std::to_string(sections.size()));
            sections.push_back(makeNode({.kind = NodeKind::Scalar,
                                         .scalar = static_cast<std::int64_t>(std::min<std::uint64_t>(pairs, INT32_MAX)),
                                         .storedType = DType::I32}));
        }
        set("rope.dimension_sections", listNode(NodeKind::Vec, std::move(sections)));
    }

    void addOwnKeys() {
        if (isHybrid())
            addLinearAttention();
        if (is("gpt2"))
            set("feed_forward_length", u32Node(count("intermediate_size")));
        if (m_family.modelType == "distilbert")
            set("attention.layer_norm_epsilon", f32Node(1e-12));
        if (is("bert"))
            set("attention.causal", scalarNode(false));
    }

    void addFactors(std::string name, const std::vector<double>& values) {
        m_content.tensors.push_back({std::move(name), paramNode(tensorOf(DType::F32, {values.size()}, values))});
    }

    void addRope() {
        ConfigObject rope = objectIn(m_config, "rope_parameters");
        if (is("gemma3")) {
            const ConfigObject local = objectIn(rope, "sliding_attention");
            set("rope.freq_base_swa", f32Node(realOf(local.find("rope_theta")).value_or(1e4)));
            if (!isOneOf(wordIn(local, "rope_type"), {"", "default"}))
                m_diagnostics.push_back(
                    lostSetting("the rope_type of the sliding layers", "not scale their positions"));
            rope = objectIn(rope, "full_attention");
        }
        const auto real = [&](std::string_view key, double usual) { return realOf(rope.find(key)).value_or(usual); };
        const std::string type = wordIn(rope, "rope_type");
        const double share = is("phi3") || isHybrid() ? real("partial_rotary_factor", 1) : 1;
        const auto rotated = static_cast<std::uint64_t>(static_cast<double>(headWidth()) * share);
        const auto context = static_cast<double>(count("max_position_embeddings"));
        const double original = real("original_max_position_embeddings", context);
        const double factor = real("factor", context / original);
        set("rope.freq_base", f32Node(real("rope_theta", 1e4)));
        set("rope.dimension_count", u32Node(rotated));
        if (is("phi3") || isOneOf(type, {"yarn", "longrope"}))
            set("rope.scaling.original_context_length",
                u32Node(static_cast<std::uint64_t>(std::clamp(original, 0.0, 0x1p62))));

        if (isOneOf(type, {"linear", "yarn"})) {
            set("rope.scaling.type", scalarNode(type));
            set("rope.scaling.factor", f32Node(factor));
            if (type == "yarn")
                addYarn(rope, factor);
        } else if (type == "llama3" && is("llama")) {
            addFactors("rope_freqs.weight", llama3Divisors(rope, rotated));
        } else if (type == "longrope" && is("llama phi3")) {
            if (is("llama"))
                set("rope.scaling.type", scalarNode(type));
            const double usualGain = factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(original));
            set("rope.scaling.attn_factor", f32Node(real("attention_factor", usualGain)));
            for (const std::string length : {"long", "short"}) {
                std::vector<double> values;
                const ConfigObject list = objectIn(rope, length + "_factor");
                for (const Child& entry : list.entries())
                    values.push_back(realOf(entry.node.get()).value_or(1));
                addFactors(fmt::format("rope_factors_{}.weight", length), values);
            }
        } else if (!isOneOf(type, {"", "default"})) {
            m_diagnostics.push_back(
                lostSetting(fmt::format("the rope_type '{}' for this architecture", type), "use the default one"));
        }
    }

    void addYarn(const ConfigObject& rope, double factor) {
        const auto real = [&](std::string_view key) { return realOf(rope.find(key)).value_or(0); };
        // The file has keys for these three, which llama.cpp does not read for our architectures.
        for (const auto& [key, usual] : {std::pair("beta_fast", 32.0), {"beta_slow", 1.0}}) {
            if (real(key) != 0)
                set(std::string("rope.scaling.yarn_") + key, f32Node(real(key)));
            if (real(key) != 0 && real(key) != usual)
                m_diagnostics.push_back(harmThat(
                    fmt::format("llama.cpp ignores YaRN's {}, and would use {}.", key, formatNumber(usual)), useOnnx));
        }
        if (truthOf(rope.find("truncate")) == false)
            m_diagnostics.push_back(harmThat("llama.cpp ignores YaRN's truncate = false.", useOnnx));
        if (const std::optional<bool> truncates = truthOf(rope.find("truncate")))
            set("rope.scaling.yarn_truncate", scalarNode(*truncates));
        if (is("gemma3"))
            m_diagnostics.push_back(lostSetting("that YaRN is only for the layers of full attention", "use it in all"));
        const auto gainFor = [&](double weight) { return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1; };
        const bool isWeighted = real("mscale") != 0 && real("mscale_all_dim") != 0;
        const double gain =
            realOf(rope.find("attention_factor"))
                .value_or(isWeighted ? gainFor(real("mscale")) / gainFor(real("mscale_all_dim")) : gainFor(1));
        if (std::abs(gain - gainFor(1)) > 1e-6)
            m_diagnostics.push_back(
                lostSetting(fmt::format("YaRN's attention_factor or mscale, which gives {}", formatNumber(gain)),
                            "use " + formatNumber(gainFor(1))));
    }

    void addWindows() {
        const std::vector<std::uint64_t> windows = windowsOf(m_config);
        const std::uint64_t widest = windows.empty() ? 0 : std::ranges::max(windows);
        if (is("phi3")) {
            set("attention.sliding_window", u32Node(widest));
            if (widest > 0 && widest < count("max_position_embeddings"))
                m_diagnostics.push_back(warningThat(
                    fmt::format("llama.cpp ignores Phi-3's sliding_window, so its results differ beyond {}.",
                                counted(widest, "token"))));
        }
        if (!is("gemma2 gemma3"))
            return;
        if (count("sliding_window") > 0)
            set("attention.sliding_window", u32Node(count("sliding_window")));
        std::vector<NodePtr> pattern;
        bool isUsual = true;
        for (const std::uint64_t window : windows) {
            pattern.push_back(scalarNode(window > 0));
            isUsual = isUsual && (window > 0) == (pattern.size() % (is("gemma2") ? 2 : 6) != 0);
        }
        if (!isUsual)
            set("attention.sliding_window_pattern", listNode(NodeKind::Vec, std::move(pattern)));
    }

    void addPooling() {
        const Node* pooling = m_config.find("pooling");
        const Node* modes = pooling != nullptr ? pooling->find("modes") : nullptr;
        if (modes == nullptr)
            return;
        constexpr std::string_view known[] = {"mean", "cls", "lasttoken"};
        const auto* mode = std::ranges::find_if(known, [&](auto name) { return hasText(modes->children, "0", name); });
        if (modes->children.size() != 1 || mode == std::end(known) || is("gpt2"))
            refuse("the pooling " + printable(formatValue(*modes)));
        set("pooling_type", u32Node(mode - known + 1));
        const ConfigObject steps = objectIn(ConfigObject(pooling->children), "steps");
        const auto has = [&](std::string_view type) {
            return std::ranges::any_of(steps.entries(),
                                       [&](const Child& step) { return hasText(step.node->children, "type", type); });
        };
        if (has("Dense") || pooling->find("truncate_dim") != nullptr)
            m_diagnostics.push_back(lostSetting("sentence-transformers' Dense steps or truncate_dim",
                                                "give the pooled values as they are"));
        if (!has("Normalize"))
            m_diagnostics.push_back(warningThat(
                "The model does not normalise its embeddings. llama.cpp's programs do, unless they are told not to."));
    }

    const GgufFamily& m_family;
    ConfigObject m_config;
    Diagnostics& m_diagnostics;
    ConfigObject m_keys;
    GgufContent m_content;
};

/// One spelling for the values that mean the same.
std::string meaningOf(const Node* setting, std::string_view key, std::string_view modelType) {
    if (setting == nullptr)
        return "null";
    if (const std::optional<double> number = realOf(setting))
        return formatExact(static_cast<float>(*number));
    const std::string* word = textOf(setting);
    if (word == nullptr)
        return formatValue(*setting);
    const bool isTanhGelu = isOneOf(*word, {"gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_python_tanh"}) ||
                            (modelType == "gemma" && key == "hidden_act" && *word == "gelu");
    return isTanhGelu ? "gelu_pytorch_tanh" : *word == "swish" ? "silu" : printable(shortened(*word));
}

}  // namespace

NodePtr u32Node(std::uint64_t value) {
    if (value > INT32_MAX)
        fail(ErrorCode::Unsupported, fmt::format("the setting {} is too large for a GGUF", value),
             "Correct the config.");
    return makeNode({.kind = NodeKind::Scalar, .scalar = value, .storedType = DType::U32});
}

NodePtr f32Node(double value) {
    return makeNode({.kind = NodeKind::Scalar, .scalar = static_cast<float>(value), .storedType = DType::F32});
}

bool staysSingle(std::string_view name, const Tensor& tensor) {
    return tensor.rank() < 2 || name.find(".ffn_gate_inp") != std::string_view::npos ||
           name.ends_with("ssm_conv1d.weight") || isOneOf(name, {"position_embd.weight", "token_types.weight"});
}

std::vector<double> llama3Divisors(const ConfigObject& rope, std::uint64_t width) {
    const auto real = [&](std::string_view key, double usual) { return realOf(rope.find(key)).value_or(usual); };
    const double fewest = real("low_freq_factor", 1);
    const double most = real("high_freq_factor", 4);
    std::vector<double> divisors;
    for (std::uint64_t feature = 0; feature < width; feature += 2) {
        const double period =
            std::pow(real("rope_theta", 1e4), static_cast<double>(feature) / static_cast<double>(width));
        const double turns = real("original_max_position_embeddings", 8192) / (2 * std::numbers::pi * period);
        const double kept = turns <= fewest ? 0 : turns >= most ? 1 : (turns - fewest) / (most - fewest);
        divisors.push_back(1 / ((1 - kept) / real("factor", 8) + kept));
    }
    return divisors;
}

void requireConvertible(std::string_view modelType) {
    familyOf(modelType);
}

GgufContent ggufOf(std::string_view modelType, const Node& config, const Children& tensors, Diagnostics& diagnostics) {
    return Converter(modelType, config, diagnostics).run(tensors);
}

void reportLostSettings(const Node& config, const Node& readBack, Diagnostics& diagnostics) {
    // These have been dealt with, or follow from the tensors, or change no result.
    constexpr std::string_view others =
        "model_type architectures rope_parameters pooling sliding_window sliding_window_pattern layer_types "
        "use_sliding_window max_window_layers tie_word_embeddings head_dim num_key_value_heads vocab_size n_inner "
        "intermediate_size moe_intermediate_size num_experts num_local_experts mlp_only_layers pruned_heads "
        "original_max_position_embeddings pad_token_id token_classification_bias full_attention_interval";
    const ConfigObject wanted(config.children);
    const ConfigObject given(readBack.children);
    const std::string type = wordIn(wanted, "model_type");
    for (const Child& entry : given.entries()) {
        const std::string& key = entry.name;
        if (findChild(wanted.entries(), key) == nullptr || isInWordList(key, others) ||
            (type == "gemma3" && key == "final_logit_softcapping"))
            continue;
        const std::string ours = meaningOf(wanted.find(key), key, type);
        const std::string theirs = meaningOf(given.find(key), key, type);
        const auto isOff = [](const std::string& value) { return isOneOf(value, {"null", "false"}); };
        if (ours != theirs && !(isOff(ours) && isOff(theirs)))
            diagnostics.push_back(lostSetting(fmt::format("{} = {}", key, ours), "use " + theirs));
    }
    const std::vector<std::uint64_t> ours = windowsOf(wanted);
    const std::vector<std::uint64_t> theirs = windowsOf(given);
    const auto [window, other] = std::ranges::mismatch(ours, theirs, [&](std::uint64_t a, std::uint64_t b) {
        const std::uint64_t context = countIn(wanted, "max_position_embeddings");
        return std::min(a - 1, context - 1) == std::min(b - 1, context - 1);
    });
    if (window != ours.end() && other != theirs.end())
        diagnostics.push_back(lostSetting(fmt::format("the sliding_window of layer {}", window - ours.begin()),
                                          "give other results beyond " + counted(std::max(*window, *other), "token")));
}

}  // namespace ember::hub
