#include "ui/generate/attention_view.h"

#include "core/api/generating/exported_model.h"
#include "core/api/generating/speech.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/share_table.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/generate/head_grid.h"
#include "ui/generate/reply_stream.h"
#include "ui/generate/shades.h"

#include <QBoxLayout>
#include <QMouseEvent>
#include <QPainter>
#include <QPushButton>
#include <QToolButton>

#include <cmath>
#include <numeric>

namespace ember::ui {
namespace {

constexpr std::size_t rankedKeys = 20;

double scaleOf(const Look& look, const Head& head) {
    constexpr float leastScale = 1e-4F;
    return std::max(look.peaks.at(head), leastScale);
}

}  // namespace

/// A head's weights along all of its keys. Where keys share a pixel, it has the strongest of them.
class AttentionView::Strip final : public QWidget {
public:
    explicit Strip(AttentionView& view) : m_view(view) {
        setFixedHeight(space(11));
        setAccessibleName(AttentionView::tr("The head's weights from the first position to the last"));
        setToolTip(accessibleName());
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        painter.fillRect(rect(), colours().surface);
        const std::span<const float> weights = m_view.weights();
        if (weights.empty())
            return;
        const double scale = scaleOf(*m_view.m_look, *m_view.m_grid->chosen());
        for (int x = 0; x < width(); ++x) {
            const double share = weights[strongestAt(x, 0)] / scale;
            const int bar = share > 0 ? static_cast<int>(std::ceil(std::min(share, 1.0) * height())) : 0;
            painter.fillRect(x, height() - bar, 1, bar, colours().info);
        }
    }

    void mousePressEvent(QMouseEvent* event) override {
        if (!m_view.weights().empty())
            m_view.showKey(strongestAt(event->pos().x(), space(1)));
    }

private:
    std::size_t strongestAt(int x, int reach) const {
        const std::span<const float> weights = m_view.weights();
        const auto keyAt = [&](int pixel) { return weights.size() * std::clamp(pixel, 0, width()) / width(); };
        const std::size_t first = std::min(keyAt(x - reach), weights.size() - 1);
        const std::size_t end = std::max(first + 1, keyAt(x + reach + 1));
        return std::ranges::max_element(weights.subspan(first, end - first)) - weights.begin();
    }

