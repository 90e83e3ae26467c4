#include "core/hub/cache.h"

#include "core/base/platform/atomic_file.h"
#include "core/base/platform/file_system.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/platform/shared_files.h"
#include "core/base/portable_names.h"
#include "core/base/sha256.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/hub/listing.h"
#include "core/hub/retries.h"

#include <fmt/format.h>

#include <fstream>
#include <random>

namespace ember::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t hashingStep = 4 << 20;

std::string folderNameOf(const std::string& repository) {
    std::string name = "models";
    for (const std::string_view part : split(repository, '/'))
        name += fmt::format("--{}", part);
    return name;
}

std::optional<std::uint64_t> sizeOf(const fs::path& file) {
    std::error_code absent;
    const std::optional<FileFacts> facts = fs::is_directory(file, absent) ? std::nullopt : factsOf(file);
    return facts ? std::optional(facts->size) : std::nullopt;
}

void discard(const fs::path& file) {
    std::error_code ignored;
    removeEntry(file, ignored);
}

/// The name of the blob that a snapshot's link leads to. Empty for a plain file.
std::string hashBehind(const fs::path& link) {
    const std::string name = linkTarget(link).filename().string();
    return isHash(name) ? name : "";
}

void writeText(const fs::path& file, std::string_view text) {
    createFolders(file.parent_path());
    AtomicFile output(AtomicFile::Exactly{file}, Replace::Yes);
    output.write(text);
    output.commit();
}

/// LFS hashes the content alone, and git puts its size first.
class ContentHash {
public:
    explicit ContentHash(const RemoteFile& file)
        : m_expected(file.hash), m_output(nullptr, file.isInLfs() ? Digest::Sha256 : Digest::Sha1) {
        if (!file.isInLfs())
            m_output.write(fmt::format("blob {}{}", file.size, '\0'));
    }

    void add(ByteSpan bytes) { m_output.write(bytes); }
    bool matches() { return m_output.hash() == m_expected; }

private:
    std::string m_expected;
    HashingOutput m_output;
};

/// False where the file system has no locks.
bool waitFor(FileLock& lock, const fs::path& file, Progress& progress) {
    createFolders(file.parent_path());
    FileLock::Outcome outcome = lock.tryLock(file);
    if (outcome == FileLock::Outcome::Busy) {
        const WaitNotice notice(progress, "for another download of the same file");
        while ((outcome = lock.tryLock(file)) == FileLock::Outcome::Busy)
            notice.sleep(std::chrono::milliseconds(50));
    }
    return outcome == FileLock::Outcome::Held;
}

/// Completes `part`, and makes it the blob if its hash is right. Otherwise it is removed.
bool complete(const RemoteFile& file, const fs::path& part, const fs::path& blob, const Cache::Fetch& fetch,
              const std::function<void(std::uint64_t)>& reach) {
    ContentHash hash(file);
    std::uint64_t done = 0;
    const auto count = [&](ByteSpan bytes) {
        hash.add(bytes);
        done += bytes.size();
        reach(done);
    };
    if (std::ifstream earlier(part, std::ios::binary); earlier) {
        std::string piece(hashingStep, '\0');
        while (earlier.read(piece.data(), hashingStep).gcount() > 0)
            count(asBytes(piece).first(earlier.gcount()));
    }
    if (done == sizeOf(part).value_or(0)) {
        GrowingFile output(part);
        fetch(done, [&](ByteSpan bytes) {
            output.append(bytes);
            count(bytes);
        });
        if (hash.matches() && sizeOf(part) == file.size) {
            output.finishAs(blob);
            return true;
        }
    }
    discard(part);
    return false;
}

}  // namespace

Cache::Cache(const std::string& repository, const Settings& settings)
    : m_folder(settings.cache / folderNameOf(repository)), m_symbolicLinks(settings.symbolicLinks) {}

fs::path Cache::snapshot(const std::string& commit) const {
    return m_folder / "snapshots" / commit;
}

fs::path Cache::blobOf(const RemoteFile& file) const {
    return m_folder / "blobs" / file.hash;
}

fs::path Cache::partOf(const RemoteFile& file) const {
    return m_folder / "blobs" / (file.hash + ".incomplete");
}

std::string Cache::commitOf(const std::string& revision) const {
    if (isHash(revision))
        return revision;
    if (!faultOfName(revision).empty())
        return {};
    const auto text = attempt([&] { return decodeText(mapFile(m_folder / "refs" / revision)); });
    const std::string commit(text ? trimmed(text->text()) : "");
    return isHash(commit) ? commit : "";
}

std::vector<RemoteFile> Cache::filesOf(const std::string& commit) const {
    const fs::path listing = m_folder / "trees" / (commit + ".json");
    if (auto files = attempt([&] { return parseCachedListing(mapFile(listing).text()); }))
        return std::move(*files);
    std::vector<RemoteFile> files;
    const fs::path folder = snapshot(commit);
    std::error_code absent;
    for (fs::recursive_directory_iterator entry(folder, absent), end; entry != end; entry.increment(absent)) {
        std::string path = entry->path().lexically_relative(folder).generic_string();
        if (const auto size = sizeOf(entry->path()); size && isSafePath(path))
            files.push_back({.path = std::move(path), .size = *size, .hash = hashBehind(entry->path())});
    }
    sortByPath(files);
    return files;
}

