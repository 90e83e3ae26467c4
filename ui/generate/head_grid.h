#pragma once

#include "ui/generate/look.h"

#include <QWidget>

namespace ember::ui {

/// A cell for each head, coloured by its strongest weight, with a column for each layer. A click or the arrows choose.
class HeadGrid : public QWidget {
    Q_OBJECT
public:
    HeadGrid();

    /// Without a look, the cells stay where they are and lose their colours.
    void setLook(LookPtr look);
    void setAblations(const sketch::Ablations& ablations);
    /// Nothing until there has been a look at a model with attention.
    const std::optional<Head>& chosen() const { return m_chosen; }
    void choose(const Head& head);
    QRectF cellOf(std::size_t layer, std::size_t head) const;

    QSize sizeHint() const override;

signals:
    void choiceChanged();

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    bool event(QEvent* event) override;

private:
    QRectF plotArea() const;
    std::optional<Head> headAt(const QPointF& point) const;
    QString describe(const Head& head) const;
    void paintAxes(QPainter& painter) const;

    LookPtr m_look;
    sketch::Ablations m_ablations;
    std::size_t m_layers = 0;
    std::size_t m_heads = 0;
    std::optional<Head> m_chosen;
};

}  // namespace ember::ui
