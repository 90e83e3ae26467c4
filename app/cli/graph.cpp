#include "app/cli/command.h"
#include "app/cli/forwarding.h"
#include "app/cli/json_values.h"
#include "app/cli/symbols.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/diagram/export.h"

#include <fmt/core.h>

#include <chrono>
#include <cmath>

namespace ember::cli {
namespace {

using namespace diagram;

OutlinePtr outlineFor(const Invocation& invocation) {
    const Forwarded forwarded(invocation, invocation.open("MODEL"));
    const Snapshot& model = forwarded.announced();
    const GraphPtr graph = forwarded.hasPass() ? model->graph : graphToDraw(*model);
    const SymbolSizes sizes = symbolSizesOf(invocation, *model);
    Progress& progress = invocation.progress();
    if (!invocation.has("--against"))
        return outlineOf(graph, sizes, progress);
    const Snapshot before = forwarded.likewise(invocation.open("--against"));
    graphToDraw(*before);  // fails without one
    return outlineOfChanges(*before->graph, *model->graph, *diffModels(*before, *model, {}, progress).nodes, sizes,
                            progress);
}

Folding foldingFor(const Invocation& invocation, const OutlinePtr& outline) {
    const std::string blocks = invocation.text("--blocks");
    Folding folding = blocks == "open"     ? Folding::allOpen(outline)
                      : blocks == "closed" ? Folding::allClosed(outline)
                                           : Folding::overview(outline);
    for (const auto& [option, path] : invocation.given()) {
        if (option != "--open")
            continue;
        const Index item = outline->itemAtPath(path);
        if (item == noIndex)
            fail(ErrorCode::InvalidArgument, fmt::format("the graph has no module or weight '{}'", path),
                 "Give a dotted path, such as encoder.layer.0.attention.");
        folding.reveal(item);
        folding.setOpen(item, true);
    }
    return folding;
}

ExitStatus drawGraph(const Invocation& invocation) {
    const std::string file = invocation.text("--output");
    if (file.empty())
        fail(ErrorCode::InvalidArgument, "graph needs a file to write", "Add --output FILE.svg or --output FILE.png.");
    checkPictureName(file);
    const OutlinePtr outline = outlineFor(invocation);
    const auto start = std::chrono::steady_clock::now();
    const ScenePtr scene = layOut(foldingFor(invocation, outline), invocation.progress());
    const std::chrono::duration<double, std::milli> layoutTime = std::chrono::steady_clock::now() - start;
    savePicture(*scene, {}, Palette::of(invocation.text("--theme") == "dark"), file, invocation.replace(),
                invocation.progress());

    Json findings = Json::array();
    for (const GraphFinding& finding : outline->types.findings) {
        const char* severity = finding.isError ? "error" : "warning";
        findings.push_back({{"severity", severity}, {"path", finding.subject}, {"message", finding.message}});
        if (!invocation.wantsJson())
            printLine(fmt::format("{}: {}: {}", severity, finding.subject, finding.message));
    }
    if (invocation.wantsJson())
        printJson({{"output", file},
                   {"nodes", outline->graph->nodes.size()},
                   {"boxes", scene->boxes.size() - 1},
                   {"crossings", scene->crossings},
                   {"layout_ms", layoutTime.count()},
                   {"width", std::lround(std::ceil(scene->bounds().width))},
                   {"height", std::lround(std::ceil(scene->bounds().height))},
                   {"findings", std::move(findings)}});
    else
        printLine(fmt::format("wrote {}: {} in {}", file, counted(outline->graph->nodes.size(), "node"),
                              counted(scene->boxes.size() - 1, "box", "boxes")));
    return Success;
}

}  // namespace

Command graphCommand() {
    using Takes = Option::Takes;
    return {"graph", "Draw a model's graph as SVG or PNG",
            withForwardOptions(
                {{"MODEL", "A model with a graph, or a Burn checkpoint with a sketch"},
                 {"--output", "The picture to write; it ends in .svg or .png", Takes::Value, "FILE"},
                 {"--blocks",
                  "Which blocks are open; by default the main ones",
                  Takes::Value,
                  "HOW",
                  {"auto", "open", "closed"}},
                 {"--open", "Also open this module, or those around this weight", Takes::Values, "PATH"},
                 symbolOption(),
                 {"--against", "Mark what was added, removed and changed since this model", Takes::Value, "FILE"},
                 {"--theme", "The colours", Takes::Value, "NAME", {"light", "dark"}},
                 templateOption(),
                 forceOption()}),
            drawGraph};
}

}  // namespace ember::cli
