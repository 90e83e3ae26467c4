#include "core/formats/export/saving.h"

#include "core/base/compression.h"
#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/platform/file_places.h"
#include "core/base/platform/file_system.h"
#include "core/base/platform/held_signals.h"
#include "core/base/portable_names.h"
#include "core/formats/common/shards.h"

#include <algorithm>
#include <list>
#include <map>
#include <ranges>

namespace ember {
namespace {

namespace fs = std::filesystem;

/// A nameless file leaves nothing behind after a kill, but takes one of the few descriptors.
constexpr std::size_t mostNameless = 128;

void syncFoldersOf(std::span<const PlannedFile> files) {
    std::set<fs::path> folders;
    for (const PlannedFile& file : files)
        folders.insert(folderOf(file.path));
    std::ranges::for_each(folders, syncFolder);
}

void removeFile(const fs::path& file) {
    std::error_code error;
    if (removeEntry(file, error); error)
        fail({.code = ErrorCode::Io,
              .file = file.string(),
              .cause = "cannot remove this file of the old model: " + error.message(),
              .remedy = "Remove it by hand, as a loader might take it for a part of the new one."});
}

void renameOrFail(const fs::path& from, const fs::path& to) {
    std::error_code error;
    if (renameEntry(from, to, error); error)
        fail({.code = ErrorCode::Io,
              .file = to.string(),
              .cause = "cannot put the file in place: " + error.message(),
              .remedy = "Save the model again."});
}

/// The hidden folders of `Save::switchThroughLinks` and `Save::replaceInTurn`, also of a save that was killed.
void removeSwitchesOf(const fs::path& entry) {
    std::vector<fs::path> folders;
    std::error_code error;
    for (fs::directory_iterator file(folderOf(entry), error); !error && file != end(file); file.increment(error)) {
        const std::string name = file->path().filename().string();
        if (isStandIn(name) && name.substr(name.find('.', 1) + 1) == entry.filename())
            folders.push_back(file->path());
    }
    for (const fs::path& folder : folders)
        removeTree(folder, error);
}

/// A model is an entry, such as an index, and the parts that it names. Renaming the entry switches from the old model
/// to the new one. Where new parts take the names of old ones, the entry first switches to stand-ins for them.
class Save {
public:
    Save(const WritePlan& plan, Replace replace, Progress& progress)
        : m_plan(plan), m_parts(std::span(plan.files).first(plan.files.size() - 1)), m_replace(replace),
          m_progress(progress),
          // The parts are looked for beside a link, and not beside the file behind it.
          m_entry(m_parts.empty() ? fileToReplace(plan.files.back().path) : plan.files.back().path),
          m_swapsParts(isTaken(m_entry) && std::ranges::any_of(m_parts, isTaken, &PlannedFile::path)) {}

    void check(const Origin& source) const {
        const InputFiles inputs(m_plan, source);
        std::vector<fs::path> files{m_entry};
        std::ranges::transform(m_parts, std::back_inserter(files), &PlannedFile::path);
        std::ranges::remove_copy_if(m_plan.superseded, std::back_inserter(files), isStandIn);
        for (const fs::path& file : files) {
            if (inputs.contains(file))
                refuseToReplaceInput(file);
        }
        for (const fs::path& file : files)
            requireReplaceable(file, m_replace);
    }

    void write() {
        const bool needsStandIns = m_swapsParts && m_plan.entryFor;
        // The onnx package refuses a data file that has a second name, so its stand-in is a copy.
        const bool copies = needsStandIns && !hasExtension(m_entry, shardIndexSuffix);
        std::uint64_t size = 0;
        for (const PlannedFile& file : m_plan.files)
            size += file.content.size() * (copies ? 2 : 1);
        m_progress.begin("Writing " + m_plan.files.back().path.filename().string(), size);
        for (const PlannedFile& part : m_parts) {
            stage(m_newParts, part.path, part.content);
            if (copies)
                stage(m_copies, part.path, part.content);
        }
        stageEntry(m_plan.files.back().content);
        if (needsStandIns) {
            std::vector<std::string> names;
            for (const PlannedFile& part : m_parts)
                names.push_back(m_standIns.emplace_back(freeStandInFor(part.path)).filename().string());
            stageEntry(m_plan.entryFor(names));
        }
        m_progress.checkCancelled();
    }

