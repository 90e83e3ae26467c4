#pragma once

#include "core/graph/passes/constant_folding.h"
#include "core/graph/passes/frame.h"

#include <span>
#include <unordered_set>

namespace ember::folding {

/// The state of `foldConstants`. What concerns functions and subgraphs is in bodies.cpp.
class Folder {
public:
    Folder(const Graph& graph, Evaluator evaluate, Progress& progress);
    Steps run();

private:
    using Infos = std::vector<ValueInfo>;

    void visitNodes(const Graph& graph, Frame& frame, std::vector<Step>& into);
    /// The node with the names that its values have among all.
    Step stepFor(const GraphNode& node, std::size_t position, Frame& frame);
    void add(Step step, std::vector<Step>& into);
    /// Without `constants` the step is kept.
    void defineOutputs(Step step, Infos info, const std::vector<Tensor>& constants, std::vector<Step>& into);
    Infos infer(const Step& step) const;
    /// Every output, or none.
    std::vector<Tensor> fold(const Step& step, const Infos& info) const;
    bool givesZeros(const GraphNode& node) const;
    /// Gives each open size an identity, so that it is recognised wherever it turns up again.
    ValueInfo named(ValueInfo info);
    ValueInfo withDeclared(ValueInfo info, const std::string& name) const;

    /// False for a node that has neither a function nor subgraphs that we know.
    bool addWithBodies(Step& step, Frame& frame, std::vector<Step>& into);
    /// Adds the nodes of a graph in the place of the step.
    void inlineGraph(const Step& step, const Graph& graph, Frame inner, std::vector<Step>& into);
    Body foldBody(const Graph& graph, Frame inner, std::vector<Known> inputs);
    /// Folds a loop's body until it is known which sizes of the carried values stay the same, and returns those.
    /// The body reads them between `before` and `after`, and gives them from `firstResult` on.
    Infos settle(Step& step, const Frame& frame, const std::vector<Known>& before, std::span<const std::string> carried,
                 const std::vector<Known>& after, std::size_t firstResult);
    Infos branches(Step& step, const Frame& frame);
    Infos loop(Step& step, const Frame& frame);
    Infos scan(Step& step, const Frame& frame);
    /// Gives a value of that frame its name among all.
    const std::string& declare(const std::string& name, Frame& frame);
    /// Forgets the values that were declared after the first `count`.
    void forgetFrom(std::size_t count);

    const Graph& m_graph;
    Evaluator m_evaluate;
    Progress& m_progress;
    Steps m_result;
    Frame m_main;
    std::unordered_map<std::string_view, const ValueType*> m_declared;
    std::unordered_set<std::string> m_taken;
    std::vector<std::string> m_innerValues;  ///< The names of those below the main graph, in the order of their making.
    std::uint64_t m_innerNodes = 0;
    std::uint64_t m_serial = 0;
};

}  // namespace ember::folding
