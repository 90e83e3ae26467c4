#include "ui/export/folder_dialog.h"

#include "core/base/text.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/job_bar.h"
#include "ui/common/message_list.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/common/windows.h"
#include "ui/export/export_dialog.h"
#include "ui/export/export_form.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QLineEdit>
#include <QPushButton>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;
using Status = ConvertedFile::Status;
using Tone = Banner::Tone;

bool hasWarning(const ConvertedFile& file) {
    return std::ranges::count(file.losses, Loss::Severity::Warning, &Loss::severity) > 0;
}

Message reportOn(const ConvertedFile& file, const fs::path& from) {
    Message message{.subject = displayText(file.source.lexically_relative(from).native())};
    if (file.status == Status::Failed) {
        Error reason = file.error;
        if (reason.file == file.source)
            reason.file.clear();
        if (reason.code == ErrorCode::AlreadyExists && reason.remedy.find("--force") != std::string::npos)
            reason.remedy = "Choose another folder, or allow replacing.";
        message.tone = Tone::Error;
        message.text = FolderDialog::tr("Failed: %1").arg(adviceText(reason.message()));
        return message;
    }
    constexpr std::size_t mostLosses = 4;
    message.tone = hasWarning(file) ? Tone::Warning : Tone::Success;
    message.text = FolderDialog::tr("Written as %1.").arg(fileNameOf(file.target));
    for (const Loss& loss : std::span(file.losses).first(std::min(file.losses.size(), mostLosses)))
        message.text += ' ' + adviceText(loss.message);
    if (file.losses.size() > mostLosses)
        message.text +=
            FolderDialog::tr(" (And %1.)").arg(toQString(counted(file.losses.size() - mostLosses, "more remark")));
    return message;
}

}  // namespace

FolderDialog::FolderDialog(const fs::path& folder, QWidget* parent)
    : QDialog(parent), m_form(new ExportForm(folder)), m_from(addFolderRow(tr("Fro&m"), "from")),
      m_to(addFolderRow(tr("&Into"), "into")), m_replace(new QCheckBox(tr("Replace files that &exist"))),
      m_banner(new Banner),
      m_tally(paragraph(tr("Every model in and below the folder is converted, and reported here."))),
      m_advice(new MessageList(1)), m_files(new MessageList(25)) {
    setWindowTitle(tr("Convert a Folder"));
    setAttribute(Qt::WA_DeleteOnClose);
    m_tally->setObjectName("tally");
    m_files->setObjectName("report");
    m_form->offerSchedulers();
    m_form->setOptions({.format = "burnpack"});
    m_from->setText(fromPath(folder));
    m_to->setText(fromPath(folderForSaving(folder) / folder.filename()) + "-converted");

    QPushButton* close = makeButton(tr("Close"), "close", ButtonLook::Plain, [this] { reject(); });
    QPushButton* start = makeButton(tr("Convert"), "convert", ButtonLook::Primary, [this] { convert(); });
    start->setDefault(true);
    const auto enable = [this, close, start] {
        const bool idle = !m_job.isRunning();
        for (QWidget* widget : std::initializer_list<QWidget*>{m_form, m_replace, close})
            widget->setEnabled(idle);
        start->setEnabled(idle && !m_from->text().trimmed().isEmpty() && !m_to->text().trimmed().isEmpty());
    };
    connect(&m_job, &JobRunner::runningChanged, this, enable);
    connect(&m_job, &JobRunner::runningChanged, close, [close] { close->setFocus(); });
    connect(m_form, &ExportForm::changed, m_advice, &QWidget::hide);
    for (const QLineEdit* folder : {m_from, m_to})
        connect(folder, &QLineEdit::textChanged, m_advice, &QWidget::hide);
    connect(m_from, &QLineEdit::textChanged, this, enable);
    connect(m_to, &QLineEdit::textChanged, this, enable);

    auto* buttons = new QHBoxLayout;
    buttons->addWidget(m_replace);
    buttons->addWidget(new JobBar(m_job), 100);
    buttons->addStretch(1);
    buttons->addWidget(close);
    buttons->addWidget(start);
    QVBoxLayout* column = makeColumn(this, 5, 4);
    column->addWidget(m_form);
    column->addWidget(m_banner);
    column->addWidget(makeScrollingCard({m_tally, m_advice, m_files}), 1);
    column->addLayout(buttons);
    resizeToFit(*this, 180, 170);
    start->setFocus();
}

