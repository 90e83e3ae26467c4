#include "core/mapping/hub/timm_config.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

namespace ember {
namespace {

/// ResNets that differ only in the widths of their weights share a row.
struct Variant {
    std::string_view names;
    std::string_view block;
    std::array<std::int64_t, 4> layers;
    std::string_view stem = {};
    bool averagesDown = false;
    std::int64_t cardinality = 1;
};

constexpr Variant variants[] = {
    {"resnet10t", "basic", {1, 1, 1, 1}, "deep", true},
    {"resnet14t", "bottleneck", {1, 1, 1, 1}, "deep", true},
    {"resnet18", "basic", {2, 2, 2, 2}},
    {"resnet18d", "basic", {2, 2, 2, 2}, "deep", true},
    {"resnet26", "bottleneck", {2, 2, 2, 2}},
    {"resnet26d resnet26t", "bottleneck", {2, 2, 2, 2}, "deep", true},
    {"resnet34", "basic", {3, 4, 6, 3}},
    {"resnet34d", "basic", {3, 4, 6, 3}, "deep", true},
    {"resnet50 wide_resnet50_2", "bottleneck", {3, 4, 6, 3}},
    {"resnet50c resnet50s", "bottleneck", {3, 4, 6, 3}, "deep"},
    {"resnet50d resnet50t", "bottleneck", {3, 4, 6, 3}, "deep", true},
    {"resnet101 wide_resnet101_2", "bottleneck", {3, 4, 23, 3}},
    {"resnet101c resnet101s", "bottleneck", {3, 4, 23, 3}, "deep"},
    {"resnet101d", "bottleneck", {3, 4, 23, 3}, "deep", true},
    {"resnet152", "bottleneck", {3, 8, 36, 3}},
    {"resnet152c resnet152s", "bottleneck", {3, 8, 36, 3}, "deep"},
    {"resnet152d", "bottleneck", {3, 8, 36, 3}, "deep", true},
    {"resnet200", "bottleneck", {3, 24, 36, 3}},
    {"resnet200d", "bottleneck", {3, 24, 36, 3}, "deep", true},
    {"resnext50_32x4d", "bottleneck", {3, 4, 6, 3}, "", false, 32},
    {"resnext50d_32x4d", "bottleneck", {3, 4, 6, 3}, "deep", true, 32},
    {"resnext101_32x4d resnext101_32x8d resnext101_32x16d resnext101_32x32d",
     "bottleneck",
     {3, 4, 23, 3},
     "",
     false,
     32},
    {"resnext101_64x4d", "bottleneck", {3, 4, 23, 3}, "", false, 64},
};

/// The arguments of timm's ResNet that the architecture reads.
constexpr std::string_view readArguments =
    "layers stem_type avg_down cardinality in_chans num_classes global_pool act_layer output_stride";
/// Those that only training reads, or that the shapes of the weights state again.
constexpr std::string_view idleArguments =
    "base_width stem_width channels block_reduce_first drop_rate drop_path_rate drop_block_rate zero_init_last";

void set(Children& entries, std::string_view key, const Node* value) {
    if (value == nullptr || value->kind == NodeKind::None)
        return;
    std::erase_if(entries, [&](const Child& entry) { return entry.name == key; });
    entries.push_back({std::string(key), makeNode(*value)});
}

NodePtr textNode(std::string_view text) {
    return scalarNode(std::string(text));
}

/// timm lets the first of these override the second, which older files do not have.
const Node* settingOf(const Node& config, std::string_view key) {
    const Node* pretrained = config.find("pretrained_cfg");
    const Node* own = config.find(key);
    return own != nullptr || pretrained == nullptr ? own : pretrained->find(key);
}

NodePtr labelsOf(const Node& config) {
    const Node* names = settingOf(config, "label_names");
    names = names != nullptr ? names : config.find("labels");
    if (names == nullptr)
        return nullptr;
    std::unordered_map<std::string_view, NodePtr> descriptions;
    if (const Node* stated = settingOf(config, "label_descriptions")) {
        for (const auto& [name, description] : stated->children)
            descriptions.emplace(name, description);
    }
    Children labels = names->children;
    for (Child& label : labels) {
        if (const std::string* name = textOf(label.node.get()); name != nullptr && descriptions.contains(*name))
            label.node = descriptions.at(*name);
    }
    return groupNode(NodeKind::Struct, std::move(labels));
}

void addResNet(Children& entries, const Node& config, const Variant& variant) {
    std::vector<NodePtr> layers;
    layers.reserve(variant.layers.size());
    for (const std::int64_t count : variant.layers)
        layers.push_back(scalarNode(count));
    entries.insert(entries.end(), {{"architectures", listNode(NodeKind::Vec, {textNode("ResNet")})},
                                   {"block", textNode(variant.block)},
                                   {"layers", listNode(NodeKind::Vec, std::move(layers))},
                                   {"stem_type", textNode(variant.stem)},
                                   {"avg_down", scalarNode(variant.averagesDown)},
                                   {"cardinality", scalarNode(variant.cardinality)},
                                   {"global_pool", textNode("avg")}});
    set(entries, "label_offset", settingOf(config, "label_offset"));
    if (const Node* arguments = config.find("model_args")) {
        for (const auto& [key, value] : arguments->children) {
            if (isInWordList(key, readArguments))
                set(entries, key, value.get());
            else if (!isInWordList(key, idleArguments) && value->kind != NodeKind::None &&
                     truthOf(value.get()) != false)
                fail(ErrorCode::Unsupported,
                     fmt::format("the config has model_args.{} = {}, which is not implemented", printable(key),
                                 printable(formatValue(*value))),
                     "Export the model to ONNX with timm.");
        }
    }
    // timm notes the pool that a model had, but does not read that note when it loads the model.
    if (const std::string* pool = textOf(config.find("global_pool"));
        pool != nullptr && !hasText(entries, "global_pool", *pool))
        fail(ErrorCode::Unsupported,
             fmt::format("the config has global_pool = \"{}\", but timm would load the model with another pool",
                         printable(shortened(*pool))),
             "State the right one under model_args too.");
}

}  // namespace

bool isTimmConfig(const Node& config) {
    return textOf(config.find("architecture")) != nullptr &&
           (config.find("model_type") == nullptr || hasText(config.children, "model_type", "timm_wrapper"));
}

NodePtr configOfTimm(const Node& config) {
    const std::string& name = *textOf(config.find("architecture"));
    const auto* variant =
        std::ranges::find_if(variants, [&](const Variant& each) { return isInWordList(name, each.names); });
    const bool isKnown = variant != std::end(variants);
    Children entries{{"model_type", textNode(isKnown ? "timm_resnet" : "timm/" + name)},
                     {"architecture", textNode(name)}};
    set(entries, "num_classes", settingOf(config, "num_classes"));
    if (const Node* size = settingOf(config, "input_size")) {
        set(entries, "in_chans", size->find("0"));
        set(entries, "image_size", size->find("1"));
    }
    if (isKnown)
        addResNet(entries, config, *variant);
    set(entries, "id2label", labelsOf(config).get());
    return groupNode(NodeKind::Struct, std::move(entries));
}

}  // namespace ember
