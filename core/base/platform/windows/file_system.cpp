#include "core/base/platform/file_system.h"

#include "core/base/error.h"
#include "core/base/platform/file_places.h"
#include "core/base/platform/native.h"
#include "core/base/platform/windows/file_view.h"
#include "core/base/portable_names.h"

#include <winioctl.h>

namespace ember {
namespace {

namespace fs = std::filesystem;
using namespace windows;

constexpr std::int64_t ticksPerSecond = 10'000'000;
constexpr std::int64_t secondsFrom1601To1970 = 11'644'473'600;

bool has(DWORD attributes, DWORD attribute) {
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute) != 0;
}

/// Unlike MoveFileEx, this also replaces a file that other programs have open, if they share its removal.
bool renameAsPosixDoes(const std::wstring& from, const std::wstring& to) {
    // FileRenameInfoEx and its flags, which MinGW's headers lack: replace, POSIX semantics, even if read-only.
    constexpr auto renameEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
    constexpr DWORD flags = 0x1 | 0x2 | 0x40;
    const DWORD length = to.size() * sizeof(wchar_t);
    std::vector<std::byte> request(sizeof(FILE_RENAME_INFO) + length);
    store(request.data(), flags);
    store(&request[offsetof(FILE_RENAME_INFO, FileNameLength)], length);
    std::memcpy(&request[offsetof(FILE_RENAME_INFO, FileName)], to.data(), length);
    const Descriptor file =
        openFile(from, DELETE, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT);
    return file.isOpen() && ::SetFileInformationByHandle(handleOf(file), renameEx, request.data(), request.size());
}

/// Patiently, and with the mark "read-only" lifted, which on POSIX protects a file's content but not its name.
std::error_code takeName(const std::wstring& name, const std::function<bool()>& atOnce,
                         const std::function<bool()>& plainly) {
    if (atOnce())
        return {};
    const DWORD attributes = ::GetFileAttributesW(name.c_str());
    clearReadOnly(name);
    if (patiently([&] { return atOnce() || plainly(); }))
        return {};
    DWORD error = ::GetLastError();
    // "Access denied" would send the user to the permissions, though those allow it.
    if (error == ERROR_ACCESS_DENIED && !openFile(name, DELETE, OPEN_EXISTING, 0, 0).isOpen() &&
        ::GetLastError() == ERROR_SHARING_VIOLATION)
        error = ERROR_SHARING_VIOLATION;
    if (has(attributes, FILE_ATTRIBUTE_READONLY))
        ::SetFileAttributesW(name.c_str(), attributes);
    return errorOf(error);
}

}  // namespace

bool isSameFile(const fs::path& a, const fs::path& b) {
    // An id is unique only while its file is open.
    const Descriptor first = openToExamine(extendedName(a));
    const Descriptor second = openToExamine(extendedName(b));
    const auto one = stampOf(first);
    const auto other = stampOf(second);
    return one && other && one->isSameFileAs(*other) &&
           (one->id != FileStamp().id || isSameName(finalNameOf(first), finalNameOf(second)));
}

bool isLink(const fs::path& path) {
    const std::wstring name = extendedName(path);
    if (!has(::GetFileAttributesW(name.c_str()), FILE_ATTRIBUTE_REPARSE_POINT))
        return false;
    // The files of OneDrive and of deduplicated disks are reparse points too, but stand for no other name.
    FILE_ATTRIBUTE_TAG_INFO tag{};
    const Descriptor link = openToExamine(name, FILE_FLAG_OPEN_REPARSE_POINT);
    ::GetFileInformationByHandleEx(handleOf(link), FileAttributeTagInfo, &tag, sizeof tag);
    return tag.ReparseTag == 0 || IsReparseTagNameSurrogate(tag.ReparseTag);
}

