#include "app/cli/commands.h"

#include "app/cli/early_checks.h"
#include "app/cli/merge.h"
#include "app/cli/terminal.h"
#include "core/api/hub.h"
#include "core/api/joint_download.h"
#include "core/base/error.h"
#include "core/base/path_text.h"
#include "core/base/platform/file_places.h"
#include "core/base/text.h"
#include "core/base/thread_limit.h"
#include "core/base/vfs.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <set>

namespace ember::cli {
namespace {

constexpr std::array outputs{"OUT", "FOLDER", "--output", "--activations", "--html", "--save-recipe", "--save-imatrix"};

/// Whatever an argument names, alone or as in NAME=FILE, is an input, unless the argument is one of the outputs.
void protectInputs(const std::vector<Invocation::Given>& arguments) {
    for (const Invocation::Given& given : arguments) {
        const std::string& name = given.name;
        const std::string& value = given.value;
        for (const std::string& file : {value, value.substr(value.find('=') + 1)}) {
            if (std::ranges::count(outputs, name) == 0 && !given.tensor && isTaken(file))
                protectInput(file);
        }
    }
    // A command that writes several files should not stop between them. OUT may be the model, saved in place.
    std::set<std::filesystem::path> written;
    for (const Invocation::Given& given : arguments) {
        const std::string& name = given.name;
        const std::string& value = given.value;
        if (std::ranges::count(outputs, name) == 0)
            continue;
        const std::filesystem::path file = fileToReplace(value);
        if (name.starts_with("--") && isProtectedInput(file))
            refuseToReplaceInput(file);
        if (!written.insert(placeOf(file)).second)
            fail({.code = ErrorCode::InvalidArgument,
                  .file = value,
                  .cause = "two results would be written to this file",
                  .remedy = "Give each a name of its own."});
    }
}

/// The arguments that name a file to read, and so may be addresses. A prompt that looks like one is none.
std::vector<std::string*> inputFilesAmong(std::vector<Invocation::Given>& arguments, const Command& command) {
    std::vector<std::string*> files;
    for (Invocation::Given& given : arguments) {
        const auto option = std::ranges::find(command.options, given.name, &OptionSpec::name);
        if (given.model || given.tensor || option == command.options.end())
            continue;
        const bool isFolderToRead = given.name == "--links" || (command.name == "timeline" && given.name == "FOLDER");
        // No path can be made relative to one of Windows' verbatim form.
        if (given.value.starts_with(R"(\\?\)") && (isPositional(*option) || isFolderToRead))
            given.value = normalPath(given.value).string();
        if (isFolderToRead && api::isHubAddress(given.value))
            fail({.code = ErrorCode::Unsupported,
                  .file = given.value,
                  .cause = "a folder of the Hub is not searched or followed",
                  .remedy = "Download it with 'hf download', and give its path."});
        if (std::ranges::count(outputs, given.name) > 0)
            api::requireLocalOutput(given.value);
        else if (isPositional(*option) || option->valueName.ends_with("FILE"))
            files.push_back(&given.value);
    }
    return files;
}

bool readsFromHub(const Invocation& invocation) {
    const auto isRemote = [](const Invocation::Given& given) {
        return given.model && vfs::isRemote(given.model->origin.file);
    };
    return std::ranges::any_of(invocation.given(), isRemote) || !api::pinnedRevisions().empty();
}

/// The models whose values the command reads, as far as its arguments name them.
std::vector<api::ModelSource> modelsReadWhole(const Command& command, const Invocation& invocation) {
    const bool drawsOnly = command.name == "graph" && !invocation.has("--against");
    std::vector<api::ModelSource> models;
    for (const Invocation::Given& given : invocation.given()) {
        if (isOneOf(given.name, {"--against", "--weights", "--match", "--imatrix"}) ||
            (!given.name.starts_with('-') && !drawsOnly))
            models.push_back({given.value, given.model});
    }
    return models;
}

}  // namespace

const std::vector<Command>& allCommands() {
    static const std::vector<Command> commands{
        inspectCommand(), convertCommand(),  diffCommand(),     timelineCommand(), editCommand(),
        mergeCommand(),   checkCommand(),    packCommand(),     unpackCommand(),   graphCommand(),
        runCommand(),     tokenizeCommand(), generateCommand(), sketchCommand(),   codegenCommand(),
    };
    return commands;
}

void announceDownload(const std::string& sentence) {
    printErrorLine("note: " + sentence);
}

ExitStatus execute(const Command& command, std::vector<Invocation::Given> given, Progress& progress) {
    ExitStatus status = Failed;
    const std::vector<std::string*> inputFiles = inputFilesAmong(given, command);
    api::withHubAddresses(inputFiles, announceDownload, progress, [&] {
        protectInputs(given);
        const Invocation invocation(given, progress);
        if (readsFromHub(invocation)) {
            for (const std::string* file : inputFiles)
                checkInputEarly(*file);
            for (const Invocation::Given& argument : given) {
                if (std::ranges::count(outputs, argument.name) > 0)
                    checkOutputEarly(command, invocation, argument);
            }
        }
        const api::JointDownload download(modelsReadWhole(command, invocation));
        constexpr double mostThreads = 256;
        limitThreadsOfCaller(static_cast<unsigned>(std::min(invocation.number("--threads", 0), mostThreads)));
        status = command.run(invocation);
    });
    return status;
}

}  // namespace ember::cli
