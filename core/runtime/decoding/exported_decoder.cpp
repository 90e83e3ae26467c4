#include "core/runtime/decoding/exported_decoder.h"

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/base/thread_team.h"
#include "core/base/transformed.h"
#include "core/graph/decoding.h"
#include "core/runtime/decoding/exported_graph.h"
#include "core/runtime/decoding/key_value_cache.h"
#include "core/runtime/decoding/shared_shapes.h"
#include "core/runtime/engine/plan.h"
#include "core/runtime/engine/runnable.h"
#include "core/runtime/engine/stored_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ember::runtime {
namespace {

using Ids = std::span<const std::int64_t>;

constexpr std::string_view encodedInput = "encoder_hidden_states";

/// An input that a step's output becomes.
struct Cache {
    std::string present;
    Dims emptyDims;
    std::optional<std::size_t> lengthAxis;  ///< Nothing for a recurrent state.
    bool isOfEncoder = false;               ///< The first step fills it.
};

Cache cacheOf(const Value& input, const Value& present, Index headSize) {
    Cache cache{.present = present.name, .isOfEncoder = input.name.find(".encoder.") != std::string::npos};
    const std::vector<Dimension> shape = input.type.shape.value_or(std::vector<Dimension>());
    bool isClear = !shape.empty();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const bool isBatch = axis == 0 || shape[axis].symbol.starts_with("batch");
        Index size = shape[axis].size ? static_cast<Index>(*shape[axis].size) : isBatch ? 1 : 0;
        if (size == 0 && cache.lengthAxis) {
            size = headSize;
            isClear &= axis + 1 == shape.size() && headSize > 0;
        } else if (size == 0) {
            cache.lengthAxis = axis;
        }
        cache.emptyDims.push_back(size);
    }
    if (!isClear || (!cache.lengthAxis && (input.name.ends_with(".key") || input.name.ends_with(".value"))))
        fail(
            ErrorCode::Unsupported,
            fmt::format("the cache '{}' is {}, where only its batch and its length may be open, and the length must be",
                        input.name, formatType(input.type)),
            "Export the model with a cache that grows, and keep its genai_config.json beside it.");
    return cache;
}

bool has(const std::vector<Value>& values, std::string_view name) {
    return std::ranges::count(values, name, &Value::name) > 0;
}

/// A graph with its weights folded and packed.
class Folded {
public:
    Folded(const Model& model, RunState& state) : graph(model.graph) {
        Program program = programOf(graph, model.tree, state.options);
        m_plan = foldWeights(program, std::vector<std::optional<Known>>(program.inputs.size(), Known()),
                             Purpose::Outputs, state);
        m_names = std::move(program.names);
        withStandingTeam([&] { packWeights(m_plan, state); });
        state.memory.trim();
    }

    /// `usual` is empty, or else describes the inputs with symbols, and is the same in each call.
    std::vector<Array> run(const std::vector<Array>& inputs, const std::vector<ValueInfo>& usual, RunState& state) {
        const bool mayReadWeights = usual.empty() || !m_usual;
        if (!usual.empty() && !m_usual)
            m_usual = withShapesShared(m_plan, *graph, m_names, usual);
        const std::vector<Known> types = transformed(inputs, [](const Array& each) { return Known{each.type()}; });
        Plan bound = bindShapes(usual.empty() ? m_plan : *m_usual, types, Purpose::Outputs, state);
        std::vector<Array> outputs;
        const auto step = [&] { outputs = execute(bound, inputs, state); };
        if (hasLibraryProduct(bound))
            step();
        else
            withStandingTeam(std::cref(step));
        if (mayReadWeights)
            verifyTensorsOf(*graph);
        return outputs;
    }

    const GraphPtr graph;

private:
    Plan m_plan;
    std::vector<std::string> m_names;
    std::optional<Plan> m_usual;
};

}  // namespace

class ExportedDecoder::Feedback {
public:
    /// Where a sequence stands.
    struct Sequence {
        std::vector<std::int64_t> tokens;
        std::map<std::string, Array> pasts;
        Array logits;
    };

    Feedback(const Model& model, const Graph& graph, Index headSize, Progress& progress) : m_inputs(graph.inputs) {
        for (const Value& input : m_inputs) {
            if (const Value* present = presentOf(graph, input.name))
                m_caches[input.name] = cacheOf(input, *present, headSize);
        }
        for (const Value& input : m_inputs) {
            if (!m_caches.contains(input.name))
                checkInput(input);
        }
        RunState state = stateFor(progress);
        m_first.emplace(modelOfStep(model, stepOf(graph, false)), state);
        if (has(m_inputs, branchInput)) {
            Graph later = graph;
            // That branch gives only placeholders for them.
            std::erase_if(later.outputs,
                          [](const Value& each) { return each.name.find(".encoder.") != std::string::npos; });
            m_later.emplace(modelOfStep(model, stepOf(std::move(later), true)), state);
        }
    }

    bool reusesCache() const { return !m_caches.empty(); }

    void restart(const Tensor& encoded, Progress& progress) {
        latest = {};
        m_encoded = arrayOf(encoded, progress);
        require(m_encoded.rank() == 3, "the encoder's output must be [batch, positions, width]");
    }

