#pragma once

#include <QLabel>

#include <filesystem>
#include <string_view>

namespace ember::ui {

// Text from a file is only ever text: it passes through these on its way to a label, a tooltip or a menu.

QString toQString(std::string_view text);
/// With control characters and invalid UTF-8 spelled out, and cut where it is far too long to show.
QString displayText(std::string_view text);
/// Lets a long dotted name or path wrap, which it could not do for lack of spaces.
QString breakable(const QString& text);
/// A tooltip that shows `text` as it is, even where it looks like HTML.
QString plainToolTip(const QString& text);
/// For menus, tabs and buttons, which would take "&" for a shortcut.
QString withoutMnemonics(QString text);

std::filesystem::path toPath(const QString& path);
QString fromPath(const std::filesystem::path& path);
/// The last part of the path of a file or a folder.
QString fileNameOf(const std::filesystem::path& path);
/// A resource, or a small file that ships with the program; empty where it is missing.
QString shippedText(const QString& path);
/// "12.5%", "<0.1%".
QString formatShare(double share);

enum class TextStyle { Body, Muted, Caption, Strong, Heading, Title, Code };

QFont fontFor(TextStyle style);
/// A label that never interprets its text.
QLabel* plainLabel(const QString& text = {}, TextStyle style = TextStyle::Body, QWidget* parent = nullptr);
/// The same, wrapping and selectable.
QLabel* paragraph(const QString& text = {}, TextStyle style = TextStyle::Body, QWidget* parent = nullptr);

/// One line of plain text that loses its middle when room is short, and then shows all of it as a tooltip.
class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(const QString& text = {}, TextStyle style = TextStyle::Body, QWidget* parent = nullptr);
    const QString& fullText() const { return m_fullText; }
    void setFullText(const QString& text);
    QSize sizeHint() const override;
    QSize minimumSizeHint() const override;

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void elide();
    QString m_fullText;
};

}  // namespace ember::ui
