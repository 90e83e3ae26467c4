#include "ui/export/load_check_dialog.h"

#include "core/base/text.h"
#include "core/formats/open.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/job_bar.h"
#include "ui/common/message_list.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/common/windows.h"
#include "ui/common/wording.h"

#include <QBoxLayout>
#include <QPushButton>

namespace ember::ui {

LoadCheckDialog::LoadCheckDialog(Snapshot model, const std::filesystem::path& other, QWidget* parent)
    : QDialog(parent), m_model(std::move(model)), m_banner(new Banner(this)), m_verdict(new MessageList(1)),
      m_reasons(new MessageList(20)) {
    setWindowTitle(tr("Check %1").arg(fileNameOf(m_model->origin.file)));
    setAttribute(Qt::WA_DeleteOnClose);
    m_verdict->setObjectName("verdict");
    m_reasons->setObjectName("reasons");

    auto* buttons = new QHBoxLayout;
    buttons->addWidget(makeButton(tr("Choose Another…"), "another", ButtonLook::Plain, [this, other] {
        chooseModel(this, tr("Choose a file that does load"), other, [this](const auto& file) { check(file); });
    }));
    buttons->addWidget(new JobBar(m_job), 100);
    buttons->addStretch(1);
    buttons->addWidget(makeButton(tr("Close"), "close", ButtonLook::Plain, [this] { reject(); }));
    QVBoxLayout* column = makeColumn(this, 5, 4);
    column->addWidget(m_verdict);
    column->addWidget(makeScrollingCard({m_reasons}), 1);
    column->addLayout(buttons);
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
            return std::make_shared<const LoadReport>(checkLoad(*model, *orThrow(openModel(other, progress))));
        },
        [this, other](const Result<std::shared_ptr<const LoadReport>>& report) {
            if (!report) {
                m_banner->showError(report.error());
                return;
            }
            discardLater(std::exchange(m_report, *report));
            present(other);
        });
}

void LoadCheckDialog::present(const std::filesystem::path& other) {
    const std::vector<LoadFinding>& findings = m_report->findings;
    const auto errors =
        static_cast<std::uint64_t>(std::ranges::count(findings, Severity::Error, &LoadFinding::severity));
    const QString headline = errors == 0 ? tr("%1 would load where %2 does.") : tr("%1 would not load where %2 does.");
    const QString detail = errors > 0         ? tr("%1 found.").arg(toQString(counted(errors, "reason")))
                           : findings.empty() ? tr("Format, version, fields, shapes and dtypes all agree.")
                                              : tr("They differ only in ways that do not stop a load.");
    m_verdict->setMessages({{errors == 0 ? Banner::Tone::Success : Banner::Tone::Error,
                             headline.arg(fileNameOf(m_model->origin.file), fileNameOf(other)), detail}});

    m_reasons->setMessages(findings.size(), [this](std::size_t index) {
        const LoadFinding& finding = m_report->findings[index];
        const QString subject =
            capitalised(displayText(finding.path.empty() ? finding.topic : finding.topic + ": " + finding.path));
        // Core words a conversion as flags for the command line. Here the button sets them.
        const QString remedy = finding.conversionMends ? tr("Converting it mends this.") : adviceText(finding.remedy);
        return Message{toneOf(finding.severity), subject, displayText(finding.message) + ' ' + remedy,
                       finding.conversionMends ? tr("Convert…") : QString(), [this] { convert(); }};
    });
}

void LoadCheckDialog::convert() {
    accept();
    emit conversionRequested(m_report->conversion, m_report->extension);
}

}  // namespace ember::ui
