#include "ui/export/export_dialog.h"

#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/formats/burn/scheduler.h"
#include "core/formats/carton/package.h"
#include "core/formats/registry.h"
#include "core/forward/forward_pass.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/job_bar.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/common/windows.h"
#include "ui/common/wording.h"
#include "ui/export/export_form.h"

#include <QBoxLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QScopedValueRollback>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;
using Tone = Banner::Tone;

bool advises(const Loss& loss, std::string_view flag) {
    return loss.message.find(flag) != std::string::npos;
}

}  // namespace

bool asksForWidening(const Loss& loss) {
    return advises(loss, "(--precision full)");
}

struct ExportDialog::Planned {
    ExportPlan plan;
    std::vector<std::string> notes;         ///< Of the forward pass.
    std::vector<std::string> replaced;      ///< The names of its files that exist already.
    std::vector<Loss> foreseen = losses();  ///< Before any value is read.

    /// The plan's, which grow when its values are read, and then the notes.
    std::vector<Loss> losses() const {
        std::vector<Loss> all = plan.losses();
        for (const std::string& note : notes)
            all.push_back({Loss::Severity::Note, note});
        return all;
    }
};

ExportDialog::ExportDialog(ContentsPtr contents, ExportOptions options, const std::string& extension, QWidget* parent)
    : QDialog(parent), m_contents(std::move(contents)), m_form(new ExportForm(m_contents->model->origin.file, this)),
      m_banner(new Banner), m_size(plainLabel({}, TextStyle::Title)), m_sizeDetail(paragraph({}, TextStyle::Muted)),
      m_offers(new MessageList(2)), m_losses(new MessageList(8)) {
    const Origin& origin = m_contents->model->origin;
    setWindowTitle(tr("Export %1").arg(fileNameOf(origin.file)));
    setAttribute(Qt::WA_DeleteOnClose);
    layOut();

    if (options.format.empty())
        options.format = origin.format == "burnpack" ? "safetensors" : "burnpack";
    if (burn::isScheduler(*m_contents->model))
        m_form->offerSchedulers();
    m_form->setOptions(options);
    m_form->followName("model." + extension);
    m_target->setText(fromPath(folderForSaving(origin.file) / fs::path(origin.file).filename()));

    connect(m_form, &ExportForm::changed, this, &ExportDialog::followForm);
    connect(m_target, &QLineEdit::textChanged, this, [this] {
        const QScopedValueRollback typing(m_typing, true);
        m_form->followName(target());
        replan();
    });
    followForm();
    m_target->setFocus();
}

ExportDialog::~ExportDialog() {
    discardLater(std::move(m_planned));
    discardLater(std::move(m_contents));
}

void ExportDialog::layOut() {
    m_target = m_form->addPathRow(tr("&Save as"), "target", [this] { browse(); });
    m_size->setObjectName("size");
    m_offers->setObjectName("offers");
    m_losses->setObjectName("losses");
    m_write = makeButton(tr("Export"), "export", ButtonLook::Primary, [this] { write(); });
    m_write->setDefault(true);

    auto* sizes = new QWidget;
    auto* line = new QHBoxLayout(sizes);
    line->setContentsMargins({});
    line->addWidget(m_size);
    line->addWidget(m_sizeDetail, 1);

    auto* buttons = new QHBoxLayout;
    buttons->addWidget(new JobBar(m_planning), 100);
    buttons->addWidget(new JobBar(m_writing), 100);
    buttons->addStretch(1);
    QPushButton* close = makeButton(tr("Close"), "close", ButtonLook::Plain, [this] { reject(); });
    buttons->addWidget(close);
    buttons->addWidget(m_write);
    connect(&m_writing, &JobRunner::runningChanged, this, [this, close](bool writing) {
        m_form->setEnabled(!writing);
        m_offers->setEnabled(!writing);
        m_losses->setEnabled(!writing);
        m_write->setEnabled(!writing);
        close->setEnabled(!writing);
    });

    QVBoxLayout* column = makeColumn(this, 5, 4);
    column->addWidget(m_form);
    column->addWidget(m_banner);
    column->addWidget(makeScrollingCard({sizes, m_offers, m_losses}), 1);
    column->addLayout(buttons);
    resizeToFit(*this, 165, 125);
}

