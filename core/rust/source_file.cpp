#include "core/rust/source_file.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

/// Beyond it a byte counts as a character, so that many errors in one long line cost little.
constexpr std::size_t longestCounted = 1000;

std::size_t charactersIn(std::string_view text) {
    return text.size() - std::ranges::count_if(text.substr(0, longestCounted), continuesCharacter);
}

}  // namespace

SourceFile::SourceFile(std::filesystem::path filePath, std::string fileText)
    : path(std::move(filePath)), text(std::move(fileText)), lineStarts{0} {
    for (std::size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 1))
        lineStarts.push_back(at + 1);
}

std::string_view Location::text() const {
    return file != nullptr ? std::string_view(file->text).substr(begin, end - begin) : std::string_view();
}

std::size_t Location::line() const {
    return file != nullptr ? std::ranges::upper_bound(file->lineStarts, begin) - file->lineStarts.begin() : 1;
}

TextSpan Location::span() const {
    if (file == nullptr)
        return {};
    const std::size_t number = line();
    const Location before{file, file->lineStarts[number - 1], begin};
    const std::string_view start = text().substr(0, longestCounted);
    const std::string_view first = start.substr(0, start.find_first_of("\r\n"));
    return {number, charactersIn(before.text()) + 1, std::max<std::size_t>(charactersIn(first), 1)};
}

std::string Location::place() const {
    return fmt::format("{}:{}", file == nullptr || file->isLibrary() ? "library" : file->path.filename().string(),
                       line());
}

Error errorAt(Location where, std::string cause, std::string remedy) {
    Error error{.code = ErrorCode::Unsupported, .cause = std::move(cause), .remedy = std::move(remedy)};
    if (where.file != nullptr) {
        error.file = where.file->path.string();
        error.span = where.span();
    }
    return error;
}

void failAt(Location where, std::string cause, std::string remedy) {
    fail(errorAt(where, std::move(cause), std::move(remedy)));
}

}  // namespace ember::rust
