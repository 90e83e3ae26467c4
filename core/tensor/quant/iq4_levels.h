#pragma once

#include <cstdint>

namespace ember::gguf {

/// What the nibbles of IQ4_NL and IQ4_XS stand for.
alignas(16) inline constexpr std::int8_t iq4Levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                          1,    13,   25,  38,  53,  69,  89,  113};

}  // namespace ember::gguf
