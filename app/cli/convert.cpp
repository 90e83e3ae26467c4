#include "app/cli/convert_folder.h"
#include "app/cli/editing.h"
#include "app/cli/exporting.h"
#include "app/cli/forwarding.h"
#include "core/base/text.h"
#include "core/formats/common/flat_models.h"
#include "core/formats/registry.h"
#include "core/formats/tensor_export.h"

namespace ember::cli {
namespace {

Child chosenTensor(const Model& model, const Invocation& invocation) {
    if (!invocation.has("--tensor"))
        return onlyTensorOf(model, "a CSV file");
    const std::string path = invocation.text("--tensor");
    std::vector<std::string> similar;
    for (Child& entry : namedTensors(model)) {
        if (entry.name == path)
            return entry;
        if (entry.name.find(path) != std::string::npos)
            similar.push_back(std::move(entry.name));
    }
    fail({.code = ErrorCode::InvalidArgument,
          .file = model.origin.file,
          .cause = "there is no tensor '" + path + "'",
          .remedy = similar.empty() ? "'inspect' lists the paths." : "There is " + listSome(similar) + "."});
}

void exportCsv(const Child& entry, const Invocation& invocation, const Diagnostics& notes) {
    const std::string target = invocation.text("OUT");
    if (!invocation.has("--accept-loss"))
        refuseHarm(notes);
    Written written{.format = "csv", .files = {target}};
    written.losses = orThrow(exportTensor(entry.name, *entry.node->tensor, target, invocation.replace(),
                                          invocation.progress(), exportOptionsOf(invocation)));
    written.losses.insert(written.losses.begin(), notes.begin(), notes.end());
    written.size = std::filesystem::file_size(target);
    written.report(invocation);
}

bool writesGraph(const Invocation& invocation) {
    const Format* format =
        invocation.has("--format") ? formatWithId(invocation.text("--format")) : formatForName(invocation.text("OUT"));
    return format != nullptr && format->info().holds.graph;
}

ExitStatus convert(const Invocation& invocation) {
    if (isFolderOfModels(invocation)) {
        if (invocation.has("--sketch") || invocation.has("--weights") || invocation.has("--tensor"))
            fail(ErrorCode::InvalidArgument, "--tensor, --sketch and --weights are for one model, not for a folder");
        return convertEachFile(invocation);
    }
    Diagnostics notes;
    const bool isCsv = isCsvName(invocation.text("OUT")) && !invocation.has("--format");
    const bool isOneTensor = isCsv || invocation.has("--tensor");
    const bool hasForwardPass = invocation.has("--sketch") || invocation.has("--weights") || writesGraph(invocation);
    // A sketch is for the model as it is asked for, and a lone tensor has no framework of its own.
    const bool portsFirst = isOneTensor || (hasForwardPass && invocation.has("--layout"));
    Snapshot model = invocation.open("IN");
    if (portsFirst)
        model = inLayoutFor(model, *formatWithId("npy"), portRequestOf(invocation), notes, invocation.progress());
    const Forwarded forwarded(invocation, model,
                              writesGraph(invocation) ? Forwarded::Search::Beside : Forwarded::Search::No);
    model = portsFirst ? forwarded.model() : inAskedLayout(forwarded.model(), invocation, notes);
    std::ranges::copy(forwarded.notesAsLosses(), std::back_inserter(notes));
    if (isOneTensor) {
        for (const Diagnostic& guess : model->guesses)
            notes.push_back({.severity = Severity::Error, .message = guess.message, .remedy = guess.remedy});
    }
    if (isCsv) {
        exportCsv(chosenTensor(*model, invocation), invocation, notes);
    } else if (isOneTensor) {
        const Child entry = chosenTensor(*model, invocation);
        exportAndReport(modelOfOneTensor(entry.name, *entry.node->tensor), invocation, notes,
                        exportOptionsOf(invocation));
    } else {
        exportAndReport(*model, invocation, notes, exportOptionsOf(invocation));
    }
    return Success;
}

}  // namespace

Command convertCommand() {
    std::vector<Option> options{
        {"IN", "The model to read, or a folder of them"},
        {"OUT", "The file to write, whose extension picks the format; or the folder"},
        {.name = "--to", .help = "For a folder: the extension to write (default bpk)", .valueName = "EXTENSION"},
        {.name = "--tensor", .help = "Write only this tensor, as to .npy or .csv", .valueName = "PATH"}};
    for (const std::vector<Option>& more : {layoutOptions(), exportOptions()})
        options.insert(options.end(), more.begin(), more.end());
    return {"convert", "Write a model in another format or precision, or for another Burn release",
            withForwardOptions(options), convert};
}

}  // namespace ember::cli
