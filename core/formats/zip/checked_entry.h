#pragma once

#include "core/formats/zip/zip_reader.h"

namespace ember {

/// The content of a stored entry, unread. The first `verifyUnchanged` on it, on a part of it or on a tensor over it
/// reads it all, and that call and every later one fail with Corrupt if it does not have the entry's checksum.
Bytes checkedEntry(Bytes content, const ZipEntry& entry, std::string file);

/// While it lives, this thread's `verifyUnchanged` reports known damage and reads no entry to look for more. For
/// whoever has read only a few values, and must not wait for all the others.
class PartialRead {
public:
    PartialRead();
    ~PartialRead();
    PartialRead(const PartialRead&) = delete;
    PartialRead& operator=(const PartialRead&) = delete;
};

}  // namespace ember
