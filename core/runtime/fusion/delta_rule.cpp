#include "core/graph/builder/delta_rule.h"

#include "core/runtime/engine/call.h"
#include "core/runtime/fusion/hybrids.h"
#include "core/runtime/kernels/simd.h"

#include <algorithm>
#include <array>
#include <new>
#include <vector>

#ifndef EMBER_DELTA_RULE_HEAD
#define EMBER_DELTA_RULE_HEAD
namespace ember::runtime {

/// One head of one sequence. Its rows of successive positions lie `heads` rows apart.
struct DeltaRuleHead {
    Index positions;
    Index heads;
    Index keyWidth;
    Index valueWidth;
    const float* firstState;
    const float* queries;
    const float* keys;
    const float* values;
    const float* decays;
    const float* betas;
    float* lastState;
    float* outputs;
};

}  // namespace ember::runtime
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/runtime/fusion/delta_rule.cpp"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ember::runtime::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
constexpr Index widestStrip = 4 * hn::MaxLanes(Floats());

/// The state's columns do not affect each other, so a strip of them goes through all positions while it is in the
/// cache. Returns the first column that is left.
template <Index Vectors, typename Tag>
HWY_INLINE Index runStrips(Tag tag, const DeltaRuleHead& head, const float* overlaps, float* strip, Index column) {
    constexpr Index lanes = hn::MaxLanes(Tag());
    constexpr Index width = Vectors * lanes;
    for (; column + width <= head.valueWidth; column += width) {
        const float* source = head.firstState + column;
        Index sourceStride = head.valueWidth;
        for (Index position = 0; position < head.positions; ++position) {
            const Index at = position * head.heads;
            const float* query = head.queries + at * head.keyWidth;
            const float* key = head.keys + at * head.keyWidth;
            hn::Vec<Tag> recalled[Vectors];
            hn::Vec<Tag> answered[Vectors];
            for (Index each = 0; each < Vectors; ++each)
                recalled[each] = answered[each] = hn::Zero(tag);
            for (Index row = 0; row < head.keyWidth; ++row) {
#pragma GCC unroll 4
                for (Index each = 0; each < Vectors; ++each) {
                    const auto state = hn::LoadU(tag, source + row * sourceStride + each * lanes);
                    recalled[each] = hn::MulAdd(hn::Set(tag, key[row]), state, recalled[each]);
                    answered[each] = hn::MulAdd(hn::Set(tag, query[row]), state, answered[each]);
                }
            }
            // q × (decay · state + kᵀ × delta) needs no third pass.
            const auto decay = hn::Set(tag, head.decays[at]);
            hn::Vec<Tag> delta[Vectors];
#pragma GCC unroll 4
            for (Index each = 0; each < Vectors; ++each) {
                const Index place = at * head.valueWidth + column + each * lanes;
                delta[each] = hn::Mul(hn::NegMulAdd(decay, recalled[each], hn::LoadU(tag, head.values + place)),
                                      hn::Set(tag, head.betas[at]));
                hn::StoreU(hn::MulAdd(hn::Set(tag, overlaps[position]), delta[each], hn::Mul(decay, answered[each])),
                           tag, head.outputs + place);
            }
            const bool isLast = position + 1 == head.positions;
            float* target = isLast ? head.lastState + column : strip;
            const Index targetStride = isLast ? head.valueWidth : width;
            for (Index row = 0, rows = head.keyWidth; row < rows; ++row) {
                const auto factor = hn::Set(tag, key[row]);
#pragma GCC unroll 4
                for (Index each = 0; each < Vectors; ++each) {
                    const auto state = hn::LoadU(tag, source + row * sourceStride + each * lanes);
                    hn::StoreU(hn::MulAdd(factor, delta[each], hn::Mul(decay, state)), tag,
                               target + row * targetStride + each * lanes);
                }
            }
            source = target;
            sourceStride = targetStride;
        }
    }
    return column;
}

