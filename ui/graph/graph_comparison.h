#pragma once

#include "core/analysis/diff/diff.h"

#include <QSplitter>

namespace ember::ui {

class GraphPanel;

/// Two graphs in one picture, with what was added, removed and changed marked.
class GraphComparison : public QSplitter {
public:
    explicit GraphComparison(QWidget* parent = nullptr);

    /// Both models have a graph, and `diff` is theirs.
    void setDiff(const Snapshot& a, const Snapshot& b, const std::shared_ptr<const ModelDiff>& diff);

private:
    GraphPanel* m_panel;
};

}  // namespace ember::ui
