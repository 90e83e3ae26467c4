#include "app/cli/forwarding.h"
#include "app/cli/run_inputs.h"
#include "app/cli/run_output.h"
#include "app/cli/terminal.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

namespace ember::cli {
namespace {

runtime::Arithmetic arithmeticOf(const Invocation& invocation, std::string_view option) {
    return runtime::arithmeticNamed(invocation.text(option)).value_or(runtime::Arithmetic::F32);
}

api::RunRequest runRequestOf(const Invocation& invocation) {
    const double memoryLimit = std::min(invocation.number("--memory-limit", 0), 0x1p40) * (1 << 20);
    api::RunRequest request{.model = invocation.source("MODEL"),
                            .forward = forwardRequestOf(invocation),
                            .options = {.arithmetic = arithmeticOf(invocation, "--arithmetic"),
                                        .fuse = !invocation.has("--no-fuse"),
                                        .seed = invocation.wholeNumber("--seed", 0),
                                        .memoryLimit = static_cast<std::uint64_t>(memoryLimit)},
                            .inputs = inputRequestOf(invocation),
                            .outputsFile = invocation.path("--output"),
                            .activationsFile = invocation.path("--activations"),
                            .replace = invocation.replace(),
                            .labelsFile = invocation.path("--labels"),
                            .withProfile = invocation.has("--profile"),
                            .withRanges = invocation.has("--ranges")};
    request.topCount = invocation.wholeNumber("--top", request.topCount);
    if (invocation.has("--bench"))
        request.timedRuns = invocation.wholeNumber("--bench", 1);
    if (invocation.has("--against") || invocation.has("--against-arithmetic"))
        request.comparison = {
            invocation.has("--against") ? std::optional(invocation.source("--against")) : std::nullopt,
            arithmeticOf(invocation, "--against-arithmetic"), invocation.tolerance(api::defaultRunTolerance)};
    return request;
}

ExitStatus runModel(const Invocation& invocation) {
    const api::RunReport report = api::run(runRequestOf(invocation), invocation.progress());
    if (invocation.wantsJson()) {
        printJson(toJson(report, flagOf));
    } else {
        Diagnostics notes = report.notes;
        std::erase_if(notes, [](const Diagnostic& note) { return note.severity == Severity::Error; });
        printNotes(notes);
        printRun(report);
        printGuesses(*report.run.model);
    }
    return report.agrees() ? Success : Differs;
}

ExitStatus runExample(const Invocation& invocation) {
    constexpr std::array understood{"MODEL",     "--example", "--output", "--force", "--json",
                                    "--threads", "--links",   "--atol",   "--rtol"};
    for (const Invocation::Given& given : invocation.given()) {
        if (std::ranges::count(understood, given.name) == 0)
            fail(ErrorCode::InvalidArgument, given.name + " does not go with --example",
                 "Unpack the example's inputs, and give them with --input.");
    }
    const api::ExampleReport report = api::runExample({invocation.source("MODEL"), invocation.text("--example"),
                                                       invocation.tolerance(api::defaultTestTolerance),
                                                       invocation.path("--output"), invocation.replace()},
                                                      invocation.progress());
    printNotes(report.notes);
    if (invocation.wantsJson())
        printJson(toJson(report, flagOf));
    else
        printExample(report.result);
    return Success;
}

}  // namespace

Command runCommand() {
    using Takes = OptionSpec::Takes;
    const std::vector<std::string> arithmetics{"f32", "bf16", "bf16-simulated"};
    std::vector<OptionSpec> options = inputOptions();
    options.insert(options.begin(), {"MODEL", "A model with a graph, or a Burn checkpoint with a sketch"});
    options.insert(
        options.end(),
        {{"--output", "Save the outputs, each under its name", Takes::Value, "FILE.npz"},
         {"--activations", "Save the value that every node gives", Takes::Value, "FILE.npz"},
         {"--top", "How many of the highest scores to list; the default is 5", Takes::Value, "N"},
         {"--labels", "The names of the classes: one a line, or JSON", Takes::Value, "FILE"},
         {"--bench", "Time this many warm runs", Takes::Value, "N"},
         flag("--profile", "List each step with its time and its implementation"),
         flag("--ranges", "List the range of every value, and where NaN first appears"),
         {"--against", "Compare every value with another model's or epoch's, or with saved activations", Takes::Value,
          "FILE"},
         {"--against-arithmetic", "Compare with a run in this arithmetic", Takes::Value, "NAME", arithmetics},
         {"--atol", "The error that a comparison allows; the default is 1e-4", Takes::Value, "X"},
         {"--rtol", "The same as a share of a value's largest magnitude; the default is 1e-3", Takes::Value, "X"},
         {"--arithmetic", "Of convolutions and products with weights; the default is f32", Takes::Value, "NAME",
          arithmetics},
         flag("--no-fuse", "Run every node by itself"),
         {"--memory-limit", "Refuse a run that needs more; the default is what is available", Takes::Value, "MIB"},
         {"--example", "Run a package's example, and show its result beside the packaged one", Takes::Value, "NAME"},
         linksOption(),
         templateOption(),
         forceOption()});
    return {"run", "Run a model's graph on the CPU, and look inside the run", withForwardOptions(options),
            [](const Invocation& invocation) {
                return invocation.has("--example") ? runExample(invocation) : runModel(invocation);
            }};
}

}  // namespace ember::cli
