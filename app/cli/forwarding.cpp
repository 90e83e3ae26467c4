#include "app/cli/forwarding.h"

#include "app/cli/editing.h"
#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/base/text.h"

#include <fmt/core.h>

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

std::vector<Option> withForwardOptions(std::vector<Option> options) {
    using enum Option::Takes;
    options.insert(
        options.end(),
        {{"--sketch", "The forward pass of a Burn checkpoint; by default the sketch beside it", Value, "FILE"},
         {"--weights", "A checkpoint whose tensors take the place of the graph's own", Value, "FILE"},
         {"--pair", "For --weights: fill a weight of the table from this tensor", Values, "WEIGHT=TENSOR"},
         flag("--accept-unmatched", "For --weights: go on where weights are left unmatched"),
         {"--epsilon", "For --weights: of the BatchNorms that the graph has folded into its convolutions", Value,
          "X"}});
    // A command that ports or writes has these already.
    const Option answers[] = {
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
    for (const Option& answer : answers) {
        if (std::ranges::count(options, answer.name, &Option::name) == 0)
            options.push_back(answer);
    }
    return options;
}

void printGuesses(const Model& model) {
    for (const Diagnostic& guess : model.guesses)
        printErrorLine(fmt::format("warning: {} {}", guess.message, guess.remedy));
}

Forwarded::Forwarded(const Invocation& invocation, Snapshot model, Search search)
    : m_progress(invocation.progress()), m_checkpoint(model), m_result{model} {
    if (invocation.has("--sketch") && (invocation.has("--weights") || model->graph))
        fail(ErrorCode::InvalidArgument, "--sketch is for a checkpoint that has no graph",
             "Name the checkpoint as the model, and leave out --weights.");
    if (!invocation.has("--weights") &&
        (invocation.has("--pair") || invocation.has("--accept-unmatched") || invocation.has("--epsilon")))
        fail(ErrorCode::InvalidArgument, "--pair, --epsilon and --accept-unmatched belong to --weights");

    std::filesystem::path found;
    if (invocation.has("--weights")) {
        const TextPairs pairs = pairsOf(invocation, "--pair");
        m_checkpoint = invocation.open("--weights");
        // Either file may be the one with the graph.
        if (!model->graph && m_checkpoint->graph)
            std::swap(model, m_checkpoint);
        BindOptions options{.pairs = {pairs.begin(), pairs.end()},
                            .acceptsUnmatched = invocation.has("--accept-unmatched"),
                            .acceptsGuesses = invocation.has("--accept-loss")};
        if (invocation.has("--epsilon"))
            options.epsilon = invocation.number("--epsilon", 0);
        if (invocation.has("--source-layout"))
            options.layout = invocation.text("--source-layout") == "burn" ? Layout::Burn : Layout::PyTorch;
        if (invocation.has("--norm-first"))
            options.normFirst = invocation.text("--norm-first") == "true";
        m_pass = {model->origin.file, {}, model, std::move(options)};
    } else if (invocation.has("--sketch")) {
        m_pass = readSketch(invocation.text("--sketch"));
    } else if (found = sketchBeside(model->origin.file);
               search == Search::Beside && !found.empty() && !model->graph && !sketch::whyNoSketch(*model)) {
        m_pass = readSketch(found);
    } else {
        return;
    }
    m_result = withForwardPass(*m_checkpoint, *m_pass, m_progress);
    if (m_result.binding && !invocation.wantsJson())
        printTable(m_result.binding->match);
    if (!found.empty())
        m_result.notes.insert(m_result.notes.begin(), fmt::format("The forward pass is that of {}.", found.string()));
    m_result.accepted();
}

Diagnostics Forwarded::notesAsLosses() const {
    Diagnostics losses;
    losses.reserve(notes().size());
    for (const std::string& note : notes())
        losses.push_back({Severity::Note, note});
    return losses;
}

const Snapshot& Forwarded::announced() const {
    for (const std::string& note : notes())
        printErrorLine("note: " + note);
    printGuesses(*model());
    return model();
}

Json Forwarded::weightsJson() const {
    if (!m_result.binding)
        return {};
    const Match& match = m_result.binding->match;
    Json rows = Json::array();
    for (std::size_t index = 0; index < match.rows.size(); ++index) {
        const MatchRow& row = match.rows[index];
        rows.push_back(objectOf({{"weight", match.target.entries()[index].path},
                                 {"initializer", m_result.binding->initializers[index]},
                                 {"tensor", row.source ? Json(match.source.entries()[*row.source].path) : Json()},
                                 {"by", row.source ? Json(nameOf(row.by)) : Json()}}));
    }
    for (const std::size_t source : match.unused)
        rows.push_back(objectOf({{"weight", Json()},
                                 {"initializer", Json()},
                                 {"tensor", match.source.entries()[source].path},
                                 {"by", Json()}}));
    return rows;
}

Snapshot Forwarded::likewise(Snapshot other) const {
    return m_pass ? alongside(*m_checkpoint, *m_pass, std::move(other), m_progress) : other;
}

}  // namespace ember::cli
