#pragma once

#include "core/runtime/decoding/key_value_cache.h"
#include "core/runtime/engine/plan.h"

#include <list>

namespace ember::runtime {

/// Runs the step of a graph for decoding on any tokens at any position. Which those are is the Decoder's business.
class Stepper {
public:
    /// The model's graph is the part of that name.
    Stepper(const Model& model, const SessionOptions& options);

    /// Each also gives what those before it do.
    enum class Wanted { State, Logits, Observation };

    struct Request {
        std::span<const std::int64_t> ids;
        Index position = 0;
        Index length = 0;          ///< See decoding::length.
        bool isReplayed = false;   ///< The cache holds these tokens already, and keeps what follows them.
        std::vector<Array> state;  ///< Empty for zeros.
        Wanted wanted = Wanted::Logits;
    };
    struct Outcome {
        std::vector<Array> state;
        Array logits;  ///< Aligned f32.
        Observation observation;
    };

    void prepare(Progress& progress);
    /// Takes the encoder's outputs, and empties the cache.
    void restart(const std::vector<NamedTensor>& encoded, Progress& progress);
    Outcome run(const Request& request, Progress& progress);

    bool hasState() const { return !m_presents.empty(); }
    std::uint64_t cacheBytes() const { return m_cache.bytes(); }

private:
    struct Bound {
        Wanted wanted;
        Index tokens;
        unsigned threads;
        Plan plan;
        bool usesLibrary = hasLibraryProduct(plan);
        bool hasRun = false;
    };

    RunState stateFor(Progress& progress);
    ValueId outputNamed(std::string_view name) const;
    std::vector<Array> inputsFor(const Request& request, Workspace& workspace) const;
    Bound& planFor(const Request& request, const std::vector<Array>& inputs, RunState& state);

    GraphPtr m_graph;
    SessionOptions m_options;
    Program m_program;                ///< Once its weights are folded, only the outputs are left.
    std::vector<ValueId> m_presents;  ///< In the order of the inputs that they become.
    bool m_holdsHalves;
    std::shared_ptr<Memory> m_memory;
    std::atomic<std::uint64_t> m_packedWeightCount = 0;
    KeyValueCache m_cache;
    std::map<std::string, Known> m_encoded;
    std::optional<Plan> m_folded;
    std::list<Bound> m_plans;  ///< The latest is first.
};

/// Whether most of the weights are quantised, so that a cache of f16 adds next to nothing to the error.
bool isQuantised(const Model& model);

}  // namespace ember::runtime
