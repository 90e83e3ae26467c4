#include "core/formats/hdf5/keras_names.h"

#include "core/base/text.h"
#include "core/model/hub.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ember::hdf5 {
namespace {

using Names = std::vector<std::string_view>;

/// As Keras names a class's group: "conv2d_transpose", "p_re_lu".
std::string snakeCaseOf(std::string_view type) {
    std::string name;
    for (std::size_t at = 0; at < type.size(); ++at) {
        if (at > 0 && isUpper(type[at]) && (isLower(type[at - 1]) || (at + 1 < type.size() && isLower(type[at + 1]))))
            name += '_';
        name += type[at];
    }
    return toLowerAscii(name);
}

/// "dense" and 2 for "dense_2".
std::pair<std::string, std::uint64_t> stemAndNumberOf(const std::string& name) {
    const std::string_view digits = digitsAtEnd(name);
    const std::string_view stem = std::string_view(name).substr(0, name.size() - digits.size());
    if (digits.empty() || !stem.ends_with('_'))
        return {name, 0};
    return {std::string(stem.substr(0, stem.size() - 1)), parseIndex(digits).value_or(0)};
}

/// A layer, as far as the file tells of it.
struct Layer {
    std::string kind;  ///< Its class in snake case.
    const Node* config = nullptr;
    std::string type;  ///< Its class as the config states it.
    std::optional<TensorRole> role;

