#include "core/runtime/engine/random.h"

#include <cmath>
#include <numbers>
#include <vector>

namespace ember::runtime {

Random::Random(std::uint64_t seed, std::string_view name, std::uint64_t turn) {
    std::vector<std::uint64_t> words{seed, seed >> 32, turn};
    for (const unsigned char letter : name)
        words.push_back(letter);
    std::seed_seq sequence(words.begin(), words.end());
    m_engine.seed(sequence);
}

double Random::uniform() {
    const std::uint64_t high = m_engine() >> 5;
    return static_cast<double>(high << 26 | m_engine() >> 6) * 0x1p-53;
}

double Random::normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
}

}  // namespace ember::runtime
