// The part of ModelTab that keeps edits from being lost: saving, closing, crashes, and changes on disk.
#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/formats/open.h"
#include "core/formats/registry.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/text.h"
#include "ui/edit/edit_history.h"
#include "ui/export/export_dialog.h"
#include "ui/forward/forward_state.h"
#include "ui/shell/model_tab.h"
#include "ui/shell/workspace.h"

#include <QAbstractButton>
#include <QFileSystemWatcher>
#include <QMessageBox>
#include <QTimer>
#include <QUndoStack>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;
using Tone = Banner::Tone;

/// Nothing where the user has to see the losses, or choose a name, before anything is written.
std::optional<Exported> saveInPlace(const Model& model, const fs::path& file, const ExportOptions& options,
                                    const std::string& stamp, Progress& progress) {
    const Result<ExportPlan> plan = ExportPlan::make(model, file, options, progress);
    progress.checkCancelled();
    const auto warns = [](const Loss& loss) { return loss.severity != Loss::Severity::Note; };
    if (!plan || stampOf(file) != stamp || plan->files().size() > 1 || std::ranges::any_of(plan->losses(), warns))
        return std::nullopt;
    orThrow(plan->save(Replace::Yes, progress));
    return Exported{file, fs::file_size(file), plan->losses()};
}

}  // namespace

EditHistory& ModelTab::history() const {
    return historyOf(*document());
}

bool ModelTab::isModified() const {
    return m_workspace && (history().isModified() || forward().isModified());
}

void ModelTab::startEditing() {
    showProgressOf(history().jobs());
    connect(&history(), &EditHistory::changed, this, &ModelTab::recordEdits);
    connect(&history(), &EditHistory::changed, this, &Tab::changed);
    connect(&history(), &EditHistory::refused, &banner(), &Banner::showError);
    connect(m_workspace, &Workspace::changesRequested, this, &ModelTab::showChanges);
    connect(m_workspace, &Workspace::recipeRequested, this, &ModelTab::saveRecipe);
    connect(&m_journal, &Journal::failed, this, [this](const Error& error) {
        m_fileBanner->showMessage(Tone::Warning, tr("Your edits would not survive a crash until you save them."),
                                  displayText(error.message()));
    });

    // A file that is replaced by a rename leaves the watch, so its folder is watched too. A writer gets time to end.
    constexpr int quietMilliseconds = 300;
    auto* watcher = new QFileSystemWatcher({fromPath(m_file), fromPath(m_file.parent_path())}, this);
    auto* delay = new QTimer(this);
    delay->setSingleShot(true);
    for (const auto signal : {&QFileSystemWatcher::fileChanged, &QFileSystemWatcher::directoryChanged})
        connect(watcher, signal, delay,
                [delay] { delay->start(delay->isActive() ? delay->remainingTime() : quietMilliseconds); });
    connect(delay, &QTimer::timeout, this, [this, watcher] {
        if (!stampOf(m_file).empty() && !watcher->files().contains(fromPath(m_file)))
            watcher->addPath(fromPath(m_file));
        noticeChangeOnDisk();
    });

    m_recovering.start([folder = m_recoveryFolder](Progress& /*progress*/) { return leftoversIn(folder); },
                       [this](const Result<std::vector<Leftover>>& leftovers) {
                           const std::vector<Leftover> all = leftovers.value_or(std::vector<Leftover>());
                           if (const auto mine = std::ranges::find(all, m_file, &Leftover::model); mine != all.end())
                               offerLeftover(*mine);
                       });
}

void ModelTab::recordEdits() {
    const std::optional<std::vector<Edit>> unsaved = history().unsavedEdits();
    if (!unsaved && std::exchange(m_isRecoverable, false))
        banner().showMessage(Tone::Warning, tr("You have gone back past the last save."),
                             tr("Until you save again, this state would not survive a crash."));
    m_isRecoverable = unsaved.has_value();
    m_journal.record({{}, m_file, m_options.templateFile, m_stamp, unsaved.value_or(std::vector<Edit>())});
}

void ModelTab::offerLeftover(const Leftover& leftover) {
    const auto forget = [journal = leftover.journal] {
        std::error_code ignored;
        fs::remove(journal, ignored);
    };
    m_fileBanner->showMessage(
        Tone::Warning,
        tr("Emberscope ended with %1 of this file.").arg(toQString(counted(leftover.edits.size(), "unsaved edit"))),
        leftover.stamp == m_stamp ? tr("The last was: %1.").arg(displayText(describe(leftover.edits.back())))
                                  : tr("The file has changed since, so they would apply to its new content."));
    m_fileBanner->addButton(tr("Restore"), [this, leftover, forget] {
        std::vector<Edit> edits = leftover.edits;
        std::ranges::copy(history().unsavedEdits().value_or(std::vector<Edit>()), std::back_inserter(edits));
        // The old journal goes only once the new one holds its edits.
        load({leftover.templateFile}, {}, std::move(edits),
             [this, forget] { connect(&m_journal, &Journal::recorded, this, forget, Qt::SingleShotConnection); });
    });
    m_fileBanner->addButton(tr("Discard"), forget);
}

