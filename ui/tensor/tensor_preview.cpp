#include "ui/tensor/tensor_preview.h"

#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/plots/charts.h"
#include "ui/plots/histogram_plot.h"
#include "ui/tensor/heatmap.h"
#include "ui/tensor/tensor_text.h"

#include <QBoxLayout>

namespace ember::ui {

TensorPreview::TensorPreview(QWidget* parent)
    : QFrame(parent), m_heatmap(new Heatmap(Heatmap::Mode::Thumbnail)), m_line(new Plot),
      m_histogram(new HistogramPlot(HistogramPlot::Handles::None)) {
    setProperty("card", true);
    QVBoxLayout* column = tightColumn(space(1), this);
    column->setContentsMargins(space(2), space(2), space(2), space(1));
    for (QWidget* picture : std::initializer_list<QWidget*>{m_heatmap, m_line}) {
        picture->setFixedHeight(space(44));
        picture->setCursor(Qt::PointingHandCursor);
        column->addWidget(picture);
    }
    m_histogram->setFixedHeight(space(22));
    column->addWidget(m_histogram);
    new JobBar(m_job, this);
    connect(m_line, &Plot::picked, this, &TensorPreview::activated);
    showMessage({});
}

void TensorPreview::setTensor(Tensor tensor) {
    m_job.abandon();
    const QString obstacle = whyNotDrawable(tensor);
    m_pending = obstacle.isEmpty() ? std::optional(std::move(tensor)) : std::nullopt;
    showMessage(obstacle);
    if (isVisible())
        load();
}

void TensorPreview::showMessage(const QString& message) {
    m_line->hide();
    m_heatmap->show();
    m_heatmap->clear(message);
    m_histogram->setChart({});
}

void TensorPreview::load() {
    if (!m_pending)
        return;
    struct Loaded {
        Distribution distribution;
        std::optional<Trace> trace;
    };
    const Plane plane(*m_pending, defaultLayout(m_pending->shape()));
    m_pending.reset();
    m_job.start(
        [tensor = plane.tensor()](Progress& progress) {
            constexpr std::size_t mostRuns = 1024;
            Loaded loaded{distributionOf(tensor, progress)};
            if (isLine(tensor.shape()))
                loaded.trace = traceOf(tensor, mostRuns, progress);
            return loaded;
        },
        [this, plane](const Result<Loaded>& loaded) {
            if (!loaded) {
                showMessage(displayText(loaded.error().message()));
                return;
            }
            const Distribution& distribution = loaded->distribution;
            m_histogram->setHistogram(distribution.histogram, distribution.scale(), false);
            if (!loaded->trace) {
                m_heatmap->setPlane(plane, distribution.centre(), distribution.scale());
                return;
            }
            Chart chart = traceChart({{*loaded->trace, {}, seriesInk(0)}}, plane.tensor().elementCount());
            chart.zoomable = false;
            m_line->setChart(std::move(chart));
            m_heatmap->hide();
            m_line->show();
        });
}

void TensorPreview::mousePressEvent(QMouseEvent* /*event*/) {
    if (m_heatmap->plane())
        emit activated();
}

}  // namespace ember::ui
