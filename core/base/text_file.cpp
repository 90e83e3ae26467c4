#include "core/base/text_file.h"

#include "core/base/error.h"
#include "core/base/platform/spill.h"

#include <fmt/format.h>
#include <unicode/ucnv.h>

#include <algorithm>

namespace ember {

Bytes decodeText(const Bytes& bytes) {
    const std::string start(bytes.text().substr(0, 8));
    UErrorCode status = U_ZERO_ERROR;
    std::int32_t markSize = 0;
    const char* encoding = ucnv_detectUnicodeSignature(start.data(), std::ssize(start), &markSize, &status);
    if (encoding == nullptr && start.find('\0') != std::string::npos) {
        bytes.verifyUnchanged();  // a file that was cut reads as zeros
        fail(ErrorCode::Unsupported, "text cannot hold a zero byte",
             "Save it as UTF-8, or as UTF-16 with a byte-order mark.");
    }
    Bytes body = bytes.slice(markSize, bytes.size() - markSize);
    if (encoding == nullptr || ucnv_compareNames(encoding, "UTF-8") == 0)
        return body;

    const icu::LocalUConverterPointer from(ucnv_open(encoding, &status));
    const icu::LocalUConverterPointer to(ucnv_open("UTF-8", &status));
    ucnv_setToUCallBack(from.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    // Piece by piece, since a JSON record can be larger than memory.
    constexpr std::size_t pieceSize = 64 << 10;
    std::vector<char> buffer(4 * pieceSize);
    Spill text;
    for (std::size_t done = 0; done < body.size(); done += pieceSize) {
        const std::string_view piece = body.text().substr(done, pieceSize);
        const char* input = piece.data();
        char* output = buffer.data();
        std::vector<UChar> pivot(pieceSize);
        UChar* pivotBegin = pivot.data();
        UChar* pivotEnd = pivot.data();
        ucnv_convertEx(to.getAlias(), from.getAlias(), &output, output + buffer.size(), &input, input + piece.size(),
                       pivot.data(), &pivotBegin, &pivotEnd, pivot.data() + pivot.size(), false,
                       done + pieceSize >= body.size(), &status);
        if (U_FAILURE(status))
            failCorrupt(input - bytes.text().data(), fmt::format("the text is not valid {}", encoding));
        text.write(std::string_view(buffer.data(), output));
    }
    return text.finish();
}

std::string textOfHead(ByteSpan head) {
    return std::string(attempt([&] { return decodeText(Bytes::copyOf(head)); }).value_or(Bytes()).text());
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
