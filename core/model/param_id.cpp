#include "core/model/param_id.h"

#include <optional>
#include <random>

namespace ember {
namespace {

constexpr std::string_view alphabet = "0123456789abcdefghijklmnopqrstuv";

/// Unpadded base32 of up to eight bytes, which are the number in little-endian order.
std::optional<std::uint64_t> decode(std::string_view text) {
    if (text.empty() || text.size() > 13)
        return std::nullopt;
    std::uint64_t number = 0;
    unsigned pending = 0;
    int pendingBits = 0;
    int shift = 0;
    for (const char letter : text) {
        const std::size_t digit = alphabet.find(letter);
        if (digit == std::string_view::npos)
            return std::nullopt;
        pending = pending << 5 | digit;
        pendingBits += 5;
        if (pendingBits >= 8) {
            pendingBits -= 8;
            number |= std::uint64_t{pending >> pendingBits} << shift;
            pending &= (1U << pendingBits) - 1;
            shift += 8;
        }
    }
    return pending == 0 && pendingBits < 5 ? std::optional(number) : std::nullopt;
}

/// 64-bit FNV-1a. Converted files hold these numbers, so the function must never change.
std::uint64_t stableHash(std::string_view text) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char letter : text)
        hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
    return hash;
}

}  // namespace

ParamId ParamId::fromNumber(std::uint64_t number) {
    const std::uint64_t bits = __builtin_bswap64(number);
    std::string text;
    for (int shift = 59; shift >= 0; shift -= 5)
        text += alphabet[bits >> shift & 31];
    text += alphabet[bits << 1 & 31];
    return ParamId(std::move(text));
}

ParamId ParamId::random() {
    thread_local std::random_device device;
    return fromNumber(std::uniform_int_distribution<std::uint64_t>()(device));
}

bool ParamId::isNumeric() const {
    return decode(m_text).has_value();
}

std::uint64_t ParamId::number() const {
    const std::optional<std::uint64_t> spelled = decode(m_text);
    return spelled ? *spelled : stableHash(m_text);
}

}  // namespace ember