QLineEdit* FolderDialog::addFolderRow(const QString& label, const char* name) {
    return m_form->addPathRow(label, name, [this, name] {
        auto* edit = findChild<QLineEdit*>(name);
        chooseFolder(this, windowTitle(), typedPath(edit->text()),
                     [edit](const fs::path& chosen) { edit->setText(fromPath(chosen)); });
    });
}

void FolderDialog::convert() {
    const fs::path from = typedPath(m_from->text());
    m_banner->hide();
    m_tally->setText(tr("Converting…"));
    m_advice->setMessages({});
    m_files->setMessages({});
    m_job.start(
        [from, to = from.parent_path() / typedPath(m_to->text()), extension = m_form->extension(),
         options = m_form->options(), replace = m_replace->isChecked() ? Replace::Yes : Replace::No](
            Progress& progress) { return orThrow(convertFolder(from, to, extension, options, replace, progress)); },
        [this, from](Result<std::vector<ConvertedFile>> files) {
            if (files) {
                report(std::move(*files), from);
                return;
            }
            m_tally->setText(tr("Nothing was converted."));
            m_banner->showError(files.error());
        });
}

void FolderDialog::report(std::vector<ConvertedFile> files, const fs::path& from) {
    const auto countOf = [&files](Status status) { return std::ranges::count(files, status, &ConvertedFile::status); };
    const auto hasCode = [&files](ErrorCode code) {
        return std::ranges::any_of(files, [code](const ConvertedFile& file) { return file.error.code == code; });
    };
    QString tally = tr("%1 converted, %2 failed, %3 skipped.")
                        .arg(countOf(Status::Converted))
                        .arg(countOf(Status::Failed))
                        .arg(countOf(Status::Skipped));
    if (hasCode(ErrorCode::Cancelled))
        tally += tr(" It was cancelled, and the remaining files were not tried.");
    m_tally->setText(tally);

    offerWidening(files);

    // What needs attention comes first. A run's logs are many, and share one line.
    std::vector<std::string> skipped;
    for (const ConvertedFile& file : files) {
        if (file.status == Status::Skipped)
            skipped.push_back(file.source.lexically_relative(from));
    }
    std::erase_if(files, [](const ConvertedFile& file) { return file.status == Status::Skipped; });
    std::ranges::stable_sort(files, {}, [](const ConvertedFile& file) {
        return std::pair(file.status != Status::Failed, !hasWarning(file));
    });
    const std::size_t count = files.size() + (skipped.empty() ? 0 : 1);
    m_files->setMessages(
        count, [files = std::move(files), from, others = displayText(listSome(skipped))](std::size_t index) {
            return index < files.size() ? reportOn(files[index], from)
                                        : Message{.text = tr("Skipped, as they are not models: %1.").arg(others)};
        });
}

void FolderDialog::offerWidening(const std::vector<ConvertedFile>& files) {
    const auto narrow = std::ranges::count_if(
        files, [](const ConvertedFile& file) { return std::ranges::any_of(file.losses, asksForWidening); });
    // The button replaces files, so it is offered only where those are the ones just written.
    const bool metOthers = std::ranges::any_of(files, [](const ConvertedFile& file) {
        return file.error.code == ErrorCode::AlreadyExists || file.error.code == ErrorCode::Cancelled;
    });
    if (narrow == 0 || metOthers)
        return m_advice->setMessages({});
    m_advice->setMessages({{Tone::Warning,
                            {},
                            tr("Half precision in %1: Burn's recorders widened it on loading, and burnpack does not.")
                                .arg(toQString(counted(narrow, "file"))),
                            tr("Convert Again in f32"),
                            [this] {
                                ExportOptions options = m_form->options();
                                options.precision = Precision::Full;
                                m_form->setOptions(options);
                                m_replace->setChecked(true);
                                convert();
                            }}});
}

void FolderDialog::reject() {
    if (m_job.isRunning())
        m_job.cancel();
    else
        QDialog::reject();
}

}  // namespace ember::ui
