#pragma once

#include "ui/model_tab/file_controller.h"
#include "ui/tabs/tab.h"

namespace ember::ui {

class Workspace;

/// One model file: the workspace that shows it, joined to the controller that reads and writes it.
class ModelTab : public Tab {
    Q_OBJECT
public:
    /// `others` are the open models, in case the file is the optimizer state of one of them.
    ModelTab(std::filesystem::path file, const std::vector<api::ModelSource>& others, Surroundings surroundings);
    ~ModelTab() override;

    QString title() const override;
    std::filesystem::path path() const override { return m_file.state().path; }
    const char* iconName() const override { return "file"; }
    void reload() override { m_file.reload(); }
    bool isModified() const override { return document() && document()->isModified(); }
    bool hasWorkToLose() const override;
    void askToClose(const std::function<void()>& close) override;

    FileController& file() { return m_file; }
    /// Both are null until the file has been read.
    Workspace* workspace() const { return m_workspace; }
    Document* document() const { return m_file.document(); }
    /// The model as it is now, for a comparison.
    api::ModelSource source() const { return m_file.source(); }
    /// Whether the file has been read, and is a checkpoint with no graph of its own.
    bool takesForwardPass() const;
    /// A sketch, or a model whose graph is to be bound. It waits until this tab's file has been read.
    void useForwardPass(const api::ModelSource& source, bool isSketch, const EditList& graphEdits = {});
    /// A Cargo.toml, a Rust file or a project's folder. It waits likewise.
    void useSource(const std::filesystem::path& path);

    // These need the file to have been read.

    /// With the sketch in front, saves only that.
    void save();
    /// Opens the form of that kind of edit.
    void showEdit(const std::string& op);
    void showChanges();
    void applyRecipe();
    /// Asks for a file that is known to load, and lists how this one differs from it.
    void checkAgainst();

signals:
    /// Once, when the workspace has been made.
    void opened();

private:
    void makeWorkspace();
    void followDocument();
    /// False where it has to say why the file takes none.
    bool showForwardPass(const std::filesystem::path& offered);
    void explainStalePage();
    void offerExportOfPort();

    FileController m_file;
    Workspace* m_workspace = nullptr;
};

}  // namespace ember::ui
