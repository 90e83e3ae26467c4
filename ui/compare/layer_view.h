#pragma once

#include "core/api/diffing/comparison.h"

#include <QWidget>

class QTableView;

namespace ember::ui {

class SpectrumView;
using ComparisonPtr = std::shared_ptr<const api::WeightComparison>;

/// Change as a grid of layer by kind, beside the spectrum of the selected cell's tensor.
class LayerView : public QWidget {
public:
    /// `open` is called with a row of the diff, for a cell that is activated.
    explicit LayerView(std::function<void(std::size_t row)> open, QWidget* parent = nullptr);

    /// Selects the cell that changed most. Null clears the view.
    void setComparison(const ComparisonPtr& comparison);

private:
    class Cells;

    Cells* m_cells;
    QTableView* m_table;
    SpectrumView* m_spectrum;
};

}  // namespace ember::ui
