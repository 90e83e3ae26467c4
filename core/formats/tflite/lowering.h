#pragma once

#include "core/formats/tflite/contents.h"

#include <array>

namespace ember::tflite {

inline constexpr std::int64_t opset = 21;
/// Of the operators that ONNX's cannot express.
inline constexpr std::string_view ownDomain = "tflite";
/// Of the functions that stand for the subgraphs after the first.
inline constexpr std::string_view subgraphDomain = "tflite.subgraph";

/// TFLite's pictures have their channels last, and ONNX's have them first. A value stays in the order that it was made
/// in until a node needs the other, so that a run of convolutions has no transposes between them.
enum class Order { Stored, ChannelsFirst };

using ValueNames = std::vector<std::string>;
using NodeAttributes = std::vector<Attribute>;

/// Turns one subgraph into ONNX's nodes. A quantised operator becomes its float form between a DequantizeLinear and a
/// QuantizeLinear.
class Lowering {
public:
    /// The tensors and the subgraphs have names that `names` has handed out. `nodeCount` runs over the whole model.
    Lowering(const std::vector<Subgraph>& all, std::size_t index, Names& names, std::uint64_t& nodeCount);
    Graph run(Progress& progress);

    // For the rule of the current operator. Inputs and outputs go by their positions in it.
    const FileOperator& op() const { return *m_op; }
    const FlatTable& options() const { return m_op->options; }
    bool has(std::size_t input) const { return input < op().inputs.size() && op().inputs[input] >= 0; }
    const FileTensor& input(std::size_t position) const { return m_source.tensors[indexOf(position)]; }
    const FileTensor& output(std::size_t position = 0) const;
    const Subgraph& subgraph(std::int64_t index) const;

    /// Dequantised. With its channels first, a tensor of fewer than four axes is lined up for broadcasting.
    std::string real(std::size_t position, Order order = Order::Stored);
    /// In the file's own type and order.
    std::string stored(std::size_t position);
    /// As `real` for a quantised activation, but by a node of its own, which `give` may name.
    std::string dequantised(std::size_t position, Order order);
    /// The order that spares the most transposes, for an operator that works in any. Its first `count` inputs count.
    Order orderOfInputs(std::size_t count = SIZE_MAX) const;
    /// Nothing unless the input is a small constant of integers.
    std::optional<Integers> knownIntegers(std::size_t position) const;
    /// Refuses the operator where that is nothing.
    Integers integers(std::size_t position) const;
    /// As i64.
    std::string indices(std::size_t position);

    std::string constant(Tensor tensor);
    std::string list(const Integers& numbers);
    std::string integer(std::int64_t number);
    /// In the type that the input 0 is computed in.
    std::string number(double value);
    std::string apply(std::string_view name, ValueNames inputs, NodeAttributes attributes = {});
    ValueNames applyForMany(GraphNode node, std::size_t outputs);
    std::string newName(std::string_view kind) { return m_names.claimLike(m_stem + '_' + std::string(kind)); }

    /// Quantises the value where the output is.
    void give(const std::string& value, Order order = Order::Stored, std::size_t position = 0);
    /// Adds a node whose outputs are all of the operator's, in the file's types.
    void giveAllBy(GraphNode node);

private:
    struct Forms {
        std::array<std::string, 2> stored;  ///< By Order.
        std::array<std::string, 2> real;    ///< Of a quantised activation.
        ValueNames quantisation;            ///< Its scale and its zero point.
    };

    std::size_t indexOf(std::size_t position) const;
    void lower(const FileOperator& each);
    void add(GraphNode node);
    void requireUndefined(std::size_t index) const;
    void define(std::size_t index, const std::string& value, Order order);
    std::string storedForm(std::size_t index, Order order);
    void addSource(std::size_t index);
    std::string applyQuantisation(std::string_view name, std::size_t index, const std::string& value);
    Value valueOf(std::size_t index, std::string name, Order order = Order::Stored) const;

    const std::vector<Subgraph>& m_all;
    const Subgraph& m_source;
    Names& m_names;
    std::uint64_t& m_nodeCount;
    Names m_nodeNames;
    Graph m_graph;
    std::vector<Forms> m_forms;
    const FileOperator* m_op = nullptr;
    std::string m_stem;      ///< What the names of the current operator's nodes start with.
    std::string m_unshared;  ///< The output of the last node, while nothing else knows its name.
};

/// Fails with Unsupported, which leaves the operator a node of TFLite's own domain.
[[noreturn]] void refuse(std::string_view what);

using Rule = std::function<void(Lowering&)>;
/// Null for a built-in operator that has none.
const Rule* ruleFor(std::string_view name);

}  // namespace ember::tflite
