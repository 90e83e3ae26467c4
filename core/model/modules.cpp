#include "core/model/modules.h"

#include "core/model/burn_modules.h"
#include "core/model/torch_modules.h"

namespace ember {
namespace {

/// Above zero for Burn, below for PyTorch.
std::int64_t votesForBurn(const Node& node) {
    std::int64_t votes = 0;
    const Tensor* weight = node.findTensor("weight");
    const Tensor* bias = node.findTensor("bias");
    if (node.findTensor("gamma") != nullptr && node.findTensor("beta") != nullptr)
        ++votes;
    if (weight != nullptr && weight->rank() == 1)
        --votes;
    if (weight != nullptr && bias != nullptr && weight->rank() == 2)
        votes += int{weight->shape()[1] == bias->elementCount()} - int{weight->shape()[0] == bias->elementCount()};
    for (const Child& child : node.children)
        votes += votesForBurn(*child.node);
    return votes;
}

}  // namespace

std::optional<ModuleType> recogniseModule(const Node& node, Layout layout) {
    if (node.kind != NodeKind::Struct && node.kind != NodeKind::Enum)
        return std::nullopt;
    std::optional<ModuleType> type = layout == Layout::Burn ? recogniseBurnModule(node) : recogniseTorchModule(node);
    if (node.typeName.empty())
        return type;
    const bool agrees = type && type->name == node.typeName;
    return ModuleType{.name = node.typeName, .summary = agrees ? type->summary : "", .guessed = false};
}

std::optional<Layout> guessLayout(const Node& root) {
    const std::int64_t votes = votesForBurn(root);
    if (votes == 0)
        return std::nullopt;
    return votes > 0 ? Layout::Burn : Layout::PyTorch;
}

}  // namespace ember
