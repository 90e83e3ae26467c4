#include "core/formats/burn/schema/conform.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/record/tensor_data.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {
namespace {

using Form = Type::Form;

bool isNil(const Node& node) {
    return node.kind == NodeKind::None || node.kind == NodeKind::Unit;
}

NodePtr childOrNone(const Node& node, std::string_view name) {
    const auto found = std::ranges::find(node.children, name, &Child::name);
    return found != node.children.end() ? found->node : noneNode();
}

/// Where a value list left the kind open, the type settles it.
Tensor tensorOfKind(const Node& node, Kind kind) {
    const Tensor& tensor = *node.tensor;
    if (node.dtypeGuessed && sizeOf(tensor.dtype()) == 2 && kind != Kind::Bool && kind != tensor.kind())
        return reinterpreted(tensor, kind == Kind::Int ? DType::I16 : DType::F16);
    // Burn 0.7 to 0.11 saved ints as floats, and some backends save bools as integers.
    if (kind != tensor.kind() && kind != Kind::Float)
        return cast(tensor, kind == Kind::Int ? DType::I32 : DType::Bool);
    return tensor;
}

class Conformer {
public:
    NodePtr run(const NodePtr& node, const Type& type, const std::string& path, const std::string& usualVariant = {}) {
        limits::nesting.check(++m_depth);
        limits::treeNodes.check(++m_nodes);
        NodePtr result = byForm(node, type, path, usualVariant);
        --m_depth;
        return result;
    }

private:
    NodePtr byForm(const NodePtr& node, const Type& type, const std::string& path, const std::string& usualVariant) {
        switch (type.form) {
        case Form::Constant:
        case Form::Unit:
            if (holdsTensors(*node))
                fail(templateMismatch(path, "the file has tensors where the template has a field that is not saved"));
            return type.form == Form::Unit ? makeNode({.kind = NodeKind::Unit}) : isNil(*node) ? node : noneNode();
        case Form::Scalar:
            if (!node->scalar)
                refuse(*node, path, "a value of type " + type.name);
            return node;
        case Form::Tensor:
        case Form::Param: return tensor(*node, type, path);
        case Form::Option: return node->kind == NodeKind::None ? node : run(node, *type.element, path);
        case Form::Vec:
        case Form::Array: return list(*node, type, path);
        case Form::Map: return map(*node, type, path);
        case Form::Tuple:
        case Form::Struct: return fields(withInstanceNormNesting(node, type), type, path);
        case Form::Enum: break;
        }
        return variant(node, type, path, usualVariant);
    }

    static NodePtr tensor(const Node& node, const Type& type, const std::string& path) {
        if (!node.tensor)
            refuse(node, path, "a tensor");
        Tensor tensor = tensorOfKind(node, type.kind);
        if (tensor.kind() != type.kind || type.length.value_or(tensor.rank()) != tensor.rank())
            refuse(node, path,
                   fmt::format("a {} tensor of rank {}", nameOf(type.kind), type.length.value_or(tensor.rank())));
        return type.form == Form::Param ? paramNode(std::move(tensor), node.id) : tensorNode(std::move(tensor));
    }

    NodePtr list(const Node& node, const Type& type, const std::string& path) {
        if (!node.isList() && !isNil(node))
            refuse(node, path, "a list");
        const std::uint64_t found = node.children.empty() ? 0 : parseIndex(node.children.back().name).value_or(0) + 1;
        // An absent Vec of modules was empty, but nothing tells how many constants one had.
        if (isNil(node) && !type.length && (type.form == Form::Array || type.element->form == Form::Constant))
            fail({.code = ErrorCode::NeedsTemplate,
                  .cause = fmt::format("neither the file nor the source gives the length of '{}'", path),
                  .remedy = "Use a file that the target's Burn release saved as the template."});
        const std::uint64_t length = type.length.value_or(found);
        if (found > length)
            refuse(node, path, "an array of " + std::to_string(length));
        limits::treeNodes.check(length);
        std::vector<NodePtr> elements(length, noneNode());
        for (const Child& child : node.children)
            elements.at(parseIndex(child.name).value_or(0)) = child.node;
        for (std::size_t index = 0; index < length; ++index)
            elements[index] = run(elements[index], *type.element, childPath(path, std::to_string(index)));
        return listNode(type.form == Form::Vec ? NodeKind::Vec : NodeKind::Array, std::move(elements));
    }

