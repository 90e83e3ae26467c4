#pragma once

#include "core/ops/facts.h"
#include "core/runtime/images.h"

namespace ember::runtime {

// Ways to make the tensor for one of `Graph::requiredInputs()`. Session::checkInputs judges the outcome.

/// A picture (PNG or JPEG), or a file of tensors: .npy, ONNX .pb, or any model file that holds either one
/// tensor or one of the input's name. The content decides. A tensor is never converted.
Tensor inputFromFile(const std::filesystem::path& file, const Value& input, const ImageOptions& options,
                     Progress& progress);

/// Numbers, or true and false, apart by commas or spaces. Nested brackets give the shape: "[[1, 2], [3, 4]]". A flat
/// list is laid into the input's shape, whose last open axis takes what is left; a single value fills it.
Tensor inputFromText(std::string_view text, const Value& input, const SymbolSizes& sizes = {});

/// Standard normal floats, or zeros and ones for integers and bools, which suit both ids and masks. The values depend
/// only on the seed, the input's name and the shape.
Tensor randomInput(const Value& input, std::uint64_t seed, const SymbolSizes& sizes = {});

/// The declared shape, with `sizes` for its symbols and 1 for the other open axes.
Shape concreteShapeOf(const Value& input, const SymbolSizes& sizes = {});

}  // namespace ember::runtime
