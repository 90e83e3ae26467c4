#pragma once

#include <cstdint>
#include <random>
#include <string_view>

namespace ember::runtime {

/// Random numbers that are the same with every standard library, unlike those of its distributions.
class Random {
public:
    /// `uniform` then gives what NumPy's RandomState does, as ONNX's cases of Dropout expect.
    explicit Random(std::uint32_t seed) : m_engine(seed) {}
    /// A stream of its own for each name and turn.
    Random(std::uint64_t seed, std::string_view name, std::uint64_t turn = 0);

    double uniform();  ///< From 0 up to 1.
    double normal();

private:
    std::mt19937 m_engine;
};

}  // namespace ember::runtime
