#include "core/edit/quantize_mixes.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/edit_kind.h"
#include "core/edit/pattern.h"
#include "core/model/tree.h"
#include "core/tensor/quant/ggml_encoders.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

constexpr QuantizeMix mixes[] = {{"q4_k_m", "q4_k", 15}, {"q4_k_s", "q4_k", 14},   {"q8_0", "q8_0", 7},
                                 {"q6_k", "q6_k", 18},   {"q5_k_m", "q5_k", 17},   {"q5_k_s", "q5_k", 16},
                                 {"q5_1", "q5_1", 9},    {"q5_0", "q5_0", 8},      {"q4_1", "q4_1", 3},
                                 {"q4_0", "q4_0", 2},    {"iq4_nl", "iq4_nl", 25}, {"iq4_xs", "iq4_xs", 30},
                                 {"q3_k_m", "q3_k", 12}, {"q3_k_l", "q3_k", 13},   {"q3_k_s", "q3_k", 11},
                                 {"q2_k", "q2_k", 10},   {"f16", "f16", 1},        {"bf16", "bf16", 32}};

/// llama.cpp looks these up, adds them or convolves with them, or they are too small and too sensitive to gain.
constexpr std::string_view sparedNames =
    "_norm.weight ffn_gate_inp.weight position_embd token_types attn_rel_b conv1d .conv. conv2d conv_dw altup laurel "
    "per_layer_model_proj time_mix_first time_mix_w0 time_mix_w1 time_mix_w2 time_mix_v0 time_mix_v1 time_mix_v2 "
    "time_mix_a0 time_mix_a1 time_mix_a2 time_mix_g1 time_mix_g2 time_mix_decay_w time_mix_lerp patch_embd "
    "patch_merger pos_embd .rel_pos indexer. engram_gate";

bool has(std::string_view name, std::string_view part) {
    return name.find(part) != std::string_view::npos;
}

/// -1 outside the layers.
std::int64_t layerOf(std::string_view name) {
    return name.starts_with("blk.") ? parseNumber<std::int32_t>(split(name, '.')[1]).value_or(-1) : -1;
}

bool givesValues(std::string_view name) {
    return has(name, "attn_v.weight") || has(name, "attn_qkv.weight") || has(name, "attn_kv_b.weight");
}

/// The first and the last eighth, and every third between them.
bool isFavoured(std::int64_t layer, std::int64_t count) {
    return layer < count / 8 || layer >= 7 * count / 8 || (layer - count / 8) % 3 == 2;
}

class Chooser {
public:
    Chooser(const Model& model, const Children& tensors, const QuantizeMix& mix, bool hasImportances)
        : m_mix(mix), m_hasImportances(hasImportances), m_isTied(findChild(tensors, "output.weight") == nullptr),
          m_valueCount(std::ranges::count_if(tensors, givesValues, &Child::name)) {
        const std::string& architecture = *textOf(findChild(model.metadata, "general.architecture"));
        const auto number = [&](std::string_view key, std::uint64_t usual) {
            const Node* node = findChild(model.metadata, fmt::format("{}.{}", architecture, key));
            const NodePtr first =
                node != nullptr && node->isList() && lengthOf(*node) > 0 ? cursorOn(*node)() : nullptr;
            return static_cast<std::int64_t>(
                std::min<std::uint64_t>(unsignedOf(first ? first.get() : node).value_or(usual), INT32_MAX));
        };
        const std::int64_t heads = number("attention.head_count", 0);
        const std::int64_t keyHeads = number("attention.head_count_kv", heads);
        m_layers = number("block_count", 0);
        m_experts = number("expert_count", 0);
        m_sharesValues = keyHeads > 0 && heads / keyHeads >= 4;
        m_is70B = m_layers == 80 && (architecture == "qwen2" || (architecture == "llama" && heads != keyHeads));
        m_isFalcon = architecture == "falcon";
    }

