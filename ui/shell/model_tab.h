#pragma once

#include "core/edit/kept_model.h"
#include "ui/edit/journal.h"
#include "ui/edit/open_file.h"
#include "ui/shell/tab.h"

namespace ember::ui {

class EditHistory;
class ExportDialog;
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
    ~ModelTab() override;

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

    // model_tab_editing.cpp. These need the file to have been read.
    EditHistory& history() const;
    /// Opens the form of that kind of edit.
    void showEdit(const std::string& op);
    /// For an edit or a binding in another tab.
    OpenFile asOpenFile() const;
    void showChanges();
    void saveRecipe();
    void applyRecipe();
    void extractSelection();

    // model_tab_saving.cpp
    bool isModified() const override;
    bool hasWorkToLose() const override;
    void askToClose(const std::function<void()>& close) override;
    /// Writes the sketch and the file, where they have changed; with the sketch in front, only that. Where the file
    /// would be harmed, nothing is written to it and an export is offered.
    void save();

    // model_tab_forward.cpp
    /// Whether the file has been read, and is a checkpoint with no graph of its own.
    bool takesForwardPass() const;
    ForwardState& forward() const;
    /// A sketch, or a model whose graph is to be bound. It waits until this tab's file has been read.
    void useForwardPass(const ModelSource& source, bool isSketch, const EditList& graphEdits = {});
    void saveSketchAs();

signals:
    /// Once, when the workspace has been made.
    void opened();

private:
    /// Edits that are done again on what is read.
    struct Replay {
        std::vector<Edit> edits;
        std::filesystem::path original;  ///< As in UnsavedWork.
        std::function<void()> then;
    };
    /// What the user has agreed to, after a save was held back.
    struct Consent {
        bool toReplace = false;
        bool toHarm = false;
    };

    /// Keeps the unsaved edits, or says why it cannot.
    void load(const OpenOptions& options, const std::vector<ModelSource>& models);
    void load(const OpenOptions& options, const std::vector<ModelSource>& models, const Replay& replay);
    std::vector<ModelSource> modelForNames() const;
    /// The one that the user chose, or else the one that the file has found nearby.
    std::filesystem::path usedTemplate() const;
    void present(Opening opening);
    ExportDialog& openExportDialog(const ContentsPtr& contents, ExportOptions options, const std::string& extension);
    void showFailure(const Error& error, const OpenOptions& options);
    void showMisfit(const Error& error, const OpenOptions& options, const std::vector<ModelSource>& models,
                    const Replay& replay);
    void explainOptimizer(const std::filesystem::path& namedAfter);
    void offerTemplates();
    void reportWritten(const std::filesystem::path& file, std::uint64_t size, const Diagnostics& losses);

    // model_tab_editing.cpp
    void startEditing();
    std::vector<OpenFile> otherOpenFiles() const;
    void offerExportOfPort();
    void noticeChangeOnDisk();

    // model_tab_saving.cpp
    void saveAll(const std::function<void()>& then);
    void saveEdits(Consent consent, const std::function<void()>& then);
    /// Whether the edits have made it a model for the other framework, or one of another format.
    bool isPorted() const;
    bool hasEditsToLose() const;
    void exportInOwnFormat(bool replaces);
    void noteWritten(const Exported& written, const KeptModel& state, bool isConverted);

    // model_tab_recovery.cpp
    void startJournal();
    /// What leads from the file's content to the present, if anything does.
    std::optional<EditList> editsSinceFile() const;
    void recordWork();
    void keepOriginal(bool isAsked);
    void offerLeftover();
    void restore(const Leftover& leftover);

    // model_tab_forward.cpp
    void startForwardPass();
    void saveSketch(const std::function<void()>& then = {});
    /// Exports the checkpoint as a package, with the runs that were kept before and with this one.
    void pack(const Edit& run);

    std::filesystem::path m_file;
    std::string m_format;
    std::string m_stamp;         ///< Of the file, when it was last read or saved.
    bool m_isConverted = false;  ///< An export has replaced the file with something else than the saved state.
    std::string m_noticedStamp = "none";
    KeptModel m_exported;  ///< What was last written to any file.
    std::filesystem::path m_recoveryFolder;
    Journal m_journal;
    std::filesystem::path m_original;  ///< The journal's copy of the history's first state, once it has one.
    bool m_lacksOriginal = false;      ///< That copy is needed, and is under way or has been offered.
    std::optional<Leftover> m_leftover;
    Banner* m_fileBanner;
    Banner* m_journalBanner;
    Banner* m_recoveryBanner;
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
