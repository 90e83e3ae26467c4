#include "core/runtime/engine/plan.h"

#include "core/base/error.h"
#include "core/base/transformed.h"
#include "core/graph/guards.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/runtime/engine/stored_weights.h"
#include "core/runtime/kernels/transposed_product.h"
#include "core/runtime/quantised/joining.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

namespace ember::runtime {
namespace {

bool multipliesByWeights(const Step& step) {
    const std::string_view op = step.kernel->op;
    return (op == "Conv" || op == "ConvTranspose" || op == "Gemm" || op == "MatMul" ||
            step.kernel == &transposedProduct) &&
           step.inputs.size() > 1 && step.inputs[0] != noValue && step.inputs[1] != noValue;
}

/// Takes steps in running order, and folds those whose results are constant.
class Planner {
public:
    /// `plan` has the known values, and no steps yet. What gets folded has that `lifetime`.
    Planner(Plan& plan, Lifetime lifetime, Purpose purpose, RunState& state)
        : m_plan(plan), m_lifetime(lifetime), m_purpose(purpose), m_state(state), m_pendingReads(plan.values.size()),
          m_unloaded(plan, state) {}

    void addAll(const std::vector<Step>& steps, const std::map<ValueId, Tensor>& constants = {}) {
        for (const Step& step : steps)
            countReads(step.inputs);
        countReads(m_plan.outputs);
        for (const auto& [id, tensor] : constants) {
            if (m_pendingReads[id] > 0)
                m_unloaded.add(id, tensor);
        }
        m_plan.steps.reserve(steps.size());
        for (Step step : steps) {
            m_state.progress.checkCancelled();
            if (step.folded) {
                m_plan.steps.push_back(std::move(step));
                continue;
            }
            if (isSpared(step) || m_unloaded.absorb(step))
                continue;
            if (m_state.options.arithmetic == Arithmetic::SimulatedBF16 && multipliesByWeights(step))
                roundOperands(step);
            add(std::move(step));
        }
        for (const ValueId id : m_plan.outputs)
            m_unloaded.load(id);
    }

private:
    void countReads(const std::vector<ValueId>& ids) {
        for (const ValueId id : ids) {
            if (id != noValue)
                ++m_pendingReads[id];
        }
    }

    /// Whether it is a Transpose that its readers have gone around.
    bool isSpared(const Step& step) const {
        return m_purpose == Purpose::Outputs && step.kernel->op == "Transpose" && step.outputs.size() == 1 &&
               step.outputs[0] != noValue && m_pendingReads[step.outputs[0]] == 0;
    }

    /// Rounds the operands that the bf16 primitives would: those of convolutions, and of products with weights.
    void roundOperands(Step& step) {
        if (!step.kernel->op.starts_with("Conv") && !m_plan.values[step.inputs[1]].isConstant())
            return;
        for (ValueId& operand : std::span(step.inputs).first(2)) {
            const Known& known = m_plan.values[operand];
            // The others wait until their types are known.
            if (known.isRounded || (m_lifetime == Lifetime::Session && !known.isConstant()))
                continue;
            const ValueId rounded = m_plan.values.size();
            m_plan.values.push_back({known.array.type()});
            m_pendingReads.push_back(1);
            add({.node = step.node,
                 .kernel = &bf16Rounding,
                 .inputs = {std::exchange(operand, rounded)},
                 .outputs = {rounded},
                 .origins = step.origins,
                 .operation = "rounding to bf16"});
            m_plan.values[rounded].isRounded = true;
        }
    }

