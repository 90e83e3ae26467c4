#include "core/api/convert.h"

#include "core/base/text.h"
#include "core/formats/export.h"
#include "core/formats/registry.h"
#include "core/model/flat_models.h"

namespace ember::api {
namespace {

Child chosenTensor(const Model& model, const std::optional<std::string>& chosen) {
    if (!chosen)
        return onlyTensorOf(model, "a CSV file");
    const std::string& path = *chosen;
    std::vector<std::string> similar;
    for (Child& entry : namedTensors(model)) {
        if (entry.name == path)
            return entry;
        if (entry.name.find(path) != std::string::npos)
            similar.push_back(std::move(entry.name));
    }
    fail({.code = ErrorCode::InvalidArgument,
          .file = model.origin.file,
          .cause = "there is no tensor '" + path + "'",
          .remedy = similar.empty() ? "Inspect the model to see the paths." : "There is " + listSome(similar) + "."});
}

WriteReport writeTensor(const Model& model, const ConvertRequest& request, bool isCsv, Diagnostics losses,
                        Progress& progress) {
    const Destination& destination = request.destination;
    append(losses, model.guesses);
    const Child entry = chosenTensor(model, request.tensor);
    if (!isCsv)
        return writeModel(modelOfOneTensor(entry.name, *entry.node->tensor), destination, std::move(losses), progress);
    if (!destination.options.acceptsLoss)
        refuseHarm(losses);
    append(losses, exportTensor(entry.name, *entry.node->tensor, destination.path, destination.replace, progress,
                                destination.options));
    return WriteReport::of({destination.path}, "csv", std::move(losses));
}

bool holdsGraph(const Destination& destination) {
    const std::string& id = destination.options.format;
    const Format* format = id.empty() ? formatForName(destination.path) : formatWithId(id);
    return format != nullptr && format->info().holds.graph;
}

}  // namespace

WriteReport convert(const ConvertRequest& request, Progress& progress) {
    const Destination& destination = request.destination;
    const PortRequest& port = request.port;
    const bool isCsv = isCsvName(destination.path) && destination.options.format.empty();
    const bool isOneTensor = isCsv || request.tensor;
    const bool writesGraph = holdsGraph(destination);
    const bool hasForwardPass = !request.forward.sketch.empty() || request.forward.weights || writesGraph;
    // A sketch is for the model as it is asked for, and a lone tensor has no framework of its own.
    const bool portsFirst = isOneTensor || (hasForwardPass && (port.to || port.keepsLayout));

    Diagnostics losses;
    Snapshot model = request.model.load(progress);
    if (portsFirst)
        model = inLayoutFor(model, *formatWithId("npy"), port, losses, progress);
    const Forwarded forwarded =
        forward(model, request.forward, writesGraph ? SketchSearch::Beside : SketchSearch::No, progress);
    model = forwarded.model;
    if (!portsFirst) {
        const Format& format = formatFor(*model, destination.path, destination.options);
        refuseUnusedAnswers(port, format);
        model = inLayoutFor(model, format, port, losses, progress);
    }
    append(losses, forwarded.notes);
    return isOneTensor ? writeTensor(*model, request, isCsv, std::move(losses), progress)
                       : writeModel(*model, destination, std::move(losses), progress);
}

void refuseUnusedAnswers(const PortRequest& port, const Format& format) {
    if (!port.to && !port.keepsLayout && !format.info().framework && !(port.modules.empty() && port.variants.empty()))
        fail(ErrorCode::InvalidArgument, "roles and variants of modules belong to a port, and nothing is ported",
             "Name the layout to port to.", Option::Layout);
}

}  // namespace ember::api
