#include "core/runtime/quantised/windows.h"

#include "core/runtime/quantised/code_kernels.h"

#include <cstring>

namespace ember::runtime::quantised {

Windows::Windows(Workspace& workspace, const Array& images, const Window& window, int padding)
    : channels(images.dims.back()) {
    Dims padded = images.dims;
    dims = {images.dims[0]};
    for (std::size_t axis = 1; const WindowAxis& along : window) {
        dims.push_back(*along.output.number());
        padded[axis] = std::max(padded[axis] + along.padBegin, (dims.back() - 1) * along.stride + along.reach());
        ++axis;
    }
    m_padded = workspace.make(DType::U8, {static_cast<Index>(elementCount(shapeOf(padded))) + blockDepth});
    std::memset(m_padded.data, padding, m_padded.count());

    const Dims strides = stridesOf(padded);
    Index corner = 0;
    m_steps = {strides[0]};
    for (std::size_t axis = 1; const WindowAxis& along : window) {
        corner += along.padBegin * strides[axis];
        m_steps.push_back(along.stride * strides[axis]);
        Integers longer;
        for (const Index tap : taps) {
            for (Index place = 0; place < along.kernel && channels > 0; ++place)
                longer.push_back(tap + place * along.dilation * strides[axis]);
        }
        taps = std::move(longer);
        ++axis;
    }
    const Dims lines(images.dims.begin(), images.dims.end() - 2);
    const Dims lineStrides(strides.begin(), strides.end() - 2);
    const Index length = volumeOf(images.dims, lines.size());
    workspace.parallel(length > 0 ? volumeOf(lines) : 0, length / 16, [&](Index begin, Index end) {
        for (Index line = begin; line < end; ++line)
            std::memcpy(m_padded.data + corner + offsetAt(line, lines, lineStrides), images.data + line * length,
                        length);
    });
}

}  // namespace ember::runtime::quantised