    /// Takes the tensors in their order.
    std::string_view next(const std::string& name, const Tensor& tensor) {
        const gguf::BlockType& usual = *gguf::blockTypeNamed(m_mix.type);
        if (usual.length == 1)
            return m_mix.type;
        if (name == "output.weight" ||
            (m_isTied && isOneOf(name, {"token_embd.weight", "per_layer_token_embd.weight"})))
            return is("q8_0") || m_isFalcon || tensor.shape().back() % usual.length != 0 ? "q8_0" : "q6_k";
        if (givesValues(name)) {
            const std::string_view type = forValues(m_valuesSeen++);
            return m_experts == 8 ? "q8_0" : m_is70B && isOneOf(type, {"q3_k", "q4_k"}) ? "q5_k" : type;
        }
        if (has(name, "attn_k.weight") && m_experts == 8)
            return "q8_0";
        if (has(name, "attn_output.weight"))
            return forAttentionOutput();
        if (has(name, "ffn_down"))
            return forDown(m_experts > 1 ? layerOf(name) : m_downsSeen++);
        return m_mix.type;
    }

private:
    bool is(std::string_view names) const { return isInWordList(m_mix.name, names); }

    std::string_view forValues(std::int64_t index) const {
        if (is("q2_k"))
            return m_sharesValues ? "q4_k" : "q3_k";
        if (is("q3_k_m"))
            return index < 2 ? "q5_k" : "q4_k";
        if (is("q3_k_l") || (is("iq4_nl iq4_xs") && m_sharesValues) || (is("q4_k_s") && index < 4))
            return "q5_k";
        return is("q4_k_m q5_k_m") && isFavoured(index, m_valueCount) ? "q6_k" : m_mix.type;
    }

    std::string_view forAttentionOutput() const {
        if (m_isFalcon)
            return is("q3_k_l") ? "q4_k" : m_mix.type;
        if (m_experts == 8)
            return is("q2_k q3_k_s q3_k_m q4_k_s q4_k_m iq4_nl iq4_xs") ? "q5_k" : m_mix.type;
        return is("q2_k") ? "q3_k" : is("q3_k_m") ? "q4_k" : is("q3_k_l") ? "q5_k" : m_mix.type;
    }

    std::string_view forDown(std::int64_t layer) const {
        const bool favoured = isFavoured(layer, m_layers);
        if (is("q2_k"))
            return "q3_k";
        if (is("q3_k_m"))
            return layer < m_layers / 16 ? "q5_k" : !m_isFalcon || favoured ? "q4_k" : "q3_k";
        if (is("q3_k_l"))
            return m_isFalcon ? "q4_k" : "q5_k";
        if (is("q4_k_m q5_k_m") && favoured)
            return m_isFalcon && is("q4_k_m") && layer >= m_layers / 16 ? "q5_k" : "q6_k";
        if (layer >= m_layers / 8)
            return m_mix.type;
        if ((is("q4_k_s") && !m_isFalcon) || (is("iq4_nl iq4_xs") && !m_hasImportances))
            return "q5_k";
        if (is("q4_0 q5_0") && m_hasImportances)
            return is("q4_0") ? "q4_1" : "q5_1";
        return m_mix.type;
    }

    const QuantizeMix& m_mix;
    bool m_hasImportances;
    bool m_isTied;
    std::int64_t m_valueCount;
    std::int64_t m_layers = 0;
    std::int64_t m_experts = 0;
    bool m_sharesValues = false;
    bool m_is70B = false;
    bool m_isFalcon = false;
    std::int64_t m_valuesSeen = 0;
    std::int64_t m_downsSeen = 0;
};

/// Gathers the matrices that do not get the type that was meant for them.
struct Fallbacks {
    std::map<std::pair<std::string_view, std::string_view>, Texts> names;

    const gguf::BlockType* fit(const gguf::BlockType& type, const Child& entry) {
        const gguf::BlockType& fitting = typeThatFits(type, *entry.node->tensor);
        if (&fitting != &type)
            names[{type.name, fitting.name}].push_back(entry.name);
        return &fitting;
    }
    void tell(Diagnostics& notes, Severity severity) const {
        for (const auto& [types, some] : names)
            notes.push_back(
                {severity, fmt::format("Blocks of {} do not fit the rows of {}, so {} is used: {}.", types.first,
                                       counted(some.size(), "matrix", "matrices"), types.second, listSome(some, 2))});
    }
};

}  // namespace