    void putInPlace() {
        const HeldSignals held;
        if (!m_standIns.empty())
            switchToStandIns();
        if (m_swapsParts && m_standIns.empty() && !(isSplitGguf() && switchThroughLinks()))
            replaceInTurn();
        else
            commitAll();
        if (!m_plan.superseded.empty() || !m_standIns.empty())
            syncFolder(folderOf(m_entry));
        removeSuperseded();
        std::ranges::for_each(m_standIns, removeFile);
        if (!m_parts.empty() && !m_plan.entryFor) {
            syncFolder(folderOf(m_entry));
            removeSwitchesOf(m_entry);
        }
    }

private:
    AtomicFile& create(std::list<AtomicFile>& outputs, const fs::path& path) {
        AtomicFile& output = outputs.emplace_back(AtomicFile::Exactly{path}, m_replace);
        // A private model stays private in another form.
        if (!isTaken(path))
            output.takePermissionsOf(isTaken(m_entry) || m_plan.superseded.empty() ? m_entry
                                                                                   : m_plan.superseded.front());
        return output;
    }

    void stage(std::list<AtomicFile>& outputs, const fs::path& path, const FileLayout& content) {
        AtomicFile& output = create(outputs, path);
        content.writeTo(output, m_progress);
        output.makeDurable();
        if (outputs.size() > mostNameless)
            output.setAside(freeStandInFor(path));
    }

    void stageEntry(const FileLayout& content) {
        AtomicFile& output = create(m_entries, m_entry);
        if (hasExtension(m_plan.files.back().path, ".gz")) {
            GzipOutput gzip(output);
            content.writeTo(gzip, m_progress);
            gzip.finish();
        } else {
            content.writeTo(output, m_progress);
        }
        output.makeDurable();
    }

    void commitAll() {
        undoneOnFailure([this](std::vector<fs::path>& added) {
            auto output = m_newParts.begin();
            for (const PlannedFile& part : m_parts) {
                const bool isNew = !isTaken(part.path);
                (output++)->commit();
                if (isNew)
                    added.push_back(part.path);
            }
            syncFoldersOf(m_parts);
            m_entries.front().commit();
        });
    }

    /// Where no one step can switch models, the old files wait in a hidden folder, and come back if the save fails.
    /// The entry goes first and returns last, so that no loader mixes two models.
    void replaceInTurn() {
        const fs::path hidden = freeStandInFor(m_entry);
        const auto aside = [&](const fs::path& file) {
            return hidden / file.lexically_relative(m_entry.parent_path());
        };
        std::vector<fs::path> moved;
        Result<> outcome = attempt([&] {
            std::error_code error;
            for (const PlannedFile& file : m_plan.files | std::views::reverse) {
                if (!isTaken(file.path))
                    continue;
                if (fs::create_directories(aside(file.path).parent_path(), error); !error)
                    renameEntry(file.path, aside(file.path), error);
                if (error)
                    fail({.code = ErrorCode::Io,
                          .file = file.path.string(),
                          .cause = "cannot replace this file of the old model: " + error.message(),
                          .remedy = "Close the program that uses it, or save under another name."});
                moved.push_back(file.path);
            }
            syncFolder(hidden);
            syncFolder(folderOf(m_entry));
            commitAll();
        });
        if (outcome)
            return;
        std::error_code error;
        for (auto file = moved.rbegin(); file != moved.rend() && !error; ++file)
            renameEntry(aside(*file), *file, error);
        if (error)
            outcome.error().remedy += " The old model's missing files are in " + hidden.string() + '.';
        else
            removeTree(hidden, error);
        orThrow(std::move(outcome));
    }

