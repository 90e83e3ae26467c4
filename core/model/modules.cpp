#include "core/model/modules.h"

namespace ember {

std::optional<ModuleType> recogniseModule(const Node& node, Layout layout) {
    if (node.kind != NodeKind::Struct && node.kind != NodeKind::Enum)
        return std::nullopt;
    std::optional<ModuleType> type = layout == Layout::Burn ? recogniseBurnModule(node) : recogniseTorchModule(node);
    if (node.typeName.empty())
        return type;
    const bool agrees = type && type->name == node.typeName;
    return ModuleType{.name = node.typeName, .summary = agrees ? type->summary : "", .guessed = false};
}

}  // namespace ember
