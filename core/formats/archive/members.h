#pragma once

#include "core/base/compression.h"
#include "core/formats/zip/zip_reader.h"

#include <optional>

namespace ember {

struct ArchiveMember {
    std::string name;  ///< Without a leading "./". It is never used as a path on a disk.
    std::uint64_t size = 0;
    std::string obstacle;  ///< Why it is not read, as a clause: "it is a link". Empty for an ordinary file.
    std::optional<ZipEntry> entry;
    Bytes stored;  ///< In a tar.
};

bool isTar(ByteSpan head);

/// The files of a zip or a tar, which are never unpacked under their names.
class ArchiveMembers {
public:
    /// `name` is the file that damage is blamed on when it is found later.
    ArchiveMembers(Bytes file, std::string name, Progress& progress);

    const std::vector<ArchiveMember>& all() const { return m_members; }
    /// Enough of its start to tell its format, without decompressing the rest.
    Bytes headOf(const ArchiveMember& member) const;
    /// A part of the archive, unless it is compressed.
    Bytes contentOf(const ArchiveMember& member, Progress& progress) const;

private:
    Bytes m_file;
    std::string m_name;
    std::vector<ArchiveMember> m_members;
};

/// What the first kilobytes of a stream give, up to any damage.
Bytes inflatedHead(ByteSpan compressed, Deflate wrapping);

}  // namespace ember