fs::path linkTarget(const fs::path& path) {
    if (!isLink(path))
        return {};
    const Descriptor link = openToExamine(extendedName(path), FILE_FLAG_OPEN_REPARSE_POINT);
    std::vector<std::byte> data(MAXIMUM_REPARSE_DATA_BUFFER_SIZE);
    DWORD size = 0;
    if (!::DeviceIoControl(handleOf(link), FSCTL_GET_REPARSE_POINT, nullptr, 0, data.data(), data.size(), &size,
                           nullptr))
        return {};
    // A REPARSE_DATA_BUFFER: the tag, at byte 8 the offset and length of the target, and the texts after the header.
    const auto tag = load<DWORD>(data.data());
    const std::size_t start = (tag == IO_REPARSE_TAG_SYMLINK ? 20 : 16) + load<WORD>(&data[8]);
    const std::size_t length = load<WORD>(&data[10]);
    if ((tag != IO_REPARSE_TAG_SYMLINK && tag != IO_REPARSE_TAG_MOUNT_POINT) || start + length > size)
        return {};
    std::wstring target(length / sizeof(wchar_t), L'\0');
    std::memcpy(target.data(), data.data() + start, target.size() * sizeof(wchar_t));
    if (target.starts_with(LR"(\??\)"))
        target[1] = L'\\';
    return plainPath(target);
}

fs::path realPath(const fs::path& path, std::error_code& error) {
    const std::wstring name = extendedName(path);
    const Descriptor file = openToExamine(name);
    error = file.isOpen() ? std::error_code() : native::lastError();
    if (error)
        return {};
    // Some drivers of virtual disks cannot tell.
    const std::wstring real = finalNameOf(file);
    std::wstring plain = plainPath(real.empty() ? name : real).native();
    if (plain.ends_with(L'\\') && !plain.ends_with(L":\\"))
        plain.pop_back();
    return plain;
}

fs::path weaklyRealPath(const fs::path& path, std::error_code& error) {
    std::wstring full = plainPath(extendedName(path)).native();
    for (std::size_t end = full.size(); end != std::wstring::npos && end > 1; end = full.rfind(L'\\', end - 1)) {
        // "C:" alone would be that drive's current folder.
        const fs::path real = realPath(full.substr(0, full[end - 1] == L':' ? end + 1 : end), error);
        if (!error)
            return end == full.size() ? real : real / full.substr(end + 1);
    }
    error.clear();
    return full;
}

std::optional<FileFacts> factsOf(const fs::path& path) {
    // A folder's listing lags behind a file that is being written, so the file itself is asked.
    const auto stamp = stampOf(openToExamine(extendedName(path)));
    if (!stamp)
        return std::nullopt;
    const auto seconds = static_cast<std::int64_t>(stamp->written / ticksPerSecond);
    const auto ticks = static_cast<std::int64_t>(stamp->written % ticksPerSecond);
    return FileFacts{.size = has(stamp->attributes, FILE_ATTRIBUTE_DIRECTORY) ? 0 : stamp->size,
                     .modified = native::nanosecondsOf(seconds - secondsFrom1601To1970, 100 * ticks)};
}