    AttentionView& m_view;
};

AttentionView::AttentionView(const ReplyStream& stream)
    : m_stream(stream), m_self(toolButton("selfAttention", tr("Self"), tr("Attention to the earlier tokens"))),
      m_cross(toolButton("crossAttention", tr("Cross"), tr("Attention to the encoder's text or sound"))),
      m_kinds(eitherOr(m_self, m_cross)), m_grid(new HeadGrid),
      m_name(named(plainLabel({}, TextStyle::Strong), "headName")),
      m_zero(makeButton(tr("Zero the Head"), "zeroHead", ButtonLook::Plain,
                        [this] {
                            const Head& head = *m_grid->chosen();
                            emit ablationsWanted(withHeadToggled(m_ablations, head.layer, head.index));
                        })),
      m_drop(makeButton(tr("Drop the Layer"), "dropLayer", ButtonLook::Plain,
                        [this] { emit ablationsWanted(withLayerToggled(m_ablations, m_grid->chosen()->layer)); })),
      m_strip(new Strip(*this)), m_ranking(makeShareTable("attended", tr("What the head attends to most"))) {
    auto* legend = new ShadeLegend;
    legend->setScale(headShade, tr("Strongest weight 0"), "100%");
    legend->setToolTip(tr("Without the weight of the first token, on which most heads rest"));
    m_kinds->hide();
    m_zero->setToolTip(tr("Write the reply without this head. Only a head of self-attention can be zeroed."));
    m_drop->setToolTip(tr("Write the reply without this layer"));
    m_name->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    addAll(makeColumn(this, 0, 2), {Gap{1},
                                    addAll(tightRow(0), {m_kinds, Stretch{1}, legend}),
                                    m_grid,
                                    addAll(tightRow(space(1)), {{m_name, 1}, m_zero, m_drop}),
                                    m_strip,
                                    {m_ranking, 1}});

    connect(m_grid, &HeadGrid::choiceChanged, this, &AttentionView::showHead);
    connect(m_cross, &QToolButton::toggled, this, [this](bool isCross) {
        if (const std::optional<Head> head = m_grid->chosen(); head && head->isCross != isCross)
            m_grid->choose({head->layer, head->index, isCross});
    });
    connect(m_ranking, &QTreeWidget::currentItemChanged, this, [this](const QTreeWidgetItem* item) {
        if (item)
            showKey(item->data(0, Qt::UserRole).toULongLong());
    });
    showHead();
}

void AttentionView::setLook(LookPtr look) {
    m_look = std::move(look);
    m_grid->setLook(m_look);
    if (m_look)
        m_kinds->setVisible(std::ranges::any_of(m_look->attention, &runtime::AttentionRows::isCross));
    showHead();
}

void AttentionView::setAblations(const sketch::Ablations& ablations) {
    m_ablations = ablations;
    m_grid->setAblations(ablations);
    showHead();
}

std::span<const float> AttentionView::weights() const {
    return m_look && m_grid->chosen() ? m_look->weightsOf(*m_grid->chosen()) : std::span<const float>();
}

std::optional<std::size_t> AttentionView::firstToken() const {
    const std::size_t firstDecoded = m_stream.reply().firstDecoded;
    if (!m_grid->chosen()->isCross)
        return firstDecoded;
    return firstDecoded > 0 ? std::optional<std::size_t>(0) : std::nullopt;
}

std::optional<Overlay> AttentionView::overlay() const {
    const std::span<const float> row = weights();
    if (row.empty() || !firstToken())
        return std::nullopt;
    return Overlay{*firstToken(), {row.begin(), row.end()}, scaleOf(*m_look, *m_grid->chosen())};
}

void AttentionView::showKey(std::size_t key) {
    if (const auto first = firstToken())
        emit tokenWanted(*first + key);
}

void AttentionView::showHead() {
    const std::optional<Head>& head = m_grid->chosen();
    const bool isDropped = head && m_ablations.droppedLayers.contains(head->layer);
    const bool isZeroed = head && !head->isCross && m_ablations.zeroedHeads.contains({head->layer, head->index});
    if (head) {
        (head->isCross ? m_cross : m_self)->setChecked(true);
        m_name->setText(tr("Layer %1, head %2").arg(head->layer).arg(head->index));
    } else {
        m_name->setText(m_look ? tr("No attention") : QString());
    }
    m_zero->setText(isZeroed ? tr("Restore the Head") : tr("Zero the Head"));
    m_zero->setEnabled(isZeroed || (head && !head->isCross && !isDropped && (!m_look || !weights().empty())));
    m_drop->setText(isDropped ? tr("Restore the Layer") : tr("Drop the Layer"));
    m_drop->setEnabled(head.has_value());
    for (QPushButton* button : {m_zero, m_drop})
        button->setHidden(api::isExportedLanguageModel(m_stream.reply().model));
    m_strip->update();
    showRanking();
    emit headChanged();
}

void AttentionView::showRanking() {
    const std::span<const float> row = weights();
    std::vector<std::size_t> keys(row.size());
    std::iota(keys.begin(), keys.end(), 0);
    std::erase_if(keys, [&](std::size_t key) { return !(row[key] > 0); });
    const std::size_t count = std::min(keys.size(), rankedKeys);
    std::ranges::partial_sort(keys, keys.begin() + static_cast<std::ptrdiff_t>(count), {},
                              [&](std::size_t key) { return std::pair(-row[key], key); });

    const QSignalBlocker quiet(m_ranking);
    const ShownReply& reply = m_stream.reply();
    const std::optional<std::size_t> first = row.empty() ? 0 : firstToken();
    resetShareTable(*m_ranking,
                    {first ? tr("Token") : tr("Time in the encoder's window"), tr("Position"), tr("Weight")});
    for (const std::size_t key : std::span(keys).first(count)) {
        QString name;
        if (!first)
            name = tr("%1 s").arg(api::windowSeconds(reply.model.compiled->config.get()) * key / row.size(), 0, 'f', 2);
        else if (*first + key < reply.tokens.size())
            name = quoted(reply.tokens[*first + key]);
        QTreeWidgetItem* item = addShareRow(*m_ranking, {name, QString::number(key), formatShare(row[key])}, row[key]);
        item->setData(0, Qt::UserRole, static_cast<qulonglong>(key));
        item->setData(2, shareColourRole, colours().series[1]);
    }
}

}  // namespace ember::ui
