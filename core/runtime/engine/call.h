#pragma once

#include "core/runtime/engine/program.h"
#include "core/runtime/engine/workspace.h"
#include "core/runtime/onednn/primitive.h"
#include "core/runtime/session.h"

#include <atomic>

namespace ember::runtime {

class KeyValueCache;

/// What the steps of one run share.
struct RunState {
    Memory& memory;
    Progress& progress;
    std::atomic<std::uint64_t>& packedWeightCount;
    SessionOptions options;
    bool mayHideNan = false;  ///< A fused activation has run, of which see Eltwise::hidesNan.
    /// How often each random node has drawn, so that the turns of a loop differ and two runs do not.
    std::map<const GraphNode*, std::uint64_t> draws;
    /// Those that this run has made, for equal layers to share. The key spells all that went into one.
    std::map<std::string, onednn::PrimitivePtr> primitives;
    KeyValueCache* cache = nullptr;  ///< Only a Decoder has one.

    /// Decoding has steps so small that setting oneDNN up would take longer than our own kernels do.
    bool isDecoding() const { return cache != nullptr; }
};

/// One execution of a step, as its kernel sees it. Asking for an input that is absent fails.
class Call : public Workspace {
public:
    /// `expected` has the types of the outputs, and is empty for a kernel that sizes them itself.
    Call(Step& step, std::span<Array> inputs, std::span<const Array> expected, std::span<Array> outputs,
         RunState& state);

    const GraphNode& node() const { return *m_step.node; }
    Attributes attributes() const { return Attributes(node()); }
    std::int64_t opset() const { return m_step.opset; }
    const Step& step() const { return m_step; }
    const Fusion& fusion() const;
    RunState& state() const { return m_state; }

    std::size_t inputCount() const { return m_inputs.size(); }
    bool has(std::size_t index) const { return index < m_inputs.size() && m_inputs[index].form != Array::Form::Absent; }
    Lifetime lifetimeOf(std::size_t index) const;
    /// Whether it is absent or the same in every run, so that what is derived from it may be kept.
    bool isConstant(std::size_t index) const { return lifetimeOf(index) != Lifetime::Run; }
    const Dims& dims(std::size_t index) const { return stored(index).dims; }
    DType dtype(std::size_t index = 0) const { return stored(index).dtype; }

    /// A tensor in the layout that it came in.
    const Array& stored(std::size_t index) const;
    /// A row-major tensor, which may be unaligned.
    const Array& input(std::size_t index);
    /// Row-major, aligned and in that dtype.
    Array as(std::size_t index, DType dtype);
    /// Aligned f32 in any layout: what a primitive takes.
    Array floats(std::size_t index);
    /// The same, handed over, so that its buffer can be reused.
    Array takeFloats(std::size_t index);
    /// Of any form, and row-major if it is a tensor.
    Array value(std::size_t index);

    Integers integers(std::size_t index) { return integersOf(input(index)); }
    std::vector<double> reals(std::size_t index) { return realsOf(input(index)); }
    /// Exactly `count` values, all of them `fallback` where the input is absent.
    std::vector<double> reals(std::size_t index, Index count, double fallback);
    double real(std::size_t index, double fallback) { return reals(index, 1, fallback)[0]; }
    Index integer(std::size_t index, Index fallback);
    /// What older opsets give as an attribute and newer ones as an input.
    Integers integersFrom(std::string_view attribute, std::size_t index);
    /// The attribute `axis`, counted in the first input.
    std::size_t axis(Index fallback) const {
        return resolveAxis(attributes().integer("axis", fallback), dims(0).size());
    }

    std::size_t outputCount() const { return m_outputs.size(); }
    bool wants(std::size_t index) const { return index < m_outputs.size() && m_step.outputs[index] != noValue; }
    const Array& expected(std::size_t index = 0) const;
    const Dims& outputDims(std::size_t index = 0) const { return expected(index).dims; }
    /// Room for an output of the expected type, to be filled and given.
    Array makeOutput(std::size_t index = 0) { return makeLike(expected(index), outputDims(index)); }
    /// Converts and reshapes the array to what is expected. An output that is not wanted is dropped.
    void give(std::size_t index, Array array);
    void give(Array array) { give(0, std::move(array)); }

    /// Made on the first call, and again when a type has changed.
    template <typename Prepared, typename Make>
    Prepared& prepared(Make make) {
        using Pointer = std::shared_ptr<Prepared>;
        if (std::any_cast<Pointer>(&m_step.cache.prepared) == nullptr)
            m_step.cache.prepared = std::make_shared<Prepared>(make());
        return *std::any_cast<const Pointer&>(m_step.cache.prepared);
    }
    /// The constant input `index` as `method` has packed it for this or an earlier shape; absent if it has not.
    const Array& packed(std::size_t index, const std::string& method);
    /// Keeps it for as long as the input stays the same.
    void keepPacked(std::size_t index, const std::string& method, Array weights);
    void setImplementation(std::string_view name) { m_step.cache.implementation = name; }

private:
    Derived& derivedFrom(std::size_t index);

    Step& m_step;
    std::span<Array> m_inputs;
    std::span<const Array> m_expected;
    std::span<Array> m_outputs;
    RunState& m_state;
};

/// The types of a step's outputs, or none where they depend on elements that the inputs do not have yet.
std::vector<Array> inferOutputs(const Step& step, const std::vector<Array>& inputs);
/// Runs a step's kernel, which may take the inputs apart. The outputs start absent. A failure names the node.
void runStep(Step& step, std::span<Array> inputs, std::span<Array> outputs, RunState& state);
/// Rethrows the exception being handled, with the step's node as its place.
[[noreturn]] void blame(const Step& step);

}  // namespace ember::runtime