bool Cache::isInSnapshot(const std::string& commit, const RemoteFile& file) const {
    const fs::path place = snapshot(commit) / file.path;
    if (sizeOf(place) != file.size)
        return false;
    const std::string hash = hashBehind(place);
    return hash.size() != file.hash.size() || hash == file.hash;
}

/// A save replaces a snapshot's link by a plain file. That is someone's work, and no longer the commit's.
bool Cache::isSavedOver(const std::string& commit, const RemoteFile& file) const {
    const fs::path place = snapshot(commit) / file.path;
    std::error_code absent;
    return !isLink(place) && fs::is_regular_file(place, absent) && sizeOf(blobOf(file)) == file.size &&
           !isSameFile(place, blobOf(file));
}

fs::path Cache::placeOf(const std::string& commit, const RemoteFile& file) const {
    return isSavedOver(commit, file) ? blobOf(file) : snapshot(commit) / file.path;
}

bool Cache::has(const std::string& commit, const RemoteFile& file) const {
    return isInSnapshot(commit, file) || (!file.hash.empty() && sizeOf(blobOf(file)) == file.size);
}

bool Cache::provide(const std::string& commit, const RemoteFile& file) const {
    if (!has(commit, file))
        return false;
    if (isInSnapshot(commit, file) || isSavedOver(commit, file))
        return true;
    const fs::path place = snapshot(commit) / file.path;
    if (!attempt([&] { createFolders(place.parent_path()); }))
        return false;
    // The name is taken either by another program's link to the same blob, or by something wrong.
    if (linkFile(blobOf(file), place, m_symbolicLinks) || isInSnapshot(commit, file))
        return true;
    discard(place);
    return linkFile(blobOf(file), place, m_symbolicLinks) || isInSnapshot(commit, file);
}

std::uint64_t Cache::resumableBytes(const RemoteFile& file) const {
    const std::uint64_t size = sizeOf(partOf(file)).value_or(0);
    return size <= file.size ? size : 0;
}

void Cache::requireRoom(std::uint64_t bytes) const {
    if (const std::uint64_t room = freeSpace(m_folder).value_or(bytes); room < bytes)
        fail(ErrorCode::Io,
             fmt::format("the download needs {}, but only {} are free in {}", formatBytes(bytes), formatBytes(room),
                         m_folder.parent_path().string()),
             "Free some space, or set HF_HUB_CACHE to a folder on another disk.");
}

void Cache::store(const std::string& commit, const RemoteFile& file, const Fetch& fetch,
                  const std::function<void(std::uint64_t)>& reach, Progress& progress) const {
    FileLock lock;
    const bool isLocked =
        waitFor(lock, m_folder.parent_path() / ".locks" / m_folder.filename() / (file.hash + ".lock"), progress);
    if (provide(commit, file))
        return;
    // huggingface_hub takes a folder without snapshots for a corrupt one.
    createFolders(m_folder / "snapshots");
    createFolders(m_folder / "blobs");

    const fs::path blob = blobOf(file);
    const fs::path place = snapshot(commit) / file.path;
    // A hard link would keep the damaged blob's content, and then pass for a file that was saved over.
    if (!isLink(place) && isSameFile(place, blob))
        discard(place);
    fs::path part = partOf(file);
    if (!isLocked)
        part.replace_extension(fmt::format("{:08x}.incomplete", std::random_device()()));
    const bool resumes = isLocked && resumableBytes(file) > 0;
    if (!resumes)
        discard(part);
    try {
        // Another program's part need not be the start of the file, so a resumed download gets a second chance.
        if (!complete(file, part, blob, fetch, reach) && !(resumes && complete(file, part, blob, fetch, reach)))
            failWrongHash();
    } catch (...) {
        if (!isLocked || sizeOf(part) == 0U)
            discard(part);
        throw;
    }

    if (provide(commit, file))
        return;
    // On a file system without links, the snapshot holds the file itself.
    createFolders(place.parent_path());
    GrowingFile(blob).finishAs(place);
}

void Cache::storeListing(const std::string& commit, std::span<const RemoteFile> files) const {
    const fs::path listing = m_folder / "trees" / (commit + ".json");
    const auto isKnown = [](const RemoteFile& file) { return !file.hash.empty() && !file.gitHash.empty(); };
    if (!sizeOf(listing) && std::ranges::all_of(files, isKnown))
        writeText(listing, cachedListingOf(files));
}

void Cache::storeRef(const std::string& revision, const std::string& commit) const {
    if (commitOf(revision) != commit)
        writeText(m_folder / "refs" / revision, commit);
}

bool matchesHash(const RemoteFile& file, ByteSpan content, const Progress& progress) {
    ContentHash hash(file);
    for (std::size_t start = 0; start < content.size(); start += hashingStep) {
        progress.checkCancelled();
        hash.add(content.subspan(start, std::min(hashingStep, content.size() - start)));
    }
    return hash.matches();
}

void failWrongHash() {
    fail(ErrorCode::Corrupt, "what arrived does not have the hash that the Hub lists, and was thrown away",
         "Try again. If it happens again, check HF_ENDPOINT and any proxy.");
}

}  // namespace ember::hub
