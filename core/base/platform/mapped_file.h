#pragma once

#include "core/base/bytes.h"

#include <filesystem>

namespace ember {

class Descriptor;

/// Installs a handler of SIGBUS, by which the lost pages of a file that is cut read as zeros instead of killing the
/// program. A program asks for it once.
void guardMappedFiles();

/// Maps a whole file without reading it. If the file changes later, `verifyUnchanged` fails.
Bytes mapFile(const std::filesystem::path& path);
Bytes mapFile(Descriptor file, std::string name);

/// Asks the system to bring in a range that is about to be read in full, which beats faulting it in page by page.
void prefetch(ByteSpan range);

/// Takes a range of a mapped file that will not be read again soon out of the process's resident memory. It stays
/// readable, and in the system's cache. Any other memory is left alone.
void releasePages(ByteSpan range);

/// While it lives, touching a mapping loads single pages. For readers that hop between headers.
class SparseAccess {
public:
    explicit SparseAccess(ByteSpan range);
    ~SparseAccess();
    SparseAccess(const SparseAccess&) = delete;
    SparseAccess& operator=(const SparseAccess&) = delete;

private:
    ByteSpan m_range;
};

}  // namespace ember