    /// Starts from what `latest` shares with the ids, and leaves it as it is.
    Sequence after(Ids ids, Progress& progress) {
        require(!ids.empty(), "there is no token to start from");
        if (std::ranges::equal(ids, latest.tokens))
            return latest;
        RunState state = stateFor(progress);
        Workspace workspace(*m_memory, progress);
        Sequence sequence = startFor(ids, workspace);
        while (sequence.tokens.size() < ids.size()) {
            const Ids rest = ids.subspan(sequence.tokens.size());
            const Ids part = m_takesOneToken ? rest.first(1) : rest;
            Folded& step = m_later && !sequence.tokens.empty() ? *m_later : *m_first;
            const std::vector<Array> inputs =
                transformed(m_inputs, [&](const Value& each) { return valueOf(each, sequence, part, workspace); });
            const std::vector<Array> outputs = step.run(
                inputs, part.size() == 1 ? usualFormOf(inputs, std::ssize(sequence.tokens)) : std::vector<ValueInfo>(),
                state);
            for (const auto& [name, cache] : m_caches) {
                const auto output = std::ranges::find(step.graph->outputs, cache.present, &Value::name);
                if (output != step.graph->outputs.end())
                    sequence.pasts[name] = outputs[output - step.graph->outputs.begin()];
            }
            require(outputs[0].rank() == 3 && outputs[0].count() == outputs[0].dims[2],
                    "its logits must be [batch, tokens, vocabulary]");
            sequence.logits = workspace.converted(outputs[0], DType::F32);
            sequence.tokens.insert(sequence.tokens.end(), part.begin(), part.end());
        }
        return sequence;
    }

    Sequence latest;

private:
    void checkInput(const Value& input) {
        const std::vector<Dimension> shape = input.type.shape.value_or(std::vector<Dimension>());
        const std::uint64_t length = shape.empty() ? 0 : shape.back().size.value_or(0);
        if (input.name.starts_with("past") && input.name.find(".encoder.") != std::string::npos)
            fail(ErrorCode::Unsupported, "this graph only continues a reply that another has begun",
                 "Open decoder_model_merged.onnx or decoder_model.onnx.");
        if (!isOneOf(input.name, {decoding::ids, decoding::positions, "attention_mask", "cache_position", branchInput,
                                  "num_logits_to_keep", encodedInput, "encoder_attention_mask"}))
            fail(ErrorCode::Unsupported, fmt::format("the graph has the input '{}', which no prompt gives", input.name),
                 "Run the model instead.");
        if (input.name == decoding::ids && length == 1 && reusesCache())
            m_takesOneToken = true;
        else if (length > 0 && isOneOf(input.name, {decoding::ids, "attention_mask"}))
            fail(ErrorCode::Unsupported, fmt::format("the input '{}' has a fixed length of {}", input.name, length),
                 "Export the model with an open length.");
    }

    RunState stateFor(Progress& progress) {
        shareThreadsWithLibraries();
        return {
            .memory = *m_memory, .progress = progress, .packedWeightCount = m_packedWeightCount, .cache = &m_unused};
    }

    /// `latest`, wound back to before a token that the ids still need. Empty where it cannot be.
    Sequence startFor(Ids ids, Workspace& workspace) const {
        const Index length = std::ssize(latest.tokens);
        const Index shared =
            std::min<Index>(std::ranges::mismatch(ids, latest.tokens).in1 - ids.begin(), std::ssize(ids) - 1);
        // The later branch of a merged decoder was traced with a single token.
        if (shared == 0 || m_caches.empty() || (m_later && shared + 1 < std::ssize(ids)))
            return {};
        Sequence sequence{{ids.begin(), ids.begin() + shared}, latest.pasts};
        for (const auto& [name, cache] : m_caches) {
            if (shared == length || cache.isOfEncoder)
                continue;
            Array& past = sequence.pasts[name];
            if (!cache.lengthAxis || past.rank() != cache.emptyDims.size() || past.dims[*cache.lengthAxis] != length)
                return {};
            past = workspace.sliced(past, *cache.lengthAxis, 0, shared);
        }
        return sequence;
    }

    /// The inputs for one token, with symbols for the lengths of the past and of the encoder's output. Empty where a
    /// cache has another shape, and for a length of 1, which may broadcast.
    std::vector<ValueInfo> usualFormOf(const std::vector<Array>& inputs, Index position) const {
        const Index encoded = m_encoded.isTensor() ? m_encoded.dims[1] : 0;
        if (position < 2 || encoded == 1)
            return {};
        const SymbolicDim past = SymbolicDim::symbol("past");
        const SymbolicDim source = SymbolicDim::symbol("source");
        std::vector<ValueInfo> infos;
        for (std::size_t index = 0; index < inputs.size(); ++index) {
            const std::string& name = m_inputs[index].name;
            SymbolicShape shape(inputs[index].dims.begin(), inputs[index].dims.end());
            if (const auto found = m_caches.find(name); found != m_caches.end()) {
                const Cache& cache = found->second;
                Dims expected = cache.emptyDims;
                if (cache.lengthAxis)
                    expected[*cache.lengthAxis] = cache.isOfEncoder ? encoded : position;
                if (inputs[index].dims != expected)
                    return {};
                if (cache.lengthAxis)
                    shape[*cache.lengthAxis] = cache.isOfEncoder ? source : past;
            } else if (name == encodedInput) {
                shape[1] = source;
            } else if (name.ends_with("attention_mask") && !shape.empty()) {
                shape.back() = name == "attention_mask" ? past + 1 : source;
            }
            infos.push_back(tensorInfo(inputs[index].elementType(), std::move(shape)));
        }
        return infos;
    }

