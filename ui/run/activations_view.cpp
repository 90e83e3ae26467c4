#include "ui/run/activations_view.h"

#include "core/base/text.h"
#include "core/graph/topology.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/wording.h"
#include "ui/graph/graph_panel.h"
#include "ui/run/profile_view.h"
#include "ui/run/value_viewer.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QSplitter>

#include <cmath>

namespace ember::ui {

ActivationsView::ActivationsView()
    : m_colourBy(makeChoice("colourBy", tr("Colour of the nodes"))), m_verdict(named(new ElidedLabel, "nanVerdict")),
      m_value(makeChoice("nodeOutput", tr("Output of the node"))), m_graph(new GraphPanel), m_viewer(new ValueViewer) {
    m_colourBy->addItems(
        {tr("Colour by op family"), tr("Colour by time"), tr("Colour by largest magnitude"), tr("Colour by NaN")});
    m_value->hide();
    QHBoxLayout* row = tightRow(space(2));
    addAll(row, {m_colourBy, m_verdict, {new JobBar(m_colouring), 100}, Stretch{1}, m_value});
    auto* halves = new QSplitter;
    halves->setChildrenCollapsible(false);
    halves->addWidget(m_graph);
    halves->addWidget(m_viewer);
    halves->setSizes({space(100), space(110)});
    addAll(&column(), {row, {halves, 1}});

    connect(m_colourBy, &QComboBox::currentIndexChanged, this, &ActivationsView::colour);
    connect(m_value, &QComboBox::currentIndexChanged, this, &ActivationsView::showValue);
    connect(m_graph, &GraphPanel::selectionChanged, this, &ActivationsView::followSelection);
    connect(m_graph, &GraphPanel::drawn, this, [this] {
        m_isDrawn = true;
        if (const auto node = std::exchange(m_wanted, std::nullopt))
            m_graph->selectNode(*node);
    });
}

void ActivationsView::showNode(std::size_t node) {
    if (m_isDrawn)
        m_graph->selectNode(node);
    else
        m_wanted = node;
}

void ActivationsView::present() {
    if (m_drawn.get() != &run()->session->graph()) {
        m_drawn = GraphPtr(run()->session, &run()->session->graph());
        m_isDrawn = false;
        m_graph->setGraph(m_drawn);
    }
    colour();
    followSelection();
}

void ActivationsView::colour() {
    m_colouring.abandon();
    m_graph->setHeat({});
    m_verdict->setFullText({});
    const auto colouring = static_cast<Colouring>(m_colourBy->currentIndex());
    if (colouring == Colouring::Time) {
        start(
            m_colouring, [run = run()](Progress& progress) { return profileOf(*run, progress); },
            [this](const std::vector<runtime::StepProfile>& steps) {
                NodeHeat heat{std::vector<std::optional<double>>(m_drawn->nodes.size()), NodeHeat::Combine::Sum,
                              formatSeconds};
                for (const runtime::StepProfile& step : steps) {
                    if (!step.nodes.empty())
                        heat.values[step.nodes.front()] = heat.values[step.nodes.front()].value_or(0) + step.seconds;
                }
                m_graph->setHeat(std::move(heat));
            });
    } else if (colouring != Colouring::Family) {
        start(
            m_colouring,
            [run = run()](Progress& progress) { return api::surveyActivations(*run->session, run->inputs, progress); },
            [this](const std::vector<api::ActivationSummary>& survey) { colourBy(survey); });
    }
}

void ActivationsView::colourBy(const std::vector<api::ActivationSummary>& survey) {
    const bool byNan = m_colourBy->currentIndex() == static_cast<int>(Colouring::FirstNan);
    NodeHeat heat{std::vector<std::optional<double>>(m_drawn->nodes.size()), NodeHeat::Combine::Largest,
                  [byNan](double value) {
                      return byNan ? formatCount(static_cast<std::uint64_t>(value)) + " NaN" : formatNumber(value);
                  }};
    for (const api::ActivationSummary& summary : survey) {
        const Statistics& found = summary.statistics;
        const double value = byNan ? static_cast<double>(found.nan) : std::max(-found.min, found.max);
        if (kindOf(summary.dtype) == Kind::Float && (byNan ? value > 0 : !std::isnan(value)))
            heat.values[summary.node] = std::max(heat.values[summary.node].value_or(0), value);
    }
    m_graph->setHeat(std::move(heat));
    if (const api::ActivationSummary* first = firstNan(survey); byNan && first) {
        showNode(first->node);
        m_verdict->setFullText(tr("NaN first appears at %1.").arg(displayText(labelOf(m_drawn->nodes[first->node]))));
    } else if (byNan) {
        m_verdict->setFullText(tr("No node produced a NaN."));
    }
}

void ActivationsView::followSelection() {
    {
        const QSignalBlocker quiet(m_value);
        m_value->clear();
        const std::optional<std::size_t> node = m_isDrawn ? m_graph->selectedNode() : std::nullopt;
        for (const std::string& output : node ? m_drawn->nodes.at(*node).outputs : std::vector<std::string>()) {
            if (!output.empty())
                m_value->addItem(displayText(output), QByteArray::fromStdString(output));
        }
        m_value->setVisible(m_value->count() > 1);
    }
    showValue();
}

void ActivationsView::showValue() {
    job().abandon();
    if (m_value->count() == 0) {
        m_viewer->showMessage(tr("Select a node to see its output."));
        return;
    }
    const std::string name = m_value->currentData().toByteArray().toStdString();
    job().start([cache = run()->activations, name](Progress& progress) { return cache->valueOf(name, progress); },
                [this, name](Tensor value) { m_viewer->showValue(name, std::move(value)); },
                [this](const Error& error) { m_viewer->showMessage(displayText(error.message())); });
}

}  // namespace ember::ui
