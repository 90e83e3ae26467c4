#pragma once

#include "ui/commands/commands.h"
#include "ui/shell/settings.h"
#include "ui/tabs/tab.h"

#include <QMainWindow>

class QStackedWidget;
class QTabBar;

namespace ember::ui {

class Menus;
class ModelTab;
class WelcomePage;
class Workspace;
struct OpenFile;

/// The tabs, the ways to open one, and the settings that they share.
class MainWindow : public QMainWindow {
    Q_OBJECT
public:
    explicit MainWindow(QString settingsFile = Settings::defaultFile());
    ~MainWindow() override;

    /// A model, a folder of shards or a folder of checkpoints. One that is open already comes to the front.
    Tab* open(const std::filesystem::path& path);
    /// Gives it to the checkpoint of the same name beside it, or to the one in front. Null where there is neither.
    Tab* openSketch(const std::filesystem::path& path, bool prefersCurrent);
    /// Binds the model in front and this file: whichever is the checkpoint, to the other's graph.
    void bind(const std::filesystem::path& file);
    void compare(const api::ModelSource& a, const api::ModelSource& b);
    /// One folder as a training run, even if it holds a finished model too; or several in a comparison.
    void showRuns(const std::vector<std::filesystem::path>& folders);
    /// With the runs in front, if there are any.
    void compareRuns(const std::vector<std::filesystem::path>& folders);
    /// Those of the tab in front.
    std::vector<std::filesystem::path> currentRuns() const;
    void openSample();
    void showManual();
    /// Opens the files whose edits a crash left unsaved; their tabs offer them.
    void openUnsaved();
    /// Asks first, where edits would be lost.
    void closeTab(Tab* tab);

    /// From left to right.
    std::vector<Tab*> tabs() const;
    Tab* tabAt(int index) const;
    /// Each is null where the tab in front is not of that kind, or has not loaded.
    Tab* currentTab() const;
    ModelTab* currentModel() const;
    Workspace* currentWorkspace() const;
    const Commands& commands() const { return m_commands; }
    /// Where file dialogs start.
    std::filesystem::path nearby() const;

    const Settings& settings() const { return m_settings; }
    void setTheme(Theme theme);
    void setPanes(const Panes& panes);
    void resetLayout();
    void clearRecent();

protected:
    void closeEvent(QCloseEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void addTab(Tab* tab);
    void removeTab(Tab* tab);
    std::filesystem::path recoveryFolder() const;
    void adopt(ModelTab& tab);
    /// Those of every splitter that has a name.
    void rememberDividers(const Tab& tab);
    /// The one in front comes first.
    std::vector<api::ModelSource> openModels() const;
    std::vector<OpenFile> filesBesides(const Tab& asking) const;
    int indexOf(const Tab* tab) const;
    void refresh();
    void showRecent();
    void addRecent(const std::filesystem::path& path);
    void saveSettings();

    QString m_settingsFile;
    Settings m_settings;
    JobRunner m_saving;
    JobRunner m_recovering;
    Commands m_commands;
    QTabBar* m_tabBar = nullptr;
    QStackedWidget* m_pages = nullptr;
    WelcomePage* m_welcome = nullptr;
    Menus* m_menus = nullptr;
};

}  // namespace ember::ui