HWY_INLINE float dot(const float* a, const float* b, Index count) {
    constexpr Floats floats;
    constexpr Index lanes = hn::MaxLanes(floats);
    auto sums = hn::Zero(floats);
    Index index = 0;
    for (; index + lanes <= count; index += lanes)
        sums = hn::MulAdd(hn::LoadU(floats, a + index), hn::LoadU(floats, b + index), sums);
    float sum = hn::GetLane(hn::SumOfLanes(floats, sums));
    for (; index < count; ++index)
        sum += a[index] * b[index];
    return sum;
}

void runDeltaRuleHead(const DeltaRuleHead& head) {
    const auto room = hwy::AllocateAligned<float>(widestStrip * head.keyWidth + head.positions);
    if (!room)
        throw std::bad_alloc();
    float* overlaps = room.get() + widestStrip * head.keyWidth;
    for (Index position = 0; position < head.positions; ++position) {
        const Index at = position * head.heads * head.keyWidth;
        overlaps[position] = dot(head.queries + at, head.keys + at, head.keyWidth);
    }
    Index column = runStrips<4>(Floats(), head, overlaps, room.get(), 0);
    column = runStrips<1>(Floats(), head, overlaps, room.get(), column);
    runStrips<1>(hn::CappedTag<float, 1>(), head, overlaps, room.get(), column);
}

}  // namespace ember::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ember::runtime {

HWY_EXPORT(runDeltaRuleHead);

namespace {

using namespace delta_rule;

/// The same Scan also takes other dtypes, and shapes that broadcast.
bool hasUsualTypes(const Call& call) {
    const Dims& state = call.dims(State);
    if (state.size() != 4 || call.dims(Queries).size() != 5 || volumeOf(state) == 0 || call.dims(Queries)[1] == 0)
        return false;
    const std::array<Index, InputCount> widths{0, state[2], state[2], state[3], 1, 1};
    for (std::size_t input = Queries; input < InputCount; ++input) {
        if (call.dtype(input) != DType::F32 ||
            call.dims(input) != Dims{state[0], call.dims(Queries)[1], state[1], 1, widths.at(input)})
            return false;
    }
    return call.dtype(State) == DType::F32;
}

void runDeltaRule(Call& call) {
    if (!hasUsualTypes(call))
        return findKernel(call.node(), call.opset())->run(call);
    std::vector<Array> inputs;
    inputs.reserve(InputCount);
    for (std::size_t input = 0; input < InputCount; ++input)
        inputs.push_back(call.as(input, DType::F32));
    const Dims& dims = inputs[State].dims;
    const Index heads = dims[1];
    const Index positions = inputs[Queries].dims[1];
    const Array lastState = call.make(DType::F32, dims);
    const Array outputs = call.make(DType::F32, inputs[Values].dims);
    call.parallel(dims[0] * heads, 7 * positions * dims[2] * dims[3], [&](Index begin, Index end) {
        for (Index item = begin; item < end; ++item) {
            const Index row = item / heads * positions * heads + item % heads;
            const auto rowOf = [&](const Array& array) { return array.floats() + row * array.dims.back(); };
            const Index state = item * dims[2] * dims[3];
            HWY_DYNAMIC_DISPATCH(runDeltaRuleHead)
            ({positions, heads, dims[2], dims[3], inputs[State].floats() + state, rowOf(inputs[Queries]),
              rowOf(inputs[Keys]), rowOf(inputs[Values]), rowOf(inputs[Decays]), rowOf(inputs[Betas]),
              lastState.floats() + state, rowOf(outputs)});
        }
    });
    call.give(0, lastState);
    call.give(1, outputs);
}

constexpr Kernel fusedDeltaRule{"DeltaRule", runDeltaRule};

}  // namespace

void fuseDeltaRule(Program& program) {
    for (Step& step : program.steps) {
        if (step.opset >= 9 && step.kernel->op == "Scan" && isScan(*step.node)) {
            step.kernel = &fusedDeltaRule;
            step.operation = "gated delta rule";
        }
    }
}

}  // namespace ember::runtime
#endif
