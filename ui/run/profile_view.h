#pragma once

#include "ui/run/run_view.h"

namespace ember::ui {

class ElidedLabel;
class RowTable;

/// For a job. Short runs are repeated, so that their times hold still.
std::vector<runtime::StepProfile> profileOf(const FinishedRun& run, Progress& progress);

/// The steps of a run, the slowest first, with the implementation behind each.
class ProfileView : public RunView {
    Q_OBJECT
public:
    ProfileView();

private:
    void present() override;

    std::shared_ptr<const std::vector<runtime::StepProfile>> m_steps;
    ElidedLabel* m_total;
    RowTable* m_table;
};

}  // namespace ember::ui
