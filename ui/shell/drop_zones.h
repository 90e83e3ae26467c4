#pragma once

#include <QWidget>

namespace ember::ui {

enum class DropZone { Open, Compare };

/// Covers the window during a drag, and shows what a drop will do. The window handles the drag itself.
class DropZones : public QWidget {
    Q_OBJECT
public:
    explicit DropZones(QWidget* window);

    /// With no `comparison` to describe, the Open zone is the only one.
    void offer(const QString& comparison);
    void hover(const QPoint& position);
    DropZone zoneAt(const QPoint& position) const;
    /// Empty for a zone that is not offered.
    QRect areaOf(DropZone zone) const;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    void paintZone(QPainter& painter, DropZone zone, const char* symbol, const QString& title,
                   const QString& detail) const;

    QString m_comparison;
    DropZone m_hovered = DropZone::Open;
};

}  // namespace ember::ui
