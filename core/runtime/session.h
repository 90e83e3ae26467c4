#pragma once

#include "core/base/progress.h"
#include "core/model/graph.h"
#include "core/model/model.h"

#include <functional>

namespace ember::runtime {

/// How convolutions and matrix products of f32 values compute. Everything else keeps the graph's own types.
enum class Arithmetic {
    F32,
    BF16,           ///< With the processor's bf16 instructions. Without them it is simulated, with a note.
    SimulatedBF16,  ///< Operands rounded to bf16 and summed in f32, on any processor: bf16's error at f32's speed.
};

std::string_view nameOf(Arithmetic arithmetic);  ///< "f32", "bf16", "bf16-simulated"
std::optional<Arithmetic> arithmeticNamed(std::string_view name);
bool processorHasBF16();

struct SessionOptions {
    Arithmetic arithmetic = Arithmetic::F32;
    bool fuse = true;
    std::uint64_t seed = 0;         ///< For random operators that have no seed of their own.
    std::uint64_t memoryLimit = 0;  ///< In bytes; zero stands for what the system has available.
};

using Inputs = std::map<std::string, Tensor>;

struct NamedTensor {
    std::string name;
    Tensor tensor;
};

/// A value that a node of the main graph has just given.
struct Activation {
    std::size_t node = 0;  ///< The position in the graph's nodes.
    std::string name;
    Tensor tensor;
};
/// Returns whether the run should go on. The tensor may be kept.
using ActivationListener = std::function<bool(const Activation&)>;

/// One step of a run: a node, or several that were fused. Nodes that were folded into constants have none.
struct StepProfile {
    std::vector<std::size_t> nodes;  ///< Positions in the graph; the one that does the most work is first.
    std::string operation;           ///< "Conv + Add + Relu"
    std::string implementation;      ///< "oneDNN jit:avx2", or "built-in" for a kernel of our own.
    double seconds = 0;              ///< The median over the runs.
};

/// An operator that cannot be run, with all of its nodes.
struct MissingOperator {
    std::string op;  ///< With its domain, if that is not the default one.
    std::vector<std::string> nodes;
};
std::vector<MissingOperator> missingOperators(const Graph& graph);

/// A graph that is ready to run. The first run loads, folds and packs the weights, which the session then keeps. A run
/// on new input shapes only makes a plan for them.
/// Any thread may call it; calls take turns. Each uses up to threadCount() threads, and can be cancelled.
class Session {
public:
    /// Reads no weights. Fails with Unsupported where there is no graph or where operators are missing.
    explicit Session(const Model& model, const SessionOptions& options = {});
    ~Session();

    /// With the model's current weights. Its nodes are the model's, at the same positions.
    const Graph& graph() const;
    /// The arithmetic is the one in effect.
    const SessionOptions& options() const;
    /// What is not done as asked.
    const Diagnostics& notes() const;
    /// How many times a weight has been packed for a kernel so far.
    std::uint64_t packedWeightCount() const;

    /// Fails with InvalidArgument, naming what was expected and what was given, unless the inputs fit the graph.
    void checkInputs(const Inputs& inputs) const;
    /// The graph's outputs, in its order. Fails with LimitExceeded where the run would not fit in memory.
    std::vector<NamedTensor> run(const Inputs& inputs, Progress& progress);
    /// Runs without fusions and reports every tensor that a node gives, in the order in which they are computed.
    void trace(const Inputs& inputs, const ActivationListener& listener, Progress& progress);
    /// After a trace: a value that it has left out, as its node only rearranges a weight that stays in its stored type.
    std::optional<Tensor> rearrangedWeight(const std::string& name) const;
    /// Times `runs` warm runs, step by step.
    std::vector<StepProfile> profile(const Inputs& inputs, std::size_t runs, Progress& progress);

private:
    struct State;
    std::unique_ptr<State> m_state;
};

}  // namespace ember::runtime
