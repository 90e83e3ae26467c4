#pragma once

#include "core/frontends/torchscript/datum.h"

namespace ember::torchscript {

/// A dtype and a rank to try for an input that nothing describes.
struct Guess {
    DType dtype = DType::F32;
    std::size_t rank = 2;
};

/// What one attempt at lowering takes the inputs to be.
struct Assumptions {
    std::vector<Value> stated;
    const pickle::Object* tracedInputs = nullptr;  ///< The root of traced_inputs.pkl.
    std::map<std::string, Guess> guesses;          ///< Gains an entry for each input that needs one.
    std::map<std::string, std::int64_t> fixedAxes;
};

/// What such an axis usually is; empty where there is no custom.
std::string usualName(DType dtype, std::size_t rank, std::size_t axis);

/// Declares the graph's inputs as the code asks for them.
class Inputs {
public:
    Inputs(Assumptions& assumptions, ScriptGraph& graph) : m_assumptions(assumptions), m_graph(graph) {}

    bool isStated(std::string_view name) const;
    /// A tensor argument of `forward`.
    Datum argument(const std::string& name, std::size_t position);
    /// A dict argument, with the keys that are stated or that the example has.
    void declareDict(std::size_t position);
    Datum entry(const std::string& key);

private:
    const pickle::Object* exampleAt(std::size_t position) const;
    Datum addEntry(const std::string& key, const Value* stated, const pickle::Object* example);
    Datum declare(const std::string& name, const Value* stated, const pickle::Object* example);

    Assumptions& m_assumptions;
    ScriptGraph& m_graph;
    std::set<std::string> m_declared;
    std::map<std::string, Datum> m_entries;
    std::map<std::string, std::optional<std::int64_t>> m_axisExamples;
    std::optional<std::size_t> m_dictPosition;  ///< Among the arguments.
};

}  // namespace ember::torchscript
