#pragma once

#include "core/api/running/finished_run.h"
#include "ui/run/run_view.h"

class QComboBox;

namespace ember::ui {

class ElidedLabel;
class GraphPanel;
class ValueViewer;

/// The graph, coloured by what happened in the run, beside the value that its selected node gave.
class ActivationsView : public RunView {
    Q_OBJECT
public:
    ActivationsView();

    void showNode(std::size_t node);

private:
    enum class Colouring { Family, Time, Range, FirstNan };

    void present() override;
    void colour();
    void colourBy(const std::vector<api::ActivationSummary>& survey);
    void followSelection();
    void showValue();

    GraphPtr m_drawn;
    std::optional<std::size_t> m_wanted;  ///< To select, once the graph is drawn.
    bool m_isDrawn = false;
    JobRunner m_colouring;
    QComboBox* m_colourBy;
    ElidedLabel* m_verdict;
    QComboBox* m_value;
    GraphPanel* m_graph;
    ValueViewer* m_viewer;
};

}  // namespace ember::ui
