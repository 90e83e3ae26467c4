#pragma once

#include "ui/generate/prompt_form.h"
#include "ui/generate/reply_stream.h"

class QSplitter;

namespace ember::ui {

class Banner;
class Document;
class ElidedLabel;
class Panel;
class ShadeLegend;
class TokenInspector;
class TokenView;

/// Streams a model's reply, and looks inside it. A reply under ablations, or after a change to the model, has the one
/// without them beside it.
class GeneratePage : public QWidget {
    Q_OBJECT
public:
    /// It fills `side` with its controls.
    GeneratePage(Document& document, QWidget& side, QWidget* parent);
    ~GeneratePage() override;

    PromptForm& form() const { return *m_form; }
    void generate();

signals:
    /// By the main button. The forward pass may have to be waited for.
    void generateRequested();

protected:
    void showEvent(QShowEvent* event) override;

private:
    void fillSide(QWidget& side);
    QWidget* makeReplies();
    const sketch::Ablations& ablations() const { return m_edits.back(); }
    /// Writes the reply to `m_request`, with the model and the ablations as they are now.
    void write();
    void followDocument();
    void continueFrom(std::size_t index, media::TokenId rival);
    void followEdits();
    void stop();
    void followEnd(const Diagnostics& notes);
    void showState();
    void showLegend(std::optional<double> attentionScale);

    Document& m_document;
    std::shared_ptr<Generators> m_generators;
    ReplyStream m_stream;
    ReplyStream m_baseline;
    std::shared_ptr<const ReplyRequest> m_request;
    std::weak_ptr<const Model> m_asked;         ///< The model that it was last put to.
    std::vector<sketch::Ablations> m_edits{1};  ///< Each state of them, for undoing. The first is empty.
    QString m_notes;                            ///< Those that have been shown.

    Banner* m_banner;
    PromptForm* m_form;
    QPushButton* m_start = nullptr;
    QPushButton* m_stop = nullptr;
    QWidget* m_editCard = nullptr;
    QLabel* m_editList = nullptr;
    QLabel* m_invitation;
    QSplitter* m_panes = nullptr;
    TokenView* m_text;
    Panel* m_panel = nullptr;
    ShadeLegend* m_legend;
    ElidedLabel* m_status;
    Panel* m_baselinePanel = nullptr;
    ElidedLabel* m_difference;
    TokenInspector* m_inspector;
};

}  // namespace ember::ui