fs::path ExportDialog::target() const {
    return folderForSaving(m_contents->model->origin.file) / typedPath(m_target->text());
}

void ExportDialog::setForwardPass(std::shared_ptr<const ForwardPass> pass) {
    m_forwardPass = std::move(pass);
    if (m_forwardPass)
        replan();
}

void ExportDialog::setTarget(const fs::path& file) {
    m_target->setText(fromPath(file));
}

void ExportDialog::followForm() {
    if (m_typing)
        return;
    fs::path file = withExtension(target(), m_form->extension());
    // The source is replaced only by someone who types its name.
    if (file == m_contents->model->origin.file)
        file = withExtension(file, "exported." + m_form->extension());
    const QSignalBlocker quiet(m_target);
    m_target->setText(fromPath(file));
    replan();
}

void ExportDialog::replan() {
    discardLater(std::move(m_planned));
    m_write->setEnabled(false);
    m_banner->hide();
    m_planning.start(
        [model = m_contents->model, pass = m_forwardPass, file = target(),
         options = m_form->options()](Progress& progress) {
            if (std::error_code ignored; fs::is_directory(file, ignored))
                fail(ErrorCode::InvalidArgument, "this is a folder", "Add a name for the file.");
            const Runnable forwarded = pass && formatWithId(options.format)->info().holds.graph
                                           ? withForwardPass(*model, *pass, progress)
                                           : Runnable{model};
            ExportPlan plan = orThrow(ExportPlan::make(*forwarded.accepted(), file, options, progress));
            std::vector<std::string> replaced;
            for (const fs::path& path : plan.files()) {
                if (std::error_code ignored; fs::exists(path, ignored))
                    replaced.push_back(path.filename());
            }
            return std::make_shared<const Planned>(Planned{std::move(plan), forwarded.notes, std::move(replaced)});
        },
        [this](const Result<std::shared_ptr<const Planned>>& planned) { present(planned); });
}

void ExportDialog::present(const Result<std::shared_ptr<const Planned>>& planned) {
    if (!planned) {
        m_size->setText("–");
        m_sizeDetail->setText(tr("Nothing can be written with these choices."));
        m_offers->setMessages({});
        m_losses->setMessages({});
        m_banner->showError(planned.error());
        if (planned.error().code == ErrorCode::Cancelled)
            m_banner->addButton(tr("Try Again"), [this] { replan(); });
        if (planned.error().code == ErrorCode::NeedsTemplate || planned.error().code == ErrorCode::TemplateMismatch)
            m_banner->addButton(tr("Choose Template…"), [this] { m_form->browseForTemplate(); });
        return;
    }
    m_planned = *planned;
    const ExportPlan& plan = m_planned->plan;
    const QString size = toQString(formatBytes(plan.size()));
    const bool isGzipped = hasExtension(target(), ".gz");
    m_size->setText(plan.isSizeExact() || isGzipped ? size : tr("about %1").arg(size));
    m_size->setToolTip(toQString(counted(plan.size(), "byte")));
    QStringList details;
    if (isGzipped)
        details << tr("before compression");
    if (plan.files().size() > 1)
        details << tr("in %1 files").arg(plan.files().size());
    details << tr("from %1").arg(toQString(formatBytes(m_contents->model->origin.fileSize)));
    m_sizeDetail->setText(details.join(", "));
    m_write->setText(m_planned->replaced.empty() ? tr("Export") : tr("Replace"));
    m_write->setEnabled(true);
    showOffers();
    showLosses(m_planned->foreseen);

    m_planning.start(
        [planned = m_planned](Progress& progress) {
            orThrow(planned->plan.scanValues(progress));
            return planned->losses();
        },
        [this](Result<std::vector<Loss>> losses) {
            if (losses)
                showLosses(std::move(*losses));
            else if (losses.error().code != ErrorCode::Cancelled)
                m_banner->showError(losses.error());
        });
}

