// The floor under `inspect --stats` and `diff`: maps the files and adds up their words on all cores.
#include "core/base/parallel.h"
#include "core/base/platform/mapped_file.h"

#include <algorithm>
#include <atomic>
#include <cstdio>

using namespace ember;

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a failure may simply end a benchmark
    constexpr std::size_t pieceSize = 8 << 20;
    std::atomic<std::uint64_t> total = 0;
    for (const char* name : std::span(argv, argc).subspan(1)) {
        const Bytes file = mapFile(name);
        parallelFor((file.size() + pieceSize - 1) / pieceSize, [&](std::size_t index, unsigned) {
            const ByteSpan rest = file.span().subspan(index * pieceSize);
            const ByteSpan piece = rest.first(std::min(rest.size(), pieceSize));
            prefetch(piece);
            std::uint64_t sum = 0;
            for (std::size_t word = 0; word < piece.size() / sizeof sum; ++word)
                sum += load<std::uint64_t>(piece.data() + word * sizeof sum);
            total += sum;
        });
    }
    std::printf("%llx\n", static_cast<unsigned long long>(total));
}
