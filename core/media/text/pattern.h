#pragma once

#include "core/media/text/aligned_text.h"
#include "core/media/text/step.h"

namespace ember::media::text {

/// Appends the matches in a text, from left to right and without overlap. Any thread may call it.
using Pattern = std::function<void(std::string_view text, std::vector<Range>& matches, Progress& progress)>;

Pattern literalPattern(std::string literal);
/// Each character is a match of its own.
Pattern characterPattern(bool (*matches)(char32_t));
/// In Oniguruma's syntax. A search fails once it has backtracked far more often than the text has bytes.
Pattern regexPattern(const std::string& regex);
/// The step's "pattern".
Pattern patternOf(const Step& step);

/// `text` with each `from` replaced.
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

}  // namespace ember::media::text
