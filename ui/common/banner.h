#pragma once

#include "core/base/error.h"

#include <QFrame>

#include <functional>

class QHBoxLayout;
class QLabel;
class QPushButton;

namespace ember::ui {

/// A dismissible message at the top of the view that it concerns. It is hidden until it has something to say.
class Banner : public QFrame {
    Q_OBJECT
public:
    enum class Tone { Info, Success, Warning, Error };

    explicit Banner(QWidget* parent = nullptr);

    /// Each of these two replaces the message and its buttons.
    void showMessage(Tone tone, const QString& headline, const QString& detail = {});
    /// The cause, then the remedy. A cancellation is no failure, and is shown as a plain note.
    void showError(const Error& error);
    /// Adds a button that dismisses the banner and then acts.
    QPushButton* addButton(const QString& text, std::function<void()> act);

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
};

/// The mark of a tone, so that its colour is not all that tells it.
QIcon iconOf(Banner::Tone tone);

}  // namespace ember::ui
