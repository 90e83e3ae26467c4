#include "core/api/sketch.h"
#include "app/cli/requests.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace ember::cli {
namespace {

/// With their indentation, and a tab as one column, which is how a mistake counts it.
std::vector<std::string> printableLines(std::string_view text) {
    std::vector<std::string> lines;
    for (std::string_view line : split(text, text.find('\n') != std::string_view::npos ? '\n' : '\r')) {
        std::string& kept = lines.emplace_back(line.ends_with('\r') ? line.substr(0, line.size() - 1) : line);
        std::ranges::replace(kept, '\t', ' ');
    }
    if (!lines.empty() && lines.back().empty())
        lines.pop_back();
    return lines;
}

void printResults(const ForwardPass& pass, const sketch::Compiled& compiled) {
    Table table("rll");
    std::size_t number = 0;
    for (const std::string& line : printableLines(pass.sketch)) {
        const auto result = compiled.results.find(++number);
        table.add({std::to_string(number), result != compiled.results.end() ? result->second : "", line});
        if (compiled.mistake && compiled.mistake->span->line == number) {
            const TextSpan& place = *compiled.mistake->span;
            table.add({"", "", std::string(place.column - 1, ' ') + std::string(place.length, '^')});
        }
    }
    table.print();
}

ExitStatus sketchOrCheck(const Invocation& invocation) {
    const bool checks = invocation.has("--check");
    if (checks && invocation.has("--output"))
        fail(ErrorCode::InvalidArgument, "--check reads a sketch, and writes none", "Leave out --output.");
    const api::SketchReport report =
        api::sketchModel({invocation.source("RECORD"), invocation.path("--check"), invocation.path("--output"),
                          invocation.replace(), forwardRequestOf(invocation)},
                         invocation.progress());
    const auto& [pass, result] = report;
    if (invocation.wantsJson()) {
        printJson(toJson(report, flagOf));
    } else if (checks) {
        printResults(pass, *result.compiled);
        if (result.model)
            printGuesses(*result.model);
        printNotes(result.notes);
    } else if (invocation.has("--output")) {
        printLine(fmt::format("wrote {}, with {} to check", pass.file.string(),
                              counted(result.compiled->guesses.size(), "guess", "guesses")));
    } else {
        for (const std::string& line : printableLines(pass.sketch))
            printLine(line);
    }
    if (result.refusal)
        printErrorLine((checks ? "error: " : "note: The draft needs mending first at ") +
                       result.refusal->message(flagOf));
    return checks && result.refusal ? Differs : Success;
}

}  // namespace

Command sketchCommand() {
    using enum OptionSpec::Takes;
    return {"sketch",
            "Draft the forward pass of a Burn checkpoint, or check a sketch against it",
            {{"RECORD", "The checkpoint"},
             {"--output", "Save the draft; MODEL.sketch beside the checkpoint is found again", Value, "FILE"},
             {"--check", "Show what each line of this sketch gives, or its mistake", Value, "FILE"},
             templateOption(),
             methodOption(),
             settingOption(),
             forceOption()},
            sketchOrCheck};
}

}  // namespace ember::cli
