
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/schema/conform.h"
#include "core/formats/burn/schema/constructors.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ember::burn {
namespace {

using Form = RustValue::Form;

/// The shape that a config gives one tensor. Each axis is an argument of `new`, and "01" is element 1 of argument 0.
struct LayerShape {
    std::string_view module;
    std::string_view path;
    std::string_view axes;
};

constexpr std::array<LayerShape, 22> layerShapes{{
    {"Linear", "weight", "0 1"},
    {"Embedding", "weight", "0 1"},
    {"Conv1d", "weight", "1 0 2"},
    {"Conv2d", "weight", "01 00 10 11"},
    {"Conv3d", "weight", "01 00 10 11 12"},
    {"ConvTranspose1d", "weight", "00 01 1"},
    {"ConvTranspose2d", "weight", "00 01 10 11"},
    {"ConvTranspose3d", "weight", "00 01 10 11 12"},
    {"BatchNorm", "gamma", "0"},
    {"LayerNorm", "gamma", "0"},
    {"RmsNorm", "gamma", "0"},
    {"InstanceNorm", "gamma", "0"},
    {"GroupNorm", "gamma", "1"},
    {"Lstm", "input_gate.input_transform.weight", "0 1"},
    {"BiLstm", "forward.input_gate.input_transform.weight", "0 1"},
    {"Gru", "update_gate.input_transform.weight", "0 1"},
    {"BiGru", "forward.update_gate.input_transform.weight", "0 1"},
    {"MultiHeadAttention", "query.weight", "0 0"},
    {"PositionWiseFeedForward", "linear_inner.weight", "0 1"},
    {"SwiGlu", "linear_inner.weight", "0 1"},
    {"TransformerEncoder", "layers.0.pwff.linear_inner.weight", "0 1"},
    {"TransformerDecoder", "layers.0.pwff.linear_inner.weight", "0 1"},
}};

struct Mismatch {
    std::string path;
    std::string cause;
};
using Verdict = std::optional<Mismatch>;

std::optional<std::uint64_t> numberIn(const RustValuePtr& value) {
    return value && value->form == Form::Number ? std::optional(value->number) : std::nullopt;
}

RustValuePtr elementOf(const RustValuePtr& list, std::size_t index) {
    if (!list || (list->form != Form::List && list->form != Form::Repeat))
        return nullptr;
    return list->part(list->form == Form::List ? index : 1);
}

Verdict compareShape(const NodePtr& node, const std::vector<RustValuePtr>& axes, const std::string& path) {
    if (!node || !node->tensor || node->tensor->rank() != axes.size())
        return std::nullopt;
    const Shape& found = node->tensor->shape();
    Shape built = found;
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
        built[axis] = numberIn(axes[axis]).value_or(found[axis]);
    if (built == found)
        return std::nullopt;
    return Mismatch{path,
                    fmt::format("the source makes it {}, and the file has {}", formatShape(built), formatShape(found))};
}

Verdict compareLength(const NodePtr& node, std::optional<std::uint64_t> length, const std::string& path) {
    if (!node || !node->isList() || !holdsTensors(*node) || !length || *length == node->children.size())
        return std::nullopt;
    return Mismatch{path,
                    fmt::format("the source makes a list of {}, and the file has {}", *length, node->children.size())};
}

Verdict compareLayer(const NodePtr& node, const RustValue& layer, const std::string& path) {
    const auto has = [&](std::string_view method) { return std::ranges::count(layer.names, method) > 0; };
    const auto* shape = std::ranges::find(layerShapes, layer.name, &LayerShape::module);
    if (shape == layerShapes.end() || has("with_layout"))
        return std::nullopt;
    if (layer.name.starts_with("Transformer")) {
        if (Verdict depth = compareLength(nodeAt(node, "layers"), numberIn(layer.part(3)), childPath(path, "layers")))
            return depth;
    }
    std::vector<RustValuePtr> axes;
    for (const std::string_view axis : split(shape->axes, ' ')) {
        const RustValuePtr argument = layer.part(axis[0] - '0');
        const bool isDivided = axes.size() == 1 && has("with_groups");
        axes.push_back(isDivided ? nullptr : axis.size() == 1 ? argument : elementOf(argument, axis[1] - '0'));
    }
    return compareShape(nodeAt(node, shape->path), axes, childPath(path, shape->path));
}

Verdict compare(const NodePtr& node, const RustValuePtr& value, const std::string& path, Constructors& constructors) {
    if (!node || !value)
        return std::nullopt;
    Verdict verdict;
    if (value->form == Form::Tensor)
        return compareShape(node, value->parts, path);
    if (value->form == Form::Layer)
        return compareLayer(node, *value, path);
    if (value->form == Form::Struct) {
        for (std::size_t index = 0; !verdict && index < value->names.size(); ++index) {
            const std::string& field = value->names[index];
            verdict = compare(nodeAt(node, field), value->parts[index], childPath(path, field), constructors);
            if (verdict && constructors.isChanged(field))
                verdict.reset();
        }
    } else if (node->isList() && (value->form == Form::List || value->form == Form::Repeat)) {
        verdict = compareLength(node, value->form == Form::List ? value->parts.size() : numberIn(value->part(0)), path);
        for (std::size_t index = 0; !verdict && index < node->children.size(); ++index)
            verdict = compare(node->children[index].node, elementOf(value, index),
                              childPath(path, node->children[index].name), constructors);
    }
    return verdict;
}

void checkAt(const NodePtr& node, const Type& type, const std::string& path, Constructors& constructors) {
    if (node->children.empty())
        return;
    if (type.form == Type::Form::Option) {
        checkAt(node, *type.element, path, constructors);
        return;
    }
    if (type.declaration != nullptr) {
        Verdict verdict;
        for (const RustValuePtr& value : constructors.of(*type.declaration, type.arguments)) {
            verdict = compare(node, value, path, constructors);
            if (!verdict)
                break;
        }
        if (verdict)
            fail(templateMismatch(verdict->path, verdict->cause));
    }
    for (const Child& child : node->children) {
        const auto member = std::ranges::find(type.members, child.name, &Type::Member::name);
        if (const Type* inner = member != type.members.end() ? member->type : type.element)
            checkAt(child.node, *inner, childPath(path, child.name), constructors);
    }
}

}  // namespace

void checkSizes(const NodePtr& tree, const Type& type, const RustSource& source) {
    Constructors constructors(*source.project);
    checkAt(tree, type, {}, constructors);
}

}  // namespace ember::burn
