#include "core/base/shorten.h"

namespace ember {

std::string shortened(std::string text) {
    constexpr std::size_t most = 100;
    if (text.size() <= most)
        return text;
    std::size_t end = most;
    while (end > 0 && (text[end] & 0xc0) == 0x80)
        --end;
    return text.substr(0, end) + "…";
}

}  // namespace ember
