#include "ui/export/load_check_dialog.h"

#include "core/api/open.h"
#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/job_bar.h"
#include "ui/common/message_list.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/common/windows.h"
#include "ui/common/wording.h"

#include <QBoxLayout>
#include <QPushButton>

namespace ember::ui {

LoadCheckDialog::LoadCheckDialog(Snapshot model, const std::filesystem::path& other, QWidget* parent)
    : QDialog(parent), m_model(std::move(model)), m_banner(new Banner(this)),
      m_verdict(named(new MessageList(1), "verdict")), m_reasons(named(new MessageList(20), "reasons")) {
    setWindowTitle(tr("Check %1").arg(fileNameOf(m_model->origin.file)));
    setAttribute(Qt::WA_DeleteOnClose);

    auto* buttons = new QHBoxLayout;
    buttons->addWidget(makeButton(tr("Choose Another…"), "another", ButtonLook::Plain, [this, other] {
        chooseModel(this, tr("Choose a file that does load"), other, [this](const auto& file) { check(file); });
    }));
    addAll(buttons, {{new JobBar(m_job), 100}, Stretch{1}});
    buttons->addWidget(makeButton(tr("Close"), "close", ButtonLook::Plain, [this] { reject(); }));
    addAll(makeColumn(this, 5, 4), {m_verdict, {makeScrollingCard({m_reasons}), 1}, buttons});
    resizeToFit(*this, 180, 130);
    check(other);
}

LoadCheckDialog::~LoadCheckDialog() {
    discardLater(std::move(m_report));
}

void LoadCheckDialog::check(const std::filesystem::path& other) {
    m_banner->hide();
    m_verdict->setMessages({});
    m_reasons->setMessages({});
    m_job.start(
        [model = m_model, other](Progress& progress) {
            return std::make_shared<const LoadReport>(checkLoad(*model, *api::openModel(other, progress)));
        },
        [this, other](std::shared_ptr<const LoadReport> report) {
            discardLater(std::exchange(m_report, std::move(report)));
            present(other);
        },
        [this](const Error& error) { m_banner->showError(error); });
}

void LoadCheckDialog::present(const std::filesystem::path& other) {
    const Diagnostics& findings = m_report->findings;
    const std::size_t errors = countOf(findings, Severity::Error);
    const QString headline = errors == 0 ? tr("%1 would load where %2 does.") : tr("%1 would not load where %2 does.");
    const QString detail = errors > 0         ? tr("%1 found.").arg(toQString(counted(errors, "reason")))
                           : findings.empty() ? tr("Format, version, fields, shapes and dtypes all agree.")
                                              : tr("They differ only in ways that do not stop a load.");
    m_verdict->setMessages({{errors == 0 ? Banner::Tone::Success : Banner::Tone::Error,
                             headline.arg(fileNameOf(m_model->origin.file), fileNameOf(other)), detail}});

    m_reasons->setMessages(findings.size(), [this](std::size_t index) {
        const Diagnostic& finding = m_report->findings[index];
        const QString subject =
            capitalised(displayText(finding.path.empty() ? finding.check : finding.check + ": " + finding.path));
        // The button sets the options that the remedy would list.
        const bool canConvert = conversionMends(finding);
        const QString remedy = canConvert ? tr("Converting it fixes this.") : displayText(finding.remedy);
        return Message{toneOf(finding.severity), subject, displayText(finding.message) + ' ' + remedy,
                       canConvert ? tr("Convert…") : QString(), [this] { convert(); }};
    });
}

void LoadCheckDialog::convert() {
    accept();
    emit conversionRequested(m_report->conversion, m_report->extension);
}

}  // namespace ember::ui
