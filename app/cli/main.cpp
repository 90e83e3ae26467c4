#include "app/cli/merge.h"
#include "app/cli/parser.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/platform/file_places.h"
#include "core/base/platform/process.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <set>

using namespace ember;
using namespace ember::cli;

namespace {

/// Whatever an argument names, alone or as in NAME=FILE, is an input, unless the argument is one of the outputs.
void protectInputs(const Request& request) {
    constexpr std::array outputs{"OUT",    "FOLDER",        "--output",      "--activations",
                                 "--html", "--save-recipe", "--save-imatrix"};
    for (const auto& [name, value] : request.given) {
        for (const std::string& file : {value, value.substr(value.find('=') + 1)}) {
            if (std::ranges::count(outputs, name) == 0 && isTaken(file))
                protectInput(file);
        }
    }
    // A command that writes several files should not stop between them. OUT may be the model, saved in place.
    std::set<std::filesystem::path> written;
    for (const auto& [name, value] : request.given) {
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

ExitStatus run(int argc, char** argv) {
    const std::vector<Command> commands{
        inspectCommand(), convertCommand(),  diffCommand(),     timelineCommand(), editCommand(),
        mergeCommand(),   checkCommand(),    packCommand(),     unpackCommand(),   graphCommand(),
        runCommand(),     tokenizeCommand(), generateCommand(), sketchCommand(),   codegenCommand(),
    };
    const auto parsed = parseCommandLine(commands, argc, argv);
    if (const auto* status = std::get_if<ExitStatus>(&parsed))
        return *status;

    const auto& request = std::get<Request>(parsed);
    protectInputs(request);
    Progress progress;
    const Invocation invocation(request.given, progress);
    constexpr double mostThreads = 256;
    setThreadCount(static_cast<unsigned>(std::min(invocation.number("--threads", 0), mostThreads)));
    const ProgressLine progressLine(progress);
    const ExitStatus status = request.command->run(invocation);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
        fail(ErrorCode::Io, "the result could not be written to standard output");
    return status;
}

}  // namespace

int main(int argc, char** argv) {
    prepareProcess();
    const Result<ExitStatus> status = attempt([&] { return run(argc, argv); });
    if (!status)
        printErrorLine("error: " + status.error().message(flagOf));
    return status.value_or(Failed);
}
