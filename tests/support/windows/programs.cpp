#include "tests/support/programs.h"

#include "core/base/platform/environment.h"
#include "tests/support/locations.h"
#include "tests/windows/failing_calls.h"

#include <csignal>
#include <cstdio>
#include <exception>

namespace ember::test {
namespace {

// Qt Test only says that there was an exception, and throws it again. MinGW then aborts without a word.
[[maybe_unused]] const auto earlierHandler = std::signal(SIGABRT, [](int /*signal*/) {
    try {
        if (const std::exception_ptr thrown = std::current_exception())
            std::rethrow_exception(thrown);
    } catch (const std::exception& exception) {
        std::fprintf(stderr, "what(): %s\n", exception.what());
    }
});

}  // namespace

std::filesystem::path program(const std::string& name) {
    const std::filesystem::path own = windows::programFile().parent_path();
    if (name == "emberscope-cli" && (environmentVariable(roomVariable) || environmentVariable(lockedVariable)))
        return own / "cli_with_failing_calls.exe";
    return own.parent_path().parent_path() / "bin" / (name + ".exe");
}

void startCli(QProcess& process, const QStringList& arguments) {
    // A console of its own would take longer to start than most commands take to run.
    process.setCreateProcessArgumentsModifier([](QProcess::CreateProcessArguments* creation) {
        creation->flags = (creation->flags & ~CREATE_NO_WINDOW) | DETACHED_PROCESS;
    });
    // Debian's Wine 8 fails about one start in two thousand, of an empty program too.
    for (int tries = 0; tries < 3; ++tries) {
        process.start(QString::fromStdString(program("emberscope-cli").string()), arguments);
        if (process.error() != QProcess::FailedToStart)
            return;
    }
}

}  // namespace ember::test
