#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// UTF-8 and the classes of characters that tokenizers use. Texts are valid UTF-8 unless a function says otherwise.
namespace ember::media::text {

inline constexpr std::string_view replacementCharacter = "\xEF\xBF\xBD";
/// SentencePiece's sign for a space, U+2581.
inline constexpr std::string_view spaceSign = "\xE2\x96\x81";

/// The bytes in the character that starts so.
constexpr std::size_t characterSize(char first) {
    const auto byte = static_cast<unsigned char>(first);
    return byte < 0xC0 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
}

char32_t characterAt(std::string_view text, std::size_t position);
/// Where the character before `position` starts.
std::size_t previousCharacter(std::string_view text, std::size_t position);
void appendCharacter(std::string& text, char32_t character);
/// For each position in the text, and for its end, how many characters start before it.
std::vector<std::uint32_t> characterCounts(std::string_view text);

/// Any bytes, with U+FFFD for each stretch that is not UTF-8.
std::string repaired(std::string_view bytes);
/// Any bytes, with "\xE2" for each that is not UTF-8.
std::string withBytesEscaped(std::string_view bytes);

/// Character by character, so a final sigma is like any other.
void appendLowercase(std::string& text, char32_t character);
std::string lowercased(std::string_view text);

bool isWhitespace(char32_t character);
bool isNumeric(char32_t character);
/// As \w matches.
bool isOfWord(char32_t character);

// Hugging Face's tokenizers, and so the models that were trained with it, know these from Unicode 8 and 9 only.

/// Unicode's punctuation, and every sign of ASCII.
bool isPunctuation(char32_t character);
/// Also a character for formatting or for private use.
bool isControl(char32_t character);
bool isNonspacingMark(char32_t character);
bool isMark(char32_t character);
/// Whether the normal forms change or move it at all.
bool isKnownToNormalForms(char32_t character);

/// GPT-2 spells each byte as a character that prints.
std::string_view spellingOfByte(unsigned char byte);
/// The bytes that a token spells so. One with any other character stands for itself.
std::string bytesSpelledBy(std::string_view token);

}  // namespace ember::media::text
