#include "core/api/edit.h"
#include "app/cli/quantize_options.h"
#include "app/cli/requests.h"
#include "core/base/text.h"
#include "core/media/chat/chat_template.h"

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

/// KEY=VALUE, KEY:TYPE=VALUE or KEY[INDEX]=VALUE. A value may have any character.
Edit metadataEditOf(const Invocation::Given& given) {
    const std::size_t sign = given.value.find('=');
    std::string key = pairOf(given).first.substr(0, sign);
    Edit edit{"set_metadata", {{"value", given.value.substr(sign + 1)}}};
    if (const std::size_t colon = key.rfind(':'); colon != std::string::npos) {
        edit.arguments["type"] = key.substr(colon + 1);
        key.erase(colon);
    } else if (const std::size_t bracket = key.rfind('['); bracket != std::string::npos && key.ends_with(']')) {
        const auto index = parseNumber<std::int64_t>(key.substr(bracket + 1, key.size() - bracket - 2));
        if (!index)
            fail(ErrorCode::InvalidArgument, "the index in '" + key + "' is not a whole number");
        edit.arguments["index"] = *index;
        key.erase(bracket);
    }
    edit.arguments["key"] = key;
    return edit;
}

std::optional<Edit> editOf(const Invocation::Given& given, const Invocation& invocation) {
    if (given.name == "--set-metadata")
        return metadataEditOf(given);
    if (given.name == "--retype-metadata") {
        const auto [key, type] = pairOf(given);
        return Edit{"retype_metadata", {{"key", key}, {"type", type}}};
    }
    if (given.name == "--delete-metadata")
        return Edit{"delete_metadata", {{"key", given.value}}};
    if (given.name == "--chat-template") {
        const std::string text = media::readChatTemplate(invocation.path(given.name)).text;
        return Edit{"set_chat_template", {{"text", text}}};
    }
    if (given.name == "--rename" || given.name == "--cast") {
        const auto [pattern, to] = pairOf(given);
        return Edit{given.name == "--cast" ? "cast" : "rename_matching", {{"match", pattern}, {"to", to}}};
    }
    if (given.name == "--drop")
        return Edit{"delete", {{"match", given.value}}};
    if (given.name == "--simplify") {
        Edit edit{"graph_simplify"};
        if (invocation.has("--max-opset"))
            edit.arguments["max_opset"] = static_cast<std::int64_t>(invocation.wholeNumber("--max-opset", 0));
        return edit;
    }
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
    if (invocation.has("--max-opset") && !invocation.has("--simplify"))
        fail(ErrorCode::InvalidArgument, "--max-opset does nothing by itself", "Add --simplify.");
    api::EditRequest request{.model = invocation.source("IN"),
                             .destination = destinationOf(invocation),
                             .port = portRequestOf(invocation),
                             .recipeFile = invocation.text("--save-recipe"),
                             .quantize = quantizeRequestOf(invocation)};
    for (const Invocation::Given& given : invocation.given()) {
        if (given.name == "--recipe")
            request.steps.push_back({std::filesystem::path(given.value)});
        else if (std::optional<Edit> step = editOf(given, invocation))
            request.steps.push_back(
                {std::move(*step), given.name + (given.name == "--simplify" ? "" : " " + given.value)});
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
        flag("--simplify", "Fold a graph's constants, drop idle nodes and join spelled-out layers"),
        {"--max-opset", "With --simplify: raise the opset no further than this (default 23)", Value, "N"},
        {"--set-metadata", "Add or change a key; for a GGUF also KEY:TYPE=VALUE and KEY[INDEX]=VALUE", Values,
         "KEY=VALUE"},
        {"--retype-metadata", "Give a GGUF's key another type, such as u32, f32, string or [i32]", Values, "KEY=TYPE"},
        {"--delete-metadata", "Remove a key", Values, "KEY"},
        {"--chat-template", "Replace a GGUF's chat template by this Jinja file", Value, "FILE"},
        {"--recipe", "Replay the steps of a recipe", Values, "FILE"},
        {"--match", "Take the exact structure of a file that the destination model saved", Value, "FILE"},
        {"--pair", "With --match: a tensor of the target, and the one that fills it", Values, "TARGET=SOURCE"},
        flag("--keep-unfilled", "With --match: keep the target's values where nothing fills it"),
        {"--save-recipe", "Also write all the edits as a recipe", Value, "FILE"}};
    for (const std::vector<OptionSpec>& more : {layoutOptions(), exportOptions(), quantizeOptions()})
        options.insert(options.end(), more.begin(), more.end());
    return {"edit", "Rename, drop, cast and port tensors and edit metadata, in the order of the options", options,
            edit};
}

}  // namespace ember::cli
