#pragma once

#include "core/model/element_type.h"
#include "core/model/node.h"

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <variant>

namespace ember {

// A computation in ONNX's vocabulary. These are plain values: copy one, change it, and share it as const.
// `original` is the part of the file that a value was read from, if any. The writer takes from it whatever is not
// modelled here, so an edit carries it along and need not look inside.

struct Graph;
using GraphPtr = std::shared_ptr<const Graph>;

/// One axis: of a fixed size, named by a symbol such as "batch", or with neither unknown.
struct Dimension {
    std::optional<std::uint64_t> size;
    std::string symbol;

    bool operator==(const Dimension&) const = default;
};

struct ValueType {
    enum class Form { Unknown, Tensor, SparseTensor, Sequence, Map, Optional, Opaque };

    Form form = Form::Unknown;
    ElementType element = ElementType::Unknown;   ///< Of a tensor, or of a map's keys.
    std::optional<std::vector<Dimension>> shape;  ///< Absent where even the rank is unknown.
    std::vector<ValueType> inner;                 ///< The one type inside a sequence, a map or an optional.
    std::string opaqueName;

    bool operator==(const ValueType&) const = default;
};

/// A named edge of the graph.
struct Value {
    std::string name;
    ValueType type;
    std::string doc;
    Bytes original;
};

struct Attribute {
    /// Empty for a reference, and for a kind that is newer than we are.
    using Content = std::variant<std::monostate, float, std::int64_t, std::string, Tensor, GraphPtr, ValueType,
                                 std::vector<float>, std::vector<std::int64_t>, std::vector<std::string>,
                                 std::vector<Tensor>, std::vector<GraphPtr>, std::vector<ValueType>>;

    std::string name;
    Content content;
    std::string reference;  ///< Inside a function: the caller's attribute that gives the content.
    Bytes original;
};

struct GraphNode {
    std::string name;  ///< May be empty.
    std::string op;
    std::string domain;               ///< Empty for ONNX's own operators.
    std::string overload;             ///< Picks among functions of one name.
    std::vector<std::string> inputs;  ///< An empty name stands for an optional one that is left out.
    std::vector<std::string> outputs;
    std::vector<Attribute> attributes;
    std::string doc;
    Bytes original;
    /// The dotted paths of the modules that it lies in, outermost first, shared by the nodes of one module. Null where
    /// only its name tells; see `scopesOf`.
    std::shared_ptr<const std::vector<std::string>> scopes;
    TensorId tensorId = TensorId::None;  ///< Of a Constant whose value is a weight of the record tree.

    static constexpr std::size_t mostScopes = 16;

    /// Null where there is none of that name.
    const Attribute* find(std::string_view attribute) const;
    /// The bodies of an If, a Loop or a Scan.
    std::vector<GraphPtr> subgraphs() const;
    /// Replaces each of them by what `change` makes of it. `label` is the name of its attribute.
    void changeSubgraphs(const std::function<Graph(const Graph& body, const std::string& label)>& change);
};

struct Initializer {
    std::string name;
    Tensor tensor;
    TensorId tensorId = TensorId::None;  ///< Of the record tree's tensor that it stands for.
};

struct Opset {
    std::string domain;
    std::int64_t version = 0;
    Bytes original;
};

/// An operator that the model defines in terms of others.
struct Function {
    std::string domain;
    std::string overload;
    std::vector<Attribute> attributes;  ///< Those with content have a default.
    GraphPtr body;                      ///< Has the function's name, inputs, outputs and opsets.
};

struct Graph {
    std::string name;
    std::string doc;
    std::vector<GraphNode> nodes;  ///< In an order in which they can run.
    std::vector<Value> inputs;     ///< Old files list the initializers here too.
    std::vector<Value> outputs;
    std::vector<Value> values;  ///< The inner values whose types are known.
    /// The tensors that the nodes were made for. The current ones of a model's main graph are in Model::tree, and
    /// `bindWeights` brings the two together.
    std::vector<Initializer> initializers;
    std::vector<Opset> opsets;        ///< Of a main graph or a function's body.
    std::vector<Function> functions;  ///< Of a main graph.
    Bytes original;
    /// The tensors of the record tree that are an optimizer's state, and belong to the file's training graphs.
    std::vector<TensorId> trainingState;
    /// For open axes, by their symbols: sizes that are known to fit, for inputs that are made up. Never saved.
    std::map<std::string, std::uint64_t> usualSizes;

    /// The version of a domain's operators; "" and "ai.onnx" are the same.
    std::optional<std::int64_t> opsetOf(std::string_view domain) const;
    /// The inputs that a caller has to give.
    std::vector<Value> requiredInputs() const;
};

ValueType typeOf(const Tensor& tensor);
std::string formatType(const ValueType& type);  ///< "f32 batch × 3 × ?", "sequence of i64 scalar"
/// One line: "1", "[3, 3]", "f32 8 × 3", "graph of 4 nodes".
std::string formatAttribute(const Attribute& attribute);

/// The names that nodes read or that are outputs, subgraphs included.
std::set<std::string> valuesRead(const Graph& graph);
/// Every name of a value, subgraphs included.
std::set<std::string> valueNames(const Graph& graph);

using Renames = std::map<std::string, std::string>;
/// Renames values all at once, wherever they are declared or read. A subgraph's own value of that name is left alone.
Graph withValuesRenamed(Graph graph, const Renames& renames);
/// Makes the nodes, those of subgraphs included, read other values.
Graph withReadsRedirected(Graph graph, const Renames& renames);

}  // namespace ember
