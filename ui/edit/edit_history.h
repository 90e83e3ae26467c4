#pragma once

#include "core/edit/edit.h"
#include "ui/common/document.h"

class QUndoStack;

namespace ember::ui {

/// An edit that has been worked out, with all that the views need of its outcome.
struct EditStep {
    Edit edit;
    ContentsPtr after;
    std::vector<Loss> notes;
    std::string focus;

    /// For jobs. They fail with the reason for a refusal.
    static EditStep of(Edit edit, Edited outcome);
    static std::vector<EditStep> of(const Model& model, const std::vector<Edit>& edits, Progress& progress);
};

/// The one route by which a document changes. Undoing goes back to the very snapshot that was there.
class EditHistory : public QObject {
    Q_OBJECT
public:
    /// Works the edits out in the background, and then does all of them or none.
    void apply(std::vector<Edit> edits);
    void applyRecipe(const std::filesystem::path& file);
    /// The steps must have been worked out on the current contents.
    void push(std::vector<EditStep> steps);
    /// Forgets the past, and starts again from a file that has just been read.
    void restart(ContentsPtr contents, std::vector<EditStep> steps = {});

    QUndoStack& stack() const { return *m_stack; }
    JobRunner& jobs() { return m_jobs; }
    bool isModified() const;
    /// Null while nothing is done.
    const EditStep* latest() const;
    /// All that is done, from the first.
    std::vector<Edit> edits() const;
    /// What leads from the saved file to the present; nothing where an undo has gone back past the save.
    std::optional<std::vector<Edit>> unsavedEdits() const;

signals:
    void changed();
    void refused(const ember::Error& error);

private:
    friend EditHistory& historyOf(Document& document);
    explicit EditHistory(Document& document);
    ~EditHistory() override;

    void start(std::function<std::vector<EditStep>(const Model&, Progress&)> work);
    const EditStep& stepAt(int index) const;
    void follow();

    Document& m_document;
    ContentsPtr m_first;
    QUndoStack* m_stack;
    JobRunner m_jobs;
    bool m_pushing = false;
};

/// It is made on first use, and belongs to the document.
EditHistory& historyOf(Document& document);

}  // namespace ember::ui
