#include "ui/graph/graph_comparison.h"

#include "core/analysis/graph_changes.h"
#include "ui/common/theme.h"
#include "ui/graph/graph_panel.h"
#include "ui/graph/node_details.h"

namespace ember::ui {

GraphComparison::GraphComparison(QWidget* parent) : QSplitter(parent), m_panel(new GraphPanel) {
    auto* details = new NodeDetails(m_panel->view(), false);
    details->setMinimumWidth(space(72));
    addWidget(m_panel);
    addWidget(details);
    setStretchFactor(0, 1);
    setChildrenCollapsible(false);
    setHandleWidth(1);
}

void GraphComparison::setDiff(const Snapshot& a, const Snapshot& b, const std::shared_ptr<const ModelDiff>& diff) {
    m_panel->setSource(
        [a, b, diff] {
            MergedGraph merged = mergeGraphs(*a->graph, *b->graph, diff->nodes.value());
            return GraphPanel::Drawn{std::make_shared<const Graph>(std::move(merged.graph)), std::move(merged.changes)};
        },
        b->origin.file);
}

}  // namespace ember::ui
