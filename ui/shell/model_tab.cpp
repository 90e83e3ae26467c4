#include "ui/shell/model_tab.h"

#include "core/base/text.h"
#include "core/formats/burn/template.h"
#include "core/formats/tensor_export.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/text.h"
#include "ui/common/wording.h"
#include "ui/edit/edit_history.h"
#include "ui/export/export_dialog.h"
#include "ui/export/load_check_dialog.h"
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
      m_fileBanner(addBanner("fileBanner")) {
    showProgressOf(m_saving);
    showProgressOf(m_exportingTensor);
    load({}, others);
}

QString ModelTab::title() const {
    return fileNameOf(m_file);
}

Document* ModelTab::document() const {
    return m_workspace ? &m_workspace->document() : nullptr;
}

ModelSource ModelTab::source() const {
    return {m_file, m_workspace ? document()->snapshot() : nullptr, m_options};
}

void ModelTab::reopen() {
    if (!loading().isRunning() && (!m_workspace || stampOf(m_file) != m_stamp))
        reload();
}

void ModelTab::reload() {
    load(m_options, m_namedAfter.empty() ? std::vector<ModelSource>() : std::vector<ModelSource>{{m_namedAfter}});
}

void ModelTab::load(const OpenOptions& options, const std::vector<ModelSource>& models) {
    if (const auto unsaved = m_workspace ? history().unsavedEdits() : std::vector<Edit>()) {
        load(options, models, *unsaved);
        return;
    }
    banner().showMessage(Tone::Warning, tr("Your edits go back past the last save, so a reload cannot do them again."));
    banner().addButton(tr("Reload Without Them"), [=, this] { load(options, models, {}); });
}

void ModelTab::load(const OpenOptions& options, const std::vector<ModelSource>& models, std::vector<Edit> edits,
                    const std::function<void()>& then) {
    using Loaded = std::pair<Opening, Result<std::vector<EditStep>>>;
    m_searching.abandon();
    banner().hide();
    loading().start(
        [source = ModelSource{m_file, nullptr, options}, models, edits = std::move(edits)](Progress& progress) {
            Opening opening = openForTab(source, models, progress);
            return Loaded(opening, attempt([&] { return EditStep::of(*opening.contents->model, edits, progress); }));
        },
        [=, this, stamp = stampOf(m_file),
         shown = std::weak_ptr(m_workspace ? document()->contents() : nullptr)](Result<Loaded> loaded) {
            if (!loaded) {
                showFailure(loaded.error(), options);
            } else if (m_workspace && shown.lock() != document()->contents()) {
                load(options, models);  // the user has edited meanwhile
            } else if (!loaded->second) {
                banner().showMessage(Tone::Error, tr("The edits do not fit the file as it is now."),
                                     displayText(loaded->second.error().message()));
                banner().addButton(tr("Reload Without Them"), [=, this] { load(options, models, {}); });
            } else {
                m_options = options;
                m_stamp = stamp;
                m_format = loaded->first.contents->model->origin.format;
                if (m_workspace) {
                    m_fileBanner->hide();
                    history().restart(loaded->first.contents, std::move(*loaded->second));
                }
                present(std::move(loaded->first));
                if (then)
                    then();
            }
        });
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
                [this](const ContentsPtr& contents) { openExportDialog(contents, {.format = "carton"}, {}); });
        startEditing();
        if (!opening.isOptimizer && !document()->snapshot()->graph && document()->params().entries().size() > 1)
            startForwardPass();
        emit opened();
        emit changed();
    }

    m_namedAfter = opening.namedAfter;
    if (opening.isOptimizer) {
        explainOptimizer(opening.namedAfter);
    } else if (document()->snapshot()->namesGuessed) {
        offerTemplates();
    } else if (!m_options.templateFile.empty()) {
        banner().showMessage(Tone::Success, tr("The names come from %1.").arg(fileNameOf(m_options.templateFile)));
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
                                 : tr("A file beside it fits as a template, and gives the real ones."));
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

void ModelTab::openExportDialog(const ContentsPtr& contents, ExportOptions options, const std::string& extension) {
    if (options.templateFile.empty())
        options.templateFile = m_options.templateFile;
    auto* dialog = new ExportDialog(contents, std::move(options), extension, this);
    if (contents == document()->contents())
        dialog->setForwardPass(document()->forwardPass());
    connect(dialog, &ExportDialog::exported, this, [this, saved = std::weak_ptr(contents)](const Exported& written) {
        noteWritten(written, saved);
        banner().addButton(tr("Open"), [this, file = written.file] { emit openRequested(file); });
        banner().addButton(tr("Compare"), [this, file = written.file] { emit compareRequested(source(), {file}); });
    });
    dialog->open();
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
                std::vector<Loss> losses = orThrow(exportTensor(name, tensor, file, Replace::Yes, progress));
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

void ModelTab::reportWritten(const fs::path& file, std::uint64_t size, const std::vector<Loss>& losses) {
    // The losses come with their warnings first.
    const bool warns = !losses.empty() && losses.front().severity != Loss::Severity::Note;
    QString detail = losses.empty() ? QString() : messageOf(losses.front()).text;
    if (losses.size() > 1)
        detail += tr(" (And %1.)").arg(toQString(counted(losses.size() - 1, "more remark")));
    banner().showMessage(warns ? Tone::Warning : Tone::Success,
                         tr("Wrote %1 (%2).").arg(fileNameOf(file), toQString(formatBytes(size))), detail);
}

}  // namespace ember::ui
