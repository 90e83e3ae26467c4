#pragma once

#include "ui/common/job.h"
#include "ui/compare/layer_view.h"

class QBoxLayout;

namespace ember::api {
struct TokenChanges;
}

namespace ember::ui {

/// The rows of the embedding and the head that moved furthest, by their tokens. They are read when first in sight.
class TokenChangesView : public QWidget {
public:
    explicit TokenChangesView(QWidget* parent = nullptr);
    ~TokenChangesView() override;

    /// Null clears the view.
    void setComparison(ComparisonPtr comparison);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void load();
    void addTable(api::TokenChanges changes);
    void clear();

    ComparisonPtr m_comparison;
    bool m_isStale = false;
    JobRunner m_job;
    QBoxLayout* m_row;
};

}  // namespace ember::ui
