// The part of ModelTab that saves in place, holds a save back where it would do harm, and asks before closing.
#include "core/base/file_names.h"
#include "core/base/platform/file_places.h"
#include "core/formats/export.h"
#include "core/formats/registry.h"
#include "ui/common/banner.h"
#include "ui/common/text.h"
#include "ui/common/wording.h"
#include "ui/edit/edit_history.h"
#include "ui/export/export_dialog.h"
#include "ui/forward/forward_state.h"
#include "ui/forward/sketch_view.h"
#include "ui/shell/model_tab.h"

#include <QMessageBox>
#include <QPushButton>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;
using Tone = Banner::Tone;

/// Why a file is not replaced unasked.
enum class Guard { ReadOnly, CacheLink, CacheBlob };
/// The user has to see the losses, or choose a name, before anything is written.
struct NeedsDialog {};
/// A Loss is the first harm.
using SaveOutcome = std::variant<Exported, Guard, Diagnostic, NeedsDialog>;

std::optional<Guard> guardOf(const fs::path& file) {
    std::error_code ignored;
    if (isCachedBlob(file))
        return Guard::CacheBlob;
    if (fs::is_symlink(file, ignored) && fs::exists(file, ignored) && fileToReplace(file) == file)
        return Guard::CacheLink;
    return isWriteProtected(file) ? std::optional(Guard::ReadOnly) : std::nullopt;
}

QString reasonFor(Guard guard) {
    switch (guard) {
    case Guard::ReadOnly: return ModelTab::tr("It is read-only.");
    case Guard::CacheLink:
        return ModelTab::tr("It is a link into a cache, where it stands for the model as it was fetched.");
    case Guard::CacheBlob: break;
    }
    return ModelTab::tr("It lies in a cache under the hash of its content, and other models may share it.");
}

SaveOutcome saveInPlace(const Model& model, const fs::path& file, const ExportOptions& options, Replace replace,
                        const std::string& stamp, Progress& progress) {
    if (const std::optional<Guard> guard = guardOf(model.origin.file); guard && replace != Replace::Yes)
        return *guard;
    // An index or a folder stands for several files.
    if (!fs::is_regular_file(file) || hasExtension(file, ".index.json"))
        return NeedsDialog();
    const Result<ExportPlan> plan = ExportPlan::make(model, file, options, progress);
    progress.checkCancelled();
    if (!plan || stampOf(file) != stamp)
        return NeedsDialog();
    // The gravest loss comes first.
    const Diagnostics losses = plan->losses();
    const Severity worst = losses.empty() || options.acceptsLoss ? Severity::Note : losses.front().severity;
    if (worst == Severity::Error)
        return losses.front();
    if (worst == Severity::Warning || plan->files().size() > 1)
        return NeedsDialog();
    // An overflow shows only once the values are read.
    Result<> saved = plan->save(replace, progress);
    if (!saved && saved.error().code == ErrorCode::Harmful)
        return plan->losses().front();
    orThrow(std::move(saved));
    return Exported{file, fs::file_size(file), plan->losses()};
}

}  // namespace

bool ModelTab::isModified() const {
    return m_workspace && (history().isModified() || forward().isModified());
}

bool ModelTab::hasEditsToLose() const {
    return history().isModified() && m_exported != history().state();
}

bool ModelTab::hasWorkToLose() const {
    return m_workspace && (hasEditsToLose() || forward().hasWorkToLose());
}

void ModelTab::askToClose(const std::function<void()>& close) {
    if (!hasWorkToLose()) {
        close();
        return;
    }
    const bool hasEdits = hasEditsToLose();
    const bool exports = hasEdits && isPorted();
    const QString text = !hasEdits                ? tr("Save your sketch for %1?")
                         : exports                ? tr("Export your port of %1?")
                         : forward().isModified() ? tr("Save your sketch and your edits of %1?")
                                                  : tr("Save your edits of %1?");
    auto* question = new QMessageBox(QMessageBox::NoIcon, tr("Unsaved Edits"), text.arg(title()),
                                     QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, this);
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    question->button(QMessageBox::Discard)->setText(tr("Discard"));
    if (exports)
        question->button(QMessageBox::Save)->setText(tr("Export…"));
    connect(question, &QDialog::finished, this, [this, close, hasEdits](int answer) {
        if (answer == QMessageBox::Save && hasEdits)
            saveAll(close);
        else if (answer == QMessageBox::Save)
            saveSketch(close);
        else if (answer == QMessageBox::Discard)
            close();
    });
    question->open();
}

