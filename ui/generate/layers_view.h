#pragma once

#include "ui/generate/look.h"

#include <QWidget>

class QLabel;
class QPushButton;
class QTreeWidget;

namespace ember::ui {

/// The logit lens and the size of the residual stream, a row for each layer.
class LayersView : public QWidget {
    Q_OBJECT
public:
    LayersView();

    /// Without a look the rows stay, emptied, so that a layer can be dropped and restored in quick succession.
    void setLook(LookPtr look);
    void setAblations(const sketch::Ablations& ablations);

signals:
    void ablationsWanted(const ember::sketch::Ablations& ablations);

private:
    /// Nothing for the embedding.
    std::optional<std::int64_t> currentLayer() const;
    void showStages();
    void showCurrent();

    LookPtr m_look;
    sketch::Ablations m_ablations;
    QTreeWidget* m_table;
    QLabel* m_likeliest;
    QPushButton* m_drop;
};

}  // namespace ember::ui
