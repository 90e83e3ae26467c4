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
};

bool isZip(ByteSpan head);
/// The name in the first local header; empty for anything but a zip archive.
std::string_view firstZipEntryName(ByteSpan head);

/// The files of an archive, Zip64 included, in the order of its directory. Folders are left out.
std::vector<ZipEntry> listZip(const Bytes& archive);
/// The content of each entry. A stored one is a part of `archive` and is not read; those in deflate or Zstandard are
/// decompressed into one spill and checked against their checksums.
std::vector<Bytes> readZipEntries(const Bytes& archive, std::span<const ZipEntry> entries, Progress& progress);

}  // namespace ember
