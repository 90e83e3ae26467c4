// The part of ModelTab that makes edits and recipes, and notices changes on disk.
#include "core/edit/recipe.h"
#include "ui/common/banner.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/text.h"
#include "ui/edit/edit_dialog.h"
#include "ui/edit/edit_history.h"
#include "ui/edit/prefill.h"
#include "ui/export/export_dialog.h"
#include "ui/shell/main_window.h"
#include "ui/shell/model_tab.h"
#include "ui/shell/workspace.h"

#include <QFileSystemWatcher>
#include <QPushButton>
#include <QTimer>

namespace ember::ui {

namespace fs = std::filesystem;
using Tone = Banner::Tone;

EditHistory& ModelTab::history() const {
    return historyOf(*document());
}

void ModelTab::startEditing() {
    showProgressOf(history().jobs());
    connect(&history(), &EditHistory::changed, this, &Tab::changed);
    connect(&history(), &EditHistory::refused, this, [this](const Error& error) {
        banner().showError(error);
        banner().hideOn(&history(), &EditHistory::changed);
        banner().hideOn(&history().jobs(), &JobRunner::runningChanged);
    });
    connect(m_workspace, &Workspace::changesRequested, this, &ModelTab::showChanges);
    connect(m_workspace, &Workspace::recipeRequested, this, &ModelTab::saveRecipe);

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
}

void ModelTab::showEdit(const std::string& op) {
    const QDialog& dialog = showEditDialog(*document(), prefilled(op, *document()), this, otherOpenFiles());
    if (op == "port" || op == "match_target")
        connect(&dialog, &QDialog::accepted, this, &ModelTab::offerExportOfPort);
}

OpenFile ModelTab::asOpenFile() const {
    const std::optional<EditList> unsaved = editsSinceFile();
    const bool hasChanged = stampOf(m_file) != m_stamp;
    if (unsaved && !hasChanged)
        return {m_file, OpenFile::Shown{m_file, m_options.templateFile, *unsaved}};
    if (!m_original.empty())
        return {m_file, OpenFile::Shown{m_original, usedTemplate(), history().edits()}};
    return {m_file, tl::unexpected(
                        Error{.code = ErrorCode::FileChanged,
                              .file = m_file.filename(),
                              .cause = hasChanged ? "the file has changed since its tab read it"
                                                  : "the edits in its tab do not start from the file as it was saved",
                              .remedy = hasChanged ? "Reload that tab, or export what it shows."
                                                   : "Save or export what that tab shows."})};
}

std::vector<OpenFile> ModelTab::otherOpenFiles() const {
    std::vector<OpenFile> files;
    for (const Tab* tab : qobject_cast<const MainWindow*>(window())->tabs()) {
        if (const auto* other = qobject_cast<const ModelTab*>(tab); other && other != this && other->workspace())
            files.push_back(other->asOpenFile());
    }
    return files;
}

void ModelTab::offerExportOfPort() {
    const Snapshot model = history().current();
    banner().showMessage(
        Tone::Success, tr("The weights have %1's layout now.").arg(model->layout == Layout::Burn ? "Burn" : "PyTorch"),
        tr("Nothing is written until you export them."));
    banner().addButton(tr("Export…"), [this] { showExport(); })->setFocus();
    // DataParallel and Lightning put every weight below one name, which the other model does not have.
    if (const Children& top = model->tree->children; top.size() == 1 && top.front().node->kind == NodeKind::Struct)
        banner().addButton(tr("Drop the Prefix “%1”").arg(displayText(top.front().name)), [this,
                                                                                           prefix = top.front().name] {
            history().apply({{"extract", {{"path", prefix}}}});
            connect(&history(), &EditHistory::changed, this, &ModelTab::offerExportOfPort, Qt::SingleShotConnection);
        });
    banner().hideOn(&history(), &EditHistory::changed);
}

void ModelTab::noticeChangeOnDisk() {
    const std::string stamp = stampOf(m_file);
    if (m_saving.isRunning() || findChild<ExportDialog*>() || stamp == std::exchange(m_noticedStamp, stamp))
        return;
    if (stamp == m_stamp) {
        m_fileBanner->hide();
    } else if (stamp.empty()) {
        m_fileBanner->showMessage(Tone::Warning, tr("%1 has been deleted or moved.").arg(title()),
                                  tr("What is shown can still be exported."));
    } else {
        m_fileBanner->showMessage(Tone::Warning, tr("%1 has changed on disk.").arg(title()),
                                  tr("A reload does any unsaved edits again, on its new content."));
        m_fileBanner->addButton(tr("Reload"), [this] { reload(); });
    }
}

void ModelTab::showChanges() {
    emit compareRequested({m_file, nullptr, m_options}, source());
}

void ModelTab::saveRecipe() {
    const auto write = [this, recipe = Recipe{copiesOf(history().edits()), {{"made_on", title().toStdString()}}}](
                           const fs::path& file) {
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
