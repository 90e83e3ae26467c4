#include "ui/common/theme.h"

#include "core/base/platform/desktop.h"
#include "ui/common/text.h"

#include <QApplication>
#include <QFontDatabase>
#include <QIconEngine>
#include <QPainter>
#include <QPixmapCache>
#include <QPointer>
#include <QSvgRenderer>
#include <QWidget>

namespace ember::ui {
namespace {

const Colours& lightColours() {
    static const Colours light{
        .dark = false,
        .window = 0xf5f4f2,
        .surface = 0xffffff,
        .raised = 0xecebe8,
        .border = 0xdedcd8,
        .text = 0x22201e,
        .muted = 0x6b6761,
        .accent = 0xc94f12,
        .onAccent = 0xffffff,
        .selection = 0xfbe6d8,
        .error = 0xc22f3a,
        .warning = 0x9a6700,
        .success = 0x23784a,
        .info = 0x2a69b8,
        .series = {0xe0702f, 0x3d7fc4, 0x2f9c88, 0x8d68c4, 0xcfa021, 0xcc5c8a, 0x6c9a3b, 0x7d8590}};
    return light;
}

const Colours& darkColours() {
    static const Colours dark{
        .dark = true,
        .window = 0x17181b,
        .surface = 0x1f2024,
        .raised = 0x2c2e33,
        .border = 0x34363c,
        .text = 0xe9e7e4,
        .muted = 0x9d9da3,
        .accent = 0xf58a4b,
        .onAccent = 0x1f1208,
        .selection = 0x45312a,
        .error = 0xf4747c,
        .warning = 0xe3b341,
        .success = 0x62c48d,
        .info = 0x74aef2,
        .series = {0xf08a4e, 0x62a3e8, 0x4dbfa8, 0xae8de6, 0xe3bd4d, 0xe683ab, 0x93bf62, 0x979ea8}};
    return dark;
}

bool isDark = false;
constexpr const char* styledByParts = "styledByParts";

QPalette paletteOf(const Colours& theme) {
    QPalette palette(theme.raised, theme.window);
    const std::pair<QPalette::ColorRole, QColor> roles[] = {
        {QPalette::Base, theme.surface},        {QPalette::AlternateBase, blend(theme.surface, theme.window, 0.6)},
        {QPalette::ToolTipBase, theme.surface}, {QPalette::PlaceholderText, theme.muted},
        {QPalette::Highlight, theme.selection}, {QPalette::Link, theme.accent},
        {QPalette::LinkVisited, theme.accent},  {QPalette::Mid, theme.border},
    };
    for (const auto& [role, colour] : roles)
        palette.setColor(role, colour);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText,
                            QPalette::HighlightedText}) {
        palette.setColor(role, theme.text);
        palette.setColor(QPalette::Disabled, role, blend(theme.window, theme.text, 0.38));
    }
    return palette;
}

QString styleSheetOf(const Colours& theme) {
    const std::pair<const char*, QColor> names[] = {
        {"@window", theme.window},
        {"@surface", theme.surface},
        {"@raised", theme.raised},
        {"@border", theme.border},
        {"@text", theme.text},
        {"@muted", theme.muted},
        {"@accent", theme.accent},
        {"@onAccent", theme.onAccent},
        {"@selection", theme.selection},
        {"@hover", blend(theme.surface, theme.text, 0.05)},
        {"@outline", blend(theme.border, theme.text, 0.16)},
        {"@disabled", blend(theme.window, theme.text, 0.38)},
        {"@pressedAccent", blend(theme.accent, theme.text, 0.15)},
    };
    QString sheet = shippedText(":/theme.qss");
    for (const auto& [name, colour] : names)
        sheet.replace(name, colour.name());
    return sheet;
}

/// A new sheet for the application would restyle every widget at once, those of all hidden tabs too. So the
/// application keeps its first sheet, and each window or page has another laid over it when it comes into sight.
class Restyler final : public QObject {
public:
    using QObject::QObject;

