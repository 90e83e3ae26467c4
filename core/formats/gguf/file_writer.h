#pragma once

#include "core/formats/file_layout.h"
#include "core/formats/gguf/stored_file.h"

namespace ember::gguf {

/// Fails where general.alignment is there and is no use.
std::uint64_t alignmentOf(const Children& metadata);

/// Whether the data section of `stored` serves these keys and tensors as it is.
bool keepsData(const Children& metadata, const Children& tensors, const StoredFile& stored);

/// One file. The tensors have GGML's types. What is unchanged from `stored`, which may be null, keeps its bytes.
FileLayout layoutOf(const Children& metadata, const Children& tensors, Dialect dialect, const StoredFile* stored);

}  // namespace ember::gguf
