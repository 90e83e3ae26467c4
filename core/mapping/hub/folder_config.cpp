#include "core/mapping/hub/folder_config.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/mapping/hub/hybrids.h"
#include "core/model/hub.h"
#include "core/model/json_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace ember::hub {
namespace {

constexpr std::pair<std::string_view, double> specialFloats[] = {
    {"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};
/// transformers 5 writes those as {"__float__": "NaN"}.
constexpr std::string_view floatTag = "__float__";

std::string withFloatsTagged(std::string_view text) {
    std::string tagged;
    bool isInString = false;
    while (!text.empty()) {
        const auto* special =
            std::ranges::find_if(specialFloats, [&](const auto& each) { return text.starts_with(each.first); });
        if (!isInString && special != std::end(specialFloats)) {
            tagged += fmt::format(R"({{"{}":"{}"}})", floatTag, special->first);
            text.remove_prefix(special->first.size());
            continue;
        }
        isInString ^= text.front() == '"';
        const std::string_view step = text.substr(0, text.front() == '\\' ? 2 : 1);
        tagged += step;
        text.remove_prefix(step.size());
    }
    return tagged;
}

NodePtr asPythonReadsIt(const NodePtr& node) {
    if (node->children.empty())
        return node;
    for (const auto& [name, value] : specialFloats) {
        if (node->children.size() == 1 && hasText(node->children, floatTag, name))
            return scalarNode(value);
    }
    Children children = node->children;
    for (Child& child : children)
        child.node = asPythonReadsIt(child.node);
    return node->isList() ? groupNode(node->kind, std::move(children)) : ConfigObject(children).node();
}

ConfigObject objectOf(const NodePtr& node, std::string_view key) {
    if (node && node->kind != NodeKind::Struct)
        fail(ErrorCode::Corrupt,
             fmt::format("{} is {}, and has to be an object", printable(key), printable(shortened(formatValue(*node)))),
             "Correct the config, or download it again.");
    return node ? ConfigObject(node->children) : ConfigObject();
}

/// The text model reads its own object alone. Of the outer one, only what describes the whole model counts.
ConfigObject withTextConfig(ConfigObject outer) {
    const NodePtr text = outer.take("text_config");
    if (!text)
        return outer;
    Children entries = objectOf(text, "text_config").entries();
    for (const Child& entry : outer.entries()) {
        const std::string& key = entry.name;
        const bool isToken = key.ends_with("_token_id") && text->find(key) == nullptr;
        if (entry.node->kind != NodeKind::None &&
            (isToken || isInWordList(key, "architectures model_type auto_map tie_word_embeddings id2label label2id "
                                          "problem_type dtype torch_dtype quantization_config transformers_version")))
            entries.push_back(entry);
    }
    return ConfigObject(entries);
}

/// What releases before 5 kept beside rope_scaling.
struct LooseRope {
    NodePtr theta;
    NodePtr share;
};

void complete(ConfigObject& rope, const LooseRope& loose) {
    rope.setDefault("rope_type", rope.take("type"));
    rope.setDefault("rope_type", scalarNode(std::string("default")));
    rope.setDefault("rope_theta", loose.theta);
    rope.setDefault("partial_rotary_factor", loose.share);
}

NodePtr ropeByLayerType(const ConfigObject& types, const LooseRope& loose) {
    Children entries = types.entries();
    for (auto& [type, node] : entries) {
        if (node->kind == NodeKind::None)
            continue;
        ConfigObject rope = objectOf(node, "rope_parameters." + type);
        complete(rope, loose);
        // transformers looks for this key one level up, and so never finds it.
        if (truthOf(rope.find("truncate")) == false)
            fail(ErrorCode::Unsupported, fmt::format("rope_parameters.{}.truncate is not implemented", printable(type)),
                 "Remove it from the config. transformers ignores it there.");
        node = rope.node();
    }
    return groupNode(NodeKind::Struct, std::move(entries));
}

NodePtr ropeOfGemma3(ConfigObject& config) {
    ConfigObject types = objectOf(config.take("rope_parameters"), "rope_parameters");
    const ConfigObject scaling = objectOf(config.take("rope_scaling"), "rope_scaling");
    Children full = objectOf(types.take("full_attention"), "full_attention").entries();
    full.insert(full.end(), scaling.entries().begin(), scaling.entries().end());
    const auto add = [&](const char* type, ConfigObject rope, const char* thetaKey, double usualTheta) {
        rope.setDefault("rope_theta", config.take(thetaKey));
        rope.setDefault("rope_theta", scalarNode(usualTheta));
        types.set(type, rope.node());
    };
    add("full_attention", ConfigObject(full), "rope_theta", 1e6);
    add("sliding_attention", objectOf(types.take("sliding_attention"), "sliding_attention"), "rope_local_base_freq",
        1e4);
    return ropeByLayerType(types, {.share = config.take("partial_rotary_factor")});
}

NodePtr ropeOfGemma4(ConfigObject& config) {
    const NodePtr stated = config.take("rope_parameters");
    constexpr std::string_view usual = R"({"sliding_attention": {"rope_theta": 1e4}, "full_attention":
        {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}})";
    return ropeByLayerType(objectOf(stated ? stated : parseJsonTree(usual), "rope_parameters"), {});
}

/// Null where neither the config nor its family says anything.
NodePtr ropeOf(ConfigObject& config, std::string_view modelType) {
    if (isOneOf(modelType, {"gemma3", "gemma3_text"}))
        return ropeOfGemma3(config);
    if (modelType.starts_with("gemma4"))
        return ropeOfGemma4(config);
    LooseRope loose{config.take("rope_theta"), config.take("partial_rotary_factor")};
    if (!loose.theta && modelType == "mixtral")
        loose.theta = scalarNode(1e6);
    if (!loose.share && modelType.starts_with("qwen3_5"))
        loose.share = scalarNode(0.25);
    const ConfigObject current = objectOf(config.take("rope_parameters"), "rope_parameters");
    const ConfigObject scaling = objectOf(config.take("rope_scaling"), "rope_scaling");
    ConfigObject rope = scaling.entries().empty() ? current : scaling;
    if (rope.entries().empty() && !loose.theta && !loose.share)
        return nullptr;
    if (std::ranges::any_of(rope.entries(), [](const Child& entry) { return entry.name.ends_with("_attention"); }))
        return ropeByLayerType(rope, loose);

    complete(rope, loose);
    const auto isOfType = [&](std::string_view type) { return hasText(rope.entries(), "rope_type", type); };
    if (modelType == "phi3" && (isOfType("su") || isOfType("yarn")))
        rope.set("rope_type", std::string("longrope"));
    if (isOfType("llama3") || isOfType("yarn") || isOfType("longrope")) {
        // The outer key wins, and Phi-3 always has one.
        constexpr std::string_view original = "original_max_position_embeddings";
        if (modelType == "phi3")
            config.setDefault(original, scalarNode(std::uint64_t{4096}));
        if (const Node* outer = config.find(original))
            rope.set(original, modelType == "phi3" ? makeNode(*outer) : config.take(original));
    }
    return rope.node();
}

}  // namespace

