// Descriptors, and the files that are written through them.
#include "core/base/error.h"
#include "core/base/platform/atomic_file.h"
#include "core/base/platform/file_places.h"
#include "core/base/platform/file_system.h"
#include "core/base/platform/native.h"
#include "core/base/platform/shared_files.h"
#include "core/base/platform/sparse_mapping.h"
#include "core/base/platform/windows/file_view.h"

#include <aclapi.h>

namespace ember {
namespace {

namespace fs = std::filesystem;
using namespace windows;

/// A file that is marked so vanishes with its last handle, even if the program is killed. Unlike the flag of
/// CreateFile, the mark can be taken back.
bool markForRemoval(const Descriptor& file, bool isMarked) {
    FILE_DISPOSITION_INFO disposition{isMarked};
    return ::SetFileInformationByHandle(handleOf(file), FileDispositionInfo, &disposition, sizeof disposition);
}

struct AccessList {
    std::vector<std::byte> entries;  ///< Empty where the file system has none.
    bool inherits = true;

    bool operator==(const AccessList&) const = default;
};

AccessList accessListOf(const Descriptor& file) {
    ACL* list = nullptr;
    PSECURITY_DESCRIPTOR security = nullptr;
    if (!file.isOpen() || ::GetSecurityInfo(handleOf(file), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr,
                                            &list, nullptr, &security) != ERROR_SUCCESS)
        return {};
    const std::unique_ptr<void, decltype(&::LocalFree)> owner(security, ::LocalFree);
    SECURITY_DESCRIPTOR_CONTROL control = 0;
    DWORD revision = 0;
    ::GetSecurityDescriptorControl(security, &control, &revision);
    const auto* first = reinterpret_cast<const std::byte*>(list);
    return {{first, first + (list != nullptr ? list->AclSize : 0)}, (control & SE_DACL_PROTECTED) == 0};
}

void copyAccessList(const std::wstring& from, const Descriptor& to) {
    AccessList list = accessListOf(openFile(from, READ_CONTROL));
    // Most files have just what their folder passes on.
    if (list.entries.empty() || list == accessListOf(to))
        return;
    const DWORD inheritance =
        list.inherits ? UNPROTECTED_DACL_SECURITY_INFORMATION : PROTECTED_DACL_SECURITY_INFORMATION;
    ::SetSecurityInfo(handleOf(to), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION | inheritance, nullptr, nullptr,
                      reinterpret_cast<ACL*>(list.entries.data()), nullptr);
}

}  // namespace

Descriptor::~Descriptor() {
    if (!isOpen())
        return;
    const DWORD error = ::GetLastError();
    ::CloseHandle(handleOf(*this));
    ::SetLastError(error);
}

void Descriptor::write(ByteSpan bytes, const std::string& file) const {
    // The system gives up on a view that is not mapped just then, so we read it ourselves.
    const bool isView = liesInRoom(bytes.data());
    const std::size_t step = isView ? 256 << 10 : 16 << 20;
    std::vector<std::byte> copy;
    while (!bytes.empty()) {
        ByteSpan piece = bytes.first(std::min(step, bytes.size()));
        if (isView) {
            copy.assign(piece.begin(), piece.end());
            piece = copy;
        }
        DWORD written = 0;
        if (!::WriteFile(handleOf(*this), piece.data(), piece.size(), &written, nullptr) || written == 0)
            failSystemCall(file, "write");
        bytes = bytes.subspan(written);
    }
}

// Windows' cache writes behind by itself.
void native::startWriteBack(const Descriptor& /*file*/, std::uint64_t /*offset*/, std::uint64_t /*size*/) {}

bool native::keepWriteBackUp(const Descriptor& /*file*/) {
    return true;
}

bool native::flushToDisk(const Descriptor& file) {
    return ::FlushFileBuffers(handleOf(file));
}

std::string spillFolder() {
    const std::wstring folder = textFrom([](wchar_t* buffer, DWORD room) { return ::GetTempPathW(room, buffer); });
    return fs::path(folder).parent_path().string();  // it ends in a backslash
}

Descriptor createNamelessFile() {
    Descriptor file =
        openFile(extendedName(native::siblingName(fs::path(spillFolder()) / "any")), GENERIC_READ | GENERIC_WRITE,
                 CREATE_NEW, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
    if (const std::error_code error = native::lastError(); !file.isOpen())
        native::failWith(error, spillFolder(), "create a temporary file (TMP picks the folder)");
    return file;
}

AtomicFile::AtomicFile(Exactly target, Replace replace)
    : m_target(std::move(target.file)), m_replace(replace), m_sibling(native::siblingName(m_target)) {
    requireReplaceable(m_target, replace);
    const DWORD old = ::GetFileAttributesW(extendedName(m_target).c_str());
    const DWORD encryption = old == INVALID_FILE_ATTRIBUTES ? 0 : old & FILE_ATTRIBUTE_ENCRYPTED;
    const std::wstring name = extendedName(m_sibling);
    constexpr DWORD access = GENERIC_READ | GENERIC_WRITE | DELETE;
    m_file = openFile(name, access | WRITE_DAC, CREATE_NEW, encryption);
    // A network share may let us write and yet not set permissions.
    if (!m_file.isOpen())
        m_file = openFile(name, access, CREATE_NEW, encryption);
    if (const std::error_code error = native::lastError(); !m_file.isOpen())
        native::failWith(error, m_target.string(), "create the file");
    markForRemoval(m_file, true);
    takePermissionsOf(m_target);
}

AtomicFile::~AtomicFile() {
    m_file = Descriptor();
    std::error_code ignored;
    if (m_sibling.empty())
        syncFolder(folderOf(m_target));
    else
        removeEntry(m_sibling, ignored);
}

void AtomicFile::takePermissionsOf(const fs::path& file) {
    const std::wstring name = extendedName(file);
    const auto old = stampOf(openToExamine(name));
    if (!old)
        return;
    copyAccessList(name, m_file);
    // A cache protects its own copy, which is no reason to protect this one.
    const DWORD kept = FILE_ATTRIBUTE_HIDDEN | FILE_ATTRIBUTE_SYSTEM | FILE_ATTRIBUTE_NOT_CONTENT_INDEXED |
                       (isLink(file) ? 0 : FILE_ATTRIBUTE_READONLY);
    FILE_BASIC_INFO basics{.FileAttributes = (old->attributes & kept) | FILE_ATTRIBUTE_ARCHIVE};
    ::SetFileInformationByHandle(handleOf(m_file), FileBasicInfo, &basics, sizeof basics);
}

void AtomicFile::setAside(const fs::path& /*name*/) {
    makeDurable();
    if (m_file.isOpen())
        markForRemoval(m_file, false);
    m_file = Descriptor();
}

bool AtomicFile::linkAs(const fs::path& name) const {
    // A marked file takes no new name.
    if (m_file.isOpen())
        markForRemoval(m_file, false);
    const bool isLinked = ::CreateHardLinkW(extendedName(name).c_str(), extendedName(m_sibling).c_str(), nullptr);
    if (m_file.isOpen())
        markForRemoval(m_file, true);
    return isLinked;
}

FileLock::Outcome FileLock::tryLock(const fs::path& file) {
    // Without sharing its removal, the last holder cannot take the file from under us.
    Descriptor opened;
    const std::wstring name = extendedName(file);
    if (!patiently([&] {
            opened = openFile(name, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, 0, FILE_SHARE_READ | FILE_SHARE_WRITE);
            return opened.isOpen() || ::GetLastError() == ERROR_SHARING_VIOLATION;
        }))
        failSystemCall(file.string(), "open the lock");
    if (!opened.isOpen())
        return Outcome::Busy;
    // filelock takes the first byte, through msvcrt.locking.
    if (!::LockFile(handleOf(opened), 0, 0, 1, 0))
        return ::GetLastError() == ERROR_LOCK_VIOLATION ? Outcome::Busy : Outcome::Unsupported;
    m_file = std::move(opened);
    return Outcome::Held;
}

GrowingFile::GrowingFile(fs::path file) : m_path(std::move(file)) {
    native::requireStorableName(m_path);
    const std::wstring name = extendedName(m_path);
    const auto open = [&] {
        return (m_file = openFile(name, GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT)).isOpen();
    };
    if (!patiently(open) || !::SetFilePointerEx(handleOf(m_file), {}, nullptr, FILE_END))
        failSystemCall(m_path.string(), "write");
}

bool linkFile(const fs::path& file, const fs::path& name, bool symbolic) {
    const std::wstring link = extendedName(name);
    const std::wstring existing = extendedName(file);
    if (symbolic && !isTaken(name)) {
        // Windows follows a relative link only if it has backslashes, and makes one only in Developer Mode.
        fs::path relative = plainPath(existing).lexically_relative(plainPath(link).parent_path());
        constexpr DWORD withoutPrivilege = 0x2;
        // Wine 8 reports success and makes nothing.
        if (!relative.empty() &&
            ::CreateSymbolicLinkW(link.c_str(), relative.make_preferred().c_str(), withoutPrivilege) && isTaken(name))
            return true;
    }
    return ::CreateHardLinkW(link.c_str(), existing.c_str(), nullptr);
}

}  // namespace ember
