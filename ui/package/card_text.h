#pragma once

#include "core/model/package.h"

#include <QImage>
#include <QTextBrowser>

namespace ember::ui {

/// Null for bytes that are not a picture, or too large a one. It is scaled down to fit `room`.
QImage pictureIn(const Bytes& content, QSize room);

/// A model card's Markdown. It shows the package's own pictures and loads nothing else.
class CardText : public QTextBrowser {
    Q_OBJECT
public:
    /// Decoded pictures by their references, such as "@misc/plot.png".
    using Pictures = std::map<QString, QImage>;
    /// For a job.
    static Pictures picturesOf(const Package& package, int widest);

    enum class Height { OfText, Free };
    explicit CardText(Height height = Height::OfText);
    void show(const QString& markdown, Pictures pictures);
    QVariant loadResource(int type, const QUrl& name) override;

private:
    Pictures m_pictures;
};

}  // namespace ember::ui
