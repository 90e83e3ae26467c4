#pragma once

#include "core/graph/symbolic_dim.h"
#include "core/model/graph.h"

namespace ember {

/// What is known of a value before the graph runs.
struct ValueInfo {
    /// Elements are followed in tensors of up to this size, which covers shapes, axes, pads and scales.
    static constexpr std::size_t mostElements = 256;

    ValueType::Form form = ValueType::Form::Unknown;
    ElementType element = ElementType::Unknown;
    std::optional<SymbolicShape> shape;  ///< Absent where even the rank is unknown.
    std::vector<ValueInfo> inner;        ///< What holds for everything inside a sequence, a map or an optional.

    std::optional<SymbolicShape> integers;     ///< The elements of a small integer or bool tensor.
    std::optional<std::vector<double>> reals;  ///< Those of a small float tensor.
    std::shared_ptr<const std::vector<ValueInfo>>
        items;  ///< The members of a short sequence, where its length is known.
    std::string opaqueName;
};

/// Sizes for the symbols of a graph: {"batch", 8}.
using SymbolSizes = std::map<std::string, std::uint64_t>;

ValueInfo tensorInfo(ElementType element, std::optional<SymbolicShape> shape = std::nullopt);
/// With the elements, if the tensor is small.
ValueInfo infoOf(const Tensor& tensor);
ValueInfo infoOf(const ValueType& type, const SymbolSizes& sizes = {});
/// A formula becomes a symbol with the formula's text.
ValueType typeOf(const ValueInfo& info);
/// The shape, where every axis is a number.
std::optional<Shape> fixedShapeOf(const ValueInfo& info);
/// What holds for a value that may be either.
ValueInfo eitherOf(const ValueInfo& a, const ValueInfo& b);

}  // namespace ember
