#pragma once

#include "core/edit/kept_model.h"
#include "ui/document/open_file.h"
#include "ui/document/opening.h"

namespace ember::ui {

class Banner;
class Exporter;
class Recovery;
class Saver;
class Tab;

/// What a tab needs from its window.
struct Surroundings {
    std::filesystem::path recoveryFolder;
    std::function<std::vector<OpenFile>(const Tab& asking)> otherOpenFiles;
};

/// How a document stands to its file.
struct FileState {
    std::filesystem::path path;
    OpenOptions options;  ///< Those that the shown model was read with.
    FormatInfo format;
    std::string stamp;               ///< Of the file, when it was last read or saved.
    bool isConverted = false;        ///< An export has replaced the file with something else than the saved state.
    std::filesystem::path original;  ///< The journal's copy of the history's first state, once it has one.
};

/// Reads a tab's file into a document, and reads it again when asked. It owns the document and the parts that write
/// it: the saver, the exporter, and the recovery with its journal. All of them report in the tab's banners.
class FileController : public QObject {
    Q_OBJECT
public:
    /// Edits that are done again on what is read.
    struct Replay {
        std::vector<Edit> edits;
        std::filesystem::path original;  ///< As in UnsavedWork.
        std::function<void()> then;
    };

    FileController(Tab& tab, std::filesystem::path file, Surroundings surroundings);
    ~FileController() override;

    /// Keeps the unsaved edits, or says why it cannot. `models` may name the parameters of optimizer state.
    void load(const OpenOptions& options, const std::vector<api::ModelSource>& models);
    void reload() { load(m_state.options, modelForNames()); }
    void reload(const OpenOptions& options, const Replay& replay) { load(options, modelForNames(), replay); }
    /// The file is opened once more: reads it again only if it has not loaded or has changed since.
    void reopen();
    /// Asks for a template, and reads the file again with it.
    void askForTemplate();
    /// Reads the file again, with the names and the types of this Rust source.
    void useSource(const std::filesystem::path& source);

    Tab& tab() const { return m_tab; }
    const FileState& state() const { return m_state; }
    bool hasChangedOnDisk() const;
    /// Null until the file has been read.
    Document* document() const { return m_document.get(); }
    api::ModelSource source() const;
    std::vector<OpenFile> otherOpenFiles() const { return m_surroundings.otherOpenFiles(m_tab); }

    // These need the file to have been read.

    Exporter& exporter() const { return *m_exporter; }
    Saver& saver() const { return *m_saver; }
    /// For an edit or a binding in another tab.
    OpenFile asOpenFile() const;
    /// What leads from the file's content to the present, if anything does.
    std::optional<EditList> editsSinceFile() const;
    /// The file has been written, and holds this state.
    void markSaved(const KeptModel& state, bool isConverted);
    void setOriginal(std::filesystem::path copy) { m_state.original = std::move(copy); }

signals:
    /// Once, when the document has been made.
    void opened(const ember::ui::Opening& opening);
    void forwardPassRestored();

private:
    Banner& banner() const;
    void load(const OpenOptions& options, const std::vector<api::ModelSource>& models, const Replay& replay);
    std::vector<api::ModelSource> modelForNames() const;
    /// The one that the user chose, or else the one that the file has found nearby.
    std::filesystem::path usedTemplate() const;
    void makeDocument(const Opening& opening);
    void explainNames(const Opening& opening);
    void explainOptimizer();
    void offerTemplates(const std::vector<std::filesystem::path>& fitting);
    void addTemplateButton();
    void showFailure(const Error& error, const OpenOptions& options);
    void showMisfit(const Error& error, const OpenOptions& options, const std::vector<api::ModelSource>& models,
                    const Replay& replay);
    void noticeChangeOnDisk();

    Tab& m_tab;
    Surroundings m_surroundings;
    FileState m_state;
    std::filesystem::path m_namedAfter;
    std::filesystem::path m_rustSource;  ///< Where the user has chosen one.
    std::string m_noticedStamp = "none";
    Banner* m_fileBanner;
    JobRunner m_searching;
    std::unique_ptr<Document> m_document;
    std::unique_ptr<Exporter> m_exporter;
    std::unique_ptr<Saver> m_saver;
    std::unique_ptr<Recovery> m_recovery;
};

}  // namespace ember::ui
