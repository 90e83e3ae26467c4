#pragma once

#include "core/edit/recipe.h"
#include "ui/common/job.h"

namespace ember::ui {

/// The unsaved edits that a window left behind when it did not end properly.
struct Leftover {
    std::filesystem::path journal;
    std::filesystem::path model;
    std::filesystem::path templateFile;
    std::string stamp;  ///< Of the model's file, when the edits were made.
    std::vector<Edit> edits;
};

/// The newest first. Journals of windows that are still running are none. Reads files, so it belongs in a job.
std::vector<Leftover> leftoversIn(const std::filesystem::path& folder);
/// Differs when the file has been written to or replaced; empty when it is gone.
std::string stampOf(const std::filesystem::path& file);

/// Keeps one model's unsaved edits on disk, as a recipe, until it is destroyed.
class Journal : public QObject {
    Q_OBJECT
public:
    explicit Journal(const std::filesystem::path& folder);
    ~Journal() override;

    /// In the background. With no edits, the file is removed. `state.journal` is not used.
    void record(Leftover state);

signals:
    void recorded();
    void failed(const ember::Error& error);

private:
    struct File;
    std::shared_ptr<File> m_file;
    JobRunner m_writing;
};

}  // namespace ember::ui
