// Renames every tensor of a file, and prints the seconds and how many bytes of the file were touched.
#include "core/api/edit_context.h"
#include "core/api/open.h"
#include "core/base/progress.h"
#include "core/edit/edit.h"

#include <fmt/format.h>

#include <chrono>
#include <fstream>

using namespace ember;

namespace {

/// The pages of the file's mapping that this process has faulted in.
std::uint64_t residentBytesOf(const std::string& file) {
    std::ifstream maps("/proc/self/smaps");
    bool isOurs = false;
    for (std::string line; std::getline(maps, line);) {
        isOurs = isOurs || line.ends_with(file);
        if (isOurs && line.starts_with("Rss:"))
            return std::stoull(line.substr(4)) * 1024;
    }
    fail(ErrorCode::Internal, "the file is not mapped");
}

}  // namespace

int main(int /*argc*/, char** argv) {
    const Result<> outcome = attempt([&] {
        const std::string file = std::filesystem::canonical(argv[1]);
        Progress progress;
        const Snapshot model = api::openModel(file, progress);
        const std::uint64_t before = residentBytesOf(file);
        const auto start = std::chrono::steady_clock::now();
        applyEdit(*model, {"rename_matching", {{"match", "^layers"}, {"to", "encoder.blocks"}}}, api::editContext(),
                  progress);
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        fmt::print("{} {}\n", taken.count(), residentBytesOf(file) - before);
    });
    return outcome ? 0 : 2;
}
