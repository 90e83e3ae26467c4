#include "app/cli/editing.h"
#include "app/cli/exporting.h"
#include "app/cli/forwarding.h"
#include "core/api/package_check.h"
#include "core/base/platform/file_places.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text_file.h"
#include "core/formats/carton/carton.h"
#include "core/api/inputs.h"
#include "core/runtime/session.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::cli {
namespace {

using namespace carton;
namespace fs = std::filesystem;

/// The files of one test or example, by the names of the graph's inputs and outputs.
struct Recording {
    std::string table;
    std::map<std::string, std::string> inputs;
    std::map<std::string, std::string> expected;
};

/// An input that is named again starts the next one.
std::vector<Recording> recordingsOf(const Invocation& invocation) {
    std::vector<Recording> recordings;
    for (const Invocation::Given& given : invocation.given()) {
        if (given.name != "--self-test" && given.name != "--example" && given.name != "--expect")
            continue;
        const std::size_t sign = given.value.find('=');
        const auto [name, file] = sign == std::string::npos
                                      ? pairOf(given)
                                      : std::pair(given.value.substr(0, sign), given.value.substr(sign + 1));
        const std::string table = given.name == "--example" ? "example" : "self_test";
        if (given.name == "--expect" && recordings.empty())
            fail(ErrorCode::InvalidArgument, "--expect belongs to the --self-test or --example before it");
        if (given.name != "--expect" &&
            (recordings.empty() || recordings.back().table != table || recordings.back().inputs.contains(name)))
            recordings.push_back({table});
        (given.name == "--expect" ? recordings.back().expected : recordings.back().inputs)[name] = file;
    }
    return recordings;
}

const Value& valueNamed(const std::vector<Value>& values, const std::string& name, std::string_view side) {
    const auto found = std::ranges::find(values, name, &Value::name);
    if (found == values.end())
        fail(ErrorCode::InvalidArgument, fmt::format("the graph has no {} '{}'", side, name), "'inspect' lists them.");
    return *found;
}

void record(const Recording& recording, runtime::Session& session, Package& package, Progress& progress) {
    const bool isTest = recording.table == "self_test";
    const std::size_t number = (isTest ? package.manifest.selfTests : package.manifest.examples).size() + 1;
    Case added{.name = fmt::format("{} {}", isTest ? "test" : "example", number), .outputs = References()};
    runtime::Inputs inputs;
    for (const auto& [name, file] : recording.inputs) {
        inputs[name] = runtime::inputFromFile(file, valueNamed(session.graph().inputs, name, "input"), {}, progress);
        const bool keepsPicture = !isTest && runtime::isPicture(mapFile(file).span());
        const std::string media =
            fmt::format("misc/example_{}_{}{}", number, added.inputs.size(), fs::path(file).extension().string());
        if (keepsPicture) {
            package.setFile(media, mapFile(file));
            added.name = fs::path(file).stem();
        }
        added.inputs.emplace_back(package.inputNameFor(name),
                                  keepsPicture ? "@" + media : package.addTensor(inputs[name], progress));
    }
    session.checkInputs(inputs);
    std::vector<runtime::NamedTensor> outputs =
        recording.expected.empty() ? session.run(inputs, progress) : std::vector<runtime::NamedTensor>();
    for (const auto& [name, file] : recording.expected)
        outputs.push_back(
            {name, runtime::inputFromFile(file, valueNamed(session.graph().outputs, name, "output"), {}, progress)});
    for (const auto& [name, tensor] : outputs)
        added.outputs->emplace_back(package.outputNameFor(name), package.addTensor(tensor, progress));
    addCase(package, recording.table, added);
}

Package packageFor(const Model& model, const Invocation& invocation, Diagnostics& notes) {
    const fs::path manifest = invocation.text("--manifest");
    const fs::path source = model.origin.file;
    const std::string toml = manifest.empty() ? "model_name = " + tomlString(source.stem().string())
                                              : std::string(decodeText(mapFile(manifest)).text());
    Package package;
    if (const Package* present = packageOf(model)) {
        package = *present;
        if (!manifest.empty())
            package.setManifest(orThrow(attempt([&] { return parseManifest(toml); }, manifest)));
        // Packing is what vouches for the files as they are now.
        for (auto& [path, file] : package.files)
            file.hash = file.urls.empty() && file.content ? "" : file.hash;
    } else {
        package = orThrow(attempt([&] { return packageAround(model, toml, notes, invocation.progress()); },
                                  manifest.empty() ? source : manifest));
        if (package.manifest.runner != "onnx") {
            package.modelPath =
                package.manifest.runner == "torchscript" ? "model/model.pt" : "model/" + source.filename().string();
            package.setFile(package.modelPath, mapFile(source));
            auto inner = std::make_shared<Model>(*package.inner);
            for (std::string& part : inner->origin.companions) {
                const Bytes content = mapFile(part);
                part = "model/" + fs::path(part).lexically_proximate(folderOf(source)).string();
                package.setFile(part, content);
            }
            package.inner = std::move(inner);
        }
    }
    for (const auto& [path, file] :
         manifest.empty() ? Files() : filesBelow(manifest.parent_path(), {"misc", "tensor_data"}))
        package.setFile(path, *file.content);
    return package;
}

Diagnostic lossOf(const Finding& finding) {
    if (finding.severity == Severity::Error)
        return {.severity = Severity::Error, .message = finding.message, .remedy = "Mend " + finding.path + "."};
    return {finding.severity == Severity::Note ? Severity::Note : Severity::Warning, finding.message};
}

ExitStatus pack(const Invocation& invocation) {
    const Forwarded forwarded(invocation, invocation.open("MODEL"));
    Model model = *forwarded.model();
    Diagnostics notes = forwarded.notesAsLosses();
    Package package = packageFor(model, invocation, notes);
    std::optional<runtime::Session> session;
    for (const Recording& recording : recordingsOf(invocation))
        record(recording, session ? *session : session.emplace(model), package, invocation.progress());
    for (const Finding& finding : checkManifest(model, package, invocation.progress()))
        notes.push_back(lossOf(finding));
    // Only a package is saved in place. Any other model is an input like the rest.
    if (packageOf(model) == nullptr)
        model.origin.file.clear();
    model.details = std::make_shared<const Package>(std::move(package));
    exportAndReport(model, invocation, notes, {.format = "carton", .acceptsLoss = invocation.has("--accept-loss")});
    return Success;
}

}  // namespace

Command packCommand() {
    using enum Option::Takes;
    return {"pack", "Make a Carton package, with specs from the graph and self-tests from a run",
            withForwardOptions(
                {{"MODEL", "A model with a graph, a Burn checkpoint with a sketch, or an unpacked package"},
                 {"OUT", "The .carton file to write"},
                 {"--manifest", "A carton.toml to start from, with misc/ and tensor_data/ beside it", Value, "FILE"},
                 {"--self-test",
                  "An input of a self-test, whose outputs are recorded; naming it again starts the next test", Values,
                  "INPUT=FILE"},
                 {"--example", "The same for an example, which keeps a picture as it is", Values, "INPUT=FILE"},
                 {"--expect", "An output for the test before, in place of the recorded ones", Values, "OUTPUT=FILE"},
                 linksOption(),
                 templateOption(),
                 forceOption(),
                 acceptLossOption()}),
            pack};
}

}  // namespace ember::cli
