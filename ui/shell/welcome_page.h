#pragma once

#include <QWidget>

#include <filesystem>

class QTreeWidget;

namespace ember::ui {

class Commands;

/// What the window shows while nothing is open: the ways to begin.
class WelcomePage : public QWidget {
    Q_OBJECT
public:
    explicit WelcomePage(const Commands& commands, QWidget* parent = nullptr);
    void setRecent(const QStringList& paths);

signals:
    void recentChosen(const std::filesystem::path& path);

private:
    QWidget* m_recentCard;
    QTreeWidget* m_recent;
};

}  // namespace ember::ui
