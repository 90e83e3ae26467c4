#include "app/cli/parser.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/parallel.h"

#include <algorithm>
#include <cstdio>

using namespace ember;
using namespace ember::cli;

namespace {

ExitStatus run(int argc, char** argv) {
    const std::vector<Command> commands{
        inspectCommand(), convertCommand(), diffCommand(),  timelineCommand(), editCommand(),   checkCommand(),
        packCommand(),    unpackCommand(),  graphCommand(), runCommand(),      sketchCommand(), codegenCommand(),
    };
    const auto parsed = parseCommandLine(commands, argc, argv);
    if (const auto* status = std::get_if<ExitStatus>(&parsed))
        return *status;

    const auto& request = std::get<Request>(parsed);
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
    const Result<ExitStatus> status = attempt([&] { return run(argc, argv); });
    if (!status)
        printErrorLine("error: " + status.error().message());
    return status.value_or(Failed);
}
