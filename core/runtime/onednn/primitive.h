#pragma once

#include "core/graph/geometry.h"
#include "core/runtime/engine/eltwise.h"
#include "core/runtime/engine/memory.h"

namespace ember::runtime::onednn {

enum class Role { Source, Second, Weights, Bias, Scale, Shift, Mean, Variance, Destination };

/// A oneDNN primitive over f32 arrays. It takes its arguments in any layout, and reorders those that do not suit it.
class Primitive {
public:
    struct Argument {
        Role role;
        Array array;  ///< Left out where it is absent.
    };
    struct Handles;

    explicit Primitive(std::unique_ptr<Handles> handles);
    ~Primitive();

    /// The array in the layout that the role needs. `strides` describe a plain array that is not row-major.
    Array arrange(Role role, Array array, Memory& memory, const Dims& strides = {});
    /// Whether it reads weights that a primitive has arranged as they are.
    bool takes(const Array& packed);
    /// A primitive that sums into its destination needs the `addend`, and reuses its buffer if nothing else holds it.
    Array run(Memory& memory, std::initializer_list<Argument> arguments, Array addend = {});

    /// Room for a result, in the layout that the primitive gives.
    Array makeResult(Memory& memory);

    const std::string& implementation() const;  ///< "oneDNN jit:avx2"
    /// oneDNN's reference code is slower than our own kernels.
    bool isReference() const;

private:
    std::unique_ptr<Handles> m_handles;
};

/// Row-major, with f32 elements where they were held as bf16.
Array plain(const Array& array, Memory& memory);
/// All floats in an f32 array's buffer, in the order of memory and with any padding. Empty where they are bf16.
std::span<float> storedFloats(const Array& array);
/// Whether a convolution, or what followed it, has left f32 images with their channels last.
bool hasChannelsLast(const Array& array);
bool hasBF16();

// The makers give null where oneDNN has no such primitive. An Array stands for its shape and layout.
// `packed` are weights that an earlier primitive has arranged. Where they are absent, oneDNN chooses their layout.
using PrimitivePtr = std::shared_ptr<Primitive>;

/// What follows the bias.
struct Tail {
    bool sums = false;
    std::optional<Eltwise> activation;
};

struct ConvolutionShape {
    Dims source;
    Dims weights;  ///< [groups,] outputs, inputs, kernel…
    Dims destination;
    Window window;
    bool transposed = false;
    bool hasBias = false;
};
PrimitivePtr convolution(const ConvolutionShape& shape, const Tail& tail, bool bf16, const Array& packed = {});
/// A copy whose source and result have their channels last, for kernels of our own that work in that layout.
PrimitivePtr channelsLast(const Dims& dims);

struct ProductShape {
    Index rows = 0;
    Index depth = 0;
    Index columns = 0;
    bool hasBias = false;
};
/// The weights are [depth, columns]. Null unless it has the kernels for AVX-512, with which it beats an inner product.
PrimitivePtr matMul(const ProductShape& shape, const Tail& tail, const Array& packed);
/// The weights are [columns, depth].
PrimitivePtr innerProduct(const ProductShape& shape, const Tail& tail, bool bf16, const Array& packed);

enum class Pooling { Max, Average, AverageWithPads };
PrimitivePtr pooling(Pooling kind, const Array& source, const Dims& destination, const Window& window);
PrimitivePtr resampling(bool linear, const Array& source, const Dims& destination);
PrimitivePtr eltwise(const Eltwise& function, const Array& source);

enum class Binary { Add, Subtract, Multiply, Divide };
/// `second` has the rank of `source`.
PrimitivePtr binary(Binary kind, const Array& source, const Dims& second);
/// These two work along the rows of a matrix.
PrimitivePtr softmax(Index rows, Index length);
PrimitivePtr reduction(bool mean, Index rows, Index length);
PrimitivePtr batchNormalisation(const Array& source, float epsilon);
PrimitivePtr localResponse(const Array& source, Index size, float alpha, float beta, float bias);

/// A matrix in place. One of its strides is 1.
struct MatrixView {
    const float* data;
    Index rowStride;
    Index columnStride = 1;
};
/// Sets `target` to a · b. Inside `parallelFor` it stays on its thread.
void multiply(Index rows, Index depth, Index columns, MatrixView a, MatrixView b, float* target, Index targetStride);

}  // namespace ember::runtime::onednn
