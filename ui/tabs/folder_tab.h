#pragma once

#include "ui/tabs/tab.h"

namespace ember::ui {

/// A training run, or else a list of the models that the folder holds.
class FolderTab : public Tab {
    Q_OBJECT
public:
    explicit FolderTab(std::filesystem::path folder);

    QString title() const override;
    std::filesystem::path path() const override { return m_folder; }
    const char* iconName() const override { return "timeline"; }
    void reload() final;

private:
    void listModels(const Error& whyNoRun);

    std::filesystem::path m_folder;
};

}  // namespace ember::ui
