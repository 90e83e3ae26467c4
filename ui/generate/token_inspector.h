#pragma once

#include "ui/common/job.h"
#include "ui/generate/look.h"

#include <QWidget>

class QLabel;
class QTabWidget;
class QToolButton;
class QTreeWidget;

namespace ember::ui {

class AttentionView;
class ElidedLabel;
class Generators;
class LayersView;
class ReplyStream;
class TokenView;

/// The selected token's rivals, and what the model does there. It looks inside only for what is in sight.
class TokenInspector : public QWidget {
    Q_OBJECT
public:
    TokenInspector(const ReplyStream& stream, TokenView& text, std::shared_ptr<Generators> generators);
    ~TokenInspector() override;

    void setAblations(const sketch::Ablations& ablations);

signals:
    /// `index` counts in the reply's `tokens`.
    void rivalChosen(std::size_t index, ember::media::TokenId rival);
    void ablationsWanted(const ember::sketch::Ablations& ablations);
    /// The weight of the strongest colour in the text; nothing while that shows probabilities.
    void overlayChanged(std::optional<double> scale);
    void failed(const ember::Error& error);

private:
    /// The position to look at for the selected token; nothing where no look is needed or possible.
    std::optional<std::size_t> wantedPosition() const;
    void follow();
    void look(std::size_t position);
    void setLook(LookPtr look);
    void showHeading();
    void showLimits();
    void showRivals();
    void showOverlay();

    const ReplyStream& m_stream;
    TokenView& m_text;
    std::shared_ptr<Generators> m_generators;
    LookPtr m_look;
    std::optional<std::size_t> m_position;  ///< Of the look that is shown or under way.
    JobRunner m_looking;
    ElidedLabel* m_token;
    ElidedLabel* m_place;
    QToolButton* m_reading;
    QWidget* m_moments;
    QTabWidget* m_views;
    QTreeWidget* m_rivals;
    QList<QStringList> m_rivalRows;
    QLabel* m_hint;
    AttentionView* m_attention;
    LayersView* m_layers;
    QLabel* m_unseen;
};

}  // namespace ember::ui
