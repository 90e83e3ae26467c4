#include "core/runtime/session.h"

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/platform/file_checks.h"
#include "core/graph/operators.h"
#include "core/runtime/engine/plan.h"
#include "core/runtime/engine/runnable.h"
#include "core/runtime/input_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <list>
#include <utility>

namespace ember::runtime {
namespace {

constexpr std::string_view arithmeticNames[] = {"f32", "bf16", "bf16-simulated"};
constexpr std::size_t mostPlans = 4;
/// So many bytes of idle buffers outlive a change of shapes, which would otherwise fault new pages in.
constexpr std::uint64_t sparedBuffers = 8 << 20;

double medianOf(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

/// Whether any thread has computed with NaN, or made one, since the last call.
bool takeInvalidFlags() {
    std::atomic<bool> raised = false;
    onEveryThread([&] {
        if (std::fetestexcept(FE_INVALID) != 0)
            raised = true;
        std::feclearexcept(FE_INVALID);
    });
    return raised;
}

}  // namespace

std::string_view nameOf(Arithmetic arithmetic) {
    return arithmeticNames[static_cast<std::size_t>(arithmetic)];
}

std::optional<Arithmetic> arithmeticNamed(std::string_view name) {
    const auto* found = std::ranges::find(arithmeticNames, name);
    if (found == std::end(arithmeticNames))
        return std::nullopt;
    return static_cast<Arithmetic>(found - arithmeticNames);
}

bool processorHasBF16() {
    return onednn::hasBF16();
}

struct Session::State {
    std::string file;
    std::shared_ptr<const Graph> graph;
    NodePtr tree;
    SessionOptions options;
    Diagnostics notes;
    std::shared_ptr<Memory> memory;
    std::atomic<std::uint64_t> packedWeightCount = 0;

    std::timed_mutex turn;
    Program program;
    std::vector<bool> givenInputs;  ///< The others count as weights in all that follows.
    std::map<Purpose, Plan> folded;
    std::list<std::pair<std::string, Plan>> plans;  ///< By the types that they are for; the latest is first.

    /// One call's hold on the session.
    struct Run {
        std::unique_lock<std::timed_mutex> lock;
        RunState state;
        const Inputs& given;
        std::vector<Array> inputs;  ///< Absent where an input keeps its default.
    };

    Run begin(const Inputs& inputs, Progress& progress) {
        std::unique_lock lock(turn, std::defer_lock);
        while (!lock.try_lock_for(std::chrono::milliseconds(20)))
            progress.checkCancelled();
        checkInputTypes(*graph, inputs);
        shareThreadsWithLibraries();
        Run run{std::move(lock), {*memory, progress, packedWeightCount, options}, inputs};
        for (const Value& input : graph->inputs) {
            const auto given = inputs.find(input.name);
            run.inputs.push_back(given != inputs.end() ? arrayOf(given->second, progress) : Array());
            if (given != inputs.end() && input.type.element != ElementType::Unknown && !run.inputs.back().legend)
                run.inputs.back().packed = describeArray(input.type.element, {}).packed;
        }
        return run;
    }

    const Plan& foldedFor(Run& run, Purpose purpose) {
        std::vector<bool> given;
        std::vector<std::optional<Known>> inputs;
        for (const Array& input : run.inputs) {
            given.push_back(input.isTensor());
            inputs.push_back(input.isTensor() ? std::optional(Known()) : std::nullopt);
        }
        // An input that is given in place of its default, or no longer is, changes what the weights are.
        if (!folded.empty() && given != givenInputs) {
            program = programOf(graph, tree, options);
            folded.clear();
            plans.clear();
        }
        givenInputs = given;
        if (!folded.contains(purpose)) {
            folded.emplace(purpose, foldWeights(program, inputs, purpose, run.state));
            memory->trim();
        }
        return folded.at(purpose);
    }

    Plan& planFor(Run& run, Purpose purpose) {
        run.state.options.fuse = options.fuse && purpose == Purpose::Outputs;
        std::string key = fmt::format("{} {}", static_cast<int>(purpose), threadCount());
        std::vector<Known> types;
        for (const Array& input : run.inputs) {
            key += input.isTensor() ? fmt::format(", {} {}", idOf(input.elementType()), formatDims(input.dims)) : ",";
            types.push_back({input.type()});
        }
        const auto found = std::ranges::find_if(plans, [&](const auto& each) { return each.first == key; });
        if (found != plans.end()) {
            plans.splice(plans.begin(), plans, found);
        } else {
            if (plans.size() == mostPlans)
                plans.pop_back();
            run.state.progress.begin("Planning the run");
            Plan plan = bindShapes(foldedFor(run, purpose), types, purpose, run.state);
            plans.emplace_front(key, std::move(plan));
            memory->trim(sparedBuffers);
        }
        return plans.front().second;
    }

    /// Reports progress by steps, and makes sure that no file of a weight or an input was rewritten meanwhile.
    std::vector<Array> carryOut(Plan& plan, Run& run, const StepListener& listener = {}) const {
        Progress& progress = run.state.progress;
        progress.begin("Running", plan.steps.size());
        run.state.draws.clear();
        std::vector<Array> outputs =
            execute(plan, run.inputs, run.state, [&](std::size_t position, const std::vector<Array>& given) {
                const bool goesOn = !listener || listener(position, given);
                progress.reach(position + 1);
                return goesOn;
            });
        sharingFileChecks([&] { verifyTensorsOf(*graph); });
        for (const auto& [name, tensor] : run.given)
            tensor.verifyUnchanged();
        return outputs;
    }

