#pragma once

#include <QWidget>

#include <filesystem>

namespace ember::ui {

class MainWindow;

enum class DropZone { Open, Compare, Bind };

/// Covers the window during a drag, shows what a drop will do, and opens, compares or binds the dropped files.
class DropZones : public QWidget {
    Q_OBJECT
public:
    explicit DropZones(MainWindow& window);

    /// Empty for a zone that is not offered.
    QRect areaOf(DropZone zone) const;

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    struct Zone {
        DropZone kind;
        const char* symbol;
        QString title;
        QString detail;
    };

    void offer(const std::vector<std::filesystem::path>& files);
    void drop(const std::vector<std::filesystem::path>& files, DropZone zone);
    DropZone zoneAt(const QPoint& position) const;
    void paintZone(QPainter& painter, const Zone& zone) const;

    MainWindow& m_window;
    std::vector<Zone> m_zones;
    DropZone m_hovered = DropZone::Open;
};

}  // namespace ember::ui
