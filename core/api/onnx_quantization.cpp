#include "core/api/onnx_quantization.h"

#include "core/analysis/diff/difference.h"
#include "core/api/behaviour/behaviour.h"
#include "core/api/behaviour/quiet_progress.h"
#include "core/api/edit_context.h"
#include "core/api/running/inputs.h"
#include "core/api/samples.h"
#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/graph/topology.h"
#include "core/graph/weights/bind_weights.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::api {
namespace {

using runtime::Inputs;
using Outputs = std::vector<runtime::NamedTensor>;
using Weights = std::vector<QuantizableWeight>;

/// Nothing more stays in float once the outputs are off by less than this share.
constexpr double harmlessError = 0.01;
/// The share of the weights' elements that may stay, besides a weight that alone makes most of the error.
constexpr double floatBudget = 0.05;
/// A weight stays only if its share of the error is so many times its share of the elements.
constexpr double leastExcess = 2;
constexpr std::size_t mostLines = 4;

/// The mean over the outputs of their squared relative error, so that those of several weights add up.
double squaredError(const Outputs& expected, const Outputs& actual) {
    double sum = 0;
    Progress unwatched;
    for (std::size_t index = 0; index < expected.size(); ++index) {
        const Tensor& tensor = expected[index].tensor;
        if (tensor.shape() != actual[index].tensor.shape()) {
            sum += 1;
        } else if (tensor.elementCount() > 0) {
            const Difference difference = differenceOf(tensor, actual[index].tensor, {}, unwatched);
            const bool isMeasurable =
                tensor.kind() == Kind::Float && difference.nonFinite == 0 && std::isfinite(difference.relL2);
            sum += isMeasurable ? difference.relL2 * difference.relL2
                                : static_cast<double>(difference.changed) / static_cast<double>(difference.elements);
        }
    }
    return sum / static_cast<double>(std::max<std::size_t>(expected.size(), 1));
}

/// A graph in which every layer is computed from both its float and its quantised weight, and an input picks one of
/// the two. One session then serves every choice, and packs each weight once.
class Switchboard {
public:
    Switchboard(Model quantized, const Weights& weights, Inputs inputs) : m_inputs(std::move(inputs)) {
        Diagnostics ignored;
        const Graph source = bindWeights(quantized, ignored);
        Graph graph = source;
        graph.nodes.clear();
        m_taken = valueNames(source);
        for (std::size_t index = 0; index < weights.size(); ++index) {
            const std::string& name = weights[index].name;
            m_twins[name] = {freeName(name), index};
            graph.nodes.push_back(
                {.op = "Constant", .outputs = {m_twins[name].name}, .attributes = {{"value", weights[index].tensor}}});
            graph.inputs.push_back({m_switches.emplace_back(freeName(name)), typeOf(truth(false))});
        }
        for (const std::size_t position : Topology(source).order)
            add(source.nodes[position], graph.nodes);
        quantized.graph = std::make_shared<const Graph>(std::move(graph));
        m_session.emplace(quantized);
    }

    Outputs run(const std::vector<bool>& isQuantized, Progress& progress) {
        for (std::size_t index = 0; index < m_switches.size(); ++index)
            m_inputs[m_switches[index]] = truth(isQuantized[index]);
        return m_session->run(m_inputs, progress);
    }

    /// How many weights a switch has any effect on. The others are read only inside subgraphs.
    std::size_t switchedCount() const { return m_switched.size(); }

private:
    /// The float form of a weight, or of what only rearranges one.
    struct Twin {
        std::string name;
        std::size_t weight = 0;
    };

    static Tensor truth(bool value) { return tensorOf(DType::Bool, {}, {value ? 1.0 : 0.0}); }

    std::string freeName(std::string name) {
        while (!m_taken.insert(name).second)
            name += '\'';
        return name;
    }

    void add(GraphNode node, std::vector<GraphNode>& nodes) {
        const auto read =
            std::ranges::find_if(node.inputs, [&](const std::string& name) { return m_twins.contains(name); });
        if (read == node.inputs.end() || node.outputs.size() != 1 || !node.subgraphs().empty()) {
            nodes.push_back(std::move(node));
            return;
        }
        const Twin twin = m_twins.at(*read);
        const std::string result = node.outputs.front();
        const std::string exact = freeName(result);
        GraphNode& copy = nodes.emplace_back(node);
        std::ranges::replace(copy.inputs, *read, twin.name);
        copy.outputs = {exact};
        if (isOneOf(node.op, {"Transpose", "Cast", "Identity"})) {
            m_twins[result] = {exact, twin.weight};
            nodes.push_back(std::move(node));
            return;
        }
        const std::string rounded = freeName(result);
        node.outputs = {rounded};
        nodes.push_back(std::move(node));
        nodes.push_back({.op = "Where", .inputs = {m_switches[twin.weight], rounded, exact}, .outputs = {result}});
        m_switched.insert(twin.weight);
    }

