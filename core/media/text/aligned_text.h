#pragma once

#include "core/media/text/text_limits.h"

#include <string>
#include <vector>

namespace ember::media::text {

/// In bytes.
struct Range {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;

    static Range of(std::size_t begin, std::size_t end) {
        return {static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end)};
    }
    std::size_t size() const { return end - begin; }
};

/// A text on its way through a tokenizer. Each byte knows the character of the user's text that it came from.
class AlignedText {
public:
    /// The part `range` of the user's text.
    AlignedText(std::string_view original, Range range);
    /// An empty one, to be filled with what a step makes of this.
    AlignedText successor() const;

    std::string_view bytes() const { return m_bytes; }
    std::string_view bytes(Range range) const { return bytes().substr(range.begin, range.size()); }
    std::size_t size() const { return m_bytes.size(); }
    Range originOf(std::size_t position) const { return m_origins[position]; }
    /// `range` is not empty.
    Range originOf(Range range) const;
    /// The origin of what is inserted at this position: that of the character before it.
    Range originBefore(std::size_t position) const;

    void append(std::string_view bytes, Range origin);
    void append(char32_t character, Range origin);
    void append(const AlignedText& source, Range range);

private:
    AlignedText(Limit growth, std::uint32_t start) : m_growth(growth), m_start(start) {}

    std::string m_bytes;
    std::vector<Range> m_origins;
    Limit m_growth;
    std::uint32_t m_start;
};

}  // namespace ember::media::text
