#include "core/base/text_file.h"

#include "core/base/error.h"
#include "core/base/platform/spill.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace ember {
namespace {

using namespace std::string_view_literals;

struct Mark {
    std::string_view bytes;
    const char* encoding;
};
// UTF-32LE's mark starts with UTF-16LE's, so it comes first.
constexpr std::array marks{Mark{"\xef\xbb\xbf"sv, "UTF-8"}, Mark{"\xff\xfe\0\0"sv, "UTF-32LE"},
                           Mark{"\0\0\xfe\xff"sv, "UTF-32BE"}, Mark{"\xff\xfe"sv, "UTF-16LE"},
                           Mark{"\xfe\xff"sv, "UTF-16BE"}};

const Mark* findMark(ByteSpan head) {
    const auto* mark =
        std::ranges::find_if(marks, [&](const Mark& each) { return asText(head).starts_with(each.bytes); });
    return mark != marks.end() ? mark : nullptr;
}

/// Whether it starts with ASCII letters that each have a zero beside them.
bool looksLikeUtf16(std::string_view text) {
    const std::string_view start = text.substr(0, 16);
    const std::size_t zeroAt = start.starts_with('\0') ? 0 : 1;
    for (std::size_t at = 0; at < start.size(); ++at) {
        const char byte = start[at];
        if (at % 2 == zeroAt ? byte != '\0' : (byte < ' ' || byte > '~') && (byte < '\t' || byte > '\r'))
            return false;
    }
    return start.size() >= 4;
}

}  // namespace

bool hasByteOrderMark(ByteSpan head) {
    return findMark(head) != nullptr;
}

Bytes decodeText(const Bytes& bytes) {
    const Mark* mark = findMark(bytes.span());
    if (mark == nullptr && looksLikeUtf16(bytes.text()))
        fail(ErrorCode::Unsupported, "this looks like UTF-16 text without a byte-order mark", "Save it as UTF-8.");
    if (mark == nullptr)
        return bytes;
    Bytes body = bytes.slice(mark->bytes.size(), bytes.size() - mark->bytes.size());
    if (mark == marks.data())
        return body;

    const std::unique_ptr<void, decltype(&iconv_close)> converter(iconv_open("UTF-8", mark->encoding), iconv_close);
    auto* input = const_cast<char*>(body.text().data());  // iconv does not write to its input
    std::size_t inputLeft = body.size();
    std::vector<char> buffer(64 << 10);
    Spill text;
    while (inputLeft > 0) {
        char* output = buffer.data();
        std::size_t outputLeft = buffer.size();
        if (iconv(converter.get(), &input, &inputLeft, &output, &outputLeft) == SIZE_MAX && errno != E2BIG)
            failCorrupt(bytes.size() - inputLeft, fmt::format("the text is not valid {}", mark->encoding));
        text.write(std::string_view(buffer.data(), buffer.size() - outputLeft));
    }
    return text.finish();
}

std::vector<std::string> linesOf(std::string_view text) {
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    std::vector<std::string> lines;
    while (!text.empty()) {
        const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
        lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
        text.remove_prefix(line.size());
        text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
    }
    return lines;
}

std::string_view trimmed(std::string_view text, std::string_view blanks) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string lineAndColumn(std::string_view text, std::size_t offset) {
    const std::string_view before = text.substr(0, offset);
    const std::size_t lineStart = before.rfind('\n') + 1;
    return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1, before.size() - lineStart + 1);
}

}  // namespace ember
