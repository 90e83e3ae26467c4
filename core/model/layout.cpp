#include "core/model/layout.h"

#include "core/base/text.h"
#include "core/model/foreign_layout.h"
#include "core/model/graph.h"
#include "core/model/modules.h"

#include <algorithm>

namespace ember {
namespace {

struct Votes {
    bool forBurn = false;
    bool forTorch = false;

    void add(std::optional<Layout> layout) {
        forBurn = forBurn || layout == Layout::Burn;
        forTorch = forTorch || layout == Layout::PyTorch;
    }
    bool any() const { return forBurn || forTorch; }
    std::optional<Layout> unanimous() const {
        return forBurn == forTorch ? std::nullopt : std::optional(forBurn ? Layout::Burn : Layout::PyTorch);
    }
};

std::optional<Layout> either(bool speaksForBurn, bool speaksForTorch) {
    return Votes{speaksForBurn, speaksForTorch}.unanimous();
}

/// Whether `second` is the layer after `first` by its name: "2" after "0", "fc2" after "fc1".
bool follows(std::string_view first, std::string_view second) {
    const auto from = parseIndex(digitsAtEnd(first));
    const auto to = parseIndex(digitsAtEnd(second));
    const auto stemOf = [](std::string_view name) { return name.substr(0, name.size() - digitsAtEnd(name).size()); };
    return from && to && *from < *to && stemOf(first) == stemOf(second);
}

/// What names and shapes speak for, from the surest kind down.
struct Evidence {
    Votes shapes;  ///< Of Linears with a bias.
    Votes names;   ///< Of norms, and of PyTorch's fused modules.
    Votes widths;  ///< Of Linears without a bias, beside their neighbours.
    bool hasMatrices = false;

    explicit Evidence(const Node& root) { add(root); }

    void add(const Node& node) {
        const Tensor* weight = node.findTensor("weight");
        shapes.add(layoutOfLinear(node));
        names.add(either(node.findTensor("gamma") != nullptr && node.findTensor("beta") != nullptr,
                         (weight != nullptr && weight->rank() == 1) || node.findTensor("weight_hh_l0") != nullptr ||
                             node.findTensor("in_proj_weight") != nullptr));
        hasMatrices = hasMatrices || matrixOf(node) != nullptr;
        const Child* previous = nullptr;
        for (const Child& child : node.children) {
            add(*child.node);
            if (const Tensor* matrix = matrixOf(*child.node)) {
                addWidths(previous, child, matrix->shape());
                previous = &child;
            }
        }
    }

