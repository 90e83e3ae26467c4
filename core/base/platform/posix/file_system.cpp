#include "core/base/platform/file_system.h"

#include "core/base/platform/file_places.h"
#include "core/base/platform/native.h"
#include "core/base/platform/posix/file_status.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ember {

namespace fs = std::filesystem;

bool isSameFile(const fs::path& a, const fs::path& b) {
    std::error_code absent;
    return fs::equivalent(a, b, absent);
}

bool isLink(const fs::path& path) {
    std::error_code absent;
    return fs::is_symlink(path, absent);
}

fs::path linkTarget(const fs::path& path) {
    std::error_code plain;
    return fs::read_symlink(path, plain);
}

fs::path realPath(const fs::path& path, std::error_code& error) {
    return fs::canonical(path, error);
}

fs::path weaklyRealPath(const fs::path& path, std::error_code& error) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
}

std::optional<FileFacts> factsOf(const fs::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0)
        return std::nullopt;
    const timespec& time = timeOfChange(status);
    return FileFacts{.size = S_ISREG(status.st_mode) ? static_cast<std::uint64_t>(status.st_size) : 0,
                     .modified = native::nanosecondsOf(time.tv_sec, time.tv_nsec)};
}

void setModified(const fs::path& path, fs::file_time_type time, std::error_code& error) {
    fs::last_write_time(path, time, error);
}

void renameEntry(const fs::path& from, const fs::path& to, std::error_code& error) {
    fs::rename(from, to, error);
}

bool removeEntry(const fs::path& path, std::error_code& error) {
    return fs::remove(path, error);
}

void removeTree(const fs::path& path, std::error_code& error) {
    fs::remove_all(path, error);
}

void letGoOfMappedFiles() {}

bool isTaken(const fs::path& path) {
    std::error_code error;
    return fs::exists(fs::symlink_status(path, error));
}

void syncFolder(const fs::path& folder) {
    const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (opened.isOpen())
        ::fsync(opened.number());
}

bool syncFile(const fs::path& file) {
    const Descriptor opened(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
    return opened.isOpen() && native::flushToDisk(opened);
}

native::EntryKind native::kindOf(const fs::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0)
        return EntryKind::Absent;
    return S_ISREG(status.st_mode) ? EntryKind::File : EntryKind::Other;
}

fs::path native::normalPlace(const fs::path& path) {
    return path.lexically_normal();
}

}  // namespace ember
