#include "core/runtime/decoding/decoder.h"

#include "core/base/error.h"
#include "core/graph/decoding.h"
#include "core/graph/inference.h"
#include "core/runtime/decoding/graph_parts.h"
#include "core/runtime/decoding/stepper.h"

#include <algorithm>
#include <deque>

namespace ember::runtime {
namespace {

using Ids = std::span<const std::int64_t>;
using Wanted = Stepper::Wanted;

/// A recurrent state cannot be wound back, so a few earlier ones are kept to replay from.
constexpr std::size_t mostCheckpoints = 3;

/// The recurrent state after some tokens.
struct Checkpoint {
    std::size_t length = 0;
    std::vector<Array> state;
};

Model withGraph(Model model, Graph graph) {
    model.graph = std::make_shared<const Graph>(std::move(graph));
    return model;
}

const Graph& graphOf(const Model& model) {
    if (!model.graph)
        fail(ErrorCode::Unsupported, "this model has only weights, and no graph that could be run");
    return *model.graph;
}

}  // namespace

struct Decoder::State {
    std::string file;
    DecoderOptions options;
    std::optional<Session> encoder;
    bool isEncoded = false;
    std::optional<Stepper> stepper;

    std::vector<std::int64_t> tokens;  ///< Those that the cache holds.
    std::vector<Index> lengths;        ///< The `decoding::length` that each of them was computed with.
    Checkpoint latest;                 ///< After all of them.
    std::deque<Checkpoint> checkpoints;
    Array logits;  ///< After all of them; may be absent.

    bool isLong(std::uint64_t length) const { return options.restartsAfter != 0 && length > options.restartsAfter; }

    /// How many of the ids the cache has.
    std::size_t sharedWith(Ids ids) const {
        require(!ids.empty(), "there is no token to start from");
        require(!encoder || isEncoded, "the encoder has not run yet");
        if (tokens.empty() || isLong(lengths.front()) != isLong(ids.size()))
            return 0;
        return std::ranges::mismatch(ids, tokens).in1 - ids.begin();
    }

    /// The latest place up to `length` that a step can start from.
    Checkpoint startFor(std::size_t length) const {
        if (!stepper->hasState())
            return {length};
        Checkpoint best = latest.length <= length ? latest : Checkpoint();
        for (const Checkpoint& each : checkpoints) {
            if (each.length <= length && each.length > best.length)
                best = each;
        }
        return best;
    }

    void keep(const Checkpoint& checkpoint) {
        if (checkpoint.state.empty() || std::ranges::count(checkpoints, checkpoint.length, &Checkpoint::length) > 0)
            return;
        if (checkpoints.size() == mostCheckpoints)
            checkpoints.pop_front();
        checkpoints.push_back(checkpoint);
    }

    void rewindTo(Checkpoint start) {
        logits = {};
        tokens.resize(start.length);
        lengths.resize(start.length);
        std::erase_if(checkpoints, [&](const Checkpoint& each) { return each.length > start.length; });
        latest = std::move(start);
    }

    /// Makes the ids the sequence, of which the cache has the first `shared`. A step counts only once it is done.
    Observation feed(Ids ids, std::size_t shared, Wanted wanted, Progress& progress) {
        stepper->prepare(progress);
        rewindTo(startFor(std::min(shared, ids.size() - 1)));
        const std::size_t first = tokens.size();
        const bool isPrompt = ids.size() - first > 1;
        if (isPrompt) {
            progress.begin("Reading the prompt", ids.size() - first);
            keep(latest);
        }
        // The last token goes alone where it is observed, and where another reply to the prompt needs the state before.
        const std::size_t together = ids.size() - (wanted == Wanted::Observation || stepper->hasState() ? 1 : 0);
        Observation observation;
        while (tokens.size() < ids.size()) {
            const std::size_t position = tokens.size();
            const Ids chunk =
                ids.subspan(position, std::clamp<std::size_t>(together - position, 1, options.chunkLength));
            const bool isLast = position + chunk.size() == ids.size();
            if (isPrompt && isLast)
                keep(latest);
            Stepper::Outcome outcome = stepper->run({.ids = chunk,
                                                     .position = static_cast<Index>(position),
                                                     .length = std::ssize(ids),
                                                     .state = latest.state,
                                                     .wanted = isLast ? wanted : Wanted::State},
                                                    progress);
            tokens.insert(tokens.end(), chunk.begin(), chunk.end());
            lengths.resize(tokens.size(), std::ssize(ids));
            latest = {tokens.size(), std::move(outcome.state)};
            logits = std::move(outcome.logits);
            observation = std::move(outcome.observation);
            if (isPrompt)
                progress.reach(tokens.size() - first);
        }
        return observation;
    }