    NodePtr map(const Node& node, const Type& type, const std::string& path) {
        if (node.tensor || node.scalar)
            refuse(node, path, "a map");
        Children entries = node.children;
        for (Child& entry : entries)
            entry.node = run(entry.node, *type.element, childPath(path, entry.name));
        return groupNode(NodeKind::Map, std::move(entries));
    }

    /// Burn 0.13's InstanceNorm wraps a GroupNorm; later ones hold the parameters themselves.
    static NodePtr withInstanceNormNesting(const NodePtr& node, const Type& type) {
        const bool isNested = node->find("group_norm") != nullptr;
        if (type.name != "InstanceNorm" || isNested == (type.members.front().name == "group_norm"))
            return node;
        return isNested ? childOrNone(*node, "group_norm") : groupNode(NodeKind::Struct, {{"group_norm", node}});
    }

    NodePtr fields(const NodePtr& node, const Type& type, const std::string& path) {
        if (node->tensor || node->scalar || (type.form == Form::Struct && node->isList()))
            refuse(*node, path, type.form == Form::Struct ? "a " + type.name : "a tuple");
        Children children;
        for (const Type::Member& member : type.members)
            children.push_back({member.name, run(childOrNone(*node, member.name), *member.type,
                                                 childPath(path, member.name), member.usualVariant)});
        for (const Child& child : node->children) {
            if ((holdsTensors(*child.node) || child.node->scalar) && findChild(children, child.name) == nullptr)
                fail(templateMismatch(childPath(path, child.name),
                                      "the file has this, and the template's " + type.name + " does not"));
        }
        return groupNode(type.form == Form::Struct ? NodeKind::Struct : NodeKind::Tuple, std::move(children),
                         type.name);
    }

    NodePtr variant(const NodePtr& node, const Type& type, const std::string& path, const std::string& usualVariant) {
        const std::string name = isNil(*node) ? usualVariant : variantOf(node.get());
        if (isNil(*node) && name.empty())
            fail({.code = ErrorCode::NeedsTemplate,
                  .cause = fmt::format("the file does not say which variant of {} '{}' is", type.name, path),
                  .remedy = "Use a record of the model as the template; it names the variant."});
        const auto member = std::ranges::find(type.members, name, &Type::Member::name);
        if (member == type.members.end())
            fail(templateMismatch(path, fmt::format("the template's {} has no variant '{}'", type.name, name)));
        if (member->type == nullptr)
            return variantNode(name);
        return groupNode(NodeKind::Enum, {{name, run(childOrNone(*node, name), *member->type, childPath(path, name))}},
                         type.name);
    }

    [[noreturn]] static void refuse(const Node& node, const std::string& path, const std::string& expected) {
        fail(templateMismatch(path, fmt::format("the template has {}, and the file has {}", expected,
                                                isNil(node) ? "nothing" : formatValue(node))));
    }

    std::size_t m_depth = 0;
    std::size_t m_nodes = 0;
};

}  // namespace

NodePtr conform(const NodePtr& node, const Type& type, const std::string& path) {
    return Conformer().run(node, type, path);
}

Error templateMismatch(const std::string& path, const std::string& cause) {
    return {.code = ErrorCode::TemplateMismatch,
            .cause = fmt::format("the template does not fit{}: {}", path.empty() ? "" : " at '" + path + "'", cause),
            .remedy = "Choose a template of the same model."};
}

}  // namespace ember::burn
