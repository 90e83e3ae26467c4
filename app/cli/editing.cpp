#include "app/cli/editing.h"

#include "core/mapping/port.h"

#include <fmt/core.h>

namespace ember::cli {

std::vector<Option> layoutOptions() {
    return {{.name = "--layout",
             .help = "Port the weights to this framework's conventions",
             .choices = {"burn", "pytorch"}},
            {"--module",
             "What a module is, where the port has to assume: Linear, Embedding, Norm, PRelu, Fused, "
             "Separate, Cell, Variant or Keep",
             Option::Takes::Values, "REGEX=ROLE"},
            {"--variant", "For Burn's layout: the enum variant that a module is", Option::Takes::Values, "REGEX=NAME"}};
}

TextPairs::value_type pairOf(const Invocation::Given& given) {
    const std::size_t sign = given.value.rfind('=');
    if (sign == std::string::npos)
        fail(ErrorCode::InvalidArgument, fmt::format("{} '{}' has no '='", given.name, given.value),
             "It takes two parts with an equals sign between them; --help shows which.");
    return {given.value.substr(0, sign), given.value.substr(sign + 1)};
}

TextPairs pairsOf(const Invocation& invocation, std::string_view option) {
    TextPairs pairs;
    for (const Invocation::Given& given : invocation.given()) {
        if (given.name == option)
            pairs.push_back(pairOf(given));
    }
    return pairs;
}

Edit portEditOf(const Invocation& invocation) {
    Edit edit{"port", {{"to", invocation.text("--layout")}}};
    if (invocation.has("--module"))
        edit.arguments["modules"] = pairsOf(invocation, "--module");
    if (invocation.has("--variant"))
        edit.arguments["variants"] = pairsOf(invocation, "--variant");
    return edit;
}

Snapshot inAskedLayout(Snapshot model, const Invocation& invocation, std::vector<Loss>& notes) {
    if (!invocation.has("--layout") && (invocation.has("--module") || invocation.has("--variant")))
        fail(ErrorCode::InvalidArgument, "--module and --variant belong to a port", "Add --layout.");
    if (!invocation.has("--layout"))
        return model;
    if (const auto layout = evidentLayout(*model); layout && nameOf(*layout) == invocation.text("--layout")) {
        notes.push_back({Loss::Severity::Note, "The model has that layout already, so nothing is ported."});
        return model;
    }
    const Edited ported = orThrow(applyEdit(*model, portEditOf(invocation), invocation.progress()));
    notes.insert(notes.end(), ported.notes.begin(), ported.notes.end());
    return ported.model;
}

}  // namespace ember::cli
