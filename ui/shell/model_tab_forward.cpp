// The part of ModelTab that gives a checkpoint a forward pass, saves its sketch, and packs it.
#include "ui/common/banner.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/text.h"
#include "ui/export/export_dialog.h"
#include "ui/forward/forward_state.h"
#include "ui/shell/model_tab.h"
#include "ui/shell/workspace.h"

namespace ember::ui {

namespace fs = std::filesystem;

ForwardState& ModelTab::forward() const {
    return forwardOf(*document());
}

bool ModelTab::takesForwardPass() const {
    return m_workspace && m_workspace->offersForwardPass();
}

void ModelTab::startForwardPass() {
    m_workspace->offerForwardPass();
    showProgressOf(forward().jobs());
    showProgressOf(forward().work());
    connect(&forward(), &ForwardState::changed, this, &Tab::changed);
    connect(&forward(), &ForwardState::failed, this, [this](const Error& error) {
        banner().showError(error);
        if (forward().isModified())
            banner().addButton(tr("Save the Sketch As…"), [this] { saveSketchAs(); });
        banner().hideOn(&forward(), &ForwardState::sketchSaved);
        banner().hideOn(&forward().jobs(), &JobRunner::runningChanged);
    });
    connect(m_workspace, &Workspace::sketchSaveRequested, this, [this] { saveSketch(); });
    forward().findSketch(m_file);
}

void ModelTab::useForwardPass(const ModelSource& source, bool isSketch, const EditList& graphEdits) {
    if (!m_workspace) {
        connect(
            this, &ModelTab::opened, this, [=, this] { useForwardPass(source, isSketch, graphEdits); },
            Qt::SingleShotConnection);
    } else if (!takesForwardPass()) {
        banner().showMessage(Banner::Tone::Warning, tr("%1 cannot serve this file.").arg(fileNameOf(source.path)),
                             tr("A sketch or a bound graph is for a model's checkpoint that has no graph of its own."));
        banner().hideOn(document(), &Document::contentsChanged);
    } else {
        m_workspace->showForwardPass();
        isSketch ? forward().openSketch(source.path) : forward().bindTo(source.path, source.model, graphEdits);
    }
}

void ModelTab::saveSketch(const std::function<void()>& then) {
    const bool isNew = forward().sketch()->file.empty();
    forward().saveSketch(forward().sketchFile(), isNew ? Replace::No : Replace::IfWritable, [this, then, isNew] {
        if (isNew)
            banner().showMessage(
                Banner::Tone::Success, tr("Saved the sketch as %1.").arg(displayText(forward().sketchFile().native())),
                forward().sketchFile() == usualSketchFile(m_file)
                    ? tr("It is found again for this checkpoint and the other epochs of its run.")
                    : tr("The checkpoint's folder cannot be written to, so you will have to open it yourself."));
        if (then)
            then();
    });
}

void ModelTab::saveSketchAs() {
    chooseTarget(this, tr("Save the sketch"), forward().sketchFile(), AskToReplace::Yes,
                 [this](const fs::path& file) { forward().saveSketch(file, Replace::Yes); });
}

void ModelTab::pack(const Edit& run) {
    EditList runs = forward().keptRuns();
    // A run on the same inputs takes the place of the one before, whose outputs may be those of other weights.
    std::erase_if(runs, [&run](const EditPtr& old) {
        const auto agree = [&](const char* name) { return old->arguments.at(name) == run.arguments.at(name); };
        return agree("kind") && agree("inputs");
    });
    runs.push_back(std::make_shared<const Edit>(run));
    ExportDialog& dialog = openExportDialog(document()->contents(), {.format = "carton"}, {});
    dialog.setKeptRuns(copiesOf(runs));
    connect(&dialog, &ExportDialog::exported, this, [this, runs] { forward().setKeptRuns(runs); });
}

}  // namespace ember::ui
