#include "ui/run/readout.h"

#include "core/base/text.h"
#include "core/tensor/legend.h"
#include "core/tensor/views.h"
#include "ui/common/text.h"
#include "ui/generate/reply.h"
#include "ui/run/sound_view.h"

#include <cmath>

namespace ember::ui {
namespace {

constexpr std::size_t shownScores = 10;
/// The table makes all of its rows at once.
constexpr std::size_t mostRows = 1000;

QString tr(const char* text) {
    return QObject::tr(text);
}

QString nameOf(const media::Score& score) {
    return score.label.empty() ? QString::number(score.index) : displayText(score.label);
}

QString shareOf(double probability) {
    return std::isnan(probability) ? QString() : formatShare(probability);
}

/// Words each kind of meaning.
struct Reader {
    const api::FinishedRun& run;
    const Tensor& output;

    /// In a pair it is the second text that differs from row to row.
    QString textOf(std::size_t row) const {
        if (row >= run.texts.texts.size())
            return tr("Row %1").arg(row);
        const api::TextInput& text = run.texts.texts[row];
        return displayText(text.pair.value_or(text.text));
    }

    /// Where the batch has several rows, a first column tells them apart.
    static Readout table(const QString& title, QStringList headers, int wordColumns, bool hasSeveral) {
        if (hasSeveral)
            headers.prepend(tr("Input"));
        return {.title = title, .headers = headers, .wordColumns = wordColumns + (hasSeveral ? 1 : 0)};
    }

    void add(Readout& readout, std::size_t row, QStringList cells, double share, const QString& toolTip = {}) const {
        const bool namesRow = cells.size() < readout.headers.size();
        if (namesRow)
            cells.prepend(textOf(row));
        readout.rows.push_back({cells, share, namesRow ? QString() : toolTip});
    }

    Readout operator()(const api::Labels& labels) const {
        constexpr std::size_t shownOfSeveral = 3;
        const bool hasSeveral = labels.rows.size() > 1;
        Readout readout = table(tr("Best scores"), {tr("Class"), tr("Score"), tr("Probability")}, 1, hasSeveral);
        readout.classes = output.elementCount() / std::max<std::size_t>(labels.rows.size(), 1);
        if (labels.scale == api::Labels::Scale::Sigmoid)
            readout.text = tr("Each probability is the sigmoid of its own score.");
        for (std::size_t row = 0; row < labels.rows.size() && readout.rows.size() <= mostRows; ++row) {
            const std::span scores(labels.rows[row]);
            for (const media::Score& score :
                 scores.first(std::min(scores.size(), hasSeveral ? shownOfSeveral : shownScores)))
                add(readout, row, {nameOf(score), toQString(formatNumber(score.value)), shareOf(score.probability)},
                    score.probability, tr("Index %1").arg(score.index));
        }
        return readout;
    }

    Readout operator()(const api::Predictions& predictions) const {
        const auto& places = predictions.places;
        const bool hasSeveral = !places.empty() && places.back().row > 0;
        Readout readout = table(predictions.fillsMasks ? tr("Tokens for each mask") : tr("Next token"),
                                {tr("Token"), tr("Position"), tr("Probability")}, 1, hasSeveral);
        for (const api::Predictions::Place& place : std::span(places).first(std::min(places.size(), mostRows))) {
            const QString position = QString::number(place.position + (predictions.fillsMasks ? 0 : 1));
            for (const media::Score& score : place.top)
                add(readout, place.row,
                    {quoted({static_cast<media::TokenId>(score.index), score.label}), position,
                     shareOf(score.probability)},
                    score.probability, tr("Id %1").arg(score.index));
        }
        return readout;
    }

    Readout operator()(const api::TokenLabels& labels) const {
        Readout readout =
            table(tr("Label of each token"), {tr("Token"), tr("Label"), tr("Probability")}, 2, labels.rows.size() > 1);
        readout.classes = output.shape().back();
        for (std::size_t row = 0; row < labels.rows.size() && readout.rows.size() <= mostRows; ++row) {
            for (const api::TokenLabels::Token& token : labels.rows[row]) {
                const QString place = tr("Position %1").arg(token.position);
                add(readout, row,
                    {token.piece.empty() ? place : displayText(token.piece).trimmed(), nameOf(token.score),
                     shareOf(token.score.probability)},
                    token.score.probability, place);
            }
        }
        return readout;
    }

    Readout operator()(const api::Answers& answers) const {
        Readout readout = table(tr("Answer"), {tr("Answer"), tr("Probability")}, 1, answers.rows.size() > 1);
        for (std::size_t row = 0; row < answers.rows.size(); ++row) {
            const api::Answers::Answer& answer = answers.rows[row];
            add(readout, row, {displayText(answer.text), shareOf(answer.probability)}, answer.probability);
        }
        return readout;
    }

