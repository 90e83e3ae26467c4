#pragma once

#include "ui/common/job.h"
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
    void offerList(std::size_t checkpoints);

    std::filesystem::path m_folder;
    RunWatcher* m_watcher;
    JobRunner m_listing;
    bool m_showsRun = false;
    bool m_showsList = false;  ///< The user chose it over the run.
};

}  // namespace ember::ui
