#pragma once

#include <QWidget>

namespace ember::ui {

class EditHistory;

/// The steps that were taken, any of which can be gone back to, and the remarks on the last one.
/// It is hidden until there is a step.
class HistoryPanel : public QWidget {
    Q_OBJECT
public:
    explicit HistoryPanel(EditHistory& history);
    /// Small, as the tree above it matters more.
    QSize sizeHint() const override;

signals:
    void changesRequested();
    void recipeRequested();
};

}  // namespace ember::ui
