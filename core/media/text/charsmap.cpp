#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/normalizers.h"
#include "core/media/text/unicode.h"

#include <unicode/ubrk.h>
#include <unicode/utext.h>

namespace ember::media::text {
namespace {

[[noreturn]] void failDamagedCharsmap() {
    fail(ErrorCode::Corrupt, "the precompiled charsmap is damaged", "Download the tokenizer again.");
}

/// The size of a double array of Darts-clone, that array, and then the replacements, each with a NUL after it.
class Charsmap {
public:
    explicit Charsmap(std::string bytes) : m_bytes(std::move(bytes)) {
        const std::size_t size = m_bytes.size() < unitSize ? 0 : load<std::uint32_t>(asBytes(m_bytes).data());
        if (size == 0 || size % unitSize != 0 || size > m_bytes.size() - unitSize)
            failDamagedCharsmap();
        m_unitCount = size / unitSize;
        if (!isValidUtf8(replacements()))
            failDamagedCharsmap();
    }

    struct Rule {
        std::size_t size = 0;  ///< Of what it replaces; zero where there is no rule.
        std::string_view replacement;
    };

    /// The shortest or the longest that `text` starts with.
    Rule find(std::string_view text, bool takesShortest) const {
        constexpr std::size_t longestRule = 256;
        Rule rule;
        std::size_t leaf = 0;
        std::size_t node = offsetOf(unit(0));
        for (std::size_t size = 1; size <= std::min(text.size(), longestRule); ++size) {
            const auto byte = static_cast<unsigned char>(text[size - 1]);
            node ^= byte;
            if (byte == 0 || node >= m_unitCount || (unit(node) & (isValue | 0xFF)) != byte)
                break;
            const bool hasLeaf = (unit(node) & 0x100) != 0;
            node ^= offsetOf(unit(node));
            if (hasLeaf && (size == text.size() || !continuesCharacter(text[size]))) {
                rule.size = size;
                leaf = node;
                if (takesShortest)
                    break;
            }
        }
        if (rule.size > 0)
            rule.replacement = replacementAt(unit(leaf) & ~isValue);
        return rule;
    }

private:
    static constexpr std::size_t unitSize = sizeof(std::uint32_t);
    static constexpr std::uint32_t isValue = 1U << 31;

    static std::size_t offsetOf(std::uint32_t unit) { return std::size_t{unit >> 10} << ((unit & 0x200) != 0 ? 8 : 0); }

    std::uint32_t unit(std::size_t index) const {
        if (index >= m_unitCount)
            failDamagedCharsmap();
        return load<std::uint32_t>(asBytes(m_bytes).data() + (index + 1) * unitSize);
    }
    std::string_view replacements() const { return std::string_view(m_bytes).substr((m_unitCount + 1) * unitSize); }
    std::string_view replacementAt(std::size_t offset) const {
        if (offset >= replacements().size() || continuesCharacter(replacements()[offset]))
            failDamagedCharsmap();
        const std::string_view rest = replacements().substr(offset);
        return rest.substr(0, rest.find('\0'));
    }

    std::string m_bytes;
    std::size_t m_unitCount = 0;
};

/// Where each of a text's grapheme clusters ends.
std::vector<std::uint32_t> graphemeEndsOf(std::string_view text) {
    UErrorCode status = U_ZERO_ERROR;
    // Opening one takes longer than a short text does.
    thread_local const std::unique_ptr<UBreakIterator, void (*)(UBreakIterator*)> breaks(
        ubrk_open(UBRK_CHARACTER, "", nullptr, 0, &status), ubrk_close);
    const std::unique_ptr<UText, UText* (*)(UText*)> source(
        utext_openUTF8(nullptr, text.data(), static_cast<std::int64_t>(text.size()), &status), utext_close);
    if (breaks)
        ubrk_setUText(breaks.get(), source.get(), &status);
    if (!breaks || U_FAILURE(status) != 0)
        fail(ErrorCode::Unsupported, "ICU has no rules for grapheme clusters", "Install ICU's data.");
    std::vector<std::uint32_t> ends;
    for (int end = ubrk_next(breaks.get()); end != UBRK_DONE; end = ubrk_next(breaks.get()))
        ends.push_back(end);
    return ends;
}

/// The characters of the replacement take the places of those in `range`, and any more share the last.
void appendInPlaceOf(std::string_view replacement, const AlignedText& source, Range range, AlignedText& result) {
    std::size_t place = range.begin;
    for (std::size_t position = 0; position < replacement.size(); position += characterSize(replacement[position])) {
        result.append(characterAt(replacement, position), source.originOf(place));
        if (const std::size_t next = place + characterSize(source.bytes()[place]); next < range.end)
            place = next;
    }
}

AlignedText mappedByLongest(const AlignedText& text, const Charsmap& charsmap) {
    AlignedText result = text.successor();
    for (std::size_t position = 0; position < text.size();) {
        const auto [size, replacement] = charsmap.find(text.bytes().substr(position), false);
        const Range range = Range::of(position, position + (size > 0 ? size : characterSize(text.bytes()[position])));
        result.append(size > 0 ? replacement : text.bytes(range), text.originOf(range));
        position = range.end;
    }
    return result;
}

AlignedText mappedByClusters(const AlignedText& text, const Charsmap& charsmap) {
    constexpr std::size_t longestCluster = 5;
    AlignedText result = text.successor();
    const auto replace = [&](Range range) {
        const Charsmap::Rule rule = charsmap.find(text.bytes(range), true);
        appendInPlaceOf(rule.replacement, text, range, result);
        return rule.size > 0;
    };
    std::size_t position = 0;
    for (const std::uint32_t end : graphemeEndsOf(text.bytes())) {
        if (end - position <= longestCluster && replace(Range::of(position, end)))
            position = end;
        while (position < end) {
            const Range character = Range::of(position, position + characterSize(text.bytes()[position]));
            if (!replace(character))
                result.append(text, character);
            position = character.end;
        }
    }
    return result;
}

}  // namespace

Normalizer charsmapNormalizer(std::string charsmap, bool byClusters) {
    if (charsmap.empty())
        return [](const AlignedText& text, Progress&) { return text; };
    return [byClusters, rules = std::make_shared<const Charsmap>(std::move(charsmap))](const AlignedText& text,
                                                                                       Progress&) {
        return byClusters ? mappedByClusters(text, *rules) : mappedByLongest(text, *rules);
    };
}

}  // namespace ember::media::text