void setModified(const fs::path& path, fs::file_time_type time, std::error_code& error) {
    const std::chrono::nanoseconds since1970 = std::chrono::file_clock::to_sys(time).time_since_epoch();
    FILE_BASIC_INFO basics{};
    basics.LastWriteTime.QuadPart = secondsFrom1601To1970 * ticksPerSecond + since1970.count() / 100;
    const Descriptor file =
        openFile(extendedName(path), FILE_WRITE_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    const bool isSet =
        file.isOpen() && ::SetFileInformationByHandle(handleOf(file), FileBasicInfo, &basics, sizeof basics);
    error = isSet ? std::error_code() : native::lastError();
}

std::error_code native::renameIntoPlace(const fs::path& from, const fs::path& to, bool mayReplace) {
    const std::wstring source = extendedName(from);
    const std::wstring target = extendedName(to);
    if (has(::GetFileAttributesW(source.c_str()), FILE_ATTRIBUTE_DIRECTORY))
        FileView::releaseAll();
    const auto move = [&] {
        const DWORD flags = MOVEFILE_WRITE_THROUGH | (mayReplace ? MOVEFILE_REPLACE_EXISTING : 0);
        return ::MoveFileExW(source.c_str(), target.c_str(), flags) != 0;
    };
    if (!mayReplace && isTaken(to))
        return make_error_code(std::errc::file_exists);
    return FileView::whileNamesChange(target, source, [&] {
        if (!mayReplace)
            return patiently(move) ? std::error_code() : lastError();
        return takeName(target, [&] { return renameAsPosixDoes(source, target); }, move);
    });
}

void renameEntry(const fs::path& from, const fs::path& to, std::error_code& error) {
    error = native::renameIntoPlace(from, to, true);
}

bool removeEntry(const fs::path& path, std::error_code& error) {
    const std::wstring name = extendedName(path);
    const DWORD attributes = ::GetFileAttributesW(name.c_str());
    const auto remove = has(attributes, FILE_ATTRIBUTE_DIRECTORY) ? ::RemoveDirectoryW : ::DeleteFileW;
    if (attributes == INVALID_FILE_ATTRIBUTES)
        error = native::lastError();
    else
        error = FileView::whileNamesChange(name, {}, [&] {
            return takeName(name, [&] { return unlinkAtOnce(name); }, [&] { return remove(name.c_str()) != 0; });
        });
    const bool isRemoved = !error;
    if (error == std::errc::no_such_file_or_directory)
        error.clear();
    return isRemoved;
}

void removeTree(const fs::path& path, std::error_code& error) {
    const std::wstring name = extendedName(path);
    std::vector<std::wstring> children;
    if (has(::GetFileAttributesW(name.c_str()), FILE_ATTRIBUTE_DIRECTORY) && !isLink(path)) {
        const std::wstring folder = name.ends_with(L'\\') ? name : name + L'\\';
        WIN32_FIND_DATAW child{};
        if (HANDLE search = ::FindFirstFileW((folder + L'*').c_str(), &child); search != INVALID_HANDLE_VALUE) {
            do {
                if (const std::wstring_view last = child.cFileName; last != L"." && last != L"..")
                    children.push_back(folder + child.cFileName);
            } while (::FindNextFileW(search, &child));
            ::FindClose(search);
        }
    }
    for (const std::wstring& child : children) {
        if (removeTree(child, error); error)
            return;
    }
    removeEntry(path, error);
}

void letGoOfMappedFiles() {
    FileView::releaseAll();
}

bool isTaken(const fs::path& path) {
    return ::GetFileAttributesW(extendedName(path).c_str()) != INVALID_FILE_ATTRIBUTES;
}

void syncFolder(const fs::path& folder) {
    const Descriptor opened = openFile(extendedName(folder), GENERIC_WRITE, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    if (opened.isOpen())
        native::flushToDisk(opened);
}

bool syncFile(const fs::path& file) {
    const Descriptor opened = openFile(extendedName(file), GENERIC_WRITE);
    return opened.isOpen() && native::flushToDisk(opened);
}

native::EntryKind native::kindOf(const fs::path& path) {
    const Descriptor file = openToExamine(extendedName(path));
    if (!file.isOpen())
        return EntryKind::Absent;
    const auto stamp = ::GetFileType(handleOf(file)) == FILE_TYPE_DISK ? stampOf(file) : std::nullopt;
    return stamp && !has(stamp->attributes, FILE_ATTRIBUTE_DIRECTORY) ? EntryKind::File : EntryKind::Other;
}

bool native::isMarkedReadOnly(const fs::path& file) {
    const std::wstring name = extendedName(file);
    const DWORD attributes = ::GetFileAttributesW(name.c_str());
    if (attributes == INVALID_FILE_ATTRIBUTES || has(attributes, FILE_ATTRIBUTE_DIRECTORY) || isLink(file))
        return false;
    // Asking for the right to write data would break oplocks, and wake the programs that watch the file.
    return has(attributes, FILE_ATTRIBUTE_READONLY) ||
           (!openFile(name, FILE_WRITE_ATTRIBUTES).isOpen() && ::GetLastError() == ERROR_ACCESS_DENIED);
}

void native::requireStorableName(const fs::path& file) {
    std::string name = toUtf8(plainPath(file.native()).native());
    if (name.find(':') == 1)
        name.erase(0, 2);
    std::string fault = faultOfName(name);
    if (fault.empty() && extendedName(file).starts_with(LR"(\\.\)"))
        fault = "it is a pipe or a device";
    if (!fault.empty())
        fail({.code = ErrorCode::InvalidArgument,
              .file = file.string(),
              .cause = "no file can have this name, as " + fault,
              .remedy = "Choose another name."});
}

fs::path native::normalPlace(const fs::path& path) {
    std::wstring name = extendedName(path);
    WIN32_FIND_DATAW listed{};
    const std::size_t last = name.rfind(L'\\') + 1;
    if (name.find_first_of(LR"(*?<>")", last) == std::wstring::npos) {
        if (HANDLE search = ::FindFirstFileW(name.c_str(), &listed); search != INVALID_HANDLE_VALUE) {
            ::FindClose(search);
            name = name.substr(0, last) + listed.cFileName;
        }
    }
    return plainPath(name);
}

}  // namespace ember
