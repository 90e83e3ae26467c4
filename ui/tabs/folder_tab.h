#pragma once

#include "ui/tabs/tab.h"

namespace ember::ui {

class RunWatcher;

/// A training run, or else a list of the models that the folder holds.
class FolderTab : public Tab {
    Q_OBJECT
public:
    explicit FolderTab(std::filesystem::path folder);

    QString title() const override;
    std::filesystem::path path() const override { return m_folder; }
    const char* iconName() const override { return "timeline"; }
    void reload() override;
    bool showsRun() const { return m_showsRun; }

private:
    void follow();
    void listModels(const Error& whyNoRun);

    std::filesystem::path m_folder;
    RunWatcher* m_watcher;
    bool m_showsRun = false;
};

}  // namespace ember::ui
