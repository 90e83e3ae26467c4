#include "core/base/text.h"

#include <fmt/format.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

std::string scaled(std::uint64_t amount, double step, std::initializer_list<std::string_view> units) {
    auto value = static_cast<double>(amount) / step;
    const auto* unit = units.begin();
    for (; value >= step - 0.05 && unit + 1 != units.end(); ++unit)
        value /= step;
    return fmt::format("{:.1f} {}", value, *unit);
}

/// Spells the special values, and turns "e-05" into "e-5" and "e+20" into "e20".
std::string tidied(double value, std::string text) {
    if (std::isnan(value))
        return "NaN";
    if (std::isinf(value))
        return value > 0 ? "Inf" : "-Inf";
    if (const std::size_t mark = text.find('e'); mark != std::string::npos)
        text = text.substr(0, mark + 1) + std::to_string(std::stoi(text.substr(mark + 1)));
    return text;
}

/// The length of the well-formed UTF-8 sequence that starts `text`, or zero.
std::size_t sequenceLength(std::string_view text) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
    std::size_t length = 0;
    UChar32 point = 0;
    U8_NEXT(bytes, length, text.size(), point);  // NOLINT(bugprone-inc-dec-in-conditions): ICU's macro
    return point >= 0 ? length : 0;
}

/// Controls, the characters that reorder or break the text around them, and the two that XML forbids.
bool isUnprintable(std::string_view character) {
    const auto within = [character](std::string_view first, std::string_view last) {
        return character >= first && character <= last;
    };
    if (character.size() == 1)
        return character.front() < ' ' || character.front() == '\x7f';
    return within("\xc2\x80", "\xc2\x9f") || within("\xe2\x80\xa8", "\xe2\x80\xae") ||
           within("\xe2\x81\xa6", "\xe2\x81\xa9") || within("\xef\xbf\xbe", "\xef\xbf\xbf");
}

}  // namespace

std::string formatCount(std::uint64_t count) {
    return count < 10'000 ? formatExactCount(count) : scaled(count, 1000, {"k", "M", "B", "T"});
}

std::string formatExactCount(std::uint64_t count) {
    std::string text = std::to_string(count);
    for (std::size_t end = text.size(); end > 3; end -= 3)
        text.insert(end - 3, 1, ',');
    return text;
}

std::string formatBytes(std::uint64_t bytes) {
    return bytes < 1024 ? fmt::format("{} B", bytes) : scaled(bytes, 1024, {"KiB", "MiB", "GiB", "TiB"});
}

std::string formatNumber(double value) {
    const double size = std::abs(value);
    return tidied(value, size >= 1e3 && size < 1e6 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value));
}

std::string formatExact(double value) {
    return tidied(value, fmt::format("{}", value));
}

std::string formatExact(float value) {
    return tidied(value, fmt::format("{}", value));
}

std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural) {
    if (count != 1 && plural.empty())
        return fmt::format("{} {}s", formatExactCount(count), noun);
    return fmt::format("{} {}", formatExactCount(count), count == 1 ? noun : plural);
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
    std::string text;
    for (const std::string& part : parts)
        text.append(&part == parts.data() ? "" : separator).append(part);
    return text;
}

std::string listSome(std::span<const std::string> names, std::size_t most) {
    if (names.size() <= most + 1)
        return join(names, ", ");
    return fmt::format("{} and {} more", join(names.first(most), ", "), formatExactCount(names.size() - most));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1))
        parts.push_back(text.substr(0, end));
    parts.push_back(text);
    return parts;
}

bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) > 0;
}

bool isInWordList(std::string_view word, std::string_view list) {
    return std::ranges::count(split(list, ' '), word) > 0;
}

std::string toLowerAscii(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (isUpper(letter))
            letter = static_cast<char>(letter - 'A' + 'a');
    }
    return lower;
}

std::string toUpperAscii(std::string_view text) {
    std::string upper(text);
    for (char& letter : upper) {
        if (isLower(letter))
            letter = static_cast<char>(letter - 'a' + 'A');
    }
    return upper;
}

std::optional<std::uint64_t> parseIndex(std::string_view text) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end() || (text.size() > 1 && text.front() == '0'))
        return std::nullopt;
    return value;
}

std::string shortened(std::string text) {
    constexpr std::size_t most = 100;
    if (text.size() <= most)
        return text;
    std::size_t end = most;
    while (end > 0 && continuesCharacter(text[end]))
        --end;
    return text.substr(0, end) + "…";
}

bool isValidUtf8(std::string_view text) {
    for (std::size_t length = 0; !text.empty(); text.remove_prefix(length)) {
        length = sequenceLength(text);
        if (length == 0)
            return false;
    }
    return true;
}

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const auto lead = static_cast<unsigned char>(text.front());
        const std::size_t length = sequenceLength(text);
        if (length == 0 || isUnprintable(text.substr(0, length))) {
            result += lead == '\n' ? "\\n" : fmt::format("\\x{:02x}", lead);
            text.remove_prefix(1);
        } else {
            result += text.substr(0, length);
            text.remove_prefix(length);
        }
    }
    return result;
}

}  // namespace ember
