#pragma once

#include "core/formats/torch_pickle/rebuild.h"
#include "core/model/model.h"

namespace ember::pytorch {

// Pickles that lie in no archive: Python's own, joblib's, and the container of PyTorch before 1.6.

/// Whether these first bytes announce a protocol, and go on as a pickle does.
bool announcesPickle(ByteSpan head);
/// Protocols 0 and 1 are known by their first steps.
bool isUnannouncedPickle(ByteSpan head);
/// A pickle in a stream of zlib, in which joblib compresses.
bool isCompressedPickle(ByteSpan head);
Bytes uncompressedPickle(const Bytes& file, Progress& progress);

/// The model of the pickle at `reader`, which is left after it. Arrays and tensors point into the bytes.
Model readPlainPickle(ByteReader& reader, Progress& progress);

/// The function through which a tensor's storage loads itself, from the bytes of an old container.
inline constexpr std::string_view storageLoader = "torch.storage._load_from_bytes";
/// The end of the old container: the list of its storages' keys, and then those storages. `unpickler` has read the
/// pickles before it.
Storages readOldStorages(ByteReader& reader, pickle::Unpickler& unpickler);

}  // namespace ember::pytorch
