#pragma once

#include "core/graph/attributes.h"
#include "core/graph/symbolic_dim.h"

namespace ember {

// The arithmetic of shapes that inference and the runtime share. All of it fails with InvalidArgument on what
// ONNX does not allow.

/// NumPy's broadcasting.
SymbolicShape broadcast(const SymbolicShape& a, const SymbolicShape& b);
Shape broadcastShapes(const Shape& a, const Shape& b);
/// Before opset 7 the second operand of a node with `broadcast` lines up at `axis`, or else at the end. Gives its
/// shape with ones around it, to which NumPy's rule then applies.
Shape alignLegacyOperand(const GraphNode& node, std::size_t rankOfFirst, const Shape& second);

/// How a kernel slides along one spatial axis, with `auto_pad`, `ceil_mode` and `output_shape` worked in.
struct WindowAxis {
    std::int64_t kernel = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;  ///< 1 for a dense kernel.
    std::int64_t padBegin = 0;  ///< In a transposed convolution, what is cut off the output; it may be negative.
    std::int64_t padEnd = 0;    ///< Without what `ceil_mode` adds. Transposed: with `output_padding` subtracted.
    SymbolicDim output;         ///< A number if the input's size is one.

    /// The distance that one window covers.
    std::int64_t reach() const { return (kernel - 1) * dilation + 1; }
};
using Window = std::vector<WindowAxis>;

/// Of a convolution or a pooling over `input`, which is [batch, channels, spatial axes…]. `kernel` has the spatial
/// axes of the weight; pass none for `kernel_shape`. Pads that depend on a symbolic size are left at zero.
Window windowOf(const GraphNode& node, const SymbolicShape& input, const Integers& kernel = {});
/// Of a ConvTranspose or a MaxUnpool: output = (input - 1) · stride + reach - padBegin - padEnd.
Window transposedWindowOf(const GraphNode& node, const SymbolicShape& input, const Integers& kernel = {});

/// The order in which a Transpose takes the axes of its input.
std::vector<std::size_t> permutationOf(const GraphNode& node, std::size_t rank);

/// The elements that a Slice takes from one axis, after clamping.
struct SliceRange {
    std::int64_t first = 0;
    std::int64_t step = 1;
    std::int64_t count = 0;
};
SliceRange sliceRange(std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step);

/// An Einsum equation with "..." spelled out. Labels are numbers from 0; those of "..." broadcast.
struct EinsumTerms {
    std::vector<std::vector<std::size_t>> inputs;  ///< A label for each axis of each operand.
    std::vector<std::size_t> output;
    std::size_t labelCount = 0;
};
EinsumTerms parseEinsum(std::string_view equation, const std::vector<std::size_t>& ranks);

SymbolicShape dimsOf(const Shape& shape);

}  // namespace ember
