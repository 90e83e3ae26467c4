#pragma once

#include "core/edit/kept_model.h"
#include "ui/document/document.h"
#include "ui/document/unsaved_work.h"

class QUndoStack;

namespace ember::ui {

/// An edit that has been worked out.
struct EditStep {
    Edit edit;
    KeptModel state;
    Diagnostics notes;
    std::string focus;
    ContentsPtr after;  ///< What the views need. Of several steps, only the last has it.

    /// For jobs. They fail with the reason for a refusal.
    static EditStep of(const KeptModel& before, Edit edit, Edited outcome);
    static std::vector<EditStep> of(const KeptModel& before, const std::vector<Edit>& edits, Progress& progress);
    static std::vector<EditStep> of(const Model& before, const std::vector<Edit>& edits, Progress& progress);
};

/// The one route by which a document changes. A step keeps only what it has changed, so after an undo the document
/// follows once a job has made its contents again.
class EditHistory : public QObject {
    Q_OBJECT
public:
    explicit EditHistory(Document& document);
    ~EditHistory() override;

    /// Works the edits out in the background, and then does all of them or none.
    void apply(std::vector<Edit> edits);
    void applyRecipe(const std::filesystem::path& file);
    /// The steps must have been worked out on the document's contents.
    void push(std::vector<EditStep> steps);
    /// Forgets the past, and starts again from `first`. `saved` is what the file holds, which is usually the same.
    void restart(ContentsPtr first, Snapshot saved, std::vector<EditStep> steps);
    /// The file holds this state now.
    void markSaved(const KeptModel& state);

    QUndoStack& stack() const { return *m_stack; }
    JobRunner& jobs() { return m_jobs; }
    bool isModified() const;
    Snapshot first() const { return m_first.model(); }
    const Snapshot& saved() const { return m_saved; }
    const KeptModel& state() const { return m_state; }
    Snapshot current() const { return m_state.model(); }
    /// Those of the last step that is done.
    Diagnostics notes() const;
    /// All that is done, from the first.
    EditList edits() const { return editsFrom(0); }
    /// What leads from the saved file to the present; nothing where an undo has gone back past the save.
    std::optional<EditList> unsavedEdits() const;

    /// What has been typed into a form that is still open; else null.
    const EditPtr& form() const { return m_form; }
    void setForm(EditPtr typed);

signals:
    void changed();
    void formChanged();
    void refused(const ember::Error& error);

private:
    void start(std::function<std::vector<EditStep>(const KeptModel&, Progress&)> work);
    void append(std::vector<EditStep> steps);
    EditList editsFrom(int start) const;
    /// `contents` are those of the present state, if they are at hand.
    void follow(ContentsPtr contents);

    Document& m_document;
    KeptModel m_first;
    Snapshot m_saved;
    KeptModel m_state;
    EditPtr m_form;
    QUndoStack* m_stack;
    JobRunner m_jobs;
    JobRunner m_listing;
    bool m_pushing = false;
};

}  // namespace ember::ui
