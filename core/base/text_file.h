#pragma once

#include "core/base/bytes.h"

namespace ember {

/// Text that people save, as UTF-8 with no byte-order mark. UTF-16 and UTF-32 are known by their mark and converted;
/// all else is handed back uncopied.
Bytes decodeText(const Bytes& bytes);
bool hasByteOrderMark(ByteSpan head);

/// "line 3, column 7" for a byte offset into `text`.
std::string lineAndColumn(std::string_view text, std::size_t offset);

}  // namespace ember
