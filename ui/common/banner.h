#pragma once

#include "core/base/error.h"
#include "ui/common/notice.h"

#include <functional>

class QHBoxLayout;
class QLabel;
class QPushButton;

namespace ember::ui {

/// A dismissible message about a view. It is hidden until it has something to say.
class Banner : public Notice {
    Q_OBJECT
public:
    enum class Tone { Info, Success, Warning, Error };

    explicit Banner(QWidget* view = nullptr);

    /// Each of these two replaces the message and its buttons.
    void showMessage(Tone tone, const QString& headline, const QString& detail = {});
    /// The cause, then the remedy. A cancellation is no failure, and is shown as a plain note.
    void showError(const Error& error);
    /// Adds a button that dismisses the banner and then acts.
    QPushButton* addButton(const QString& text, std::function<void()> act);

    /// The message that is shown now is no longer true after this signal. A later message is not affected.
    template <typename Sender, typename Signal>
    void hideOn(const Sender* sender, Signal signal) {
        m_endings << connect(sender, signal, this, [this] { hide(); }, Qt::SingleShotConnection);
    }

    Tone tone() const { return m_tone; }
    /// The headline and the detail, a line each.
    QString text() const;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    Tone m_tone = Tone::Info;
    QLabel* m_headline;
    QLabel* m_detail;
    QHBoxLayout* m_buttons;
    QList<QMetaObject::Connection> m_endings;
};

/// The mark of a tone, so that its colour is not all that tells it.
QIcon iconOf(Banner::Tone tone);

}  // namespace ember::ui
