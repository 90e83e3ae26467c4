#include "ui/edit/journal.h"

#include "ui/common/text.h"

#include <QLockFile>
#include <QUuid>

#include <fmt/core.h>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;

/// It is stale only once its process is gone, however old it is.
std::unique_ptr<QLockFile> lockFor(const fs::path& journal) {
    auto lock = std::make_unique<QLockFile>(fromPath(journal) + ".lock");
    lock->setStaleLockTime(0);
    return lock->tryLock(0) ? std::move(lock) : nullptr;
}

std::string remarkOf(const Recipe& recipe, std::string_view key) {
    const auto found = std::ranges::find(recipe.about, key, &TextPairs::value_type::first);
    return found != recipe.about.end() ? found->second : std::string();
}

}  // namespace

std::vector<Leftover> leftoversIn(const fs::path& folder) {
    std::multimap<fs::file_time_type, Leftover, std::greater<>> byAge;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
        if (entry.path().extension() != ".json" || !lockFor(entry.path()))
            continue;
        if (const Result<Recipe> recipe = readRecipe(entry.path()); recipe && !recipe->steps.empty())
            byAge.emplace(entry.last_write_time(ignored),
                          Leftover{entry.path(), remarkOf(*recipe, "model"), remarkOf(*recipe, "template"),
                                   remarkOf(*recipe, "stamp"), recipe->steps});
    }
    std::vector<Leftover> leftovers;
    leftovers.reserve(byAge.size());
    for (auto& [time, leftover] : byAge)
        leftovers.push_back(std::move(leftover));
    return leftovers;
}

std::string stampOf(const fs::path& file) {
    std::error_code error;
    const fs::file_time_type written = fs::last_write_time(file, error);
    return error ? std::string() : fmt::format("{} {}", written.time_since_epoch().count(), fs::file_size(file, error));
}

struct Journal::File {
    void remove() {
        std::error_code ignored;
        if (lock)
            fs::remove(path, ignored);
        lock.reset();
    }

    fs::path path;
    std::mutex mutex;
    std::unique_ptr<QLockFile> lock;  ///< Held while the file exists.
};

Journal::Journal(const fs::path& folder) : m_file(std::make_shared<File>()) {
    m_file->path = folder / (QUuid::createUuid().toString(QUuid::Id128).toStdString() + ".json");
}

Journal::~Journal() {
    m_writing.abandon();
    const std::lock_guard guard(m_file->mutex);
    m_file->remove();
}

void Journal::record(Leftover state) {
    m_writing.start(
        [file = m_file, state = std::move(state)](Progress& progress) {
            const std::lock_guard guard(file->mutex);
            progress.checkCancelled();  // one that has been overtaken must not write
            if (state.edits.empty()) {
                file->remove();
                return;
            }
            fs::create_directories(file->path.parent_path());
            if (!file->lock)
                file->lock = lockFor(file->path);
            const TextPairs about{{"model", state.model}, {"template", state.templateFile}, {"stamp", state.stamp}};
            orThrow(writeRecipe({state.edits, about}, file->path, Replace::Yes));
        },
        [this](const Result<>& written) {
            if (written)
                emit recorded();
            else
                emit failed(written.error());
        });
}

}  // namespace ember::ui
