#pragma once

#include "core/base/progress.h"
#include "core/tensor/tensor.h"

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

/// Products with weights that stay in the type that their file has: f32, f16, bf16, or GGML's blocks.
namespace ember::runtime::stored {

/// A matrix of [outputs, inputs] within a tensor, whose other axes count as more rows.
struct MatrixSource {
    Tensor tensor;                   ///< As it is stored, with no cast around it. It may be lazy, as after an edit.
    bool isTransposed = false;       ///< The tensor is [inputs, outputs]. Only for plain dtypes.
    std::vector<std::int64_t> rows;  ///< The tensor's row for each output; empty for all, in order.
};

/// Whether there are kernels for it.
bool canMultiply(const MatrixSource& source);

/// A matrix in the kernels' own order, in about as many bytes as its file has for it. Immutable.
class PackedMatrix;
using PackedPtr = std::shared_ptr<const PackedMatrix>;

/// Packs on all threads, and gives the file's pages back. While the result lives, the same source gives it again at
/// once, so that sessions share their weights.
PackedPtr pack(const MatrixSource& source, Progress& progress);
/// The same for a model's matrices, and quicker, as each thread takes long stretches. It begins a stage of `progress`.
std::vector<PackedPtr> packAll(std::span<const MatrixSource* const> sources, Progress& progress);
/// What `pack` would allocate now.
std::uint64_t bytesToPack(const MatrixSource& source);
std::string_view implementationOf(const PackedMatrix& matrix);  ///< "q4_0 avx2"

/// 32 weights of one output. Each is scale × (code − zero).
struct CodeBlock {
    std::array<std::uint8_t, 32> codes{};
    float scale = 0;
    float zero = 0;
};

/// A matrix of [outputs, inputs] in codes of 2, 4 or 8 bits, as ONNX's MatMulNBits has it. `readRow` cannot read it.
struct BlockSource {
    std::int64_t outputs;
    std::int64_t inputs;  ///< A multiple of 32.
    int bits;
    bool hasZeros;  ///< Else each zero is 2^(bits − 1).
    std::function<CodeBlock(std::int64_t output, std::int64_t firstInput)> read;
};
PackedPtr pack(const BlockSource& source, Progress& progress);
std::uint64_t bytesToPack(const BlockSource& source);

/// output = input × matrixᵀ + bias + addend, each f32 and row-major with no gaps.
struct Product {
    const PackedMatrix* matrix = nullptr;
    float* output = nullptr;
    const float* bias = nullptr;    ///< One for each output; may be null.
    const float* addend = nullptr;  ///< Like the output, and may be the output itself; may be null.
};

/// What becomes of the input where the weights are in blocks. Other weights always meet it as it is.
enum class Precision {
    Exact,    ///< It stays f32, and the weights are decoded a few at a time.
    Rounded,  ///< To 8 bits in groups, or 16 for Q8_0 and IQ4. That is several times as fast.
};

/// Multiplies `count` rows by several matrices, which may be of different types, and starts the threads once. No output
/// may overlap the input. NaN and infinity in a row of the input give NaN or infinity in its results. The number of
/// threads never changes a result.
void multiply(const float* input, std::int64_t count, std::span<const Product> products, Precision precision);

enum class Gate { Silu, GeluTanh };
/// output = gate(input × gatingᵀ) ⊙ (input × upᵀ), in one pass.
void multiplyGated(const float* input, std::int64_t count, const PackedMatrix& gating, const PackedMatrix& up,
                   Gate gate, float* output, Precision precision);

/// One row as floats, so that a tied embedding needs no second copy.
void readRow(const PackedMatrix& matrix, std::int64_t row, float* values);

}  // namespace ember::runtime::stored
