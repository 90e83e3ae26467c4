#pragma once

#include "core/analysis/diff/diff.h"
#include "core/diagram/geometry.h"
#include "core/graph/inference.h"
#include "core/graph/operators.h"

namespace ember::diagram {

/// Something that can be drawn as a box.
struct Item {
    enum class Kind {
        Input,
        Output,
        Missing,    ///< Stands for a value that nothing gives.
        Operation,  ///< A node. Its children are its subgraphs, or the body of the function that it calls.
        Scope,      ///< A module, or the whole graph.
        Shapes,     ///< Nodes that only work out a shape, a mask or positions.
        Section,    ///< A block found from the structure alone.
        Repeat,     ///< Its children have the same structure, item for item.
        Body,       ///< A subgraph.
    };

    Kind kind = Kind::Scope;
    Index parent = noIndex;
    Index end = 0;  ///< Its descendants follow it, up to here.
    std::string label;
    std::string path;  ///< Of its module, dotted.
    const GraphNode* node = nullptr;
    Index position = noIndex;  ///< That of a node of the main graph among its nodes.
    OpFamily family = OpFamily::Other;
    std::vector<Index> reads;   ///< Values; noIndex for an optional one that is left out.
    std::vector<Index> writes;  ///< Likewise.
    bool computesShape = false;

    // These cover its descendants too.
    Index nodeCount = 0;
    std::uint64_t parameters = 0;  ///< A shared weight counts once.
    Flops flops;
    Index faults = 0;  ///< Nodes that a finding blames.
    Index added = 0;
    Index removed = 0;
    Index changed = 0;

    Index differences() const { return added + removed + changed; }
};

/// QuantizeLinear and DequantizeLinear nodes that are drawn as a mark on the value that they give.
struct Quantization {
    const GraphNode* quantize = nullptr;  ///< Null for a weight that is stored as codes.
    const GraphNode* dequantize = nullptr;
    ElementType codes = ElementType::Unknown;
    Index source = noIndex;  ///< The value that goes in. These three are among the outline's values.
    Index scale = noIndex;
    Index zeroPoint = noIndex;  ///< None where it is left out.
};

enum class QuantizeNodes { Folded, Shown };

struct OutlineValue {
    std::string_view name;
    const ValueType* type = nullptr;  ///< Never null.
    Index producer = noIndex;         ///< None for a constant, which is shown inside its readers.
    Index slot = 0;                   ///< Among what the producer writes.
    std::optional<Tensor> constant;
    std::string_view weight;  ///< The initializer behind a constant, if there is one.
    std::vector<Index> readers;
    std::string_view path;  ///< Of that weight in its module. It is `weight`, unless the exporter made that name up.
    /// Its producer is that of the source, which writes it after its own outputs.
    std::optional<Quantization> quantization;
};

/// A graph as a tree of blocks, with its constants folded into the nodes that read them. It never changes.
struct Outline {
    GraphPtr graph;
    GraphTypes types;
    std::vector<NodeChange> changes;  ///< For each node, where the graph is two merged ones.

    /// In preorder, and siblings after those that they need. The first is the whole graph.
    std::vector<Item> items;
    std::vector<OutlineValue> values;
    /// For each node of the main graph. A folded one has the item of its first reader.
    std::vector<Index> itemOfNode;
    std::vector<std::string> symbols;  ///< Those that a user can fix.
    /// The names that symbols go by on edges, where the real ones are long.
    std::map<std::string, std::string, std::less<>> shortSymbols;
    QuantizeNodes quantizeNodes = QuantizeNodes::Folded;
    Index foldableQuantizeNodes = 0;
    /// By their names in the file, for the weights whose names an exporter made up.
    std::map<std::string, std::string> weightPaths;

    bool holds(Index outer, Index inner) const { return outer <= inner && inner < items[outer].end; }
    bool hasChildren(Index item) const { return items[item].end > item + 1; }
    std::vector<Index> childrenOf(Index item) const;
    Index commonAncestor(Index one, Index other) const;
    /// The constants that an item and its descendants count as parameters, each once.
    std::vector<Index> weightsOf(Index item) const;
    struct Ports {
        std::vector<Index> inputs;
        std::vector<Index> outputs;
    };
    /// The computed values that enter and leave a block, each once.
    Ports portsOf(Index item) const;
    /// A module, or the first reader of the weight of that name. None where the graph has neither.
    Index itemAtPath(std::string_view path) const;
    /// The items that have all of the words in their operator, name, module, values or weights, in any case.
    std::vector<Index> search(std::string_view words) const;

    enum class Direction { Upstream, Downstream };
    /// Flags the item with its descendants, and all that they need or that needs them.
    std::vector<bool> reach(Index item, Direction direction) const;
};
using OutlinePtr = std::shared_ptr<const Outline>;

bool isParameter(const OutlineValue& value);

/// Infers the types and folds. Any graph will do: cycles and dangling inputs become findings.
OutlinePtr outlineOf(GraphPtr graph, const SymbolSizes& sizes, Progress& progress,
                     QuantizeNodes quantizeNodes = QuantizeNodes::Folded);
/// With these findings in the place of those of inference, so that their nodes are marked.
OutlinePtr outlineWithFindings(GraphPtr graph, Diagnostics findings, Progress& progress,
                               QuantizeNodes quantizeNodes = QuantizeNodes::Folded);
/// Of two graphs as one. `changes` is `ModelDiff::nodes` for them.
OutlinePtr outlineOfChanges(const Graph& a, const Graph& b, const std::vector<NodeChange>& changes,
                            const SymbolSizes& sizes, Progress& progress,
                            QuantizeNodes quantizeNodes = QuantizeNodes::Folded);
/// The model's graph with the weights of its tree, or as it was read where the two no longer fit. Fails without one.
GraphPtr graphToDraw(const Model& model);

}  // namespace ember::diagram
