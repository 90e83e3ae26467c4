#pragma once

#include "core/formats/format.h"
#include "ui/common/job.h"
#include "ui/document/unsaved_work.h"

namespace ember::ui {

/// The work that a window left behind when it did not end properly.
struct Leftover : UnsavedWork {
    std::filesystem::path journal;
};

/// The newest first. Journals of windows that are still running are none. Reads files, so it belongs in a job.
std::vector<Leftover> leftoversIn(const std::filesystem::path& folder);
/// Removes its files, so it belongs in a job.
void discard(const Leftover& leftover);
/// Differs when the file has been written to or replaced; empty when it is gone.
std::string stampOf(const std::filesystem::path& file);

/// Keeps one tab's unsaved work on disk, until it is destroyed.
class Journal : public QObject {
    Q_OBJECT
public:
    explicit Journal(const std::filesystem::path& folder);
    ~Journal() override;

    /// Appends what has changed, in the background. With no work, the file is removed.
    void record(UnsavedWork work);
    /// Writes the model beside the journal, for `UnsavedWork::original`.
    void keepCopy(Snapshot model, ExportOptions options,
                  std::function<void(const Result<std::filesystem::path>&)> done);
    JobRunner& copying() { return m_copying; }
    /// The files of work that has been restored become this journal's. The next record replaces their content.
    void takeOver(const Leftover& leftover);

signals:
    void recorded();
    void failed(const ember::Error& error);

private:
    class Files;
    void close();

    std::shared_ptr<Files> m_files;
    JobRunner m_writing;
    JobRunner m_copying;
};

}  // namespace ember::ui
