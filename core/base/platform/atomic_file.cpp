#include "core/base/platform/atomic_file.h"

#include "core/base/error.h"
#include "core/base/platform/file_places.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <tuple>

namespace ember {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t bufferSize = 256 << 10;
constexpr std::uint64_t writeBackStep = 16 << 20;

fs::path siblingName(const fs::path& target) {
    std::random_device random;
    return folderOf(target) / fmt::format(".emberscope-{:08x}{:08x}.part", random(), random());
}

fs::path unlessInput(const fs::path& file) {
    if (isProtectedInput(file))
        refuseToReplaceInput(file);
    return file;
}

/// The mode counts too, as root may write to anything.
bool isMarkedReadOnly(const fs::path& file) {
    struct stat status{};
    return ::lstat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
           ((status.st_mode & S_IWUSR) == 0 || (::access(file.c_str(), W_OK) != 0 && errno == EACCES));
}

[[noreturn]] void refuseToReplace(const fs::path& file) {
    fail({.code = ErrorCode::AlreadyExists,
          .file = file.string(),
          .cause = "the file exists already",
          .remedy = "Choose another name, or allow it to be replaced.",
          .option = Option::Force});
}

}  // namespace

bool isWriteProtected(const fs::path& target) {
    return isMarkedReadOnly(fileToReplace(target));
}

void requireReplaceable(const fs::path& file, Replace replace) {
    struct stat old{};
    if (::stat(file.c_str(), &old) != 0)
        return;
    if (!S_ISREG(old.st_mode))
        fail({.code = ErrorCode::Io,
              .file = file.string(),
              .cause = "this is not an ordinary file, so it cannot be replaced",
              .remedy = "Choose another name."});
    if (isCachedBlob(file))
        fail({.code = ErrorCode::Io,
              .file = file.string(),
              .cause = "this file of a download cache is named by its content, and other models may share it",
              .remedy = "Choose a name outside the cache."});
    if (replace == Replace::No)
        refuseToReplace(file);
    if (replace == Replace::IfWritable && isMarkedReadOnly(file))
        fail({.code = ErrorCode::AlreadyExists,
              .file = file.string(),
              .cause = "the file is read-only",
              .remedy = "Choose another name, or make the file writable."});
}

AtomicFile::AtomicFile(const fs::path& target, Replace replace)
    : AtomicFile(Exactly{unlessInput(fileToReplace(target))}, replace) {}

AtomicFile::AtomicFile(Exactly target, Replace replace) : m_target(std::move(target.file)), m_replace(replace) {
    requireReplaceable(m_target, replace);
    // A nameless file vanishes even if the program is killed. Naming it later needs /proc.
    if (::access("/proc/self/fd", X_OK) == 0)
        m_file = Descriptor(::open(folderOf(m_target).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    if (!m_file.isOpen()) {
        m_sibling = siblingName(m_target);
        m_file = Descriptor(::open(m_sibling.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    }
    if (!m_file.isOpen())
        failSystemCall(m_target.string(), "create the file");
    takePermissionsOf(m_target);
}

AtomicFile::~AtomicFile() {
    if (!m_sibling.empty())
        ::unlink(m_sibling.c_str());
    // This waits for the disk. In `commit` it would hold up the next file of a model that has several.
    else if (!m_file.isOpen())
        syncFolder(folderOf(m_target));
}

void AtomicFile::takePermissionsOf(const fs::path& file) {
    struct stat old{};
    if (::stat(file.c_str(), &old) != 0)
        return;
    // Only root may give a file away, and anyone may pass it to a group of their own.
    if (::fchown(m_file.number(), old.st_uid, old.st_gid) != 0)
        std::ignore = ::fchown(m_file.number(), static_cast<uid_t>(-1), old.st_gid);
    // A cache protects its own copy, which is no reason to protect this one.
    std::error_code error;
    ::fchmod(m_file.number(), (old.st_mode & 0777) | (fs::is_symlink(file, error) ? S_IWUSR : 0));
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
    if (!m_file.isOpen())
        return;
    writeThrough(std::exchange(m_pending, {}));
    if (::fsync(m_file.number()) != 0)
        failSystemCall(m_target.string(), "write");
}

void AtomicFile::setAside(const fs::path& name) {
    makeDurable();
    if (m_sibling.empty() && !linkAs(name))
        failSystemCall(m_target.string(), "create the file");
    if (m_sibling.empty())
        m_sibling = name;
    m_file = Descriptor();
}

bool AtomicFile::linkAs(const fs::path& name) const {
    const std::string self = m_sibling.empty() ? fmt::format("/proc/self/fd/{}", m_file.number()) : m_sibling.string();
    return ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void AtomicFile::commitAs(const fs::path& name) {
    setAside(siblingName(m_target));
    const unsigned flags = m_replace == Replace::No ? RENAME_NOREPLACE : 0;
    int status = ::renameat2(AT_FDCWD, m_sibling.c_str(), AT_FDCWD, name.c_str(), flags);
    if (status != 0 && errno == EINVAL)  // a file system without the flag; the constructor's check must do
        status = std::rename(m_sibling.c_str(), name.c_str());
    if (status != 0 && errno == EEXIST)
        refuseToReplace(name);
    if (status != 0)
        failSystemCall(name.string(), "put the file in place");
    m_sibling.clear();
}

void writeFileAtomically(const fs::path& target, ByteSpan bytes, Replace replace) {
    AtomicFile file(target, replace);
    file.write(bytes);
    file.commit();
}

}  // namespace ember
