#include "ui/timeline/checkpoint_view.h"

#include "core/analysis/diff/difference.h"
#include "core/api/open.h"
#include "core/model/tree.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/wording.h"
#include "ui/plots/charts.h"
#include "ui/tensor/colour_legend.h"
#include "ui/tensor/heatmap.h"
#include "ui/tensor/slice_bar.h"
#include "ui/tensor/tensor_text.h"
#include "ui/timeline/run_controls.h"

#include <QBoxLayout>
#include <QToolButton>

namespace ember::ui {
namespace {

Tensor tensorIn(const CheckpointFile& checkpoint, const std::string& path, Progress& progress) {
    if (checkpoint.state == CheckpointFile::State::Writing)
        fail(ErrorCode::NotFound, "the checkpoint " + checkpoint.name + " is still being written");
    if (FileStamp::of(checkpoint.file) != checkpoint.stamp)
        fail(ErrorCode::NotFound, "the checkpoint " + checkpoint.name + " has been deleted or replaced",
             "Its figures are remembered, but not its values.");
    const Snapshot model = api::openModel(checkpoint.file, progress);
    for (const Child& leaf : tensorsOf(model->tree)) {
        if (leaf.name == path && leaf.node->tensor->elementCount() > 0)
            return *leaf.node->tensor;
    }
    fail(ErrorCode::NotFound, "this tensor has no values in " + checkpoint.name);
}

/// The range of a tensor over the run, so that a colour means the same at every checkpoint. Checkpoints that blew up
/// are left out of it, since they would turn all the others blank.
ValueRange steadyRange(const std::vector<std::pair<double, double>>& ranges, ValueRange own) {
    constexpr double blownUp = 50;
    ValueRange range = own;
    const double reach = own.symmetric().high;
    for (const auto& [low, high] : ranges) {
        if (reach == 0 || ValueRange{low, high}.symmetric().high < blownUp * reach)
            range = {std::min(range.low, low), std::max(range.high, high)};
    }
    return range;
}

}  // namespace

struct CheckpointView::Frame {
    Tensor tensor;
    Distribution distribution;
    ValueRange range;
    ColourScale scale;
    std::optional<Trace> trace;
};

CheckpointView::CheckpointView(QWidget* parent)
    : QWidget(parent),
      m_showChange(toolButton("showChange", tr("Change"), tr("The change since the checkpoint before"))),
      m_slices(new SliceBar), m_heatmap(named(new Heatmap, "checkpointHeatmap")),
      m_line(named(new Plot, "checkpointLine")), m_legend(new ColourLegend),
      m_readout(new ElidedLabel({}, TextStyle::Caption)) {
    m_readout->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    QBoxLayout* footer = addAll(tightRow(space(2)), {{m_readout, 1}, {m_legend, 1}});
    auto* content = new QWidget;
    addAll(tightColumn(space(1), content), {m_slices, {m_heatmap, 1}, {m_line, 1}, footer});
    new JobBar(m_job, this);
    m_panel = new Panel(tr("Weights"), content);
    m_panel->addControl(
        eitherOr(toolButton("showWeights", tr("Values"), tr("The values at this checkpoint")), m_showChange));
    tightColumn(0, this)->addWidget(m_panel);

    connect(m_showChange, &QToolButton::toggled, this, [this](bool change) {
        m_wanted.change = change;
        load();
    });
    connect(m_slices, &SliceBar::planeLayoutChanged, this, &CheckpointView::showPlane);
    const auto readOut = [this](std::optional<Cell> cell) {
        cell = cell ? cell : m_heatmap->current();
        const bool known = cell && m_heatmap->isDrawn();
        m_readout->setFullText(known ? elementReadout(m_frame->tensor, m_heatmap->plane()->positionOf(*cell))
                                     : QString());
    };
    connect(m_heatmap, &Heatmap::hovered, this, readOut);
    connect(m_heatmap, &Heatmap::picked, this, readOut);
    connect(m_heatmap, &Heatmap::drawn, this, [readOut] { readOut(std::nullopt); });
    showMessage({});
}

void CheckpointView::showTensor(const Timeline& timeline, std::size_t tensor, std::size_t checkpoint) {
    const TensorHistory& history = timeline.tensors[tensor];
    Request request{.path = history.path,
                    .title = displayText(history.path) + dot + nameOfStep(timeline.run, checkpoint),
                    .checkpoint = timeline.run.checkpoints[checkpoint],
                    .change = m_showChange->isChecked()};
    if (const auto previous = timeline.figures[checkpoint].previous)
        request.previous = timeline.run.checkpoints[*previous];
    for (const auto& point : history.points) {
        if (point && point->min <= point->max)
            request.ranges.emplace_back(point->min, point->max);
    }
    if (std::exchange(m_wanted, request) != request)
        load();
}

void CheckpointView::showMessage(const QString& message) {
    m_job.abandon();
    m_wanted = {};
    m_panel->setTitle(tr("Weights"));
    clear(message);
}

void CheckpointView::clear(const QString& message) {
    m_heatmap->clear(message);
    m_heatmap->show();
    m_line->hide();
    m_slices->hide();
    m_legend->clear();
    m_readout->setFullText({});
    discardLater(std::move(m_frame));
}

CheckpointView::Frame CheckpointView::frameFor(const Request& request, Progress& progress) {
    Frame frame{tensorIn(request.checkpoint, request.path, progress)};
    if (request.change) {
        if (!request.previous)
            fail(ErrorCode::NotFound, "there is no earlier checkpoint to compare this one with");
        frame.tensor = subtracted(tensorIn(*request.previous, request.path, progress), frame.tensor);
    }
    frame.distribution = distributionOf(frame.tensor, progress);
    frame.range = request.change ? frame.distribution.range().symmetric()
                                 : steadyRange(request.ranges, frame.distribution.range());
    frame.scale = scaleFor(frame.range);
    if (isLine(frame.tensor.shape()))
        frame.trace = traceOf(frame.tensor, mostTraceRuns, progress);
    return frame;
}

void CheckpointView::load() {
    // A running job is left to finish, so that the picture keeps up with a slider that never rests.
    if (m_wanted.path.empty() || m_job.isRunning())
        return;
    m_job.start([request = m_wanted](Progress& progress) { return frameFor(request, progress); },
                [this, request = m_wanted](const Result<Frame>& frame) {
                    m_panel->setTitle(request.title);
                    if (frame)
                        present(request, *frame);
                    else
                        clear(capitalised(displayText(frame.error().cause)) + ". " + displayText(frame.error().remedy));
                    if (request != m_wanted)
                        load();
                });
}

void CheckpointView::present(const Request& request, const Frame& frame) {
    discardLater(std::exchange(m_frame, std::make_shared<const Frame>(frame)));
    const Shape& shape = frame.tensor.shape();
    if (const std::pair subject(request.path, shape); std::exchange(m_laidOut, subject) != subject) {
        m_slices->setPlaneLayout(shape, defaultLayout(shape));
        m_heatmap->clear();
        m_heatmap->setViewport({});
        m_line->setChart({});
    }
    m_slices->setVisible(!frame.trace && shape.size() > 2 && !defaultLayout(shape).tiles);
    m_heatmap->setVisible(!frame.trace);
    m_line->setVisible(frame.trace.has_value());
    if (!frame.trace) {
        m_legend->setScale(frame.scale, frame.distribution.statistics);
        showPlane();
        return;
    }
    m_legend->clear();
    m_heatmap->clear();
    m_readout->setFullText({});
    Chart chart = traceChart({{*frame.trace, {}, seriesInk(3)}}, frame.tensor.elementCount());
    chart.yRange = ValueRange{frame.range.valueAt(-0.05), frame.range.valueAt(1.05)};
    m_line->updateChart(std::move(chart));
}

void CheckpointView::showPlane() {
    if (m_frame)
        m_heatmap->setPlane({m_frame->tensor, m_slices->planeLayout()}, m_frame->distribution.centre(), m_frame->scale);
}

}  // namespace ember::ui
