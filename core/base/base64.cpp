#include "core/base/base64.h"

#include <cstdint>

namespace ember {

std::optional<std::string> fromBase64(std::string_view text) {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string bytes;
    std::uint32_t bits = 0;
    unsigned bitCount = 0;
    for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
        const std::size_t value = digits.find(digit);
        if (value == std::string_view::npos)
            return std::nullopt;
        bits = (bits & 0xFF) << 6 | static_cast<std::uint32_t>(value);
        if (bitCount += 6; bitCount >= 8) {
            bitCount -= 8;
            bytes += static_cast<char>(bits >> bitCount);
        }
    }
    return bytes;
}

}  // namespace ember
