#pragma once

#include "core/api/running/comparison.h"
#include "ui/run/run_view.h"

#include <filesystem>

class QLabel;
class QPushButton;

namespace ember::ui {

class Plot;
class RowTable;

/// The run beside one in another precision, one of another model, or saved activations.
class DivergenceView : public RunView {
    Q_OBJECT
public:
    DivergenceView();

private:
    void present() override;
    void chooseOther();
    void compareWith(const std::filesystem::path& file);
    void showComparison(const api::ComparisonRequest& request);
    void showValue(std::size_t index);

    /// An empty path stands for the other precision.
    std::optional<std::filesystem::path> m_other;
    std::shared_ptr<const api::ComparedRuns> m_comparison;
    QLabel* m_verdict;
    QLabel* m_rule = nullptr;
    QPushButton* m_otherPrecision;
    QPushButton* m_jump;
    Plot* m_plot;
    RowTable* m_table;
};

}  // namespace ember::ui
