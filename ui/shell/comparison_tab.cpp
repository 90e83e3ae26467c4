#include "ui/shell/comparison_tab.h"

#include "ui/common/banner.h"
#include "ui/common/text.h"
#include "ui/compare/compare_page.h"
#include "ui/timeline/timeline_page.h"

namespace ember::ui {

ComparisonTab::ComparisonTab(ModelSource a, ModelSource b)
    : m_a{a.path, nullptr, a.options}, m_b{b.path, nullptr, b.options} {
    load(std::move(a), std::move(b));
}

QString ComparisonTab::title() const {
    const bool namesDiffer = fileNameOf(m_a.path) != fileNameOf(m_b.path);
    const auto nameOf = [namesDiffer](const std::filesystem::path& path) {
        return namesDiffer ? fileNameOf(path) : fileNameOf(path.parent_path()) + '/' + fileNameOf(path);
    };
    return tr("%1 → %2").arg(nameOf(m_a.path), nameOf(m_b.path));
}

void ComparisonTab::reload() {
    load(m_a, m_b);
}

void ComparisonTab::load(ModelSource a, ModelSource b) {
    banner().hide();
    loading().start([a = std::move(a),
                     b = std::move(b)](Progress& progress) { return std::array{a.load(progress), b.load(progress)}; },
                    [this](const Result<std::array<Snapshot, 2>>& models) {
                        if (!models) {
                            showLoadError(models.error(), m_a.path);
                            return;
                        }
                        auto* page = new ComparePage(models->front(), models->back(), this);
                        connect(page, &ComparePage::titleChanged, this, [this] {
                            std::swap(m_a, m_b);
                            emit changed();
                        });
                        setPage(page);
                    });
}

TimelineTab::TimelineTab(std::filesystem::path folder) : m_folder(std::move(folder)) {
    reload();
}

QString TimelineTab::title() const {
    return fileNameOf(m_folder);
}

void TimelineTab::reload() {
    auto* page = new TimelinePage(m_folder, this);
    connect(page, &TimelinePage::openRequested, this, &Tab::openRequested);
    connect(
        page, &TimelinePage::compareRequested, this,
        [this](const std::filesystem::path& a, const std::filesystem::path& b) { emit compareRequested({a}, {b}); });
    setPage(page);
}

}  // namespace ember::ui
