#include "ui/focus/focus_ring.h"

#include "ui/common/theme.h"

#include <QAbstractButton>
#include <QAbstractSpinBox>
#include <QApplication>
#include <QComboBox>
#include <QLineEdit>
#include <QMenuBar>
#include <QPainter>
#include <QPlainTextEdit>
#include <QTabBar>

namespace ember::ui {
namespace {

class Outline final : public QWidget {
public:
    explicit Outline(QWidget* control) : QWidget(control) {
        setObjectName("focusRing");
        setAttribute(Qt::WA_TransparentForMouseEvents);
        resize(control->size());
        show();
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        if (!qobject_cast<QAbstractButton*>(parent())) {
            painter.setPen(colours().accent);
            painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4);
            return;
        }
        painter.setPen(QPen(colours().accent, 2));
        painter.drawRoundedRect(QRectF(rect()).adjusted(1, 1, -1, -1), 5, 5);
        // Sets the ring off from a button of its own colour.
        painter.setPen(colours().surface);
        painter.drawRoundedRect(QRectF(rect()).adjusted(2.5, 2.5, -2.5, -2.5), 4, 4);
    }
};

template <typename... Kinds>
bool isOneOf(const QWidget* widget) {
    return (qobject_cast<const Kinds*>(widget) || ...);
}

/// It shows its own focus, or is no control, like a tab that is still loading.
bool needsNoRing(const QWidget* widget) {
    return widget->focusPolicy() == Qt::NoFocus || widget->window()->windowType() == Qt::Popup ||
           isOneOf<QLineEdit, QPlainTextEdit, QComboBox, QAbstractSpinBox, QTabBar, QMenuBar>(widget);
}

}  // namespace

FocusRing::FocusRing(QObject* parent) : QObject(parent) {
    qApp->installEventFilter(this);
}

FocusRing::~FocusRing() {
    delete m_outline;
}

bool FocusRing::eventFilter(QObject* watched, QEvent* event) {
    switch (event->type()) {
    case QEvent::KeyPress:
    case QEvent::Shortcut: m_keysCameLast = true; break;
    case QEvent::MouseButtonPress: m_keysCameLast = false; [[fallthrough]];
    case QEvent::FocusOut: delete m_outline; break;
    case QEvent::FocusIn:
        if (auto* control = qobject_cast<QWidget*>(watched); control && m_keysCameLast && !needsNoRing(control)) {
            delete m_outline;
            m_outline = new Outline(control);
        }
        break;
    case QEvent::Resize:
        if (m_outline && watched == m_outline->parent())
            m_outline->resize(m_outline->parentWidget()->size());
        break;
    default: break;
    }
    return false;
}

}  // namespace ember::ui
