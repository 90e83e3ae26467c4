// The part of ModelTab that keeps unsaved work in a journal, and offers it again after a crash.
#include "core/base/text.h"
#include "ui/common/banner.h"
#include "ui/common/reading.h"
#include "ui/common/text.h"
#include "ui/edit/edit_dialog.h"
#include "ui/edit/edit_history.h"
#include "ui/forward/forward_state.h"
#include "ui/shell/model_tab.h"
#include "ui/shell/workspace.h"

#include <QDialog>

namespace ember::ui {

namespace fs = std::filesystem;
using Tone = Banner::Tone;

void ModelTab::startJournal() {
    connect(&history(), &EditHistory::changed, this, &ModelTab::recordWork);
    connect(&history(), &EditHistory::formChanged, this, &ModelTab::recordWork);
    connect(&forward(), &ForwardState::workChanged, this, &ModelTab::recordWork);
    connect(&m_journal, &Journal::failed, this, [this](const Error& error) {
        m_journalBanner->showMessage(Tone::Warning, tr("Your work would not survive a crash until you save it."),
                                     displayText(error.message()));
        m_journalBanner->hideOn(&m_journal, &Journal::recorded);
    });
    m_recovering.start([folder = m_recoveryFolder](Progress& /*progress*/) { return leftoversIn(folder); },
                       [this](const Result<std::vector<Leftover>>& leftovers) {
                           const std::vector<Leftover> all = leftovers.value_or(std::vector<Leftover>());
                           if (const auto mine = std::ranges::find(all, m_file, &Leftover::model); mine != all.end()) {
                               m_leftover = *mine;
                               offerLeftover();
                           }
                       });
}

std::optional<EditList> ModelTab::editsSinceFile() const {
    return m_isConverted && history().isModified() ? std::nullopt : history().unsavedEdits();
}

void ModelTab::recordWork() {
    UnsavedWork work{
        .model = m_file, .templateFile = m_options.templateFile, .stamp = m_stamp, .form = history().form()};
    forward().describeWork(work);
    if (std::optional<EditList> unsaved = editsSinceFile()) {
        work.edits = std::move(*unsaved);
    } else if (!m_original.empty()) {
        work.original = m_original;
        work.edits = history().edits();
    }
    // No edit has an inverse, so a state from before the last save is reached only from the model as it was opened.
    const bool lacksOriginal = m_original.empty() && !editsSinceFile();
    if (std::exchange(m_lacksOriginal, lacksOriginal) != lacksOriginal) {
        m_journalBanner->hide();
        if (lacksOriginal && !m_journal.copying().isRunning())
            keepOriginal(false);
    }
    m_journal.record(std::move(work));
}

void ModelTab::keepOriginal(bool isAsked) {
    const auto offer = [this](const QString& reason, const QString& button) {
        m_journalBanner->showMessage(Tone::Warning, tr("This state cannot be made again from the saved file."), reason);
        m_journalBanner->addButton(tr("Save"), [this] { save(); });
        m_journalBanner->addButton(button, [this] { keepOriginal(true); });
    };
    if (const std::uint64_t size = history().first()->origin.fileSize; size > mostReadUnasked && !isAsked) {
        offer(tr("To survive a crash it needs a copy of %1.").arg(toQString(formatBytes(size))), tr("Keep a Copy"));
        return;
    }
    m_journal.keepCopy(history().first(), {.format = m_format, .templateFile = m_options.templateFile},
                       [this, offer](const Result<fs::path>& copy) {
                           if (copy) {
                               m_original = *copy;
                               recordWork();
                           } else if (m_lacksOriginal) {
                               offer(tr("The copy that lets it survive a crash was not made: %1")
                                         .arg(displayText(copy.error().message())),
                                     tr("Try Again"));
                           }
                       });
}

void ModelTab::offerLeftover() {
    const Leftover& leftover = *m_leftover;
    QString detail;
    if (!leftover.original.empty() && leftover.edits.empty())
        detail = tr("You had undone all edits, back past the last save.");
    else if (!leftover.edits.empty())
        detail = leftover.stamp == m_stamp || !leftover.original.empty()
                     ? tr("The last edit was: %1.").arg(displayText(describe(*leftover.edits.back())))
                     : tr("The file has changed since, so the edits would apply to its new content.");
    m_recoveryBanner->showMessage(
        Tone::Warning, tr("Emberscope ended with %1.").arg(displayText(join(leftover.parts(), " and "))), detail);
    m_recoveryBanner->addButton(tr("Restore"), [this, leftover] { restore(leftover); });
    m_recoveryBanner->addButton(tr("Discard"), [this, leftover] {
        m_recovering.start([leftover](Progress& /*progress*/) { discard(leftover); }, [](const Result<>&) {});
    });
}

void ModelTab::restore(const Leftover& leftover) {
    // The old journal stays as it is until all its work is back.
    const auto finish = [this, leftover] {
        m_journal.takeOver(leftover);
        if (m_original != leftover.original)
            m_original.clear();
        m_lacksOriginal = false;
        const Result<> resumed = attempt([&] {
            if (leftover.form)
                resumeEditDialog(*document(), *leftover.form, this, otherOpenFiles());
        });
        if (!resumed)
            banner().showError(resumed.error());
        recordWork();
    };
    const auto restoreForwardPass = [this, leftover, finish] {
        if (!takesForwardPass()) {
            finish();
            return;
        }
        if (leftover.sketch || !leftover.graph.empty())
            m_workspace->showForwardPass();
        forward().restore(leftover, finish);
    };
    if (leftover.edits.empty() && leftover.original.empty() && leftover.templateFile == m_options.templateFile) {
        restoreForwardPass();
        return;
    }
    std::vector<Edit> edits = copiesOf(leftover.edits);
    std::ranges::move(copiesOf(history().unsavedEdits().value_or(EditList())), std::back_inserter(edits));
    load({leftover.templateFile}, modelForNames(), {std::move(edits), leftover.original, restoreForwardPass});
}

}  // namespace ember::ui
