#include "core/formats/carton/package.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/export/folder_dialog.h"
#include "ui/run/run_page.h"
#include "ui/shell/command_palette.h"
#include "ui/shell/folder_tab.h"
#include "ui/shell/main_window.h"
#include "ui/shell/manual_tab.h"
#include "ui/shell/model_tab.h"
#include "ui/shell/welcome_page.h"
#include "ui/shell/workspace.h"
#include "ui/tree/module_tree.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QMenuBar>
#include <QMessageBox>
#include <QTabBar>
#include <QToolBar>
#include <QToolButton>

namespace ember::ui {

namespace fs = std::filesystem;

void MainWindow::makeMenus() {
    fillFileMenu(*menuBar()->addMenu(tr("&File")));
    fillEditMenu(*menuBar()->addMenu(tr("&Edit")));
    fillViewMenu(*menuBar()->addMenu(tr("&View")));
    fillTreeMenu(*menuBar()->addMenu(tr("&Tree")));
    fillForwardMenu(*menuBar()->addMenu(tr("Forward &Pass")));
    fillHelpMenu(*menuBar()->addMenu(tr("&Help")));
}

void MainWindow::fillFileMenu(QMenu& menu) {
    const auto hasTab = [this] { return currentTab() != nullptr; };
    const auto hasModel = [this] { return currentModel() != nullptr; };
    const PathHandler openIt = [this](const fs::path& path) { open(path); };

    m_commands.add(menu, {"open", tr("&Open…"), QKeySequence::Open, "open",
                          [this, openIt] { chooseModel(this, tr("Open"), nearby(), openIt, true); }});
    m_commands.add(
        menu, {"openFolder",
               tr("Open &Folder…"),
               tr("Ctrl+Shift+O"),
               "folder",
               [this, openIt] { chooseFolder(this, tr("Open a folder of checkpoints or shards"), nearby(), openIt); },
               {},
               {},
               tr("training run timeline epochs loss NaN shards")});
    m_commands.add(menu, {.id = "openSample", .text = tr("Open a Sa&mple"), .run = [this] { openSample(); }});
    m_recentMenu = menu.addMenu(tr("Open &Recent"));
    m_commands.add(*m_recentMenu, {.id = "clearRecent", .text = tr("Clear the List"), .run = [this] {
                                       m_settings.recent.clear();
                                       showRecent();
                                       saveSettings();
                                   }});
    m_commands.add(menu, {"reload", tr("Re&load"), tr("F5"), "reload", [this] { currentTab()->reload(); }, hasTab});
    m_commands.add(menu, {"template",
                          tr("Choose a &Template…"),
                          {},
                          nullptr,
                          [this] { currentModel()->askForTemplate(); },
                          [this] { return currentModel() && currentModel()->takesTemplate(); }});
    menu.addSeparator();

    m_commands
        .add(menu, {.id = "compare",
                    .text = tr("Com&pare With…"),
                    .keys = tr("Ctrl+D"),
                    .icon = "compare",
                    .run = [this] { chooseComparison(); },
                    .keywords = tr("diff two")})
        ->setIconText(tr("Compare"));
    m_commands
        .add(menu, {"checkAgainst",
                    tr("Check &Against…"),
                    tr("Ctrl+L"),
                    "check",
                    [this] { currentModel()->checkAgainst(); },
                    hasModel,
                    {},
                    tr("why load fails")})
        ->setIconText(tr("Check"));
    m_commands.add(menu, {"save", tr("&Save"), QKeySequence::Save, nullptr, [this] { currentModel()->save(); },
                          [this] { return currentModel() && currentModel()->isModified(); }});
    m_commands
        .add(menu, {"export",
                    tr("&Export…"),
                    tr("Ctrl+E"),
                    "export",
                    [this] { currentModel() ? currentModel()->showExport() : convertFolder(); },
                    [this] { return currentModel() || qobject_cast<FolderTab*>(currentTab()); },
                    {},
                    tr("save as convert precision burnpack safetensors")})
        ->setIconText(tr("Export"));
    m_commands.add(menu, {"pack",
                          tr("Pac&k as Carton…"),
                          {},
                          nullptr,
                          [this] { currentModel()->showExport({.format = "carton"}); },
                          hasModel,
                          {},
                          tr("package self-test")});
    m_commands.add(menu, {.id = "convertFolder",
                          .text = tr("Con&vert Folder…"),
                          .run = [this] { convertFolder(); },
                          .keywords = tr("migrate old checkpoints burnpack batch")});
    menu.addSeparator();

    m_commands.add(menu,
                   {"closeTab", tr("&Close Tab"), tr("Ctrl+W"), "close", [this] { closeTab(currentTab()); }, hasTab});
    m_commands.add(menu, {.id = "quit", .text = tr("&Quit"), .keys = tr("Ctrl+Q"), .run = [this] { close(); }});
}

void MainWindow::chooseComparison() {
    const auto chooseOther = [this](const ModelSource& first) {
        chooseModel(this, tr("Compare %1 with").arg(fileNameOf(first.path)), first.path,
                    [this, first](const fs::path& other) { compare(first, {other}); });
    };
    if (currentModel())
        chooseOther(currentModel()->source());
    else
        chooseModel(this, tr("Choose the first model to compare"), nearby(),
                    [chooseOther](const fs::path& first) { chooseOther({first}); });
}

void MainWindow::convertFolder() {
    const PathHandler show = [this](const fs::path& folder) { (new FolderDialog(folder, this))->open(); };
    if (const auto* tab = qobject_cast<FolderTab*>(currentTab()))
        show(tab->path());
    else
        chooseFolder(this, tr("Choose the folder to convert"), nearby(), show);
}

void MainWindow::showManual() {
    for (Tab* tab : tabs()) {
        if (qobject_cast<ManualTab*>(tab))
            return m_tabBar->setCurrentIndex(indexOf(tab));
    }
    addTab(new ManualTab);
}

void MainWindow::fillViewMenu(QMenu& menu) {
    const auto hasModel = [this] { return currentModel() != nullptr; };
    const auto hasTabs = [this] { return m_tabBar->count() > 1; };

    m_commands.add(menu, {"summary", tr("&Summary"), tr("Ctrl+1"), nullptr,
                          [this] { currentWorkspace()->showSummary(); }, hasModel});
    m_commands.add(menu, {"viewer", tr("Tensor &Viewer"), tr("Ctrl+2"), nullptr,
                          [this] { currentWorkspace()->showViewer(); }, hasModel});
    const auto hasGraph = [this] { return currentModel() && currentModel()->document()->runnable(); };
    m_commands.add(
        menu, {"graph", tr("&Graph"), tr("Ctrl+3"), nullptr, [this] { currentWorkspace()->showGraph(); }, hasGraph});
    m_commands.add(
        menu, {"runPage", tr("R&un Page"), tr("Ctrl+4"), nullptr, [this] { currentWorkspace()->showRun(); }, hasGraph});
    m_commands.add(menu, {"runModel", tr("Run the &Model"), tr("Ctrl+Return"), nullptr,
                          [this] { currentWorkspace()->showRun().run(); }, hasGraph});
    m_commands.add(menu,
                   {"manifest",
                    tr("M&anifest"),
                    tr("Ctrl+5"),
                    nullptr,
                    [this] { currentWorkspace()->showManifest(); },
                    [this] { return currentModel() && carton::packageOf(*currentModel()->document()->snapshot()); },
                    {},
                    tr("package self-tests examples")});
    m_commands.add(menu, {"codePage",
                          tr("Burn &Code"),
                          tr("Ctrl+7"),
                          nullptr,
                          [this] { currentWorkspace()->showCode(); },
                          hasGraph,
                          {},
                          tr("generate rust crate")});
    menu.addSeparator();

    for (const auto& [id, text, keys, step] : {std::tuple("nextPane", tr("Next Pan&e"), "F6", 1),
                                               std::tuple("previousPane", tr("Previ&ous Pane"), "Shift+F6", -1)})
        m_commands.add(menu, {id,
                              text,
                              tr(keys),
                              nullptr,
                              [this, by = step] { currentTab()->stepFocus(by); },
                              [this] { return currentTab() != nullptr; },
                              {},
                              tr("focus")});
    m_commands.add(menu, {"nextTab", tr("&Next Tab"), tr("Ctrl+PgDown"), nullptr, [this] { stepTab(1); }, hasTabs});
    m_commands.add(menu,
                   {"previousTab", tr("&Previous Tab"), tr("Ctrl+PgUp"), nullptr, [this] { stepTab(-1); }, hasTabs});
    menu.addSeparator();

    m_commands.add(menu, paneToggle({"showTree", tr("Module &Tree"), tr("F9"), "panel-left"}, &Panes::showsTree));
    m_commands.add(
        menu, paneToggle({"showInspector", tr("&Inspector"), tr("Shift+F9"), "panel-right"}, &Panes::showsInspector));
    m_commands.add(menu, {.id = "resetLayout", .text = tr("&Reset the Layout"), .run = [this] {
                              m_settings.panes = {};
                              m_settings.dividers.clear();
                              arrangePanes();
                          }});
    menu.addSeparator();

    QMenu& themes = *menu.addMenu(icon("theme"), tr("T&heme"));
    const auto addTheme = [&](const char* id, const QString& text, Theme theme) {
        const auto choose = [this, theme] {
            m_settings.theme = theme;
            applyTheme(theme);
            saveSettings();
        };
        m_commands.add(themes, {.id = id, .text = text, .run = choose, .isChecked = [this, theme] {
                                    return m_settings.theme == theme;
                                }});
    };
    addTheme("themeSystem", tr("Follow the &System"), Theme::System);
    addTheme("themeLight", tr("&Light"), Theme::Light);
    addTheme("themeDark", tr("&Dark"), Theme::Dark);
}

Command MainWindow::paneToggle(Command command, bool Panes::* flag) {
    command.run = [this, flag] {
        m_settings.panes.*flag = !(m_settings.panes.*flag);
        arrangePanes();
    };
    command.isEnabled = [this] { return currentModel() != nullptr; };
    command.isChecked = [this, flag] { return m_settings.panes.*flag; };
    return command;
}

void MainWindow::fillTreeMenu(QMenu& menu) {
    const auto hasModel = [this] { return currentModel() != nullptr; };
    const auto hasSelection = [this] {
        return currentModel() && !currentModel()->document()->selection().path.empty();
    };
    const auto filter = [this] {
        m_settings.panes.showsTree = true;
        arrangePanes();
        currentWorkspace()->tree().focusFilter();
    };
    const auto copyPath = [this] {
        QApplication::clipboard()->setText(toQString(currentModel()->document()->selection().path));
    };

    m_commands.add(menu, {"copyPath", tr("&Copy Path"), tr("Ctrl+Shift+C"), "copy", copyPath, hasSelection});
    const auto hasTensor = [this] { return currentModel() && currentModel()->document()->selectedTensor(); };
    m_commands.add(menu, {"exportNpy",
                          tr("Export Tensor as &NumPy…"),
                          {},
                          "export",
                          [this] { currentModel()->exportSelectedTensor("npy"); },
                          hasTensor});
    m_commands.add(menu, {"exportCsv",
                          tr("Export Tensor as CS&V…"),
                          {},
                          nullptr,
                          [this] { currentModel()->exportSelectedTensor("csv"); },
                          hasTensor});
    menu.addSeparator();
    m_commands.add(menu, {"filter", tr("&Filter"), QKeySequence::Find, "search", filter, hasModel});
    m_commands.add(
        menu,
        {"expandAll", tr("E&xpand All"), {}, nullptr, [this] { currentWorkspace()->tree().expandAll(); }, hasModel});
    m_commands.add(menu, {"collapseAll",
                          tr("Co&llapse All"),
                          {},
                          nullptr,
                          [this] { currentWorkspace()->tree().collapseAll(); },
                          hasModel});
    m_commands.add(menu, paneToggle({"showStateless", tr("Show &Stateless Fields")}, &Panes::showsStateless));
    m_treeMenu = &menu;
}

void MainWindow::fillHelpMenu(QMenu& menu) {
    m_commands.add(
        menu,
        {"manual", tr("&Manual"), tr("F1"), "info", [this] { showManual(); }, {}, {}, tr("help documentation keys")});
    m_commands.add(menu, {"commands", tr("Search &Commands…"), tr("Ctrl+K"), "search",
                          [this] { (new CommandPalette(*this))->show(); }});
    m_commands.add(menu,
                   {.id = "about", .text = tr("&About Emberscope"), .run = [this] {
                        QMessageBox::about(this, tr("About Emberscope"),
                                           tr("<h3>Emberscope %1</h3><p>An explorer, editor and runner for models.</p>"
                                              "<p>Free software under the GNU GPL, version 3 or later.<br>"
                                              "It uses Qt and QCustomPlot.</p>")
                                               .arg(QApplication::applicationVersion()));
                    }});
}

void MainWindow::makeToolBar() {
    QToolBar& bar = *addToolBar(tr("Toolbar"));
    bar.setObjectName("toolbar");
    bar.setMovable(false);
    bar.setIconSize(QSize(space(9), space(9)) / 2);
    bar.addAction(m_commands["open"]);
    bar.addSeparator();
    // The tabs take all the room that the buttons leave, and scroll when that is too little.
    m_tabBar->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    auto* tabRoom = new QWidget;
    tabRoom->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
    tabRoom->setMinimumHeight(space(8));
    makeColumn(tabRoom, 0, 0)->addWidget(m_tabBar);
    bar.addWidget(tabRoom);
    for (const char* id : {"compare", "checkAgainst", "export"}) {
        bar.addAction(m_commands[id]);
        qobject_cast<QToolButton*>(bar.widgetForAction(m_commands[id]))
            ->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    }
    bar.addSeparator();
    bar.addActions({m_commands["commands"], m_commands["showTree"], m_commands["showInspector"]});
}

void MainWindow::showRecent() {
    QAction* clear = m_commands["clearRecent"];
    for (QAction* action : m_recentMenu->actions()) {
        if (action != clear) {
            m_recentMenu->removeAction(action);
            action->deleteLater();  // it may be the one that is being triggered
        }
    }
    for (const QString& path : std::as_const(m_settings.recent)) {
        const fs::path file = toPath(path);
        auto* action =
            new QAction(withoutMnemonics(fileNameOf(file.parent_path()) + '/' + fileNameOf(file)), m_recentMenu);
        connect(action, &QAction::triggered, this, [this, file] { open(file); });
        m_recentMenu->insertAction(clear, action);
    }
    m_recentMenu->insertSeparator(clear);
    m_recentMenu->setEnabled(!m_settings.recent.empty());
    m_welcome->setRecent(m_settings.recent);
}

void MainWindow::showTreeMenu(const QPoint& globalPosition) {
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    if (currentModel()->document()->selectedTensor())
        menu->addAction(m_commands["viewer"]);
    menu->addActions(m_selectionEdits);
    menu->addSeparator();
    menu->addActions(m_treeMenu->actions());
    menu->popup(globalPosition);
}

void MainWindow::showTabMenu(const QPoint& position) {
    Tab* tab = tabAt(m_tabBar->tabAt(position));
    if (!tab)
        return;
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    auto* other = qobject_cast<ModelTab*>(tab);
    if (ModelTab* current = currentModel(); other && current && other != current)
        menu->addAction(icon("compare"), tr("Compare with %1").arg(withoutMnemonics(current->title())), this,
                        [this, a = current->source(), b = other->source()] { compare(a, b); });
    if (!tab->path().empty())
        menu->addAction(icon("copy"), tr("Copy the File's Path"), this,
                        [path = fromPath(tab->path())] { QApplication::clipboard()->setText(path); });
    menu->addAction(icon("close"), tr("Close"), this, [this, tab] { closeTab(tab); });
    menu->popup(m_tabBar->mapToGlobal(position));
}

}  // namespace ember::ui
