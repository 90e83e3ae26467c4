#pragma once

#include "core/runtime/kernels/toolkit.h"
#include "core/runtime/quantised/code_kernels.h"

#include <typeinfo>

// What the kernels of quantised operators share.
namespace ember::runtime::quantised {

/// Fails unless the input has 8-bit integers.
const Array& codesAt(Call& call, std::size_t index);
/// The zero points of such codes as i32. An input that is absent gives a zero.
Array zerosAt(Call& call, std::size_t index, DType ofCodes);
/// For one zero point in all.
Coding codingAt(Call& call, std::size_t zeroPoint, DType ofCodes);
/// One scale in all.
float scaleAt(Call& call, std::size_t index);
/// One value, or one for each of `count` channels, as a list of the latter.
Array perChannel(Workspace& workspace, const Array& values, Index count);

/// Chooses the scale and the unsigned zero point that just hold the values and zero, as DynamicQuantizeLinear does.
struct RangeCodes {
    RangeCodes(Workspace& workspace, const float* values, Index count);

    Array codes;
    float scale;
    Coding coding;
};

/// What `make` derives from the input `weights` and the `others`. It is made once where all of them are constant.
template <typename T, typename Make>
std::shared_ptr<const T> derivedFrom(Call& call, std::size_t weights, std::initializer_list<std::size_t> others,
                                     Make make) {
    const bool isKept = call.isConstant(weights) && std::ranges::all_of(others, [&](std::size_t other) {
                            return call.lifetimeOf(other) >= call.lifetimeOf(weights);
                        });
    if (!isKept)
        return make();
    const std::string method = typeid(T*).name() + std::to_string(weights);
    if (!call.packed(weights, method).isTensor())
        call.keepPacked(weights, method, {.form = Array::Form::Tensor, .owner = std::shared_ptr<const T>(make())});
    return std::static_pointer_cast<const T>(call.packed(weights, method).owner);
}

}  // namespace ember::runtime::quantised
