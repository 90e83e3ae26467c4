#pragma once

#include "core/diagram/outline.h"
#include "ui/common/widgets.h"

namespace ember::ui {

class GraphView;

/// The inspector of a graph: all about the selected node or block, or else about the whole.
class NodeDetails : public QWidget {
    Q_OBJECT

public:
    /// With `opensWeights`, a weight is a link.
    NodeDetails(GraphView& view, bool opensWeights, QWidget* parent = nullptr);

signals:
    void weightChosen(const std::string& name);

protected:
    void showEvent(QShowEvent* /*event*/) override { refresh(); }

private:
    void refresh();
    void addTitle(const QString& title, const QString& subtitle);
    void addSection(const QString& heading);
    void addProperties(const QString& heading, const char* name, std::vector<PropertyList::Property> properties);
    void addCosts(const diagram::Item& item, std::vector<PropertyList::Property> properties);
    void addValues(const QString& heading, const std::vector<diagram::Index>& values, bool areWritten);
    void describeGraph();
    void describeNode(const diagram::Item& item);
    void describeBlock(diagram::Index index);
    void addLegend();
    const diagram::Outline& outline() const;

    GraphView& m_view;
    bool m_opensWeights;
    QScrollArea* m_area;
    QVBoxLayout* m_column = nullptr;
};

}  // namespace ember::ui
