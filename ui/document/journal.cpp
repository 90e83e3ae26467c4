#include "ui/document/journal.h"

#include "core/api/write.h"
#include "core/base/file_names.h"
#include "core/base/platform/atomic_file.h"
#include "core/base/platform/file_places.h"
#include "core/base/platform/file_system.h"
#include "ui/common/text.h"
#include "ui/document/journal_format.h"

#include <QFile>
#include <QLockFile>
#include <QUuid>

#include <fmt/format.h>

#include <mutex>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view copyExtension = ".original";

fs::path copyFolderOf(fs::path journal) {
    return journal.replace_extension(copyExtension);
}

/// It is stale only once its process is gone, however old it is.
std::unique_ptr<QLockFile> lockFor(const fs::path& journal) {
    auto lock = std::make_unique<QLockFile>(fromPath(journal) + ".lock");
    lock->setStaleLockTime(0);
    return lock->tryLock(0) ? std::move(lock) : nullptr;
}

}  // namespace

std::vector<Leftover> leftoversIn(const fs::path& folder) {
    // A search holds each lock for a moment, and another search must not take that for a running window.
    static std::mutex searching;
    const std::lock_guard guard(searching);
    std::multimap<std::int64_t, Leftover, std::greater<>> byAge;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
        const fs::path& path = entry.path();
        if (const fs::path journal = fs::path(path).replace_extension(".json");
            path.extension() == copyExtension && !fs::exists(journal, ignored) && lockFor(journal))
            removeTree(path, ignored);
        if (path.extension() != ".json" || !lockFor(path))
            continue;
        if (Result<UnsavedWork> work = attempt([&] { return readJournal(path); }); work && !work->isEmpty()) {
            if (!work->original.empty())
                work->original = folder / work->original;
            byAge.emplace(factsOf(path).value_or(FileFacts()).modified, Leftover{std::move(*work), path});
        }
    }
    std::vector<Leftover> leftovers(byAge.size());
    std::ranges::transform(byAge, leftovers.begin(), [](auto& aged) { return std::move(aged.second); });
    return leftovers;
}

void discard(const Leftover& leftover) {
    std::error_code ignored;
    removeEntry(leftover.journal, ignored);
    removeTree(copyFolderOf(leftover.journal), ignored);
}

std::string stampOf(const fs::path& file) {
    const std::optional<FileFacts> facts = factsOf(file);
    if (!facts)
        return {};
    // Journals hold the time by the file clock, and a folder's size as `file_size` gives it.
    const auto written =
        std::chrono::file_clock::from_sys(std::chrono::sys_days() + std::chrono::nanoseconds(facts->modified));
    std::error_code ignored;
    return fmt::format("{} {}", written.time_since_epoch().count(), fs::file_size(file, ignored));
}

/// The journal, its lock, and the folder of its copy. The jobs share them, and the last to end clears them away.
class Journal::Files {
public:
    explicit Files(fs::path journal) : m_journal(std::move(journal)) {}
    Files(const Files&) = delete;
    Files& operator=(const Files&) = delete;
    ~Files() {
        if (std::error_code ignored; m_lock)
            removeTree(copyFolderOf(m_journal), ignored);
    }

    void record(UnsavedWork work, Progress& progress) {
        const std::lock_guard guard(m_mutex);
        progress.checkCancelled();  // one that has been overtaken must not write
        if (work.isEmpty()) {
            removeJournal();
            return;
        }
        claim();
        if (!work.original.empty())
            work.original = work.original.lexically_proximate(m_journal.parent_path());
        // Typing repeats a whole text in each line. Starting afresh at twice the size keeps the cost linear.
        constexpr qint64 slack = 1 << 20;
        // After a failure the file may end in half a line, so nothing is appended to it.
        const std::optional<UnsavedWork> before = std::exchange(m_written, std::nullopt);
        if (!before || m_size > 2 * m_freshSize + slack || !append(journalLine(*before, work))) {
            const std::string text = (journalHeader() + journalLine({}, work)).toStdString();
            writeFileAtomically(m_journal, asBytes(text), Replace::Yes);
            m_size = m_freshSize = std::ssize(text);
        }
        m_written = std::move(work);
    }

    fs::path folderForCopy() {
        const std::lock_guard guard(m_mutex);
        claim();
        fs::create_directory(copyFolderOf(m_journal));
        fs::permissions(copyFolderOf(m_journal), fs::perms::owner_all);  // the model may be a private one
        return copyFolderOf(m_journal);
    }

    void close() {
        const std::lock_guard guard(m_mutex);
        removeJournal();
    }

private:
    void claim() {
        fs::create_directories(m_journal.parent_path());
        if (!m_lock)
            m_lock = lockFor(m_journal);
    }

    bool append(const QByteArray& line) {
        if (line.isEmpty())
            return true;
        QFile file(fromPath(m_journal));
        m_size += line.size();
        return file.open(QIODevice::Append | QIODevice::ExistingOnly | QIODevice::Unbuffered) &&
               file.write(line) == line.size() && syncFile(m_journal);
    }

    void removeJournal() {
        std::error_code ignored;
        removeEntry(m_journal, ignored);
        m_written.reset();
        if (!fs::exists(copyFolderOf(m_journal), ignored))
            m_lock.reset();
    }

    fs::path m_journal;
    std::mutex m_mutex;
    std::unique_ptr<QLockFile> m_lock;     ///< Held while the journal or the copy exists.
    std::optional<UnsavedWork> m_written;  ///< What the journal holds.
    qint64 m_size = 0;
    qint64 m_freshSize = 0;
};

Journal::Journal(const fs::path& folder)
    : m_files(std::make_shared<Files>(folder / (QUuid::createUuid().toString(QUuid::Id128).toStdString() + ".json"))) {}

Journal::~Journal() {
    close();
}

void Journal::close() {
    m_writing.abandon();
    m_copying.abandon();
    m_files->close();
    discardLater(std::move(m_files));
}

void Journal::takeOver(const Leftover& leftover) {
    close();
    m_files = std::make_shared<Files>(leftover.journal);
}

void Journal::record(UnsavedWork work) {
    m_writing.start([files = m_files, work = std::move(work)](Progress& progress) { files->record(work, progress); },
                    [this](const Result<>& written) {
                        if (written)
                            emit recorded();
                        else
                            emit failed(written.error());
                    });
}

void Journal::keepCopy(Snapshot model, ExportOptions options, std::function<void(const Result<fs::path>&)> done) {
    options.acceptsLoss = true;
    m_copying.start(
        [files = m_files, model = std::move(model), options = std::move(options)](Progress& progress) {
            fs::path name = fs::path(model->origin.file).filename();
            if (hasExtension(name, ".index.json"))
                name = name.stem().stem();
            const api::Destination copy{files->folderForCopy() / name, options, Replace::Yes};
            return fs::path(api::writeModel(*model, copy, {}, progress).files.back());
        },
        std::move(done));
}

}  // namespace ember::ui
