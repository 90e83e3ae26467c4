// Writes the logits that a decoder gives after each token, as f32, to the standard output. The arguments are the model
// and the token ids.
#include "core/api/forward.h"
#include "core/base/error.h"
#include "core/base/platform/process.h"
#include "core/runtime/decoding/decoder.h"

#include <fmt/format.h>

#include <cstdio>

using namespace ember;

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a failure may simply end a benchmark
    prepareProcess();
    const Result<> outcome = attempt([&] {
        Progress progress;
        const api::Forwarded opened =
            api::forward(api::openModel(argv[1], progress), {}, api::ForwardSearch::Needed, progress);
        ForwardPass pass = *opened.forwardPass;
        pass.options.decodes = true;
        const Snapshot model = withForwardPass(*opened.checkpoint, pass, progress).accepted();
        runtime::Decoder decoder(*model);
        std::vector<std::int64_t> ids;
        for (const char* id : std::span(argv, argc).subspan(2)) {
            ids.push_back(std::stoll(id));
            const std::span<const float> logits = decoder.logitsAfter(ids, progress);
            std::fwrite(logits.data(), sizeof(float), logits.size(), stdout);
        }
    });
    if (!outcome)
        fmt::print(stderr, "{}\n", outcome.error().message());
    return outcome ? 0 : 2;
}
