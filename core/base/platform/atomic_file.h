#pragma once

#include "core/base/output.h"
#include "core/base/platform/descriptor.h"

#include <filesystem>

namespace ember {

/// `Yes` means that the person was asked, so it also replaces a read-only file.
enum class Replace { No, IfWritable, Yes };

/// Whether a save to `target` would replace a file that is marked as read-only.
bool isWriteProtected(const std::filesystem::path& target);
/// Fails unless this very name is free, or may be replaced.
void requireReplaceable(const std::filesystem::path& file, Replace replace);

/// Writes a sibling of the target and renames it into place on `commit`. Until then the old target stays whole,
/// and afterwards mappings of it and hard links to it keep the old content. Without a commit nothing is left behind.
class AtomicFile final : public Output {
public:
    /// A name that is replaced as it stands, even if it is a link or an input.
    struct Exactly {
        std::filesystem::path file;
    };

    /// Replaces what `fileToReplace` says, and never an input of the command.
    AtomicFile(const std::filesystem::path& target, Replace replace);
    AtomicFile(Exactly target, Replace replace);
    ~AtomicFile() override;

    /// For a new file that takes over from another. One that replaces a file has that file's permissions.
    void takePermissionsOf(const std::filesystem::path& file);
    /// Puts all data on the disk. A save of several files does this for each before it commits the first.
    void makeDurable();
    /// Ends the writing and frees the descriptor. The file waits for its commit under `name`, in the same folder.
    void setAside(const std::filesystem::path& name);
    /// Gives the content one more name. False where the file system has no hard links.
    bool linkAs(const std::filesystem::path& name) const;
    void commit() { commitAs(m_target); }
    void commitAs(const std::filesystem::path& name);

private:
    void put(ByteSpan bytes) override;
    void writeThrough(ByteSpan bytes);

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