    /// Where the file system ignores letter case, an old name may be that of a new file.
    void removeSuperseded() const {
        const auto keyOf = [](const fs::path& file) { return keyOfName(file.filename().string(), NameRules::Windows); };
        std::multimap<std::string, fs::path> written;
        for (const PlannedFile& file : m_plan.files)
            written.emplace(keyOf(file.path), file.path);
        for (const fs::path& old : m_plan.superseded) {
            const auto [first, last] = written.equal_range(keyOf(old));
            if (std::none_of(first, last, [&](const auto& file) { return isSameFile(old, file.second); }))
                removeFile(old);
        }
    }

    void switchToStandIns() {
        undoneOnFailure([this](std::vector<fs::path>& added) {
            auto output = (m_copies.empty() ? m_newParts : m_copies).begin();
            for (std::size_t index = 0; index < m_parts.size(); ++index, ++output) {
                if (!m_copies.empty()) {
                    output->commitAs(m_standIns[index]);
                } else if (!output->linkAs(m_standIns[index])) {
                    AtomicFile copy(AtomicFile::Exactly{m_parts[index].path}, m_replace);
                    m_parts[index].content.writeTo(copy, m_progress);
                    copy.commitAs(m_standIns[index]);
                }
                added.push_back(m_standIns[index]);
            }
            syncFoldersOf(m_parts);
            m_entries.back().commit();
        });
        syncFolder(folderOf(m_entry));
    }

    bool isSplitGguf() const { return !m_parts.empty() && hasExtension(m_entry, ".gguf"); }

    /// A GGUF names no parts: they are found by the name of the first. So each name becomes a link to its old file, all
    /// through one link to a folder, and that is turned to the folder of the new files. False, with nothing changed,
    /// where an old part is missing or the file system lacks links.
    bool switchThroughLinks() {
        const fs::path hidden = freeStandInFor(m_entry);
        std::error_code error;
        const auto prepare = [&](const fs::path& file, const AtomicFile& output) {
            const fs::path name = file.filename();
            if (const fs::path old = realPath(file, error); !error)
                fs::create_hard_link(old, hidden / "old" / name, error);
            if (!error)
                fs::create_symlink(hidden.filename() / "current" / name, hidden / name, error);
            return !error && output.linkAs(hidden / "new" / name);
        };
        const auto link = [&](const char* name, const char* folder) {
            fs::create_directory_symlink(folder, hidden / name, error);
            return !error && fs::create_directory(hidden / folder, error);
        };
        bool isReady = fs::create_directory(hidden, error) && link("current", "old") && link("next", "new") &&
                       prepare(m_entry, m_entries.front());
        auto output = m_newParts.begin();
        for (const PlannedFile& part : m_parts)
            isReady = isReady && prepare(part.path, *output++);
        if (!isReady) {
            removeTree(hidden, error);
            return false;
        }
        for (const fs::path& folder : {hidden / "old", hidden / "new", hidden, folderOf(m_entry)})
            syncFolder(folder);
        for (const PlannedFile& file : m_plan.files)
            renameOrFail(hidden / file.path.filename(), file.path);
        syncFolder(folderOf(m_entry));
        renameOrFail(hidden / "next", hidden / "current");
        syncFolder(hidden);
        return true;
    }

    /// Removes the files that a step has added, if it fails before an entry names them.
    static void undoneOnFailure(const std::function<void(std::vector<fs::path>& added)>& step) {
        std::vector<fs::path> added;
        Result<> outcome = attempt([&] { step(added); });
        for (std::error_code ignored; const fs::path& file : outcome ? std::span<fs::path>() : added)
            removeEntry(file, ignored);
        orThrow(std::move(outcome));
    }

    const WritePlan& m_plan;
    std::span<const PlannedFile> m_parts;
    Replace m_replace;
    Progress& m_progress;
    fs::path m_entry;
    bool m_swapsParts;
    std::list<AtomicFile> m_newParts;
    std::list<AtomicFile> m_copies;
    std::list<AtomicFile> m_entries;  ///< The final one, and then the one that names the stand-ins.
    std::vector<fs::path> m_standIns;
};

}  // namespace

void saveFiles(const WritePlan& plan, const Origin& source, Replace replace, Progress& progress) {
    Save save(plan, replace, progress);
    save.check(source);
    save.write();
    save.putInPlace();
}

}  // namespace ember
