#include "core/api/edit.h"
#include "app/cli/requests.h"

namespace ember::cli {
namespace {

Edit portEditOf(const Invocation& invocation) {
    Edit edit{"port", {{"to", invocation.text("--layout")}}};
    if (invocation.has("--module"))
        edit.arguments["modules"] = pairsOf(invocation, "--module");
    if (invocation.has("--variant"))
        edit.arguments["variants"] = pairsOf(invocation, "--variant");
    if (invocation.has("--norm-first"))
        edit.arguments["norm_first"] = invocation.text("--norm-first");
    if (invocation.has("--template"))
        edit.arguments["template"] = invocation.text("--template");
    return edit;
}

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

std::optional<Edit> editOf(const Invocation::Given& given, const Invocation& invocation) {
    if (given.name == "--rename" || given.name == "--cast") {
        const auto [pattern, to] = pairOf(given);
        return Edit{given.name == "--cast" ? "cast" : "rename_matching", {{"match", pattern}, {"to", to}}};
    }
    if (given.name == "--drop")
        return Edit{"delete", {{"match", given.value}}};
    if (given.name == "--extract")
        return Edit{"extract", {{"path", given.value}}};
    if (given.name == "--layout" && given.value != "keep")
        return portEditOf(invocation);
    if (given.name == "--match")
        return matchEditOf(invocation);
    return std::nullopt;
}

ExitStatus edit(const Invocation& invocation) {
    for (const char* option : {"--pair", "--keep-unfilled"}) {
        if (invocation.has(option) && !invocation.has("--match"))
            fail(ErrorCode::InvalidArgument, std::string(option) + " does nothing by itself", "Add --match.");
    }
    api::EditRequest request{.model = invocation.source("IN"),
                             .destination = destinationOf(invocation),
                             .port = portRequestOf(invocation),
                             .recipeFile = invocation.text("--save-recipe")};
    for (const Invocation::Given& given : invocation.given()) {
        if (given.name == "--recipe")
            request.steps.push_back({std::filesystem::path(given.value)});
        else if (std::optional<Edit> step = editOf(given, invocation))
            request.steps.push_back({std::move(*step), given.name + " " + given.value});
    }
    return present(api::edit(request, invocation.progress()), invocation);
}

}  // namespace

Command editCommand() {
    using enum OptionSpec::Takes;
    std::vector<OptionSpec> options{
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
    for (const std::vector<OptionSpec>& more : {layoutOptions(), exportOptions()})
        options.insert(options.end(), more.begin(), more.end());
    return {"edit", "Rename, drop, cast and port tensors, in the order of the options", options, edit};
}

}  // namespace ember::cli
