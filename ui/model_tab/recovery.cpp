#include "ui/model_tab/recovery.h"

#include "core/base/text.h"
#include "ui/common/banner.h"
#include "ui/common/reading.h"
#include "ui/common/text.h"
#include "ui/document/edit_history.h"
#include "ui/document/forward_state.h"
#include "ui/edit/edit_dialog.h"
#include "ui/model_tab/file_controller.h"
#include "ui/model_tab/saver.h"
#include "ui/tabs/tab.h"

namespace ember::ui {

namespace fs = std::filesystem;
using Tone = Banner::Tone;

Recovery::Recovery(FileController& file, const fs::path& folder)
    : m_file(file), m_history(file.document()->history()), m_forward(file.document()->forward()),
      m_journalBanner(file.tab().addBanner("journalBanner")), m_recoveryBanner(file.tab().addBanner("recoveryBanner")),
      m_journal(folder) {
    file.tab().showProgressOf(m_journal.copying());
    connect(&m_history, &EditHistory::changed, this, &Recovery::recordWork);
    connect(&m_history, &EditHistory::formChanged, this, &Recovery::recordWork);
    connect(&m_forward, &ForwardState::workChanged, this, &Recovery::recordWork);
    connect(&m_journal, &Journal::failed, this, [this](const Error& error) {
        m_journalBanner->showMessage(Tone::Warning, tr("Your work would not survive a crash until you save it."),
                                     displayText(error.message()));
        m_journalBanner->hideOn(&m_journal, &Journal::recorded);
    });
    m_recovering.start([folder](Progress& /*progress*/) { return leftoversIn(folder); },
                       [this](const Result<std::vector<Leftover>>& leftovers) {
                           const std::vector<Leftover> all = leftovers.value_or(std::vector<Leftover>());
                           if (const auto mine = std::ranges::find(all, m_file.state().path, &Leftover::model);
                               mine != all.end()) {
                               m_leftover = *mine;
                               offerLeftover();
                           }
                       });
}

void Recovery::recordWork() {
    UnsavedWork work{.model = m_file.state().path,
                     .templateFile = m_file.state().options.templateFile,
                     .stamp = m_file.state().stamp,
                     .form = m_history.form()};
    m_forward.describeWork(work);
    if (std::optional<EditList> unsaved = m_file.editsSinceFile()) {
        work.edits = std::move(*unsaved);
    } else if (!m_file.state().original.empty()) {
        work.original = m_file.state().original;
        work.edits = m_history.edits();
    }
    // No edit has an inverse, so a state from before the last save is reached only from the model as it was opened.
    const bool lacksOriginal = m_file.state().original.empty() && !m_file.editsSinceFile();
    if (std::exchange(m_lacksOriginal, lacksOriginal) != lacksOriginal) {
        m_journalBanner->hide();
        if (lacksOriginal && !m_journal.copying().isRunning())
            keepOriginal(false);
    }
    m_journal.record(std::move(work));
}

void Recovery::keepOriginal(bool isAsked) {
    const auto offer = [this](const QString& reason, const QString& button) {
        m_journalBanner->showMessage(Tone::Warning, tr("This state cannot be made again from the saved file."), reason);
        m_journalBanner->addButton(tr("Save"), [this] { m_file.saver().saveAll(); });
        m_journalBanner->addButton(button, [this] { keepOriginal(true); });
    };
    if (const std::uint64_t size = m_history.first()->origin.fileSize; size > mostReadUnasked && !isAsked) {
        offer(tr("To survive a crash it needs a copy of %1.").arg(toQString(formatBytes(size))), tr("Keep a Copy"));
        return;
    }
    m_journal.keepCopy(m_history.first(),
                       {.format = m_file.state().format.id, .templateFile = m_file.state().options.templateFile},
                       [this, offer](const Result<fs::path>& copy) {
                           if (copy) {
                               m_file.setOriginal(*copy);
                               recordWork();
                           } else if (m_lacksOriginal) {
                               offer(tr("The copy that lets it survive a crash was not made: %1")
                                         .arg(displayText(copy.error().message())),
                                     tr("Try Again"));
                           }
                       });
}

void Recovery::renewOffer() {
    if (m_recoveryBanner->isVisible())
        offerLeftover();
}

void Recovery::offerLeftover() {
    const Leftover& leftover = *m_leftover;
    QString detail;
    if (!leftover.original.empty() && leftover.edits.empty())
        detail = tr("You had undone all edits, back past the last save.");
    else if (!leftover.edits.empty())
        detail = leftover.stamp == m_file.state().stamp || !leftover.original.empty()
                     ? tr("The last edit was: %1.").arg(displayText(describe(*leftover.edits.back())))
                     : tr("The file has changed since, so the edits would apply to its new content.");
    m_recoveryBanner->showMessage(
        Tone::Warning, tr("Emberscope ended with %1.").arg(displayText(join(leftover.parts(), " and "))), detail);
    m_recoveryBanner->addButton(tr("Restore"), [this, leftover] { restore(leftover); });
    m_recoveryBanner->addButton(tr("Discard"), [this, leftover] {
        m_recovering.start([leftover](Progress& /*progress*/) { discard(leftover); }, [](const Result<>&) {});
    });
}

void Recovery::restore(const Leftover& leftover) {
    // The old journal stays as it is until all its work is back.
    const auto finish = [this, leftover] {
        m_journal.takeOver(leftover);
        if (m_file.state().original != leftover.original)
            m_file.setOriginal({});
        m_lacksOriginal = false;
        const Result<> resumed = attempt([&] {
            if (leftover.form)
                resumeEditDialog(*m_file.document(), *leftover.form, &m_file.tab(), m_file.otherOpenFiles());
        });
        if (!resumed)
            m_file.tab().banner().showError(resumed.error());
        recordWork();
    };
    const auto restoreForwardPass = [this, leftover, finish] {
        if (!m_forward.isOffered()) {
            finish();
            return;
        }
        if (leftover.sketch || !leftover.graph.empty())
            emit m_file.forwardPassRestored();
        m_forward.restore(leftover, finish);
    };
    if (leftover.edits.empty() && leftover.original.empty() &&
        leftover.templateFile == m_file.state().options.templateFile) {
        restoreForwardPass();
        return;
    }
    std::vector<Edit> edits = copiesOf(leftover.edits);
    std::ranges::move(copiesOf(m_history.unsavedEdits().value_or(EditList())), std::back_inserter(edits));
    m_file.reload({leftover.templateFile}, {std::move(edits), leftover.original, restoreForwardPass});
}

}  // namespace ember::ui
