#pragma once

#include "core/base/bytes.h"

namespace ember {

/// Text that people save, as UTF-8 with no byte-order mark. ICU knows other encodings by their mark, and converts them.
Bytes decodeText(const Bytes& bytes);
/// The same for the first bytes of a file, by which a format is recognised. Empty where they are no text.
std::string textOfHead(ByteSpan head);

/// Without the blanks at their ends, and without the blank lines at the end. CR, LF and CRLF each end a line.
std::vector<std::string> linesOf(std::string_view text);

std::string_view trimmed(std::string_view text, std::string_view blanks = " \t\r\n");

/// "line 3, column 7" for a byte offset into `text`.
std::string lineAndColumn(std::string_view text, std::size_t offset);

}  // namespace ember
