#pragma once

#include "core/base/bytes.h"
#include "core/base/progress.h"

namespace ember {

struct ZipEntry {
    std::string name;
    std::uint16_t flags = 0;
    std::uint16_t method = 0;
    std::uint32_t checksum = 0;
    std::uint64_t storedSize = 0;
    std::uint64_t size = 0;
    std::uint64_t headerOffset = 0;
    bool isSymlink = false;  ///< Then its content is the path that it points to.

    /// PyTorch writes zeros when it is told to save the time of summing.
    bool hasChecksum() const { return checksum != 0; }
    bool isCompressed() const { return method != 0; }
};

bool isZip(ByteSpan head);
/// The name in the first local header; empty for anything but a zip archive.
std::string_view firstZipEntryName(ByteSpan head);

/// The files of an archive, Zip64 included, in the order of its directory. Folders are left out.
std::vector<ZipEntry> listZip(const Bytes& archive);
/// The content of each entry. A stored one is a part of `archive` and is not read until it is verified, which blames
/// any damage on `file`; see `checkedEntry`. Those in deflate or Zstandard are decompressed into one spill and
/// checked at once.
std::vector<Bytes> readZipEntries(const Bytes& archive, std::span<const ZipEntry> entries, Progress& progress,
                                  const std::string& file = {});
/// An entry as it lies in the archive, compressed or not, and with no check.
Bytes storedBytes(const Bytes& archive, const ZipEntry& entry);
std::string_view zipComment(const Bytes& archive);
/// How many bytes are neither in an entry nor in the archive's own records.
std::uint64_t bytesOutsideEntries(const Bytes& archive);

/// The content of a stored entry, unread. The first `verifyUnchanged` on it, on a part of it or on a tensor over it
/// reads it all, and that call and every later one fail with Corrupt if it does not have the entry's checksum.
Bytes checkedEntry(Bytes content, const ZipEntry& entry, std::string file);

}  // namespace ember
