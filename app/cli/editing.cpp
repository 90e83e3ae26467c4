#include "app/cli/editing.h"

#include "app/cli/exporting.h"
#include "core/model/layout.h"

#include <fmt/core.h>

namespace ember::cli {

std::vector<Option> layoutOptions() {
    return {{.name = "--layout",
             .help = "Port the weights to this framework's conventions, or keep them as they are (default: as OUT's "
                     "format needs them)",
             .choices = {"burn", "pytorch", "keep"}},
            {.name = "--source-layout",
             .help = "The layout that IN has, where it does not tell",
             .choices = {"burn", "pytorch"}},
            {.name = "--norm-first",
             .help = "Whether the transformer layers were built with norm_first",
             .choices = {"true", "false"}},
            {"--module",
             "What a module is, where the port has to assume: Linear, Embedding, Norm, PRelu, Fused, "
             "Separate, PreNorm, PostNorm, Cell, Variant or Keep",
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

PortRequest portRequestOf(const Invocation& invocation) {
    PortRequest request{.keepsLayout = invocation.text("--layout") == "keep",
                        .to = layoutNamed(invocation.text("--layout")),
                        .from = layoutNamed(invocation.text("--source-layout")),
                        .modules = pairsOf(invocation, "--module"),
                        .variants = pairsOf(invocation, "--variant"),
                        .templateFile = invocation.text("--template"),
                        .burnVersion = invocation.text("--burn-version")};
    if (invocation.has("--norm-first"))
        request.normFirst = invocation.text("--norm-first") == "true";
    return request;
}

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

Snapshot inAskedLayout(Snapshot model, const Invocation& invocation, Diagnostics& notes) {
    const Format& format = formatFor(*model, invocation.text("OUT"), exportOptionsOf(invocation));
    if (!invocation.has("--layout") && !layoutOf(format) && (invocation.has("--module") || invocation.has("--variant")))
        fail(ErrorCode::InvalidArgument, "--module and --variant belong to a port", "Add --layout.");
    return inLayoutFor(std::move(model), format, portRequestOf(invocation), notes, invocation.progress());
}

}  // namespace ember::cli
