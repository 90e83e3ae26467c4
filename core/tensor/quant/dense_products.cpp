#include "core/tensor/quant/dense_products.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/quant/dense_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ember::gguf::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Four rows by two vectors.
HWY_INLINE void accumulateTile(const DenseProduct& product, float* sums, const float* left, const float* right,
                               std::size_t depth) {
    const hn::CappedTag<float, 16> tag;
    const std::size_t lanes = hn::Lanes(tag);
    const std::size_t step = product.leftRowStep;
    auto a0 = hn::Zero(tag), a1 = a0, b0 = a0, b1 = a0, c0 = a0, c1 = a0, d0 = a0, d1 = a0;
    for (std::size_t index = 0; index < depth; ++index, left += product.leftDepthStep, right += product.rightStep) {
        const auto low = hn::LoadU(tag, right);
        const auto high = hn::LoadU(tag, right + lanes);
        a0 = hn::MulAdd(hn::Set(tag, left[0]), low, a0);
        a1 = hn::MulAdd(hn::Set(tag, left[0]), high, a1);
        b0 = hn::MulAdd(hn::Set(tag, left[step]), low, b0);
        b1 = hn::MulAdd(hn::Set(tag, left[step]), high, b1);
        c0 = hn::MulAdd(hn::Set(tag, left[2 * step]), low, c0);
        c1 = hn::MulAdd(hn::Set(tag, left[2 * step]), high, c1);
        d0 = hn::MulAdd(hn::Set(tag, left[3 * step]), low, d0);
        d1 = hn::MulAdd(hn::Set(tag, left[3 * step]), high, d1);
    }
    const auto add = [&](std::size_t row, std::size_t column, decltype(a0) sum) HWY_ATTR {
        float* place = sums + row * product.sumStep + column;
        hn::StoreU(hn::MulAdd(hn::Set(tag, product.factor), sum, hn::LoadU(tag, place)), tag, place);
    };
    add(0, 0, a0);
    add(0, lanes, a1);
    add(1, 0, b0);
    add(1, lanes, b1);
    add(2, 0, c0);
    add(2, lanes, c1);
    add(3, 0, d0);
    add(3, lanes, d1);
}

void accumulateKernel(const DenseProduct& product) {
    // So much of the right matrix stays in the nearest cache.
    constexpr std::size_t stretch = 128;
    const std::size_t tileWidth = 2 * hn::Lanes(hn::CappedTag<float, 16>());
    for (std::size_t first = 0; first < product.depth; first += stretch) {
        for (std::size_t column = 0; column < product.columns; column += tileWidth) {
            for (std::size_t row = 0; row < product.rows; row += 4)
                accumulateTile(product, product.sums + row * product.sumStep + column,
                               product.left + row * product.leftRowStep + first * product.leftDepthStep,
                               product.right + first * product.rightStep + column,
                               std::min(stretch, product.depth - first));
        }
    }
}

}  // namespace ember::gguf::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::gguf {

HWY_EXPORT(accumulateKernel);

void accumulate(const DenseProduct& product) {
    HWY_DYNAMIC_DISPATCH(accumulateKernel)(product);
}

}  // namespace ember::gguf
#endif