void ExportDialog::showLosses(std::vector<Loss> losses) {
    const std::size_t count = losses.size();
    if (count == 0)
        m_losses->setMessages({{.tone = Tone::Success, .text = tr("Nothing is lost.")}});
    else
        m_losses->setMessages(count, [this, losses = std::move(losses)](std::size_t index) {
            const Loss& loss = losses[index];
            if (advises(loss, "(--layout burn)"))
                return withDetour(messageOf(loss), tr("Port to Burn…"), "port");
            return asksForWidening(loss) ? withWidening(messageOf(loss)) : messageOf(loss);
        });
}

void ExportDialog::showOffers() {
    std::vector<Message> offers;
    if (!m_planned->replaced.empty())
        offers.push_back(
            {.tone = Tone::Warning, .text = tr("This replaces %1.").arg(displayText(listSome(m_planned->replaced)))});
    if (canWiden() && std::ranges::none_of(m_planned->foreseen, asksForWidening))
        offers.push_back(
            withWidening({.text = tr("Half precision stays half in a burnpack, so the model will run in it.")}));
    const carton::Package* package = carton::packageOf(*m_contents->model);
    if (m_form->options().format == "carton" && m_contents->model->graph &&
        (!package || package->manifest.selfTests.empty()))
        offers.push_back(
            withDetour({.text = tr("The package has no self-test. Run the model, and keep the run as one.")},
                       tr("Go to the Run Page"), "runPage"));
    m_offers->setMessages(std::move(offers));
}

bool ExportDialog::canWiden() const {
    const auto isHalf = [](const auto& type) { return type.first == "f16" || type.first == "bf16"; };
    const ExportOptions options = m_form->options();
    return options.format == "burnpack" && !options.precision &&
           std::ranges::any_of(m_contents->summary.byType, isHalf);
}

Message ExportDialog::withWidening(Message message) {
    message.button = tr("Widen to f32");
    message.act = [this] {
        ExportOptions options = m_form->options();
        options.precision = Precision::Full;
        m_form->setOptions(options);
    };
    return message;
}

Message ExportDialog::withDetour(Message message, const QString& button, const char* command) {
    message.button = button;
    message.act = [this, command] {
        reject();
        runCommand(*this, command);
    };
    return message;
}

void ExportDialog::write() {
    m_planning.abandon();
    m_banner->hide();
    m_writing.start(
        [planned = m_planned](Progress& progress) {
            const ExportPlan& plan = planned->plan;
            orThrow(plan.save(planned->replaced.empty() ? Replace::No : Replace::Yes, progress));
            Exported written{.file = plan.files().back(), .losses = plan.losses()};
            for (const fs::path& file : plan.files())
                written.size += fs::file_size(file);
            return written;
        },
        [this](const Result<Exported>& written) {
            if (written) {
                emit exported(*written);
                accept();
            } else if (written.error().code == ErrorCode::Cancelled) {
                m_banner->showMessage(Tone::Info, tr("The export was cancelled."), tr("Nothing on disk was changed."));
            } else if (written.error().code == ErrorCode::AlreadyExists) {
                replan();  // it has appeared since the plan was made, and the new plan says so
            } else {
                m_banner->showError(written.error());
                m_banner->addButton(tr("Save Elsewhere…"), [this] { browse(); });
            }
        });
}

void ExportDialog::browse() {
    chooseTarget(this, windowTitle(), target(), AskToReplace::No, [this](const fs::path& file) {
        m_target->setText(fromPath(knownExtension(file).empty() ? withExtension(file, m_form->extension()) : file));
    });
}

void ExportDialog::reject() {
    if (m_writing.isRunning())
        m_writing.cancel();
    else
        QDialog::reject();
}

}  // namespace ember::ui
