#pragma once

#include "core/formats/blueprint.h"

namespace ember {

struct ZipMember {
    std::string name;
    Blueprint content;  ///< Of an exact size.
};

/// An archive of stored entries, each aligned to 64 bytes so that it can be mapped. Zip64 is used where it is needed.
Blueprint layOutZip(const std::vector<ZipMember>& members);

}  // namespace ember
