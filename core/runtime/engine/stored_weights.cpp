#include "core/runtime/engine/stored_weights.h"

#include "core/base/platform/mapped_file.h"
#include "core/graph/geometry.h"
#include "core/runtime/kernels/transposed_product.h"
#include "core/tensor/last_cast.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

namespace ember::runtime {
namespace {

class RowsSource final : public ElementSource {
public:
    RowsSource(Tensor matrix, Integers rows)
        : m_matrix(std::move(matrix)), m_rows(std::move(rows)), m_width(volumeOf(dimsOf(m_matrix.shape()), 1)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::size_t size = sizeOf(m_matrix.dtype());
        const std::span<std::byte> room = scratch.take(count * size);
        for (std::uint64_t done = 0; done < count;) {
            const std::uint64_t column = (first + done) % m_width;
            const std::uint64_t length = std::min(m_width - column, count - done);
            const ByteSpan part =
                m_matrix.read(m_rows[(first + done) / m_width] * m_width + column, length, scratch.inner());
            std::memcpy(room.data() + done * size, part.data(), part.size());
            done += length;
        }
        return room;
    }
    void verifyUnchanged() const override { m_matrix.verifyUnchanged(); }

private:
    Tensor m_matrix;
    Integers m_rows;
    std::uint64_t m_width;
};

Index widthOf(const Tensor& tensor) {
    return static_cast<Index>(tensor.shape().back());
}

Index heightOf(const stored::MatrixSource& source) {
    return source.rows.empty() ? static_cast<Index>(source.tensor.elementCount()) / widthOf(source.tensor)
                               : std::ssize(source.rows);
}

std::vector<StoredWeight*> weightsOf(const Plan& plan) {
    std::unordered_set<const StoredWeight*> seen;
    std::vector<StoredWeight*> weights;
    for (const Step& step : plan.steps) {
        for (const std::shared_ptr<StoredWeight>& weight : step.weights) {
            if (weight->isMultiplied && seen.insert(weight.get()).second)
                weights.push_back(weight.get());
        }
    }
    return weights;
}

}  // namespace

StoredWeight::StoredWeight(stored::MatrixSource matrix, bool multiplied)
    : source(std::move(matrix)), outputs(source.isTransposed ? widthOf(source.tensor) : heightOf(source)),
      inputs(source.isTransposed ? heightOf(source) : widthOf(source.tensor)), isMultiplied(multiplied) {}

const stored::PackedMatrix& StoredWeight::packed(RunState& state) {
    if (!m_packed) {
        stored::PackedPtr matrix = stored::pack(source, state.progress);
        source.tensor.verifyUnchanged();
        m_packed = std::move(matrix);
        ++state.packedWeightCount;
    }
    return *m_packed;
}

std::uint64_t StoredWeight::bytesToPack() const {
    return m_packed ? 0 : stored::bytesToPack(source);
}

Tensor storedFormOf(const Tensor& weight) {
    const Tensor before = beforeLastCast(weight);
    const bool isHalf = before.dtype() == DType::F16 || before.dtype() == DType::BF16;
    if (weight.dtype() != DType::F32 || !isHalf)
        return weight;
    return before.shape() == weight.shape() ? before : reshaped(before, weight.shape());
}

std::uint64_t bytesToPack(const Plan& plan) {
    std::uint64_t bytes = 0;
    for (const StoredWeight* weight : weightsOf(plan))
        bytes += weight->bytesToPack();
    return bytes;
}

void packWeights(const Plan& plan, RunState& state) {
    const std::vector<StoredWeight*> weights = weightsOf(plan);
    state.memory.checkRoomFor(bytesToPack(plan));
    std::vector<const stored::MatrixSource*> sources;
    sources.reserve(weights.size());
    for (const StoredWeight* weight : weights)
        sources.push_back(&weight->source);
    const std::vector<stored::PackedPtr> keptAlive = stored::packAll(sources, state.progress);
    for (StoredWeight* weight : weights)
        weight->packed(state);
}

Tensor rowsOf(const Tensor& matrix, Integers rows) {
    Shape shape = matrix.shape();
    shape.front() = rows.size();
    return {matrix.dtype(), std::move(shape), std::make_shared<RowsSource>(matrix, std::move(rows))};
}

void UnloadedWeights::add(ValueId id, const Tensor& tensor) {
    if (tensor.hasValues() && tensor.rank() == 2 && tensor.dtype() == DType::F32 && tensor.elementCount() > 0 &&
        m_state.options.arithmetic == Arithmetic::F32) {
        const Tensor form = storedFormOf(tensor);
        // With many rows oneDNN is at its best, and with a single one it is not.
        const bool gains = form.dtype() != DType::F32 || form.encoding() || m_state.isDecoding();
        if (gains && stored::canMultiply({form}))
            return define(id, {tensor});
    }
    m_plan.values[id] = {loaded(tensor), Lifetime::Session};
}

Array UnloadedWeights::loaded(const Tensor& tensor) const {
    Array array = arrayOf(tensor, m_state.progress);
    if (!m_state.isDecoding())
        return array;
    // With a copy, no step has to ask whether the file has changed.
    Array copy = Workspace(m_state.memory, m_state.progress).copied(array, Memory::Use::Lasting);
    tensor.verifyUnchanged();
    releasePages({array.data, array.addressOf(array.count())});
    return copy;
}

void UnloadedWeights::define(ValueId id, View view) {
    Dims dims = dimsOf(view.tensor.shape());
    if (!view.rows.empty())
        dims[0] = std::ssize(view.rows);
    if (view.isTransposed)
        std::swap(dims[0], dims[1]);
    m_plan.values[id] = {describeArray(ElementType::F32, std::move(dims)), Lifetime::Session};
    m_views.emplace(id, std::move(view));
}

void UnloadedWeights::load(ValueId id) {
    const auto found = m_views.find(id);
    if (found == m_views.end() || m_plan.values[id].array.data != nullptr)
        return;
    const View& view = found->second;
    const Array rows = loaded(view.rows.empty() ? view.tensor : rowsOf(view.tensor, view.rows));
    m_plan.values[id].array =
        view.isTransposed ? Workspace(m_state.memory, m_state.progress).transposed(rows, {1, 0}) : rows;
}

const UnloadedWeights::View* UnloadedWeights::viewAt(const Step& step, std::size_t input) const {
    const auto found = input < step.inputs.size() ? m_views.find(step.inputs[input]) : m_views.end();
    return found != m_views.end() ? &found->second : nullptr;
}

std::optional<UnloadedWeights::View> UnloadedWeights::rearranged(const Step& step) const {
    const View* source = viewAt(step, 0);
    if (source == nullptr || step.outputs.size() != 1 || step.outputs[0] == noValue)
        return std::nullopt;
    View view = *source;
    const Attributes attributes(*step.node);
    if (step.kernel->op == "Transpose" && attributes.integers("perm", {1, 0}) == Integers{1, 0}) {
        view.isTransposed = !view.isTransposed;
        return view;
    }
    if (step.kernel->op != "Gather" || step.inputs.size() != 2 || step.inputs[1] == noValue)
        return std::nullopt;
    const Index axis = view.isTransposed ? 1 : 0;
    const Known& indices = m_plan.values[step.inputs[1]];
    if ((attributes.integer("axis", 0) != axis && attributes.integer("axis", 0) != axis - 2) || !indices.isConstant() ||
        indices.array.rank() != 1 || indices.array.count() == 0 || indices.array.dtype != DType::I64)
        return std::nullopt;
    const Index count = m_plan.values[step.inputs[0]].array.dims[axis];
    view.rows = integersOf(indices.array);
    for (Index& row : view.rows) {
        if (row < -count || row >= count)
            return std::nullopt;
        row += row < 0 ? count : 0;
        row = source->rows.empty() ? row : source->rows[row];
    }
    return view;
}

std::shared_ptr<StoredWeight> UnloadedWeights::weightFor(stored::MatrixSource source) {
    const void* key = source.tensor.source().get();
    for (auto [each, end] = m_weights.equal_range(key); each != end; ++each) {
        const stored::MatrixSource& known = each->second->source;
        if (known.tensor.shape() == source.tensor.shape() && known.isTransposed == source.isTransposed &&
            known.rows == source.rows)
            return each->second;
    }
    return m_weights.emplace(key, std::make_shared<StoredWeight>(std::move(source), false))->second;
}

bool UnloadedWeights::isPlainGemm(const Step& step, Index outputs) const {
    const Attributes attributes(*step.node);
    if (attributes.flag("transA") || attributes.real("alpha", 1) != 1 || step.inputs.size() > 3)
        return false;
    if (step.inputs.size() < 3 || step.inputs[2] == noValue)
        return true;
    const Known& bias = m_plan.values[step.inputs[2]];
    return attributes.real("beta", 1) == 1 && bias.isConstant() && bias.array.dtype == DType::F32 &&
           (bias.array.dims == Dims{outputs} || bias.array.dims == Dims{1, outputs});
}

void UnloadedWeights::tryProduct(Step& step) {
    const bool isGemm = step.kernel->op == "Gemm";
    const bool transposes = step.kernel == &transposedProduct || (isGemm && Attributes(*step.node).flag("transB"));
    const View* view = isGemm || (step.node->op == "MatMul" && step.inputs.size() == 2) ? viewAt(step, 1) : nullptr;
    if (view == nullptr || step.inputs[0] == noValue || step.outputs.size() != 1 || step.outputs[0] == noValue)
        return;
    const bool hasRowPerOutput = view->isTransposed != transposes;
    stored::MatrixSource source{storedFormOf(view->tensor), !hasRowPerOutput, view->rows};
    if ((source.isTransposed && !source.rows.empty()) || !stored::canMultiply(source) ||
        (isGemm && !isPlainGemm(step, hasRowPerOutput ? heightOf(source) : widthOf(source.tensor))))
        return;
    step.kernel = &storedProduct;
    step.weights = {weightFor(std::move(source))};
    step.weights[0]->isMultiplied = true;
    step.inputs[1] = noValue;
}

void UnloadedWeights::tryEmbedding(Step& step) {
    const View* view = step.kernel->op == "Gather" && step.inputs.size() == 2 ? viewAt(step, 0) : nullptr;
    if (view == nullptr || view->isTransposed || Attributes(*step.node).integer("axis", 0) != 0 ||
        step.inputs[1] == noValue || step.outputs.size() != 1 || step.outputs[0] == noValue)
        return;
    step.kernel = &storedRows;
    step.weights = {weightFor({storedFormOf(view->tensor), false, view->rows})};
    step.inputs[0] = noValue;
}

bool UnloadedWeights::absorb(Step& step) {
    if (m_views.empty() || step.kernel->op == "Shape" || step.kernel->op == "Size")
        return false;
    if (std::optional<View> view = rearranged(step)) {
        if (!m_state.isDecoding()) {
            const Tensor rows = view->rows.empty() ? view->tensor : rowsOf(view->tensor, view->rows);
            m_plan.rearranged[step.outputs[0]] = view->isTransposed ? permuted(rows, {1, 0}) : rows;
        }
        define(step.outputs[0], std::move(*view));
        return true;
    }
    tryProduct(step);
    tryEmbedding(step);
    for (const ValueId id : step.inputs)
        load(id);
    return false;
}

}  // namespace ember::runtime
