#include "core/media/text/aligned_text.h"

#include "core/media/text/unicode.h"

#include <algorithm>

namespace ember::media::text {

AlignedText::AlignedText(std::string_view original, Range range)
    : m_bytes(original.substr(range.begin, range.size())), m_growth(growthOf(range.size())), m_start(range.begin) {
    m_origins.reserve(range.size());
    for (std::size_t position = range.begin; position < range.end;) {
        const std::size_t size = characterSize(original[position]);
        m_origins.insert(m_origins.end(), size, Range::of(position, position + size));
        position += size;
    }
}

AlignedText AlignedText::successor() const {
    return {m_growth, m_start};
}

Range AlignedText::originOf(Range range) const {
    const std::uint32_t begin = m_origins[range.begin].begin;
    return {begin, std::max(begin, m_origins[range.end - 1].end)};
}

Range AlignedText::originBefore(std::size_t position) const {
    return position > 0 ? m_origins[position - 1] : Range{m_start, m_start};
}

void AlignedText::append(std::string_view bytes, Range origin) {
    m_growth.check(size() + bytes.size());
    m_bytes += bytes;
    m_origins.resize(size(), origin);
}

void AlignedText::append(char32_t character, Range origin) {
    appendCharacter(m_bytes, character);
    m_growth.check(size());
    m_origins.resize(size(), origin);
}

void AlignedText::append(const AlignedText& source, Range range) {
    m_growth.check(size() + range.size());
    m_bytes += source.bytes(range);
    m_origins.insert(m_origins.end(), source.m_origins.begin() + range.begin, source.m_origins.begin() + range.end);
}

}  // namespace ember::media::text
