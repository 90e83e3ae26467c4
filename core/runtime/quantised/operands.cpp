#include "core/runtime/quantised/operands.h"

#include <fmt/format.h>

#include <cmath>
#include <mutex>

namespace ember::runtime::quantised {

const Array& codesAt(Call& call, std::size_t index) {
    const ElementType element = call.stored(index).elementType();
    if (element != ElementType::U8 && element != ElementType::I8)
        require(false, fmt::format("its input {} must have 8-bit integers, and is {}", index + 1, nameOf(element)));
    return call.input(index);
}

Array zerosAt(Call& call, std::size_t index, DType ofCodes) {
    if (!call.has(index))
        return call.zeros(DType::I32, {});
    require(codesAt(call, index).dtype == ofCodes, "a zero point must have the dtype of its codes");
    return call.converted(call.input(index), DType::I32);
}

Coding codingAt(Call& call, std::size_t zeroPoint, DType ofCodes) {
    const Array zeros = zerosAt(call, zeroPoint, ofCodes);
    require(zeros.count() == 1, "it takes one zero point for the whole tensor");
    return {ofCodes == DType::I8, *zeros.elements<std::int32_t>()};
}

float scaleAt(Call& call, std::size_t index) {
    require(call.stored(index).count() == 1, "it takes one scale for the whole tensor");
    return static_cast<float>(call.real(index, 1));
}

Array perChannel(Workspace& workspace, const Array& values, Index count) {
    if (values.count() != 1 && values.count() != count)
        require(false, fmt::format("it needs one scale or zero point, or {}, and has {}", count, values.count()));
    return workspace.expanded(values.withDims({values.count()}), {count});
}

RangeCodes::RangeCodes(Workspace& workspace, const float* values, Index count)
    : codes(workspace.make(DType::U8, {count})) {
    const CodeKernels& kernels = codeKernels();
    float low = 0;
    float high = 0;
    std::mutex mutex;
    workspace.parallel(count, 1, [&](Index begin, Index end) {
        float least = 0;
        float most = 0;
        kernels.widenRange(values + begin, end - begin, least, most);
        const std::scoped_lock lock(mutex);
        low = std::min(low, least);
        high = std::max(high, most);
    });
    scale = high == low ? 1 : (high - low) / 255;
    const float zero = -low / scale;
    coding.zero = zero > 0 ? static_cast<int>(std::rint(std::min(zero, 255.0F))) : 0;
    workspace.parallel(count, 1, [&](Index begin, Index end) {
        kernels.quantise(values + begin, end - begin, scale, coding, codes.elements<std::uint8_t>() + begin);
    });
}

}  // namespace ember::runtime::quantised
