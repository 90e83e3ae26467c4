#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ember {

// The one formatter of numbers for people. None of these depends on the locale.
std::string formatCount(std::uint64_t count);       ///< "512", "124.4 M"
std::string formatExactCount(std::uint64_t count);  ///< "124,439,808"
std::string formatBytes(std::uint64_t bytes);       ///< "474.7 MiB"
std::string formatNumber(double value);             ///< Four significant digits: "0.1234", "3.05e-5", "NaN"
/// The shortest text that reads back as exactly this value.
std::string formatExact(double value);
std::string formatExact(float value);
/// "1 tensor", "1,024 tensors".
std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural = {});

std::string join(std::span<const std::string> parts, std::string_view separator);
/// "a, b, c and 4 more".
std::string listSome(std::span<const std::string> names, std::size_t most = 3);
std::vector<std::string_view> split(std::string_view text, char separator);
bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words);
/// Whether a list of words that are apart by spaces has this one.
bool isInWordList(std::string_view word, std::string_view list);
std::string toLowerAscii(std::string_view text);
std::string toUpperAscii(std::string_view text);
constexpr bool isDigit(char letter) {
    return letter >= '0' && letter <= '9';
}
constexpr bool isUpper(char letter) {
    return letter >= 'A' && letter <= 'Z';
}
constexpr bool isLower(char letter) {
    return letter >= 'a' && letter <= 'z';
}
constexpr bool isWordCharacter(char letter) {
    return isLower(letter) || isUpper(letter) || isDigit(letter) || letter == '_';
}
constexpr bool isCapitalised(std::string_view text) {
    return !text.empty() && isUpper(text.front());
}
/// The value of a plain decimal with no sign and no leading zero.
std::optional<std::uint64_t> parseIndex(std::string_view text);
/// Nothing unless the whole text is a number that fits.
template <typename Number>
std::optional<Number> parseNumber(std::string_view text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}
/// "12" of "conv12".
constexpr std::string_view digitsAtEnd(std::string_view name) {
    return name.substr(name.find_last_not_of("0123456789") + 1);
}

/// Whether a byte of UTF-8 is not the first of its character.
constexpr bool continuesCharacter(char byte) {
    return (byte & 0xc0) == 0x80;
}
/// At most one screen line of a value.
std::string shortened(std::string text);
bool isValidUtf8(std::string_view text);
/// Escapes control characters and invalid UTF-8, so that text from a file cannot drive a terminal.
std::string printable(std::string_view text);

}  // namespace ember
