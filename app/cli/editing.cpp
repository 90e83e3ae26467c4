#include "app/cli/editing.h"

#include "core/model/layout.h"

#include <fmt/format.h>

namespace ember::cli {

std::vector<OptionSpec> layoutOptions() {
    return {
        {.name = "--layout",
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
         OptionSpec::Takes::Values, "REGEX=ROLE"},
        {"--variant", "For Burn's layout: the enum variant that a module is", OptionSpec::Takes::Values, "REGEX=NAME"}};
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

api::PortRequest portRequestOf(const Invocation& invocation) {
    api::PortRequest request{.keepsLayout = invocation.text("--layout") == "keep",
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

}  // namespace ember::cli
