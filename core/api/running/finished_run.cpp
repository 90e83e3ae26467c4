#include "core/api/running/finished_run.h"

#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/edit/package_edits.h"
#include "core/formats/export.h"
#include "core/formats/registry.h"
#include "core/formats/string_arrays.h"
#include "core/graph/topology.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>

namespace ember::api {

const std::string& FinishedRun::nameOf(std::size_t node) const {
    return labelOf(session->graph().nodes.at(node));
}

Edit FinishedRun::keptAs(std::string_view kind, Progress& progress) const {
    const NamedTensors given(inputs.begin(), inputs.end());
    NamedTensors results;
    for (const auto& [name, tensor] : outputs)
        results.emplace_back(name, tensor);
    const auto hasLegend = [](const auto& each) { return legendOf(each.second) != nullptr; };
    if (std::ranges::any_of(given, hasLegend) || std::ranges::any_of(results, hasLegend))
        fail(ErrorCode::Unsupported, "a run with strings or maps cannot be kept in a package");
    return caseEdit(kind, {}, given, results, progress);
}

FinishedRun runOnce(Forwarded model, std::shared_ptr<runtime::Session> session, runtime::Inputs inputs,
                    Progress& progress) {
    FinishedRun run{std::move(model), std::move(session), std::move(inputs)};
    const auto start = std::chrono::steady_clock::now();
    run.outputs = run.session->run(run.inputs, progress);
    run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return run;
}

std::vector<ActivationSummary> surveyActivations(runtime::Session& session, const runtime::Inputs& inputs,
                                                 Progress& progress) {
    std::vector<ActivationSummary> survey;
    session.trace(
        inputs,
        [&](const runtime::Activation& activation) {
            Progress unwatched;
            const Tensor& tensor = activation.tensor;
            survey.push_back(
                {activation.node, activation.name, tensor.dtype(), tensor.shape(), statisticsOf(tensor, unwatched)});
            return true;
        },
        progress);
    return survey;
}

const ActivationSummary* firstNan(const std::vector<ActivationSummary>& survey) {
    const auto found =
        std::ranges::find_if(survey, [](const ActivationSummary& each) { return each.statistics.nan > 0; });
    return found != survey.end() ? &*found : nullptr;
}

Diagnostics saveTensors(const std::vector<runtime::NamedTensor>& tensors, const std::filesystem::path& file,
                        Replace replace, Progress& progress) {
    Children leaves;
    std::set<std::string> names;
    bool hasStrings = false;
    const auto add = [&](const std::string& name, const Tensor& tensor) {
        if (holdsStrings(tensor) && !hasExtension(file, ".npz") && !hasExtension(file, ".npy"))
            fail({.code = ErrorCode::Unsupported,
                  .file = file.string(),
                  .cause = fmt::format("'{}' has strings, which this format cannot hold", name),
                  .remedy = "Save to a file that ends in .npz."});
        hasStrings |= holdsStrings(tensor);
        if (names.insert(name).second)
            leaves.push_back({name, paramNode(holdsStrings(tensor) ? numpy::asStringArray(tensor) : tensor)});
    };
    for (const auto& [name, tensor] : tensors) {
        const Tensor* keys = keysOf(tensor);
        add(name, keys != nullptr ? valuesOfMaps(tensor) : tensor);
        if (keys != nullptr)
            add(name + "_keys", *keys);
    }
    // PyTorch's exporter starts its names with a slash, which would be an absolute path in an archive.
    std::size_t renamed = 0;
    for (Child& leaf : leaves) {
        if (hasExtension(file, ".npz") && leaf.name.starts_with('/') && !names.contains(leaf.name.substr(1))) {
            leaf.name.erase(0, 1);
            ++renamed;
        }
    }
    Diagnostics notes;
    if (renamed > 0)
        notes.push_back(
            noteThat(fmt::format("In {}, the leading slash is left off {}.", file.string(), counted(renamed, "name"))));
    Model model{.tree = treeFromDottedNames(std::move(leaves)), .layout = Layout::PyTorch};
    // An array without values is copied only within its own format.
    if (hasStrings)
        model.origin.format = formatForName(file)->info();
    const ExportPlan plan = ExportPlan::make(model, file, {}, progress);
    plan.save(replace, progress);
    append(notes, plan.losses());
    return notes;
}

}  // namespace ember::api
