#include "app/cli/command.h"
#include "app/cli/forwarding.h"
#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/frontends/forward_pass.h"

#include <fmt/core.h>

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

Json jsonOf(const ForwardPass& pass, const sketch::Compiled& compiled) {
    Json results = Json::array();
    for (const auto& [line, result] : compiled.results)
        results.push_back(objectOf({{"line", line}, {"result", result}}));
    const std::optional<sketch::Mistake>& mistake = compiled.mistake;
    return objectOf({{"sketch", pass.sketch},
                     {"file", pass.file.empty() ? Json() : Json(pass.file.string())},
                     {"guesses", compiled.guesses},
                     {"results", results},
                     {"unused", mistake ? Json() : Json(compiled.unread)},
                     {"mistake", !mistake ? Json()
                                          : objectOf({{"line", mistake->place.line},
                                                      {"column", mistake->place.column},
                                                      {"cause", mistake->cause},
                                                      {"remedy", mistake->remedy}})}});
}

void printResults(const ForwardPass& pass, const sketch::Compiled& compiled) {
    Table table("rll");
    std::size_t number = 0;
    for (const std::string& line : printableLines(pass.sketch)) {
        const auto result = compiled.results.find(++number);
        table.add({std::to_string(number), result != compiled.results.end() ? result->second : "", line});
        if (compiled.mistake && compiled.mistake->place.line == number) {
            const sketch::Place& place = compiled.mistake->place;
            table.add({"", "", std::string(place.column - 1, ' ') + std::string(place.length, '^')});
        }
    }
    table.print();
}

ExitStatus sketchOrCheck(const Invocation& invocation) {
    const bool checks = invocation.has("--check");
    if (checks && invocation.has("--output"))
        fail(ErrorCode::InvalidArgument, "--check reads a sketch, and writes none", "Leave out --output.");
    const Snapshot model = invocation.open("RECORD");
    const ForwardPass pass =
        checks ? readSketch(invocation.text("--check"))
               : ForwardPass{invocation.text("--output"), sketch::draft(*model, invocation.progress())};
    const Runnable result = withForwardPass(*model, pass, invocation.progress());
    if (invocation.has("--output"))
        writeFileAtomically(pass.file, asBytes(pass.sketch), invocation.replace());

    if (invocation.wantsJson()) {
        printJson(jsonOf(pass, *result.compiled));
    } else if (checks) {
        printResults(pass, *result.compiled);
        if (result.model)
            printGuesses(*result.model);
        for (const std::string& note : result.notes)
            printErrorLine("note: " + note);
    } else if (invocation.has("--output")) {
        printLine(fmt::format("wrote {}, with {} to check", pass.file.string(),
                              counted(result.compiled->guesses.size(), "guess", "guesses")));
    } else {
        for (const std::string& line : printableLines(pass.sketch))
            printLine(line);
    }
    if (result.refusal)
        printErrorLine((checks ? "error: " : "note: The draft needs mending first at ") + result.refusal->message());
    return checks && result.refusal ? Differs : Success;
}

}  // namespace

Command sketchCommand() {
    return {
        "sketch",
        "Draft the forward pass of a Burn checkpoint, or check a sketch against it",
        {{"RECORD", "The checkpoint"},
         {.name = "--output",
          .help = "Save the draft; MODEL.sketch beside the checkpoint is found again",
          .valueName = "FILE"},
         {.name = "--check", .help = "Show what each line of this sketch gives, or its mistake", .valueName = "FILE"},
         templateOption(),
         forceOption()},
        sketchOrCheck};
}

}  // namespace ember::cli
