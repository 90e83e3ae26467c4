#include "core/runtime/engine/plan.h"

#include "core/base/error.h"
#include "core/base/progress.h"
#include "core/runtime/fusion/fusion.h"
#include "core/runtime/kernels/kernels.h"
#include "core/runtime/onednn/primitive.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace ember::runtime {
namespace {

bool multipliesByWeights(const Step& step) {
    const std::string_view op = step.kernel->op;
    return (op == "Conv" || op == "ConvTranspose" || op == "Gemm" || op == "MatMul") && step.inputs.size() > 1 &&
           step.inputs[0] != noValue && step.inputs[1] != noValue;
}

class Planner {
public:
    Planner(const Program& program, Purpose purpose, RunState& state)
        : m_program(program), m_purpose(purpose), m_state(state) {
        m_plan.values.resize(program.names.size());
        m_plan.inputs = program.inputs;
        m_plan.outputs = program.outputs;
        m_pendingReads.resize(program.names.size());
        for (const Step& step : program.steps)
            countReads(step.inputs);
        countReads(program.outputs);
    }

    Plan make(const std::vector<std::optional<Known>>& inputs) {
        std::map<ValueId, Tensor> constants = m_program.constants;
        for (std::size_t index = 0; index < inputs.size(); ++index) {
            if (inputs[index]) {
                m_plan.values[m_plan.inputs[index]] = *inputs[index];
                constants.erase(m_plan.inputs[index]);
            }
        }
        for (const auto& [id, tensor] : constants) {
            if (m_pendingReads[id] > 0)
                m_plan.values[id] = {arrayOf(tensor, m_state.progress), true};
        }
        for (Step step : m_program.steps) {
            m_state.progress.checkCancelled();
            if (m_state.options.arithmetic == Arithmetic::SimulatedBF16 && multipliesByWeights(step))
                roundOperands(step);
            add(std::move(step));
        }
        if (m_purpose == Purpose::Outputs)
            dropUnneededSteps(m_plan);
        if (m_purpose == Purpose::Outputs && m_state.options.fuse)
            fuse(m_plan);
        noteUses();
        return std::move(m_plan);
    }

private:
    void countReads(const std::vector<ValueId>& ids) {
        for (const ValueId id : ids) {
            if (id != noValue)
                ++m_pendingReads[id];
        }
    }

    /// Rounds the operands that the bf16 primitives would: those of convolutions, and of products with weights.
    void roundOperands(Step& step) {
        const Known& weights = m_plan.values[step.inputs[1]];
        if (!step.kernel->op.starts_with("Conv") && !weights.isConstant)
            return;
        for (ValueId& operand : std::span(step.inputs).first(2)) {
            const ValueId rounded = m_plan.values.size();
            m_plan.values.push_back({m_plan.values[operand].array});
            m_plan.values.back().array.owner = nullptr;
            m_plan.values.back().array.data = nullptr;
            m_pendingReads.push_back(1);
            add({.node = step.node,
                 .kernel = &bf16Rounding,
                 .inputs = {std::exchange(operand, rounded)},
                 .outputs = {rounded},
                 .origins = step.origins,
                 .operation = "rounding to bf16"});
        }
    }

    void add(Step step) {
        std::vector<Array> inputs;
        bool allTyped = true;
        bool allConstant = true;
        for (const ValueId id : step.inputs) {
            inputs.push_back(id == noValue ? Array() : m_plan.values[id].array);
            allTyped &= id == noValue || m_plan.values[id].isTyped();
            allConstant &= id == noValue || m_plan.values[id].isConstant;
        }
        const Kernel& kernel = *step.kernel;
        const bool needsOnlyTypes = kernel.op == "Shape" || kernel.op == "Size";
        step.folded = (allConstant || (allTyped && needsOnlyTypes)) && step.bodies.empty() &&
                      kernel.trait != Kernel::Trait::Random;
        try {
            if (allTyped && !step.folded && kernel.trait != Kernel::Trait::SizesItself)
                step.types = inferOutputs(step, inputs);
        } catch (const Failure&) {
            blame(step);
        }
        const std::vector<Array> outputs = step.folded ? runStep(step, std::move(inputs), m_state) : step.types;
        for (std::size_t index = 0; index < outputs.size(); ++index) {
            if (step.outputs[index] != noValue)
                m_plan.values[step.outputs[index]] = {onednn::plain(outputs[index], m_state.memory), step.folded};
        }
        step.cache = {};
        if (!step.folded || m_purpose == Purpose::Watching)
            return m_plan.steps.push_back(std::move(step));
        for (const ValueId id : step.inputs) {
            if (id != noValue && --m_pendingReads[id] == 0 && m_plan.values[id].isConstant)
                m_plan.values[id].array = {};
        }
    }

