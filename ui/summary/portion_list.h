#pragma once

#include <QTreeWidget>

#include <span>

namespace ember::ui {

struct Portion;

/// A bar chart in the form of a table, exactly as tall as its rows.
class PortionList : public QTreeWidget {
    Q_OBJECT
public:
    explicit PortionList(const QString& title, QWidget* parent = nullptr);
    void setPortions(std::span<const Portion> portions, std::uint64_t allBytes);
    QSize sizeHint() const override;
    QSize minimumSizeHint() const override;

signals:
    void chosen(const std::string& path);

protected:
    void resizeEvent(QResizeEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    void choose(const QTreeWidgetItem* item);
};

}  // namespace ember::ui
