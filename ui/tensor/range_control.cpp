#include "ui/tensor/range_control.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/plots/histogram_plot.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>
#include <QToolButton>

#include <cmath>

namespace ember::ui {

RangeControl::RangeControl(QWidget* parent)
    : QFrame(parent), m_plot(new HistogramPlot(HistogramPlot::Handles::Draggable)),
      m_map(makeChoice("colourMap", tr("Colour map"), {tr("Diverging around zero"), tr("Magnitude"), tr("Grey")})),
      m_low(makeNumberField("rangeLow", tr("Low end of the colours"), 21)),
      m_high(makeNumberField("rangeHigh", tr("High end of the colours"), 21)),
      m_log(toolButton("logCounts", tr("Log"), tr("Show the counts on a logarithmic scale"), true)),
      m_beyond(plainLabel({}, TextStyle::Caption)) {
    setProperty("card", true);
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Maximum);
    m_low->setToolTip(tr("The value at the low end of the colours"));
    m_high->setToolTip(tr("The value at the high end of the colours"));
    QHBoxLayout* ends = tightRow(space(1));
    for (QLineEdit* edit : {m_low, m_high}) {
        ends->addWidget(edit);
        connect(edit, &QLineEdit::editingFinished, this, [this, edit] { chooseTyped(edit); });
    }
    QToolButton* fitButton = toolButton("fitRange", tr("Fit"), tr("Fit the colours to the middle 99% of the values"));
    QToolButton* reset = toolButton("resetRange", tr("Reset"), tr("Spread the colours over all values"));
    QBoxLayout* buttons = addAll(tightRow(0), {fitButton, reset, Stretch{}, m_log});

    QBoxLayout* controls = addAll(tightColumn(space(1)), {m_map, ends, buttons});
    QVBoxLayout* picture = tightColumn(0);
    picture->addWidget(m_plot, 1);
    picture->addWidget(m_beyond, 0, Qt::AlignHCenter);
    new JobBar(m_job, this);
    QHBoxLayout* row = tightRow(space(2), this);
    row->setContentsMargins(space(2), space(2), space(2), space(2));
    addAll(row, {{picture, 1}, controls});

    connect(m_plot, &HistogramPlot::rangeDragged, this, [this](ValueRange range) {
        m_choice.range = range;
        showRange();
        emit scaleChanged();
    });
    connect(m_map, &QComboBox::activated, this, [this](int map) {
        m_choice.map = static_cast<ColourMap>(map);
        choose(m_choice.range);
    });
    connect(m_log, &QToolButton::clicked, this, [this](bool logarithmic) {
        m_choice.logarithmic = logarithmic;
        showHistogram();
    });
    connect(fitButton, &QToolButton::clicked, this, &RangeControl::fit);
    connect(reset, &QToolButton::clicked, this, [this] { choose(std::nullopt); });
}

void RangeControl::setTensor(Tensor tensor, Distribution distribution, const ColourChoice& choice) {
    m_tensor = std::move(tensor);
    m_distribution = std::move(distribution);
    m_choice = choice;
    m_log->setChecked(choice.logarithmic);
    plotHistogram(m_distribution.histogram);
    showRange();
    showHistogram();
}

void RangeControl::clear() {
    m_job.abandon();
    m_tensor = {};
    m_plot->setChart({});
    m_beyond->hide();
}

ColourScale RangeControl::scale() const {
    const ColourMap map = m_choice.map.value_or(m_distribution.scale().map);
    const ValueRange range = m_choice.range.value_or(m_distribution.range());
    return {map, map == ColourMap::Diverging ? range.symmetric() : range};
}

void RangeControl::choose(std::optional<ValueRange> range) {
    m_choice.range = range;
    showRange();
    showHistogram();
    emit scaleChanged();
}

void RangeControl::chooseTyped(QLineEdit* edit) {
    if (!edit->isModified())
        return;
    bool valid = false;
    const double value = edit->text().toDouble(&valid);
    ValueRange range = scale().range;
    (edit == m_low ? range.low : range.high) = value;
    if (scale().map == ColourMap::Diverging)
        range = ValueRange{value, value}.symmetric();
    choose(valid && std::isfinite(value) && range.low < range.high ? range : m_choice.range);
}

void RangeControl::fit() {
    m_job.start(
        [tensor = m_tensor, all = m_distribution.range()](Progress& progress) { return bulkOf(tensor, all, progress); },
        [this](ValueRange bulk) { choose(bulk); }, [this](const Error& error) { emit failed(error); });
}

void RangeControl::showRange() {
    const ColourScale current = scale();
    m_map->setCurrentIndex(static_cast<int>(current.map));
    m_low->setText(toQString(formatNumber(current.range.low)));
    m_high->setText(toQString(formatNumber(current.range.high)));
}

void RangeControl::showHistogram() {
    m_job.abandon();
    if (m_tensor.elementCount() == 0)
        return;
    const ValueRange all = m_distribution.range();
    const ValueRange chosen = scale().range;
    constexpr double narrowest = 1.0 / 6;
    if (chosen.low == chosen.high || all.low == all.high ||
        all.fractionOf(chosen.high) - all.fractionOf(chosen.low) >= narrowest) {
        plotHistogram(m_distribution.histogram);
        return;
    }
    // The range is a sliver of the whole, so the histogram closes in on it.
    m_job.start(
        [tensor = m_tensor, around = ValueRange{chosen.valueAt(-0.5), chosen.valueAt(1.5)}](Progress& progress) {
            progress.begin("Counting the values", tensor.elementCount());
            return histogramWithin(tensor, around, progress);
        },
        [this](const Histogram& histogram) { plotHistogram(histogram); },
        [this](const Error& error) { emit failed(error); });
}

void RangeControl::plotHistogram(const Histogram& histogram) {
    m_plot->setHistogram(histogram, scale(), m_choice.logarithmic);
    const std::uint64_t beyond = histogram.below + histogram.above;
    m_beyond->setText(tr("and %1 beyond this axis").arg(toQString(counted(beyond, "value"))));
    m_beyond->setVisible(beyond > 0);
}

}  // namespace ember::ui
