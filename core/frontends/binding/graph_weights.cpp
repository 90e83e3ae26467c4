#include "core/frontends/binding/graph_weights.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/graph/attributes.h"
#include "core/graph/scopes.h"
#include "core/mapping/layout_rules.h"
#include "core/model/tree.h"
#include "core/tensor/joined.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

namespace ember {
namespace {

std::string_view fieldOf(std::string_view path) {
    return path.substr(path.rfind('.') + 1);
}

/// Whether the name is one that a module gives its tensor, and not one that an exporter made up.
bool isParameterName(std::string_view name) {
    const std::string_view field = fieldOf(name);
    return !name.starts_with("onnx::") &&
           (field.ends_with("weight") || field.ends_with("bias") || field.starts_with("weight_") ||
            field.starts_with("bias_") || isOneOf(field, {"gamma", "beta", "alpha", "running_mean", "running_var"}));
}

/// Whether this is the gain of a norm that PyTorch's or Burn's transformer layer has.
bool isLayersNorm(std::string_view name) {
    return isOneOf(fieldOf(name), {"weight", "gamma"}) &&
           isOneOf(fieldOf(name.substr(0, name.rfind('.'))), {"norm1", "norm2", "norm3", "norm_1", "norm_2", "norm_3"});
}

/// Blocks of rows in another order: block `i` of the result is block `order[i]`.
Tensor withGatesOrdered(const Tensor& tensor, const std::vector<std::size_t>& order) {
    const std::uint64_t rows = tensor.shape().front() / order.size();
    std::vector<Tensor> gates =
        transformed(order, [&](const std::size_t gate) { return sliced(tensor, 0, gate * rows, rows); });
    return concatenated(gates, 0);
}

}  // namespace

class GraphWeights::Reader {
public:
    Reader(GraphWeights& weights, Layout layout) : m_weights(weights), m_layout(layout) {
        for (const Child& entry : tensorsOf(weights.m_model.tree)) {
            if (entry.node->tensor->kind() == Kind::Float && entry.node->tensor->rank() > 0)
                m_floats.emplace(entry.name, *entry.node->tensor);
        }
        for (const GraphNode& node : weights.m_model.graph->nodes) {
            // These pass a weight on, to a node that shows what it is.
            if (isOneOf(node.op, {"Identity", "Cast", "Transpose"}) && !node.inputs.empty() && !node.outputs.empty()) {
                if (std::optional<Use> use = useOf(node.inputs[0])) {
                    use->isTurned ^=
                        node.op == "Transpose" && Attributes(node).integers("perm", {1, 0}) == Integers{1, 0};
                    m_passedOn.emplace(node.outputs[0], *use);
                }
            }
            if (node.op == "Add" && node.inputs.size() == 2) {
                for (const std::size_t side : {0, 1})
                    m_addedTo.emplace(node.inputs[side], node.inputs[1 - side]);
            }
        }
    }

    Children read() {
        for (const GraphNode& node : m_weights.m_model.graph->nodes) {
            m_weights.m_batchNorms += node.op == "BatchNormalization" ? 1 : 0;
            if (isOneOf(node.op, {"LSTM", "GRU", "RNN"}))
                readRecurrent(node);
            else if (!node.outputs.empty() && !m_passedOn.contains(node.outputs[0]))
                readNode(node);
        }
        // What only the body of an If or a Loop reads.
        for (const std::string& name : valuesRead(*m_weights.m_model.graph)) {
            if (m_floats.contains(name) && isParameterName(name))
                addWhole(name, name, false);
        }
        return std::move(m_leaves);
    }

private:
    struct Use {
        std::string initializer;
        bool isTurned = false;
    };

    std::optional<Use> useOf(const std::string& value) const {
        if (const auto found = m_passedOn.find(value); found != m_passedOn.end())
            return found->second;
        return m_floats.contains(value) ? std::optional(Use{value}) : std::nullopt;
    }

    /// The fields of the module that a node stands for, by the positions of its inputs.
    std::vector<std::string_view> fieldsOf(const GraphNode& node) const {
        const bool isBurn = m_layout == Layout::Burn;
        if (isOneOf(node.op, {"Conv", "ConvTranspose", "Gemm", "MatMul"}))
            return {"", "weight", "bias"};
        if (node.op.ends_with("Normalization"))
            return {"", isBurn ? "gamma" : "weight", isBurn ? "beta" : "bias", "running_mean", "running_var"};
        if (node.op == "PRelu")
            return {"", isBurn ? "alpha" : "weight"};
        return node.op == "Gather" ? std::vector<std::string_view>{"weight"} : std::vector<std::string_view>();
    }

