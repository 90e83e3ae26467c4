#pragma once

#include "ui/generate/look.h"
#include "ui/generate/token_view.h"

class QLabel;
class QPushButton;
class QToolButton;
class QTreeWidget;

namespace ember::ui {

class HeadGrid;

/// The overview of all heads, and where the chosen one looks: along the whole text, and as a ranking.
class AttentionView : public QWidget {
    Q_OBJECT
public:
    explicit AttentionView(const ReplyStream& stream);

    /// Null while there is none for the selected token.
    void setLook(LookPtr look);
    void setAblations(const sketch::Ablations& ablations);
    /// Nothing where the chosen head does not look at text.
    std::optional<Overlay> overlay() const;

signals:
    void headChanged();
    /// The user wants to see this token in the text.
    void tokenWanted(std::size_t index);
    void ablationsWanted(const ember::sketch::Ablations& ablations);

private:
    class Strip;
    std::span<const float> weights() const;
    /// The token of the first key; nothing where the keys are moments of a sound.
    std::optional<std::size_t> firstToken() const;
    void showHead();
    void showRanking();
    void showKey(std::size_t key);

    const ReplyStream& m_stream;
    LookPtr m_look;
    sketch::Ablations m_ablations;
    QToolButton* m_self;
    QToolButton* m_cross;
    QWidget* m_kinds;
    HeadGrid* m_grid;
    QLabel* m_name;
    QPushButton* m_zero;
    QPushButton* m_drop;
    Strip* m_strip;
    QTreeWidget* m_ranking;
};

}  // namespace ember::ui
