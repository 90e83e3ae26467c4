#include "app/cli/editing.h"
#include "app/cli/exporting.h"
#include "core/edit/recipe.h"
#include "core/model/layout.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember::cli {
namespace {

Edit matchEditOf(const Invocation& invocation) {
    Edit edit{"match_target", {{"target", invocation.text("--match")}}};
    if (invocation.has("--pair"))
        edit.arguments["pairs"] = pairsOf(invocation, "--pair");
    if (invocation.has("--module") && !invocation.has("--layout"))
        edit.arguments["modules"] = pairsOf(invocation, "--module");
    if (invocation.has("--norm-first"))
        edit.arguments["norm_first"] = invocation.text("--norm-first");
    if (invocation.has("--keep-unfilled"))
        edit.arguments["keep_unfilled"] = true;
    return edit;
}

std::vector<Edit> stepsOf(const Invocation::Given& given, const Invocation& invocation) {
    if (given.name == "--rename" || given.name == "--cast") {
        const auto [pattern, to] = pairOf(given);
        return {{given.name == "--cast" ? "cast" : "rename_matching", {{"match", pattern}, {"to", to}}}};
    }
    if (given.name == "--drop")
        return {{"delete", {{"match", given.value}}}};
    if (given.name == "--extract")
        return {{"extract", {{"path", given.value}}}};
    if (given.name == "--layout" && given.value != "keep")
        return {portEditOf(invocation)};
    if (given.name == "--match")
        return {matchEditOf(invocation)};
    return given.name == "--recipe" ? orThrow(readRecipe(given.value)).steps : std::vector<Edit>();
}

void refuseStrayOptions(const Invocation& invocation, const Format& format) {
    const bool mayPort = invocation.has("--layout") || layoutOf(format);
    const auto require = [&](const std::string& option, bool isUsed, const std::string& owner) {
        if (invocation.has(option) && !isUsed)
            fail(ErrorCode::InvalidArgument, option + " does nothing by itself", "Add " + owner + ".");
    };
    require("--module", mayPort || invocation.has("--match"), "--layout or --match");
    require("--variant", mayPort, "--layout");
    require("--pair", invocation.has("--match"), "--match");
    require("--keep-unfilled", invocation.has("--match"), "--match");
}

/// Steps that set the layout have the last word. Otherwise the format has it.
Snapshot inFinalLayout(Snapshot model, const Recipe& done, const Format& format, const Invocation& invocation,
                       Diagnostics& notes) {
    const auto has = [&done](std::string_view op) { return std::ranges::count(done.steps, op, &Edit::op) > 0; };
    if (has("match_target") || (has("port") && evidentLayout(*model) != layoutOf(format)))
        return model;
    PortRequest request = portRequestOf(invocation);
    request.to.reset();
    if (!model->transposedByHand)
        request.from.reset();
    return inLayoutFor(std::move(model), format, request, notes, invocation.progress());
}

ExitStatus edit(const Invocation& invocation) {
    const Snapshot opened = invocation.open("IN");
    ExportOptions options = exportOptionsOf(invocation);
    const Format& format = formatFor(*opened, invocation.text("OUT"), options);
    refuseStrayOptions(invocation, format);
    const std::optional<Layout> stated = layoutNamed(invocation.text("--source-layout"));
    Snapshot model = stated ? std::make_shared<const Model>(withLayoutStated(*opened, *stated)) : opened;
    Recipe done;
    Diagnostics notes;
    for (const Invocation::Given& given : invocation.given()) {
        const std::vector<Edit> steps = stepsOf(given, invocation);
        if (steps.empty())
            continue;
        Result<Edited> outcome = applyEdits(*model, steps, invocation.progress());
        if (!outcome && given.name == "--recipe") {
            outcome.error().file = given.value;
        } else if (!outcome) {
            outcome.error().file = invocation.text("IN");
            outcome.error().place = given.name + " " + given.value;
        }
        Edited edited = orThrow(std::move(outcome));
        model = edited.model;
        std::ranges::move(edited.notes, std::back_inserter(notes));
        done.steps.insert(done.steps.end(), steps.begin(), steps.end());
    }
    const std::string recipeFile = invocation.text("--save-recipe");
    if (!recipeFile.empty() && invocation.replace() == Replace::No && std::filesystem::exists(recipeFile))
        fail({.code = ErrorCode::AlreadyExists,
              .file = recipeFile,
              .cause = "the file exists",
              .remedy = "Choose another name, or replace it with --force."});
    // A template that gave a bincode file its names describes the model as it was.
    if (opened->origin.format == "burn-bin" &&
        !std::ranges::equal(tensorsOf(opened->tree), tensorsOf(model->tree), {}, &Child::name, &Child::name))
        options.templateFile.clear();
    model = inFinalLayout(model, done, format, invocation, notes);
    // A step has warned of each guess, which the export lists again as a harm.
    std::erase_if(
        notes, [&](const Diagnostic& note) { return std::ranges::count(model->guesses, note.message, &Diagnostic::message) > 0; });
    exportAndReport(*model, invocation, notes, options);
    if (!recipeFile.empty())
        orThrow(writeRecipe(done, recipeFile, invocation.replace()));
    return Success;
}

}  // namespace

Command editCommand() {
    using enum Option::Takes;
    std::vector<Option> options{
        {"IN", "The model to read"},
        {"OUT", "The file to write, whose extension picks the format"},
        {"--rename", "Replace what matches in each path; $1 names a group", Values, "REGEX=TEXT"},
        {"--drop", "Delete all whose paths match", Values, "REGEX"},
        {"--cast", "Convert the tensors whose paths match", Values, "REGEX=DTYPE"},
        {"--extract", "Keep only this module", Value, "PATH"},
        {"--recipe", "Replay the steps of a recipe", Values, "FILE"},
        {"--match", "Take the exact structure of a file that the destination model saved", Value, "FILE"},
        {"--pair", "With --match: a tensor of the target, and the one that fills it", Values, "TARGET=SOURCE"},
        flag("--keep-unfilled", "With --match: keep the target's values where nothing fills it"),
        {"--save-recipe", "Also write all the edits as a recipe", Value, "FILE"}};
    for (const std::vector<Option>& more : {layoutOptions(), exportOptions()})
        options.insert(options.end(), more.begin(), more.end());
    return {"edit", "Rename, drop, cast and port tensors, in the order of the options", options, edit};
}

}  // namespace ember::cli