ConfigObject::ConfigObject(const Children& entries) {
    std::unordered_map<std::string_view, std::size_t> places;
    for (const Child& entry : entries) {
        if (const auto [place, isNew] = places.try_emplace(entry.name, m_entries.size()); isNew)
            m_entries.push_back(entry);
        else
            m_entries[place->second] = entry;
    }
}

const Node* ConfigObject::find(std::string_view key) const {
    const Node* value = findChild(m_entries, key);
    return value != nullptr && value->kind != NodeKind::None ? value : nullptr;
}

NodePtr ConfigObject::take(std::string_view key) {
    const auto entry = std::ranges::find(m_entries, key, &Child::name);
    if (entry == m_entries.end())
        return nullptr;
    NodePtr value = std::move(entry->node);
    m_entries.erase(entry);
    return value->kind != NodeKind::None ? value : nullptr;
}

void ConfigObject::set(std::string_view key, NodePtr value) {
    if (!value)
        return;
    if (const auto entry = std::ranges::find(m_entries, key, &Child::name); entry != m_entries.end())
        entry->node = std::move(value);
    else
        m_entries.push_back({std::string(key), std::move(value)});
}

void ConfigObject::setDefault(std::string_view key, NodePtr value) {
    if (find(key) == nullptr)
        set(key, std::move(value));
}

NodePtr parseConfig(std::string_view text) {
    Result<NodePtr> tree = attempt([&] { return parseJsonTree(text); });
    // An error keeps its place in the text as it is.
    if (!tree && tree.error().code == ErrorCode::Corrupt) {
        if (Result<NodePtr> tagged = attempt([&] { return parseJsonTree(withFloatsTagged(text)); }))
            tree = std::move(tagged);
    }
    return asPythonReadsIt(orThrow(std::move(tree)));
}

ConfigObject inCurrentSpelling(const Node& config, std::string_view modelType) {
    ConfigObject current = withTextConfig(ConfigObject(config.children));
    if (modelType == "gpt2") {
        // The names that all other families use win over its own.
        current.set("n_embd", current.take("hidden_size"));
        current.set("n_positions", current.take("max_position_embeddings"));
        current.set("n_head", current.take("num_attention_heads"));
        current.set("n_layer", current.take("num_hidden_layers"));
    }
    current.set("rope_parameters", ropeOf(current, modelType));
    if (modelType.starts_with("gemma4"))
        settleGlobalHeads(current);
    return current;
}

}  // namespace ember::hub
