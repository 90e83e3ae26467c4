#include "core/base/platform/windows/file_view.h"

#include "core/base/platform/native.h"
#include "core/base/platform/sparse_mapping.h"
#include "core/base/platform/windows/oplock.h"

#include <atomic>
#include <map>
#include <thread>

namespace ember::windows {
namespace {

using namespace std::chrono_literals;

// The system allocates upwards from the first terabyte, and downwards from the 128th.
constexpr std::uint64_t firstRoom = std::uint64_t{16} << 40;
constexpr std::uint64_t endOfRooms = std::uint64_t{64} << 40;
constexpr std::uint64_t granularity = 64 << 10;
constexpr std::uint64_t pageSize = 4 << 10;

// Mapping again costs a fault for each page, so a file that is read without pause gets longer leases.
constexpr auto tick = 100ms;
constexpr auto firstLease = 200ms;
constexpr auto longestLease = 12'800ms;
/// How long our readers stand back for a program that has broken an oplock.
constexpr auto rightOfWay = 200ms;

std::uint64_t roundedUp(std::uint64_t size, std::uint64_t step) {
    return (size + step - 1) / step * step;
}

struct Views {
    struct Entry {
        FileView* view;
        std::weak_ptr<FileView> owner;
    };

    /// Who holds it waits for no view's lock, and reads no mapped byte.
    std::mutex mutex;
    std::map<const std::byte*, Entry> byAddress;
    std::uint64_t nextRoom = firstRoom;
    std::atomic<int> mapped = 0;
    HANDLE firstMapped = ::CreateEventW(nullptr, FALSE, FALSE, nullptr);
    HANDLE oplockEnded = ::CreateEventW(nullptr, FALSE, FALSE, nullptr);

    /// The last view that begins at or before `address`.
    const Entry* before(const std::byte* address) const {
        const auto next = byAddress.upper_bound(address);
        return next == byAddress.begin() ? nullptr : &std::prev(next)->second;
    }