    static Layer of(const Node* described) {
        const std::string* type = described != nullptr ? textOf(described->find("class_name")) : nullptr;
        return type != nullptr ? Layer{snakeCaseOf(*type), described->find("config"), *type} : Layer();
    }
    const Node* setting(std::string_view name) const { return config != nullptr ? config->find(name) : nullptr; }
};

/// The affine weights of a norm. One alone is told only by the config.
Names affineNames(const Layer& layer, std::size_t count) {
    if (count != 1)
        return count == 2 ? Names{"gamma", "beta"} : Names();
    if (truthOf(layer.setting("center")) == false || truthOf(layer.setting("rms_scaling")) == true)
        return {"gamma"};
    return truthOf(layer.setting("scale")) == false ? Names{"beta"} : Names();
}

/// In the order in which Keras saves them. They count only if they are as many as the variables.
Names namesOfVariables(const Layer& layer, std::size_t count) {
    const std::string& kind = layer.kind;
    const auto withBias = [count](Names names) {
        if (count > names.size())
            names.emplace_back("bias");
        return names;
    };
    if (isInWordList(kind, "dense einsum_dense conv1d conv2d conv3d conv1d_transpose conv2d_transpose "
                           "conv3d_transpose depthwise_conv1d depthwise_conv2d"))
        return withBias({"kernel"});
    if (isInWordList(kind, "separable_conv1d separable_conv2d"))
        return withBias({"depthwise_kernel", "pointwise_kernel"});
    if (isInWordList(kind, "lstm_cell gru_cell simple_rnn_cell conv_lstm_cell"))
        return withBias({"kernel", "recurrent_kernel"});
    if (isInWordList(kind, "layer_normalization group_normalization"))
        return affineNames(layer, count);
    if (kind == "batch_normalization" && count >= 2) {
        Names names = affineNames(layer, count - 2);
        names.insert(names.end(), {"moving_mean", "moving_variance"});
        return names;
    }
    if (kind == "normalization")
        return {"mean", "variance", "count"};
    return kind == "embedding"           ? Names{"embeddings"}
           : kind == "rms_normalization" ? Names{"scale"}
           : kind == "p_re_lu"           ? Names{"alpha"}
                                         : Names();
}

/// The layer that is an attribute of `owner`, where Keras's own classes settle it.
Layer layerAt(const Layer& owner, const Object& group) {
    const std::string& name = group.name;
    Layer layer;
    if (isOneOf(name, {"optimizer", "metrics", "_metrics", "seed_generator"}))
        layer.role = TensorRole::Buffer;
    else if (name == "cell" && isInWordList(owner.kind, "lstm gru simple_rnn"))
        layer.kind = owner.kind + "_cell";
    else if (name.ends_with("_dense") && isInWordList(owner.kind, "multi_head_attention grouped_query_attention"))
        layer.kind = "einsum_dense";
    else
        layer = Layer::of(owner.setting(name == "forward_layer" ? "layer" : name));
    // A layer that was given no name is named after its class.
    if (const Object* variables = group.find("vars"); layer.kind.empty() && variables != nullptr) {
        layer.kind = stemAndNumberOf(variables->text("name")).first;
        if (layer.kind.starts_with("forward_") || layer.kind.starts_with("backward_"))
            layer.kind.erase(0, layer.kind.find('_') + 1);
    }
    return layer;
}

/// The children of a group, with distinct names.
class Members {
public:
    void add(const std::string& wanted, NodePtr node) {
        std::string name = wanted;
        while (!m_uses.try_emplace(name, 1).second)
            name = fmt::format("{} ({})", wanted, ++m_uses[wanted]);
        m_children.push_back({std::move(name), std::move(node)});
    }
    Children take() { return std::move(m_children); }

private:
    Children m_children;
    std::map<std::string, std::size_t> m_uses;
};

void addVariables(const Object& variables, const Layer& layer, Members& members) {
    const Children numbered = treeOf(variables, layer.role)->children;
    Names names = namesOfVariables(layer, numbered.size());
    // A quantised layer has scales among its variables, and a shard may lack some.
    const bool isPlain = !numbered.empty() && numbered.front().name == "0" &&
                         numbered.back().name == std::to_string(numbered.size() - 1) && numbered.front().node->tensor &&
                         numbered.front().node->tensor->kind() == Kind::Float;
    if (!isPlain || names.size() != numbered.size())
        names.clear();
    for (std::size_t index = 0; index < numbered.size(); ++index) {
        Node node = *numbered[index].node;
        if (!names.empty() && isOneOf(names[index], {"mean", "variance"}))
            node.role = TensorRole::Statistic;
        members.add(names.empty() ? numbered[index].name : std::string(names[index]), makeNode(std::move(node)));
    }
}

NodePtr nodeOf(const Object& group, const Layer& layer);

/// The members of a list are named after their classes, and numbered from the second of each.
void addLayers(const Object& list, const Layer& owner, Members& members) {
    std::map<std::string, std::pair<std::size_t, Layer>> described;
    std::map<std::string, std::size_t> counts;
    const Node* configs = list.name == "layers" ? owner.setting("layers") : nullptr;
    for (const Child& entry : configs != nullptr ? configs->children : Children()) {
        const std::string* module = textOf(entry.node->find("module"));
        if (module != nullptr && module->starts_with("keras.src.ops"))
            continue;
        const Layer layer = Layer::of(entry.node.get());
        const std::size_t number = counts[layer.kind]++;
        described.try_emplace(number == 0 ? layer.kind : fmt::format("{}_{}", layer.kind, number), described.size(),
                              layer);
    }
    struct Found {
        std::tuple<std::size_t, std::string, std::uint64_t> order;
        std::string name;
        NodePtr node;
    };
    std::vector<Found> found;
    for (const Object& group : list.members) {
        const auto [stem, number] = stemAndNumberOf(group.name);
        const Object* variables = group.find("vars");
        std::string name = variables != nullptr ? variables->text("name") : "";
        const auto entry = described.find(group.name);
        const std::string* stated = entry != described.end() ? textOf(entry->second.second.setting("name")) : nullptr;
        const bool isDescribed = stated != nullptr && (name.empty() || name == *stated);
        Layer layer = isDescribed ? entry->second.second : Layer{stem};
        layer.role = owner.role;
        name = isDescribed ? *stated : name.empty() ? group.name : name;
        if (NodePtr node = nodeOf(group, layer))
            found.push_back({{isDescribed ? entry->second.first : SIZE_MAX, stem, number}, name, std::move(node)});
    }
    std::ranges::sort(found, {}, &Found::order);
    for (const Found& each : found)
        members.add(each.name, each.node);
}

/// Null for a layer without variables.
NodePtr nodeOf(const Object& group, const Layer& layer) {
    if (group.value)
        return treeOf(group, layer.role);
    Members members;
    for (const Object& member : group.members) {
        if (member.name == "vars" && !member.value) {
            addVariables(member, layer, members);
        } else if (member.name == "layers" && !member.value) {
            addLayers(member, layer, members);
        } else {
            Layer inner = layerAt(layer, member);
            inner.role = layer.role ? layer.role : inner.role;
            if (NodePtr node = nodeOf(member, inner))
                members.add(member.name, std::move(node));
        }
    }
    Children children = members.take();
    return children.empty() ? nullptr : groupNode(NodeKind::Struct, std::move(children), layer.type);
}

void collect(const Object& object, const std::string& path, std::optional<TensorRole> role, Children& leaves) {
    if (object.value)
        leaves.push_back({path.ends_with(":0") ? path.substr(0, path.size() - 2) : path, treeOf(object, role)});
    for (const Object& member : object.members)
        collect(member, childPath(path, member.name), role, leaves);
}

/// A variable's path repeats its layer's name, after that of the model: "dense/sequential/dense/kernel".
void addLegacyLayer(const Object& layer, Members& members) {
    Children leaves;
    collect(layer, "", std::nullopt, leaves);
    for (Child& leaf : leaves) {
        const std::size_t at = ("." + leaf.name).find("." + layer.name + ".");
        members.add(childPath(layer.name, leaf.name.substr(at == std::string::npos ? 0 : at + layer.name.size() + 1)),
                    leaf.node);
    }
}

void addLegacyLayers(const Object& group, Members& members) {
    std::map<std::string, std::size_t> places;
    if (const Node* names = findChild(group.attributes, "layer_names")) {
        for (const Child& name : names->children)
            places.try_emplace(formatValue(*name.node), places.size());
    }
    std::multimap<std::size_t, const Object*> layers;
    for (const Object& layer : group.members)
        layers.emplace(places.contains(layer.name) ? places.at(layer.name) : SIZE_MAX, &layer);
    for (const auto& [place, layer] : layers) {
        if (layer->value)
            members.add(layer->name, layer->value);
        else
            addLegacyLayer(*layer, members);
    }
}

}  // namespace