std::span<const QuantizeMix> quantizeMixes() {
    return mixes;
}

const QuantizeMix& quantizeMixNamed(std::string_view name) {
    std::string wanted = toLowerAscii(name);
    if (isOneOf(wanted, {"q3_k", "q4_k", "q5_k"}))  // as llama.cpp reads them
        wanted += "_m";
    const auto* mix = std::ranges::find(mixes, wanted, &QuantizeMix::name);
    if (mix == std::end(mixes))
        refuse(fmt::format("'{}' is no type to quantise a model to", name),
               fmt::format("The types are {}.", fmt::join(transformed(mixes, &QuantizeMix::name), ", ")));
    return *mix;
}

Children quantizableTensors(const Model& model) {
    if (textOf(findChild(model.metadata, "general.architecture")) == nullptr || model.graph)
        refuse("only a GGUF can hold these block types", "Export a Hugging Face folder as GGUF, and quantise that.");
    const std::vector<std::string_view> spared = split(sparedNames, ' ');
    Children tensors = tensorsOf(model.tree);
    std::erase_if(tensors, [&](const Child& entry) {
        const Tensor& tensor = *entry.node->tensor;
        return tensor.rank() < 2 || tensor.elementCount() <= tensor.shape().back() || tensor.kind() != Kind::Float ||
               !entry.name.ends_with("weight") ||
               std::ranges::any_of(spared, [&](std::string_view part) { return has(entry.name, part); });
    });
    if (tensors.empty())
        refuse("this model has no matrix to quantise");
    std::ranges::sort(tensors, {},
                      [](const Child& entry) { return std::pair(layerOf(entry.name), std::string_view(entry.name)); });
    return tensors;
}

const gguf::BlockType& typeThatFits(const gguf::BlockType& type, const Tensor& tensor) {
    static const std::map<std::string_view, std::string_view> shorter{
        {"q2_k", "q4_0"}, {"q3_k", "q4_0"}, {"q4_k", "q5_0"}, {"q5_k", "q5_1"}, {"q6_k", "q8_0"}, {"iq4_xs", "iq4_nl"}};
    const std::uint64_t width = tensor.shape().back();
    const bool fits = width % type.length == 0;
    return *gguf::blockTypeNamed(fits ? type.name : width % 32 == 0 ? shorter.at(type.name) : "f16");
}

TensorTypes typesOfMix(const Model& model, const QuantizeMix& mix, bool hasImportances, Diagnostics& notes) {
    const Children tensors = quantizableTensors(model);
    Chooser chooser(model, tensors, mix, hasImportances);
    Fallbacks fallbacks;
    TensorTypes types;
    for (const Child& entry : tensors)
        types[entry.name] = fallbacks.fit(*gguf::blockTypeNamed(chooser.next(entry.name, *entry.node->tensor)), entry);
    fallbacks.tell(notes, Severity::Note);
    return types;
}

TensorTypes typesByPatterns(const Model& model, const TextPairs& patterns, Diagnostics& notes) {
    const Children tensors = quantizableTensors(model);
    Fallbacks fallbacks;
    TensorTypes types;
    for (const auto& [expression, name] : patterns) {
        const gguf::BlockType* type = gguf::blockTypeNamed(name);
        if (type == nullptr || !(gguf::canEncode(*type) || isOneOf(type->name, {"f32", "f16", "bf16"})))
            refuse(fmt::format("'{}' is no type to quantise a tensor to", name),
                   "The types are q8_0, q4_0, q4_1, q5_0, q5_1, q2_k to q6_k, iq4_nl, iq4_xs, f16, bf16 and f32.");
        const Pattern pattern(expression);
        bool isFound = false;
        for (const Child& entry : tensors) {
            if (!pattern.isFoundIn(entry.name))
                continue;
            isFound = true;
            if (!types.contains(entry.name))
                types[entry.name] = fallbacks.fit(*type, entry);
        }
        if (!isFound)
            refuse(fmt::format("/{}/ is in the name of no matrix that can be quantised", expression),
                   fmt::format("Use the GGUF's names, such as '{}'.", tensors.back().name));
    }
    fallbacks.tell(notes, Severity::Warning);
    return types;
}

}  // namespace ember
