#include "ui/timeline/timeline_page.h"

#include "core/api/open.h"
#include "core/api/timeline.h"
#include "core/base/file_names.h"
#include "core/base/text.h"
#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/reading.h"
#include "ui/common/share_delegate.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/common/windows.h"
#include "ui/common/wording.h"
#include "ui/tensor/tensor_text.h"
#include "ui/timeline/checkpoint_view.h"
#include "ui/timeline/layer_model.h"
#include "ui/timeline/timeline_charts.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QHeaderView>
#include <QPushButton>
#include <QSlider>
#include <QTableView>
#include <QTimer>

#include <cmath>

namespace ember::ui {
namespace {

QString nameOfStep(const TrainingRun& run, std::size_t index) {
    return QString("%1 %2").arg(toQString(run.unit)).arg(run.checkpoints[index].step);
}

QString summaryOf(const TrainingRun& run) {
    std::size_t epochs = 0;
    for (const MetricLog& metric : run.metrics)
        epochs = std::max(epochs, metric.epochs.size());
    const QString logs =
        epochs > 0 ? QObject::tr("logs of %1").arg(toQString(counted(epochs, "epoch"))) : QObject::tr("no logs");
    return toQString(counted(run.checkpoints.size(), "checkpoint")) + dot + logs;
}

/// An index or a folder stands for the shards in that folder.
std::uint64_t bytesOf(const TrainingRun& run) {
    std::uint64_t bytes = 0;
    std::error_code ignored;
    for (const CheckpointFile& checkpoint : run.checkpoints) {
        const std::filesystem::path& file = checkpoint.file;
        const bool isIndex = hasExtension(file, ".index.json");
        for (const auto& part : isIndex || is_directory(file, ignored)
                                    ? entriesOf(isIndex ? file.parent_path() : file)
                                    : std::vector{std::filesystem::directory_entry(file, ignored)})
            bytes += part.is_regular_file(ignored) ? part.file_size(ignored) : 0;
    }
    return bytes;
}

/// A loss goes bad within an epoch, and may do so where no checkpoint was kept.
QString firstBadLogOf(const TrainingRun& run) {
    const MetricLog* culprit = nullptr;
    std::uint64_t first = UINT64_MAX;
    for (const MetricLog& metric : run.metrics) {
        const auto bad =
            std::ranges::find_if(metric.epochs, [](const EpochLog& log) { return !std::isfinite(log.value); });
        if (bad != metric.epochs.end() && bad->epoch < first) {
            first = bad->epoch;
            culprit = &metric;
        }
    }
    return culprit ? QObject::tr("The %1 log of %2 is first not finite in epoch %3.")
                         .arg(toQString(culprit->split), displayText(culprit->name), QString::number(first))
                   : QString();
}

}  // namespace

TimelinePage::TimelinePage(std::filesystem::path folder, QWidget* parent)
    : QWidget(parent), m_folder(std::move(folder)), m_banner(new Banner(this)),
      m_summary(named(new ElidedLabel({}, TextStyle::Muted), "timelineSummary")), m_content(new QWidget),
      m_norms(named(new Plot, "normPlot")), m_changes(named(new Plot, "changePlot")),
      m_slider(named(new QSlider(Qt::Horizontal), "checkpointSlider", tr("Checkpoint"))),
      m_place(named(plainLabel({}, TextStyle::Strong), "checkpointName")),
      m_other(makeChoice("otherCheckpoint", tr("Checkpoint to compare with"))), m_layers(new LayerModel(this)),
      m_table(named(new QTableView, "layerTable", tr("Layers"))), m_view(new CheckpointView) {
    QHBoxLayout* header = tightRow(space(3));
    addAll(header, {new ElidedLabel(fileNameOf(m_folder), TextStyle::Heading), {m_summary, 1}});
    header->addWidget(
        makeButton(tr("Convert All…"), "convertAll", ButtonLook::Link, [this] { runCommand(*this, "convertFolder"); }));
    header->addWidget(makeButton(tr("Reload"), "reloadRun", ButtonLook::Link, [this] { reload(); }));

    QBoxLayout* below = addAll(tightRow(space(2)), {{makeLayerTable(), 1}, {m_view, 2}});
    addAll(tightColumn(space(2), m_content), {{makePlots(), 2}, makeScrubber(), {below, 3}});
    QSizePolicy keepsRoom = m_content->sizePolicy();
    keepsRoom.setRetainSizeWhenHidden(true);
    m_content->setSizePolicy(keepsRoom);
    m_content->hide();

    QVBoxLayout* page = tightColumn(space(2), this);
    page->setContentsMargins(space(4), space(3), space(4), space(3));
    page->addLayout(header);
    new JobBar(m_job, this);
    page->addWidget(m_content, 1);
    reload();
}

TimelinePage::~TimelinePage() {
    discardLater(std::move(m_timeline));
}

std::vector<Plot*> TimelinePage::plots() const {
    return {m_metrics[0].plot, m_metrics[1].plot, m_norms, m_changes};
}

QWidget* TimelinePage::makePlots() {
    auto* strip = new QWidget;
    QHBoxLayout* row = tightRow(space(2), strip);
    for (MetricPane& pane : m_metrics) {
        pane.plot = named(new Plot, "metricPlot");
        pane.choice = new QComboBox;
        pane.choice->setAccessibleName(tr("Metric"));
        pane.panel = new Panel({}, pane.plot);
        pane.panel->addControl(pane.choice);
        connect(pane.choice, &QComboBox::activated, this, [this, &pane] { showMetric(pane); });
        row->addWidget(pane.panel, 1);
    }
    addAll(row, {{new Panel(tr("Norm of each layer"), m_norms), 1},
                 {new Panel(tr("Change since the checkpoint before"), m_changes), 1}});
    for (Plot* plot : plots())
        connect(plot, &Plot::picked, this, [this](QPointF point) { scrubTo(point.x()); });
    return strip;
}

QWidget* TimelinePage::makeScrubber() {
    m_slider->setPageStep(1);
    m_other->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    connect(m_slider, &QSlider::valueChanged, this, &TimelinePage::showCheckpoint);
    connect(m_other, &QComboBox::activated, this, [this] {
        m_otherIsChosen = true;
        showCheckpoint();
    });
    const auto fileAt = [this](int index) { return m_timeline->run.checkpoints[index].file; };
    m_open = makeButton(tr("Open"), "openCheckpoint", ButtonLook::Plain,
                        [this, fileAt] { emit openRequested(fileAt(m_slider->value())); });
    m_compare = makeButton(tr("Compare With"), "compareCheckpoints", ButtonLook::Plain, [this, fileAt] {
        const int current = m_slider->value();
        const int other = m_other->currentIndex();
        emit compareRequested(fileAt(std::min(current, other)), fileAt(std::max(current, other)));
    });

    m_scrubber = new QWidget;
    addAll(tightRow(space(2), m_scrubber), {m_place, {m_slider, 1}, Gap{2}, m_open, m_compare, m_other});
    return m_scrubber;
}

QWidget* TimelinePage::makeLayerTable() {
    m_table->setModel(m_layers);
    m_table->setItemDelegate(new ShareDelegate(m_table));
    m_table->setSelectionBehavior(QAbstractItemView::SelectRows);
    m_table->setSelectionMode(QAbstractItemView::SingleSelection);
    m_table->setTextElideMode(Qt::ElideMiddle);
    m_table->setWordWrap(false);
    m_table->setShowGrid(false);
    m_table->setTabKeyNavigation(false);
    m_table->verticalHeader()->hide();
    m_table->verticalHeader()->setDefaultSectionSize(space(6));
    QHeaderView* header = m_table->horizontalHeader();
    header->setHighlightSections(false);
    header->setSectionsClickable(false);
    header->setSectionResizeMode(LayerModel::Name, QHeaderView::Stretch);
    header->resizeSection(LayerModel::Norm, space(18));
    header->resizeSection(LayerModel::Change, space(28));
    connect(m_table->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &TimelinePage::showLayer);
    return new Panel({}, m_table);
}

void TimelinePage::reload() {
    m_banner->hide();
    m_job.start(
        [folder = m_folder](Progress& progress) {
            TrainingRun run = api::findCheckpoints(folder, progress);
            const std::uint64_t bytes = bytesOf(run);
            return std::pair(bytes, std::move(run));
        },
        [this](Result<std::pair<std::uint64_t, TrainingRun>> found) {
            if (found)
                offerMeasuring(std::move(found->second), found->first);
            else if (found.error().code == ErrorCode::NotAModel)
                emit foundNoRun(found.error());
            else
                showFailure(found.error());
        });
}

void TimelinePage::offerMeasuring(TrainingRun run, std::uint64_t bytes) {
    // The logs are shown at once, since measuring takes as long as reading every checkpoint.
    if (!m_timeline || bytes > mostReadUnasked)
        present(std::make_shared<const Timeline>(Timeline{run}));
    if (bytes <= mostReadUnasked) {
        measure(std::move(run));
        return;
    }
    m_banner->showMessage(Banner::Tone::Info, tr("The checkpoints have not been measured."),
                          tr("That takes reading %1. %2").arg(toQString(formatBytes(bytes)), firstBadLogOf(run)));
    m_banner->addButton(tr("Measure"), [this, run = std::move(run)] { measure(run); });
}

void TimelinePage::measure(TrainingRun run) {
    m_job.start(
        [run = std::move(run)](Progress& progress) {
            return std::make_shared<const Timeline>(timelineOf(run, api::modelOpener(), progress));
        },
        [this](std::shared_ptr<const Timeline> timeline) {
            present(std::move(timeline));
            showFindings();
        },
        [this](const Error& error) { showFailure(error); });
}

void TimelinePage::showFailure(const Error& error) {
    m_banner->showError(error);
    m_banner->addButton(tr("Try Again"), [this] { reload(); });
}

void TimelinePage::present(std::shared_ptr<const Timeline> timeline) {
    const auto selected = selectedLayer();
    const std::string keptPath = selected ? m_timeline->tensors[*selected].path : "";
    discardLater(std::exchange(m_timeline, std::move(timeline)));
    const TrainingRun& run = m_timeline->run;
    m_summary->setFullText(summaryOf(run));
    m_content->show();

    const std::vector<std::string> names = metricNames(run);
    for (std::size_t place = 0; place < m_metrics.size(); ++place) {
        const MetricPane& pane = m_metrics[place];
        const QString kept = pane.choice->currentText();
        pane.choice->clear();
        for (const std::string& name : names)
            pane.choice->addItem(displayText(name));
        pane.choice->setCurrentIndex(static_cast<int>(place));
        pane.choice->setCurrentText(kept);
        pane.choice->setVisible(names.size() > m_metrics.size());
        pane.panel->setVisible(place < names.size());
        pane.panel->setTitle(names.size() > m_metrics.size() ? QString() : pane.choice->currentText());
        showMetric(pane);
    }

    m_layers->setTimeline(m_timeline);
    m_otherIsChosen = false;
    m_other->clear();
    std::size_t current = run.checkpoints.size() - 1;
    for (std::size_t index = 0; index < run.checkpoints.size(); ++index) {
        m_other->addItem(nameOfStep(run, index));
        if (index < m_timeline->figures.size() && !m_timeline->figures[index].error)
            current = index;
    }
    m_scrubber->setVisible(!run.checkpoints.empty());
    if (!focusProxy()) {
        setFocusProxy(m_slider);
        if (isVisible())
            m_slider->setFocus();
    }
    m_place->setMinimumWidth(m_place->fontMetrics().horizontalAdvance(m_other->itemText(m_other->count() - 1)) +
                             space(2));
    {
        const QSignalBlocker silent(m_slider);
        m_slider->setRange(0, std::max(0, m_other->count() - 1));
        m_slider->setValue(static_cast<int>(current));
    }

    const auto& tensors = m_timeline->tensors;
    const auto interest = [&](const TensorHistory& history) {
        return std::pair(history.path == keptPath, elementCount(history.shape));
    };
    if (tensors.empty())
        showLayer();
    else
        selectLayer(std::ranges::max_element(tensors, {}, interest) - tensors.begin());
}

void TimelinePage::showFindings() {
    const TrainingRun& run = m_timeline->run;
    std::vector<std::string> remarks;
    for (std::size_t index = 0; index < run.checkpoints.size(); ++index) {
        if (const auto& error = m_timeline->figures[index].error)
            remarks.push_back(run.checkpoints[index].name + " is left out: " + error->cause + '.');
    }
    for (const Diagnostic& warning : run.warnings)
        remarks.push_back(warning.text());
    constexpr std::size_t mostRemarks = 4;
    QStringList lines;
    for (const std::string& remark : std::span(remarks).first(std::min(remarks.size(), mostRemarks)))
        lines << displayText(remark);
    if (remarks.size() > mostRemarks)
        lines << tr("The timeline command lists %1 more.").arg(remarks.size() - mostRemarks);

    const auto first = m_timeline->firstNonFinite;
    const QString badLog = firstBadLogOf(run);
    if (!first) {
        if (!badLog.isEmpty())
            m_banner->showMessage(Banner::Tone::Warning, badLog,
                                  (QStringList(tr("No checkpoint holds a NaN or an Inf.")) + lines).join('\n'));
        else if (!lines.isEmpty())
            m_banner->showMessage(Banner::Tone::Info, tr("Not all of this run could be used"), lines.join('\n'));
        return;
    }
    const std::vector<std::string>& broken = m_timeline->figures[*first].brokenTensors;
    lines.prepend(tr("In %1. %2").arg(displayText(listSome(broken)), badLog).trimmed());
    m_banner->showMessage(Banner::Tone::Error, tr("NaN or Inf first appears at %1").arg(nameOfStep(run, *first)),
                          lines.join('\n'));
    const std::size_t tensor =
        std::ranges::find(m_timeline->tensors, broken.front(), &TensorHistory::path) - m_timeline->tensors.begin();
    const auto goThere = [this, tensor, checkpoint = static_cast<int>(*first)] {
        m_slider->setValue(checkpoint);
        selectLayer(tensor);
    };
    goThere();
    m_banner->addButton(tr("Show"), [this, goThere] {
        m_banner->show();  // it is the answer that the user came for
        goThere();
        m_slider->setFocus();
    });
}

void TimelinePage::showMetric(const MetricPane& pane) {
    if (const int choice = pane.choice->currentIndex(); choice >= 0)
        pane.plot->setChart(metricChart(*m_timeline, metricNames(m_timeline->run)[choice]));
}

std::optional<std::size_t> TimelinePage::selectedLayer() const {
    const QModelIndex current = m_table->currentIndex();
    return current.isValid() ? std::optional<std::size_t>(current.row()) : std::nullopt;
}

void TimelinePage::selectLayer(std::size_t tensor) {
    m_table->setCurrentIndex(m_layers->index(static_cast<int>(tensor), 0));
    // The table has its height only once the page is laid out.
    QTimer::singleShot(0, m_table,
                       [this] { m_table->scrollTo(m_table->currentIndex(), QAbstractItemView::PositionAtCenter); });
}

void TimelinePage::showLayer() {
    m_norms->setChart(layerChart(*m_timeline, &TimelinePoint::norm, selectedLayer()));
    m_changes->setChart(layerChart(*m_timeline, &TimelinePoint::change, selectedLayer()));
    showCheckpoint();
}

void TimelinePage::showCheckpoint() {
    const TrainingRun& run = m_timeline->run;
    if (run.checkpoints.empty()) {
        m_view->showMessage(tr("This run has logs but no checkpoints."));
        return;
    }
    const int current = m_slider->value();
    m_place->setText(capitalised(nameOfStep(run, current)));
    m_open->setToolTip(plainToolTip(displayText(run.checkpoints[current].name)));
    for (Plot* plot : plots())
        plot->setCurrentX(run.checkpoints[current].step);
    if (!m_otherIsChosen)
        m_other->setCurrentIndex(current > 0 ? current - 1 : m_other->count() - 1);
    m_compare->setEnabled(m_other->currentIndex() != current);
    m_layers->setCheckpoint(current);
    if (const auto tensor = selectedLayer())
        m_view->showTensor(m_timeline, *tensor, current);
    else
        m_view->showMessage(m_timeline->figures.empty() ? QString() : tr("No float tensors could be read."));
}

void TimelinePage::scrubTo(double step) {
    const auto& checkpoints = m_timeline->run.checkpoints;
    const auto distance = [step](const CheckpointFile& checkpoint) { return std::abs(checkpoint.step - step); };
    m_slider->setValue(static_cast<int>(std::ranges::min_element(checkpoints, {}, distance) - checkpoints.begin()));
}

}  // namespace ember::ui
