#pragma once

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
std::string toLowerAscii(std::string_view text);
std::string toUpperAscii(std::string_view text);
constexpr bool isDigit(char letter) {
    return letter >= '0' && letter <= '9';
}
constexpr bool isUpper(char letter) {
    return letter >= 'A' && letter <= 'Z';
}
constexpr bool isCapitalised(std::string_view text) {
    return !text.empty() && isUpper(text.front());
}
/// The value of a plain decimal with no sign and no leading zero.
std::optional<std::uint64_t> parseIndex(std::string_view text);

bool isValidUtf8(std::string_view text);
/// Escapes control characters and invalid UTF-8, so that text from a file cannot drive a terminal.
std::string printable(std::string_view text);

}  // namespace ember