    void noteUses() {
        std::vector<bool> isUsedLater(m_plan.values.size());
        for (const ValueId id : m_plan.outputs)
            isUsedLater[id] = true;
        for (Step& step : m_plan.steps | std::views::reverse) {
            for (const ValueId id : step.inputs)
                step.constantInputs.push_back(id == noValue || m_plan.values[id].isConstant);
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

    const Program& m_program;
    Purpose m_purpose;
    RunState& m_state;
    Plan m_plan;
    std::vector<std::size_t> m_pendingReads;
};

/// The weights that will be reordered, and the most that the values of known size take at one time.
std::uint64_t estimateMemory(const Plan& plan) {
    std::vector<double> sizes(plan.values.size());
    double weights = 0;
    double live = 0;
    double peak = 0;
    for (const Step& step : plan.steps) {
        if (multipliesByWeights(step) && step.constantInputs[1] && !step.folded)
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

void dropUnneededSteps(Plan& plan) {
    std::set<ValueId> needed(plan.outputs.begin(), plan.outputs.end());
    std::vector<Step> kept;
    for (std::size_t position = plan.steps.size(); position-- > 0;) {
        Step& step = plan.steps[position];
        if (std::ranges::none_of(step.outputs, [&](ValueId id) { return id != noValue && needed.contains(id); }))
            continue;
        needed.insert(step.inputs.begin(), step.inputs.end());
        kept.push_back(std::move(step));
    }
    plan.steps.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

Plan makePlan(const Program& program, const std::vector<std::optional<Known>>& inputs, Purpose purpose,
              RunState& state) {
    Plan plan = Planner(program, purpose, state).make(inputs);
    state.memory.checkRoomFor(estimateMemory(plan));
    return plan;
}

std::vector<Array> execute(Plan& plan, const std::vector<Array>& inputs, RunState& state,
                           const StepListener& listener) {
    std::vector<Array> values(plan.values.size());
    for (std::size_t index = 0; index < inputs.size(); ++index)
        values[plan.inputs[index]] = inputs[index];
    const auto valuesOf = [&](const std::vector<ValueId>& ids) {
        std::vector<Array> arrays;
        arrays.reserve(ids.size());
        for (const ValueId id : ids)
            arrays.push_back(id == noValue ? Array() : plan.values[id].isConstant ? plan.values[id].array : values[id]);
        return arrays;
    };
    for (std::size_t position = 0; position < plan.steps.size(); ++position) {
        state.progress.checkCancelled();
        Step& step = plan.steps[position];
        std::vector<Array> given = valuesOf(step.inputs);
        // Letting go first lets a kernel see that it holds the only share of a buffer.
        for (const ValueId id : step.lastUses)
            values[id] = {};
        std::vector<Array> outputs = step.folded ? valuesOf(step.outputs) : runStep(step, std::move(given), state);
        if (listener && !listener(position, outputs))
            return {};
        for (std::size_t index = 0; index < outputs.size(); ++index) {
            const ValueId id = step.outputs[index];
            if (id != noValue && std::ranges::find(step.lastUses, id) == step.lastUses.end())
                values[id] = std::move(outputs[index]);
        }
    }
    std::vector<Array> outputs = valuesOf(plan.outputs);
    for (Array& output : outputs)
        output = onednn::plain(output, state.memory);
    return outputs;
}

}  // namespace ember::runtime
