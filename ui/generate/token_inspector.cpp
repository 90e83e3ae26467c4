#include "ui/generate/token_inspector.h"

#include "core/api/generating/exported_model.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/share_table.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/generate/attention_view.h"
#include "ui/generate/generators.h"
#include "ui/generate/layers_view.h"
#include "ui/generate/reply_stream.h"

#include <QBoxLayout>
#include <QScrollArea>
#include <QTabWidget>
#include <QToolButton>

namespace ember::ui {
namespace {
enum View { Rivals, Attention, Layers };
}

TokenInspector::TokenInspector(const ReplyStream& stream, TokenView& text, std::shared_ptr<Generators> generators)
    : m_stream(stream), m_text(text), m_generators(std::move(generators)),
      m_token(named(new ElidedLabel({}, TextStyle::Heading), "tokenName")),
      m_place(named(new ElidedLabel({}, TextStyle::Caption), "tokenPlace")),
      m_reading(toolButton("readingIt", tr("Reading it"), tr("Look at this token's own position"))),
      m_moments(eitherOr(
          toolButton("predictingIt", tr("Predicting it"), tr("Look at the position before, which predicts this token")),
          m_reading)),
      m_views(named(new QTabWidget, "tokenViews", tr("Views of the token"))),
      m_rivals(makeShareTable("rivals", tr("The likeliest tokens at this place"))),
      m_hint(paragraph({}, TextStyle::Caption)), m_attention(new AttentionView(stream)), m_layers(new LayersView),
      m_unseen(named(paragraph({}, TextStyle::Caption), "unseenInside")) {
    auto* rivals = new QWidget;
    addAll(makeColumn(rivals, 0, 2), {Gap{1}, m_hint, {m_rivals, 1}});
    m_views->addTab(rivals, tr("Rivals"));
    m_views->addTab(makeScrolling(m_attention), tr("Attention"));
    m_views->addTab(m_layers, tr("Layers"));
    QSizePolicy keepsRoom = m_moments->sizePolicy();
    keepsRoom.setRetainSizeWhenHidden(true);
    m_moments->setSizePolicy(keepsRoom);
    addAll(makeColumn(this, 0, 0), {new JobBar(m_looking),
                                    addAll(tightRow(space(2)), {{m_token, 1}, m_moments}),
                                    m_place,
                                    {m_views, 1},
                                    m_unseen});

    const auto choose = [this](const QTreeWidgetItem* item) {
        const std::optional<std::size_t> index = m_text.selected();
        const media::TokenId rival = item->data(0, Qt::UserRole).toLongLong();
        if (index && *index >= m_stream.reply().firstWritten && rival != m_stream.reply().tokens[*index].id)
            emit rivalChosen(*index, rival);
    };
    connect(m_rivals, &QTreeWidget::itemClicked, this, choose);
    connect(m_rivals, &QTreeWidget::itemActivated, this, choose);
    connect(m_attention, &AttentionView::headChanged, this, &TokenInspector::showOverlay);
    connect(m_attention, &AttentionView::tokenWanted, &text, &TokenView::scrollTo);
    connect(m_attention, &AttentionView::ablationsWanted, this, &TokenInspector::ablationsWanted);
    connect(m_layers, &LayersView::ablationsWanted, this, &TokenInspector::ablationsWanted);
    connect(m_views, &QTabWidget::currentChanged, this, &TokenInspector::follow);
    connect(m_reading, &QToolButton::toggled, this, &TokenInspector::follow);
    connect(&text, &TokenView::selectionMoved, this, &TokenInspector::follow);
    connect(&stream, &ReplyStream::replaced, this, [this] {
        m_looking.abandon();
        m_position.reset();
        setLook(nullptr);
    });
    connect(&stream, &ReplyStream::advanced, this, &TokenInspector::follow);
    follow();
}

TokenInspector::~TokenInspector() {
    discardLater(std::move(m_generators));
}

void TokenInspector::setAblations(const sketch::Ablations& ablations) {
    m_attention->setAblations(ablations);
    m_layers->setAblations(ablations);
}

std::optional<std::size_t> TokenInspector::wantedPosition() const {
    const ShownReply& reply = m_stream.reply();
    const std::optional<std::size_t> index = m_text.selected();
    if (!index || *index < reply.firstDecoded || m_stream.isWriting())
        return std::nullopt;
    const std::size_t position = *index - reply.firstDecoded;
    // A token of the reply has come with its rivals.
    if (m_views->currentIndex() == Rivals)
        return *index < reply.firstWritten && position > 0 ? std::optional(position - 1) : std::nullopt;
    return m_reading->isChecked() || position == 0 ? position : position - 1;
}

void TokenInspector::follow() {
    if (const std::optional<std::size_t> position = wantedPosition(); position != m_position) {
        m_position = position;
        m_looking.abandon();
        setLook(nullptr);
        if (position)
            look(*position);
    }
    m_moments->setVisible(m_views->currentIndex() != Rivals);
    showHeading();
    showLimits();
    showRivals();
    showOverlay();
}

void TokenInspector::look(std::size_t position) {
    const ShownReply& reply = m_stream.reply();
    m_looking.start(
        [generators = m_generators, model = reply.model, ablations = reply.ablations, ids = reply.ids(),
         position](Progress& progress) {
            LookPtr look;
            generators->use(model, ablations, progress, [&](api::Generator& generator) {
                progress.begin("Looking inside");
                look = std::make_shared<const Look>(generator.look(ids, position, progress));
            });
            return look;
        },
        [this](LookPtr look) {
            setLook(std::move(look));
            showRivals();
        },
        [this](const Error& error) { emit failed(error); });
}

void TokenInspector::setLook(LookPtr look) {
    m_look = std::move(look);
    m_attention->setLook(m_look);
    m_layers->setLook(m_look);
    showLimits();
}

void TokenInspector::showLimits() {
    const bool isExported = api::isExportedLanguageModel(m_stream.reply().model);
    m_views->setTabEnabled(Layers, !isExported);
    m_unseen->setVisible(isExported);
    if (isExported)
        m_unseen->setText(toQString(api::describeUnseen(!m_look || !m_look->attention.empty())));
}

void TokenInspector::showHeading() {
    const ShownReply& reply = m_stream.reply();
    const std::optional<std::size_t> index = m_text.selected();
    if (!index) {
        m_token->setFullText(tr("No token is selected"));
        m_place->setFullText(tr("Click one in the text, or move there with the arrow keys."));
        return;
    }
    m_token->setFullText(quoted(reply.tokens[*index]));
    const QString id = QString::number(reply.tokens[*index].id);
    if (*index < reply.firstDecoded) {
        m_place->setFullText(tr("Id %1, in the encoder's text. Only the decoder can be looked into.").arg(id));
        return;
    }
    QString place = tr("Id %1, position %2.").arg(id).arg(*index - reply.firstDecoded);
    if (m_views->currentIndex() != Rivals && m_position)
        place += ' ' + tr("The model is at position %1, %2.")
                           .arg(QString::number(*m_position), quoted(reply.tokens[reply.firstDecoded + *m_position]));
    else if (m_views->currentIndex() != Rivals)
        place += ' ' + tr("Its inside is shown once the reply has ended.");
    m_place->setFullText(place);
}

void TokenInspector::showRivals() {
    const ShownReply& reply = m_stream.reply();
    const std::optional<std::size_t> index = m_text.selected();
    const bool isWritten = index && *index >= reply.firstWritten;
    std::vector<api::Candidate> rivals;
    std::optional<api::Candidate> taken;
    if (isWritten) {
        rivals = reply.tokens[*index].rivals;
        taken = reply.tokens[*index];
    } else if (m_look && !m_look->stages.empty() && m_views->currentIndex() == Rivals) {
        rivals = m_look->stages.back().predictions;
        taken = m_look->stages.back().next;
    }
    if (taken && std::ranges::count(rivals, taken->id, &api::Candidate::id) == 0)
        rivals.push_back(*taken);
    m_hint->setText(!index || isWritten ? tr("Choose a rival to continue from it.")
                                        : tr("What the model expected at this place of the prompt."));

    // The table stays as it is under the pointer while the reply grows.
    QList<QStringList> rows;
    for (const api::Candidate& rival : rivals)
        rows << QStringList{quoted(rival), rival.id != taken.value_or(api::Candidate{-1}).id ? QString() : tr("taken"),
                            formatShare(rival.probability)};
    if (std::exchange(m_rivalRows, rows) == rows && !rows.empty())
        return;
    resetShareTable(*m_rivals, {tr("Token"), {}, tr("Probability")});
    for (std::size_t row = 0; row < rivals.size(); ++row)
        addShareRow(*m_rivals, rows[static_cast<qsizetype>(row)], rivals[row].probability)
            ->setData(0, Qt::UserRole, static_cast<qlonglong>(rivals[row].id));
}

void TokenInspector::showOverlay() {
    const bool looksInside = m_views->currentIndex() != Rivals && m_position;
    m_text.setQuery(looksInside ? std::optional(m_stream.reply().firstDecoded + *m_position) : std::nullopt);
    std::optional<Overlay> overlay;
    // While the look is under way the text has no colours, so that it does not flash from one scale to the other.
    if (looksInside && m_views->currentIndex() == Attention)
        overlay = m_look ? m_attention->overlay() : Overlay();
    emit overlayChanged(overlay ? std::optional(overlay->scale) : std::nullopt);
    m_text.setOverlay(std::move(overlay));
}

}  // namespace ember::ui
