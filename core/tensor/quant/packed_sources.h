#pragma once

#include "core/tensor/tensor.h"

// The values of weights whose codes are packed several to a byte or a word. Each part is a tensor that lies in place,
// and whose shape and dtype the caller has checked. The sources give f32.
namespace ember {

/// A linear layer of GPTQ or AWQ: value = scale × (code − zero point), with both for each group of inputs.
struct GroupedCodes {
    enum class Packing {
        Gptq,    ///< Codes run along the inputs, and each zero point is stored less one.
        GptqV2,  ///< The same, with the zero points as they are.
        Awq,     ///< Codes run along the outputs, the even ones of each eight first.
    };

    Packing packing;
    unsigned bits;
    Tensor codes;
    Tensor zeroPoints;
    Tensor scales;                             ///< Groups × outputs, in f32, f16 or bf16.
    std::vector<std::uint32_t> groupOfInputs;  ///< Not empty.
};
/// Outputs × inputs.
std::shared_ptr<const ElementSource> sourceOf(GroupedCodes parts);

/// bitsandbytes' codes of four or eight bits: value = level × the largest magnitude in its block + offset.
struct LevelCodes {
    Tensor codes;
    Tensor levels;  ///< 16 or 256 of f32.
    Tensor magnitudes;
    std::uint64_t blockLength;
    float offset = 0;
};
/// In the order of the codes. The magnitudes may be computed, as they are after double quantisation.
std::shared_ptr<const ElementSource> sourceOf(LevelCodes parts);

/// `blocks` is matrices × columns × groups × 16 bytes, and `scales` has a power of two for each group. The values
/// are matrices × (32 × groups) × columns.
std::shared_ptr<const ElementSource> mxfp4Source(Tensor blocks, Tensor scales);

}  // namespace ember
