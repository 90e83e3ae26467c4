#pragma once

#include "core/base/error.h"
#include "core/graph/builder/graph_builder.h"

namespace ember::torchscript {

/// Fails with Unsupported: the code asks for something that no graph of ours would compute alike.
[[noreturn]] void refuse(std::string cause);

/// Whether the code, or a guess at its inputs, is at fault. The builder refuses with InvalidArgument.
bool isRefusal(const Error& error);
/// The cause with which `raise` is refused.
inline constexpr std::string_view raisedException = "the code raises an exception";

/// As PyTorch's ONNX exporter names a module: by its last step that is no index, and the indices after it.
std::string_view shortNameOf(std::string_view path);

/// Thrown to have the lowering start again with some open axes of the inputs fixed.
struct FixAxes {
    std::map<std::string, std::int64_t> sizes;
};

/// A subgraph that is being built. It may read the wires of the graphs around it, and none of its own may leave it.
struct Body {
    std::string attribute;  ///< Of the node that it is for.
    std::size_t id = 0;
    Wires inputs;
    Wires outputs;
};

/// A trace does not say which axes of its inputs may vary. They stay open until the code is seen to rely on one.
class ScriptGraph : public GraphBuilder {
public:
    explicit ScriptGraph(std::uint64_t version);

    /// Of the file format. Some operators had another meaning in old ones.
    const std::uint64_t archiveVersion;

    /// Whether `torch.export` wrote the code. It takes no open size to be 1.
    bool isExported = false;
    /// See `noteUnbatched`.
    bool allowsUnbatched = true;
    /// The work that control flow has done, for its limit.
    std::uint64_t valuesMet = 0;

    /// An axis of the inputs; one name is one size. With `isStated` it is fixed only where there is no other way.
    SymbolicDim openAxis(const std::string& name, std::optional<std::int64_t> example, bool isStated);
    bool isOpenAxis(const std::string& name) const { return m_axes.contains(name); }

    /// Whether an example tells an open size.
    bool canFix(const SymbolicDim& size) const;

    // All of these may throw FixAxes.
    /// The number that a size has to be for the graph to be made.
    std::int64_t fixed(const SymbolicDim& size) const;
    /// Fixes a size where a simpler graph is worth that: if it comes from a trace's example and is not the batch.
    void preferFixed(const SymbolicDim& size) const { fixExamples(size); }
    /// Notes that no other size than `wanted` can work.
    void require(const SymbolicDim& size, const SymbolicDim& wanted) const;
    /// An operator that broadcasts its inputs.
    Wire combine(std::string_view op, const Wires& inputs);
    /// PyTorch's reshape, in which a 0 is a size like any other.
    Wire view(const Wire& x, const Wires& sizes);

    /// Many layers also take an input with no batch axis. A guess at the inputs tries that last.
    void noteUnbatched() const;

    // Subgraphs; see bodies.cpp.
    Body openBody(std::string attribute);
    /// Puts the nodes that `work` makes into the body.
    template <typename Work>
    auto inside(const Body& body, Work work) {
        struct Leave {
            std::size_t& line;
            std::size_t outer;
            ~Leave() { line = outer; }
        } const leave{line, std::exchange(line, body.id)};
        return work();
    }
    /// Whether new nodes may read the wires of that body. The main graph is 0.
    bool isInside(std::size_t body) const;
    Wire bodyInput(Body& body, ValueInfo info);
    void bodyOutput(Body& body, const Wire& value);
    /// For an operator with bodies or with sequences, whose results have the types that the caller states.
    Wires applyTyped(std::string_view op, const Wires& inputs, AttributeList attributes,
                     const std::vector<ValueInfo>& results, std::vector<Body> bodies = {});
    /// In place of `finish`.
    Graph finishWithBodies(std::string name);

private:
    struct Deferred {
        GraphNode node;
        std::size_t inputCount = 0;
        std::vector<ValueInfo> results;
        std::vector<Body> bodies;
    };

    struct Axis {
        std::optional<std::int64_t> example;
        bool isStated = false;
    };

    /// Fixes the axes that a size depends on at the example's values; the batch and stated ones only if `isNeeded`.
    void fixExamples(const SymbolicDim& size, bool isNeeded = false) const;

    ValueType declared(ValueType type) const;
    Value declared(std::string name, const ValueInfo& info) const;
    GraphNode completed(const Deferred& deferred, const GraphNode& standIn, std::vector<Graph>& graphs) const;

    std::map<std::string, Axis> m_axes;
    std::vector<std::size_t> m_outerBodies{0};  ///< Of each body.
    std::vector<Deferred> m_deferred;
};

}  // namespace ember::torchscript
