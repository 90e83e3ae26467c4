#pragma once

#include "core/runtime/engine/call.h"

namespace ember::runtime {

/// What the planner knows of a value: nothing, a tensor's type, or all of it.
struct Known {
    Array array;
    Lifetime lifetime = Lifetime::Run;
    bool isRounded = false;  ///< To bf16, where that is simulated.

    bool isConstant() const { return lifetime != Lifetime::Run; }
    bool isTyped() const { return array.isTensor(); }
};

/// A plan for watching keeps even the steps that are folded, or that no output needs.
enum class Purpose { Outputs, Watching };

/// A program on its way to being run: first with its weights folded, and then bound to inputs of certain types.
struct Plan {
    std::vector<Step> steps;
    std::vector<Known> values;  ///< By ValueId.
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    /// What the steps that only rearrange a stored matrix would give, lazily. The plan has no such steps.
    std::map<ValueId, Tensor> rearranged;
};

/// Loads the weights, and computes all that follows from them alone. A session does this once. `inputs` has an entry
/// for each of the program's: a weight, an empty Known for what is given later, or nothing for the input's default.
Plan foldWeights(const Program& program, const std::vector<std::optional<Known>>& inputs, Purpose purpose,
                 RunState& state);
/// Infers the types, folds what follows from the shapes, and fuses steps. The result shares the weights of `folded`,
/// and whatever kernels derive from them. Fails with LimitExceeded where the values whose sizes are known would not fit
/// in memory.
Plan bindShapes(const Plan& folded, const std::vector<Known>& inputs, Purpose purpose, RunState& state);

/// Whether a step multiplies by a constant matrix through oneDNN, which needs the threads for itself.
bool hasLibraryProduct(const Plan& plan);
/// Keeps only the steps that the outputs depend on.
void dropUnneededSteps(Plan& plan);
/// Merges steps whose types are known into fewer that give the same outputs, but for rounding; see fusion/.
/// Unless it `mayHideNan`, it leaves the activations alone that would; see Eltwise::hidesNan.
void fuse(Plan& plan, bool mayHideNan);

/// Is told of each step after it has run. Returning false ends the run, which then has no outputs.
using StepListener = std::function<bool(std::size_t position, const std::vector<Array>& outputs)>;
/// Gives row-major outputs. An input that the plan has as a constant is ignored.
std::vector<Array> execute(Plan& plan, const std::vector<Array>& inputs, RunState& state,
                           const StepListener& listener = {});

}  // namespace ember::runtime