    Array valueOf(const Value& input, const Sequence& sequence, Ids ids, Workspace& workspace) const {
        const DType dtype = describeArray(input.type.element, {}).dtype;
        if (const auto cache = m_caches.find(input.name); cache != m_caches.end())
            return sequence.pasts.contains(input.name) ? sequence.pasts.at(input.name)
                                                       : workspace.zeros(dtype, cache->second.emptyDims);
        require(!input.name.starts_with("encoder") || m_encoded.isTensor(), "the encoder has not run yet");
        if (input.name == encodedInput)
            return workspace.converted(m_encoded, dtype);
        const Index position = std::ssize(sequence.tokens);
        Integers values(ids.begin(), ids.end());
        if (input.name == decoding::positions || input.name == "cache_position")
            std::iota(values.begin(), values.end(), position);
        else if (input.name.ends_with("attention_mask"))
            values.assign(input.name == "attention_mask" ? position + std::ssize(ids) : m_encoded.dims[1], 1);
        else if (input.name != decoding::ids)
            values = {input.name != branchInput || position > 0 ? 1 : 0};
        // Axes before the last repeat the values, as the three of a position in a picture do for text.
        Dims dims;
        for (const Dimension& axis : input.type.shape.value_or(std::vector<Dimension>(2)))
            dims.push_back(static_cast<Index>(axis.size.value_or(1)));
        if (!dims.empty())
            dims.back() = std::ssize(values);
        const Array row = workspace.fromIntegers(values, dims.empty() ? Dims() : Dims{dims.back()});
        return workspace.converted(workspace.expanded(row, dims), dtype);
    }

    std::vector<Value> m_inputs;
    std::map<std::string, Cache> m_caches;
    bool m_takesOneToken = false;
    std::shared_ptr<Memory> m_memory = std::make_shared<Memory>(0);
    std::atomic<std::uint64_t> m_packedWeightCount = 0;
    KeyValueCache m_unused{false};  ///< With it, kernels choose their ways for single tokens.
    std::optional<Folded> m_first;
    std::optional<Folded> m_later;  ///< Of a merged decoder.
    Array m_encoded;
};

ExportedDecoder::ExportedDecoder(const Model& model, const Options& options, Progress& progress)
    : m_file(model.origin.file) {
    if (options.encoder)
        m_encoder.emplace(*options.encoder);
    inFile(m_file, [&] {
        const Graph graph = graphForSteps(model);
        require(isExportedDecoder(model) && has(graph.inputs, encodedInput) == m_encoder.has_value(),
                "it is no decoder of that kind");
        std::optional<Graph> step =
            has(graph.inputs, branchInput) ? std::nullopt : withCacheInPlace(stepOf(graph, true));
        if (step)
            m_inPlace.emplace(modelOfStep(model, std::move(*step))).prepare(progress);
        else
            m_feedback = std::make_unique<Feedback>(model, graph, static_cast<Index>(options.headSize), progress);
    });
}

ExportedDecoder::~ExportedDecoder() = default;

std::vector<Value> ExportedDecoder::encoderInputs() const {
    return m_encoder ? m_encoder->graph().requiredInputs() : std::vector<Value>();
}

void ExportedDecoder::encode(const Inputs& inputs, Progress& progress) {
    require(m_encoder && m_feedback, "the model has no encoder to take inputs");
    const std::vector<NamedTensor> outputs = m_encoder->run(inputs, progress);
    inFile(m_file, [&] {
        require(!outputs.empty(), "its encoder has no output");
        m_feedback->restart(outputs.front().tensor, progress);
    });
}

std::span<const float> ExportedDecoder::logitsAfter(Ids ids, Progress& progress) {
    if (m_inPlace)
        return m_inPlace->logitsAfter(ids, progress);
    m_feedback->latest = inFile(m_file, [&] { return m_feedback->after(ids, progress); });
    const Array& logits = m_feedback->latest.logits;
    return {logits.floats(), static_cast<std::size_t>(logits.count())};
}

Observation ExportedDecoder::observe(Ids ids, Progress& progress) {
    if (m_inPlace)
        return m_inPlace->observe(ids, progress);
    const Array logits = inFile(m_file, [&] { return m_feedback->after(ids, progress).logits; });
    return {.lens = tensorOf(logits.withDims({1, logits.count()}))};
}

bool ExportedDecoder::reusesCache() const {
    return m_inPlace || m_feedback->reusesCache();
}

}  // namespace ember::runtime
