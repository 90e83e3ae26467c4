#include "core/runtime/decoding/stepper.h"

#include "core/base/parallel.h"
#include "core/base/platform/heap.h"
#include "core/base/thread_team.h"
#include "core/graph/decoding.h"
#include "core/graph/value_info.h"
#include "core/model/tree.h"
#include "core/runtime/decoding/graph_parts.h"
#include "core/runtime/engine/runnable.h"
#include "core/runtime/engine/stored_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ember::runtime {
namespace {

/// For single tokens, for whole chunks, for the end of a prompt, for observing, and some to spare.
constexpr std::size_t mostPlans = 6;

bool isCross(const GraphNode& node) {
    return isCachedAttention(node) && Attributes(node).text("mode") == decoding::crosses;
}

/// Without the axis of the batch.
Tensor stagesOf(const Array& array) {
    require(array.rank() == 3 && array.dims[0] == 1, "the residuals and the lens must be [1, stages, size]");
    return tensorOf(array.withDims({array.dims[1], array.dims[2]}));
}

}  // namespace

bool isQuantised(const Model& model) {
    std::int64_t balance = 0;
    for (const Child& entry : tensorsOf(model.tree)) {
        const Tensor& tensor = *entry.node->tensor;
        const bool isSmall = tensor.encoding() && tensor.storedSize() < 2 * tensor.elementCount();
        balance += static_cast<std::int64_t>(tensor.elementCount()) * (isSmall ? 1 : -1);
    }
    return balance > 0;
}

Stepper::Stepper(const Model& model, const SessionOptions& options)
    : m_graph(std::make_shared<const Graph>(runnableGraphOf(model))), m_options(options),
      m_program(programOf(m_graph, model.tree, options)), m_holdsHalves(isQuantised(model)),
      m_memory(std::make_shared<Memory>(options.memoryLimit)), m_cache(m_holdsHalves) {
    if (options.arithmetic == Arithmetic::BF16 && !processorHasBF16())
        m_options.arithmetic = Arithmetic::SimulatedBF16;
    for (const Value& input : m_graph->inputs) {
        if (!input.name.starts_with(decoding::past))
            continue;
        m_presents.push_back(outputNamed(std::string(decoding::present) + input.name.substr(decoding::past.size())));
        require(m_presents.back() != noValue && fixedShapeOf(infoOf(input.type, {})).has_value(),
                fmt::format("the state '{}' needs a fixed shape, and an output with its next value", input.name));
    }
}

ValueId Stepper::outputNamed(std::string_view name) const {
    const auto found = std::ranges::find(m_graph->outputs, name, &Value::name);
    return found != m_graph->outputs.end() ? m_program.outputs[found - m_graph->outputs.begin()] : noValue;
}

RunState Stepper::stateFor(Progress& progress) {
    shareThreadsWithLibraries();
    return {.memory = *m_memory,
            .progress = progress,
            .packedWeightCount = m_packedWeightCount,
            .options = m_options,
            .cache = &m_cache};
}

void Stepper::prepare(Progress& progress) {
    if (m_folded)
        return;
    RunState state = stateFor(progress);
    Plan folded = foldWeights(m_program, std::vector<std::optional<Known>>(m_program.inputs.size(), Known()),
                              Purpose::Outputs, state);
    withStandingTeam([&] { packWeights(folded, state); });
    m_memory->trim();
    folded.steps.shrink_to_fit();
    m_folded = std::move(folded);
    m_program = {.outputs = std::move(m_program.outputs)};
}

void Stepper::restart(const std::vector<NamedTensor>& encoded, Progress& progress) {
    m_plans.clear();
    m_encoded.clear();
    m_cache = KeyValueCache(m_holdsHalves);
    for (const auto& [name, tensor] : encoded)
        m_encoded[name] = {arrayOf(tensor, progress), Lifetime::Plan};
    Workspace workspace(*m_memory, progress);
    std::set<std::string> needed;
    for (const GraphNode& node : m_graph->nodes) {
        const bool isStored = isCross(node) && node.inputs.size() >= 3 && m_encoded.contains(node.inputs[1]) &&
                              m_encoded.contains(node.inputs[2]);
        if (isStored) {
            const Attributes attributes(node);
            m_cache.store(workspace, attributes.integer("slot", 0), attributes.integer("kv_num_heads"), 0,
                          workspace.converted(m_encoded[node.inputs[1]].array, DType::F32),
                          workspace.converted(m_encoded[node.inputs[2]].array, DType::F32));
        }
        for (std::size_t index = 0; index < node.inputs.size(); ++index) {
            if (!isStored || (index != 1 && index != 2))
                needed.insert(node.inputs[index]);
        }
        for (const GraphPtr& body : node.subgraphs())
            needed.merge(valuesRead(*body));
    }
    // Of the keys and values that the cache now has, the step needs only the types.
    for (auto& [name, known] : m_encoded) {
        if (!needed.contains(name) && outputNamed(name) == noValue)
            known = {known.array.type()};
    }
}

