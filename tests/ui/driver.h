#pragma once

#include "tests/support/support.h"
#include "ui/common/banner.h"
#include "ui/common/text.h"
#include "ui/model_tab/model_tab.h"
#include "ui/shell/drop_zones.h"
#include "ui/shell/main_window.h"

#include <QAbstractButton>
#include <QAction>
#include <QApplication>
#include <QComboBox>
#include <QDragEnterEvent>
#include <QFileDialog>
#include <QLineEdit>
#include <QMimeData>
#include <QTreeView>
#include <QWindow>

namespace ember::test {

/// The real window, with settings of its own, and the things that a person does to it. What cannot be done throws.
class Driver {
public:
    Driver() : window(ui::fromPath(folder / "window.ini")) {
        window.resize(1400, 900);
        window.show();
        window.activateWindow();
        require(QTest::qWaitForWindowActive(&window), "the window did not appear");
    }

    static void require(bool condition, const QString& failure) {
        if (!condition)
            fail(ErrorCode::Internal, failure.toStdString());
    }

    /// Waits until no job is left, nor anything that a job's result has started.
    static void settle() {
        do {
            require(QTest::qWaitFor([] { return !ui::anyJobIsRunning(); }, 60'000), "a job did not end");
            QTest::qWait(1);
        } while (ui::anyJobIsRunning());
    }

    /// The first visible widget of that type and, if one is given, that name.
    template <typename Widget>
    Widget& visible(const QString& name = QString()) const {
        for (Widget* widget : window.findChildren<Widget*>(name)) {
            if (widget->isVisible())
                return *widget;
        }
        fail(ErrorCode::Internal, "no visible widget '" + name.toStdString() + "' of the type");
    }

    void open(const std::filesystem::path& path) {
        window.open(path);
        settle();
    }

    void run(const char* command) const {
        require(window.commands()[command]->isEnabled(), QString("disabled: ") + command);
        window.commands()[command]->trigger();
        settle();
    }

    QAbstractButton& button(const QString& text) const {
        QWidget* modal = QApplication::activeModalWidget();
        for (QAbstractButton* button : (modal ? modal : &window)->findChildren<QAbstractButton*>()) {
            if (button->isVisible() && button->isEnabled() && button->text() == text)
                return *button;
        }
        fail(ErrorCode::Internal, "no button '" + text.toStdString() + "'");
    }

    void click(const QString& text) const {
        QTest::mouseClick(&button(text), Qt::LeftButton);
        settle();
    }

    /// To whatever has the focus.
    static void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
        require(QTest::qWaitFor([] { return QApplication::focusWidget() != nullptr; }), "nothing has the focus");
        QTest::keyClick(QApplication::focusWidget(), key, modifiers);
        settle();
    }

    void type(const char* name, const QString& text) const {
        auto& edit = visible<QLineEdit>(name);
        edit.clear();
        edit.insert(text);
        settle();
    }

    void choose(const char* name, const QString& start) const {
        auto& box = visible<QComboBox>(name);
        const int index = box.findText(start, Qt::MatchStartsWith);
        require(index >= 0, "no choice " + start);
        box.setCurrentIndex(index);
        settle();
    }

    /// Answers the file dialog that is open.
    void pick(const std::filesystem::path& path) const {
        type("fileNameEdit", ui::fromPath(path));
        static_cast<QDialog&>(visible<QFileDialog>()).accept();
        settle();
    }

    void drop(const std::vector<std::filesystem::path>& files, ui::DropZone zone) {
        QList<QUrl> urls;
        for (const std::filesystem::path& file : files)
            urls << QUrl::fromLocalFile(ui::fromPath(file));
        QMimeData data;
        data.setUrls(urls);
        QDragEnterEvent enter(window.rect().center(), Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(window.windowHandle(), &enter);
        const QRect area = visible<ui::DropZones>().areaOf(zone);
        require(enter.isAccepted() && !area.isEmpty(), "the zone is not offered");
        QDragMoveEvent move(area.center(), Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(window.windowHandle(), &move);
        QDropEvent release(area.center(), Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(window.windowHandle(), &release);
        settle();
    }

    /// The rows that are not folded away, each as its cells joined by " | ".
    QStringList rows(const char* name = "moduleTree") const {
        const auto& view = visible<QTreeView>(name);
        QStringList lines;
        for (QModelIndex index = view.model()->index(0, 0); index.isValid(); index = view.indexBelow(index)) {
            QStringList cells;
            for (int column = 0; column < view.model()->columnCount(); ++column)
                cells << index.siblingAtColumn(column).data().toString();
            cells.removeAll(QString());
            lines << cells.join(" | ");
        }
        return lines;
    }

    /// Clicks the row that these names lead to.
    void clickRow(const QStringList& names, const char* name = "moduleTree") const {
        auto& view = visible<QTreeView>(name);
        QModelIndex index;
        for (const QString& step : names) {
            const QModelIndex first = view.model()->index(0, 0, index);
            index = view.model()->match(first, Qt::DisplayRole, step, 1, Qt::MatchExactly).value(0);
            require(index.isValid(), "no row " + step);
        }
        view.scrollTo(index);
        QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, view.visualRect(index).center());
        settle();
    }

    /// Empty while the banner of the tab in front is hidden.
    std::string banner() const {
        const ui::Banner& shown = window.currentTab()->banner();
        return shown.isVisible() ? shown.text().toStdString() : std::string();
    }

    ui::Document& document() const {
        require(window.currentModel() != nullptr, "no model is in front");
        return *window.currentModel()->document();
    }

    TempFolder folder;
    ui::MainWindow window;
};

inline std::filesystem::path sample(const std::string& relative) {
    return sourceFile("resources/samples/fashion-mnist/" + relative);
}

}  // namespace ember::test
