#pragma once

#include "ui/shell/commands.h"
#include "ui/shell/settings.h"
#include "ui/shell/tab.h"

#include <QMainWindow>

class QStackedWidget;
class QTabBar;

namespace ember::ui {

class DropZones;
class ModelTab;
class WelcomePage;
class Workspace;

/// The tabs, and the ways to open one. Its commands are in menus.cpp, edit_menu.cpp and forward_menu.cpp.
class MainWindow : public QMainWindow {
    Q_OBJECT
public:
    explicit MainWindow(QString settingsFile = Settings::defaultFile());
    ~MainWindow() override;

    /// A model, a folder of shards or a folder of checkpoints. One that is open already comes to the front.
    Tab* open(const std::filesystem::path& path);
    void compare(const ModelSource& a, const ModelSource& b);
    void openSample();
    /// Opens the files whose edits a crash left unsaved; their tabs offer them.
    void openUnsaved();
    /// Asks first, where edits would be lost.
    void closeTab(Tab* tab);

    /// From left to right.
    std::vector<Tab*> tabs() const;
    /// Each is null where the tab in front is not of that kind, or has not loaded.
    Tab* currentTab() const;
    ModelTab* currentModel() const;
    Workspace* currentWorkspace() const;
    const Commands& commands() const { return m_commands; }

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragMoveEvent(QDragMoveEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    // menus.cpp
    void makeMenus();
    void fillFileMenu(QMenu& menu);
    void fillViewMenu(QMenu& menu);
    void fillTreeMenu(QMenu& menu);
    void fillHelpMenu(QMenu& menu);
    Command paneToggle(Command command, bool Panes::* flag);
    void chooseComparison();
    void convertFolder();
    void showManual();
    void makeToolBar();
    void showRecent();
    void showTreeMenu(const QPoint& globalPosition);
    void showTabMenu(const QPoint& position);

    // edit_menu.cpp
    void fillEditMenu(QMenu& menu);
    QAction* addEdit(QMenu& menu, const char* op, const QKeySequence& keys = {});

    // forward_menu.cpp
    void fillForwardMenu(QMenu& menu);
    /// Gives it to the checkpoint of the same name beside it, or to the one in front. Null where there is neither.
    Tab* openSketch(const std::filesystem::path& file, bool prefersCurrent);
    /// What binding this file and the model in front would do; empty where their kinds do not suggest it.
    QString bindingOffer(const std::filesystem::path& file) const;
    void bind(const std::filesystem::path& file);

    void addTab(Tab* tab);
    void removeTab(Tab* tab);
    std::filesystem::path recoveryFolder() const;
    void adopt(ModelTab& tab);
    /// Those of every splitter that has a name.
    void rememberDividers(const Tab& tab);
    /// The one in front comes first.
    std::vector<ModelSource> openModels() const;
    Tab* tabAt(int index) const;
    int indexOf(const Tab* tab) const;
    void stepTab(int steps);
    void refresh();
    void arrangePanes();
    void addRecent(const std::filesystem::path& path);
    void saveSettings();
    /// Where file dialogs start.
    std::filesystem::path nearby() const;

    QString m_settingsFile;
    Settings m_settings;
    JobRunner m_saving;
    JobRunner m_recovering;
    Commands m_commands;
    QTabBar* m_tabBar = nullptr;
    QStackedWidget* m_pages = nullptr;
    WelcomePage* m_welcome = nullptr;
    DropZones* m_dropZones = nullptr;
    QMenu* m_recentMenu = nullptr;
    QMenu* m_treeMenu = nullptr;
    QList<QAction*> m_selectionEdits;  ///< For the context menu of the tree.
};

}  // namespace ember::ui
