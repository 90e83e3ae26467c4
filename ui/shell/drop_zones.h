#pragma once

#include <QWidget>

namespace ember::ui {

enum class DropZone { Open, Compare, Bind };

/// Covers the window during a drag, and shows what a drop will do. The window handles the drag itself.
class DropZones : public QWidget {
    Q_OBJECT
public:
    explicit DropZones(QWidget* window);

    /// Each text says what a drop in its zone will do. A zone with none is not offered.
    void offer(const QString& opening, const QString& comparison = {}, const QString& binding = {});
    void hover(const QPoint& position);
    DropZone zoneAt(const QPoint& position) const;
    /// Empty for a zone that is not offered.
    QRect areaOf(DropZone zone) const;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    struct Zone {
        DropZone kind;
        const char* symbol;
        QString title;
        QString detail;
    };

    void paintZone(QPainter& painter, const Zone& zone) const;

    std::vector<Zone> m_zones;
    DropZone m_hovered = DropZone::Open;
};

}  // namespace ember::ui
