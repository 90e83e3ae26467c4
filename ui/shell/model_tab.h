#pragma once

#include "ui/edit/journal.h"
#include "ui/shell/tab.h"

namespace ember::ui {

class EditHistory;
struct Exported;
class ForwardState;
struct Opening;
class Workspace;

/// One model file, from its loading to all that can be done with it.
class ModelTab : public Tab {
    Q_OBJECT
public:
    /// `others` are the open models, in case the file is the optimizer state of one of them.
    ModelTab(std::filesystem::path file, const std::vector<ModelSource>& others, std::filesystem::path recoveryFolder);

    QString title() const override;
    std::filesystem::path path() const override { return m_file; }
    const char* iconName() const override { return "file"; }
    /// Unsaved edits are done again on what is read.
    void reload() override;
    /// The file is opened once more: reads it again only if it has not loaded or has changed since.
    void reopen();

    /// Both are null until the file has been read.
    Workspace* workspace() const { return m_workspace; }
    Document* document() const;
    /// The model as it is now, for a comparison.
    ModelSource source() const;

    void showExport(ExportOptions options = {}, const std::string& extension = {});
    /// Asks for a file that is known to load, and lists how this one differs from it.
    void checkAgainst();
    /// Asks where to save the selected tensor. `extension` is only what is suggested.
    void exportSelectedTensor(const std::string& extension);
    /// Whether the file is a Burn record, which may leave names or dtypes open that a template settles.
    bool takesTemplate() const;
    /// Asks for a template, and reads the file again with it.
    void askForTemplate();

    // model_tab_editing.cpp. All but the three overrides need the file to have been read.
    bool isModified() const override;
    bool hasWorkToLose() const override;
    void askToClose(const std::function<void()>& close) override;
    EditHistory& history() const;
    /// Writes the sketch and the file, where they have changed, and calls `then`. Where that would lose something, the
    /// export dialog opens instead.
    void save(const std::function<void()>& then = {});
    void showChanges();
    void saveRecipe();
    void applyRecipe();
    void extractSelection();

    // model_tab_forward.cpp
    /// Whether the file has been read, and is a checkpoint with no graph of its own.
    bool takesForwardPass() const;
    ForwardState& forward() const;
    /// A sketch, or a model whose graph is to be bound. It waits until this tab's file has been read.
    void useForwardPass(const ModelSource& source, bool isSketch);
    void saveSketchAs();

signals:
    /// Once, when the workspace has been made.
    void opened();

private:
    /// Keeps the unsaved edits, or says why it cannot.
    void load(const OpenOptions& options, const std::vector<ModelSource>& models);
    void load(const OpenOptions& options, const std::vector<ModelSource>& models, std::vector<Edit> edits,
              const std::function<void()>& then = {});
    void present(Opening opening);
    void openExportDialog(const ContentsPtr& contents, ExportOptions options, const std::string& extension);
    void showFailure(const Error& error, const OpenOptions& options);
    void explainOptimizer(const std::filesystem::path& namedAfter);
    void offerTemplates();
    void reportWritten(const std::filesystem::path& file, std::uint64_t size, const std::vector<Loss>& losses);

    // model_tab_editing.cpp
    void startEditing();
    void recordEdits();
    void offerLeftover(const Leftover& leftover);
    void noticeChangeOnDisk();
    void noteWritten(const Exported& written, const std::weak_ptr<const Contents>& contents);

    // model_tab_forward.cpp
    void startForwardPass();
    void saveSketch(const std::function<void()>& then = {});

    std::filesystem::path m_file;
    std::string m_format;
    std::string m_stamp;  ///< Of the file, when it was last read or saved.
    std::string m_noticedStamp = "none";
    std::weak_ptr<const Contents> m_exported;  ///< What was last written to any file.
    std::filesystem::path m_recoveryFolder;
    Journal m_journal;
    bool m_isRecoverable = true;
    Banner* m_fileBanner;
    OpenOptions m_options;  ///< Those that the shown model was read with.
    std::filesystem::path m_namedAfter;
    JobRunner m_searching;
    JobRunner m_saving;
    JobRunner m_exportingTensor;
    JobRunner m_savingRecipe;
    JobRunner m_recovering;
    JobRunner m_extracting;
    Workspace* m_workspace = nullptr;
};

}  // namespace ember::ui
