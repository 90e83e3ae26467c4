#pragma once

#include "core/graph/attributes.h"
#include "core/graph/value_info.h"

namespace ember {

/// A value of a graph that is being built. Its dtype and rank are always known. `Wire()` stands for an optional input
/// that is left out. What does not fit fails with InvalidArgument.
struct Wire {
    std::string
        name;  ///< Provisional for a node's result. Empty for a literal, which becomes a Constant where it is read.
    ValueInfo info;
    /// A number of the source language, such as the size of an axis, rather than a tensor. It has one element.
    bool isNumber = false;
    std::shared_ptr<const Tensor> stored;  ///< Of a literal that was made from a tensor.

    bool isGiven() const { return info.shape.has_value(); }
    DType dtype() const;
    bool isFloat() const { return kindOf(dtype()) == Kind::Float; }
    const SymbolicShape& shape() const { return info.shape.value(); }
    std::int64_t rank() const { return std::ssize(shape()); }
    /// The position of an axis that may count from the end. `extra` allows for an axis that is to be added.
    std::int64_t axis(std::int64_t index, std::int64_t extra = 0) const;
    Integers axes(Integers indices) const;
    const SymbolicDim& dim(std::int64_t index) const { return shape()[axis(index)]; }

    /// Whether it is a literal of no axes, which `number` then gives.
    bool isKnown() const;
    double number() const;
    /// The value of an integer or a bool of no axes, or of such a number, as far as inference knows it.
    SymbolicDim integer() const;
    /// The same, but fails for anything other than an integer.
    SymbolicDim asSize() const;
};
using Wires = std::vector<Wire>;

Wire integerLiteral(std::int64_t value);
Wire realLiteral(double value, DType dtype = DType::F64);
Wire boolLiteral(bool value);
Wire listLiteral(const Integers& values);
Wire tensorLiteral(const Tensor& tensor);
Tensor tensorOfLiteral(const Wire& literal);

/// The shape that has these sizes.
SymbolicShape shapeFrom(const Wires& sizes);

}  // namespace ember
