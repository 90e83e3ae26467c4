#include "core/api/running/finished_run.h"

#include "core/edit/package_edits.h"
#include "core/graph/topology.h"

#include <chrono>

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

}  // namespace ember::api
