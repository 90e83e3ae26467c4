#pragma once

#include "core/api/export_choices.h"
#include "core/api/export_planning.h"
#include "ui/common/message_list.h"
#include "ui/document/document.h"

#include <QDialog>

class QCheckBox;
class QLabel;
class QLineEdit;
class QListWidget;
class QPushButton;

namespace ember::ui {

class ElidedLabel;
class ExportForm;
class ExportQuestions;

struct Exported {
    std::filesystem::path file;  ///< The one to open, where there are several.
    std::uint64_t size = 0;
    Diagnostics losses;
};

/// Writes a model for a purpose, and shows the size and the losses of each choice before it does. It writes nothing
/// while a question is open, or a harm is not accepted.
class ExportDialog : public QDialog {
    Q_OBJECT
public:
    /// Where `options` names no format, a likely purpose is chosen. `extension` may be empty, and tells of gzip.
    ExportDialog(ContentsPtr contents, const ExportOptions& options, const std::string& extension, QWidget* parent);
    ~ExportDialog() override;

    /// Formats that hold a graph then get that of `pass`, which may be null.
    void setForwardPass(std::shared_ptr<const ForwardPass> pass);
    /// A package then gets these self-tests and examples, which are `add_case` edits.
    void setKeptRuns(std::vector<Edit> runs);
    void setTarget(const std::filesystem::path& file);
    /// One that the chosen format has, such as "q4_k_m".
    void setQuantizeType(const std::string& type);
    /// While writing, this cancels the writing and leaves the dialog open.
    void reject() override;

signals:
    void exported(const Exported& written);

private:
    void layOut();
    QWidget* makePurposeCard();
    std::filesystem::path target() const;
    std::filesystem::path suggestedTarget() const;
    api::ExportRequest request() const;
    void followForm();
    void replan();
    void scanValues();
    void present(std::shared_ptr<const api::PlannedExport> planned);
    void enableWriting();
    void showRefusal(Error error);
    void showSize(const ExportPlan& plan);
    void showLosses();
    void showOffers();
    /// Whether the writer can use one. What a record lacks for other formats, such as names, it gets when it is read.
    bool takesTemplate() const;
    Message withTemplateChoice(Message message);
    /// With a button that closes the dialog and runs a command of the window.
    Message withCommand(Message message, const QString& button, const char* command);
    void browse();
    void write();

    ContentsPtr m_contents;
    std::shared_ptr<const ForwardPass> m_forwardPass;
    std::vector<Edit> m_keptRuns;
    std::shared_ptr<const api::PlannedExport> m_planned;  ///< Null while the choices are newer.
    std::vector<std::string> m_harms;                     ///< Those that are listed.
    JobRunner m_planning;
    JobRunner m_writing;
    bool m_typing = false;   ///< The form is following the name, so the name must not follow the form.
    bool m_isNamed = false;  ///< The name is no longer the suggested one.
    std::pair<api::Purpose, std::string> m_namedFor;  ///< With the form's type and extension.

    QListWidget* m_purposes;
    ElidedLabel* m_description;
    ExportForm* m_form;
    QLineEdit* m_target = nullptr;
    Banner* m_banner;
    QLabel* m_size;
    QLabel* m_sizeDetail;
    ExportQuestions* m_questions;
    MessageList* m_offers;
    MessageList* m_losses;
    QCheckBox* m_accept;
    QPushButton* m_write = nullptr;
};

}  // namespace ember::ui
