#pragma once

#include "core/graph/weights/graph_tensors.h"

#include <unordered_map>

namespace ember {

/// What the nodes do with a value, seen through those that only cast or move it. Of several uses, the last here counts.
enum class Use {
    None,
    Condition,  ///< A mask or a table that an operator looks up.
    Other,
    Bound,    ///< Compared with, or filled in, so it may well be infinite.
    Operand,  ///< Of elementwise arithmetic.
    Bias,     ///< Added to a product.
    Logits,   ///< Added before a Softmax.
    Sizing,   ///< An operand of arithmetic that gives a setting.
    Learnt,
    Angle,  ///< A factor of what goes into Sin or Cos.
    Statistic,
    Scale,
    Setting,
};

/// The use of each value of a model's graphs, found in one pass. It points into the graph.
class ValueUses {
public:
    explicit ValueUses(const Graph& main);

    Use of(const GraphTensor& tensor) const;
    /// Nothing where the use speaks for a weight, which leaves it to the name.
    std::optional<TensorRole> roleOf(const GraphTensor& tensor) const;

private:
    using Uses = std::unordered_map<std::string_view, Use>;

    const Uses& visit(const Graph& graph, std::span<const Use> outputs, std::size_t depth);
    void visitBody(const GraphNode& node, const Graph& body, Uses& uses, std::size_t depth);

    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const Graph*> m_functions;
    std::unordered_map<const Graph*, Uses> m_uses;
};

/// Whether a name is one that frameworks give to a parameter.
bool isParameterName(std::string_view name);

}  // namespace ember
