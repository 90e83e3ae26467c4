// Runs a text model on lengths that it has not seen. Prints the median seconds of a first run and of a warm run on
// those lengths, and how many weights were packed meanwhile. The arguments are the model, the threads and a length.
#include "core/api/open.h"
#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/platform/process.h"
#include "core/runtime/session.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

using namespace ember;

namespace {

double secondsOfRun(runtime::Session& session, std::uint64_t length) {
    runtime::Inputs inputs;
    for (const Value& input : session.graph().requiredInputs())
        inputs.emplace(input.name, tensorOf(DType::I64, {1, length}, std::vector<double>(length, 1)));
    Progress progress;
    const auto start = std::chrono::steady_clock::now();
    session.run(inputs, progress);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double medianOf(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

}  // namespace

int main(int /*argc*/, char** argv) {
    prepareProcess();
    const Result<> outcome = attempt([&] {
        setThreadCount(std::stoul(argv[2]));
        const std::uint64_t middle = std::stoull(argv[3]);
        Progress progress;
        runtime::Session session(*api::openModel(argv[1], progress));
        secondsOfRun(session, middle);
        const std::uint64_t packed = session.packedWeightCount();
        std::vector<double> first;
        std::vector<double> warm;
        for (std::uint64_t distance = 1; distance <= 12; ++distance) {
            for (const std::uint64_t length : {middle - distance, middle + distance}) {
                first.push_back(secondsOfRun(session, length));
                warm.push_back(secondsOfRun(session, length));
            }
        }
        fmt::print("{} {} {}\n", medianOf(first), medianOf(warm), session.packedWeightCount() - packed);
    });
    return outcome ? 0 : 2;
}
