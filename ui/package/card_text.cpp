#include "ui/package/card_text.h"

#include "ui/common/text.h"

#include <QAbstractTextDocumentLayout>
#include <QBuffer>
#include <QDesktopServices>
#include <QImageReader>

namespace ember::ui {

QImage pictureIn(const Bytes& content, QSize room) {
    QByteArray bytes =
        QByteArray::fromRawData(reinterpret_cast<const char*>(content.data()), static_cast<qsizetype>(content.size()));
    QBuffer buffer(&bytes);
    QImageReader reader(&buffer);
    // An SVG could draw files from elsewhere.
    const QImage image = QList<QByteArray>{"png", "jpeg", "gif"}.contains(reader.format()) ? reader.read() : QImage();
    const bool fits = image.width() <= room.width() && image.height() <= room.height();
    return fits ? image : image.scaled(room, Qt::KeepAspectRatio, Qt::SmoothTransformation);
}

CardText::Pictures CardText::picturesOf(const Package& package, int widest) {
    constexpr std::size_t mostPictures = 50;
    const std::string markdown = package.manifest.cardText("model_description");
    Pictures pictures;
    for (const auto& [path, file] : package.files) {
        if (file.content && path.starts_with("misc/") && pictures.size() < mostPictures &&
            markdown.find("@" + path) != std::string::npos)
            pictures[toQString("@" + path)] = pictureIn(*file.content, {widest, widest});
    }
    return pictures;
}

CardText::CardText(Height height) {
    setObjectName("description");
    setAccessibleName(tr("Description"));
    setFrameShape(NoFrame);
    setOpenLinks(false);
    document()->setDocumentMargin(0);
    if (height == Height::OfText) {
        setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
        connect(document()->documentLayout(), &QAbstractTextDocumentLayout::documentSizeChanged, this,
                [this](const QSizeF& size) { setFixedHeight(qRound(size.height()) + 4); });
    }
    connect(this, &QTextBrowser::highlighted, this,
            [this](const QUrl& link) { setToolTip(link.isEmpty() ? QString() : plainToolTip(link.toString())); });
    connect(this, &QTextBrowser::anchorClicked, this, [](const QUrl& link) {
        if (link.scheme() == "https")
            QDesktopServices::openUrl(link);
    });
}

void CardText::show(const QString& markdown, Pictures pictures) {
    constexpr qsizetype longest = 100'000;
    m_pictures = std::move(pictures);
    document()->clear();
    document()->setMarkdown(markdown.left(longest),
                            {QTextDocument::MarkdownDialectGitHub, QTextDocument::MarkdownNoHTML});
}

QVariant CardText::loadResource(int /*type*/, const QUrl& name) {
    // Given nothing, Qt would go on to look on the disk.
    QImage blank(1, 1, QImage::Format_ARGB32);
    blank.fill(Qt::transparent);
    const auto found = m_pictures.find(name.path());
    return name.isRelative() && found != m_pictures.end() && !found->second.isNull() ? found->second : blank;
}

}  // namespace ember::ui
