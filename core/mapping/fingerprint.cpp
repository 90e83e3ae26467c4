#include "core/mapping/fingerprint.h"

#include "core/base/bytes.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace ember {

std::uint64_t fingerprintOf(const Tensor& tensor, Progress& progress, std::uint64_t most) {
    constexpr std::uint64_t oddMixer = 0x9e3779b97f4a7c15;
    const std::uint64_t end = std::min(most, tensor.elementCount());
    std::uint64_t hash = 0;
    Scratch scratch;
    for (std::uint64_t first = 0; first < end; first += Tensor::chunkLength) {
        const std::uint64_t count = std::min(Tensor::chunkLength, end - first);
        hash =
            std::rotl(hash, 29) * oddMixer + std::hash<std::string_view>()(asText(tensor.read(first, count, scratch)));
        progress.advance(count);
    }
    std::optional<PartialRead> partial;
    if (end < tensor.elementCount())
        partial.emplace();
    tensor.verifyUnchanged();
    return hash;
}

}  // namespace ember
