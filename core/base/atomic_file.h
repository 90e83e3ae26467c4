#pragma once

#include "core/base/descriptor.h"
#include "core/base/output.h"

#include <filesystem>

namespace ember {

enum class Replace { No, Yes };

/// Writes a sibling of the target and renames it into place on `commit`. Until then the old target stays whole,
/// and afterwards mappings of it stay valid. Without a commit nothing is left behind.
class AtomicFile final : public Output {
public:
    AtomicFile(const std::filesystem::path& target, Replace replace);
    ~AtomicFile() override;

    /// Puts all data on the disk. A save of several files does this for each before it commits the first.
    void makeDurable();
    void commit();

private:
    void put(ByteSpan bytes) override;
    void writeThrough(ByteSpan bytes);
    void refuseToReplace() const;

    std::filesystem::path m_target;
    Replace m_replace;
    std::filesystem::path m_sibling;  ///< Empty while the file has no name.
    Descriptor m_file;
    std::vector<std::byte> m_pending;
    std::uint64_t m_written = 0;
    std::uint64_t m_sentToDisk = 0;
};

void writeFileAtomically(const std::filesystem::path& target, ByteSpan bytes, Replace replace);

}  // namespace ember
