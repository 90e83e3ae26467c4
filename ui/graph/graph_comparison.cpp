#include "ui/graph/graph_comparison.h"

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
        [a, b, diff](const SymbolSizes& sizes, Progress& progress) {
            return diagram::outlineOfChanges(*a->graph, *b->graph, diff->nodes.value(), sizes, progress);
        },
        b->origin.file);
}

}  // namespace ember::ui
