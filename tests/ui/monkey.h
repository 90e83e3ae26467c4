#pragma once

#include "tests/ui/driver.h"

#include <QClipboard>
#include <QMenu>
#include <QPlainTextEdit>
#include <QPointer>
#include <QThread>
#include <QTimer>

#include <array>
#include <cctype>
#include <cstdio>
#include <map>
#include <random>
#include <typeinfo>

namespace ember::test {

/// Uses a window at random. Its input goes through the windowing system's queue, so popups, modal dialogs and
/// shortcuts behave as they do for a person. It opens and writes files only below `yard`.
class Monkey {
public:
    Monkey(ui::MainWindow& window, std::filesystem::path yard, std::mt19937& random)
        : m_window(window), m_yard(std::move(yard)), m_random(random) {
        watchNestedLoops();
    }

    /// The keyboard starts there, and most clicks go there while it is in front.
    void setHome(QWidget* home) {
        m_home = home;
        if (home && !home->isWindow())
            home->setFocus();
    }

    /// Closes the menus and dialogs that are open, the topmost first.
    static void leaveDialogs() {
        for (int depth = 0; depth < 8; ++depth) {
            if (QWidget* popup = QApplication::activePopupWidget())
                popup->close();
            else if (auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget()))
                dialog->done(QDialog::Rejected);
        }
    }

    void step() {
        act();
        QCoreApplication::processEvents();
        QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
        // Mostly the next step races with the jobs that this one has started.
        if (oneIn(8))
            std::ignore = QTest::qWaitFor([] { return !ui::anyJobIsRunning(); }, 40);
    }

    /// The window that takes input.
    QWidget& front() const {
        QWidget* popup = QApplication::activePopupWidget();
        QWidget* modal = QApplication::activeModalWidget();
        return popup ? *popup : modal ? *modal : m_window;
    }

private:
    int below(qsizetype limit) {
        return static_cast<int>(m_random() % static_cast<unsigned>(std::max<qsizetype>(limit, 1)));
    }
    bool oneIn(int chances) { return below(chances) == 0; }
    template <typename List>
    auto anyOf(const List& list) {
        return *std::next(std::begin(list), below(std::ssize(list)));
    }

    static void log(const char* action, const QObject* target, const QString& detail = {}) {
        static const bool isWanted = qEnvironmentVariableIsSet("EMBERSCOPE_MONKEY_LOG");
        if (isWanted)
            std::fprintf(stderr, "%s %s '%s' %s\n", action, target->metaObject()->className(),
                         qPrintable(target->objectName()), qPrintable(detail));
    }

    /// A menu, a drag or a message box may run an event loop of its own, in which the steps must go on.
    void watchNestedLoops() {
        QTimer::singleShot(10, &m_watcher, [this] {
            watchNestedLoops();
            const int level = QThread::currentThread()->loopLevel();
            if (level <= m_level)
                return;
            const int outer = std::exchange(m_level, level);
            if (oneIn(3))
                QTest::keyClick(front().windowHandle(), Qt::Key_Escape);
            else
                act();
            m_level = outer;
        });
    }

