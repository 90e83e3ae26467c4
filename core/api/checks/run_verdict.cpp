#include "core/api/checks/run_verdict.h"

#include "core/api/description.h"
#include "core/api/generating/exported_model.h"
#include "core/base/platform/system.h"
#include "core/base/text.h"
#include "core/graph/inference.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/runtime/decoding/exported_graph.h"
#include "core/runtime/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace ember::api {
namespace {

double leastBytesOf(const ValueType& type) {
    double bytes = type.shape ? bitsOf(type.element) / 8.0 : 0;
    for (const Dimension& axis : type.shape.value_or(std::vector<Dimension>()))
        bytes *= static_cast<double>(axis.size.value_or(1));
    return bytes;
}

std::uint64_t leastMemoryFor(const Graph& graph, const GraphTypes& types) {
    // Walking backwards, a value lives from its last reader to its maker. Rows that are looked up stay in the file.
    std::unordered_set<std::string_view> live;
    for (const Value& output : graph.outputs)
        live.insert(output.name);
    std::unordered_set<std::string_view> weights;
    for (const Initializer& weight : graph.initializers)
        weights.insert(weight.name);
    double held = 0;
    for (const std::string_view name : live)
        held += leastBytesOf(types.typeOf(std::string(name)));
    double peak = held;
    double loaded = 0;
    for (const GraphNode& node : graph.nodes | std::views::reverse) {
        for (const std::string& name : node.outputs)
            held -= live.erase(name) > 0 ? leastBytesOf(types.typeOf(name)) : 0;
        const auto read = [&](const std::string& name) {
            if (live.insert(name).second)
                (weights.contains(name) ? loaded : held) += leastBytesOf(types.typeOf(name));
        };
        std::ranges::for_each(node.inputs | std::views::drop(node.op.starts_with("Gather") ? 1 : 0), read);
        for (const GraphPtr& body : node.subgraphs()) {
            for (const std::string& name : valuesRead(*body)) {
                if (const auto weight = weights.find(name); weight != weights.end() && live.insert(*weight).second)
                    loaded += leastBytesOf(types.typeOf(name));
            }
        }
        peak = std::max(peak, held);
    }
    return static_cast<std::uint64_t>(std::clamp(loaded + peak, 0.0, 0x1p62));
}

RunVerdict verdictOnGraph(const Model& model, Progress& progress) {
    RunVerdict verdict;
    const Result<> outcome = attempt([&] {
        const runtime::Session session(model);
        const Graph& graph = session.graph();
        for (const GraphTensor& weight : tensorsIn(graph)) {
            if (!weight.tensor.hasValues() && weight.tensor.elementCount() > 0 && weight.tensor.typeName() != "string")
                fail(ErrorCode::Unsupported, fmt::format("the values of '{}' cannot be read", weight.name));
        }
        const GraphTypes types = inferTypes(graph, {}, progress);
        const auto fault = std::ranges::find(types.findings, Severity::Error, &Diagnostic::severity);
        if (fault != types.findings.end())
            fail(ErrorCode::InvalidArgument, "its graph has a fault", describeFinding(*fault));
        verdict.memory = leastMemoryFor(graph, types);
        verdict.generates =
            runtime::isExportedDecoder(model) && attempt([&] { exportedEncoderOf(model, progress); }).has_value();
    });
    progress.checkCancelled();
    if (!outcome)
        verdict.refusal = outcome.error();
    return verdict;
}

}  // namespace

std::optional<RunVerdict> runVerdictOf(const Model& model, Progress& progress) {
    RunVerdict verdict;
    if (model.graph) {
        verdict = verdictOnGraph(model, progress);
    } else if (const auto described = attempt([&] { return describe(model, progress); }).value_or(std::nullopt)) {
        verdict = {described->refusal, described->memory ? described->memory->weights : 0, described->generates};
    } else {
        progress.checkCancelled();
        return std::nullopt;
    }
    if (const std::uint64_t available = availableMemory(); !verdict.refusal && verdict.memory > available)
        verdict.refusal = Error{.code = ErrorCode::LimitExceeded,
                                .cause = fmt::format("a run needs at least {} of memory, and {} is available",
                                                     formatBytes(verdict.memory), formatBytes(available))};
    return verdict;
}

}  // namespace ember::api