std::vector<Array> Stepper::inputsFor(const Request& request, Workspace& workspace) const {
    const Index count = std::ssize(request.ids);
    std::vector<Array> inputs;
    for (std::size_t states = 0; const Value& input : m_graph->inputs) {
        if (const auto encoded = m_encoded.find(input.name); encoded != m_encoded.end()) {
            inputs.push_back(encoded->second.array);
        } else if (input.name.starts_with(decoding::past)) {
            inputs.push_back(!request.state.empty() ? request.state[states++]
                                                    : workspace.zeros(describeArray(input.type.element, {}).dtype,
                                                                      dimsOf(*fixedShapeOf(infoOf(input.type, {})))));
        } else if (input.name == decoding::length) {
            inputs.push_back(workspace.fromIntegers({&request.length, 1}, {1}));
        } else if (input.name == decoding::positions) {
            Index* positions = inputs.emplace_back(workspace.make(DType::I64, {1, count})).integers();
            std::iota(positions, positions + count, request.position);
        } else {
            inputs.push_back(workspace.fromIntegers(request.ids, {1, count}));
        }
    }
    return inputs;
}

Stepper::Bound& Stepper::planFor(const Request& request, const std::vector<Array>& inputs, RunState& state) {
    const Index tokens = std::ssize(request.ids);
    const auto found = std::ranges::find_if(m_plans, [&](const Bound& each) {
        return each.wanted == request.wanted && each.tokens == tokens && each.threads == threadCount();
    });
    // Loading and a prompt each leave megabytes behind that the next steps have no use for, while the cache grows.
    if (m_plans.empty() || (m_plans.front().tokens > 1 && tokens == 1)) {
        m_memory->trim();
        releaseFreeHeap();
    }
    if (found != m_plans.end()) {
        m_plans.splice(m_plans.begin(), m_plans, found);
        return m_plans.front();
    }
    Plan cut = *m_folded;
    cut.outputs = m_presents;
    if (request.wanted != Wanted::State)
        cut.outputs.push_back(outputNamed(decoding::logits));
    if (request.wanted == Wanted::Observation && outputNamed(decoding::residuals) != noValue &&
        outputNamed(decoding::lens) != noValue)
        cut.outputs.insert(cut.outputs.end(), {outputNamed(decoding::residuals), outputNamed(decoding::lens)});
    dropUnneededSteps(cut);
    std::vector<Known> types;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        const auto encoded = m_encoded.find(m_graph->inputs[index].name);
        types.push_back(encoded != m_encoded.end() ? encoded->second : Known{inputs[index].type()});
    }
    Plan plan = bindShapes(cut, types, Purpose::Outputs, state);
    plan.steps.shrink_to_fit();
    if (m_plans.size() == mostPlans)
        m_plans.pop_back();
    return m_plans.emplace_front(Bound{request.wanted, tokens, threadCount(), std::move(plan)});
}

Stepper::Outcome Stepper::run(const Request& request, Progress& progress) {
    prepare(progress);
    RunState state = stateFor(progress);
    Workspace workspace(*m_memory, progress);
    const std::vector<Array> inputs = inputsFor(request, workspace);
    Bound& bound = planFor(request, inputs, state);
    Outcome outcome;
    m_cache.position = request.position;
    m_cache.holdsTokens = request.isReplayed;
    m_cache.observed = request.wanted == Wanted::Observation ? &outcome.observation.attention : nullptr;
    std::vector<Array> outputs;
    const auto step = [&] { outputs = execute(bound.plan, inputs, state); };
    if (bound.usesLibrary)
        step();
    else
        withStandingTeam(std::cref(step));
    // From then on a plan has copies of all weights, but for embeddings, which see to this themselves.
    if (!bound.hasRun)
        verifyTensorsOf(*m_graph);
    bound.hasRun = true;

    auto output = outputs.begin();
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        const std::string& name = m_graph->inputs[index].name;
        if (!name.starts_with(decoding::past))
            continue;
        if (output->dims != inputs[index].dims || output->dtype != inputs[index].dtype)
            require(false, fmt::format("the state '{}' changes its type", name));
        outcome.state.push_back(*output++);
    }
    if (output != outputs.end()) {
        require(output->rank() == 3 && output->count() == output->dims[2], "the logits must be those of one token");
        outcome.logits = workspace.converted(*output++, DType::F32);
    }
    if (output != outputs.end()) {
        outcome.observation.residuals = stagesOf(output[0]);
        outcome.observation.lens = stagesOf(output[1]);
    }
    return outcome;
}

}  // namespace ember::runtime
