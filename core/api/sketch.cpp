#include "core/api/sketch.h"

#include "core/api/json/values.h"

namespace ember::api {

SketchReport sketchModel(const SketchRequest& request, Progress& progress) {
    const Snapshot model = request.checkpoint.load(progress);
    const bool drafts = request.sketch.empty();
    SketchReport report{drafts ? ForwardPass{request.draftFile, sketch::draft(*model, progress)}
                               : readSketch(request.sketch)};
    report.result = withForwardPass(*model, report.pass, progress);
    if (drafts && !request.draftFile.empty())
        writeFileAtomically(request.draftFile, asBytes(report.pass.sketch), request.replace);
    return report;
}

Json toJson(const SketchReport& report, OptionNames names) {
    const ForwardPass& pass = report.pass;
    const sketch::Compiled& compiled = *report.result.compiled;
    Json results = Json::array();
    for (const auto& [line, result] : compiled.results)
        results.push_back(objectOf({{"line", line}, {"result", result}}));
    const std::optional<Error>& mistake = compiled.mistake;
    return objectOf({{"sketch", pass.sketch},
                     {"file", textOrNull(pass.file.string())},
                     {"guesses", compiled.guesses},
                     {"results", results},
                     {"unused", mistake ? Json() : Json(compiled.unread)},
                     {"mistake", !mistake ? Json()
                                          : objectOf({{"line", mistake->span->line},
                                                      {"column", mistake->span->column},
                                                      {"cause", mistake->cause},
                                                      {"remedy", mistake->advice(names)}})}});
}

}  // namespace ember::api
