#pragma once

#include <QPointer>
#include <QWidget>

namespace ember::ui {

/// While it lives, outlines whichever control the keyboard has moved to, in every window. A click shows no ring.
class FocusRing : public QObject {
public:
    explicit FocusRing(QObject* parent);
    ~FocusRing() override;

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    QPointer<QWidget> m_outline;  ///< A child of the control, so that it scrolls and goes with it.
    bool m_keysCameLast = false;
};

}  // namespace ember::ui
