#include "core/edit/computed.h"

#include "core/base/limits.h"
#include "core/base/parallel.h"
#include "core/base/platform/spill.h"
#include "core/base/transformed.h"
#include "core/tensor/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

namespace ember {
namespace {

std::uint64_t bitsOf(double value) {
    return std::bit_cast<std::uint64_t>(value);
}

/// One value edit on top of a tensor.
struct Layer : ElementSource {
    unsigned depth = 0;
};

unsigned depthOf(const Tensor& tensor) {
    const Tensor uncast = beforeCasts(tensor);
    const auto* layer = dynamic_cast<const Layer*>(uncast.source().get());
    return layer != nullptr ? layer->depth : 0;
}

/// `inputs` begin with the tensor that is changed; the change itself reads the others.
class ChangedSource final : public Layer {
public:
    ChangedSource(std::vector<Tensor> inputs, ValueChange change, std::shared_ptr<CastWitness> witness)
        : m_inputs(std::move(inputs)), m_change(std::move(change)), m_witness(std::move(witness)) {
        depth = depthOf(m_inputs.front()) + 1;
    }

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const DType dtype = m_inputs.front().dtype();
        const std::size_t size = sizeOf(dtype);
        const std::span<std::byte> room = scratch.take(count * (2 * sizeof(double) + size));
        const std::span before(reinterpret_cast<double*>(room.data()), count);
        const std::span after(before.data() + count, count);
        const std::span<std::byte> result = room.last(count * size);

        const ByteSpan stored = m_inputs.front().read(first, count, scratch.inner());
        convertElements(dtype, stored, DType::F64, room.data());
        std::ranges::copy(before, after.begin());
        m_change(first, after);
        const CastDamage damage = convertElements(DType::F64, std::as_bytes(after), dtype, result.data());
        // A double holds neither every 64-bit integer nor every NaN of the other types.
        for (std::uint64_t index = 0; index < count; ++index) {
            if ((size == sizeof(double) || std::isnan(before[index])) && bitsOf(before[index]) == bitsOf(after[index]))
                std::memcpy(&result[index * size], &stored[index * size], size);
        }
        if (m_witness && damage.overflow)
            m_witness->overflow = true;
        if (m_witness && damage.underflow)
            m_witness->underflow = true;
        return result;
    }

    void verifyUnchanged() const override {
        for (const Tensor& input : m_inputs)
            input.verifyUnchanged();
    }

private:
    std::vector<Tensor> m_inputs;
    ValueChange m_change;
    std::shared_ptr<CastWitness> m_witness;
};

struct PatchedSource final : Layer {
    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const auto begin = patches.lower_bound(first);
        const auto end = patches.lower_bound(first + count);
        const ByteSpan stored = base.read(first, count, scratch.inner());
        if (begin == end)
            return stored;
        const std::span<std::byte> room = scratch.take(stored.size());
        std::ranges::copy(stored, room.begin());
        for (auto patch = begin; patch != end; ++patch)
            std::ranges::copy(patch->second.span(), &room[(patch->first - first) * patch->second.size()]);
        return room;
    }
    void verifyUnchanged() const override { base.verifyUnchanged(); }

    Tensor base;
    std::map<std::uint64_t, Bytes> patches;
};

/// Fails where the tensor has no values.
Tensor plain(const Tensor& tensor) {
    return cast(tensor, tensor.dtype());
}

template <typename Visit>
void forEachValue(const Tensor& tensor, Progress& progress, const Visit& visit) {
    Scratch scratch;
    std::vector<double> values;
    for (std::uint64_t first = 0; first < tensor.elementCount(); first += Tensor::chunkLength) {
        values.resize(std::min(Tensor::chunkLength, tensor.elementCount() - first));
        tensor.readValues(first, values, scratch);
        for (std::size_t index = 0; index < values.size(); ++index)
            visit(first + index, values[index]);
        progress.advance(values.size());
    }
    tensor.verifyUnchanged();
}

/// Ordered as the magnitudes are, with NaN above infinity.
std::uint64_t magnitudeKey(double value) {
    return bitsOf(std::abs(value));
}

}  // namespace

Tensor withValuesChanged(const Tensor& tensor, ValueChange change, std::shared_ptr<CastWitness> witness) {
    return {tensor.dtype(), tensor.shape(),
            std::make_shared<ChangedSource>(std::vector{plain(tensor)}, std::move(change), std::move(witness))};
}

Tensor weightedSum(std::vector<Tensor> tensors, std::vector<double> weights, std::shared_ptr<CastWitness> witness) {
    std::ranges::transform(tensors, tensors.begin(), plain);
    ValueChange add = [tensors, weights = std::move(weights)](std::uint64_t first, std::span<double> sums) {
        // A weight of zero leaves a tensor out, with its infinities.
        for (double& sum : sums)
            sum = weights.front() == 0 ? 0 : sum * weights.front();
        Scratch scratch;
        std::vector<double> values(sums.size());
        for (std::size_t term = 1; term < tensors.size(); ++term) {
            tensors[term].readValues(first, values, scratch);
            for (std::size_t index = 0; index < sums.size() && weights[term] != 0; ++index)
                sums[index] += weights[term] * values[index];
        }
    };
    return {tensors.front().dtype(), tensors.front().shape(),
            std::make_shared<ChangedSource>(tensors, std::move(add), std::move(witness))};
}

