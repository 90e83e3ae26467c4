#include "ui/common/notice.h"

#include "ui/common/theme.h"

#include <QDialog>
#include <QEvent>
#include <QLayout>

namespace ember::ui {

Notice::Notice(Kind kind, QWidget* view) : QFrame(view), m_kind(kind) {
    QFrame::setVisible(false);
    setAttribute(Qt::WA_NoMousePropagation);
    watch(view);
}

void Notice::watch(QWidget* view) {
    if (m_view)
        m_view->removeEventFilter(this);
    m_view = view;
    if (view)
        view->installEventFilter(this);
}

void Notice::setVisible(bool visible) {
    m_isWanted = visible;
    follow();
}

void Notice::follow() {
    if (m_isWanted && !m_area && m_view && m_view->isVisible()) {
        m_area = NoticeArea::around(*m_view, m_kind);
        if (m_area && m_view != &m_area->host()) {
            setParent(&m_area->host());
            connect(m_view, &QObject::destroyed, this, [this] { delete this; });
        }
        if (m_area && m_area->host().layout())
            m_area->host().layout()->removeWidget(this);
    }
    const bool shows = m_isWanted && (!m_view || m_view->isVisible());
    if (m_area && shows && isHidden())
        m_area->add(*this);
    QFrame::setVisible(shows);
    if (m_area)
        m_area->arrange();
}

bool Notice::event(QEvent* event) {
    if (event->type() == QEvent::ParentChange && !m_area)
        watch(parentWidget());
    const bool isHandled = QFrame::event(event);
    if (event->type() == QEvent::LayoutRequest && m_area)
        m_area->arrange();
    return isHandled;
}

bool Notice::eventFilter(QObject* /*watched*/, QEvent* event) {
    if (m_isWanted && (event->type() == QEvent::Show || event->type() == QEvent::Hide) && !event->spontaneous())
        follow();
    return false;
}

int NoticeArea::stripHeight() {
    return space(11);
}

NoticeArea* NoticeArea::around(QWidget& view, Notice::Kind kind) {
    for (QWidget* widget = &view; widget; widget = widget->parentWidget()) {
        const bool isDialog = qobject_cast<QDialog*>(widget) != nullptr;
        // A dialog has room for progress beside its buttons.
        if (isDialog && kind == Notice::Kind::Progress)
            return nullptr;
        if (auto* area = widget->findChild<NoticeArea*>(QString(), Qt::FindDirectChildrenOnly))
            return area;
        if (isDialog)
            return new NoticeArea(*widget);
    }
    return nullptr;
}

NoticeArea::NoticeArea(QWidget& host) : QObject(&host), m_host(host) {
    host.installEventFilter(this);
}

void NoticeArea::setCentred(bool isCentred) {
    m_isCentred = isCentred;
    arrange();
}

void NoticeArea::add(Notice& notice) {
    m_notices.removeAll(&notice);
    m_notices << &notice;
    notice.raise();
}

QRect NoticeArea::room() const {
    const QLayout* layout = m_host.layout();
    if (!m_host.isWindow() || !layout || layout->isEmpty())
        return m_host.rect();
    QRect above = m_host.rect().marginsRemoved(layout->contentsMargins());
    above.setBottom(above.bottom() - layout->itemAt(layout->count() - 1)->sizeHint().height() - layout->spacing());
    return above;
}

void NoticeArea::arrange() {
    m_notices.removeAll(nullptr);
    const QRect all = room();
    const int progressWidth = m_host.isWindow() ? 0 : std::min(space(80), all.width() / 3);
    const int stripTop = all.bottom() + 1 - stripHeight();
    int bottom = m_isCentred ? all.center().y() : all.bottom() + 1;
    for (Notice* notice : std::as_const(m_notices)) {
        if (notice->isHidden())
            continue;
        if (notice->kind() == Notice::Kind::Progress) {
            notice->setGeometry(all.right() + 1 - progressWidth, stripTop + 1, progressWidth - space(2),
                                stripHeight() - 1);
            continue;
        }
        int width = all.width() - progressWidth;
        // Its buttons must leave room for its words.
        if (progressWidth > 0 && notice->minimumSizeHint().width() + space(50) > width) {
            width = all.width();
            bottom = std::min(bottom, stripTop);
        }
        const int height = std::clamp(notice->heightForWidth(width), stripHeight(), std::max(stripHeight(), bottom));
        bottom -= height;
        notice->setGeometry(all.left() + (m_isCentred ? (all.width() - width) / 2 : 0), bottom, width, height);
    }
}

bool NoticeArea::eventFilter(QObject* /*watched*/, QEvent* event) {
    if (event->type() == QEvent::Resize)
        arrange();
    return false;
}

}  // namespace ember::ui