    void act() {
        m_window.show();
        stayInTheYard();
        if (auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget())) {
            answer(*dialog);
            return;
        }
        if (!QApplication::activePopupWidget() && !front().isActiveWindow()) {
            front().activateWindow();
            std::ignore = QTest::qWaitFor([this] { return front().isActiveWindow(); }, 20);
        }
        const int roll = below(100);
        if (roll < 32)
            click();
        else if (roll < 38)
            drag();
        else if (roll < 42)
            scroll();
        else if (roll < 80)
            press();
        else if (roll < 87)
            type();
        else if (roll < 96)
            changeClipboardAndPaste();
        else if (roll < 99)
            trigger();
        else
            front().resize(700 + below(500), 450 + below(300));
    }

    bool isInTheYard(const std::filesystem::path& path) const {
        return path.is_absolute() && path.lexically_normal().native().starts_with((m_yard / "").native());
    }

    /// Closes what the sample's commands have opened, and takes back any path in a form that leads outside.
    void stayInTheYard() {
        for (ui::Tab* tab : m_window.tabs()) {
            if (!tab->path().empty() && !isInTheYard(tab->path()))
                m_window.closeTab(tab);
        }
        const auto leaves = [this](const QString& line) {
            const QString path = line.trimmed();
            return path.contains("..") || path.startsWith('~') ||
                   (path.startsWith('/') && !isInTheYard(ui::toPath(path)));
        };
        for (const QDialog* dialog : m_window.findChildren<QDialog*>()) {
            if (qobject_cast<const QFileDialog*>(dialog))
                continue;
            for (QLineEdit* edit : dialog->findChildren<QLineEdit*>()) {
                if (leaves(edit->text()))
                    edit->setText(ui::fromPath(newFile()));
            }
            for (QPlainTextEdit* edit : dialog->findChildren<QPlainTextEdit*>()) {
                if (std::ranges::any_of(edit->toPlainText().split('\n'), leaves))
                    edit->setPlainText(ui::fromPath(anyEntry(false)));
            }
        }
    }

    std::filesystem::path anyEntry(bool isFolder) {
        std::vector<std::filesystem::path> entries;
        std::error_code ignored;
        // Not recursive_directory_iterator, which throws where a job removes a folder under it.
        for (std::vector folders{m_yard}; !folders.empty();) {
            std::filesystem::directory_iterator entry(folders.back(), ignored);
            for (folders.pop_back(); entry != std::filesystem::directory_iterator(); entry.increment(ignored)) {
                if (entry->is_directory(ignored))
                    folders.push_back(*entry);
                if (entry->is_directory(ignored) == isFolder && entry->path().extension() != ".log")
                    entries.push_back(*entry);
            }
        }
        std::ranges::sort(entries);
        return anyOf(entries);
    }

    std::filesystem::path newFile() {
        return m_yard / anyOf(std::array{"new.bpk", "new.safetensors", "new.pt", "new.onnx", "new.carton", "new.mpk",
                                         "new.npz", "new.json", "new.sketch", "new.png", "new"});
    }

    /// Qt's file dialog is never clicked in, as its sidebar and its menus reach any file.
    void answer(QFileDialog& dialog) {
        const bool saves = dialog.acceptMode() == QFileDialog::AcceptSave;
        const std::filesystem::path file =
            saves && !oneIn(5) ? newFile() : anyEntry(dialog.fileMode() == QFileDialog::Directory);
        log("answer", &dialog, ui::fromPath(file));
        dialog.setOption(QFileDialog::DontConfirmOverwrite);
        dialog.findChild<QLineEdit*>("fileNameEdit")->setText(ui::fromPath(file));
        const QStringList chosen = dialog.selectedFiles();
        if (!oneIn(4) && chosen.size() == 1 && isInTheYard(ui::toPath(chosen.front())))
            static_cast<QDialog&>(dialog).accept();
        if (dialog.isVisible())
            dialog.reject();
    }

    /// By their class, or for a viewport by that of its view.
    using Targets = std::map<std::string, QList<QWidget*>>;

    static void addTargets(QWidget& widget, Targets& targets) {
        const QList<QWidget*> children = widget.findChildren<QWidget*>(Qt::FindDirectChildrenOnly);
        for (QWidget* child : children) {
            if (child->isVisible() && child->isEnabled() && !child->isWindow())
                addTargets(*child, targets);
        }
        const bool isCanvas = children.empty() && !widget.inherits("QLabel");
        if (!isCanvas && widget.focusPolicy() == Qt::NoFocus && !widget.inherits("QTabBar") && !widget.isWindow())
            return;
        const QWidget& owner = widget.objectName() == "qt_scrollarea_viewport" ? *widget.parentWidget() : widget;
        const std::string kind = typeid(owner).name();
        targets[kind] << &widget;
        // Large views and buttons have more to hit.
        const bool isLarge = isCanvas && widget.width() > 200 && widget.height() > 100;
        for (int more = isLarge ? 3 : widget.inherits("QPushButton") ? 1 : 0; more > 0; --more)
            targets[kind + std::to_string(more)] << &widget;
    }

    /// A point of the window in front. Each kind of control has the same chance, however many there are of it.
    QPoint aim(const char* action) {
        const bool aimsAtHome = m_home && m_home->isVisible() && m_home->window() == &front() && !oneIn(3);
        Targets targets;
        addTargets(aimsAtHome                           ? *m_home
                   : &front() == &m_window && !oneIn(4) ? *m_window.centralWidget()
                                                        : front(),
                   targets);
        const QWidget* target = targets.empty() ? &front() : anyOf(anyOf(targets).second);
        // The rows of a list start at its top.
        const QPoint point(below(target->width()),
                           below(oneIn(2) ? target->height() : std::min(target->height(), 120)));
        log(action, target, QString("%1,%2").arg(point.x()).arg(point.y()));
        const QPoint place = target->mapTo(&front(), point);
        return {std::clamp(place.x(), 1, front().width() - 1), std::clamp(place.y(), 1, front().height() - 1)};
    }

    Qt::KeyboardModifiers anyModifiers() {
        return oneIn(6) ? anyOf(std::array{Qt::ShiftModifier, Qt::ControlModifier}) : Qt::NoModifier;
    }

    /// The window may close between two events, so each asks for it anew. No file dialog gets any.
    void send(QTest::MouseAction action, Qt::MouseButton button, Qt::KeyboardModifiers modifiers, QPoint point) {
        QWindow* window = hasFileDialog() ? m_window.windowHandle() : front().windowHandle();
        const QRect inside = QRect(QPoint(), window->size()).adjusted(1, 1, -1, -1);
        QTest::mouseEvent(action, window, button, modifiers,
                          {std::clamp(point.x(), 1, std::max(1, inside.right())),
                           std::clamp(point.y(), 1, std::max(1, inside.bottom()))},
                          0);
    }

    static bool hasFileDialog() { return qobject_cast<QFileDialog*>(QApplication::activeModalWidget()) != nullptr; }

    void pressAndRelease(Qt::MouseButton button, Qt::KeyboardModifiers modifiers, QPoint point) {
        send(QTest::MousePress, button, modifiers, point);
        send(QTest::MouseRelease, button, modifiers, point);
    }

    void click() {
        const QPoint point = aim("click");
        const Qt::MouseButton button = oneIn(4) ? anyOf(std::array{Qt::RightButton, Qt::MiddleButton}) : Qt::LeftButton;
        const Qt::KeyboardModifiers modifiers = anyModifiers();
        send(QTest::MouseMove, Qt::NoButton, {}, point);
        if (oneIn(6) && !QApplication::activePopupWidget() && &front() == &m_window) {
            send(QTest::MouseDClick, button, modifiers, point);
        } else {
            pressAndRelease(button, modifiers, point);
        }
    }

    void drag() {
        QPoint point = aim("drag");
        const Qt::MouseButton button = oneIn(5) ? Qt::MiddleButton : Qt::LeftButton;
        send(QTest::MousePress, button, anyModifiers(), point);
        for (int moves = 0; moves < 3; ++moves)
            send(QTest::MouseMove, Qt::NoButton, {}, point += QPoint(below(161) - 80, below(161) - 80));
        send(QTest::MouseRelease, button, {}, point);
    }

    void scroll() {
        const QPoint point = aim("scroll");
        QWheelEvent event(point, front().mapToGlobal(point), {}, {0, 120 * (below(21) - 10)}, {}, anyModifiers(),
                          Qt::NoScrollPhase, false);
        QCoreApplication::sendEvent(front().windowHandle(), &event);
    }

    void send(QKeyCombination keys) {
        for (const QTest::KeyAction action : {QTest::Press, QTest::Release}) {
            const char letter = keys.key() < 128 && keys.keyboardModifiers() == Qt::NoModifier
                                    ? static_cast<char>(std::tolower(keys.key()))
                                    : '\0';
            if (hasFileDialog())
                return;
            QTest::simulateEvent(front().windowHandle(), action == QTest::Press, keys.key(), keys.keyboardModifiers(),
                                 letter != 0 ? QString(QChar(letter)) : QString(), false, 0);
        }
    }

    void press() {
        static const QList<QKeySequence> keys = QKeySequence::listFromString(
            "Up; Down; Down; Down; Left; Right; Right; Home; End; PgUp; PgDown; Tab; Tab; Shift+Backtab; "
            "Return; Return; "
            "Space; Esc; Del; Backspace; Shift+Down; Shift+Right; Ctrl+End; Ctrl+A; Ctrl+A; Ctrl+C; Ctrl+C; Ctrl+X; "
            "Ctrl+V; Ctrl+V; Ctrl+V; Shift+Ins; Ctrl+Shift+Ins; Ctrl+Z; Ctrl+Shift+Z; Ctrl+S; Ctrl+Space; Ctrl+G; "
            "Ctrl+F; "
            "Ctrl+Return; F2; F3; F6; F7; F8; Shift+F8; Menu; -; =; 0; *; /; N; P; Shift+O; Shift+C");
        const QKeySequence chosen = anyOf(keys);
        log("press", QApplication::focusWidget() ? QApplication::focusWidget() : &front(), chosen.toString());
        send(chosen[0]);
    }

    QString anyWord() {
        return anyOf(std::array{"0", "1", "-1", "2, 3", "0.5",         "1e39", "nan", "weight", "hidden",  "blocks.0",
                                ".", "(", "^",  "$1",   "x = relu(x)", "}",    "<b>", "\"",     "[input]", "="});
    }

    void type() {
        const QString word = anyWord();
        log("type", &front(), word);
        for (const QChar letter : word) {
            // A letter in a menu runs a command, which may open a file of the sample.
            stayInTheYard();
            send(QKeyCombination(static_cast<Qt::Key>(letter.toUpper().unicode())));
        }
    }

    void changeClipboardAndPaste() {
        QClipboard& clipboard = *QApplication::clipboard();
        const QClipboard::Mode mode =
            clipboard.supportsSelection() && oneIn(2) ? QClipboard::Selection : QClipboard::Clipboard;
        const int kind = below(8);
        log("clipboard", &clipboard, QString::number(kind));
        if (kind == 0)
            clipboard.clear(mode);
        else if (kind <= 3)
            clipboard.setMimeData(new QMimeData, mode);  // as X11 gives it where nobody owns the clipboard
        else if (kind == 4)
            clipboard.setImage(m_window.windowIcon().pixmap(16).toImage(), mode);
        else if (kind == 5)
            clipboard.setText(ui::fromPath(anyEntry(false)), mode);
        else
            clipboard.setText(kind == 6 ? anyWord() : QString("\u202eé\U0001F525\t\r\n").repeated(below(40)), mode);
        if (mode == QClipboard::Selection)
            pressAndRelease(Qt::MiddleButton, {}, aim("paste"));
        else
            send(QKeyCombination(Qt::CTRL, Qt::Key_V));
    }

    /// As its menu would, and so not during a dialog or a drag.
    void trigger() {
        if (&front() != &m_window || m_level > 0)
            return;
        QList<QAction*> actions = m_window.commands().findChildren<QAction*>();
        actions.removeIf([](const QAction* action) { return !action->isEnabled(); });
        QAction* action = anyOf(actions);
        log("trigger", action);
        action->trigger();
    }

    ui::MainWindow& m_window;
    std::filesystem::path m_yard;
    std::mt19937& m_random;
    QPointer<QWidget> m_home;
    QObject m_watcher;
    int m_level = 0;  ///< Of the event loop in which the running step began.
};

}  // namespace ember::test
