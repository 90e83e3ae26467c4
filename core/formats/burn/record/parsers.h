#pragma once

#include "core/base/diagnostic.h"
#include "core/formats/burn/record/value_builder.h"

namespace ember::burn {

/// Byte strings stay where they are.
Document parseMessagePack(const Bytes& bytes, Progress& progress);
/// Also takes the bare NaN and Infinity that Python writes, and adds a warning if it met them.
Document parseJson(const Bytes& text, Progress& progress, Diagnostics& warnings);
/// `offset` is where the bytes lie in their file.
Document parseCbor(const Bytes& bytes, std::uint64_t offset, Progress& progress);

}  // namespace ember::burn