    /// What the node's fields are named after: "fc." or "attention.in_proj_".
    std::string prefixFor(const GraphNode& node, const std::optional<Use>& bias) {
        if (bias && isParameterName(bias->initializer) && bias->initializer.ends_with("bias"))
            return bias->initializer.substr(0, bias->initializer.size() - 4);
        const std::vector<std::string> scopes = scopesOf(node);
        const std::string stem = scopes.empty() ? toLowerAscii(node.op) : scopes.back();
        const std::size_t use = m_prefixes[stem]++;
        return (use == 0 && !scopes.empty() ? stem : fmt::format("{}_{}", stem, use)) + '.';
    }

    void readNode(const GraphNode& node) {
        const std::vector<std::string_view> fields = fieldsOf(node);
        std::vector<std::optional<Use>> uses =
            transformed(node.inputs, [&](const std::string& input) { return useOf(input); });
        // A bias that is added afterwards belongs to the same module.
        if (const auto added = m_addedTo.find(node.outputs[0]);
            isOneOf(node.op, {"MatMul", "Conv"}) && uses.size() == 2 && uses[1] && added != m_addedTo.end())
            uses.push_back(useOf(added->second));

        std::optional<std::string> prefix;
        for (std::size_t position = 0; position < uses.size(); ++position) {
            if (!uses[position] || m_weights.m_slots.contains(uses[position]->initializer))
                continue;
            const std::string& name = uses[position]->initializer;
            const Tensor& tensor = m_floats.at(name);
            const std::string_view field = position < fields.size() ? fields[position] : "";
            const bool isSetting =
                isOneOf(node.op, {"Resize", "Upsample", "Pad", "Clip", "OneHot"}) || tensor.elementCount() <= 1;
            if (field.empty() && isSetting && !isParameterName(name))
                continue;
            if (!prefix && !field.empty() && !isParameterName(name))
                prefix = prefixFor(node, uses.size() > 2 ? uses[2] : std::nullopt);
            const bool isLinear = isOneOf(node.op, {"Gemm", "MatMul"}) && position == 1 && tensor.rank() == 2;
            const bool isOutByIn = uses[position]->isTurned != (node.op == "Gemm" && Attributes(node).flag("transB"));
            const std::string path =
                addWhole(name, isParameterName(name) || field.empty() ? name : *prefix + std::string(field),
                         isLinear && isOutByIn != (m_layout == Layout::PyTorch), field == "bias" || node.op == "PRelu");
            if (isLinear || (node.op == "Gather" && position == 0))
                m_weights.m_roles[path] = isLinear ? ModuleRole::Linear : ModuleRole::Embedding;
        }
    }

    /// ONNX keeps the directions in one tensor, both biases in one row, and the gates in an order of its own.
    void readRecurrent(const GraphNode& node) {
        const std::vector<std::size_t> toOnnx = node.op == "LSTM"  ? std::vector<std::size_t>{0, 3, 1, 2}
                                                : node.op == "GRU" ? std::vector<std::size_t>{1, 0, 2}
                                                                   : std::vector<std::size_t>{0};
        std::vector<std::size_t> fromOnnx(toOnnx.size());
        for (std::size_t gate = 0; gate < toOnnx.size(); ++gate)
            fromOnnx[toOnnx[gate]] = gate;
        const std::vector<std::string> scopes = scopesOf(node);
        const std::string module = scopes.empty() ? toLowerAscii(node.op) : scopes.back();
        const std::size_t layer = m_prefixes[module + " layers"]++;
        const std::vector<std::string_view> fields[] = {{"weight_ih"}, {"weight_hh"}, {"bias_ih", "bias_hh"}};
        for (std::size_t position = 1; position <= 3 && position < node.inputs.size(); ++position) {
            const std::optional<Use> use = useOf(node.inputs[position]);
            if (!use || m_weights.m_slots.contains(use->initializer))
                continue;
            const Tensor& whole = m_floats.at(use->initializer);
            const std::vector<std::string_view>& own = fields[position - 1];
            const Shape& shape = whole.shape();
            if (shape.size() != (position == 3 ? 2 : 3) || shape[0] > 2 || shape[1] % (own.size() * toOnnx.size()) != 0)
                continue;
            const std::uint64_t rows = shape[1] / own.size();
            const Tensor stacked =
                reshaped(whole, position == 3 ? Shape{shape[0] * shape[1]} : Shape{shape[0] * shape[1], shape[2]});
            Slot slot{.assemble = [toOnnx, shape](std::vector<Tensor> parts) {
                for (Tensor& part : parts)
                    part = withGatesOrdered(part, toOnnx);
                return reshaped(concatenated(parts, 0), shape);
            }};
            for (std::size_t part = 0; part < shape[0] * own.size(); ++part)
                slot.parts.push_back({fmt::format("{}.{}_l{}{}", module, own[part % own.size()], layer,
                                                  part < own.size() ? "" : "_reverse"),
                                      paramNode(withGatesOrdered(sliced(stacked, 0, part * rows, rows), fromOnnx))});
            add(use->initializer, std::move(slot));
        }
    }

