#include "core/runtime/kernels/paged_attention.h"

#include "core/base/parallel.h"
#include "core/runtime/kernels/attention_tiles.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace ember::runtime {
namespace {

using simd::AttentionPart;

constexpr Index pageTokens = PageLayout::tokens;
/// So many rows use a segment of keys while it is in the cache.
constexpr Index blockRows = 8 * AttentionPart::tileRows;
/// Less work than this, in multiplications, is done sooner than another thread joins in.
constexpr Index leastShared = 1 << 15;

Index roundedUp(Index count, Index multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

/// Room that a thread keeps from call to call.
template <typename T>
T* roomFor(Index count) {
    thread_local std::vector<T> room;
    room.resize(std::max<std::size_t>(room.size(), count));
    return room.data();
}

void fetch(const float* values, Index count) {
    for (Index index = 0; index < count; index += 16)
        __builtin_prefetch(values + index);
}

template <typename T>
void scatter(const T* values, Index count, std::byte* column) {
    for (Index index = 0; index < count; ++index)
        std::memcpy(column + index * pageTokens * sizeof(T), values + index, sizeof(T));
}

/// How a task is shared out: by the heads of the keys, by blocks of rows, and for few rows by ranges of keys.
class Attender {
public:
    explicit Attender(const AttentionTask& task)
        : m_task(task), m_layout(task.pages->layout), m_group(task.heads / m_layout.heads),
          m_rows(task.tokens * m_group), m_blocks((m_rows + blockRows - 1) / blockRows),
          m_room(std::min(blockRows, roundedUp(m_rows, AttentionPart::tileRows))),
          m_firstKey(simd::startOfKeys(task, 0)), m_keys(simd::endOfKeys(task, task.tokens - 1) - m_firstKey),
          m_ranges(m_blocks > 1 || m_keys < 2 * pageTokens ? 1 : std::min<Index>(2 * ((m_keys + 1023) / 1024), 16)),
          m_stateSize(roundedUp(m_room * (m_layout.paddedWidth() + 2), 16)) {}

    void run(Workspace& workspace) const {
        const Index items = m_layout.heads * m_blocks * m_ranges;
        const Array states = m_ranges > 1 ? workspace.make(DType::F32, {items * m_stateSize}) : Array();
        const auto work = [&](std::size_t item, unsigned /*worker*/) {
            workspace.progress().checkCancelled();
            float* queries = roomFor<float>(m_room * m_layout.depth + m_stateSize);
            const auto index = static_cast<Index>(item);
            AttentionPart part =
                partAt(index, m_ranges > 1 ? states.floats() + index * m_stateSize : queries + m_room * m_layout.depth);
            start(part, queries);
            simd::attendPart(m_task, part);
            if (m_ranges == 1)
                finish(part);
        };
        if (m_task.heads * m_task.tokens * m_keys * (m_layout.depth + m_layout.width) >= leastShared) {
            parallelFor(items, work);
        } else {
            for (Index item = 0; item < items; ++item)
                work(item, 0);
        }
        for (Index item = 0; m_ranges > 1 && item < items; item += m_ranges) {
            const AttentionPart whole = partAt(item, states.floats() + item * m_stateSize);
            for (Index other = item + 1; other < item + m_ranges; ++other)
                merge(whole, partAt(other, states.floats() + other * m_stateSize));
            finish(whole);
        }
    }

private:
    AttentionPart partAt(Index item, float* state) const {
        const Index range = item % m_ranges;
        // The last rows see the most keys, so they go first.
        const Index firstRow = (m_blocks - 1 - item / m_ranges % m_blocks) * blockRows;
        const auto bound = [&](Index index) {
            return index == 0          ? m_firstKey
                   : index == m_ranges ? m_firstKey + m_keys
                                       : roundedUp(m_firstKey + m_keys * index / m_ranges - 16, 32);
        };
        return {.head = item / m_ranges / m_blocks,
                .firstRow = firstRow,
                .rows = std::min(blockRows, m_rows - firstRow),
                .firstKey = bound(range),
                .endKey = bound(range + 1),
                .largest = state + m_room * m_layout.paddedWidth(),
                .totals = state + m_room * (m_layout.paddedWidth() + 1),
                .sums = state};
    }

    Index tokenOf(const AttentionPart& part, Index row) const { return (part.firstRow + row) / m_group; }
    Index headOf(const AttentionPart& part, Index row) const {
        return part.head * m_group + (part.firstRow + row) % m_group;
    }

    void start(AttentionPart& part, float* queries) const {
        const Index depth = m_layout.depth;
        // The rows lie too far apart for the processor to foresee them.
        for (Index row = 0; row < part.rows; ++row)
            fetch(m_task.queries.at(tokenOf(part, row), headOf(part, row)), depth);
        for (Index row = 0; row < part.rows; ++row)
            rotateHead(m_task.rotation, tokenOf(part, row), m_task.queries.at(tokenOf(part, row), headOf(part, row)),
                       depth, m_task.scale, queries + row * depth);
        std::fill(queries + part.rows * depth, queries + m_room * depth, 0.0F);
        part.queries = queries;
        // Finite, so that scores of −∞ get the weight zero.
        std::fill_n(part.largest, m_room, std::numeric_limits<float>::lowest());
        std::fill_n(part.totals, m_room, 0.0F);
        std::fill_n(part.sums, m_room * m_layout.paddedWidth(), 0.0F);
    }

    void merge(const AttentionPart& whole, const AttentionPart& other) const {
        const Index width = m_layout.paddedWidth();
        for (Index row = 0; row < whole.rows; ++row) {
            const float largest = std::max(whole.largest[row], other.largest[row]);
            const float own = std::exp(whole.largest[row] - largest);
            const float added = std::exp(other.largest[row] - largest);
            whole.largest[row] = largest;
            whole.totals[row] = whole.totals[row] * own + other.totals[row] * added;
            for (Index index = row * width; index < (row + 1) * width; ++index)
                whole.sums[index] = whole.sums[index] * own + other.sums[index] * added;
        }
    }

    void finish(const AttentionPart& part) const {
        for (Index row = 0; row < part.rows; ++row) {
            const Index token = tokenOf(part, row);
            const Index head = headOf(part, row);
            const Index begin = simd::startOfKeys(m_task, token);
            const Index end = simd::endOfKeys(m_task, token);
            float* result = m_task.result.at(token, head);
            if (m_task.mask.data != nullptr && !(part.totals[row] > 0) &&
                std::all_of(m_task.mask.at(token, head) + begin, m_task.mask.at(token, head) + end,
                            [](float x) { return x == -INFINITY; })) {
                std::fill_n(result, m_layout.width, 0.0F);
                continue;
            }
            const float sunk = m_task.sinks != nullptr ? std::exp(m_task.sinks[head] - part.largest[row]) : 0;
            const float share = 1 / (part.totals[row] + sunk);
            rotateHead({}, 0, part.sums + row * m_layout.paddedWidth(), m_layout.width, share, result);
            if (m_task.lastWeights == nullptr || token != m_task.tokens - 1)
                continue;
            float* weights = m_task.lastWeights + head * m_task.keys;
            for (Index key = 0; key < m_task.keys; ++key)
                weights[key] = key >= begin && key < end ? std::exp(weights[key] - part.largest[row]) * share : 0;
        }
    }

    const AttentionTask& m_task;
    const PageLayout& m_layout;
    Index m_group;
    Index m_rows;
    Index m_blocks;
    Index m_room;  ///< For the rows of one block.
    Index m_firstKey;
    Index m_keys;
    Index m_ranges;
    Index m_stateSize;
};

}  // namespace

void storeTokens(Workspace& workspace, const Pages& pages, Index first, Index count, const Heads& keys,
                 const Heads& values, const Rotation& rotation) {
    const PageLayout& layout = pages.layout;
    const Index size = layout.elementSize();
    const auto work = [&](Index begin, Index end) {
        float* key = roomFor<float>(layout.depth);
        auto* halves = roomFor<std::uint16_t>(layout.depth);
        for (Index item = begin; item < end; ++item) {
            const Index page = first / pageTokens + item / layout.heads;
            const Index head = item % layout.heads;
            std::byte* ofKeys = pages.addresses[page] + head * layout.bytesOfHead();
            for (Index position = std::max(first, page * pageTokens);
                 position < std::min(first + count, (page + 1) * pageTokens); ++position) {
                const Index token = position - first;
                std::byte* column = ofKeys + position % pageTokens * size;
                std::byte* value =
                    ofKeys + (layout.depth * pageTokens + position % pageTokens * layout.paddedWidth()) * size;
                rotateHead(rotation, token, keys.at(token, head), layout.depth, 1, key);
                if (layout.isHalf) {
                    simd::narrowToHalves(key, layout.depth, halves);
                    scatter(halves, layout.depth, column);
                    simd::narrowToHalves(values.at(token, head), layout.width, reinterpret_cast<std::uint16_t*>(value));
                } else {
                    scatter(key, layout.depth, column);
                    std::memcpy(value, values.at(token, head), layout.width * size);
                }
            }
        }
    };
    const Index items = (PageLayout::pagesFor(first + count) - first / pageTokens) * layout.heads;
    if (count == 1)
        work(0, items);
    else
        workspace.parallel(items, 4 * std::min(count, pageTokens) * (layout.depth + layout.width), work);
}

void attend(Workspace& workspace, const AttentionTask& task) {
    Attender(task).run(workspace);
}

}  // namespace ember::runtime