Tensor withElement(const Tensor& tensor, std::uint64_t position, const Tensor& element) {
    // One layer holds all typed cells, however many there are.
    const auto* earlier = dynamic_cast<const PatchedSource*>(tensor.source().get());
    auto source = earlier != nullptr ? std::make_shared<PatchedSource>(*earlier) : std::make_shared<PatchedSource>();
    if (earlier == nullptr) {
        source->base = plain(tensor);
        source->depth = depthOf(tensor) + 1;
    }
    Scratch scratch;
    source->patches[position] = Bytes::copyOf(element.read(0, 1, scratch));
    return {tensor.dtype(), tensor.shape(), std::move(source)};
}

Tensor withSmallestZeroed(const Tensor& tensor, std::uint64_t count, Progress& progress) {
    if (count == 0)
        return plain(tensor);
    // The limit is found a digit at a time, so that no copy of the values is needed.
    constexpr int digitBits = 16;
    constexpr int passes = 64 / digitBits + 1;
    progress.begin("Finding the smallest values", passes * tensor.elementCount());
    std::uint64_t limit = 0;
    for (int shift = 64 - digitBits; shift >= 0; shift -= digitBits) {
        std::vector<std::uint64_t> counts(1 << digitBits);
        forEachValue(tensor, progress, [&](std::uint64_t /*position*/, double value) {
            if (const std::uint64_t digit = (magnitudeKey(value) ^ limit) >> shift; digit < counts.size())
                ++counts[digit];
        });
        std::uint64_t digit = 0;
        for (; counts[digit] < count; ++digit)
            count -= counts[digit];
        limit |= digit << shift;
    }
    std::uint64_t lastTie = 0;
    forEachValue(tensor, progress, [&](std::uint64_t position, double value) {
        if (count > 0 && magnitudeKey(value) == limit) {
            lastTie = position;
            --count;
        }
    });
    return withValuesChanged(tensor, [limit, lastTie](std::uint64_t first, std::span<double> values) {
        for (std::size_t index = 0; index < values.size(); ++index) {
            if (const std::uint64_t key = magnitudeKey(values[index]);
                key < limit || (key == limit && first + index <= lastTie))
                values[index] = 0;
        }
    });
}

Tensor meanAlong(const Tensor& tensor, std::size_t axis, Progress& progress) {
    constexpr Limit mostMeans{"means of an axis", std::uint64_t{1} << 24};
    Shape shape = tensor.shape();
    const std::uint64_t length = std::exchange(shape[axis], 1);
    const std::uint64_t inner = rowMajorStrides(shape)[axis];
    mostMeans.check(elementCount(shape));
    std::vector<double> means(elementCount(shape));
    progress.begin("Averaging the entries", tensor.elementCount());
    forEachValue(tensor, progress, [&](std::uint64_t position, double value) {
        means[position / (inner * length) * inner + position % inner] += value;
    });
    for (double& mean : means)
        mean /= static_cast<double>(std::max<std::uint64_t>(length, 1));
    return tensorOf(tensor.dtype(), std::move(shape), means);
}

bool isAllZero(const Tensor& tensor, Progress& progress) {
    progress.begin("Checking the range of the values", tensor.elementCount());
    bool isZero = true;
    forEachValue(tensor, progress, [&](std::uint64_t /*position*/, double value) { isZero = isZero && value == 0; });
    return isZero;
}

bool isDueForStoring(const Tensor& tensor) {
    constexpr unsigned mostLayers = 5;
    return depthOf(tensor) >= mostLayers;
}

std::vector<Tensor> stored(const std::vector<Tensor>& tensors, Progress& progress) {
    std::uint64_t size = 0;
    for (const Tensor& tensor : tensors)
        size += tensor.byteSize();
    progress.begin("Storing the edited values", size);
    Spill spill;
    for (const Tensor& tensor : tensors)
        tensor.writeTo(spill, progress);
    ByteReader reader(spill.finish());
    return transformed(
        tensors, [&](const Tensor& each) { return Tensor(each.dtype(), each.shape(), reader.share(each.byteSize())); });
}

void rehearse(const Tensor& tensor, Progress& progress) {
    progress.begin("Checking the range of the values", tensor.elementCount());
    std::vector<Scratch> scratches(threadCount());
    const std::uint64_t chunks = (tensor.elementCount() + Tensor::chunkLength - 1) / Tensor::chunkLength;
    parallelFor(chunks, [&](std::size_t chunk, unsigned worker) {
        const std::uint64_t first = chunk * Tensor::chunkLength;
        const std::uint64_t count = std::min(Tensor::chunkLength, tensor.elementCount() - first);
        tensor.read(first, count, scratches[worker]);
        progress.advance(count);
    });
    tensor.verifyUnchanged();
}

}  // namespace ember