    std::vector<NamedTensor> outputsOf(const Inputs& inputs, Progress& progress) {
        Run run = begin(inputs, progress);
        Plan& plan = planFor(run, Purpose::Outputs);
        takeInvalidFlags();
        std::vector<Array> outputs = carryOut(plan, run);
        // A fused ReLU turns NaN into zero, but the processor has noticed it.
        if (run.state.mayHideNan && takeInvalidFlags())
            outputs = carryOut(planFor(run, Purpose::Watching), run);
        std::vector<NamedTensor> named;
        for (std::size_t index = 0; index < outputs.size(); ++index) {
            const std::string& name = graph->outputs[index].name;
            require(outputs[index].isTensor(), fmt::format("the output '{}' is not a tensor", name));
            named.push_back({name, tensorOf(outputs[index])});
        }
        return named;
    }

    void trace(const Inputs& inputs, const ActivationListener& listener, Progress& progress) {
        Run run = begin(inputs, progress);
        Plan& plan = planFor(run, Purpose::Watching);
        carryOut(plan, run, [&](std::size_t position, const std::vector<Array>& outputs) {
            const Step& step = plan.steps[position];
            for (std::size_t index = 0; index < outputs.size(); ++index) {
                const ValueId id = step.outputs[index];
                if (id < program.names.size() && !program.names[id].empty() && outputs[index].isTensor() &&
                    !listener({step.origins[0], program.names[id], tensorOf(onednn::plain(outputs[index], *memory))}))
                    return false;
            }
            return true;
        });
    }

    std::vector<StepProfile> profile(const Inputs& inputs, std::size_t runs, Progress& progress) {
        using Clock = std::chrono::steady_clock;
        Run run = begin(inputs, progress);
        Plan& plan = planFor(run, Purpose::Outputs);
        carryOut(plan, run);
        std::vector<std::vector<double>> seconds(plan.steps.size());
        for (std::size_t count = 0; count < std::max<std::size_t>(runs, 1); ++count) {
            Clock::time_point last = Clock::now();
            carryOut(plan, run, [&](std::size_t position, const std::vector<Array>&) {
                const Clock::time_point before = std::exchange(last, Clock::now());
                seconds[position].push_back(std::chrono::duration<double>(last - before).count());
                return true;
            });
        }
        std::vector<StepProfile> steps;
        for (std::size_t position = 0; position < plan.steps.size(); ++position) {
            const Step& step = plan.steps[position];
            const std::string& implementation = step.cache.implementation;
            steps.push_back({step.origins, step.operation, implementation.empty() ? "built-in" : implementation,
                             medianOf(seconds[position])});
        }
        return steps;
    }
};

Session::Session(const Model& model, const SessionOptions& options) : m_state(std::make_unique<State>()) {
    State& state = *m_state;
    state.file = model.origin.file;
    state.tree = model.tree;
    state.options = options;
    state.memory = std::make_shared<Memory>(options.memoryLimit);
    inFile(state.file, [&] {
        state.graph = std::make_shared<const Graph>(runnableGraphOf(model));
        state.program = programOf(state.graph, state.tree, options);
    });
    if (options.arithmetic == Arithmetic::BF16 && !processorHasBF16()) {
        state.options.arithmetic = Arithmetic::SimulatedBF16;
        state.notes.push_back(noteThat(
            "This processor has no bf16 instructions, so their rounding is simulated, which is slower than f32."));
    }
    if (const std::int64_t opset = state.graph->opsetOf("").value_or(1); opset > newestOpset)
        state.notes.push_back(noteThat(fmt::format(
            "The graph is of opset {}; its operators are run as opset {} defines them.", opset, newestOpset)));
}

Session::~Session() = default;

const Graph& Session::graph() const {
    return *m_state->graph;
}

const SessionOptions& Session::options() const {
    return m_state->options;
}

const Diagnostics& Session::notes() const {
    return m_state->notes;
}

std::uint64_t Session::packedWeightCount() const {
    return m_state->packedWeightCount;
}

void Session::checkInputs(const Inputs& inputs) const {
    inFile(m_state->file, [&] { checkInputTypes(graph(), inputs); });
}

std::vector<NamedTensor> Session::run(const Inputs& inputs, Progress& progress) {
    checkInputs(inputs);
    Result<std::vector<NamedTensor>> outputs =
        attempt([&] { return m_state->outputsOf(inputs, progress); }, m_state->file);
    if (outputs)
        return std::move(*outputs);
    progress.checkCancelled();
    if (const std::string disagreement = disagreementOf(graph(), inputs); !disagreement.empty()) {
        outputs.error().cause = fmt::format("{}, and {}", disagreement, outputs.error().cause);
        outputs.error().remedy = "Give the inputs one size on that axis.";
    }
    fail(outputs.error());
}

void Session::trace(const Inputs& inputs, const ActivationListener& listener, Progress& progress) {
    inFile(m_state->file, [&] { m_state->trace(inputs, listener, progress); });
}

std::optional<Tensor> Session::rearrangedWeight(const std::string& name) const {
    const std::scoped_lock lock(m_state->turn);
    for (const auto& [purpose, plan] : m_state->folded) {
        for (const auto& [id, tensor] : plan.rearranged) {
            if (m_state->program.names[id] == name)
                return tensor;
        }
    }
    return std::nullopt;
}

std::vector<StepProfile> Session::profile(const Inputs& inputs, std::size_t runs, Progress& progress) {
    return inFile(m_state->file, [&] { return m_state->profile(inputs, runs, progress); });
}

}  // namespace ember::runtime
