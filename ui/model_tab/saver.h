#pragma once

#include "ui/common/job.h"

namespace ember::ui {

class Banner;
class EditHistory;
class FileController;
class ForwardState;

/// Saves a document's edits and its sketch in place. Where the file would be harmed, nothing is written to it and
/// an export is offered. Each `then` is called once all that was to be saved is.
class Saver : public QObject {
    Q_OBJECT
public:
    explicit Saver(FileController& file);

    void saveAll(const std::function<void()>& then = {});
    void saveSketch(const std::function<void()>& then = {});
    /// Says so where edits are left unsaved.
    void saveSketchAlone();
    void saveSketchAs();
    /// Calls `close` once the user has saved the work or given it up.
    void askToSave(const std::function<void()>& close);
    bool isSaving() const { return m_saving.isRunning(); }

private:
    /// What the user has agreed to, after a save was held back.
    struct Consent {
        bool toReplace = false;
        bool toHarm = false;
    };

    void saveEdits(Consent consent, const std::function<void()>& then);
    /// Whether the edits have made it a model for the other framework, or one of another format.
    bool isPorted() const;
    void exportInOwnFormat(bool replaces);

    FileController& m_file;
    EditHistory& m_history;
    ForwardState& m_forward;
    Banner& m_banner;
    JobRunner m_saving;
};

}  // namespace ember::ui
