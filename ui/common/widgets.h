#pragma once

#include <QFrame>

#include <functional>
#include <vector>

class QGridLayout;
class QLabel;
class QPushButton;
class QScrollArea;
class QTabWidget;
class QVBoxLayout;

namespace ember::ui {

enum class ButtonLook { Plain, Primary, Link };

/// `name` becomes the object's name.
QPushButton* makeButton(const QString& text, const char* name, ButtonLook look, std::function<void()> act);
/// A column with equal margins and gaps, both in steps of `space`.
QVBoxLayout* makeColumn(QWidget* parent, int margin, int gap);
/// Scrolls `content` up and down, and fits it to the width.
QScrollArea* makeScrolling(QWidget* content);

// Under a style sheet, each change of parent restyles a widget and all in it, which stalls the window for a large page.
// With these two, a page is made where it will stay.
/// Fills `page` with a scrolling area, and gives the widget inside it.
QWidget* scrollingContentOf(QWidget& page);
QWidget* pageParentIn(const QTabWidget& tabs);

/// A card that holds these one below the other, and scrolls when they are too tall.
QWidget* makeScrollingCard(std::initializer_list<QWidget*> widgets);

/// A titled panel of a page.
class Card : public QFrame {
public:
    explicit Card(const QString& title, QWidget* parent = nullptr);
    void add(QWidget* widget);
    /// A quiet remark beside the title.
    void setRemark(const QString& remark);

private:
    QVBoxLayout* m_column;
    QLabel* m_remark;
};

/// Names on the left and their values on the right.
class PropertyList : public QWidget {
    Q_OBJECT
public:
    struct Property {
        QString name;
        QString value;
        QString exact;  ///< For the tooltip and for copying, where the value is rounded.
    };

    explicit PropertyList(QWidget* parent = nullptr);
    /// Those with no value are left out.
    void setProperties(std::vector<Property> properties);
    /// The shown value of that name; empty if there is none.
    QString value(const QString& name) const;
    /// A line per property, with exact values.
    QString text() const;

private:
    QGridLayout* m_grid;
    std::vector<Property> m_properties;
    std::vector<std::pair<QLabel*, QLabel*>> m_rows;
};

}  // namespace ember::ui