    Inputs m_inputs;
    std::set<std::string> m_taken;
    std::map<std::string, Twin> m_twins;
    std::vector<std::string> m_switches;
    std::set<std::size_t> m_switched;
    std::optional<runtime::Session> m_session;
};

Inputs inputsIn(const std::filesystem::path& file, const Model& model, const Graph& graph, Progress& progress) {
    InputRequest request;
    if (hasExtension(file, ".txt") && textInputOf(model) != nullptr) {
        for (std::string& line : linesOf(readBehaviourText(file))) {
            if (!line.empty() && request.texts.size() < mostLines)
                request.texts.push_back({std::move(line)});
        }
    } else {
        for (const Value& input : graph.requiredInputs()) {
            if (!isImplied(input, model))
                request.given.push_back({input.name, file});
        }
    }
    return inFile(file.string(), [&] { return inputsFor(request, graph, model, progress); });
}

/// `errors` are those of each weight alone.
std::vector<bool> chooseQuantized(const Weights& weights, const std::vector<double>& errors) {
    const auto sizeOf = [&](std::size_t index) { return static_cast<double>(weights[index].tensor.elementCount()); };
    std::vector<std::size_t> order(weights.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return errors[index] / sizeOf(index); });
    const double allErrors = std::accumulate(errors.begin(), errors.end(), 0.0);
    double allElements = 0;
    for (const std::size_t index : order)
        allElements += sizeOf(index);
    std::vector<bool> isQuantized(weights.size(), true);
    double left = allErrors;
    double budget = floatBudget;
    for (const std::size_t index : order) {
        const double share = sizeOf(index) / allElements;
        if (left < harmlessError * harmlessError || errors[index] < leastExcess * share * allErrors)
            break;
        if (share > budget && errors[index] < allErrors / 2)
            continue;
        isQuantized[index] = false;
        left -= errors[index];
        budget -= share;
    }
    return isQuantized;
}

Texts weightsToKeep(const Model& model, const Model& quantized, const Weights& weights,
                    const std::filesystem::path& calibrationFile, Diagnostics& notes, Progress& progress) {
    const bool isGiven = !calibrationFile.empty();
    const Sample sample = [&] {
        runtime::Session session(model);
        if (!isGiven)
            return sampleOf(model, session, {}, {}, progress);
        const Inputs inputs = inputsIn(calibrationFile, model, session.graph(), progress);
        return Sample{inputs, session.run(inputs, progress)};
    }();
    Switchboard board(quantized, weights, sample.inputs);
    progress.begin("Measuring each layer", weights.size());
    QuietProgress quiet(progress);
    std::vector<bool> isQuantized(weights.size());
    const Outputs baseline = board.run(isQuantized, *quiet);
    std::vector<double> errors;
    for (std::size_t index = 0; index < weights.size(); ++index) {
        isQuantized[index] = true;
        errors.push_back(squaredError(baseline, board.run(isQuantized, *quiet)));
        isQuantized[index] = false;
        progress.advance(1);
    }

    const auto errorOf = [&](const std::vector<bool>& choice) {
        return std::sqrt(squaredError(sample.outputs, board.run(choice, *quiet)));
    };
    const std::vector<bool> all(weights.size(), true);
    const double errorOfAll = errorOf(all);
    isQuantized = errorOfAll < harmlessError ? all : chooseQuantized(weights, errors);
    double error = isQuantized == all ? errorOfAll : errorOf(isQuantized);
    // The errors of several weights may also cancel.
    if (error >= errorOfAll) {
        isQuantized = all;
        error = errorOfAll;
    }
    Texts kept;
    for (std::size_t index = 0; index < weights.size(); ++index) {
        if (!isQuantized[index])
            kept.push_back(weights[index].name);
    }
    notes.push_back(noteThat(fmt::format("On {} inputs, the outputs are off by {}%.", isGiven ? "the given" : "made-up",
                                         formatNumber(100 * error))));
    if (!kept.empty())
        notes.push_back(noteThat(fmt::format("Kept in float, as that would else be {}%: {}.",
                                             formatNumber(100 * errorOfAll), join(kept, ", "))));
    if (board.switchedCount() < weights.size())
        notes.push_back(noteThat(fmt::format("Quantised without being measured, as only subgraphs read them: {}.",
                                             counted(weights.size() - board.switchedCount(), "weight"))));
    return kept;
}

/// A checkpoint's graph computes in f32 whatever its weights are stored in, so they are quantised from that.
Model widened(Model model) {
    if (!model.origin.format.holds.graph)
        model.tree = mapTensors(model.tree, [](const std::string& /*path*/, const Tensor& tensor) {
            const bool isNarrow = tensor.hasValues() && tensor.kind() == Kind::Float && sizeOf(tensor.dtype()) < 4;
            return isNarrow ? cast(tensor, DType::F32) : tensor;
        });
    return model;
}

}  // namespace

Texts weightsThatHurtMost(const Model& model, const Model& quantized, const Weights& weights, Diagnostics& notes,
                          Progress& progress) {
    const Result<Texts> kept = attempt([&] { return weightsToKeep(model, quantized, weights, {}, notes, progress); });
    progress.checkCancelled();
    if (!kept)
        notes.push_back(warningThat(
            "No layer is kept in float, as the model could not be run to measure them: " + kept.error().cause + "."));
    return kept ? *kept : Texts();
}

Snapshot quantizedOnnx(const Snapshot& model, const OnnxQuantizeRequest& request, Diagnostics& notes,
                       Progress& progress) {
    const std::string type = toLowerAscii(request.type);
    if (type != "int8" && type != "int4")
        fail(ErrorCode::InvalidArgument, fmt::format("a graph cannot be quantised to '{}'", request.type),
             "Choose int8 or int4, or write a GGUF.");
    const Model source = widened(*model);
    const auto keeping = [&](Texts kept) {
        const Edit edit{"graph_quantize",
                        {{"type", type}, {"measure", request.calibrationFile.empty()}, {"keep", std::move(kept)}}};
        return inFile(model->origin.file, [&] { return applyEdit(source, edit, editContext(), progress); });
    };
    Edited edited = keeping({});
    Diagnostics measured;
    if (!request.calibrationFile.empty()) {
        Diagnostics ignored;
        const Weights weights = quantizableWeights(bindWeights(source, ignored, InnerCasts::AsNodes));
        const Texts kept = weightsToKeep(source, *edited.model, weights, request.calibrationFile, measured, progress);
        if (!kept.empty())
            edited = keeping(kept);
    }
    append(notes, edited.notes);
    append(notes, measured);
    return edited.model;
}

}  // namespace ember::api