    std::vector<std::shared_ptr<FileView>> all() {
        std::vector<std::shared_ptr<FileView>> views;
        const std::lock_guard lock(mutex);
        views.reserve(byAddress.size());
        for (const auto& [address, entry] : byAddress) {
            if (std::shared_ptr<FileView> view = entry.owner.lock())
                views.push_back(std::move(view));
        }
        return views;
    }
};

/// Never destroyed, as its thread runs until the process ends.
Views& views() {
    static auto* const only = new Views;
    return *only;
}

/// Another name for the content of a file, out of the user's sight if possible. FAT has no links, so there it is a
/// copy.
std::wstring standInFor(const std::wstring& name) {
    const std::wstring aside = extendedName(native::siblingName(std::filesystem::path(spillFolder()) / "any"));
    const std::wstring beside = extendedName(native::siblingName(plainPath(name)));
    for (const std::wstring& link : {aside, beside}) {
        if (::CreateHardLinkW(link.c_str(), name.c_str(), nullptr))
            return link;
    }
    for (const std::wstring& copy : {aside, beside}) {
        if (::CopyFileW(name.c_str(), copy.c_str(), TRUE))
            return copy;
    }
    return {};
}

std::shared_ptr<const KeptFile> keep(const std::wstring& standIn) {
    auto kept = std::make_shared<KeptFile>();
    patiently([&] { return (kept->file = openFile(standIn, GENERIC_READ)).isOpen(); });
    if (unlinkAtOnce(standIn))
        return kept;
    kept->leftover = standIn;
    // This removes it even after a kill, but would keep other programs from opening the file by another of its names.
    if (const auto stamp = stampOf(kept->file); stamp && stamp->links <= 1) {
        clearReadOnly(standIn);
        if (Descriptor doomed = openFile(standIn, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
            doomed.isOpen())
            kept->file = std::move(doomed);
    }
    return kept;
}

/// For a file that is known to be the stamp's. Asking for its id again would take most of the time.
bool isAsStamped(const Descriptor& file, const FileStamp& stamp) {
    LARGE_INTEGER size{};
    FILETIME written{};
    return ::GetFileSizeEx(handleOf(file), &size) && ::GetFileTime(handleOf(file), nullptr, nullptr, &written) &&
           std::cmp_equal(size.QuadPart, stamp.size) && ticksOf(written) == stamp.written;
}

/// Finds a file that has been moved, as a descriptor would follow it on POSIX.
Descriptor openById(const std::wstring& formerName, const FileStamp& stamp, DWORD access) {
    std::wstring root(formerName.size() + 2, L'\0');
    if (!::GetVolumePathNameW(formerName.c_str(), root.data(), root.size()))
        return Descriptor();
    const Descriptor volume = openToExamine(root);
    FILE_ID_DESCRIPTOR id{.dwSize = sizeof id, .Type = stamp.id[1] == 0 ? FileIdType : ExtendedFileIdType};
    std::memcpy(&id.FileId, stamp.id.data(), sizeof stamp.id);
    return volume.isOpen() ? owning(::OpenFileById(handleOf(volume), &id, access, shareAll, nullptr, 0)) : Descriptor();
}

}  // namespace

ByteSpan reserveRoom(std::uint64_t size) {
    const std::uint64_t length = roundedUp(size, granularity) + granularity;
    const std::lock_guard lock(views().mutex);
    std::uint64_t& next = views().nextRoom;
    for (int rounds = 0; size < endOfRooms - firstRoom && rounds < 2;) {
        if (next + length > endOfRooms) {
            next = firstRoom;
            ++rounds;
            continue;
        }
        auto* const place = reinterpret_cast<std::byte*>(next);  // NOLINT(performance-no-int-to-ptr)
        next += length;
        // A view's room is free for a moment whenever it changes its state.
        const Views::Entry* other = views().before(place + length - 1);
        if (other != nullptr && other->view->all().data() + other->view->all().size() > place)
            continue;
        if (::VirtualAlloc(place, size, MEM_RESERVE, PAGE_NOACCESS) != nullptr)
            return {place, size};
        if (::GetLastError() != ERROR_INVALID_ADDRESS)
            break;
    }
    native::failWith(make_error_code(std::errc::not_enough_memory), {}, "reserve room for the file");
}

bool liesInRoom(const std::byte* address) {
    const auto number = reinterpret_cast<std::uintptr_t>(address);
    return number >= firstRoom && number < endOfRooms;
}

KeptFile::~KeptFile() {
    file = Descriptor();
    if (!leftover.empty())
        ::DeleteFileW(leftover.c_str());
}

FileView::FileView(const FileStamp& stamp, std::wstring path, std::string name, ByteSpan room)
    : m_room(room), m_name(std::move(name)), m_stamp(stamp), m_path(std::move(path)), m_lease(firstLease) {}

std::shared_ptr<FileView> FileView::create(Descriptor file, const FileStamp& stamp, std::wstring path, std::string name,
                                           ByteSpan room) {
    [[maybe_unused]] static const bool isStarted = [] {
        ::AddVectoredExceptionHandler(TRUE, handleFault);
        std::thread(endLeases).detach();
        return true;
    }();
    const bool hasReaders = !room.empty();
    std::shared_ptr<FileView> view(
        new FileView(stamp, std::move(path), std::move(name), hasReaders ? room : reserveRoom(stamp.size)));
    if (view->m_path.empty()) {
        auto kept = std::make_shared<KeptFile>();
        kept->file = std::exchange(file, Descriptor());
        view->m_kept = std::move(kept);
    }
    std::unique_lock lock(view->m_mutex);
    {
        const std::lock_guard listLock(views().mutex);
        views().byAddress.emplace(view->m_room.data(), Views::Entry{view.get(), view});
    }
    // A failure would take the room from its readers. They get another try with their next fault.
    if (!view->map(std::move(file)) && !hasReaders)
        failSystemCall(view->m_name, "map the file");
    return view;
}

FileView::~FileView() {
    const std::lock_guard lock(views().mutex);
    release();
    ::VirtualFree(base(), 0, MEM_RELEASE);
    views().byAddress.erase(m_room.data());
}

std::shared_ptr<FileView> FileView::holding(ByteSpan bytes) {
    const std::lock_guard lock(views().mutex);
    const Views::Entry* entry = views().before(bytes.data());
    if (entry == nullptr)
        return nullptr;
    const ByteSpan room = entry->view->m_room;
    return bytes.data() + bytes.size() <= room.data() + roundedUp(room.size(), pageSize) ? entry->owner.lock()
                                                                                         : nullptr;
}

Descriptor FileView::find(DWORD access) const {
    const auto isOurs = [this](const Descriptor& file) {
        const auto now = stampOf(file);
        return now && now->isSameFileAs(m_stamp);
    };
    Descriptor file;
    patiently([&] { return (file = openFile(m_path, access)).isOpen(); });
    if (isOurs(file))
        return file;
    file = openById(m_path, m_stamp, access);
    if (!isOurs(file))
        return Descriptor();
    if (std::wstring moved = finalNameOf(file); !moved.empty())
        m_path = std::move(moved);
    return file;
}

Descriptor FileView::reopened() const {
    const std::lock_guard lock(m_mutex);
    if (!openedFile().isOpen())
        return find(GENERIC_READ);
    HANDLE copy = nullptr;
    HANDLE self = ::GetCurrentProcess();
    ::DuplicateHandle(self, handleOf(openedFile()), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
    return owning(copy);
}

bool FileView::map(Descriptor file) {
    // A server would make our own second open wait for the oplock, whatever we ask.
    const bool isLocal = !m_kept && !m_path.starts_with(LR"(\\?\UNC\)");
    std::unique_ptr<Oplock> oplock = isLocal ? Oplock::request(file, views().oplockEnded) : nullptr;
    const std::uint64_t size = m_room.size();
    const Descriptor section = owning(::CreateFileMappingW(handleOf(m_kept ? m_kept->file : file), nullptr,
                                                           PAGE_READONLY, size >> 32, size & 0xffff'ffff, nullptr));
    ::VirtualFree(base(), 0, MEM_RELEASE);
    if (!section.isOpen() || ::MapViewOfFileEx(handleOf(section), FILE_MAP_READ, 0, 0, size, base()) == nullptr) {
        const DWORD error = ::GetLastError();
        ::VirtualAlloc(base(), size, MEM_RESERVE, PAGE_NOACCESS);
        oplock.reset();
        ::SetLastError(error);
        return false;
    }
    m_file = std::move(file);
    m_oplock = std::move(oplock);
    m_state = State::Mapped;
    m_since = Clock::now();
    m_lastFault = {};
    if (views().mapped++ == 0)
        ::SetEvent(views().firstMapped);
    return true;
}

void FileView::release() {
    if (m_state != State::Mapped)
        return;
    ::UnmapViewOfFile(base());
    ::VirtualAlloc(base(), m_room.size(), MEM_RESERVE, PAGE_NOACCESS);
    // This is the last chance to learn of a change to what was read.
    m_hasChanged |= !isAsStamped(openedFile(), m_stamp);
    m_state = State::Reserved;
    m_since = Clock::now();
    if (m_oplock && m_oplock->isWantedByAnother())
        m_yieldsUntil = m_since + rightOfWay;
    m_file = Descriptor();
    m_oplock.reset();
    --views().mapped;
}

bool FileView::mapAgain() {
    const bool isInDemand = Clock::now() - m_since < tick;
    m_lease = isInDemand ? std::min<Clock::duration>(4 * m_lease, longestLease) : firstLease;
    std::this_thread::sleep_until(m_yieldsUntil);
    Descriptor file = m_kept ? Descriptor() : find(GENERIC_READ);
    const Descriptor& found = m_kept ? m_kept->file : file;
    m_hasChanged |= !found.isOpen() || !isAsStamped(found, m_stamp);
    // A log that has grown stays readable, as on POSIX.
    LARGE_INTEGER size{};
    return found.isOpen() && ::GetFileSizeEx(handleOf(found), &size) &&
           std::cmp_greater_equal(size.QuadPart, m_room.size()) && map(std::move(file));
}

bool FileView::supplyZeros(const std::byte* address) {
    // Windows has no shared page of zeros, so a reader that goes on through a large file must not keep them all.
    constexpr std::uint64_t piece = 1 << 20;
    constexpr unsigned mostPieces = 64;
    if (++m_zeroPieces % mostPieces == 0)
        ::VirtualFree(base(), m_room.size(), MEM_DECOMMIT);
    const std::uint64_t offset = (address - m_room.data()) / piece * piece;
    return ::VirtualAlloc(static_cast<std::byte*>(base()) + offset, std::min(piece, m_room.size() - offset), MEM_COMMIT,
                          PAGE_READONLY) != nullptr;
}

bool FileView::resolve(const std::byte* address, bool isReadError) {
    if (m_state == State::Mapped) {
        // Another thread may have mapped it since the fault. If the same read faults again, it is the disk that fails.
        const std::pair fault(::GetCurrentThreadId(), address);
        if (!isReadError && std::exchange(m_lastFault, fault) != fault)
            return true;
        release();
    } else if (m_state == State::Reserved && mapAgain()) {
        return true;
    }
    m_state = State::Zeros;
    m_hasChanged = true;
    return supplyZeros(address);
}

LONG WINAPI FileView::handleFault(EXCEPTION_POINTERS* fault) {
    const EXCEPTION_RECORD& record = *fault->ExceptionRecord;
    const bool isReadError = record.ExceptionCode == EXCEPTION_IN_PAGE_ERROR;
    if ((!isReadError && record.ExceptionCode != EXCEPTION_ACCESS_VIOLATION) ||
        record.ExceptionInformation[0] != EXCEPTION_READ_FAULT)
        return EXCEPTION_CONTINUE_SEARCH;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* address = reinterpret_cast<const std::byte*>(record.ExceptionInformation[1]);
    if (!liesInRoom(address))
        return EXCEPTION_CONTINUE_SEARCH;
    // The reader may stand between a call and its question why that failed.
    const DWORD lastError = ::GetLastError();
    const int lastErrno = errno;
    bool isResolved = false;
    if (const std::shared_ptr<FileView> view = holding({address, 1})) {
        const std::lock_guard lock(view->m_mutex);
        isResolved = view->resolve(address, isReadError);
    }
    errno = lastErrno;
    ::SetLastError(lastError);
    return isResolved ? EXCEPTION_CONTINUE_EXECUTION : EXCEPTION_CONTINUE_SEARCH;
}

void FileView::endLeases() {
    // Another program may be waiting for this thread, while ours keep every core busy.
    ::SetThreadPriority(::GetCurrentThread(), THREAD_PRIORITY_ABOVE_NORMAL);
    const std::array events{views().firstMapped, views().oplockEnded};
    std::uint64_t workDone = 0;
    for (Clock::time_point lastBusy;;) {
        ::WaitForMultipleObjects(events.size(), events.data(), FALSE, views().mapped > 0 ? tick.count() : INFINITE);
        const Clock::time_point now = Clock::now();
        if (const std::uint64_t work = processorTimeOf(::GetCurrentProcess()); std::exchange(workDone, work) != work)
            lastBusy = now;
        const bool isIdle = now - lastBusy >= tick;
        const std::lock_guard listLock(views().mutex);
        for (const auto& [address, entry] : views().byAddress) {
            FileView& view = *entry.view;
            const std::unique_lock lock(view.m_mutex, std::try_to_lock);
            if (lock && (now - view.m_since >= (isIdle ? firstLease : view.m_lease) ||
                         (view.m_oplock && view.m_oplock->hasEnded())))
                view.release();
        }
    }
}

void FileView::verifyUnchanged() const {
    if (native::wasJustChecked(this))
        return;
    const std::lock_guard lock(m_mutex);
    if (!m_hasChanged) {
        const Descriptor found = openedFile().isOpen() ? Descriptor() : find(FILE_READ_ATTRIBUTES);
        const Descriptor& file = found.isOpen() ? found : openedFile();
        if (file.isOpen() && isAsStamped(file, m_stamp))
            return;
        // One that is only out of reach, as on a network drive, may come back.
        m_hasChanged = file.isOpen();
    }
    native::failChanged(m_name);
}

void FileView::releaseAll() {
    for (const std::shared_ptr<FileView>& view : views().all()) {
        const std::lock_guard lock(view->m_mutex);
        view->release();
    }
}

std::error_code FileView::whileNamesChange(const std::wstring& lost, const std::wstring& moved,
                                           const std::function<std::error_code()>& change) {
    const auto examine = [](const std::wstring& name) {
        const Descriptor file = name.empty() ? Descriptor() : openToExamine(name, FILE_FLAG_OPEN_REPARSE_POINT);
        return std::pair(stampOf(file), file.isOpen() ? finalNameOf(file) : name);
    };
    const auto [lostStamp, lostName] = examine(lost);
    const auto [movedStamp, movedName] = examine(moved);

    const std::vector<std::shared_ptr<FileView>> all = views().all();
    std::vector<std::unique_lock<std::mutex>> locks;
    std::vector<FileView*> losing;
    std::vector<FileView*> moving;
    for (const std::shared_ptr<FileView>& view : all) {
        std::unique_lock lock(view->m_mutex);
        const auto shows = [&](const std::optional<FileStamp>& stamp, const std::wstring& name) {
            return stamp && stamp->isSameFileAs(view->m_stamp) &&
                   (stamp->id != FileStamp().id || isSameName(view->m_path, name));
        };
        const bool isLost = shows(lostStamp, lostName);
        const bool isMoved = shows(movedStamp, movedName);
        if (view->m_kept || (!isLost && !isMoved))
            continue;
        view->release();
        locks.push_back(std::move(lock));
        if (isMoved && isSameName(view->m_path, movedName))
            moving.push_back(view.get());
        else if (isLost && lostStamp->isSameVersionAs(view->m_stamp) &&
                 (lostStamp->links <= 1 || isSameName(view->m_path, lostName)))
            losing.push_back(view.get());
    }

    // Whoever keeps us from taking the name would keep us from removing the stand-in too.
    if (!losing.empty() &&
        !patiently([&] { return openFile(lost, DELETE).isOpen() || ::GetLastError() != ERROR_SHARING_VIOLATION; }))
        return errorOf(ERROR_SHARING_VIOLATION);
    // It is opened only afterwards, since most file systems replace no file that is open under any name.
    const std::wstring standIn = losing.empty() ? std::wstring() : standInFor(lost);
    if (!losing.empty() && standIn.empty())
        return native::lastError();
    const auto stampAfterCopy = standIn.empty() ? std::nullopt : examine(lost).first;
    if (const std::error_code error = change()) {
        if (!standIn.empty() && !unlinkAtOnce(standIn))
            ::DeleteFileW(standIn.c_str());
        return error;
    }
    for (FileView* view : moving) {
        // On FAT a file's id is its place in its folder.
        const auto [stamp, name] = examine(lost);
        view->m_path = name;
        view->m_stamp.id = stamp.value_or(view->m_stamp).id;
    }
    const std::shared_ptr<const KeptFile> kept = standIn.empty() ? nullptr : keep(standIn);
    const auto keptStamp = kept ? stampOf(kept->file) : std::nullopt;
    for (FileView* view : losing) {
        if (keptStamp && stampAfterCopy && stampAfterCopy->isSameVersionAs(view->m_stamp)) {
            view->m_kept = kept;
            view->m_stamp = *keptStamp;
        }
    }
    return {};
}

}  // namespace ember::windows
