#pragma once

#include "core/formats/file_layout.h"

namespace ember {

struct ZipMember {
    std::string name;
    FileLayout content;  ///< Of an exact size.
    bool deflates = false;
};

struct ZipOptions {
    std::string comment;
    std::uint16_t alignment = 64;  ///< Of each entry's content, so that a stored one can be mapped.
};

/// Zip64 is used where it is needed. The size is an estimate if any member is to be deflated.
FileLayout layOutZip(const std::vector<ZipMember>& members, const ZipOptions& options = {});

}  // namespace ember
