#pragma once

#include "core/edit/edit_kind.h"
#include "core/graph/value_info.h"

#include <unordered_map>
#include <unordered_set>

namespace ember::simplify {

/// What all graphs of one model share while they are simplified.
struct Shared {
    const EditContext& context;
    Progress& progress;
    /// Before IR version 4, a weight that is listed as an input is still a constant.
    bool inputsAreWeights = false;
    std::set<std::string> valueNames;
    std::set<std::string> nodeNames;
    /// Element types and ranks, for what only inference of the whole model knows: the values around subgraphs and
    /// calls.
    std::unordered_map<std::string, ValueInfo> ranks;

    std::size_t folded = 0;
    std::size_t removed = 0;
    std::map<std::string, std::size_t> joined;   ///< By what they have become.
    std::map<std::string, std::int64_t> wanted;  ///< Operators that the opset lacks, with the first that has them.
    std::uint64_t changes = 0;
    std::uint64_t serial = 0;
};

/// One round over one graph, in linear time. A round may uncover work for the next.
class Rewriter {
public:
    /// `outer` is the graph around a subgraph. A main graph or a function's body has none.
    Rewriter(Shared& shared, Graph graph, std::int64_t opset, const Rewriter* outer, bool isMain);
    /// Folds constants, and drops the nodes that do nothing or lead nowhere. Then it joins layers.
    Graph run();

private:
    friend class Joiner;

    struct Known {
        ValueInfo info;
        std::optional<Tensor> constant;
        TensorId id = TensorId::None;
        bool isOwn = false;       ///< It is declared here, and not just read.
        std::size_t readers = 0;  ///< An output of the graph counts as one.
        std::optional<std::size_t> producer;
    };

    /// Also finds the values of the graphs around this one.
    const Known& known(const std::string& name) const;
    std::optional<std::vector<double>> numbersOf(const std::string& name) const;
    const GraphNode* producerOf(const std::string& name) const;
    void define(const std::string& name, ValueInfo info);
    void defineConstant(const std::string& name, const Tensor& tensor, TensorId id = TensorId::None);
    /// Under a free name like `name`, which it gives.
    std::string addConstant(std::string name, const Tensor& tensor);
    void countReaders();

    void visit(GraphNode node);
    void keep(GraphNode node, std::vector<ValueInfo> infos);
    std::vector<ValueInfo> infer(const GraphNode& node) const;
    bool inlineBranch(const GraphNode& node);
    /// Every output, or none.
    std::vector<Tensor> fold(const GraphNode& node, const std::vector<ValueInfo>& infos) const;
    void dropDeadNodes();
    void nameOutputs();
    void placeConstants();

    // These are in layouts.cpp.
    /// The input that a node gives back unchanged, if any.
    std::optional<std::string> passedOn(const GraphNode& node, const ValueInfo& output) const;
    bool joinTransposes(GraphNode& node);
    bool joinAroundTranspose(GraphNode& node, const ValueInfo& output);
    bool joinReshapes(GraphNode& node, const ValueInfo& output);

    /// In layers.cpp.
    void joinLayers();

    Shared& m_shared;
    Graph m_graph;
    std::int64_t m_opset;
    const Rewriter* m_outer;
    bool m_isMain;
    std::unordered_map<std::string, Known> m_values;
    std::unordered_set<std::string> m_outputs;
    std::vector<std::string> m_constants;               ///< Those that are no initializers yet, in order.
    std::unordered_map<std::string, GraphNode> m_kept;  ///< The Constant nodes among them, by their values.
    Renames m_aliases;
};

bool haveOneShape(const ValueInfo& a, const ValueInfo& b);
/// The first of `name`, `name_1`, … that is not taken, which it then is.
std::string freeName(std::string name, std::set<std::string>& taken);

}  // namespace ember::simplify