void ModelTab::save() {
    if (const auto* sketch = findChild<SketchView*>(); !sketch || !sketch->isVisible()) {
        saveAll({});
        return;
    }
    const auto offerEdits = [this] {
        if (!history().isModified())
            return;
        banner().showMessage(Tone::Info, tr("The sketch is saved."), tr("Your edits of %1 are not.").arg(title()));
        banner().addButton(isPorted() ? tr("Export…") : tr("Save the Edits"), [this] { saveEdits({}, {}); });
        banner().hideOn(&history(), &EditHistory::changed);
        banner().hideOn(&forward(), &ForwardState::workChanged);
    };
    if (forward().isModified())
        saveSketch(offerEdits);
    else
        offerEdits();
}

void ModelTab::saveAll(const std::function<void()>& then) {
    if (m_saving.isRunning()) {
        if (then)
            connect(
                &m_saving, &JobRunner::runningChanged, this, [this, then] { saveAll(then); },
                Qt::ConnectionType(Qt::QueuedConnection | Qt::SingleShotConnection));
    } else if (forward().isModified()) {
        saveSketch([this, then] { saveAll(then); });
    } else if (history().isModified()) {
        saveEdits({}, then);
    } else if (then) {
        then();
    }
}

bool ModelTab::isPorted() const {
    const Snapshot saved = history().saved();
    const Snapshot now = history().current();
    if (saved->layout != now->layout || saved->origin.format != now->origin.format)
        return true;
    // A layout that was only guessed may have been the other one.
    const bool isUnsure = saved->layoutGuessed || now->layoutGuessed;
    return std::ranges::any_of(history().unsavedEdits().value_or(history().edits()), [isUnsure](const EditPtr& edit) {
        return (edit->op == "port" || edit->op == "match_target") && (isUnsure || edit->arguments.contains("force"));
    });
}

void ModelTab::saveEdits(Consent consent, const std::function<void()>& then) {
    if (m_saving.isRunning())
        return;
    const auto holdBack = [this](const QString& reason) {
        banner().showMessage(Tone::Warning, tr("%1 is left as it is.").arg(title()), reason);
        banner().hideOn(&history(), &EditHistory::changed);
    };
    if (isPorted()) {
        holdBack(tr("What loads it now could not use the ported weights, so they go into a new file."));
        banner().addButton(tr("Export…"), [this] { showExport(); });
        showExport();
        return;
    }
    banner().hide();
    const ExportOptions options{
        .format = m_format, .templateFile = m_options.templateFile, .acceptsLoss = consent.toHarm};
    const Replace replace = consent.toReplace ? Replace::Yes : Replace::IfWritable;
    const KeptModel state = history().state();
    m_saving.start(
        [state, file = m_file, options, replace, stamp = m_stamp](Progress& progress) {
            return saveInPlace(*state.model(), file, options, replace, stamp, progress);
        },
        [=, this](const Result<SaveOutcome>& outcome) {
            const auto offerExport = [this] {
                banner().addButton(tr("Export…"), [this] { exportInOwnFormat(false); })->setFocus();
            };
            if (!outcome) {
                banner().showError(outcome.error());
                banner().hideOn(&history(), &EditHistory::changed);
                offerExport();
            } else if (const auto* written = std::get_if<Exported>(&*outcome)) {
                noteWritten(*written, state, false);
                if (then && !isModified())
                    then();
            } else if (const auto* guard = std::get_if<Guard>(&*outcome)) {
                holdBack(reasonFor(*guard));
                offerExport();
                if (*guard != Guard::CacheBlob)
                    banner().addButton(*guard == Guard::ReadOnly ? tr("Replace It Anyway") : tr("Replace the Link"),
                                       [=, this] { saveEdits({true, consent.toHarm}, then); });
            } else if (const auto* harm = std::get_if<Diagnostic>(&*outcome)) {
                holdBack(adviceText(harm->message));
                offerExport();
                banner().addButton(tr("Save Anyway"), [=, this] { saveEdits({consent.toReplace, true}, then); });
            } else {
                exportInOwnFormat(stampOf(m_file) == m_stamp && fs::is_regular_file(m_file));
            }
        });
}

void ModelTab::exportInOwnFormat(bool replaces) {
    const bool canWrite = formatWithId(m_format)->info().canWrite;
    ExportDialog& dialog = openExportDialog(document()->contents(), {.format = canWrite ? m_format : ""},
                                            canWrite ? knownExtension(m_file) : "");
    if (canWrite && replaces)
        dialog.setTarget(m_file);
}

void ModelTab::noteWritten(const Exported& written, const KeptModel& state, bool isConverted) {
    m_exported = state;
    if (std::error_code ignored; fs::equivalent(written.file, m_file, ignored)) {
        m_stamp = stampOf(m_file);
        m_fileBanner->hide();
        m_isConverted = isConverted;
        history().markSaved(state);
        if (m_recoveryBanner->isVisible())
            offerLeftover();
    }
    reportWritten(written.file, written.size, written.losses);
    banner().hideOn(&history(), &EditHistory::changed);
}

}  // namespace ember::ui
