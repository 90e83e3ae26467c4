#pragma once

#include "core/formats/folder_conversion.h"
#include "ui/common/job.h"

#include <QDialog>

class QCheckBox;
class QLabel;
class QLineEdit;

namespace ember::ui {

class Banner;
class ExportForm;
class MessageList;

/// Converts every model in and below a folder, and reports on each file.
class FolderDialog : public QDialog {
    Q_OBJECT
public:
    explicit FolderDialog(const std::filesystem::path& folder, QWidget* parent = nullptr);

    /// While converting, this cancels the rest and leaves the dialog open.
    void reject() override;

private:
    QLineEdit* addFolderRow(const QString& label, const char* name);
    void convert();
    void report(std::vector<ConvertedFile> files, const std::filesystem::path& from);

    JobRunner m_job;
    ExportForm* m_form;
    QLineEdit* m_from;
    QLineEdit* m_to;
    QCheckBox* m_replace;
    QCheckBox* m_acceptLoss;  ///< Shown once a file has been refused.
    Banner* m_banner;
    QLabel* m_tally;
    MessageList* m_files;
};

}  // namespace ember::ui
