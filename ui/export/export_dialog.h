#pragma once

#include "core/formats/export.h"
#include "ui/common/document.h"
#include "ui/common/message_list.h"

#include <QDialog>

class QLabel;
class QLineEdit;
class QPushButton;

namespace ember::ui {

class ExportForm;

bool asksForWidening(const Loss& loss);

struct Exported {
    std::filesystem::path file;  ///< The one to open, where there are several.
    std::uint64_t size = 0;
    std::vector<Loss> losses;
};

/// Writes a model in another form, and shows the size and the losses of each choice before it does.
class ExportDialog : public QDialog {
    Q_OBJECT
public:
    /// Where `options` names no format, a likely one is chosen. `extension` may be empty, and tells of gzip.
    ExportDialog(ContentsPtr contents, ExportOptions options, const std::string& extension, QWidget* parent);
    ~ExportDialog() override;

    /// Formats that hold a graph then get that of `pass`, which may be null.
    void setForwardPass(std::shared_ptr<const ForwardPass> pass);
    void setTarget(const std::filesystem::path& file);
    /// While writing, this cancels the writing and leaves the dialog open.
    void reject() override;

signals:
    void exported(const Exported& written);

private:
    struct Planned;

    void layOut();
    std::filesystem::path target() const;
    void followForm();
    void replan();
    void present(const Result<std::shared_ptr<const Planned>>& planned);
    void showLosses(std::vector<Loss> losses);
    void showOffers();
    bool canWiden() const;
    Message withWidening(Message message);
    /// With a button that closes the dialog and runs a command of the window.
    Message withDetour(Message message, const QString& button, const char* command);
    void browse();
    void write();

    ContentsPtr m_contents;
    std::shared_ptr<const ForwardPass> m_forwardPass;
    std::shared_ptr<const Planned> m_planned;
    JobRunner m_planning;
    JobRunner m_writing;
    bool m_typing = false;  ///< The form is following the name, so the name must not follow the form.

    ExportForm* m_form;
    QLineEdit* m_target = nullptr;
    Banner* m_banner;
    QLabel* m_size;
    QLabel* m_sizeDetail;
    MessageList* m_offers;
    MessageList* m_losses;
    QPushButton* m_write = nullptr;
};

}  // namespace ember::ui