    void add(Step step) {
        bool allTyped = true;
        bool allConstant = true;
        for (const ValueId id : step.inputs) {
            allTyped &= id == noValue || m_plan.values[id].isTyped();
            allConstant &= id == noValue || m_plan.values[id].isConstant();
        }
        const Kernel& kernel = *step.kernel;
        const bool needsOnlyTypes = kernel.op == "Shape" || kernel.op == "Size";
        step.folded = (allConstant || (allTyped && needsOnlyTypes)) && step.bodies.empty() &&
                      kernel.trait != Kernel::Trait::Random && kernel.trait != Kernel::Trait::ReadsCache &&
                      kernel.trait != Kernel::Trait::FillsCache;
        if (step.folded)
            fold(step);
        else if (allTyped && kernel.trait != Kernel::Trait::SizesItself)
            infer(step);
        if (!step.folded || m_purpose == Purpose::Watching)
            return m_plan.steps.push_back(std::move(step));
        for (const ValueId id : step.inputs) {
            if (id != noValue && --m_pendingReads[id] == 0 && m_plan.values[id].isConstant())
                m_plan.values[id].array = {};
        }
    }

    std::vector<Array> inputsOf(const Step& step) const {
        return transformed(step.inputs,
                           [&](const ValueId id) { return id == noValue ? Array() : m_plan.values[id].array; });
    }

    void infer(Step& step) {
        try {
            step.types = inferOutputs(step, inputsOf(step));
        } catch (const Failure&) {
            blame(step);
        }
        for (std::size_t index = 0; index < step.types.size(); ++index) {
            if (step.outputs[index] != noValue)
                m_plan.values[step.outputs[index]] = {step.types[index]};
        }
    }

    void fold(Step& step) {
        std::vector<Array> inputs = inputsOf(step);
        std::vector<Array> outputs(step.outputs.size());
        runStep(step, inputs, outputs, m_state);
        for (std::size_t index = 0; index < outputs.size(); ++index) {
            if (step.outputs[index] != noValue)
                m_plan.values[step.outputs[index]] = {onednn::plain(outputs[index], m_state.memory), m_lifetime};
        }
        step.cache = {};
    }

    Plan& m_plan;
    Lifetime m_lifetime;
    Purpose m_purpose;
    RunState& m_state;
    std::vector<std::size_t> m_pendingReads;
    UnloadedWeights m_unloaded;
};

void noteUses(Plan& plan) {
    std::vector<bool> isUsedLater(plan.values.size());
    for (const ValueId id : plan.outputs)
        isUsedLater[id] = true;
    for (Step& step : plan.steps | std::views::reverse) {
        for (const ValueId id : step.inputs)
            step.lifetimes.push_back(id == noValue ? Lifetime::Session : plan.values[id].lifetime);
        for (const auto* ids : {&step.outputs, &step.inputs}) {
            for (const ValueId id : *ids) {
                if (id != noValue && !isUsedLater[id]) {
                    isUsedLater[id] = true;
                    step.lastUses.push_back(id);
                }
            }
        }
    }
}

/// The weights that are still to be packed, and the most that the values of known size take at one time.
std::uint64_t estimateMemory(const Plan& plan) {
    std::vector<double> sizes(plan.values.size());
    auto weights = static_cast<double>(bytesToPack(plan));
    double live = 0;
    double peak = 0;
    for (const Step& step : plan.steps) {
        if (multipliesByWeights(step) && !step.folded && step.lifetimes[1] != Lifetime::Run &&
            step.ofWeights->packed.empty())
            weights += static_cast<double>(plan.values[step.inputs[1]].array.count()) * sizeof(float);
        for (std::size_t index = 0; index < step.types.size(); ++index) {
            if (step.outputs[index] != noValue)
                live += sizes[step.outputs[index]] = static_cast<double>(step.types[index].byteSize());
        }
        if (step.kernel->trait != Kernel::Trait::View)
            peak = std::max(peak, live);
        for (const ValueId id : step.lastUses)
            live -= sizes[id];
    }
    return static_cast<std::uint64_t>(std::min(weights + peak, 0x1p62));
}

}  // namespace

bool hasLibraryProduct(const Plan& plan) {
    return std::ranges::any_of(plan.steps, [&](const Step& step) {
        return multipliesByWeights(step) && plan.values[step.inputs[1]].isConstant() &&
               plan.values[step.inputs[1]].array.rank() == 2;
    });
}

void dropUnneededSteps(Plan& plan) {
    std::unordered_set<ValueId> needed(plan.outputs.begin(), plan.outputs.end(), 2 * plan.steps.size());
    const auto isNeeded = [&](const Step& step) {
        return step.kernel->trait == Kernel::Trait::FillsCache ||
               std::ranges::any_of(step.outputs, [&](ValueId id) { return id != noValue && needed.contains(id); }) ||
               (step.node && holdsGuard(*step.node));
    };
    removeDeadSteps(plan.steps, needed, isNeeded, [](const Step& step) { return std::span(step.inputs); });
}

Plan foldWeights(const Program& program, const std::vector<std::optional<Known>>& inputs, Purpose purpose,
                 RunState& state) {
    Plan plan{.values = std::vector<Known>(program.names.size()), .inputs = program.inputs, .outputs = program.outputs};
    std::map<ValueId, Tensor> constants = program.constants;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        if (inputs[index]) {
            plan.values[plan.inputs[index]] = *inputs[index];
            constants.erase(plan.inputs[index]);
        }
    }
    const bool fuses = purpose == Purpose::Outputs && state.options.fuse;
    const auto joined = fuses ? joinQuantised(program.steps, constants, plan) : std::nullopt;
    Planner(plan, Lifetime::Session, purpose, state).addAll(joined ? *joined : program.steps, constants);
    return plan;
}

