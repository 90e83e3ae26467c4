#pragma once

#include <QFrame>
#include <QPointer>

namespace ember::ui {

class NoticeArea;

/// A message or a progress bar, which comes and goes without moving anything. The widget that it is given to is
/// its view: it is in sight only while that is, and ends with it. Its place is in the NoticeArea around the view.
class Notice : public QFrame {
    Q_OBJECT
public:
    enum class Kind { Message, Progress };

    Kind kind() const { return m_kind; }
    void setVisible(bool visible) override;

protected:
    Notice(Kind kind, QWidget* view);
    bool event(QEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void watch(QWidget* view);
    void follow();

    Kind m_kind;
    bool m_isWanted = false;
    QPointer<QWidget> m_view;
    QPointer<NoticeArea> m_area;
};

/// Places the notices of a tab or a dialog over its lower edge. A tab keeps a strip free there, which holds one
/// message and the newest progress bar; more messages pile up above it. In a dialog they lie above the buttons.
class NoticeArea : public QObject {
    Q_OBJECT
public:
    static int stripHeight();
    /// The area that takes a notice of this view; null where the notice keeps its place in a layout.
    static NoticeArea* around(QWidget& view, Notice::Kind kind);

    explicit NoticeArea(QWidget& host);

    QWidget& host() const { return m_host; }
    /// While the host is empty, its messages stand in its middle.
    void setCentred(bool isCentred);
    /// Puts it on top of the others.
    void add(Notice& notice);
    void arrange();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    QRect room() const;

    QWidget& m_host;
    bool m_isCentred = false;
    QList<QPointer<Notice>> m_notices;  ///< The oldest first.
};

}  // namespace ember::ui
