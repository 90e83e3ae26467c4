#include "core/api/graph.h"
#include "app/cli/forwarding.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace ember::cli {
namespace {

ExitStatus drawGraph(const Invocation& invocation) {
    using Blocks = api::GraphRequest::Blocks;
    const std::string file = invocation.text("--output");
    if (file.empty())
        fail(ErrorCode::InvalidArgument, "graph needs a file to write", "Add --output FILE.svg or --output FILE.png.");
    const std::string blocks = invocation.text("--blocks");
    api::GraphRequest request{.model = invocation.source("MODEL"),
                              .forward = forwardRequestOf(invocation),
                              .sizes = invocation.sizes("--symbol"),
                              .openBlocks = blocks == "open"     ? Blocks::All
                                            : blocks == "closed" ? Blocks::None
                                                                 : Blocks::Main,
                              .openPaths = invocation.texts("--open"),
                              .isDark = invocation.text("--theme") == "dark",
                              .file = file,
                              .replace = invocation.replace()};
    if (invocation.has("--against"))
        request.against = invocation.source("--against");
    const api::GraphReport report = api::drawGraph(request, invocation.progress());
    printNotes(report.drawn.notes);
    printGuesses(*report.drawn.model);
    if (invocation.wantsJson()) {
        printJson(toJson(report, flagOf));
        return Success;
    }
    for (const Diagnostic& finding : report.outline->types.findings)
        printLine(fmt::format("{}: {}: {}", nameOf(finding.severity), finding.path, finding.text(flagOf)));
    printLine(fmt::format("wrote {}: {} in {}", file, counted(report.outline->graph->nodes.size(), "node"),
                          counted(report.scene->boxes.size() - 1, "box", "boxes")));
    return Success;
}

}  // namespace

Command graphCommand() {
    using Takes = OptionSpec::Takes;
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