    void addWidths(const Child* previous, const Child& child, const Shape& shape) {
        if (child.name == "up_proj" || child.name == "gate_proj" || child.name == "lm_head")
            widths.add(either(shape[0] < shape[1], shape[1] < shape[0]));
        else if (child.name == "down_proj")
            widths.add(either(shape[1] < shape[0], shape[0] < shape[1]));
        if (previous != nullptr && follows(previous->name, child.name)) {
            const Shape& before = matrixOf(*previous->node)->shape();
            // Equal matrices side by side are no chain, and a table before PyTorch's Linear would look like Burn's.
            if (before != shape && before[1] != shape[1])
                widths.add(either(before[1] == shape[0], before[0] == shape[1]));
        }
    }
};

/// For a file whose format serves both frameworks. `usual` is the layout of whoever wrote it.
std::optional<Layout> weigh(const Evidence& evidence, Layout usual) {
    const std::optional<Layout> byShapes = evidence.shapes.unanimous();
    const std::optional<Layout> byNames = evidence.names.unanimous();
    const std::optional<Layout> byWidths = evidence.widths.unanimous();
    // GPT-2 has Burn's matrices, and old BERT files have Burn's names.
    if (byShapes)
        return byNames == opposite(*byShapes) ? usual : byShapes;
    if (evidence.shapes.any() || !evidence.hasMatrices)
        return byNames.value_or(usual);
    if (byNames && byWidths)
        return byNames == byWidths ? byNames : usual;
    return byNames == opposite(usual) || byWidths == opposite(usual) ? std::nullopt : std::optional(usual);
}

}  // namespace

std::string_view nameOf(Layout layout) {
    return layout == Layout::Burn ? "burn" : "pytorch";
}

std::string_view titleOf(Layout layout) {
    return layout == Layout::Burn ? "Burn" : "PyTorch";
}

std::optional<Layout> layoutNamed(std::string_view name) {
    return either(name == nameOf(Layout::Burn), name == nameOf(Layout::PyTorch));
}

Layout opposite(Layout layout) {
    return layout == Layout::Burn ? Layout::PyTorch : Layout::Burn;
}

bool hasLayers(const Node& node) {
    return std::ranges::any_of(node.children, [](const Child& child) {
        const std::string& name = child.name;
        if (!child.node->tensor)
            return name == "parametrizations" || name == "_packed_params" || hasLayers(*child.node);
        return name == "weight" || name == "gamma" || name == "running_var" || name.starts_with("weight_") ||
               name.ends_with("_proj_weight");
    });
}

const Tensor* matrixOf(const Node& module) {
    const Tensor* weight = module.findTensor("weight");
    const Tensor* bias = module.findTensor("bias");
    // A norm over two axes has a bias of its weight's shape.
    const bool isMatrix = weight != nullptr && weight->rank() == 2 && (!bias || bias->shape() != weight->shape());
    return isMatrix ? weight : nullptr;
}

std::optional<Layout> layoutOfLinear(const Node& module) {
    const Tensor* weight = matrixOf(module);
    const Tensor* bias = module.findTensor("bias");
    if (weight == nullptr || bias == nullptr)
        return std::nullopt;
    return either(bias->elementCount() == weight->shape()[1], bias->elementCount() == weight->shape()[0]);
}

std::unordered_map<std::string, std::optional<Layout>> matrixUses(const Graph& graph) {
    std::unordered_map<std::string, std::optional<Layout>> uses;
    for (const GraphNode& node : graph.nodes) {
        if (node.inputs.size() < 2)
            continue;
        const Attribute* attribute = node.find("transB");
        const auto* transposes = attribute != nullptr ? std::get_if<std::int64_t>(&attribute->content) : nullptr;
        if (node.op == "Gather")
            uses[node.inputs[0]] = std::nullopt;
        else if (node.op == "Gemm" || node.op == "MatMul")
            uses.emplace(node.inputs[1], transposes != nullptr && *transposes != 0 ? Layout::PyTorch : Layout::Burn);
    }
    return uses;
}

std::optional<Layout> guessLayout(const Node& root) {
    const Evidence evidence(root);
    for (const Votes& votes : {evidence.names, evidence.shapes, evidence.widths}) {
        if (votes.unanimous())
            return votes.unanimous();
    }
    return std::nullopt;
}

std::optional<Layout> evidentLayout(const Model& model) {
    if (!foreignLayoutOf(model).empty())
        return std::nullopt;
    Evidence evidence(*model.tree);
    const std::optional<Layout> byShapes = evidence.shapes.unanimous();
    if (model.transposedByHand)
        return byShapes && evidence.names.unanimous() != opposite(*byShapes) ? byShapes : std::nullopt;
    if (const std::string* recorded = textOf(findChild(model.metadata, layoutKey)); recorded && layoutNamed(*recorded))
        return layoutNamed(*recorded);
    // A raw copy in a format that has no place for a record.
    if (!model.layoutGuessed)
        return byShapes && byShapes == evidence.names.unanimous() ? byShapes : model.layout;
    if (hasText(model.metadata, "format", "pt"))
        return Layout::PyTorch;
    if (model.graph) {
        for (const auto& [name, layout] : matrixUses(*model.graph))
            evidence.shapes.add(name.ends_with("weight") ? layout : std::nullopt);
    }
    return weigh(evidence, hasText(model.metadata, "producer", "burn") ? Layout::Burn : Layout::PyTorch);
}

Model withLayoutStated(Model model, Layout layout) {
    model.layout = layout;
    model.layoutGuessed = model.transposedByHand = false;
    if (evidentLayout(model) != layout) {
        std::erase_if(model.metadata, [](const Child& entry) { return entry.name == layoutKey; });
        model.metadata.push_back({std::string(layoutKey), scalarNode(std::string(nameOf(layout)))});
    }
    return model;
}

}  // namespace ember
