#include "core/base/text_file.h"

#include "core/base/spill.h"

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

}  // namespace

bool hasByteOrderMark(ByteSpan head) {
    return findMark(head) != nullptr;
}

Bytes decodeText(const Bytes& bytes) {
    const Mark* mark = findMark(bytes.span());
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

std::string lineAndColumn(std::string_view text, std::size_t offset) {
    const std::string_view before = text.substr(0, offset);
    const std::size_t lineStart = before.rfind('\n') + 1;
    return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1, before.size() - lineStart + 1);
}

}  // namespace ember
