#pragma once

#include "core/model/graph.h"

#include <initializer_list>

namespace ember {

using Integers = std::vector<std::int64_t>;

/// Typed access to a node's attributes. One of the wrong kind, or a required one that is absent, fails with
/// InvalidArgument and a cause that names it; the caller adds which node it was.
class Attributes {
public:
    explicit Attributes(const GraphNode& node) : m_node(node) {}

    bool has(std::string_view name) const { return m_node.find(name) != nullptr; }
    std::int64_t integer(std::string_view name) const;
    std::int64_t integer(std::string_view name, std::int64_t fallback) const;
    bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
    float real(std::string_view name, float fallback) const;
    std::string text(std::string_view name, std::string_view fallback = {}) const;
    /// A text that must be one of `choices`, of which the first is the default.
    std::string choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
    Integers integers(std::string_view name, Integers fallback = {}) const;
    std::vector<float> reals(std::string_view name) const;        ///< Empty where absent.
    std::vector<std::string> texts(std::string_view name) const;  ///< Empty where absent.
    const Tensor* tensor(std::string_view name) const;            ///< Null where absent.
    const Graph& graph(std::string_view name) const;
    /// The type that an attribute such as Cast's `to` names; `fallback` where it is absent.
    ElementType elementType(std::string_view name, ElementType fallback = ElementType::Unknown) const;

private:
    const GraphNode& m_node;
};

/// Counts a negative axis from the end. Fails with InvalidArgument outside [-rank, rank).
std::size_t resolveAxis(std::int64_t axis, std::size_t rank);
/// The same for several, in their order. An axis that comes twice fails too.
std::vector<std::size_t> resolveAxes(const Integers& axes, std::size_t rank);
/// The tensor that a Constant node gives, from whichever of its attributes holds it. Nothing for strings.
std::optional<Tensor> constantOf(const GraphNode& node);

}  // namespace ember
