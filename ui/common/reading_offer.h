#pragma once

#include <QWidget>

#include <functional>

class QLabel;

namespace ember::ui {

/// Stands in for a view that would read more than `mostReadUnasked`: it says how much, and has the button that asks.
class ReadingOffer : public QWidget {
public:
    /// `name` becomes the button's object name. The offer hides itself before `read` is called.
    ReadingOffer(const QString& button, const char* name, std::function<void()> read);

    void offer(const QString& text);

private:
    QLabel* m_text;
};

}  // namespace ember::ui
