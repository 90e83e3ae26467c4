#pragma once

#include "core/base/bytes.h"

namespace ember {

/// Text that people save, as UTF-8 with no byte-order mark. UTF-16 and UTF-32 are known by their mark and converted;
/// UTF-16 without one is refused, and all else is handed back uncopied.
Bytes decodeText(const Bytes& bytes);
bool hasByteOrderMark(ByteSpan head);

/// Without the blanks at their ends, and without the blank lines at the end. CR, LF and CRLF each end a line.
std::vector<std::string> linesOf(std::string_view text);

std::string_view trimmed(std::string_view text, std::string_view blanks = " \t\r\n");

/// "line 3, column 7" for a byte offset into `text`.
std::string lineAndColumn(std::string_view text, std::size_t offset);

}  // namespace ember
