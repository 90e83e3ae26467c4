#pragma once

#include "core/base/bytes.h"

namespace ember::fuzz {

// A bundle is the files of a zip archive in a row, each after a line with its name. It has no sizes, offsets or
// checksums, so a file in it can be changed freely and still reaches its parser.

std::string bundleOf(const Bytes& archive);
/// What to append to a bundle to add a file.
std::string bundled(std::string_view name, std::string_view content);
Bytes archiveOf(const Bytes& bundle);

}  // namespace ember::fuzz
