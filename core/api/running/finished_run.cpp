#include "core/api/running/finished_run.h"

#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/edit/package_edits.h"
#include "core/formats/export.h"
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
    NamedTensors results;
    for (const auto& [name, tensor] : outputs)
        results.emplace_back(name, tensor);
    return caseEdit(kind, {}, {inputs.begin(), inputs.end()}, results, progress);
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
    for (const runtime::NamedTensor& each : tensors) {
        if (names.insert(each.name).second)
            leaves.push_back({each.name, paramNode(each.tensor)});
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
    const Model model{.tree = treeFromDottedNames(std::move(leaves)), .layout = Layout::PyTorch};
    const ExportPlan plan = ExportPlan::make(model, file, {}, progress);
    plan.save(replace, progress);
    append(notes, plan.losses());
    return notes;
}

}  // namespace ember::api