    std::string addWhole(const std::string& name, const std::string& path, bool turns, bool isVector = false) {
        const Tensor& tensor = m_floats.at(name);
        const bool flattens = isVector && std::ranges::count(tensor.shape(), tensor.elementCount()) > 0;
        const Tensor shown = turns      ? transposedMatrix(tensor)
                             : flattens ? reshaped(tensor, {tensor.elementCount()})
                                        : tensor;
        return add(name,
                   {{{path, paramNode(shown)}}, [turns, shape = tensor.shape()](const std::vector<Tensor>& parts) {
                        return turns ? transposedMatrix(parts.front()) : reshaped(parts.front(), shape);
                    }});
    }

    /// Gives the path of the slot's last part, which has been made unique.
    std::string add(const std::string& initializer, Slot slot) {
        if (m_weights.m_slots.contains(initializer) || slot.parts.empty())
            return {};
        for (Child& part : slot.parts) {
            while ((part.name != initializer && m_floats.contains(part.name)) ||
                   !m_weights.m_initializerOf.emplace(part.name, initializer).second)
                part.name += '_';
            m_leaves.push_back(part);
        }
        return m_weights.m_slots.emplace(initializer, std::move(slot)).first->second.parts.back().name;
    }

    GraphWeights& m_weights;
    Layout m_layout;
    std::unordered_map<std::string, Tensor> m_floats;
    std::unordered_map<std::string, Use> m_passedOn;
    std::unordered_map<std::string, std::string> m_addedTo;
    std::unordered_map<std::string, std::size_t> m_prefixes;
    Children m_leaves;
};

GraphWeights::GraphWeights(const Model& model) : m_model(model) {
    // Shapes say nothing of the layout here, as any matrix may have been turned. Burn's own field names do.
    const bool isBurn = std::ranges::any_of(tensorsOf(model.tree), [](const Child& entry) {
        return fieldOf(entry.name) == "gamma" || entry.name.ends_with("_transform.weight");
    });
    m_modules.layout = isBurn ? Layout::Burn : Layout::PyTorch;
    m_modules.tree = treeFromDottedNames(Reader(*this, m_modules.layout).read());
}

std::optional<ModuleRole> GraphWeights::roleOf(const std::string& path) const {
    const auto found = m_roles.find(path);
    return found != m_roles.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<bool> GraphWeights::normFirst() const {
    std::unordered_map<std::string_view, const GraphNode*> producers;
    std::set<std::string_view> added;
    for (const GraphNode& node : m_model.graph->nodes) {
        for (const std::string& output : node.outputs)
            producers.emplace(output, &node);
        if (node.op == "Add")
            added.insert(node.inputs.begin(), node.inputs.end());
    }
    const auto before = [&](const GraphNode* node, std::string_view op) -> const GraphNode* {
        const auto found = node != nullptr && !node->inputs.empty() ? producers.find(node->inputs[0]) : producers.end();
        return found != producers.end() && found->second->op == op ? found->second : nullptr;
    };
    std::set<bool> answers;
    for (const GraphNode& node : m_model.graph->nodes) {
        if (!isOneOf(node.op, {"LayerNormalization", "Mul"}) || node.inputs.size() < 2 || !isLayersNorm(node.inputs[1]))
            continue;
        // Before opset 17, a norm is spelled out as (x - mean) / deviation * weight.
        const GraphNode* first = node.op == "Mul" ? before(before(&node, "Div"), "Sub") : &node;
        if (first != nullptr && !first->inputs.empty())
            answers.insert(added.contains(first->inputs[0]));
    }
    return answers.size() == 1 ? std::optional(*answers.begin()) : std::nullopt;
}

Model GraphWeights::filled(const std::map<std::string, Tensor>& values) const {
    Model model = m_model;
    model.tree = mapTensors(m_model.tree, [&](const std::string& name, const Tensor& own) {
        const auto slot = m_slots.find(name);
        if (slot == m_slots.end())
            return own;
        std::vector<Tensor> parts;
        for (const Child& part : slot->second.parts) {
            const auto given = values.find(part.name);
            parts.push_back(cast(given != values.end() ? given->second : *part.node->tensor, own.dtype()));
        }
        return slot->second.assemble(parts);
    });
    auto graph = std::make_shared<Graph>(*m_model.graph);
    std::unordered_map<std::string, NodePtr> current;
    for (Child& entry : tensorsOf(model.tree))
        current.emplace(std::move(entry.name), std::move(entry.node));
    for (Initializer& initializer : graph->initializers) {
        if (m_slots.contains(initializer.name))
            initializer.tensor = cast(*current.at(initializer.name)->tensor, initializer.tensor.dtype());
    }
    model.graph = std::move(graph);
    return model;
}

}  // namespace ember