void ModelTab::noticeChangeOnDisk() {
    const std::string stamp = stampOf(m_file);
    if (m_saving.isRunning() || findChild<ExportDialog*>() || stamp == m_stamp ||
        stamp == std::exchange(m_noticedStamp, stamp))
        return;
    if (stamp.empty()) {
        m_fileBanner->showMessage(Tone::Warning, tr("%1 has been deleted or moved.").arg(title()),
                                  tr("What is shown can still be exported."));
        return;
    }
    m_fileBanner->showMessage(Tone::Warning, tr("%1 has changed on disk.").arg(title()),
                              history().isModified() ? tr("A reload does your edits again, on its new content.")
                                                     : QString());
    m_fileBanner->addButton(tr("Reload"), [this] { reload(); });
}

void ModelTab::save(const std::function<void()>& then) {
    if (m_saving.isRunning()) {
        const auto resume = [this, then] { isModified() ? save(then) : then(); };
        if (then)
            connect(&m_saving, &JobRunner::runningChanged, this, resume,
                    Qt::ConnectionType(Qt::QueuedConnection | Qt::SingleShotConnection));
        return;
    }
    if (forward().isModified()) {
        saveSketch(history().isModified() ? std::function<void()>([this, then] { save(then); }) : then);
        return;
    }
    const ExportOptions options{.format = m_format, .templateFile = m_options.templateFile};
    m_saving.start(
        [model = document()->snapshot(), file = m_file, options, stamp = m_stamp](Progress& progress) {
            // An index or a folder stands for several files.
            const bool isOneFile = fs::is_regular_file(file) && !hasExtension(file, ".index.json");
            return isOneFile ? saveInPlace(*model, file, options, stamp, progress) : std::nullopt;
        },
        [this, then, saved = std::weak_ptr(document()->contents())](const Result<std::optional<Exported>>& written) {
            if (!written) {
                banner().showError(written.error());
                banner().addButton(tr("Export…"), [this] { showExport(); });
            } else if (!*written) {
                const bool canWrite = formatWithId(m_format)->info().canWrite;
                showExport({.format = canWrite ? m_format : ""}, canWrite ? knownExtension(m_file) : "");
                if (canWrite && stampOf(m_file) == m_stamp && fs::is_regular_file(m_file))
                    findChild<ExportDialog*>()->setTarget(m_file);
            } else {
                noteWritten(**written, saved);
                if (then && !isModified())
                    then();
            }
        });
}

void ModelTab::noteWritten(const Exported& written, const std::weak_ptr<const Contents>& contents) {
    reportWritten(written.file, written.size, written.losses);
    m_exported = contents;
    if (std::error_code ignored; !fs::equivalent(written.file, m_file, ignored))
        return;
    m_stamp = stampOf(m_file);
    m_fileBanner->hide();
    if (contents.lock() == document()->contents())
        history().stack().setClean();
    else
        history().stack().resetClean();
}

void ModelTab::askToClose(const std::function<void()>& close) {
    if (!hasWorkToLose()) {
        close();
        return;
    }
    auto* question = new QMessageBox(
        QMessageBox::NoIcon, tr("Unsaved Edits"),
        (history().isModified() ? tr("Save your edits of %1?") : tr("Save your sketch for %1?")).arg(title()),
        QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, this);
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    question->button(QMessageBox::Discard)->setText(tr("Discard"));
    connect(question, &QDialog::finished, this, [this, close](int answer) {
        if (answer == QMessageBox::Save)
            save(close);
        else if (answer == QMessageBox::Discard)
            close();
    });
    question->open();
}

bool ModelTab::hasWorkToLose() const {
    return m_workspace &&
           ((history().isModified() && m_exported.lock() != document()->contents()) || forward().hasWorkToLose());
}

void ModelTab::showChanges() {
    emit compareRequested({m_file, nullptr, m_options}, source());
}

void ModelTab::saveRecipe() {
    const auto write =
        [this, recipe = Recipe{history().edits(), {{"made_on", title().toStdString()}}}](const fs::path& file) {
            m_savingRecipe.start(
                [recipe, file](Progress& /*progress*/) {
                    orThrow(writeRecipe(recipe, file, Replace::Yes));
                    return fs::file_size(file);
                },
                [this, file](const Result<std::uintmax_t>& size) {
                    if (size)
                        reportWritten(file, *size, {});
                    else
                        banner().showError(size.error());
                });
        };
    chooseTarget(this, tr("Save the edits as a recipe"), folderForSaving(m_file) / "recipe.json", AskToReplace::Yes,
                 write);
}

void ModelTab::applyRecipe() {
    chooseFile(this, tr("Choose a recipe"), m_file, tr("Recipes (*.json)"),
               [this](const fs::path& file) { history().applyRecipe(file); });
}

void ModelTab::extractSelection() {
    const Edit extract{"extract", {{"path", document()->selection().path}}};
    m_extracting.start([model = document()->snapshot(), extract](
                           Progress& progress) { return EditStep::of(*model, {extract}, progress).front().after; },
                       [this](const Result<ContentsPtr>& part) {
                           if (part)
                               openExportDialog(*part, {}, {});
                           else
                               banner().showError(part.error());
                       });
}

}  // namespace ember::ui
