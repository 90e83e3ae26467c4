#pragma once

#include "core/edit/kept_model.h"
#include "ui/export/export_dialog.h"

namespace ember::ui {

class Banner;
class FileController;

/// Writes a document, or a part of it, to a file that the user names, and says what was written.
class Exporter : public QObject {
    Q_OBJECT
public:
    explicit Exporter(FileController& file);

    ExportDialog& showDialog(ExportOptions options = {}, const std::string& extension = {});
    /// Exports the checkpoint as a package, with the runs that were kept before and with this one.
    void pack(const Edit& run);
    void extractSelection();
    /// `extension` is only what is suggested.
    void exportSelectedTensor(const std::string& extension);
    void saveRecipe();

    /// A file holds `state` now. It may be the tab's own.
    void noteWritten(const Exported& written, const KeptModel& state, bool isConverted);
    /// Whether the document has edits that are in no file.
    bool hasEditsToLose() const;

private:
    ExportDialog& openDialog(const ContentsPtr& contents, ExportOptions options, const std::string& extension);
    void reportWritten(const Exported& written);

    FileController& m_file;
    Document& m_document;
    Banner& m_banner;
    KeptModel m_exported;  ///< What was last written to any file.
    JobRunner m_exportingTensor;
    JobRunner m_savingRecipe;
    JobRunner m_extracting;
};

}  // namespace ember::ui
