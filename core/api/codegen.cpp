#include "core/api/codegen.h"

#include "core/api/json/values.h"
#include "core/api/running/fitting.h"

namespace ember::api {
namespace {

Json portsJson(const std::vector<codegen::Port>& ports) {
    Json list = Json::array();
    for (const codegen::Port& port : ports)
        list.push_back(
            {{"name", port.name}, {"identifier", port.identifier}, {"kind", nameOf(port.kind)}, {"rank", port.rank}});
    return list;
}

}  // namespace

CodegenReport generateCrate(const CodegenRequest& request, Progress& progress) {
    InputRequest inputs = request.inputs;
    const Forwarded forwarded = forwardFor(request.model, request.forward, inputs, progress);
    const Model& model = *forwarded.model;
    codegen::Source source = generateSource(model, request.target, progress);
    if (request.onSource)
        request.onSource(source, forwarded.notes);
    const CrateOptions options{request.replace, inputsFor(inputs, *source.graph, model, progress), inputs.sizes,
                               request.acceptsLoss};
    const WrittenCrate crate = writeCrate(model, source, request.folder, options, progress);
    return {request.folder, crate.name, std::move(source), crate.hasTest,
            WriteReport::of(crate.files, request.target.isModern() ? "burnpack" : "burn-mpk", crate.losses)};
}

Json toJson(const CodegenReport& report, OptionNames names) {
    Json json = toJson(report.written, names);
    json.update({{"output", report.folder.string()},
                 {"crate", report.crate},
                 {"burn_version", report.source.target.release.text()},
                 {"precision", nameOf(report.source.target.precision)},
                 {"inputs", portsJson(report.source.inputs)},
                 {"outputs", portsJson(report.source.outputs)},
                 {"has_test", report.hasTest},
                 {"obstacles", Json::array()}});
    return json;
}

Json toJson(const std::vector<codegen::Obstacle>& obstacles) {
    Json list = Json::array();
    for (const auto& [node, subject, op, reason] : obstacles)
        list.push_back({{"name", subject}, {"op", node ? Json(op) : Json()}, {"reason", reason}});
    return {{"output", nullptr}, {"obstacles", std::move(list)}};
}

}  // namespace ember::api
