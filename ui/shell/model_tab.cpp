#include "ui/shell/model_tab.h"

#include "core/base/text.h"
#include "core/formats/burn/templates/template.h"
#include "core/formats/burn/templates/used_template.h"
#include "core/formats/tensor_export.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/text.h"
#include "ui/common/wording.h"
#include "ui/edit/edit_history.h"
#include "ui/export/export_dialog.h"
#include "ui/export/load_check_dialog.h"
#include "ui/forward/forward_state.h"
#include "ui/shell/opening.h"
#include "ui/shell/workspace.h"

namespace ember::ui {
namespace {

namespace fs = std::filesystem;
using Tone = Banner::Tone;

/// A tensor's name comes from the file, so it must not be able to pick a folder.
std::string fileStemFor(std::string path) {
    constexpr std::size_t longest = 120;
    const auto isUnsafe = [](unsigned char letter) { return !std::isalnum(letter) && letter != '.' && letter != '-'; };
    std::ranges::replace_if(path, isUnsafe, '_');
    return path.empty() ? "tensor" : path.substr(0, longest);
}

}  // namespace

ModelTab::ModelTab(fs::path file, const std::vector<ModelSource>& others, fs::path recoveryFolder)
    : m_file(std::move(file)), m_recoveryFolder(std::move(recoveryFolder)), m_journal(m_recoveryFolder),
      m_fileBanner(addBanner("fileBanner")), m_journalBanner(addBanner("journalBanner")),
      m_recoveryBanner(addBanner("recoveryBanner")) {
    showProgressOf(m_saving);
    showProgressOf(m_exportingTensor);
    showProgressOf(m_journal.copying());
    load({}, others);
}

ModelTab::~ModelTab() {
    // The pages outlive the journal, and a field that loses the focus as it goes reports a change.
    if (m_workspace) {
        history().disconnect(this);
        forward().disconnect(this);
    }
}

QString ModelTab::title() const {
    return fileNameOf(m_file);
}

Document* ModelTab::document() const {
    return m_workspace ? &m_workspace->document() : nullptr;
}

ModelSource ModelTab::source() const {
    return {m_file, m_workspace ? history().current() : nullptr, m_options};
}

void ModelTab::reopen() {
    if (!loading().isRunning() && (!m_workspace || stampOf(m_file) != m_stamp))
        reload();
}

void ModelTab::reload() {
    load(m_options, modelForNames());
}

fs::path ModelTab::usedTemplate() const {
    return m_options.templateFile.empty() ? burn::usedTemplateOf(*history().saved()) : m_options.templateFile;
}

std::vector<ModelSource> ModelTab::modelForNames() const {
    return m_namedAfter.empty() ? std::vector<ModelSource>() : std::vector<ModelSource>{{m_namedAfter}};
}

void ModelTab::load(const OpenOptions& options, const std::vector<ModelSource>& models) {
    if (const auto unsaved = m_workspace ? history().unsavedEdits() : EditList()) {
        load(options, models, {copiesOf(*unsaved)});
        return;
    }
    banner().showMessage(Tone::Warning, tr("Your edits go back past the last save, so a reload cannot do them again."));
    banner().addButton(tr("Reload Without Them"), [=, this] { load(options, models, {}); });
    banner().hideOn(&history(), &EditHistory::changed);
}

void ModelTab::load(const OpenOptions& options, const std::vector<ModelSource>& models, const Replay& replay) {
    struct Loaded {
        Opening opening;
        ContentsPtr first;
        Result<std::vector<EditStep>> steps;
    };
    m_searching.abandon();
    banner().hide();
    loading().start(
        [source = ModelSource{m_file, nullptr, options}, models, edits = replay.edits,
         original = replay.original](Progress& progress) {
            const Opening opening = openForTab(source, models, progress);
            const ContentsPtr first =
                original.empty() ? opening.contents : openCopy({original, nullptr, source.options}, opening, progress);
            return Loaded{opening, first, attempt([&] { return EditStep::of(*first->model, edits, progress); })};
        },
        [=, this, stamp = stampOf(m_file),
         shown = m_workspace ? history().state() : KeptModel()](Result<Loaded> loaded) {
            if (!loaded) {
                showFailure(loaded.error(), options);
            } else if (m_workspace && shown != history().state()) {
                load(options, models);  // the user has edited meanwhile
            } else if (!loaded->steps) {
                showMisfit(loaded->steps.error(), options, models, replay);
            } else {
                const Snapshot saved = loaded->opening.contents->model;
                m_options = options;
                m_stamp = stamp;
                m_format = saved->origin.format;
                m_isConverted = false;
                m_original = replay.original;
                m_journal.copying().abandon();
                if (m_workspace) {
                    m_fileBanner->hide();
                    history().restart(std::move(loaded->first), saved, std::move(*loaded->steps));
                }
                present(std::move(loaded->opening));
                if (replay.then)
                    replay.then();
            }
        });
}

void ModelTab::showMisfit(const Error& error, const OpenOptions& options, const std::vector<ModelSource>& models,
                          const Replay& replay) {
    banner().showMessage(Tone::Error, tr("The edits do not fit the files as they are now."),
                         displayText(error.message()));
    Replay onSavedFiles = replay;
    for (Edit& edit : onSavedFiles.edits)
        edit.arguments.erase("unsaved");
    if (onSavedFiles.edits != replay.edits)
        banner().addButton(tr("Use the Other Files as Saved"), [=, this] { load(options, models, onSavedFiles); });
    banner().addButton(replay.then ? tr("Restore Without Them") : tr("Reload Without Them"),
                       [=, this] { load(options, models, {.then = replay.then}); });
    banner().hideOn(&history(), &EditHistory::changed);
}

void ModelTab::showFailure(const Error& error, const OpenOptions& options) {
    if (error.code != ErrorCode::NeedsTemplate && options.templateFile == m_options.templateFile) {
        showLoadError(error, m_file);
        return;
    }
    banner().showError(error);
    banner().addButton(tr("Choose Template…"), [this] {
        banner().show();
        askForTemplate();
    });
}

void ModelTab::present(Opening opening) {
    if (!m_workspace) {
        m_workspace = new Workspace(std::move(opening.contents), this);
        connect(m_workspace, &Workspace::reloadRequested, this, &ModelTab::reload);
        connect(document(), &Document::selectionChanged, this, &Tab::changed);
        connect(m_workspace, &Workspace::comparisonRequested, this, [this](const Snapshot& a, const Snapshot& b) {
            emit compareRequested({a->origin.file, a}, {b->origin.file, b});
        });
        setPage(m_workspace);
        connect(m_workspace, &Workspace::packRequested, this,
                [this](const ContentsPtr& /*contents*/, const Edit& kept) { pack(kept); });
        startEditing();
        if (!opening.isOptimizer && !document()->snapshot()->graph && document()->params().entries().size() > 1)
            startForwardPass();
        startJournal();
        emit opened();
        emit changed();
    }

    m_namedAfter = opening.namedAfter;
    if (opening.isOptimizer) {
        explainOptimizer(opening.namedAfter);
    } else if (document()->snapshot()->namesGuessed) {
        offerTemplates();
    } else if (const fs::path names = usedTemplate(); !names.empty()) {
        banner().showMessage(Tone::Success, tr("The names come from %1.").arg(fileNameOf(names)));
    } else if (const fs::path& optimizer = opening.optimizerBeside; !optimizer.empty()) {
        banner().showMessage(Tone::Info, tr("The optimizer state of this checkpoint lies beside it."));
        banner().addButton(tr("Open %1").arg(fileNameOf(optimizer)),
                           [this, optimizer] { emit openRequested(optimizer); });
    }
}

void ModelTab::explainOptimizer(const fs::path& namedAfter) {
    if (!namedAfter.empty()) {
        banner().showMessage(Tone::Info,
                             tr("Optimizer state, under the parameter names of %1.").arg(fileNameOf(namedAfter)),
                             tr("The file itself has only param ids, and they were matched."));
        return;
    }
    banner().showMessage(Tone::Info, tr("Optimizer state, under its param ids."),
                         tr("No model that was tried has these ids. The one that it trained gives them names."));
    banner().addButton(tr("Choose Its Model…"), [this] {
        banner().show();
        chooseModel(this, tr("Choose the model that %1 belongs to").arg(title()), m_file,
                    [this](const fs::path& model) { load(m_options, {{model}}); });
    });
}

void ModelTab::offerTemplates() {
    const auto offer = [this](const std::vector<fs::path>& fitting) {
        constexpr std::size_t mostButtons = 2;
        banner().showMessage(Tone::Warning, tr("This file stores no names, so the ones shown are guesses."),
                             fitting.empty()
                                 ? tr("A named file of the same model, or its Rust source, gives the real ones.")
                                 : tr("Several templates nearby fit it, and give different names."));
        for (const fs::path& file : std::span(fitting).first(std::min(fitting.size(), mostButtons)))
            banner().addButton(tr("Use %1").arg(fileNameOf(file)), [this, file] { load({file}, {}); });
        banner().addButton(tr("Choose Template…"), [this] {
            banner().show();
            askForTemplate();
        });
    };
    offer({});
    m_searching.start([file = m_file](Progress& progress) { return burn::suggestTemplates(file, progress); },
                      [this, offer, offered = banner().text()](const Result<std::vector<fs::path>>& fitting) {
                          if (fitting && !banner().isHidden() && banner().text() == offered)
                              offer(*fitting);
                      });
}

bool ModelTab::takesTemplate() const {
    return m_workspace && document()->snapshot()->origin.format.starts_with("burn-");
}

void ModelTab::askForTemplate() {
    chooseTemplate(this, m_file, [this](const fs::path& file) { load({file}, {}); });
}

void ModelTab::showExport(ExportOptions options, const std::string& extension) {
    openExportDialog(document()->contents(), std::move(options), extension);
}

ExportDialog& ModelTab::openExportDialog(const ContentsPtr& contents, ExportOptions options,
                                         const std::string& extension) {
    if (options.templateFile.empty())
        options.templateFile = m_options.templateFile;
    auto* dialog = new ExportDialog(contents, options, extension, this);
    if (contents == document()->contents() && document()->forwardPass()) {
        dialog->setForwardPass(document()->forwardPass());
        dialog->setKeptRuns(copiesOf(forward().keptRuns()));
    }
    const KeptModel state = contents->model == history().current() ? history().state() : KeptModel(contents->model);
    connect(dialog, &ExportDialog::exported, this, [this, state](const Exported& written) {
        noteWritten(written, state, !written.losses.empty());
        banner().addButton(tr("Open"), [this, file = written.file] { emit openRequested(file); });
        banner().addButton(tr("Compare"), [this, file = written.file] { emit compareRequested(source(), {file}); });
    });
    dialog->open();
    return *dialog;
}

void ModelTab::checkAgainst() {
    chooseModel(this, tr("Choose a file that does load"), m_file, [this](const fs::path& other) {
        auto* dialog = new LoadCheckDialog(document()->snapshot(), other, this);
        connect(dialog, &LoadCheckDialog::conversionRequested, this, &ModelTab::showExport);
        dialog->open();
    });
}

void ModelTab::exportSelectedTensor(const std::string& extension) {
    const ParamEntry& entry = *document()->selectedTensor();
    const auto write = [this, extension, name = entry.path, tensor = entry.tensor()](const fs::path& file) {
        m_exportingTensor.start(
            [name, tensor, file](Progress& progress) {
                // The file dialog has asked about replacing.
                Diagnostics losses = orThrow(exportTensor(name, tensor, file, Replace::Yes, progress));
                return Exported{file, fs::file_size(file), std::move(losses)};
            },
            [this, extension](const Result<Exported>& written) {
                if (written) {
                    reportWritten(written->file, written->size, written->losses);
                    return;
                }
                banner().showError(written.error());
                banner().addButton(tr("Try Again…"), [this, extension] {
                    if (document()->selectedTensor())
                        exportSelectedTensor(extension);
                });
            });
    };
    chooseTarget(this, tr("Export %1").arg(displayText(entry.path)),
                 folderForSaving(m_file) / (fileStemFor(entry.path) + "." + extension), AskToReplace::Yes, write);
}

void ModelTab::reportWritten(const fs::path& file, std::uint64_t size, const Diagnostics& losses) {
    // The losses come with their warnings first.
    const bool warns = !losses.empty() && losses.front().severity != Severity::Note;
    QString detail = losses.empty() ? QString() : messageOf(losses.front()).text;
    if (losses.size() > 1)
        detail += tr(" (And %1.)").arg(toQString(counted(losses.size() - 1, "more remark")));
    banner().showMessage(warns ? Tone::Warning : Tone::Success,
                         tr("Wrote %1 (%2).").arg(fileNameOf(file), toQString(formatBytes(size))), detail);
}

}  // namespace ember::ui
