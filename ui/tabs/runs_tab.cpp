#include "ui/tabs/runs_tab.h"

#include "core/analysis/timeline/run_differences.h"
#include "ui/common/text.h"
#include "ui/timeline/runs_page.h"

namespace ember::ui {

namespace fs = std::filesystem;

RunsTab::RunsTab(const std::vector<fs::path>& folders) : m_page(new RunsPage(this)) {
    m_page->add(folders);
    connect(m_page, &RunsPage::runsChanged, this, &Tab::changed);
    connect(m_page, &RunsPage::runRequested, this, [this](const fs::path& folder) { emit runsRequested({folder}); });
    connect(m_page, &RunsPage::compareRequested, this,
            [this](const fs::path& a, const fs::path& b) { emit compareRequested({a}, {b}); });
    setPage(m_page);
}

QString RunsTab::title() const {
    const std::vector<std::string> names = distinctRunNames(folders());
    if (names.size() == 2)
        return tr("%1 and %2").arg(displayText(names[0]), displayText(names[1]));
    return names.size() == 1 ? displayText(names[0])
                             : tr("%1 and %2 more").arg(displayText(names[0]), QString::number(names.size() - 1));
}

void RunsTab::reload() {
    m_page->reload();
}

std::vector<fs::path> RunsTab::folders() const {
    return m_page->folders();
}

void RunsTab::add(const std::vector<fs::path>& folders) {
    m_page->add(folders);
}

}  // namespace ember::ui
