#pragma once

#include "ui/commands/commands.h"

class QTabBar;

namespace ember::ui {

class Document;
class MainWindow;
class ModelTab;
struct Panes;

/// Fills a window's menu bar and toolbar with its commands, and shows its context menus.
class Menus : public QObject {
    Q_OBJECT
public:
    Menus(MainWindow& window, Commands& commands, QTabBar& tabBar);

    void showRecent(const QStringList& paths);
    void showTreeMenu(const QPoint& globalPosition);

private:
    /// A command for the model in front. It is enabled while there is one, to which `applies` agrees.
    Command& addForModel(QMenu& menu, const char* id, const QString& text, std::function<void(ModelTab&)> run,
                         std::function<bool(const Document&)> applies = {});
    Command& addEdit(QMenu& menu, const char* op);
    Command& addPaneToggle(QMenu& menu, const char* id, const QString& text, bool Panes::* flag);
    void fillFileMenu(QMenu& menu);
    void fillEditMenu(QMenu& menu);
    void addQuantizing(QMenu& menu);
    void fillMergeMenu(QMenu& menu);
    void fillViewMenu(QMenu& menu);
    void fillTreeMenu(QMenu& menu);
    void fillForwardMenu(QMenu& menu);
    void fillHelpMenu(QMenu& menu);
    void makeToolBar();
    void showTabMenu(const QPoint& position);
    void chooseComparison();
    void chooseRuns();
    void convertFolder();

    MainWindow& m_window;
    Commands& m_commands;
    QTabBar& m_tabBar;
    QMenu* m_recentMenu = nullptr;
    QMenu* m_treeMenu = nullptr;
    QList<QAction*> m_selectionEdits;  ///< For the context menu of the tree.
};

}  // namespace ember::ui
