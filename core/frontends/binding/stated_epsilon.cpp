#include "core/frontends/binding/stated_epsilon.h"

#include "core/base/text.h"
#include "core/frontends/binding/norm_folding.h"
#include "core/graph/attributes.h"

namespace ember {
namespace {

namespace fs = std::filesystem;

std::optional<double> numberOf(const Node* node) {
    const auto number =
        node != nullptr && node->scalar ? parseNumber<double>(formatScalar(*node->scalar)) : std::nullopt;
    return number >= 0 && number < 1 ? number : std::nullopt;
}

std::optional<double> unanimous(const std::set<double>& values) {
    return values.size() == 1 ? std::optional(*values.begin()) : std::nullopt;
}

/// An optimizer and the other norms have an epsilon too, so the key or its neighbours have to say whose it is.
void collectEpsilons(const Node& object, std::set<double>& found) {
    const bool isBurnsConfig = object.find("num_features") != nullptr && object.find("momentum") != nullptr;
    for (const Child& entry : object.children) {
        std::string key = toLowerAscii(entry.name);
        std::erase(key, '_');
        key = key.ends_with("epsilon") ? key.substr(0, key.size() - 4) : key;
        if (key == "bneps" || key == "batchnormeps" || (isBurnsConfig && key == "eps")) {
            if (const std::optional<double> epsilon = numberOf(entry.node.get()))
                found.insert(*epsilon);
        }
        collectEpsilons(*entry.node, found);
    }
}

}  // namespace

std::optional<double> epsilonOfNorm(const Node& norm) {
    return numberOf(norm.find(norm.find("epsilon") != nullptr ? "epsilon" : "eps"));
}

std::optional<double> epsilonInConfig(const Model& checkpoint) {
    std::error_code ignored;
    const fs::path folder = fs::absolute(checkpoint.origin.file, ignored).parent_path();
    const Assets assets = folder.filename() == "checkpoint" ? Assets::beside(folder) : checkpoint.assets;
    std::set<double> found;
    if (const NodePtr config = assets.json("config.json"))
        collectEpsilons(*config, found);
    return unanimous(found);
}

std::optional<double> epsilonInGraph(const Graph& graph) {
    std::set<double> found;
    for (const GraphNode& node : graph.nodes) {
        if (node.op == "BatchNormalization")
            found.insert(Attributes(node).real("epsilon", static_cast<float>(usualEpsilon)));
    }
    return unanimous(found);
}

}  // namespace ember