    /// Computes the token at `position` again, and changes nothing in the cache.
    Observation replay(std::size_t position, Progress& progress) {
        Checkpoint start = startFor(position);
        const auto run = [&](std::size_t count, Wanted wanted) {
            return stepper->run({.ids = Ids(tokens).subspan(start.length, count),
                                 .position = static_cast<Index>(start.length),
                                 .length = lengths[start.length + count - 1],
                                 .isReplayed = true,
                                 .state = start.state,
                                 .wanted = wanted},
                                progress);
        };
        const std::size_t first = start.length;
        if (first < position)
            progress.begin("Reading the text again", position - first);
        while (start.length < position) {
            const std::size_t count = std::min(position - start.length, options.chunkLength);
            std::vector<Array> state = run(count, Wanted::State).state;
            start = {start.length + count, std::move(state)};
            progress.reach(start.length - first);
        }
        keep(start);
        return run(1, Wanted::Observation).observation;
    }
};

Decoder::Decoder(const Model& model, const DecoderOptions& options) : m_state(std::make_unique<State>()) {
    State& state = *m_state;
    state.file = model.origin.file;
    state.options = options;
    state.options.chunkLength = std::max<std::size_t>(options.chunkLength, 1);
    inFile(state.file, [&] {
        GraphParts parts = cutForDecoding(graphOf(model));
        if (!parts.encoder.outputs.empty())
            state.encoder.emplace(withGraph(model, std::move(parts.encoder)), options.session);
        state.stepper.emplace(withGraph(model, std::move(parts.step)), options.session);
    });
}

Decoder::~Decoder() = default;

std::vector<Value> Decoder::encoderInputs() const {
    return m_state->encoder ? m_state->encoder->graph().requiredInputs() : std::vector<Value>();
}

void Decoder::encode(const Inputs& inputs, Progress& progress) {
    State& state = *m_state;
    state.isEncoded = false;
    state.rewindTo({});
    inFile(state.file, [&] {
        require(state.encoder || inputs.empty(), "the model has no encoder to take inputs");
        if (state.encoder)
            state.stepper->restart(state.encoder->run(inputs, progress), progress);
    });
    state.isEncoded = true;
}

std::span<const float> Decoder::logitsAfter(std::span<const std::int64_t> ids, Progress& progress) {
    State& state = *m_state;
    inFile(state.file, [&] {
        const std::size_t shared = state.sharedWith(ids);
        if (shared != ids.size() || shared != state.tokens.size() || !state.logits.isTensor())
            state.feed(ids, shared, Wanted::Logits, progress);
    });
    return {state.logits.floats(), static_cast<std::size_t>(state.logits.count())};
}

Observation Decoder::observe(std::span<const std::int64_t> ids, Progress& progress) {
    State& state = *m_state;
    return inFile(state.file, [&] {
        const std::size_t shared = state.sharedWith(ids);
        return shared == ids.size() ? state.replay(shared - 1, progress)
                                    : state.feed(ids, shared, Wanted::Observation, progress);
    });
}

void Decoder::prepare(Progress& progress) {
    inFile(m_state->file, [&] { m_state->stepper->prepare(progress); });
}

std::uint64_t Decoder::cacheBytes() const {
    std::uint64_t bytes = m_state->stepper->cacheBytes();
    for (const Array& array : m_state->latest.state)
        bytes += array.byteSize() * (1 + m_state->checkpoints.size());
    return bytes;
}

std::uint64_t cacheBytesFor(const Model& model, std::uint64_t tokens) {
    const Graph& graph = graphOf(model);
    Progress unwatched;
    const GraphTypes types = inferTypes(graph, {}, unwatched);
    const bool isHalf = isQuantised(model);
    double bytes = 0;
    for (const GraphNode& node : graph.nodes) {
        const Attributes attributes(node);
        if (!isCachedAttention(node) || attributes.text("mode", decoding::appends) != decoding::appends)
            continue;
        const Index heads = std::max<Index>(attributes.integer("kv_num_heads"), 1);
        const auto sizeAt = [&](std::size_t input) {
            const auto& shape = types.typeOf(node.inputs.at(input)).shape;
            return shape && !shape->empty() ? static_cast<Index>(shape->back().size.value_or(0)) / heads : 0;
        };
        const std::uint64_t pages = tokens / PageLayout::tokens + (tokens % PageLayout::tokens != 0 ? 1 : 0);
        bytes +=
            static_cast<double>(pages) * static_cast<double>(PageLayout{heads, sizeAt(1), sizeAt(2), isHalf}.bytes());
    }
    for (const Value& input : graph.inputs) {
        const std::optional<Shape> shape = fixedShapeOf(infoOf(input.type, {}));
        if (input.name.starts_with(decoding::past) && shape)
            bytes += static_cast<double>(elementCount(*shape)) * sizeof(float) * (1 + mostCheckpoints);
    }
    return static_cast<std::uint64_t>(std::min(bytes, 0x1p62));
}

}  // namespace ember::runtime
