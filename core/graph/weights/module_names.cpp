#include "core/graph/weights/module_names.h"

#include "core/base/text.h"
#include "core/graph/scopes.h"
#include "core/graph/weights/graph_tensors.h"

#include <algorithm>
#include <unordered_map>

namespace ember {
namespace {

/// What onnxruntime's quantisers append to the name of a weight.
constexpr std::string_view suffixes[] = {"_quantized_scale", "_quantized_zero_point", "_quantized", "_scale", "_scales",
                                         "_zero_point",      "_zero_points",          "_Q4",        "_Q8",    "_DQ_Q4",
                                         "_DQ_scales"};

std::string_view withoutSuffix(std::string_view name) {
    std::size_t longest = 0;
    for (const std::string_view suffix : suffixes)
        longest = name.ends_with(suffix) ? std::max(longest, suffix.size()) : longest;
    return name.substr(0, name.size() - longest);
}

bool isMadeUp(std::string_view name) {
    const std::string_view stem = name.substr(0, name.size() - digitsAtEnd(name).size());
    return name.starts_with("onnx::") || name.starts_with('/') ||
           (name.starts_with("Attention_") && name.find("_qkv_") != std::string_view::npos) ||
           (stem != name && isOneOf(stem, {"", "val_", "_v_"})) ||
           isOneOf(stem, {"permute", "permute_", "transpose", "transpose_", "t_"});
}

bool isProduct(std::string_view op) {
    return op.find("MatMul") != std::string_view::npos || op.ends_with("Gemm");
}

/// What PyTorch calls the tensor at that input of a layer; empty for any other.
std::string_view fieldAt(std::string_view op, std::size_t input) {
    if (isOneOf(op, {"QLinearConv", "QLinearMatMul", "QGemm"}))
        return input == 3 ? "weight" : input == (op == "QGemm" ? 6 : 8) && op != "QLinearMatMul" ? "bias" : "";
    if (isOneOf(op, {"LSTM", "GRU", "RNN", "DynamicQuantizeLSTM"}))
        return input == 1 ? "weight_ih" : input == 2 ? "weight_hh" : input == 3 ? "bias" : "";
    if (op == "Gather")
        return input == 0 ? "weight" : "";
    if (op == "Attention" || op == "QAttention")
        return input == 1 ? "qkv.weight" : input == 2 ? "qkv.bias" : "";
    const bool hasBias = isOneOf(op, {"Conv", "ConvTranspose", "FusedConv", "Gemm", "FusedGemm", "LayerNormalization",
                                      "BatchNormalization", "InstanceNormalization", "GroupNormalization"});
    if (input == 1 && (hasBias || isProduct(op) || isOneOf(op, {"ConvInteger", "PRelu", "RMSNormalization"})))
        return "weight";
    return input == 2 && hasBias ? "bias" : "";
}

class Namer {
public:
    Namer(const Graph& graph, std::unordered_map<std::string, Tensor> weights)
        : m_graph(graph), m_weights(std::move(weights)), m_taken(valueNames(graph)) {
        for (const auto& [name, tensor] : m_weights)
            m_origins.emplace(name, Origin{name});
        for (const GraphNode& node : graph.nodes) {
            for (const std::string& input : node.inputs)
                m_readers.emplace(input, &node);
            if (!passesOn(node) || !m_origins.contains(node.inputs[0]))
                continue;
            Origin origin = m_origins.at(node.inputs[0]);
            origin.isTransposed ^= node.op == "Transpose";
            m_origins.emplace(node.outputs[0], origin);
        }
    }

    ModuleNames run() {
        for (const GraphNode& node : m_graph.nodes) {
            for (std::size_t input = 0; input < node.inputs.size() && !node.outputs.empty(); ++input)
                name(node, input);
        }
        ModuleNames names;
        for (const auto& [name, tensor] : m_weights) {
            const auto found = m_stems.find(withoutSuffix(name));
            if (found == m_stems.end())
                continue;
            std::string path = found->second.path + name.substr(found->first.size());
            if (!m_taken.contains(path))
                names[name] = {std::move(path), found->second.isTurned && tensor.rank() == 2};
        }
        return names;
    }

private:
    struct Origin {
        std::string_view weight;
        bool isTransposed = false;
    };

    static bool passesOn(const GraphNode& node) {
        return !node.inputs.empty() && !node.outputs.empty() &&
               isOneOf(node.op, {"Identity", "Cast", "Transpose", "QuantizeLinear", "DequantizeLinear"});
    }

