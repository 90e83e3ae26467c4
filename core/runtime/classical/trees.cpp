#include "core/runtime/classical/classical.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::runtime {
namespace {

/// These two are in the order of TreeEnsemble's numbers.
enum class Test : std::uint8_t { AtMost, Less, AtLeast, Greater, Equal, Unequal, Member, Leaf };
enum class Aggregate { Average, Sum, Min, Max };

struct TreeNode {
    double threshold = 0;
    std::uint32_t feature = 0;  ///< Of a leaf: its place in `Forest::votes`.
    std::uint32_t ifTrue = 0;
    std::uint32_t ifFalse = 0;
    Test test = Test::Leaf;
    bool missingIsTrue = false;
};

struct Vote {
    Index target = 0;
    double weight = 0;
};

std::uint32_t placeBelow(Index place, std::size_t count, std::string_view what) {
    if (place < 0 || std::cmp_greater_equal(place, count))
        fail(ErrorCode::InvalidArgument, fmt::format("its trees name the {} {}, which does not exist", what, place));
    return static_cast<std::uint32_t>(place);
}

void requireLengths(std::size_t count, std::initializer_list<std::size_t> others) {
    require(std::ranges::count(others, count) == std::ssize(others), "the lists of its trees differ in length");
}

struct Forest {
    std::vector<TreeNode> nodes;
    std::vector<std::uint32_t> roots;
    std::vector<std::vector<Vote>> votes;
    std::map<const TreeNode*, std::vector<double>> members;  ///< Sorted.
    Index features = 0;
    Aggregate aggregate = Aggregate::Sum;
    bool votesForFirstOnly = true;
    bool hasNegativeVotes = false;

    TreeNode branch(Test test, Index feature, double threshold, bool missingIsTrue) {
        const std::uint32_t place = placeBelow(feature, INT32_MAX, "feature");
        features = std::max(features, feature + 1);
        return {.threshold = threshold, .feature = place, .test = test, .missingIsTrue = missingIsTrue};
    }

    TreeNode leaf() {
        votes.emplace_back();
        return {.feature = static_cast<std::uint32_t>(votes.size() - 1)};
    }

    void addVote(const TreeNode& leaf, Index target, Index targets, double weight) {
        votes[leaf.feature].push_back({placeBelow(target, targets, "class or target"), weight});
        votesForFirstOnly &= target == 0;
        hasNegativeVotes |= weight < 0;
    }

    /// Takes away the nodes that nothing leads to, until only those of a cycle are left.
    void requireNoCycle() const {
        std::vector<std::uint32_t> parents(nodes.size());
        for (const TreeNode& node : nodes) {
            if (node.test != Test::Leaf) {
                ++parents[node.ifTrue];
                ++parents[node.ifFalse];
            }
        }
        std::vector<std::uint32_t> freed;
        for (std::uint32_t place = 0; place < nodes.size(); ++place) {
            if (parents[place] == 0)
                freed.push_back(place);
        }
        for (std::size_t next = 0; next < freed.size(); ++next) {
            const TreeNode& node = nodes[freed[next]];
            for (const std::uint32_t child : {node.ifTrue, node.ifFalse}) {
                if (node.test != Test::Leaf && --parents[child] == 0)
                    freed.push_back(child);
            }
        }
        require(freed.size() == nodes.size(), "one of its trees has a cycle");
    }

    bool holds(const TreeNode& node, double x) const {
        if (std::isnan(x))
            return node.missingIsTrue || node.test == Test::Unequal;
        switch (node.test) {
        case Test::AtMost: return x <= node.threshold;
        case Test::Less: return x < node.threshold;
        case Test::AtLeast: return x >= node.threshold;
        case Test::Greater: return x > node.threshold;
        case Test::Equal: return x == node.threshold;
        case Test::Unequal: return x != node.threshold;
        default: return std::ranges::binary_search(members.at(&node), x);
        }
    }

