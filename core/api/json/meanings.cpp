#include "core/api/json/meanings.h"

#include "core/api/running/readings.h"
#include "core/media/text/unicode.h"

#include <array>

namespace ember::api {
namespace {

/// Turns the spans of one row into offsets.
class Offsets {
public:
    Offsets(const EncodedTexts& texts, std::size_t row) {
        if (row < texts.texts.size())
            m_counts = {media::text::characterCounts(texts.texts[row].text),
                        media::text::characterCounts(texts.texts[row].pair.value_or(""))};
    }

    Json operator()(const media::TokenSpan& span) const {
        return span.text ? Json::array({m_counts.at(*span.text).at(span.begin), m_counts.at(*span.text).at(span.end)})
                         : Json();
    }

private:
    std::array<std::vector<std::uint32_t>, 2> m_counts;
};

struct ContentJson {
    const EncodedTexts& texts;

    Json operator()(const Labels& labels) const {
        constexpr std::array scales{"softmax", "sigmoid", "none"};
        return objectOf({{"kind", "labels"},
                         {"scale", scales.at(static_cast<std::size_t>(labels.scale))},
                         {"rows", arrayOf(labels.rows, [](const auto& row) { return arrayOf(row, scoreJson); })}});
    }

    Json operator()(const Predictions& predictions) const {
        const auto placeJson = [](const Predictions::Place& place) {
            return objectOf({{"row", place.row}, {"position", place.position}, {"top", arrayOf(place.top, scoreJson)}});
        };
        return objectOf({{"kind", predictions.fillsMasks ? "filled_masks" : "next_tokens"},
                         {"places", arrayOf(predictions.places, placeJson)}});
    }

    Json operator()(const TokenLabels& labels) const {
        Json rows = Json::array();
        for (const std::vector<TokenLabels::Token>& row : labels.rows) {
            const Offsets offsets(texts, rows.size());
            rows.push_back(arrayOf(row, [&](const TokenLabels::Token& token) {
                Json json =
                    objectOf({{"position", token.position}, {"piece", token.piece}, {"offsets", offsets(token.span)}});
                json.update(scoreJson(token.score));
                return json;
            }));
        }
        return objectOf({{"kind", "token_labels"}, {"rows", std::move(rows)}});
    }

    Json operator()(const Answers& answers) const {
        Json rows = Json::array();
        for (const Answers::Answer& answer : answers.rows)
            rows.push_back(objectOf({{"text", answer.text},
                                     {"offsets", Offsets(texts, rows.size())(answer.span)},
                                     {"probability", answer.probability}}));
        return objectOf({{"kind", "answers"}, {"rows", std::move(rows)}});
    }

    Json operator()(const Similarities& similarities) const {
        const Shape& shape = similarities.embeddings.shape();
        Json embeddings = Json::array();
        for (std::uint64_t row = 0; row < shape[0]; ++row)
            embeddings.push_back(valuesOf(similarities.embeddings, row * shape[1], shape[1]));
        return objectOf({{"kind", "similarities"},
                         {"pooling", textOrNull(similarities.pooling)},
                         {"cosines", similarities.cosines},
                         {"embeddings", std::move(embeddings)}});
    }

    Json operator()(const Transcripts& transcripts) const {
        return objectOf({{"kind", "transcripts"}, {"rows", transcripts.rows}});
    }

    Json operator()(const media::Sound& sound) const {
        return objectOf({{"kind", "sound"}, {"rate", sound.rate}, {"seconds", sound.seconds()}});
    }
};

}  // namespace

Json scoreJson(const media::Score& score) {
    return objectOf(
        {{"index", score.index}, {"value", score.value}, {"probability", score.probability}, {"label", score.label}});
}

Json meaningJson(const Meaning& meaning, const EncodedTexts& texts) {
    Json json = objectOf({{"output", meaning.output}});
    json.update(std::visit(ContentJson{texts}, meaning.content));
    return json;
}

}  // namespace ember::api
