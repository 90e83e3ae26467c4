#include "app/cli/meanings.h"

#include "app/cli/terminal.h"
#include "app/cli/text_options.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::cli {
namespace {

using namespace api;

std::string percent(double probability) {
    return fmt::format("{:.1f}%", 100 * probability);
}

void printScoreTable(const std::string& title, const std::vector<media::Score>& scores, const std::string& labelTitle) {
    const bool hasLabels = std::ranges::any_of(scores, [](const media::Score& score) { return !score.label.empty(); });
    Table table("rrrl");
    table.add({title, "score", "probability", hasLabels ? labelTitle : ""});
    for (const media::Score& score : scores)
        table.add({std::to_string(score.index), formatNumber(score.value),
                   std::isnan(score.probability) && !std::isnan(score.value) ? "" : percent(score.probability),
                   score.label});
    table.print();
}

struct Printer {
    const std::string& output;
    const EncodedTexts& texts;

    std::string nameOfRow(std::size_t row) const {
        if (row >= texts.texts.size())
            return fmt::format("row {}", row);
        const TextInput& input = texts.texts[row];
        return quotedPiece(shortened(input.text)) + (input.pair ? " with " + quotedPiece(shortened(*input.pair)) : "");
    }

    void beginRow(std::size_t row, std::size_t rows) const {
        printLine();
        if (rows > 1)
            printLine(fmt::format("For {}:", nameOfRow(row)));
    }

    void operator()(const Labels& labels) const {
        for (std::size_t row = 0; row < labels.rows.size() && !labels.rows[row].empty(); ++row) {
            beginRow(row, labels.rows.size());
            printScoreTable(output, labels.rows[row], "label");
        }
    }

    void operator()(const Predictions& predictions) const {
        for (Predictions::Place place : predictions.places) {
            if (place.top.empty())
                continue;
            for (media::Score& score : place.top)
                score.label = score.label.empty() ? "" : quotedPiece(score.label);
            printLine();
            printLine(predictions.fillsMasks
                          ? fmt::format("The mask at position {} of {}:", place.position, nameOfRow(place.row))
                          : fmt::format("The next token of {}:", nameOfRow(place.row)));
            printScoreTable("id", place.top, "token");
        }
    }

    void operator()(const TokenLabels& labels) const {
        for (std::size_t row = 0; row < labels.rows.size(); ++row) {
            beginRow(row, labels.rows.size());
            Table table("rllr");
            table.add({"position", "token", "label", "probability"});
            for (const auto& [position, piece, span, score] : labels.rows[row])
                table.add({std::to_string(position), piece.empty() ? "" : quotedPiece(piece),
                           score.label.empty() ? std::to_string(score.index) : score.label,
                           percent(score.probability)});
            table.print();
        }
    }

    void operator()(const Answers& answers) const {
        for (std::size_t row = 0; row < answers.rows.size(); ++row) {
            beginRow(row, answers.rows.size());
            printLine(fmt::format("The answer is {} ({}).", quotedPiece(answers.rows[row].text),
                                  percent(answers.rows[row].probability)));
        }
    }

    void operator()(const Similarities& similarities) const {
        const std::size_t count = similarities.cosines.size();
        printLine();
        printLine(fmt::format("An embedding has {}{}. {}", counted(similarities.embeddings.shape()[1], "value"),
                              similarities.pooling.empty() ? "" : ", by " + similarities.pooling + " pooling",
                              count > 1 ? "The cosines between the texts:" : "Give several texts to compare them."));
        if (count < 2)
            return;
        Table table(std::string(count + 1, 'r') + 'l');
        std::vector<std::string> head{""};
        while (head.size() <= count)
            head.push_back(std::to_string(head.size()));
        head.emplace_back("text");
        table.add(std::move(head));
        for (std::size_t row = 0; row < count; ++row) {
            std::vector<std::string> cells{std::to_string(row + 1)};
            for (const double cosine : similarities.cosines[row])
                cells.push_back(fmt::format("{:.3f}", cosine));
            cells.push_back(nameOfRow(row));
            table.add(std::move(cells));
        }
        table.print();
    }

    void operator()(const Transcripts& transcripts) const {
        for (std::size_t row = 0; row < transcripts.rows.size(); ++row) {
            beginRow(row, transcripts.rows.size());
            printLine("Transcript: " + transcripts.rows[row]);
        }
    }

    void operator()(const media::Sound& sound) const {
        printLine();
        printLine(fmt::format("'{}' is {} s of sound at {} Hz, which --output FILE.wav saves.", output,
                              formatNumber(sound.seconds()), formatExactCount(sound.rate)));
    }
};

}  // namespace

void printMeaning(const Meaning& meaning, const EncodedTexts& texts) {
    std::visit(Printer{meaning.output, texts}, meaning.content);
}

void printScores(const std::string& title, const std::vector<media::Score>& scores) {
    printLine();
    printScoreTable(title, scores, "label");
}

}  // namespace ember::cli