Plan bindShapes(const Plan& folded, const std::vector<Known>& inputs, Purpose purpose, RunState& state) {
    Plan plan{.values = folded.values, .inputs = folded.inputs, .outputs = folded.outputs};
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        if (Known& input = plan.values[plan.inputs[index]]; !input.isConstant())
            input = inputs[index];
    }
    Planner(plan, Lifetime::Plan, purpose, state).addAll(folded.steps);
    if (purpose == Purpose::Outputs && state.options.fuse)
        fuse(plan, !state.isDecoding());
    else if (purpose == Purpose::Outputs)
        dropUnneededSteps(plan);
    noteUses(plan);
    state.memory.checkRoomFor(estimateMemory(plan));
    return plan;
}

std::vector<Array> execute(Plan& plan, const std::vector<Array>& inputs, RunState& state,
                           const StepListener& listener) {
    std::vector<Array> values(plan.values.size());
    for (std::size_t index = 0; index < inputs.size(); ++index)
        values[plan.inputs[index]] = inputs[index];
    const Array absent;
    const auto valueOf = [&](ValueId id) -> const Array& {
        return id == noValue ? absent : plan.values[id].isConstant() ? plan.values[id].array : values[id];
    };
    // These two serve all steps, as a step of decoding is short enough for its allocations to count.
    std::vector<Array> given;
    std::vector<Array> outputs;
    for (std::size_t position = 0; position < plan.steps.size(); ++position) {
        state.progress.checkCancelled();
        Step& step = plan.steps[position];
        given.resize(std::max(given.size(), step.inputs.size()));
        std::ranges::transform(step.inputs, given.begin(), valueOf);
        // Letting go first lets a kernel see that it holds the only share of a buffer.
        for (const ValueId id : step.lastUses)
            values[id] = {};
        outputs.resize(step.outputs.size());
        const std::span<Array> read = std::span(given).first(step.inputs.size());
        if (step.folded)
            std::ranges::transform(step.outputs, outputs.begin(), valueOf);
        else
            runStep(step, read, outputs, state);
        std::ranges::fill(read, absent);
        if (listener && !listener(position, outputs))
            return {};
        for (std::size_t index = 0; index < outputs.size(); ++index) {
            const ValueId id = step.outputs[index];
            if (id != noValue && std::ranges::find(step.lastUses, id) == step.lastUses.end())
                values[id] = std::move(outputs[index]);
        }
        outputs.clear();
    }
    outputs = transformed(plan.outputs, valueOf);
    for (Array& output : outputs)
        output = onednn::plain(output, state.memory);
    return outputs;
}

}  // namespace ember::runtime