bool isKerasWeights(const Object& root) {
    const Object* variables = root.find("vars");
    return variables != nullptr ? !variables->value : std::ranges::any_of(root.members, isKerasWeights);
}

NodePtr treeOfKerasWeights(const Object& root, const Node* config) {
    const NodePtr tree = nodeOf(root, Layer::of(config));
    return tree ? tree : groupNode(NodeKind::Struct, {});
}

bool isLegacyKeras(const Object& root) {
    return !root.text("keras_version").empty() || !root.text("model_config").empty() ||
           findChild(root.attributes, "layer_names") != nullptr;
}

NodePtr treeOfLegacyKeras(const Object& root) {
    Members members;
    const Object* weights = root.find("model_weights");
    if (weights == nullptr || weights->value) {
        addLegacyLayers(root, members);
        return treeFromDottedNames(members.take());
    }
    addLegacyLayers(*weights, members);
    Children others;
    for (const Object& member : root.members) {
        if (member.name == "optimizer_weights")
            collect(member, "optimizer", TensorRole::Buffer, others);
        else if (&member != weights)
            collect(member, member.name, std::nullopt, others);
    }
    for (const Child& other : others)
        members.add(other.name, other.node);
    return treeFromDottedNames(members.take());
}

}  // namespace ember::hdf5
