#include "core/base/atomic_file.h"

#include "core/base/error.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>

namespace ember {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t bufferSize = 256 << 10;
constexpr std::uint64_t writeBackStep = 16 << 20;

fs::path folderOf(const fs::path& file) {
    return file.has_parent_path() ? file.parent_path() : ".";
}

fs::path siblingName(const fs::path& target) {
    std::random_device random;
    return folderOf(target) / fmt::format(".emberscope-{:08x}{:08x}.part", random(), random());
}

/// Saving through a link changes the file behind it and keeps the link.
fs::path behindLinks(const fs::path& path) {
    std::error_code error;
    if (!fs::is_symlink(path, error))
        return path;
    const fs::path real = fs::canonical(path, error);
    return error ? path : real;
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& target, Replace replace) : m_target(behindLinks(target)), m_replace(replace) {
    struct stat old{};
    const bool exists = ::stat(m_target.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        fail({.code = ErrorCode::Io,
              .file = m_target.string(),
              .cause = "this is not an ordinary file, so it cannot be replaced",
              .remedy = "Choose another name."});
    if (exists && replace == Replace::No)
        refuseToReplace();

    // A nameless file vanishes even if the program is killed. Naming it later needs /proc.
    if (::access("/proc/self/fd", X_OK) == 0)
        m_file = Descriptor(::open(folderOf(m_target).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    if (!m_file.isOpen()) {
        m_sibling = siblingName(m_target);
        m_file = Descriptor(::open(m_sibling.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    }
    if (!m_file.isOpen())
        failSystemCall(m_target.string(), "create the file");
    if (exists)
        ::fchmod(m_file.number(), old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
    if (!m_sibling.empty())
        ::unlink(m_sibling.c_str());
    if (m_file.isOpen())
        return;
    // This waits for the disk. In `commit` it would hold up the next file of a model that has several, and a kill
    // meanwhile would leave new files beside old ones.
    const Descriptor folder(::open(folderOf(m_target).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder.isOpen())
        ::fsync(folder.number());
}

void AtomicFile::put(ByteSpan bytes) {
    if (m_pending.size() + bytes.size() >= bufferSize) {
        writeThrough(m_pending);
        m_pending.clear();
    }
    if (bytes.size() >= bufferSize)
        writeThrough(bytes);
    else
        m_pending.insert(m_pending.end(), bytes.begin(), bytes.end());
}

void AtomicFile::writeThrough(ByteSpan bytes) {
    m_file.write(bytes, m_target.string());
    m_written += bytes.size();
    // The disk works while we produce more, so little is left for the final sync, which cannot be cancelled.
    if (m_written - m_sentToDisk >= writeBackStep) {
        ::sync_file_range(m_file.number(), static_cast<off_t>(m_sentToDisk),
                          static_cast<off_t>(m_written - m_sentToDisk), SYNC_FILE_RANGE_WRITE);
        m_sentToDisk = m_written;
    }
}

void AtomicFile::makeDurable() {
    writeThrough(m_pending);
    m_pending.clear();
    if (::fsync(m_file.number()) != 0)
        failSystemCall(m_target.string(), "write");
}

void AtomicFile::commit() {
    makeDurable();
    if (m_sibling.empty()) {
        m_sibling = siblingName(m_target);
        const std::string self = fmt::format("/proc/self/fd/{}", m_file.number());
        if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, m_sibling.c_str(), AT_SYMLINK_FOLLOW) != 0)
            failSystemCall(m_target.string(), "create the file");
    }
    const unsigned flags = m_replace == Replace::No ? RENAME_NOREPLACE : 0;
    int status = ::renameat2(AT_FDCWD, m_sibling.c_str(), AT_FDCWD, m_target.c_str(), flags);
    if (status != 0 && errno == EINVAL)  // a file system without the flag; the constructor's check must do
        status = std::rename(m_sibling.c_str(), m_target.c_str());
    if (status != 0 && errno == EEXIST)
        refuseToReplace();
    if (status != 0)
        failSystemCall(m_target.string(), "put the file in place");
    m_sibling.clear();
    m_file = Descriptor();
}

void AtomicFile::refuseToReplace() const {
    fail({.code = ErrorCode::AlreadyExists,
          .file = m_target.string(),
          .cause = "the file exists already",
          .remedy = "Choose another name, or pass --force to replace it."});
}

void writeFileAtomically(const fs::path& target, ByteSpan bytes, Replace replace) {
    AtomicFile file(target, replace);
    file.write(bytes);
    file.commit();
}

}  // namespace ember
