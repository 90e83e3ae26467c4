#pragma once

#include <QFrame>
#include <QPointer>

class QLineEdit;
class QMenuBar;
class QTreeWidget;

namespace ember::ui {

/// A searchable list of all that the menus can do at this moment. It deletes itself when it closes.
class CommandPalette : public QFrame {
    Q_OBJECT
public:
    explicit CommandPalette(QMenuBar& menus);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void collect(const QList<QAction*>& actions, const QString& menu);
    void filter(const QString& query);
    void runCurrent();

    QLineEdit* m_query;
    QTreeWidget* m_list;
    QList<QPointer<QAction>> m_actions;  ///< In the order of the list's rows.
};

}  // namespace ember::ui
