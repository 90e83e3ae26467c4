#pragma once

#include "core/formats/load_check.h"
#include "ui/common/job.h"

#include <QDialog>

namespace ember::ui {

class Banner;
class MessageList;

/// Lists every reason why a model would not load in a program that loads another file.
class LoadCheckDialog : public QDialog {
    Q_OBJECT
public:
    LoadCheckDialog(Snapshot model, const std::filesystem::path& other, QWidget* parent = nullptr);
    ~LoadCheckDialog() override;

signals:
    /// The dialog has closed, and the user wants the export that makes the model like the other file.
    void conversionRequested(const ember::ExportOptions& options, const std::string& extension);

private:
    void check(const std::filesystem::path& other);
    void present(const std::filesystem::path& other);
    void convert();

    Snapshot m_model;
    std::shared_ptr<const LoadReport> m_report;
    JobRunner m_job;
    Banner* m_banner;
    MessageList* m_verdict;
    MessageList* m_reasons;
};

}  // namespace ember::ui
