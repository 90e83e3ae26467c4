#pragma once

#include "core/runtime/engine/plan.h"
#include "core/runtime/stored/stored_matrix.h"

#include <unordered_map>

namespace ember::runtime {

/// How many matrices one step multiplies its input by.
inline constexpr std::size_t mostJoinedProducts = 4;

/// A matrix that steps read in the type that its file has. The copies of a step in all plans share it.
class StoredWeight {
public:
    explicit StoredWeight(stored::MatrixSource matrix, bool multiplied = true);

    const stored::MatrixSource source;
    const Index outputs;
    const Index inputs;
    /// False for an embedding that is tied to no product. It is never packed, and its rows are read from the file.
    bool isMultiplied;

    /// Packs it at the first call, which no two threads may make at once.
    const stored::PackedMatrix& packed(RunState& state);
    std::uint64_t bytesToPack() const;

private:
    stored::PackedPtr m_packed;
};

/// What a MatrixSource takes for a weight of f32: the tensor that it widens exactly, or else itself.
Tensor storedFormOf(const Tensor& weight);
/// A session agrees with the graph's export. A decoder gives a little of that up for speed, as llama.cpp does.
inline stored::Precision precisionOf(const RunState& state) {
    return state.isDecoding() ? stored::Precision::Rounded : stored::Precision::Exact;
}
/// What the plan's weights have yet to allocate.
std::uint64_t bytesToPack(const Plan& plan);
void packWeights(const Plan& plan, RunState& state);
/// The rows of a tensor with these numbers along its first axis. It is lazy.
Tensor rowsOf(const Tensor& matrix, Integers rows);

/// Loads constants for the planner, but for the matrices that would grow as f32. Of those it knows only the type until
/// a step needs their elements, which products and embeddings never do.
class UnloadedWeights {
public:
    UnloadedWeights(Plan& plan, RunState& state) : m_plan(plan), m_state(state) {}

    void add(ValueId id, const Tensor& tensor);
    /// Returns true for a step that only rearranges such a matrix, and need not run. Any other is changed to read it as
    /// it is stored, or finds it loaded.
    bool absorb(Step& step);
    void load(ValueId id);

private:
    /// Some rows of a tensor, which may then be transposed.
    struct View {
        Tensor tensor;  ///< Of f32.
        Integers rows;  ///< Empty for all.
        bool isTransposed = false;
    };

    void define(ValueId id, View view);
    Array loaded(const Tensor& tensor) const;
    const View* viewAt(const Step& step, std::size_t input) const;
    std::optional<View> rearranged(const Step& step) const;
    bool isPlainGemm(const Step& step, Index outputs) const;
    void tryProduct(Step& step);
    void tryEmbedding(Step& step);
    std::shared_ptr<StoredWeight> weightFor(stored::MatrixSource source);

    Plan& m_plan;
    RunState& m_state;
    std::unordered_map<ValueId, View> m_views;
    std::unordered_multimap<const void*, std::shared_ptr<StoredWeight>> m_weights;  ///< By their tensors' sources.
};

}  // namespace ember::runtime
