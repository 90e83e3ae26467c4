#pragma once

#include "ui/document/opening.h"

#include <QWidget>

class QVBoxLayout;

namespace ember::ui {

class Banner;
class NoticeArea;

/// What one tab of the window holds: a page, and below it a strip for banners and progress.
class Tab : public QWidget {
    Q_OBJECT
public:
    explicit Tab(QWidget* parent = nullptr);

    virtual QString title() const = 0;
    /// The file or folder that the tab shows; empty where it shows several.
    virtual std::filesystem::path path() const { return {}; }
    virtual const char* iconName() const = 0;
    /// Reads the files again. The old page stays until that has worked.
    virtual void reload() = 0;
    virtual bool isModified() const { return false; }
    /// Whether closing would lose edits that are in no file.
    virtual bool hasWorkToLose() const { return false; }
    /// Calls `close`, at once or when the user has agreed.
    virtual void askToClose(const std::function<void()>& close) { close(); }

    /// Moves the keyboard to the next pane, or with -1 the one before. Banners count as panes.
    void stepFocus(int step);

    Banner& banner() const { return *m_banner; }
    JobRunner& loading() { return m_loading; }
    void showProgressOf(JobRunner& runner);
    /// A further banner, for what must not be pushed aside by the next message.
    Banner* addBanner(const char* name);
    /// With the buttons that help after any failure to read `file`.
    void showLoadError(const Error& error, const std::filesystem::path& file);

signals:
    /// The title, or what the commands can do, is different.
    void changed();
    void pageChanged();
    void openRequested(const std::filesystem::path& path);
    void compareRequested(const ember::api::ModelSource& a, const ember::api::ModelSource& b);
    /// One training run, or several to compare.
    void runsRequested(const std::vector<std::filesystem::path>& folders);
    void closeRequested();

protected:
    void paintEvent(QPaintEvent* event) override;

    /// Takes the place of the page before.
    void setPage(QWidget* page);

private:
    JobRunner m_loading;
    NoticeArea* m_notices;
    Banner* m_banner;
    QVBoxLayout* m_column;
    QWidget* m_page;
};

}  // namespace ember::ui
