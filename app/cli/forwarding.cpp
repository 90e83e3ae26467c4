#include "app/cli/forwarding.h"

#include "app/cli/editing.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"
#include "core/model/layout.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::cli {
namespace {

void printTable(const Match& match) {
    Table table("llll");
    table.add({"in the graph", "shape", "from the checkpoint", "by"});
    for (std::size_t index = 0; index < match.rows.size(); ++index) {
        const MatchRow& row = match.rows[index];
        const ParamEntry& place = match.target.entries()[index];
        table.add({place.path, formatShape(place.tensor().shape()),
                   row.source ? match.source.entries()[*row.source].path : "(nothing)",
                   fmt::format("{}{}{}", nameOf(row.by), row.remark.empty() || !row.source ? "" : "; ", row.remark)});
    }
    for (const std::size_t source : match.unused) {
        const ParamEntry& entry = match.source.entries()[source];
        table.add({"(no place)", formatShape(entry.tensor().shape()), entry.path, ""});
    }
    table.print();
    printLine();
}

}  // namespace

std::vector<OptionSpec> withForwardOptions(std::vector<OptionSpec> options) {
    using enum OptionSpec::Takes;
    options.insert(
        options.end(),
        {{"--sketch", "The forward pass of a Burn checkpoint; by default the sketch beside it", Value, "FILE"},
         {"--weights", "A checkpoint whose tensors take the place of the graph's own", Value, "FILE"},
         {"--pair", "For --weights: fill a weight of the table from this tensor", Values, "WEIGHT=TENSOR"},
         flag("--accept-unmatched", "For --weights: go on where weights are left unmatched"),
         {"--epsilon", "For --weights: of the BatchNorms that the graph has folded into its convolutions", Value,
          "X"}});
    // A command that ports or writes has these already.
    const OptionSpec answers[] = {
        {"--source-layout",
         "For --weights: the checkpoint's layout, if it does not tell",
         Value,
         "NAME",
         {"burn", "pytorch"}},
        {"--norm-first",
         "For --weights: whether transformer layers have norm_first, if the graph does not tell",
         Value,
         "BOOL",
         {"true", "false"}},
        flag("--accept-loss", "Go on even where the result may be wrong, as with unconfirmed guesses")};
    for (const OptionSpec& answer : answers) {
        if (std::ranges::count(options, answer.name, &OptionSpec::name) == 0)
            options.push_back(answer);
    }
    return options;
}

api::ForwardRequest forwardRequestOf(const Invocation& invocation) {
    api::ForwardRequest request{.sketch = invocation.path("--sketch")};
    if (!invocation.has("--weights")) {
        if (invocation.has("--pair") || invocation.has("--accept-unmatched") || invocation.has("--epsilon"))
            fail(ErrorCode::InvalidArgument, "--pair, --epsilon and --accept-unmatched belong to --weights");
        return request;
    }
    const TextPairs pairs = pairsOf(invocation, "--pair");
    request.weights = invocation.source("--weights");
    request.binding = {.pairs = {pairs.begin(), pairs.end()},
                       .acceptsUnmatched = invocation.has("--accept-unmatched"),
                       .acceptsGuesses = invocation.has("--accept-loss"),
                       .layout = layoutNamed(invocation.text("--source-layout"))};
    if (invocation.has("--epsilon"))
        request.binding.epsilon = invocation.number("--epsilon", 0);
    if (invocation.has("--norm-first"))
        request.binding.normFirst = invocation.text("--norm-first") == "true";
    if (!invocation.wantsJson())
        request.onMatch = printTable;
    return request;
}

void printGuesses(const Model& model) {
    for (const Diagnostic& guess : model.guesses)
        printErrorLine("warning: " + guess.text(flagOf));
}

}  // namespace ember::cli
