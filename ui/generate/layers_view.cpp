#include "ui/generate/layers_view.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/share_table.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/generate/reply.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QPushButton>
#include <QScrollBar>

namespace ember::ui {
namespace {

enum Column { Layer, Prediction, Next, Size };
constexpr std::int64_t embedding = -1;

std::int64_t layerOf(const api::Stage& stage) {
    return stage.layer ? static_cast<std::int64_t>(*stage.layer) : embedding;
}

QString withProbability(const api::Candidate& token) {
    return quoted(token) + "  " + formatShare(token.probability);
}

}  // namespace

LayersView::LayersView()
    : m_table(makeShareTable("lens", tr("Prediction and size of the residual stream by layer"))),
      m_likeliest(named(paragraph({}, TextStyle::Caption), "likeliest")),
      m_drop(makeButton(tr("Drop the Layer"), "dropStage", ButtonLook::Plain,
                        [this] { emit ablationsWanted(withLayerToggled(m_ablations, *currentLayer())); })) {
    m_likeliest->setFixedHeight(3 * m_likeliest->fontMetrics().lineSpacing());
    addAll(makeColumn(this, 0, 2), {Gap{1}, {m_table, 1}, addAll(tightRow(space(2)), {{m_likeliest, 1}, m_drop})});
    connect(m_table, &QTreeWidget::currentItemChanged, this, &LayersView::showCurrent);
    resetShareTable(*m_table, {tr("Layer"), tr("Prediction"), tr("Next token"), tr("Residual")}, 2);
    m_table->header()->setSectionResizeMode(Layer, QHeaderView::Fixed);
    m_table->header()->resizeSection(Layer, space(14));
    m_table->header()->resizeSection(Next, space(20));
    m_table->header()->resizeSection(Size, space(19));
    m_table->headerItem()->setToolTip(Prediction, tr("The logit lens: the likeliest token, if the model ended here"));
    m_table->headerItem()->setToolTip(Next, tr("The probability of the token that does follow"));
    m_table->headerItem()->setToolTip(Size, tr("The Euclidean norm of the residual stream"));
    showCurrent();
}

void LayersView::setLook(LookPtr look) {
    m_look = std::move(look);
    if (m_look)
        showStages();
    for (int row = 0; !m_look && row < m_table->topLevelItemCount(); ++row) {
        for (const Column column : {Prediction, Next, Size}) {
            m_table->topLevelItem(row)->setText(column, {});
            m_table->topLevelItem(row)->setToolTip(column, {});
            m_table->topLevelItem(row)->setData(column, shareRole, 0);
        }
    }
    showCurrent();
}

void LayersView::setAblations(const sketch::Ablations& ablations) {
    m_ablations = ablations;
    showCurrent();
}

std::optional<std::int64_t> LayersView::currentLayer() const {
    const QTreeWidgetItem* item = m_table->currentItem();
    const std::int64_t layer = item ? item->data(Layer, Qt::UserRole).toLongLong() : embedding;
    return layer == embedding ? std::nullopt : std::optional(layer);
}

void LayersView::showStages() {
    // A dropped layer has no stage, but keeps its row.
    std::multimap<std::int64_t, const api::Stage*> rows;
    double largest = 0;
    for (const api::Stage& stage : m_look->stages) {
        rows.emplace(layerOf(stage), &stage);
        largest = std::max(largest, stage.norm);
    }
    for (const std::int64_t layer : m_ablations.droppedLayers) {
        if (!rows.contains(layer))
            rows.emplace(layer, nullptr);
    }

    const QSignalBlocker quiet(m_table);
    const int current = m_table->currentIndex().row();
    // A prediction takes shape in the last layers, so the table opens on them.
    const int scrolled =
        m_table->topLevelItemCount() > 0 ? m_table->verticalScrollBar()->value() : std::numeric_limits<int>::max();
    m_table->clear();
    for (const auto& [layer, stage] : rows) {
        QStringList cells{layer == embedding ? tr("Input") : QString::number(layer), tr("dropped"), {}, {}};
        if (stage) {
            cells[Prediction] = stage->predictions.empty() ? QString() : withProbability(stage->predictions.front());
            cells[Next] = stage->next ? formatShare(stage->next->probability) : QString();
            cells[Size] = toQString(formatNumber(stage->norm));
        }
        QTreeWidgetItem* item = addShareRow(*m_table, cells, stage ? stage->norm / largest : 0);
        item->setData(Layer, Qt::UserRole, static_cast<qlonglong>(layer));
        item->setData(Next, shareRole, stage && stage->next ? stage->next->probability : 0);
        item->setData(Size, shareColourRole, colours().series[1]);
    }
    m_table->setCurrentItem(m_table->topLevelItem(current));
    m_table->doItemsLayout();
    m_table->verticalScrollBar()->setValue(scrolled);
}

void LayersView::showCurrent() {
    const std::optional<std::int64_t> layer = currentLayer();
    m_drop->setEnabled(layer.has_value());
    m_drop->setText(layer && m_ablations.droppedLayers.contains(*layer) ? tr("Restore the Layer")
                                                                        : tr("Drop the Layer"));
    QStringList likeliest;
    for (const api::Stage& stage : m_look ? std::span(m_look->stages) : std::span<const api::Stage>()) {
        if (layerOf(stage) == layer.value_or(embedding)) {
            likeliest.clear();
            std::ranges::transform(stage.predictions, std::back_inserter(likeliest), withProbability);
        }
    }
    m_likeliest->setText(m_table->currentItem() ? likeliest.join(",  ")
                                                : tr("Select a layer for its five likeliest tokens."));
}

}  // namespace ember::ui
