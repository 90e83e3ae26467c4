#pragma once

#include "ui/tabs/tab.h"

namespace ember::ui {

class RunsPage;

/// Several training runs side by side.
class RunsTab : public Tab {
    Q_OBJECT
public:
    explicit RunsTab(const std::vector<std::filesystem::path>& folders);

    QString title() const override;
    const char* iconName() const override { return "timeline"; }
    void reload() override;

    std::vector<std::filesystem::path> folders() const;
    void add(const std::vector<std::filesystem::path>& folders);

private:
    RunsPage* m_page;
};

}  // namespace ember::ui
