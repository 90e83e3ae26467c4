// libFuzzer's entry points. It ignores options that start with two dashes, so those are ours:
//   --list            print the names of the targets
//   --target=NAME     the one to fuzz
//   --seeds=FOLDER    write its seeds there and stop
//   --cpu-seconds=N   stop after that much processor time

#include "core/base/parallel.h"
#include "core/base/platform/process.h"
#include "core/base/text.h"
#include "tests/fuzz/target.h"

#include <fmt/format.h>
#include <sys/time.h>

#include <csignal>
#include <ctime>
#include <fstream>
#include <map>
#include <utility>

namespace {

using namespace ember;

constexpr int secondsForAnInput = 10;

fuzz::Target target;
std::optional<std::uint64_t> cpuSeconds;

[[noreturn]] void report(std::string_view finding) {
    fmt::print(stderr, "FINDING: {}\n", printable(finding));
    std::abort();
}

/// libFuzzer's own timeout counts the time on the wall, and so blames the input for a busy machine.
void limitProcessorTime(int seconds) {
    const itimerval timer{.it_value = {.tv_sec = seconds}};
    ::setitimer(ITIMER_PROF, &timer, nullptr);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
    prepareProcess();
    std::map<std::string_view, std::string> options;
    for (const std::string_view argument : std::span(*arguments, *count)) {
        const std::size_t sign = std::min(argument.find('='), argument.size());
        options[argument.substr(0, sign)] = argument.substr(std::min(sign + 1, argument.size()));
    }
    for (const fuzz::Target& each : fuzz::allTargets()) {
        if (options.contains("--list"))
            fmt::print("{}\n", each.name);
        if (each.name == options["--target"])
            target = each;
    }
    if (target.run == nullptr && !options.contains("--list"))
        fmt::print(stderr, "Give --target=NAME; --list has the names.\n");
    if (target.run == nullptr)
        std::exit(options.contains("--list") ? 0 : 2);
    if (options.contains("--seeds")) {
        std::size_t number = 0;
        for (const std::string& seed : target.seeds())
            std::ofstream(fmt::format("{}/seed-{}", options["--seeds"], ++number), std::ios::binary) << seed;
        std::exit(0);
    }
    cpuSeconds = parseIndex(options["--cpu-seconds"]);
    setThreadCount(1);
    std::signal(SIGPROF, [](int) { std::abort(); });
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    limitProcessorTime(secondsForAnInput);
    const Result<bool> outcome = attempt([&] { return fuzz::feed(target, std::as_bytes(std::span(data, size))); });
    limitProcessorTime(0);
    if (!outcome)
        report(outcome.error().message());
    if (cpuSeconds && std::cmp_greater_equal(std::clock() / CLOCKS_PER_SEC, *cpuSeconds))
        std::raise(SIGUSR1);  // libFuzzer stops, and prints its figures
    return 0;
}
