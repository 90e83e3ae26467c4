#include "ui/package/example_card.h"

#include "core/base/text.h"
#include "core/media/scores.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/package/card_text.h"

#include <QBoxLayout>
#include <QPushButton>

namespace ember::ui {
namespace {

using Shown = std::vector<ShownDatum>;

QString rankingOf(const Tensor& scores, const Package& package) {
    constexpr std::size_t shownClasses = 3;
    const std::vector<std::string> labels = media::looksLikeScores(scores)
                                                ? media::labelsFor(scores.elementCount(), package.labels())
                                                : std::vector<std::string>();
    QStringList lines;
    for (const media::Score& score : !labels.empty() && labels.size() == scores.elementCount()
                                         ? media::topScores(scores, shownClasses, labels)
                                         : std::vector<media::Score>())
        lines << displayText(score.label) + "  " + formatShare(score.probability);
    return lines.join('\n');
}

/// Below the column's heading.
void fill(QVBoxLayout& column, const Shown& data) {
    constexpr std::size_t mostShown = 12;
    while (column.count() > 1)
        delete column.itemAt(1)->widget();
    for (const ShownDatum& datum : std::span(data).first(std::min(data.size(), mostShown))) {
        column.addWidget(new ElidedLabel(datum.name, TextStyle::Caption));
        QLabel* value = paragraph(datum.text);
        if (!datum.picture.isNull())
            value->setPixmap(QPixmap::fromImage(datum.picture));
        column.addWidget(value);
    }
}

}  // namespace

std::vector<ShownDatum> ShownDatum::of(const PackageData& data, const Package& package, int side) {
    Shown shown;
    for (const auto& [name, datum] : data) {
        const QString ranking = datum.tensor ? rankingOf(*datum.tensor, package) : QString();
        QImage picture = pictureIn(datum.media, {2 * side, side});
        if (!picture.isNull() && std::max(picture.width(), picture.height()) < side / 2)
            picture = picture.scaled(side * 2 / 3, side * 2 / 3, Qt::KeepAspectRatio);
        const QString values = datum.dtype.empty() && picture.isNull()
                                   ? ExampleCard::tr("This is not a picture. Unpack the package to play it.")
                                   : displayText(datum.glimpse());
        shown.push_back({displayText(name + "  ·  " + datum.summary()), ranking.isEmpty() ? values : ranking, picture});
    }
    return shown;
}

ExampleCard::ExampleCard(Snapshot model, PackageCase example, std::function<Result<Tolerance>()> tolerance)
    : m_model(std::move(model)), m_example(std::move(example)), m_tolerance(std::move(tolerance)),
      m_verdict(named(paragraph(displayText(m_example.description), TextStyle::Muted), "exampleVerdict")) {
    QHBoxLayout* heading = tightRow(space(2));
    addAll(heading, {new ElidedLabel(displayText(m_example.name), TextStyle::Strong), {m_verdict, 1}});
    heading->addWidget(makeButton(tr("Run Example"), "runExample", ButtonLook::Plain, [this] { run(); }));
    QHBoxLayout* sides = tightRow(space(3));
    for (const auto& [side, title] :
         {std::pair{&m_inputs, tr("Inputs")}, {&m_packaged, tr("Packaged result")}, {&m_actual, tr("This run")}}) {
        auto* part = new QWidget;
        part->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        *side = tightColumn(space(1), part);
        (*side)->setAlignment(Qt::AlignTop);
        (*side)->addWidget(plainLabel(title, TextStyle::Muted));
        sides->addWidget(part, 1);
    }
    QVBoxLayout* column = makeColumn(this, 0, 1);
    column->addLayout(heading);
    new JobBar(m_running, this);
    column->addLayout(sides);

    m_loading.start(
        [model = m_model, example = m_example, side = space(32)](Progress& /*progress*/) {
            const Package& package = *model->package;
            return std::pair(ShownDatum::of(package.resolve(example.inputs), package, side),
                             ShownDatum::of(package.resolve(*example.outputs), package, side));
        },
        [this](const Result<std::pair<Shown, Shown>>& shown) {
            fill(*m_inputs, shown ? shown->first : Shown{{tr("Cannot be shown"), displayText(shown.error().cause)}});
            fill(*m_packaged, shown ? shown->second : Shown());
        });
}

void ExampleCard::run() {
    using Outcome = std::pair<api::CaseResult, Shown>;
    m_running.start(
        [model = m_model, example = m_example, tolerance = m_tolerance(), side = space(32)](Progress& progress) {
            const api::CaseResult result = api::CaseRunner(model, orThrow(tolerance)).run(example, progress);
            return Outcome(result, ShownDatum::of(result.actual, *model->package, side));
        },
        [this](const Result<Outcome>& outcome) {
            fill(*m_actual, outcome ? outcome->second : Shown());
            if (!outcome || outcome->first.actual.empty())
                m_verdict->setText(
                    tr("Not run: %1.").arg(displayText(outcome ? outcome->first.message : outcome.error().cause)));
            else if (const api::CaseResult& result = outcome->first; !result.message.empty())
                m_verdict->setText(tr("Compared with the packaged result, %1.").arg(displayText(result.message)));
            else
                m_verdict->setText(result.maxAbs ? tr("It agrees with the packaged result.")
                                                 : tr("There are no numbers to compare."));
        });
}

}  // namespace ember::ui
