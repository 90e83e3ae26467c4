#pragma once

#include "ui/generate/reply.h"

#include <QTextEdit>

namespace ember::ui {

class ReplyStream;

/// One head's attention, laid over the text.
struct Overlay {
    std::size_t firstToken = 0;
    std::vector<float> weights;
    double scale = 1;  ///< The weight that gets the strongest colour.
};

/// A prompt and its reply as running text, with a colour behind each token. A click or the arrows select one.
class TokenView : public QTextEdit {
    Q_OBJECT
public:
    enum class Scrolls { No, Yes };

    explicit TokenView(const ReplyStream& stream);

    const ShownReply& reply() const;
    std::optional<std::size_t> selected() const;
    void select(std::size_t index, Scrolls scrolls = Scrolls::Yes);
    void deselect();
    void scrollTo(std::size_t index);
    /// In place of the probabilities.
    void setOverlay(std::optional<Overlay> overlay);
    /// Underlines the token at whose position the model is looked at.
    void setQuery(std::optional<std::size_t> index);

    /// Invalid for a token that has none.
    QColor shadeOf(std::size_t index) const;
    /// In the viewport; several where the token wraps, or changes direction.
    QList<QRectF> boxesOf(std::size_t index) const;

signals:
    void selectionMoved();

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    bool viewportEvent(QEvent* event) override;

private:
    /// Where a token is in the document. A part of a character has no length.
    struct Range {
        int begin = 0;
        int end = 0;
    };

    void startAgain();
    void addNewTokens();
    std::size_t nearest(const QPoint& point) const;
    std::optional<std::size_t> tokenAt(const QPoint& point) const;
    QString describe(std::size_t index) const;

    const ReplyStream& m_stream;
    std::vector<Range> m_ranges;
    std::optional<std::size_t> m_selected;  ///< It may lie beyond a reply that is being written again.
    std::optional<std::size_t> m_query;
    std::optional<Overlay> m_overlay;
    bool m_followsEnd = true;
};

}  // namespace ember::ui
