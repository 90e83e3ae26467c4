#include "ui/shell/menus.h"

#include "core/api/finishing.h"
#include "core/api/hub_conversion.h"
#include "core/edit/edit_kind.h"
#include "core/mapping/adapters.h"
#include "core/model/tree.h"
#include "ui/adapters/extract_dialog.h"
#include "ui/commands/command_palette.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/document/edit_history.h"
#include "ui/edit/edit_dialog.h"
#include "ui/export/folder_dialog.h"
#include "ui/forward/forward_page.h"
#include "ui/hub/addresses.h"
#include "ui/hub/model_dialog.h"
#include "ui/model_tab/exporter.h"
#include "ui/model_tab/model_tab.h"
#include "ui/model_tab/saver.h"
#include "ui/quantize/size_dialog.h"
#include "ui/run/run_page.h"
#include "ui/shell/desktop_entry.h"
#include "ui/shell/main_jobs.h"
#include "ui/shell/main_window.h"
#include "ui/tabs/folder_tab.h"
#include "ui/tree/module_tree.h"
#include "ui/workspace/workspace.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QDir>
#include <QMenuBar>
#include <QMessageBox>
#include <QTabBar>
#include <QToolBar>
#include <QToolButton>
#include <QUndoStack>

#include <algorithm>

namespace ember::ui {

namespace fs = std::filesystem;

namespace {

/// A merged folder is a new model, which needs its config and its tokenizer with it.
ExportOptions likelyExportOf(const Document& document) {
    const bool isMerged = std::ranges::any_of(document.history().edits(), [](const EditPtr& edit) {
        return edit->op == "merge" || edit->op == "apply_adapter";
    });
    ExportOptions options;
    if (isMerged && api::isHubFolder(*document.snapshot()))
        options.format = api::hubFolderFormat;
    return options;
}

/// Only a GGUF holds the blocks, and a graph is measured first, so other models are quantised as they are exported.
void quantize(ModelTab& tab) {
    const Model& model = *tab.document()->snapshot();
    if (api::isHubFolder(model))
        tab.file().exporter().showDialog({.format = "gguf"}).setQuantizeType("q4_k_m");
    else if (model.graph)
        tab.file().exporter().showDialog({.format = "onnx"}).setQuantizeType("int8");
    else
        tab.showEdit("quantize");
}

QString baseNamedIn(const NodePtr& adapterConfig) {
    const NodePtr name = adapterConfig ? nodeAt(adapterConfig, "base_model_name_or_path") : nullptr;
    const auto* text = name && name->scalar ? std::get_if<std::string>(&*name->scalar) : nullptr;
    return text ? displayText(*text) : QString();
}

void offerAdapter(ModelTab& base, const fs::path& adapter) {
    const auto show = [&base, adapter] {
        showEditDialog(*base.document(), {"apply_adapter", {{"file", adapter.string()}}}, &base,
                       base.file().otherOpenFiles());
    };
    if (base.workspace())
        show();
    else
        QObject::connect(&base, &ModelTab::opened, &base, show, Qt::SingleShotConnection);
}

}  // namespace

Menus::Menus(MainWindow& window, Commands& commands, QTabBar& tabBar)
    : QObject(&window), m_window(window), m_commands(commands), m_tabBar(tabBar) {
    QMenuBar& bar = *window.menuBar();
    fillFileMenu(*bar.addMenu(tr("&File")));
    fillEditMenu(*bar.addMenu(tr("&Edit")));
    fillViewMenu(*bar.addMenu(tr("&View")));
    fillTreeMenu(*bar.addMenu(tr("&Tree")));
    fillForwardMenu(*bar.addMenu(tr("Forward &Pass")));
    fillHelpMenu(*bar.addMenu(tr("&Help")));
    makeToolBar();
    connect(&tabBar, &QWidget::customContextMenuRequested, this, &Menus::showTabMenu);
}

Command& Menus::addForModel(QMenu& menu, const char* id, const QString& text, std::function<void(ModelTab&)> run,
                            std::function<bool(const Document&)> applies) {
    return m_commands.add(menu, id, text, [this, run = std::move(run)] { run(*m_window.currentModel()); })
        .enabledIf([this, applies = std::move(applies)] {
            const ModelTab* tab = m_window.currentModel();
            return tab && (!applies || applies(*tab->document()));
        });
}

Command& Menus::addEdit(QMenu& menu, const char* op) {
    const EditKind& kind = editKind(op);
    return addForModel(menu, op, toQString(kind.title) + "…", [op](ModelTab& tab) { tab.showEdit(op); })
        .withKeywords(toQString(kind.help));
}

Command& Menus::addPaneToggle(QMenu& menu, const char* id, const QString& text, bool Panes::* flag) {
    const auto toggle = [this, flag](ModelTab& /*tab*/) {
        Panes panes = m_window.settings().panes;
        panes.*flag = !(panes.*flag);
        m_window.setPanes(panes);
    };
    return addForModel(menu, id, text, toggle).checkedIf([this, flag] { return m_window.settings().panes.*flag; });
}

void Menus::fillFileMenu(QMenu& menu) {
    const auto hasTab = [this] { return m_window.currentTab() != nullptr; };
    const PathHandler openIt = [this](const fs::path& path) { m_window.open(path); };
    const auto open = [this, openIt] { chooseModel(&m_window, tr("Open"), m_window.nearby(), openIt, true); };
    const auto openFolder = [this, openIt] {
        chooseFolder(&m_window, tr("Open a model's folder, a Burn project or a training run"), m_window.nearby(),
                     openIt);
    };
    m_commands.add(menu, "open", tr("&Open…"), open).withKeys(QKeySequence::Open).withIcon("open");
    m_commands.add(menu, "openFolder", tr("Open &Folder…"), openFolder)
        .withKeys(tr("Ctrl+Shift+O"))
        .withIcon("folder")
        .withKeywords(tr("training run timeline epochs loss NaN shards"));
    const auto openFromHub = [this, openIt] { askForHubName(&m_window, tr("Open from the Hub"), openIt); };
    m_commands.add(menu, "openFromHub", tr("Open from the &Hub…"), openFromHub)
        .withKeys(tr("Ctrl+Shift+H"))
        .withIcon("cloud")
        .withKeywords(tr("Hugging Face hf name link paste download"));
    m_commands.add(menu, "openSample", tr("Open a Sa&mple"), [this] { m_window.openSample(); });
    m_recentMenu = menu.addMenu(tr("Open &Recent"));
    m_commands.add(*m_recentMenu, "clearRecent", tr("Clear the List"), [this] { m_window.clearRecent(); });
    addMainJobs(m_window, m_commands, *menu.addMenu(tr("Start a &Job")));
    m_commands.add(menu, "reload", tr("Re&load"), [this] { m_window.currentTab()->reload(); })
        .withKeys(tr("F5"))
        .withIcon("reload")
        .enabledIf(hasTab);
    const auto takesTemplate = [](const Document& document) { return document.snapshot()->origin.format.isRecord; };
    addForModel(
        menu, "template", tr("Choose a &Template…"), [](ModelTab& tab) { tab.file().askForTemplate(); }, takesTemplate);
    menu.addSeparator();

    m_commands.add(menu, "compare", tr("Com&pare With…"), [this] { chooseComparison(); })
        .withKeys(tr("Ctrl+D"))
        .withIcon("compare")
        .withKeywords(tr("diff two"))
        .setIconText(tr("Compare"));
    m_commands.add(menu, "compareRuns", tr("Compare Training R&uns…"), [this] { chooseRuns(); })
        .withIcon("timeline")
        .withKeywords(tr("curves overlay configs experiments"));
    addForModel(menu, "checkAgainst", tr("Check &Against…"), &ModelTab::checkAgainst)
        .withKeys(tr("Ctrl+L"))
        .withIcon("check")
        .withKeywords(tr("why load fails"))
        .setIconText(tr("Check"));
    addForModel(menu, "save", tr("&Save"), &ModelTab::save, &Document::isModified).withKeys(QKeySequence::Save);
    const auto exportIt = [this] {
        if (ModelTab* tab = m_window.currentModel())
            tab->file().exporter().showDialog(likelyExportOf(*tab->document()));
        else
            convertFolder();
    };
    m_commands.add(menu, "export", tr("&Export…"), exportIt)
        .withKeys(tr("Ctrl+E"))
        .withIcon("export")
        .withKeywords(tr("save as convert precision burnpack safetensors"))
        .enabledIf([this] { return m_window.currentModel() || qobject_cast<FolderTab*>(m_window.currentTab()); })
        .setIconText(tr("Export"));
    const auto pack = [](ModelTab& tab) { tab.file().exporter().showDialog({.format = "carton"}); };
    addForModel(menu, "pack", tr("Pac&k as Carton…"), pack).withKeywords(tr("package self-test"));
    m_commands.add(menu, "convertFolder", tr("Con&vert Folder…"), [this] { convertFolder(); })
        .withKeywords(tr("migrate old checkpoints burnpack batch"));
    menu.addSeparator();

    m_commands.add(menu, "closeTab", tr("&Close Tab"), [this] { m_window.closeTab(m_window.currentTab()); })
        .withKeys(tr("Ctrl+W"))
        .withIcon("close")
        .enabledIf(hasTab);
    m_commands.add(menu, "quit", tr("&Quit"), [this] { m_window.close(); }).withKeys(tr("Ctrl+Q"));
}

void Menus::chooseComparison() {
    const auto chooseOther = [this](const api::ModelSource& first) {
        chooseModel(&m_window, tr("Compare %1 with").arg(fileNameOf(first.path)), first.path,
                    [this, first](const fs::path& other) { m_window.compare(first, {other}); });
    };
    if (m_window.currentModel())
        chooseOther(m_window.currentModel()->source());
    else if (!m_window.currentRuns().empty())
        chooseRuns();
    else
        chooseModel(&m_window, tr("Choose the first model to compare"), m_window.nearby(),
                    [chooseOther](const fs::path& first) { chooseOther({first}); });
}

void Menus::chooseRuns() {
    const auto chooseOther = [this](const fs::path& first) {
        chooseFolder(&m_window, tr("Choose a run to compare with %1").arg(fileNameOf(first)), first.parent_path(),
                     [this, first](const fs::path& other) {
                         m_window.compareRuns(m_window.currentRuns().empty() ? std::vector{first, other}
                                                                             : std::vector{other});
                     });
    };
    if (const std::vector<fs::path> runs = m_window.currentRuns(); !runs.empty())
        chooseOther(runs.front());
    else
        chooseFolder(&m_window, tr("Choose the first run to compare"), m_window.nearby(), chooseOther);
}

void Menus::convertFolder() {
    const PathHandler show = [this](const fs::path& folder) { (new FolderDialog(folder, &m_window))->open(); };
    if (const auto* tab = qobject_cast<FolderTab*>(m_window.currentTab()))
        show(tab->path());
    else
        chooseFolder(&m_window, tr("Choose the folder to convert"), m_window.nearby(), show);
}

void Menus::fillEditMenu(QMenu& menu) {
    const auto canUndo = [](const Document& document) { return document.history().stack().canUndo(); };
    const auto canRedo = [](const Document& document) { return document.history().stack().canRedo(); };
    const auto undo = [](ModelTab& tab) { tab.document()->history().stack().undo(); };
    const auto redo = [](ModelTab& tab) { tab.document()->history().stack().redo(); };
    addForModel(menu, "undo", tr("&Undo"), undo, canUndo).withKeys(QKeySequence::Undo).withIcon("undo");
    Command& again =
        addForModel(menu, "redo", tr("&Redo"), redo, canRedo).withKeys(tr("Ctrl+Shift+Z")).withIcon("redo");
    again.setShortcuts({again.shortcut(), tr("Ctrl+Y")});
    connect(&menu, &QMenu::aboutToShow, this, [this] {
        const ModelTab* tab = m_window.currentModel();
        const QUndoStack* stack = tab ? &tab->document()->history().stack() : nullptr;
        m_commands["undo"]->setText(tr("&Undo %1").arg(stack ? withoutMnemonics(stack->undoText()) : "").trimmed());
        m_commands["redo"]->setText(tr("&Redo %1").arg(stack ? withoutMnemonics(stack->redoText()) : "").trimmed());
    });
    menu.addSeparator();

    const auto hasSelection = [](const Document& document) { return document.selectedNode() != nullptr; };
    const auto deleteIt = [](ModelTab& tab) {
        tab.document()->history().apply({{"delete", {{"path", tab.document()->selection().path}}}});
    };
    const auto extract = [](ModelTab& tab) { tab.file().exporter().extractSelection(); };
    m_selectionEdits << &addEdit(menu, "rename").withKeys(tr("Ctrl+R"));
    addEdit(menu, "rename_matching").withKeys(tr("Ctrl+H"));
    m_selectionEdits << &addEdit(menu, "duplicate");
    m_selectionEdits << &addForModel(menu, "deleteSelection", tr("&Delete"), deleteIt, hasSelection);
    m_selectionEdits << &addForModel(menu, "extractSelection", tr("E&xtract to a New File…"), extract, hasSelection);
    const auto addGroup = [&](const QString& title, std::initializer_list<const char*> ops) {
        QMenu& group = *menu.addMenu(title);
        for (const char* op : ops)
            addEdit(group, op);
        m_selectionEdits << group.menuAction();
    };
    addGroup(tr("&Structure"), {"delete", "copy_in", "extract", "renumber", "renew_ids", "set_scalar"});
    addGroup(tr("Me&tadata"), {"set_metadata", "retype_metadata", "delete_metadata", "set_chat_template"});
    m_commands["delete"]->setText(tr("Delete by Pattern…"));
    addGroup(tr("S&hape"), {"transpose", "reshape", "slice", "pad", "resize", "split", "concatenate"});
    addGroup(tr("&Values"), {"cast", "scale", "clamp", "fill", "replace_non_finite", "prune", "replace_values",
                             "set_cell", "average", "interpolate"});
    fillMergeMenu(*menu.addMenu(tr("Mer&ges and Adapters")));
    QMenu& graph = *menu.addMenu(tr("Graph"));
    const auto hasGraph = [](const Document& document) { return document.snapshot()->graph != nullptr; };
    for (const char* op : {"graph_simplify", "graph_name_weights"})
        addForModel(
            graph, op, toQString(editKind(op).title) + "…", [op](ModelTab& tab) { tab.showEdit(op); }, hasGraph)
            .withKeywords(toQString(editKind(op).help));
    addQuantizing(menu);
    menu.addSeparator();

    addEdit(menu, "port").withKeys(tr("Ctrl+P"));
    addEdit(menu, "match_target").withKeys(tr("Ctrl+M"));
    QMenu& package = *menu.addMenu(tr("Pac&kage"));
    for (const char* op : {"set_card", "set_manifest", "add_package_file", "remove_package_file"})
        addEdit(package, op);
    menu.addSeparator();

    const auto saveRecipe = [](ModelTab& tab) { tab.file().exporter().saveRecipe(); };
    addForModel(menu, "applyRecipe", tr("&Apply a Recipe…"), &ModelTab::applyRecipe);
    addForModel(menu, "saveRecipe", tr("Save the Edits as a Re&cipe…"), saveRecipe, canUndo);
    addForModel(menu, "showChanges", tr("Show &My Changes"), &ModelTab::showChanges, &Document::isModified)
        .withIcon("compare");
}

void Menus::addQuantizing(QMenu& menu) {
    const auto toSize = [this](ModelTab& tab) {
        showSizeDialog(tab.document()->snapshot(), tab.path(), &tab,
                       [this](const fs::path& file) { m_window.open(file); });
    };
    const auto hasNoGraph = [](const Document& document) { return !document.snapshot()->graph; };
    addForModel(menu, "quantize", tr("&Quantise…"), quantize)
        .withKeywords(tr("quantize GGUF llama.cpp ONNX int8 bits"));
    addForModel(menu, "quantizeToSize", tr("Quantise to a Si&ze…"), toSize, hasNoGraph)
        .withKeywords(tr("quantize target calibrate KL"));
}

void Menus::fillMergeMenu(QMenu& menu) {
    const auto isLone = [](const Document& document) { return isAdapter(*document.snapshot()); };
    const auto isWhole = [isLone](const Document& document) {
        return !isLone(document) && !document.snapshot()->graph;
    };
    const auto extract = [this](ModelTab& tab) {
        showExtractDialog({tab.path(), tab.document()->snapshot()}, &tab,
                          [this](const fs::path& folder) { m_window.open(folder); });
    };
    const auto chooseBase = [this](ModelTab& tab, PathHandler chosen) {
        const Model& adapter = *tab.document()->snapshot();
        const NodePtr config = adapter.assets.json("adapter_config.json");
        askForModels(&m_window,
                     {.title = tr("Choose the Base Model"),
                      .explanation = tr("An adapter holds only its change to the model that it was trained on."),
                      .button = tr("Continue"),
                      .labels = {tr("Base model")},
                      .start = {baseNamedIn(config)},
                      .near = fs::path(adapter.origin.file).parent_path().parent_path()},
                     [chosen = std::move(chosen)](const std::vector<fs::path>& base) { chosen(base.front()); });
    };
    const auto applyToBase = [this, chooseBase](ModelTab& tab) {
        chooseBase(tab, [this, adapter = tab.path()](const fs::path& base) {
            if (auto* opened = qobject_cast<ModelTab*>(m_window.open(base)))
                offerAdapter(*opened, adapter);
        });
    };
    const auto compareWithBase = [this, chooseBase](ModelTab& tab) {
        chooseBase(tab, [this, adapter = tab.source()](const fs::path& base) { m_window.compare({base}, adapter); });
    };
    addEdit(menu, "merge");
    addEdit(menu, "apply_adapter");
    addForModel(menu, "extractAdapter", tr("&Extract an Adapter…"), extract, isWhole)
        .withKeywords(tr("LoRA PEFT fine-tune rank"));
    menu.addSeparator();
    addForModel(menu, "applyToBase", tr("Apply to Its &Base…"), applyToBase, isLone).withKeywords(tr("adapter LoRA"));
    addForModel(menu, "compareWithBase", tr("&Compare with Its Base…"), compareWithBase, isLone)
        .withKeywords(tr("adapter LoRA delta"));
}

void Menus::fillViewMenu(QMenu& menu) {
    for (const PageKind& kind : pageKinds()) {
        const auto show = [&kind](ModelTab& tab) {
            if (QWidget* page = tab.workspace()->showPage(kind.id); page && kind.has(PageKind::TakesFocus))
                page->setFocus();
        };
        const auto applies = [&kind](const Document& document) {
            return kind.stateFor(document) == PageKind::State::Enabled;
        };
        addForModel(menu, kind.id, kind.menuText, show, applies).withKeys(kind.keys).withKeywords(kind.keywords);
    }
    const auto run = [](ModelTab& tab) { tab.workspace()->showPage<RunPage>("runPage")->run(); };
    const auto hasGraph = [](const Document& document) { return document.runnable() != nullptr; };
    addForModel(menu, "runModel", tr("Run the &Model"), run, hasGraph).withKeys(tr("Ctrl+Return"));
    menu.addSeparator();

    const auto addPaneStep = [&](const char* id, const QString& text, const QString& keys, int step) {
        m_commands.add(menu, id, text, [this, step] { m_window.currentTab()->stepFocus(step); })
            .withKeys(keys)
            .withKeywords(tr("focus"))
            .enabledIf([this] { return m_window.currentTab() != nullptr; });
    };
    const auto addTabStep = [&](const char* id, const QString& text, const QString& keys, int step) {
        const auto go = [&bar = m_tabBar, step] {
            bar.setCurrentIndex((bar.currentIndex() + step + bar.count()) % bar.count());
        };
        m_commands.add(menu, id, text, go).withKeys(keys).enabledIf([this] { return m_tabBar.count() > 1; });
    };
    addPaneStep("nextPane", tr("Next Pan&e"), tr("F6"), 1);
    addPaneStep("previousPane", tr("Previ&ous Pane"), tr("Shift+F6"), -1);
    addTabStep("nextTab", tr("&Next Tab"), tr("Ctrl+PgDown"), 1);
    addTabStep("previousTab", tr("&Previous Tab"), tr("Ctrl+PgUp"), -1);
    menu.addSeparator();

    addPaneToggle(menu, "showTree", tr("Module &Tree"), &Panes::showsTree).withKeys(tr("F9")).withIcon("panel-left");
    addPaneToggle(menu, "showInspector", tr("&Inspector"), &Panes::showsInspector)
        .withKeys(tr("Shift+F9"))
        .withIcon("panel-right");
    m_commands.add(menu, "resetLayout", tr("&Reset the Layout"), [this] { m_window.resetLayout(); });
    menu.addSeparator();

    QMenu& themes = *menu.addMenu(icon("theme"), tr("T&heme"));
    const auto addTheme = [&](const char* id, const QString& text, Theme theme) {
        m_commands.add(themes, id, text, [this, theme] { m_window.setTheme(theme); }).checkedIf([this, theme] {
            return m_window.settings().theme == theme;
        });
    };
    addTheme("themeSystem", tr("Follow the &System"), Theme::System);
    addTheme("themeLight", tr("&Light"), Theme::Light);
    addTheme("themeDark", tr("&Dark"), Theme::Dark);
}

void Menus::fillTreeMenu(QMenu& menu) {
    const auto hasSelection = [](const Document& document) { return !document.selection().path.empty(); };
    const auto hasTensor = [](const Document& document) { return document.selectedTensor() != nullptr; };
    const auto copyPath = [](ModelTab& tab) {
        QApplication::clipboard()->setText(toQString(tab.document()->selection().path));
    };
    const auto exportAs = [](const char* extension) {
        return [extension](ModelTab& tab) { tab.file().exporter().exportSelectedTensor(extension); };
    };
    const auto filter = [this](ModelTab& tab) {
        Panes panes = m_window.settings().panes;
        panes.showsTree = true;
        m_window.setPanes(panes);
        tab.workspace()->tree().focusFilter();
    };
    addForModel(menu, "copyPath", tr("&Copy Path"), copyPath, hasSelection)
        .withKeys(tr("Ctrl+Shift+C"))
        .withIcon("copy");
    addForModel(menu, "exportNpy", tr("Export Tensor as &NumPy…"), exportAs("npy"), hasTensor).withIcon("export");
    addForModel(menu, "exportCsv", tr("Export Tensor as CS&V…"), exportAs("csv"), hasTensor);
    menu.addSeparator();
    addForModel(menu, "filter", tr("&Filter"), filter).withKeys(QKeySequence::Find).withIcon("search");
    addForModel(menu, "expandAll", tr("E&xpand All"), [](ModelTab& tab) { tab.workspace()->tree().expandAll(); });
    addForModel(menu, "collapseAll", tr("Co&llapse All"), [](ModelTab& tab) { tab.workspace()->tree().collapseAll(); });
    addPaneToggle(menu, "showStateless", tr("Show &Stateless Fields"), &Panes::showsStateless);
    m_treeMenu = &menu;
}

void Menus::fillForwardMenu(QMenu& menu) {
    const auto addOnPage = [&](const char* id, const QString& text, void (ForwardPage::*act)()) {
        const auto run = [act](ModelTab& tab) { (tab.workspace()->showPage<ForwardPage>("forwardPage")->*act)(); };
        addForModel(menu, id, text, run, [](const Document& document) {
            return document.forward().isOffered();
        }).withKeywords(tr("run a checkpoint graph weights"));
    };
    const auto hasSketch = [](const Document& document) { return document.forward().sketch().has_value(); };
    const auto hasRuns = [](const Document& document) { return !document.forward().keptRuns().empty(); };
    const auto saveAs = [](ModelTab& tab) { tab.file().saver().saveSketchAs(); };
    const auto forgetRuns = [](ModelTab& tab) { tab.document()->forward().setKeptRuns({}); };
    menu.addAction(m_commands["forwardPage"]);
    addOnPage("chooseSource", tr("Choose the Rust &Source…"), &ForwardPage::chooseSource);
    addOnPage("draftSketch", tr("&Draft a Sketch"), &ForwardPage::draftSketch);
    addOnPage("openSketch", tr("&Open a Sketch…"), &ForwardPage::chooseSketch);
    addForModel(menu, "saveSketchAs", tr("Save the Sketch &As…"), saveAs, hasSketch);
    addOnPage("bindGraph", tr("&Bind to a Graph…"), &ForwardPage::chooseGraph);
    addForModel(menu, "forgetKeptRuns", tr("Forget the &Kept Runs"), forgetRuns, hasRuns)
        .withKeywords(tr("self-test example package"));
}

void Menus::fillHelpMenu(QMenu& menu) {
    m_commands.add(menu, "manual", tr("&Manual"), [this] { m_window.showManual(); })
        .withKeys(tr("F1"))
        .withIcon("info")
        .withKeywords(tr("help documentation keys"));
    const auto search = [this] {
        auto* palette = new CommandPalette(m_window);
        connect(palette, &CommandPalette::addressChosen, &m_window, &MainWindow::open);
        palette->show();
    };
    m_commands.add(menu, "commands", tr("Search &Commands…"), search).withKeys(tr("Ctrl+K")).withIcon("search");
    menu.addSeparator();
    const QString desktopWords = tr("register desktop launcher file types double-click");
    m_commands.add(menu, "register", tr("A&dd to the Applications Menu"), [this] { setRegistered(true, m_window); })
        .withKeywords(desktopWords);
    m_commands
        .add(menu, "unregister", tr("&Remove from the Applications Menu"), [this] { setRegistered(false, m_window); })
        .withKeywords(desktopWords);
    menu.addSeparator();
    m_commands.add(menu, "about", tr("&About Emberscope"), [this] {
        QMessageBox::about(&m_window, tr("About Emberscope"),
                           tr("<h3>Emberscope %1</h3><p>An explorer, editor and runner for models.</p>"
                              "<p>Free software under the GNU GPL, version 3 or later.<br>"
                              "It uses Qt and QCustomPlot.</p>")
                               .arg(QApplication::applicationVersion()));
    });
}

void Menus::makeToolBar() {
    QToolBar& bar = *m_window.addToolBar(tr("Toolbar"));
    bar.setObjectName("toolbar");
    bar.setMovable(false);
    bar.setIconSize(QSize(space(9), space(9)) / 2);
    bar.addAction(m_commands["open"]);
    bar.addSeparator();
    // The tabs take all the room that the buttons leave, and scroll when that is too little.
    m_tabBar.setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    auto* tabRoom = new QWidget;
    tabRoom->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
    tabRoom->setMinimumHeight(space(8));
    makeColumn(tabRoom, 0, 0)->addWidget(&m_tabBar);
    bar.addWidget(tabRoom);
    for (const char* id : {"compare", "checkAgainst", "export"}) {
        bar.addAction(m_commands[id]);
        qobject_cast<QToolButton*>(bar.widgetForAction(m_commands[id]))
            ->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    }
    bar.addSeparator();
    bar.addActions({m_commands["commands"], m_commands["showTree"], m_commands["showInspector"]});
}

void Menus::showRecent(const QStringList& paths) {
    QAction* clear = m_commands["clearRecent"];
    for (QAction* action : m_recentMenu->actions()) {
        if (action != clear) {
            m_recentMenu->removeAction(action);
            action->deleteLater();  // it may be the one that is being triggered
        }
    }
    for (const QString& path : paths) {
        const fs::path file = toPath(path);
        const QString name = isOnHub(file) ? displayText(file.string())
                                           : fileNameOf(file.parent_path()) + QDir::separator() + fileNameOf(file);
        auto* action = new QAction(withoutMnemonics(name), m_recentMenu);
        connect(action, &QAction::triggered, this, [this, file] { m_window.open(file); });
        m_recentMenu->insertAction(clear, action);
    }
    m_recentMenu->insertSeparator(clear);
    m_recentMenu->setEnabled(!paths.empty());
}

void Menus::showTreeMenu(const QPoint& globalPosition) {
    auto* menu = new QMenu(&m_window);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    if (m_window.currentModel()->document()->selectedTensor())
        menu->addAction(m_commands["viewer"]);
    menu->addActions(m_selectionEdits);
    menu->addSeparator();
    menu->addActions(m_treeMenu->actions());
    menu->popup(globalPosition);
}

void Menus::showTabMenu(const QPoint& position) {
    Tab* tab = m_window.tabAt(m_tabBar.tabAt(position));
    if (!tab)
        return;
    auto* menu = new QMenu(&m_window);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    auto* other = qobject_cast<ModelTab*>(tab);
    if (ModelTab* current = m_window.currentModel(); other && current && other != current)
        menu->addAction(icon("compare"), tr("Compare with %1").arg(withoutMnemonics(current->title())), this,
                        [this, a = current->source(), b = other->source()] { m_window.compare(a, b); });
    if (!tab->path().empty())
        menu->addAction(icon("copy"), tr("Copy the File's Path"), this,
                        [path = fromPath(tab->path())] { QApplication::clipboard()->setText(path); });
    menu->addAction(icon("close"), tr("Close"), this, [this, tab] { m_window.closeTab(tab); });
    menu->popup(m_tabBar.mapToGlobal(position));
}

}  // namespace ember::ui
