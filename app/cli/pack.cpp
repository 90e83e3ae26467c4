#include "core/api/pack.h"
#include "app/cli/requests.h"

namespace ember::cli {
namespace {

/// An input that is named again starts the next one.
std::vector<api::CaseFiles> casesOf(const Invocation& invocation) {
    std::vector<api::CaseFiles> cases;
    for (const Invocation::Given& given : invocation.given()) {
        if (given.name == "--text")
            cases.push_back({.text = given.value});
        if (given.name != "--self-test" && given.name != "--example" && given.name != "--expect")
            continue;
        const std::size_t sign = given.value.find('=');
        const auto [name, file] = sign == std::string::npos
                                      ? pairOf(given)
                                      : std::pair(given.value.substr(0, sign), given.value.substr(sign + 1));
        const bool isExample = given.name == "--example";
        if (given.name == "--expect" && cases.empty())
            fail(ErrorCode::InvalidArgument, "--expect belongs to the --self-test or --example before it");
        if (given.name != "--expect" && (cases.empty() || cases.back().isExample != isExample ||
                                         cases.back().inputs.contains(name) || !cases.back().text.empty()))
            cases.push_back({isExample});
        (given.name == "--expect" ? cases.back().expected : cases.back().inputs)[name] = file;
    }
    return cases;
}

ExitStatus pack(const Invocation& invocation) {
    const api::PackRequest request{.model = invocation.source("MODEL"),
                                   .forward = forwardRequestOf(invocation),
                                   .manifest = invocation.text("--manifest"),
                                   .cases = casesOf(invocation),
                                   .file = invocation.text("OUT"),
                                   .replace = invocation.replace(),
                                   .acceptsLoss = invocation.has("--accept-loss")};
    return present(api::pack(request, invocation.progress()), invocation);
}

ExitStatus unpackTo(const Invocation& invocation) {
    const api::UnpackRequest request{invocation.source("FILE"), invocation.text("FOLDER"), invocation.replace()};
    return present(api::unpack(request, invocation.progress()), invocation);
}

}  // namespace

Command packCommand() {
    using enum OptionSpec::Takes;
    return {"pack", "Make a Carton package, with specs from the graph and self-tests from a run",
            withForwardOptions(
                {{"MODEL", "A model with a graph, a Hugging Face folder, a GGUF, a checkpoint with a sketch, or an "
                           "unpacked package"},
                 {"OUT", "The .carton file to write"},
                 {"--manifest", "A carton.toml to start from, with misc/ and tensor_data/ beside it", Value, "FILE"},
                 {"--self-test",
                  "An input of a self-test, whose outputs are recorded; naming it again starts the next test", Values,
                  "INPUT=FILE"},
                 {"--example", "The same for an example, which keeps a picture as it is", Values, "INPUT=FILE"},
                 {"--text", "A self-test on this text, through the model's tokenizer", Values, "TEXT"},
                 {"--expect", "An output for the test before, in place of the recorded ones", Values, "OUTPUT=FILE"},
                 linksOption(),
                 templateOption(),
                 forceOption(),
                 acceptLossOption()}),
            pack};
}

Command unpackCommand() {
    return {"unpack",
            "Write a Carton package's files into a folder",
            {{"FILE", "The package"},
             {"FOLDER", "Where to write; nothing is written outside it"},
             linksOption(),
             forceOption()},
            unpackTo};
}

}  // namespace ember::cli
