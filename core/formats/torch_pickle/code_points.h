#pragma once

#include <cstdint>
#include <string>

namespace ember::pickle {

inline std::string utf8Of(std::uint32_t point) {
    const int more = int{point >= 0x80} + int{point >= 0x800} + int{point >= 0x10000};
    std::string text(1, static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | point >> 6 * more));
    for (int rest = more - 1; rest >= 0; --rest)
        text += static_cast<char>(0x80 | (point >> 6 * rest & 0x3f));
    return text;
}

}  // namespace ember::pickle
