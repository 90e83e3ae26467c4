#pragma once

#include "core/formats/zip/zip_reader.h"

namespace ember {

/// The content of a stored entry, unread. The first `verifyUnchanged` on it, on a part of it or on a tensor over it
/// reads it all, and that call and every later one fail with Corrupt if it does not have the entry's checksum.
Bytes checkedEntry(Bytes content, const ZipEntry& entry, std::string file);

}  // namespace ember
