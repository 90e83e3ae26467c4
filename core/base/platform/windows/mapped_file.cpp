#include "core/base/platform/mapped_file.h"

#include "core/base/platform/native.h"
#include "core/base/platform/private_view.h"
#include "core/base/platform/sparse_mapping.h"
#include "core/base/platform/windows/file_view.h"
#include "core/base/vfs.h"

namespace ember {
namespace {

using namespace windows;

/// Up to this size a copy is cheaper than a view, and it outlasts its file.
constexpr std::uint64_t mostCopied = 256 << 10;
constexpr std::size_t worthACall = 64 << 10;

class CopiedFile final : public ByteSource {
public:
    CopiedFile(const Descriptor& file, const FileStamp& stamp, std::wstring path, std::string name)
        : m_bytes(stamp.size), m_stamp(stamp), m_path(std::move(path)), m_name(std::move(name)) {
        OVERLAPPED fromStart{};
        DWORD count = 0;
        if (!::ReadFile(handleOf(file), m_bytes.data(), m_bytes.size(), &count, &fromStart) &&
            ::GetLastError() != ERROR_HANDLE_EOF)
            failSystemCall(m_name, "read the file");
        const auto after = stampOf(file);
        m_isTorn = count != m_bytes.size() || !after || !after->isSameVersionAs(stamp);
    }

    ByteSpan all() const override { return m_bytes; }

    void verifyUnchanged() const override {
        if (native::wasJustChecked(this))
            return;
        if (m_isTorn || (!m_path.empty() && !looksTheSame() && isRewritten()))
            native::failChanged(m_name);
    }

private:
    /// And not replaced. On FAT, which is known by its lack of access lists, a replacement may get the same id.
    bool isRewritten() const {
        const Descriptor file = openToExamine(m_path);
        const auto now = stampOf(file);
        DWORD features = 0;
        return now && now->isSameFileAs(m_stamp) && !now->isSameVersionAs(m_stamp) && now->id != FileStamp().id &&
               ::GetVolumeInformationByHandleW(handleOf(file), nullptr, 0, nullptr, nullptr, &features, nullptr, 0) &&
               (features & FILE_PERSISTENT_ACLS) != 0;
    }

    /// Much quicker than opening the file.
    bool looksTheSame() const {
        WIN32_FILE_ATTRIBUTE_DATA now{};
        return ::GetFileAttributesExW(m_path.c_str(), GetFileExInfoStandard, &now) && now.nFileSizeHigh == 0 &&
               now.nFileSizeLow == m_stamp.size && ticksOf(now.ftLastWriteTime) == m_stamp.written;
    }

    std::vector<std::byte> m_bytes;
    FileStamp m_stamp;
    std::wstring m_path;
    std::string m_name;
    bool m_isTorn = false;
};

/// The file, and the name by which to find it again.
std::pair<Descriptor, std::wstring> openToRead(const std::filesystem::path& path) {
    std::wstring name = extendedName(path);
    if (name.starts_with(LR"(\\.\)"))
        native::failNotAFile(path.string(), false);
    Descriptor file;
    DWORD error = 0;
    patiently([&] {
        file = openFile(name, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
        error = ::GetLastError();
        return file.isOpen() || error == ERROR_ACCESS_DENIED;
    });
    if (!file.isOpen())
        native::failWith(errorOf(error), path.string(), "open the file");
    if (std::wstring real = finalNameOf(file); !real.empty())
        name = std::move(real);
    return {std::move(file), std::move(name)};
}

FileStamp stampOfFile(const Descriptor& file, const std::string& name) {
    if (::GetFileType(handleOf(file)) != FILE_TYPE_DISK)
        native::failNotAFile(name, false);
    const auto stamp = stampOf(file);
    if (!stamp)
        failSystemCall(name, "examine the file");
    if ((stamp->attributes & FILE_ATTRIBUTE_DIRECTORY) != 0)
        native::failNotAFile(name, true);
    return *stamp;
}

Bytes contentOf(Descriptor file, std::wstring path, std::string name) {
    const FileStamp stamp = stampOfFile(file, name);
    if (stamp.size == 0)
        return {};
    if (stamp.size <= mostCopied)
        return Bytes(std::make_shared<CopiedFile>(file, stamp, std::move(path), std::move(name)));
    return Bytes(FileView::create(std::move(file), stamp, std::move(path), std::move(name)));
}

}  // namespace

// No view works without its handler of faults, so the first one installs it.
void guardMappedFiles() {}

Bytes mapFile(const std::filesystem::path& path) {
    if (vfs::isRemote(path))
        return mapFile(vfs::localCopyOf(path));
    auto [file, name] = openToRead(path);
    return contentOf(std::move(file), std::move(name), path.string());
}

Bytes mapFile(Descriptor file, std::string name) {
    return contentOf(std::move(file), {}, std::move(name));
}

Bytes mapFileOver(ByteSpan room, const std::filesystem::path& path) {
    auto [file, name] = openToRead(path);
    const FileStamp stamp = stampOfFile(file, path.string());
    if (stamp.size != room.size())
        failTruncated("the download", 0, room.size(), stamp.size);
    return Bytes(FileView::create(std::move(file), stamp, std::move(name), path.string(), room));
}

// A view with changed pages could never be let go.
std::shared_ptr<std::byte> mapPrivately(const Bytes& /*bytes*/) {
    return nullptr;
}

void prefetch(ByteSpan range) {
    if (range.size() < worthACall || !FileView::holding(range))
        return;
    WIN32_MEMORY_RANGE_ENTRY entry{const_cast<std::byte*>(range.data()), range.size()};
    ::PrefetchVirtualMemory(::GetCurrentProcess(), 1, &entry, 0);
    // That only fills the system's cache. The processor reads ahead into no page that has yet to fault, and a fault
    // brings in its neighbours.
    for (std::size_t at = 0; at < range.size(); at += worthACall)
        std::ignore = std::byte(static_cast<const volatile std::byte&>(range[at]));
}

void releasePages(ByteSpan range) {
    // Unlocking pages that are not locked takes them out of the working set.
    if (range.size() >= worthACall && liesInRoom(range.data()))
        ::VirtualUnlock(const_cast<std::byte*>(range.data()), range.size());
}

// Windows takes no such advice for a view, and reads only a few pages around a fault anyway.
SparseAccess::SparseAccess(ByteSpan range) : m_range(range) {}

SparseAccess::~SparseAccess() {}  // NOLINT(modernize-use-equals-default): the header serves POSIX too

// A view begins only at every 64 KiB, so the pieces are kept in memory that the paging file backs.
SparseMapping::SparseMapping(std::uint64_t size) : m_room(reserveRoom(size)) {}

SparseMapping::~SparseMapping() {
    if (m_whole.empty())
        ::VirtualFree(const_cast<std::byte*>(m_room.data()), 0, MEM_RELEASE);
}

std::uint64_t SparseMapping::pageSize() {
    return 4 << 10;
}

void SparseMapping::fill(std::uint64_t offset, ByteSpan bytes) {
    void* place = const_cast<std::byte*>(m_room.data() + offset);
    if (::VirtualAlloc(place, bytes.size(), MEM_COMMIT, PAGE_READWRITE) == nullptr)
        failSystemCall({}, "keep a part of the file");
    std::memcpy(place, bytes.data(), bytes.size());
    DWORD before = 0;
    ::VirtualProtect(place, bytes.size(), PAGE_READONLY, &before);
}

void SparseMapping::fillFrom(const std::filesystem::path& file) {
    m_whole = mapFileOver(m_room, file);
}

}  // namespace ember