    /// "fc." for a node that reads "fc.bias", or whose result that is added to. The nodes between only rescale.
    std::string prefixOfBias(const GraphNode& layer) const {
        constexpr int mostBetween = 3;
        const GraphNode* node = &layer;
        for (int step = 0; step <= mostBetween + 1; ++step) {
            // A norm that has taken the sum in reads its own bias first.
            const bool isNorm = node != &layer && node->op.ends_with("Normalization");
            for (std::size_t input = isNorm ? 4 : 0; input < node->inputs.size(); ++input) {
                const auto origin = m_origins.find(node->inputs[input]);
                const std::string_view name = origin != m_origins.end() ? withoutSuffix(origin->second.weight) : "";
                if (name.ends_with(".bias") &&
                    (node == &layer || isNorm || node->op.ends_with("Add") || node->op.ends_with("Gelu")))
                    return std::string(name.substr(0, name.size() - 4));
            }
            const bool rescales = node == &layer || node->op == "Mul" || (passesOn(*node) && node->op != "Transpose");
            const auto reader = rescales && !node->outputs.empty() ? m_readers.find(node->outputs[0]) : m_readers.end();
            if (reader == m_readers.end())
                break;
            node = reader->second;
        }
        return {};
    }

    /// A fused attention has no scope, and lies beside the projection that follows it.
    std::string prefixOf(const GraphNode& node) const {
        if (node.op.ends_with("Attention")) {
            const auto reader = m_readers.find(node.outputs[0]);
            const bool isProjected = reader != m_readers.end() && isProduct(reader->second->op);
            const std::string next = isProjected ? prefixOf(*reader->second) : "";
            for (const std::string_view word : {"attention.", "attn."}) {
                if (const std::size_t at = next.rfind(word); at != std::string::npos)
                    return next.substr(0, at + word.size());
            }
            return {};
        }
        if (std::string prefix = isProduct(node.op) ? prefixOfBias(node) : ""; !prefix.empty())
            return prefix;
        const std::vector<std::string> scopes = scopesOf(node);
        return scopes.empty() ? "" : scopes.back() + '.';
    }

    void name(const GraphNode& node, std::size_t input) {
        const auto origin = m_origins.find(node.inputs[input]);
        if (origin == m_origins.end())
            return;
        const std::string_view stem = withoutSuffix(origin->second.weight);
        const std::string_view field = fieldAt(node.op, input);
        const Tensor& tensor = m_weights.at(std::string(origin->second.weight));
        if (field.empty() || !isMadeUp(stem) || m_stems.contains(stem) ||
            (node.op == "Gather" && (tensor.rank() != 2 || tensor.dtype() == DType::I64)))
            return;
        const std::string prefix = prefixOf(node);
        if (prefix.empty())
            return;
        const std::string wanted = prefix + std::string(field);
        std::string path;
        do {
            const std::size_t number = m_uses[wanted]++;
            path = number == 0 ? wanted : wanted + '_' + std::to_string(number);
        } while (m_taken.contains(path));
        const Attribute* flag = node.find("transB");
        const auto* transposes = flag != nullptr ? std::get_if<std::int64_t>(&flag->content) : nullptr;
        const bool isOutByIn = origin->second.isTransposed != (transposes != nullptr && *transposes != 0);
        const bool isLinear = (isProduct(node.op) || node.op.ends_with("Attention")) && field.ends_with("weight");
        m_stems[stem] = {std::move(path), isLinear && !isOutByIn};
    }

    const Graph& m_graph;
    const std::unordered_map<std::string, Tensor> m_weights;
    const std::set<std::string> m_taken;
    std::unordered_map<std::string_view, Origin> m_origins;
    std::unordered_map<std::string_view, const GraphNode*> m_readers;  ///< The first of each value.
    std::unordered_map<std::string_view, ModuleName> m_stems;          ///< By the names without their suffixes.
    std::unordered_map<std::string, std::size_t> m_uses;
};

}  // namespace

ModuleNames moduleNamesOf(const Graph& graph) {
    std::unordered_map<std::string, Tensor> weights;
    bool hasMadeUp = false;
    for (GraphTensor& weight : weightsOf(graph)) {
        hasMadeUp = hasMadeUp || isMadeUp(withoutSuffix(weight.name));
        if (weight.graph == &graph)
            weights.emplace(std::move(weight.name), std::move(weight.tensor));
    }
    return hasMadeUp ? Namer(graph, std::move(weights)).run() : ModuleNames();
}

const std::string& pathInModule(const ModuleNames& names, const std::string& name) {
    const auto found = names.find(name);
    return found != names.end() ? found->second.path : name;
}

}  // namespace ember