    Readout operator()(const api::Similarities& similarities) const {
        const auto& cosines = similarities.cosines;
        Readout readout{
            .title = tr("Similarity"),
            .text =
                tr("Each embedding has %1.").arg(toQString(counted(similarities.embeddings.shape().back(), "value")))};
        if (!similarities.pooling.empty())
            readout.text += ' ' + tr("It is made by %1 pooling.").arg(toQString(similarities.pooling));
        if (cosines.size() < 2) {
            readout.text += ' ' + tr("Give several texts to see how alike they are.");
            return readout;
        }
        readout.headers = {tr("Text"), tr("Other text"), tr("Cosine")};
        readout.wordColumns = 2;
        std::vector<std::pair<std::size_t, std::size_t>> pairs;
        for (std::size_t one = 0; one < cosines.size(); ++one) {
            for (std::size_t other = one + 1; other < cosines.size(); ++other)
                pairs.emplace_back(one, other);
        }
        std::ranges::stable_sort(pairs, std::greater(), [&](const auto& pair) {
            const double cosine = cosines[pair.first][pair.second];
            return std::isnan(cosine) ? -2 : cosine;
        });
        pairs.resize(std::min(pairs.size(), mostRows + 1));
        for (const auto& [one, other] : pairs)
            readout.rows.push_back(
                {{textOf(one), textOf(other), QString::number(cosines[one][other], 'f', 3)}, cosines[one][other]});
        return readout;
    }

    Readout operator()(const api::Transcripts& transcripts) const {
        QStringList lines;
        for (const std::string& row : transcripts.rows)
            lines << toQString(printable(row));
        return {.title = tr("Transcript"), .text = lines.join("\n\n")};
    }

    Readout operator()(media::Sound& sound) const {
        return {.title = tr("Sound"), .sound = std::make_shared<const DrawnSound>(std::move(sound))};
    }
};

api::Labels scoresIn(const Tensor& scores, const std::vector<std::string>& given, const Model& model) {
    const std::uint64_t classes = scores.elementCount();
    std::vector<std::string> labels = media::labelsFor(classes, given.empty() ? media::labelsOf(model) : given);
    if (given.empty() && labels.size() != classes)
        labels.clear();
    return {.rows = {media::topScores(scores, shownScores, labels)}};
}

Readout stringsIn(const Tensor& strings) {
    Readout readout{.title = tr("Strings"), .headers = {tr("Index"), tr("String")}, .wordColumns = 2};
    for (std::uint64_t position = 0; position < std::min<std::uint64_t>(strings.elementCount(), mostRows + 1);
         ++position)
        readout.rows.push_back(
            {{toQString(formatIndex(indexAt(strings.shape(), position))), displayText(strings.elementText(position))}});
    return readout;
}

/// The bars show the values where all of them lie from 0 to 1, as probabilities do.
Readout entriesIn(const Tensor& maps) {
    const StringList keys = textsOf(*keysOf(maps));
    Readout readout{.title = tr("Highest values"), .headers = {tr("Row"), tr("Key"), tr("Value")}, .wordColumns = 2};
    bool areShares = true;
    for (std::uint64_t row = 0; row * keys.size() < maps.elementCount() && readout.rows.size() <= mostRows; ++row) {
        const Tensor values = sliced(reshaped(maps, {maps.elementCount()}), 0, row * keys.size(), keys.size());
        for (const media::Score& score : media::topScores(values, shownScores, keys)) {
            areShares &= score.value >= 0 && score.value <= 1;
            readout.rows.push_back(
                {{QString::number(row), nameOf(score), toQString(formatNumber(score.value))}, score.value});
        }
    }
    for (Readout::Row& row : readout.rows)
        row.share = areShares ? row.share : 0;
    return readout;
}

}  // namespace

Readouts readoutsOf(const api::FinishedRun& run, const std::vector<std::string>& labels, Progress& progress) {
    api::Meanings meanings = api::meaningsOf(run, {.topCount = shownScores, .labels = labels}, progress);
    Readouts readouts{.notes = std::move(meanings.notes)};
    for (const auto& [name, tensor] : run.outputs) {
        progress.checkCancelled();
        const Reader reader{run, tensor};
        const auto meaning = std::ranges::find(meanings.list, name, &api::Meaning::output);
        if (readouts.ofOutput.contains(name))
            continue;
        if (legendOf(tensor))
            readouts.ofOutput[name] = holdsStrings(tensor) ? stringsIn(tensor) : entriesIn(tensor);
        else if (meaning != meanings.list.end())
            readouts.ofOutput[name] = std::visit(reader, meaning->content);
        else if (!meanings.notScores.contains(name) && media::looksLikeScores(tensor))
            readouts.ofOutput[name] = reader(scoresIn(tensor, labels, *run.model));
    }
    for (auto& [name, readout] : readouts.ofOutput) {
        if (readout.rows.size() > mostRows) {
            readout.rows.resize(mostRows);
            readout.title = tr("%1 (the first %2 rows)").arg(readout.title, toQString(formatExactCount(mostRows)));
        }
    }
    return readouts;
}

}  // namespace ember::ui
