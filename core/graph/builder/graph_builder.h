#pragma once

#include "core/base/limits.h"
#include "core/graph/builder/wire.h"

#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace ember {

using AttributeList = std::vector<Attribute>;

/// Collects the ONNX nodes that a front end makes, infers the type of each result, and names them after their modules.
/// What does not fit fails with InvalidArgument.
class GraphBuilder {
public:
    struct Options {
        std::int64_t opset = 20;
        /// Writes the graph as PyTorch's exporter would: attributes are stated even where they have their default,
        /// the value of "/fc/Gemm" is "/fc/Gemm_output_0", and only the nodes that stay are numbered. Otherwise a value
        /// has its node's name, which does not depend on what the outputs need.
        bool isVerbose = false;
        Limit nodes = limits::graphNodes;
        Limit constantElements = limits::elements;  ///< Of all that `constant` computes.
        bool notesTies = false;
    };

    /// While this lives, new nodes are named after the module at a dotted path.
    class Within {
    public:
        Within(GraphBuilder& graph, std::string_view module);
        Within(const Within&) = delete;
        ~Within() { m_graph.scope = std::move(m_outer); }

    private:
        GraphBuilder& m_graph;
        std::string m_outer;
    };

    struct Built {
        Graph graph;
        std::vector<std::size_t> lines;  ///< For each node.
    };

    explicit GraphBuilder(Options options) : m_options(options) {}

    /// What the names of new nodes start with: "/layer1/layer1.0".
    std::string scope;
    /// The line of the source that new nodes come from.
    std::size_t line = 0;
    bool isVerbose() const { return m_options.isVerbose; }

    /// With `notesTies`: the pairs of sizes that have to be equal for the nodes to run, and are not so by themselves.
    const std::vector<std::pair<SymbolicDim, SymbolicDim>>& ties() const { return m_ties; }
    void tie(const SymbolicDim& one, const SymbolicDim& other);

    /// Keeps a name from the values of nodes, inputs and outputs.
    void reserve(std::string name) { m_taken.insert(std::move(name)); }
    /// The same, but fails for one that is taken.
    void claim(const std::string& name);
    /// Claims `wanted`, or else the first free one of "wanted_1", "wanted_2"…
    std::string claimLike(const std::string& wanted);

    Wire input(const std::string& name, DType dtype, SymbolicShape shape, std::string doc = {});
    /// May be asked for again. Its values are not read, since edits may change them.
    Wire weight(Initializer weight);
    /// `name` is the value's own, or one that the caller has claimed.
    void output(const std::string& name, const Wire& value);
    bool hasOutputs() const { return !m_graph.outputs.empty(); }
    /// Drops the nodes and weights that no output needs. With no output yet, all stay, and the last is the output.
    Built finish(std::string name);

    Wires applyForMany(std::string_view op, const Wires& inputs, AttributeList attributes, std::size_t outputs);
    Wire apply(std::string_view op, const Wires& inputs, AttributeList attributes = {});
    /// A size that equals only itself, and that depends on these.
    SymbolicDim sizeDependingOn(const SymbolicShape& sizes);

    // Constant nodes that are made at once, and can be read several times.
    /// A wire that is no literal comes back as it is.
    Wire constant(const Wire& literal);
    /// `valueAt` gives the element at each row-major position.
    Wire constant(DType dtype, const Shape& shape, const std::function<double(std::int64_t)>& valueAt);
    Wire scalar(double value, DType dtype = DType::F32);
    Wire integers(const Integers& values) { return constant(listLiteral(values)); }

    // Sizes and layout; see shapes.cpp. Axes may count from the end.
    /// A number: a literal where the size is fixed.
    Wire sizeOf(const Wire& x, std::int64_t axis);
    Wires sizesOf(const Wire& x, std::int64_t first = 0, std::int64_t end = INT64_MAX);
    /// Integers as one i64 vector.
    Wire list(const Wires& numbers);
    Wire cast(const Wire& x, DType to);
    /// A 0 keeps an axis, and a -1 takes the rest.
    Wire reshape(const Wire& x, const Integers& shape) { return apply("Reshape", {x, listLiteral(shape)}); }
    Wire expand(const Wire& x, const Wires& sizes) { return apply("Expand", {x, list(sizes)}); }
    Wire permute(const Wire& x, const Integers& axes);
    Wire transpose(const Wire& x, std::int64_t first, std::int64_t second);
    Wire unsqueeze(const Wire& x, std::int64_t axis) { return insertAxes(x, {x.axis(axis, 1)}); }
    Wire insertAxes(const Wire& x, const Integers& axes) { return apply("Unsqueeze", {x, listLiteral(axes)}); }
    Wire concat(const Wires& parts, std::int64_t axis) { return apply("Concat", parts, {{"axis", axis}}); }
    Wire gather(const Wire& x, std::int64_t axis, const Wire& indices);
    /// Python's `[start:end:step]`: bounds beyond the axis are moved to its ends.
    Wire slice(const Wire& x, std::int64_t axis, const Wire& start, const Wire& end, std::int64_t step = 1);
    /// `op` is such as "ReduceMean". No axes stand for all.
    Wire reduce(std::string_view op, const Wire& x, const Integers& axes, bool keepsAxes = true);

private:
    GraphNode newNode(std::string_view op, AttributeList attributes, std::size_t outputs);
    void add(GraphNode node);
    std::string numbered(const std::string& stem);
    void nameNodes();
    void noteTies(const GraphNode& node, const Wires& inputs, const Wire& result);

    Options m_options;
    Graph m_graph;
    std::vector<std::size_t> m_lines;
    std::unordered_set<std::string> m_taken;
    std::unordered_set<std::string> m_weights;
    std::unordered_map<std::string, std::size_t> m_uses;   ///< Of each stem of a name.
    std::unordered_map<std::string, std::string> m_names;  ///< The final name for a provisional one.
    std::unordered_map<std::string, Wire> m_sizeVectors;   ///< A size as the vector of one that it was taken from.
    std::vector<std::pair<SymbolicDim, SymbolicDim>> m_ties;
    Wire m_latest;
    std::uint64_t m_serial = 0;  ///< Of provisional names and nameless sizes.
    std::uint64_t m_constantElements = 0;
};

}  // namespace ember
