#include "ui/model_tab/file_controller.h"

#include "core/api/hub.h"
#include "core/api/mistaken_path.h"
#include "core/base/text.h"
#include "core/edit/named_files.h"
#include "core/formats/templates.h"
#include "core/frontends/source_search.h"
#include "core/hub/address.h"
#include "core/model/numbered_states.h"
#include "core/model/tree.h"
#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/file_watcher.h"
#include "ui/common/text.h"
#include "ui/common/wording.h"
#include "ui/document/edit_history.h"
#include "ui/hub/addresses.h"
#include "ui/model_tab/exporter.h"
#include "ui/model_tab/recovery.h"
#include "ui/model_tab/saver.h"
#include "ui/tabs/tab.h"

#include <QMenu>
#include <QPushButton>

namespace ember::ui {

namespace fs = std::filesystem;
using Tone = Banner::Tone;

namespace {

/// For a repository of several models, such as the GGUFs of one.
void offerChoices(Tab& tab, const std::vector<std::string>& addresses) {
    tab.banner().showMessage(
        Tone::Info, FileController::tr("%1 holds %2.").arg(tab.title(), toQString(counted(addresses.size(), "model"))));
    QPushButton* button = tab.banner().addButton(FileController::tr("Choose One"), [] {});
    auto* menu = new QMenu(button);
    menu->setStyleSheet("QMenu { menu-scrollable: 1; }");
    for (const std::string& address : addresses) {
        menu->addAction(withoutMnemonics(displayText(hub::parseAddress(address).path)), &tab, [&tab, address] {
            emit tab.openRequested(address);
            emit tab.closeRequested();
        });
    }
    button->setMenu(menu);
    button->setFocus();
}

/// An edit reads from the Hub only what is open. These are the user's own edits, so they have named these models.
std::vector<Snapshot> openHubModelsOf(const std::vector<Edit>& edits, Progress& progress) {
    std::vector<Snapshot> models;
    for (const Edit& edit : edits) {
        withFileNames(edit, [&](const std::string& file) {
            if (isOnHub(file))
                models.push_back(api::openModel(file, progress));
            return file;
        });
    }
    return models;
}

}  // namespace

FileController::FileController(Tab& tab, fs::path file, Surroundings surroundings)
    : m_tab(tab), m_surroundings(std::move(surroundings)), m_state{std::move(file)},
      m_fileBanner(tab.addBanner("fileBanner")) {}

FileController::~FileController() = default;

Banner& FileController::banner() const {
    return m_tab.banner();
}

bool FileController::hasChangedOnDisk() const {
    return !isOnHub(m_state.path) && stampOf(m_state.path) != m_state.stamp;
}

api::ModelSource FileController::source() const {
    return {m_state.path, m_document ? m_document->history().current() : nullptr, m_state.options};
}

void FileController::reopen() {
    if (!m_tab.loading().isRunning() && (!m_document || hasChangedOnDisk()))
        reload();
}

fs::path FileController::usedTemplate() const {
    return m_state.options.templateFile.empty() ? m_document->history().saved()->origin.templateFile
                                                : m_state.options.templateFile;
}

std::vector<api::ModelSource> FileController::modelForNames() const {
    return m_namedAfter.empty() ? std::vector<api::ModelSource>() : std::vector<api::ModelSource>{{m_namedAfter}};
}

void FileController::load(const OpenOptions& options, const std::vector<api::ModelSource>& models) {
    if (const auto unsaved = m_document ? m_document->history().unsavedEdits() : EditList()) {
        load(options, models, {copiesOf(*unsaved)});
        return;
    }
    banner().showMessage(Tone::Warning, tr("Your edits go back past the last save, so a reload cannot do them again."));
    banner().addButton(tr("Reload Without Them"), [=, this] { load(options, models, {}); });
    banner().hideOn(&m_document->history(), &EditHistory::changed);
}

void FileController::load(const OpenOptions& options, const std::vector<api::ModelSource>& models,
                          const Replay& replay) {
    struct Loaded {
        Opening opening;
        ContentsPtr first;
        Result<std::vector<EditStep>> steps;
    };
    m_searching.abandon();
    banner().hide();
    m_tab.loading().start(
        [source = api::ModelSource{m_state.path, nullptr, options}, rustSource = m_rustSource, models,
         edits = replay.edits, original = replay.original,
         isReload = m_document != nullptr](Progress& progress) mutable {
            // This takes the revision's newest commit, where any other opening keeps to the one that is open.
            if (isReload && isOnHub(source.path))
                source.model = api::loadHeaders(source, progress);
            if (!rustSource.empty())
                source.model =
                    withSourceTypes(api::openModel(source.path, progress, source.options), rustSource, progress);
            const Opening opening = openForTab(source, models, progress);
            const ContentsPtr first =
                original.empty() ? opening.contents : openCopy({original, nullptr, source.options}, opening, progress);
            return Loaded{opening, first, attempt([&] {
                              const std::vector<Snapshot> others = openHubModelsOf(edits, progress);
                              return EditStep::of(*first->model, edits, progress);
                          })};
        },
        [=, this, stamp = stampOf(m_state.path),
         shown = m_document ? m_document->history().state() : KeptModel()](Result<Loaded> loaded) {
            if (!loaded) {
                showFailure(loaded.error(), options);
            } else if (m_document && shown != m_document->history().state()) {
                load(options, models);  // the user has edited meanwhile
            } else if (!loaded->steps) {
                showMisfit(loaded->steps.error(), options, models, replay);
            } else {
                const Snapshot saved = loaded->opening.contents->model;
                m_state = {m_state.path, options, saved->origin.format, stamp, false, replay.original};
                if (const std::optional<api::HubOrigin> origin = api::hubOriginOf(*saved))
                    m_state.stamp = origin->commit;
                m_namedAfter = loaded->opening.namedAfter;
                if (m_document) {
                    m_recovery->abandonCopy();
                    m_fileBanner->hide();
                    m_document->history().restart(std::move(loaded->first), saved, std::move(*loaded->steps));
                } else {
                    makeDocument(loaded->opening);
                }
                explainNames(loaded->opening);
                discardLater(std::move(loaded->opening.contents));
                if (replay.then)
                    replay.then();
            }
        });
}

void FileController::showMisfit(const Error& error, const OpenOptions& options,
                                const std::vector<api::ModelSource>& models, const Replay& replay) {
    banner().showMessage(Tone::Error, tr("The edits do not fit the files as they are now."),
                         displayText(error.message()));
    Replay onSavedFiles = replay;
    for (Edit& edit : onSavedFiles.edits)
        edit.arguments.erase("unsaved");
    if (onSavedFiles.edits != replay.edits)
        banner().addButton(tr("Use the Other Files as Saved"), [=, this] { load(options, models, onSavedFiles); });
    banner().addButton(replay.then ? tr("Restore Without Them") : tr("Reload Without Them"),
                       [=, this] { load(options, models, {.then = replay.then}); });
    banner().hideOn(&m_document->history(), &EditHistory::changed);
}

void FileController::showFailure(const Error& error, const OpenOptions& options) {
    if (error.code == ErrorCode::NeedsTemplate || includes(error.option, Option::Template) ||
        options.templateFile != m_state.options.templateFile) {
        banner().showError(error);
        addTemplateButton();
    } else if (api::isNotFetched(error)) {
        banner().showMessage(Tone::Info, tr("This kind of file opens only once all of it is here."),
                             capitalised(displayText(error.cause)) + '.');
        banner()
            .addButton(tr("Download"),
                       [this, options] {
                           m_tab.loading().start(
                               [source = api::ModelSource{m_state.path, nullptr, options}](Progress& progress) {
                                   return api::loadHeaders(source, progress);
                               },
                               [this, options](const Snapshot& /*cached*/) { load(options, {}); },
                               [this](const Error& failure) { m_tab.showLoadError(failure, m_state.path); });
                       })
            ->setFocus();
    } else if (const auto address = api::addressMistakenFor(m_state.path); address && !m_document) {
        Error advised = error;
        advised.remedy = "For the model on the Hub, write " + address->string() + ".";
        m_tab.showLoadError(advised, m_state.path);
        banner().addButton(tr("Open from the Hub"), [this, address] {
            emit m_tab.openRequested(*address);
            emit m_tab.closeRequested();
        });
    } else {
        m_tab.showLoadError(error, m_state.path);
        if (!isOnHub(m_state.path) || m_document || error.code != ErrorCode::InvalidArgument)
            return;
        m_searching.start([address = m_state.path](Progress& progress) { return api::hubChoicesAt(address, progress); },
                          [this](const Result<std::vector<std::string>>& choices) {
                              if (choices && !choices->empty())
                                  offerChoices(m_tab, *choices);
                          });
    }
}

void FileController::makeDocument(const Opening& opening) {
    m_document = std::make_unique<Document>(opening.contents);
    m_exporter = std::make_unique<Exporter>(*this);
    m_saver = std::make_unique<Saver>(*this);
    m_recovery = std::make_unique<Recovery>(*this, m_surroundings.recoveryFolder);
    if (!isOnHub(m_state.path))
        watchFile(m_state.path, this, [this] { noticeChangeOnDisk(); });
    emit opened(opening);
}

void FileController::explainNames(const Opening& opening) {
    if (opening.isOptimizer) {
        explainOptimizer();
    } else if (m_document->snapshot()->namesGuessed) {
        offerTemplates({});
        if (isOnHub(m_state.path))
            return;
        m_searching.start([file = m_state.path](Progress& progress) { return suggestTemplates(file, progress); },
                          [this, offered = banner().text()](const Result<std::vector<fs::path>>& fitting) {
                              if (fitting && !banner().isHidden() && banner().text() == offered)
                                  offerTemplates(*fitting);
                          });
    } else if (const fs::path names = usedTemplate(); !names.empty()) {
        banner().showMessage(Tone::Success, tr("The names come from %1.").arg(fileNameOf(names)));
    } else if (const fs::path& optimizer = opening.optimizerBeside; !optimizer.empty()) {
        banner().showMessage(Tone::Info, tr("The optimizer state of this checkpoint lies beside it."));
        banner().addButton(tr("Open %1").arg(fileNameOf(optimizer)),
                           [this, optimizer] { emit m_tab.openRequested(optimizer); });
    } else if (const fs::path& run = opening.run; !run.empty() && banner().isHidden()) {
        banner().showMessage(Tone::Info, tr("The logs of this model's training lie in %1.").arg(fileNameOf(run)));
        banner().addButton(tr("Show the Training Run"), [this, run] { emit m_tab.runsRequested({run}); });
    }
}

void FileController::explainOptimizer() {
    if (const Model& model = *m_document->snapshot(); isTorchOptimizer(model)) {
        banner().showMessage(
            Tone::Info,
            m_namedAfter.empty()
                ? tr("Optimizer state, under its parameters' numbers.")
                : tr("Optimizer state, under the parameter names of %1.").arg(fileNameOf(m_namedAfter)),
            model.warnings.empty() ? tr("The file itself goes by the numbers after #, and is saved so.")
                                   : joinedText(model.warnings));
        return;
    }
    if (!m_namedAfter.empty()) {
        banner().showMessage(Tone::Info,
                             tr("Optimizer state, under the parameter names of %1.").arg(fileNameOf(m_namedAfter)),
                             tr("The file itself has only param ids, and they were matched."));
        return;
    }
    banner().showMessage(Tone::Info, tr("Optimizer state, under its param ids."),
                         tr("Choose the model that it was trained with to see the parameters' names."));
    banner().addButton(tr("Choose Its Model…"), [this] {
        banner().show();
        chooseModel(&m_tab, tr("Choose the model that %1 belongs to").arg(m_tab.title()), m_state.path,
                    [this](const fs::path& model) { load(m_state.options, {{model}}); });
    });
}

void FileController::offerTemplates(const std::vector<fs::path>& fitting) {
    constexpr std::size_t mostButtons = 2;
    banner().showMessage(Tone::Warning, tr("This file stores no names, so the ones shown are guesses."),
                         fitting.empty()
                             ? tr("A named file of the same model, or its Rust source, gives the real ones.")
                             : tr("Several templates nearby fit it, and give different names."));
    for (const fs::path& file : std::span(fitting).first(std::min(fitting.size(), mostButtons)))
        banner().addButton(tr("Use %1").arg(fileNameOf(file)), [this, file] { load({file}, {}); });
    addTemplateButton();
}

void FileController::addTemplateButton() {
    banner().addButton(tr("Choose Template…"), [this] {
        banner().show();  // in case the user cancels
        askForTemplate();
    });
}

void FileController::askForTemplate() {
    chooseTemplate(&m_tab, m_state.path, [this](const fs::path& file) { load({file}, {}); });
}

void FileController::useSource(const fs::path& source) {
    m_rustSource = source;
    if (m_document->snapshot()->namesGuessed)
        load({source}, {});
    else if (!hasChangedOnDisk() && m_document->history().edits().empty())
        reload();
}

void FileController::noticeChangeOnDisk() {
    const std::string stamp = stampOf(m_state.path);
    if (m_saver->isSaving() || m_tab.findChild<ExportDialog*>() || stamp == std::exchange(m_noticedStamp, stamp))
        return;
    if (stamp == m_state.stamp) {
        m_fileBanner->hide();
    } else if (stamp.empty()) {
        // On Windows a large file does not outlive its name.
        const std::vector<Child> tensors = tensorsOf(m_document->history().saved()->tree);
        const bool isReadable = tensors.empty() || attempt([&] { tensors.front().node->tensor->verifyUnchanged(); });
        m_fileBanner->showMessage(Tone::Warning, tr("%1 has been deleted or moved.").arg(m_tab.title()),
                                  isReadable
                                      ? tr("What is shown can still be exported.")
                                      : tr("Its values can no longer be read. Edits can still be saved as a recipe."));
    } else {
        m_fileBanner->showMessage(Tone::Warning, tr("%1 has changed on disk.").arg(m_tab.title()),
                                  tr("Reloading applies any unsaved edits to the new content."));
        m_fileBanner->addButton(tr("Reload"), [this] { reload(); });
    }
}

std::optional<EditList> FileController::editsSinceFile() const {
    return m_state.isConverted && m_document->history().isModified() ? std::nullopt
                                                                     : m_document->history().unsavedEdits();
}

OpenFile FileController::asOpenFile() const {
    const std::optional<EditList> unsaved = editsSinceFile();
    const bool hasChanged = hasChangedOnDisk();
    // The revision may have moved on from the commit that is shown.
    const fs::path base = isOnHub(m_state.path) ? fs::path(m_document->history().saved()->origin.file) : m_state.path;
    if (unsaved && !hasChanged)
        return {m_state.path, OpenFile::Shown{base, m_state.options.templateFile, *unsaved}};
    if (!m_state.original.empty())
        return {m_state.path, OpenFile::Shown{m_state.original, usedTemplate(), m_document->history().edits()}};
    return {m_state.path, tl::unexpected(Error{
                              .code = ErrorCode::FileChanged,
                              .file = m_state.path.filename().string(),
                              .cause = hasChanged ? "the file has changed since its tab read it"
                                                  : "the edits in its tab do not start from the file as it was saved",
                              .remedy = hasChanged ? "Reload that tab, or export what it shows."
                                                   : "Save or export what that tab shows."})};
}

void FileController::markSaved(const KeptModel& state, bool isConverted) {
    m_state.stamp = stampOf(m_state.path);
    m_state.isConverted = isConverted;
    m_fileBanner->hide();
    m_document->history().markSaved(state);
    m_recovery->renewOffer();
}

}  // namespace ember::ui