    void use(const QString& sheet) {
        if (qApp->styleSheet().isEmpty()) {
            qApp->setStyleSheet(sheet);
            qApp->installEventFilter(this);
        }
        m_overlay = sheet == qApp->styleSheet() ? QString() : sheet;
        QList<QPointer<QWidget>> inSight;
        for (QWidget* widget : QApplication::allWidgets()) {
            if (widget->isVisible() && takesSheet(*widget))
                inSight << widget;
        }
        for (QWidget* widget : inSight)
            restyle(widget);
    }

protected:
    bool eventFilter(QObject* watched, QEvent* event) override {
        if ((event->type() == QEvent::Polish || event->type() == QEvent::Show) && watched->isWidgetType())
            restyle(static_cast<QWidget*>(watched));
        return false;
    }

private:
    static bool takesSheet(const QWidget& widget) {
        const QWidget* parent = widget.parentWidget();
        return !widget.property(styledByParts).toBool() && widget.windowType() != Qt::ToolTip &&
               (parent ? parent->property(styledByParts).toBool() : widget.testAttribute(Qt::WA_WState_Created));
    }

    void restyle(QWidget* widget) const {
        if (widget && takesSheet(*widget) && widget->styleSheet() != m_overlay)
            widget->setStyleSheet(m_overlay);
    }

    QString m_overlay;
};

/// The desktop's font is kept. Only where it names none, and Qt falls back on DejaVu, is a narrower one chosen.
void improveFallbackFont() {
    // Under Wine, Qt asks for these two, finds neither, and would take the first font of all.
    QFont::insertSubstitution("Courier New", "DejaVu Sans Mono");
    QFont::insertSubstitutions("MS Shell Dlg", {"Segoe UI", "Roboto", "Tahoma"});
    if (!QFontInfo(QApplication::font()).family().startsWith("DejaVu") || !QFontDatabase::hasFamily("Roboto"))
        return;
    QFont font("Roboto", 10);
    font.setHintingPreference(QFont::PreferVerticalHinting);
    font.setStyleStrategy(QFont::NoSubpixelAntialias);
    QApplication::setFont(font);
}

class TintedIcon final : public QIconEngine {
public:
    TintedIcon(QString name, QColor Colours::* colour) : m_name(std::move(name)), m_colour(colour) {}

    QIconEngine* clone() const override { return new TintedIcon(m_name, m_colour); }

    void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State state) override {
        const int side = std::min(rect.width(), rect.height());
        QRect square(0, 0, side, side);
        square.moveCenter(rect.center());
        painter->drawPixmap(square, pixmap(square.size() * painter->device()->devicePixelRatio(), mode, state));
    }

    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State /*state*/) override {
        const QColor colour =
            mode == QIcon::Disabled ? blend(colours().window, colours().text, 0.28) : colours().*m_colour;
        const QString key = QString("icon %1 %2 %3x%4").arg(m_name, colour.name()).arg(size.width()).arg(size.height());
        QPixmap picture;
        if (size.isEmpty() || QPixmapCache::find(key, &picture))
            return picture;
        picture = QPixmap(size);
        picture.fill(Qt::transparent);
        QPainter painter(&picture);
        QSvgRenderer(shippedText(":/icons/" + m_name + ".svg").replace("currentColor", colour.name()).toUtf8())
            .render(&painter);
        painter.end();
        QPixmapCache::insert(key, picture);
        return picture;
    }

private:
    QString m_name;
    QColor Colours::* m_colour;
};

}  // namespace

const Colours& colours() {
    return isDark ? darkColours() : lightColours();
}

void applyTheme(Theme theme) {
    // Qt 6.4 tells the desktop's scheme only through the palette that the application starts with, if at all.
    static const bool systemIsDark = [] {
        const bool dark = prefersDarkWindows() || QApplication::palette().color(QPalette::Window).lightness() < 128;
        QApplication::setStyle("Fusion");
        improveFallbackFont();
        return dark;
    }();
    isDark = theme == Theme::Dark || (theme == Theme::System && systemIsDark);
    // Lets a palette reach the widgets that the sheet styles, with the event that announces it.
    QApplication::setAttribute(Qt::AA_UseStyleSheetPropagationInWidgetStyles);
    QApplication::setPalette(paletteOf(colours()));
    static auto* const restyler = new Restyler(qApp);
    restyler->use(styleSheetOf(colours()));
}

void styleByParts(QWidget& container) {
    container.setProperty(styledByParts, true);
}

QColor blend(const QColor& under, const QColor& over, double amount) {
    const auto mix = [amount](int from, int to) { return qRound(from + (to - from) * amount); };
    return {mix(under.red(), over.red()), mix(under.green(), over.green()), mix(under.blue(), over.blue())};
}

int space(int steps) {
    return steps * std::max(3, qRound(QFontMetrics(QApplication::font()).height() / 4.0));
}

QIcon icon(const QString& name, QColor Colours::* colour) {
    return QIcon(new TintedIcon(name, colour));
}

}  // namespace ember::ui