    const std::vector<Vote>& votesFor(std::uint32_t root, const double* sample) const {
        const TreeNode* node = &nodes[root];
        while (node->test != Test::Leaf)
            node = &nodes[holds(*node, sample[node->feature]) ? node->ifTrue : node->ifFalse];
        return votes[node->feature];
    }
};

Test testNamed(std::string_view mode) {
    constexpr std::string_view names[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                          "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
    const auto* found = std::ranges::find(names, mode);
    if (found == std::end(names) && mode != "LEAF")
        fail(ErrorCode::InvalidArgument, fmt::format("'{}' is no mode of a tree's node", mode));
    return found == std::end(names) ? Test::Leaf : static_cast<Test>(found - names);
}

Integers missingFlags(const Attributes& attributes, std::size_t count) {
    const Integers flags = attributes.integers("nodes_missing_value_tracks_true");
    return flags.empty() ? Integers(count) : flags;
}

/// Of the classifier and the regressor, whose attributes of leaves start with "class" or with "target".
Forest forestByIds(Call& call, const std::string& prefix, Index targets) {
    const Attributes attributes = call.attributes();
    const Integers trees = attributes.integers("nodes_treeids");
    const Integers ids = attributes.integers("nodes_nodeids");
    const Integers features = attributes.integers("nodes_featureids");
    const Integers ifTrue = attributes.integers("nodes_truenodeids");
    const Integers ifFalse = attributes.integers("nodes_falsenodeids");
    const Integers missing = missingFlags(attributes, ids.size());
    const StringList modes = attributes.texts("nodes_modes");
    const std::vector<double> thresholds = numbersOf(call, "nodes_values");
    requireLengths(ids.size(), {trees.size(), features.size(), ifTrue.size(), ifFalse.size(), missing.size(),
                                modes.size(), thresholds.size()});

    using Key = std::array<Index, 3>;  // the tree, the node's id, and its place
    std::vector<Key> keys;
    std::set<Index> seenTrees;
    Forest forest;
    for (std::uint32_t place = 0; place < ids.size(); ++place) {
        keys.push_back({trees[place], ids[place], place});
        if (seenTrees.insert(trees[place]).second)
            forest.roots.push_back(place);
    }
    std::ranges::sort(keys);
    const auto placeOf = [&](Index tree, Index id) {
        const auto found = std::ranges::lower_bound(keys, Key{tree, id, 0});
        if (found == keys.end() || (*found)[0] != tree || (*found)[1] != id)
            fail(ErrorCode::InvalidArgument, fmt::format("its tree {} has no node {}", tree, id));
        return static_cast<std::uint32_t>((*found)[2]);
    };
    for (std::size_t place = 0; place < ids.size(); ++place) {
        const Test test = testNamed(modes[place]);
        TreeNode& node = forest.nodes.emplace_back(
            test == Test::Leaf ? forest.leaf()
                               : forest.branch(test, features[place], thresholds[place], missing[place] != 0));
        if (test != Test::Leaf) {
            node.ifTrue = placeOf(trees[place], ifTrue[place]);
            node.ifFalse = placeOf(trees[place], ifFalse[place]);
        }
    }

    const Integers voteTrees = attributes.integers(prefix + "_treeids");
    const Integers voteNodes = attributes.integers(prefix + "_nodeids");
    const Integers voteTargets = attributes.integers(prefix + "_ids");
    const std::vector<double> weights = numbersOf(call, prefix + "_weights");
    requireLengths(weights.size(), {voteTrees.size(), voteNodes.size(), voteTargets.size()});
    for (std::size_t vote = 0; vote < weights.size(); ++vote) {
        if (const TreeNode& node = forest.nodes[placeOf(voteTrees[vote], voteNodes[vote])]; node.test == Test::Leaf)
            forest.addVote(node, voteTargets[vote], targets, weights[vote]);
    }
    const std::string aggregate = attributes.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
    forest.aggregate = aggregate == "SUM"       ? Aggregate::Sum
                       : aggregate == "AVERAGE" ? Aggregate::Average
                       : aggregate == "MIN"     ? Aggregate::Min
                                                : Aggregate::Max;
    forest.requireNoCycle();
    return forest;
}

/// Of TreeEnsemble, which lists its leaves apart from its branches.
Forest forestByPlaces(Call& call, Index targets) {
    const Attributes attributes = call.attributes();
    const Integers features = attributes.integers("nodes_featureids");
    const Integers ifTrue = attributes.integers("nodes_truenodeids");
    const Integers ifFalse = attributes.integers("nodes_falsenodeids");
    const Integers trueIsLeaf = attributes.integers("nodes_trueleafs");
    const Integers falseIsLeaf = attributes.integers("nodes_falseleafs");
    const Integers missing = missingFlags(attributes, features.size());
    const Integers leafTargets = attributes.integers("leaf_targetids");
    const std::vector<double> modes = numbersOf(call, "nodes_modes");
    const std::vector<double> thresholds = numbersOf(call, "nodes_splits");
    const std::vector<double> weights = numbersOf(call, "leaf_weights");
    const std::size_t branches = features.size();
    requireLengths(branches, {ifTrue.size(), ifFalse.size(), trueIsLeaf.size(), falseIsLeaf.size(), missing.size(),
                              modes.size(), thresholds.size()});
    requireLengths(weights.size(), {leafTargets.size()});
    const auto childOf = [&](Index id, Index isLeaf) {
        return isLeaf != 0 ? static_cast<std::uint32_t>(branches) + placeBelow(id, weights.size(), "leaf")
                           : placeBelow(id, branches, "node");
    };
    Forest forest;
    for (std::size_t place = 0; place < branches; ++place) {
        require(modes[place] >= 0 && modes[place] < static_cast<int>(Test::Leaf), "a node of a tree has no valid mode");
        TreeNode& node =
            forest.nodes.emplace_back(forest.branch(static_cast<Test>(static_cast<int>(modes[place])), features[place],
                                                    thresholds[place], missing[place] != 0));
        node.ifTrue = childOf(ifTrue[place], trueIsLeaf[place]);
        node.ifFalse = childOf(ifFalse[place], falseIsLeaf[place]);
    }
    for (std::size_t leaf = 0; leaf < weights.size(); ++leaf)
        forest.addVote(forest.nodes.emplace_back(forest.leaf()), leafTargets[leaf], targets, weights[leaf]);
    // A NaN ends each set.
    const std::vector<double> sets = numbersOf(call, "membership_values");
    auto next = sets.begin();
    for (const TreeNode& node : forest.nodes) {
        if (node.test != Test::Member)
            continue;
        require(next != sets.end(), "'membership_values' has too few sets");
        const auto end = std::find_if(next, sets.end(), [](double x) { return std::isnan(x); });
        std::ranges::sort(forest.members[&node] = {next, end});
        next = end == sets.end() ? end : end + 1;
    }
    for (const Index root : attributes.integers("tree_roots"))
        forest.roots.push_back(placeBelow(root, branches, "node"));
    forest.aggregate = static_cast<Aggregate>(placeBelow(attributes.integer("aggregate_function", 1), 4, "aggregate"));
    forest.requireNoCycle();
    return forest;
}

/// A row of `targets` for each sample, with the base values added.
Array scoresOf(Call& call, const Forest& forest, Index targets) {
    const Array samples = samplesOf(call);
    if (samples.dims[1] < forest.features)
        fail(ErrorCode::InvalidArgument, fmt::format("its trees read {}, and the input has {}",
                                                     counted(forest.features, "feature"), samples.dims[1]));
    std::vector<double> base = numbersOf(call, "base_values");
    require(std::ssize(base) <= targets, "it has more base values than classes or targets");
    Array scores = call.zeros(DType::F64, {samples.dims[0], targets});
    base.resize(targets);
    // Summing in the input's precision breaks the ties of a forest as onnxruntime does.
    const auto rounded = [isWide = call.dtype() == DType::F64](double x) { return isWide ? x : static_cast<float>(x); };
    const bool sums = forest.aggregate == Aggregate::Sum || forest.aggregate == Aggregate::Average;
    const double divisor = forest.aggregate == Aggregate::Average ? static_cast<double>(forest.roots.size()) : 1;
    // One tree stays in the cache while a block of samples goes through it.
    constexpr Index blockRows = 128;
    const Index rows = samples.dims[0];
    call.parallel((rows + blockRows - 1) / blockRows, blockRows * std::ssize(forest.roots), [&](Index from, Index to) {
        const Index first = from * blockRows;
        const Index end = std::min(rows, to * blockRows);
        std::vector<bool> isSet(sums ? 0 : (end - first) * targets);
        for (const std::uint32_t root : forest.roots) {
            for (Index row = first; row < end; ++row) {
                for (const auto [target, weight] : forest.votesFor(root, rowOf(samples, row).data())) {
                    double& score = rowOf(scores, row)[target];
                    if (sums) {
                        score = rounded(score + weight);
                        continue;
                    }
                    const Index place = (row - first) * targets + target;
                    if (!isSet[place] || (forest.aggregate == Aggregate::Min ? weight < score : weight > score))
                        score = weight;
                    isSet[place] = true;
                }
            }
        }
        for (Index position = first * targets; position < end * targets; ++position)
            scores.doubles()[position] = rounded(scores.doubles()[position] / divisor + base[position % targets]);
    });
    return scores;
}

void classify(Call& call) {
    const Array labels = labelsOf(call, "classlabels_strings", "classlabels_int64s");
    const Forest& forest = call.prepared<Forest>([&] { return forestByIds(call, "class", labels.count()); });
    const Array scores = scoresOf(call, forest, labels.count());
    const PostTransform transform = postTransformOf(call.attributes());
    // Of two classes, the trees usually score only the second, and do so under the number of the first.
    const bool hasOneScore = labels.count() == 2 && forest.votesForFirstOnly;
    const bool isProbability = !forest.hasNegativeVotes && transform != PostTransform::Logistic;
    Integers winners(scores.dims[0]);
    for (Index row = 0; row < scores.dims[0]; ++row) {
        const std::span<double> own = rowOf(scores, row);
        if (hasOneScore) {
            own[1] = own[0];
            own[0] = (isProbability ? 1 : 0) - own[1];
        }
        winners[row] = placeOfLargest(own);
        transformScores(transform, own);
    }
    call.give(0, call.taken(labels, 0, winners));
    call.give(1, scores);
}

void regress(Call& call) {
    const Index targets = call.outputDims()[1];
    const bool isByPlaces = call.node().op == "TreeEnsemble";
    const Forest& forest = call.prepared<Forest>(
        [&] { return isByPlaces ? forestByPlaces(call, targets) : forestByIds(call, "target", targets); });
    const PostTransform transform =
        isByPlaces
            ? static_cast<PostTransform>(placeBelow(call.attributes().integer("post_transform", 0), 5, "transform"))
            : postTransformOf(call.attributes());
    const Array scores = scoresOf(call, forest, targets);
    for (Index row = 0; row < scores.dims[0]; ++row)
        transformScores(transform, rowOf(scores, row));
    call.give(scores);
}

}  // namespace

Kernels treeKernels() {
    return {{.op = "ai.onnx.ml.TreeEnsemble", .run = regress, .preparesForTypes = false},
            {.op = "ai.onnx.ml.TreeEnsembleClassifier", .run = classify, .preparesForTypes = false},
            {.op = "ai.onnx.ml.TreeEnsembleRegressor", .run = regress, .preparesForTypes = false}};
}

}  // namespace ember::runtime
