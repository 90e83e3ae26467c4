#include "ui/common/text.h"

#include "core/base/path_text.h"
#include "core/base/text.h"
#include "core/model/hub.h"

#include <QApplication>
#include <QDir>
#include <QFile>
#include <QFontDatabase>

namespace ember::ui {
namespace {

constexpr std::size_t mostShownBytes = 2000;

void applyStyle(QLabel& label, TextStyle style) {
    label.setTextFormat(Qt::PlainText);
    label.setFont(fontFor(style));
    label.setProperty("muted", style == TextStyle::Muted || style == TextStyle::Caption);
}

}  // namespace

QString toQString(std::string_view text) {
    return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

QString displayText(std::string_view text) {
    if (text.size() <= mostShownBytes)
        return toQString(printable(text));
    std::size_t end = mostShownBytes;
    while (end > mostShownBytes - 4 && continuesCharacter(text[end]))
        --end;
    return toQString(printable(text.substr(0, end))) + "…";
}

QString breakable(const QString& text) {
    constexpr QChar zeroWidthSpace(0x200b);
    constexpr int shortestPiece = 8;
    constexpr int longestPiece = 24;
    QString result;
    int piece = 0;
    for (const QChar letter : text) {
        result += letter;
        piece = letter.isSpace() ? 0 : piece + 1;
        const bool separates = letter == '.' || letter == '/' || letter == QDir::separator() || letter == '_';
        if (piece >= (separates ? shortestPiece : longestPiece) && !letter.isHighSurrogate()) {
            result += zeroWidthSpace;
            piece = 0;
        }
    }
    return result;
}

QString plainToolTip(const QString& text) {
    if (text.isEmpty())
        return {};
    constexpr qsizetype longestUnwrapped = 100;
    const QString wrapping = text.size() > longestUnwrapped ? "pre-wrap" : "pre";
    QStringList lines = text.split('\n');
    for (QString& line : lines)
        line = toQString(printable(line.toStdString())).toHtmlEscaped();
    return "<p style=\"white-space:" + wrapping + "\">" + lines.join('\n') + "</p>";
}

QString withoutMnemonics(QString text) {
    text.replace('&', "&&");
    return text;
}

std::filesystem::path toPath(const QString& path) {
    // An address keeps its slashes.
    return (path.contains("://") ? path : QDir::toNativeSeparators(path)).toStdString();
}

QString fromPath(const std::filesystem::path& path) {
    return QString::fromStdString(pathText(path));
}

QString fileNameOf(const std::filesystem::path& path) {
    const std::filesystem::path whole = path.has_filename() ? path : path.parent_path();
    // In Hugging Face's cache, a model's folder has a hash for a name.
    const std::string repository = whole.parent_path().filename() == "snapshots" ? cachedRepositoryOf(whole) : "";
    return displayText(repository.empty() ? whole.filename().string() : repository.substr(repository.find('/') + 1));
}

QString shippedText(const QString& path) {
    QFile file(path);
    return file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
}

QString formatShare(double share) {
    if (share > 0 && share < 0.001)
        return "<0.1%";
    return QString::number(share * 100, 'f', share >= 0.9995 ? 0 : 1) + '%';
}

QFont fontFor(TextStyle style) {
    QFont font = QApplication::font();
    // Windows's font has no medium weight, and would be drawn as regular.
    const QFont::Weight strong = font.family() == QLatin1String("Segoe UI") ? QFont::DemiBold : QFont::Medium;
    const auto set = [&font](double scale, QFont::Weight weight) {
        font.setPointSizeF(QFontInfo(font).pointSizeF() * scale);
        font.setWeight(weight);
    };
    switch (style) {
    case TextStyle::Body:
    case TextStyle::Muted: break;
    case TextStyle::Caption: set(0.9, QFont::Normal); break;
    case TextStyle::Strong: font.setWeight(strong); break;
    case TextStyle::Heading: set(1.15, strong); break;
    case TextStyle::Title: set(1.75, strong); break;
    case TextStyle::Code:
        font.setFamilies(QFontDatabase::systemFont(QFontDatabase::FixedFont).families());
        // Qt's choice on Windows is too faint to read at length.
        if (font.family() == QLatin1String("Courier New"))
            font.setFamilies({"Consolas", font.family()});
        set(0.92, QFont::Normal);
        break;
    }
    return font;
}

QLabel* plainLabel(const QString& text, TextStyle style, QWidget* parent) {
    auto* label = new QLabel(parent);
    applyStyle(*label, style);
    label->setText(text);
    return label;
}

QLabel* paragraph(const QString& text, TextStyle style, QWidget* parent) {
    QLabel* label = plainLabel(text, style, parent);
    label->setWordWrap(true);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    // Otherwise one long word, such as a path, would force the whole window to be as wide.
    label->setMinimumWidth(1);
    return label;
}

ElidedLabel::ElidedLabel(const QString& text, TextStyle style, QWidget* parent) : QLabel(parent) {
    applyStyle(*this, style);
    setFullText(text);
}

void ElidedLabel::setFullText(const QString& text) {
    m_fullText = text;
    elide();
    updateGeometry();
}

QSize ElidedLabel::sizeHint() const {
    return {fontMetrics().horizontalAdvance(m_fullText) + 2, QLabel::sizeHint().height()};
}

QSize ElidedLabel::minimumSizeHint() const {
    return {std::min(sizeHint().width(), fontMetrics().height() * 2), QLabel::minimumSizeHint().height()};
}

void ElidedLabel::resizeEvent(QResizeEvent* event) {
    QLabel::resizeEvent(event);
    elide();
}

void ElidedLabel::elide() {
    const QString shown = fontMetrics().elidedText(m_fullText, Qt::ElideMiddle, contentsRect().width());
    setText(shown);
    setToolTip(shown == m_fullText ? QString() : plainToolTip(m_fullText));
}

}  // namespace ember::ui
