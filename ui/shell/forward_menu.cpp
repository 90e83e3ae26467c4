// The part of MainWindow that leads a checkpoint to its forward pass.
#include "core/base/file_names.h"
#include "ui/edit/edit_history.h"
#include "ui/forward/forward_page.h"
#include "ui/shell/main_window.h"
#include "ui/shell/model_tab.h"
#include "ui/shell/workspace.h"

#include <QMenu>

namespace ember::ui {

namespace fs = std::filesystem;

void MainWindow::fillForwardMenu(QMenu& menu) {
    const auto isOffered = [this] { return currentModel() && currentModel()->takesForwardPass(); };
    const auto add = [&](const char* id, const QString& text, const QString& keys,
                         std::function<void(ForwardPage&)> act) {
        m_commands.add(menu, {.id = id,
                              .text = text,
                              .keys = keys,
                              .run = [this, act = std::move(act)] { act(currentWorkspace()->showForwardPass()); },
                              .isEnabled = isOffered,
                              .keywords = tr("run a checkpoint graph weights")});
    };
    add("forwardPage", tr("Show the &Forward Pass"), tr("Ctrl+6"), [](ForwardPage& page) { page.setFocus(); });
    add("draftSketch", tr("&Draft a Sketch"), {}, [this](ForwardPage&) { currentModel()->forward().draft(); });
    add("openSketch", tr("&Open a Sketch…"), {}, [](ForwardPage& page) { page.chooseSketch(); });
    m_commands.add(menu,
                   {.id = "saveSketchAs",
                    .text = tr("Save the Sketch &As…"),
                    .run = [this] { currentModel()->saveSketchAs(); },
                    .isEnabled = [this, isOffered] { return isOffered() && currentModel()->forward().sketch(); }});
    add("bindGraph", tr("&Bind to a Graph…"), {}, [](ForwardPage& page) { page.chooseGraph(); });
    m_commands.add(
        menu, {.id = "forgetKeptRuns",
               .text = tr("Forget the &Kept Runs"),
               .run = [this] { currentModel()->forward().setKeptRuns({}); },
               .isEnabled = [this, isOffered] { return isOffered() && !currentModel()->forward().keptRuns().empty(); },
               .keywords = tr("self-test example package")});
}

Tab* MainWindow::openSketch(const fs::path& file, bool prefersCurrent) {
    const bool currentTakes = currentModel() && currentModel()->takesForwardPass();
    const fs::path checkpoint = currentTakes && prefersCurrent ? fs::path() : checkpointBeside(file);
    auto* tab = !checkpoint.empty() ? qobject_cast<ModelTab*>(open(checkpoint))
                : currentTakes      ? currentModel()
                                    : nullptr;
    if (tab)
        tab->useForwardPass({file}, true);
    return tab;
}

QString MainWindow::bindingOffer(const fs::path& file) const {
    const ModelTab* model = currentModel();
    if (!model)
        return {};
    const bool isGraph = hasExtension(file, ".onnx") || hasExtension(file, ".carton");
    if (model->takesForwardPass())
        return isGraph || hasExtension(file, ".pt") ? tr("run %1 on its graph").arg(model->title()) : QString();
    return model->document()->snapshot()->graph && !isGraph ? tr("run its weights on %1").arg(model->title())
                                                            : QString();
}

void MainWindow::bind(const fs::path& file) {
    ModelTab* current = currentModel();
    if (current->takesForwardPass())
        current->useForwardPass({file}, false);
    else if (auto* checkpoint = qobject_cast<ModelTab*>(open(file)))
        checkpoint->useForwardPass(current->source(), false, current->history().unsavedEdits().value_or(EditList()));
}

}  // namespace ember::ui
