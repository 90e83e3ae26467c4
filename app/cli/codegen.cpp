#include "app/cli/command.h"
#include "app/cli/exporting.h"
#include "app/cli/forwarding.h"
#include "app/cli/json_values.h"
#include "app/cli/run_inputs.h"
#include "app/cli/terminal.h"
#include "core/codegen/crate.h"

#include <fmt/core.h>

namespace ember::cli {
namespace {

using namespace codegen;

Json portsJson(const std::vector<Port>& ports) {
    Json list = Json::array();
    for (const Port& port : ports)
        list.push_back(
            {{"name", port.name}, {"identifier", port.identifier}, {"kind", nameOf(port.kind)}, {"rank", port.rank}});
    return list;
}

void reportObstacles(const Source& source, const Invocation& invocation) {
    Json list = Json::array();
    for (const auto& [node, subject, op, reason] : source.obstacles) {
        list.push_back({{"name", subject}, {"op", node ? Json(op) : Json()}, {"reason", reason}});
        printErrorLine(fmt::format("cannot generate '{}'{}: {}", subject, node ? " (" + op + ")" : "", reason));
    }
    if (invocation.wantsJson())
        printJson({{"output", nullptr}, {"obstacles", std::move(list)}});
}

ExitStatus generate(const Invocation& invocation) {
    Target target{.precision = precisionNamed(invocation.text("--precision")).value_or(Precision::Full)};
    if (invocation.has("--burn-version"))
        target.release = targetRelease(invocation.text("--burn-version"));
    const Forwarded forwarded(invocation, invocation.open("MODEL"));
    const Snapshot& model = forwarded.model();
    for (const std::string& note : forwarded.notes())
        printErrorLine("note: " + note);
    const Source source = generateSource(*model, target, invocation.progress());
    if (!source.obstacles.empty())
        reportObstacles(source, invocation);

    const std::string folder = invocation.text("FOLDER");
    const CrateOptions options{invocation.replace(), inputsOf(invocation, *source.graph),
                               sizesOf(invocation, *source.graph), invocation.has("--accept-loss")};
    const WrittenCrate crate = writeCrate(*model, source, folder, options, invocation.progress());
    Written written = Written::of(crate.files, target.isModern() ? "burnpack" : "burn-mpk", crate.losses);
    if (!invocation.wantsJson()) {
        written.files = {fmt::format("the crate {} for Burn {} to {}", crate.name, target.release.text(), folder)};
        written.print();
        return Success;
    }
    Json report = written.json();
    report.update({{"output", folder},
                   {"crate", crate.name},
                   {"burn_version", target.release.text()},
                   {"precision", nameOf(target.precision)},
                   {"inputs", portsJson(source.inputs)},
                   {"outputs", portsJson(source.outputs)},
                   {"has_test", crate.hasTest},
                   {"obstacles", Json::array()}});
    printJson(report);
    return Success;
}

}  // namespace

Command codegenCommand() {
    using Takes = Option::Takes;
    std::vector<Option> options{
        {"MODEL", "A model with a graph, or a checkpoint with a sketch"},
        {"FOLDER", "Where the crate goes"},
        {"--burn-version", "0.21, which is the default, or 0.14", Takes::Value, "X.Y"},
        {"--precision", "Of the weights; the default is full", Takes::Value, "NAME", {"half", "full", "double"}},
        forceOption(),
        acceptLossOption()};
    std::ranges::copy(inputOptions(), std::back_inserter(options));
    return {"codegen",
            "Write a model's graph as a Rust crate for Burn, with a test on the given inputs or on random ones",
            withForwardOptions(options), generate};
}

}  // namespace ember::cli
