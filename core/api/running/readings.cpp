#include "core/api/running/readings.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/mapping/hub/sentence_steps.h"
#include "core/media/text/unicode.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::api {
namespace {

using namespace media;

/// The softmax over the passage and the first token, by which a model says that there is no answer.
std::vector<double> chancesOf(const Tensor& logits, std::size_t row, const Tokenized& tokens) {
    std::vector<double> values =
        valuesOf(logits, row * logits.shape()[1], std::min(tokens.ids.size(), logits.shape()[1]));
    for (std::size_t position = 0; position < values.size(); ++position) {
        if (tokens.spans[position].text != 1 && (position > 0 || tokens.spans[0].text))
            values[position] = -HUGE_VAL;
    }
    const double most = std::ranges::max(values);
    for (double& value : values)
        value = std::exp(value - most);
    const double total = std::reduce(values.begin(), values.end());
    for (double& value : values)
        value /= total;
    return values;
}

/// Whether a word goes on across this position. Scripts that write no spaces come after the letters that count here.
bool cutsWord(std::string_view passage, std::size_t position) {
    const auto isLetter = [&](std::size_t at) {
        const char32_t character = text::characterAt(passage, at);
        return character < 0xE00 && character != '_' && text::isOfWord(character);
    };
    return position > 0 && position < passage.size() && isLetter(position) &&
           isLetter(text::previousCharacter(passage, position));
}

Answers::Answer answerIn(std::string_view passage, const Tokenized& tokens, const std::vector<double>& starts,
                         const std::vector<double>& ends) {
    constexpr std::size_t mostTokens = 15;
    Answers::Answer best{.span = {.text = 1}};
    for (std::size_t first = 0; first < starts.size(); ++first) {
        for (std::size_t last = first; last < std::min(first + mostTokens, ends.size()); ++last) {
            if (tokens.spans[last].text != 1)
                break;
            if (const double chance = starts[first] * ends[last]; chance > best.probability)
                best = {.span = {tokens.spans[first].begin, tokens.spans[last].end, 1}, .probability = chance};
        }
    }
    TokenSpan& span = best.span;
    span.end = std::max(span.begin, span.end);
    while (span.begin < span.end && passage[span.begin] == ' ')
        ++span.begin;
    while (cutsWord(passage, span.begin))
        span.begin = static_cast<std::uint32_t>(text::previousCharacter(passage, span.begin));
    while (cutsWord(passage, span.end))
        span.end += static_cast<std::uint32_t>(text::characterSize(passage[span.end]));
    best.text = passage.substr(span.begin, span.end - span.begin);
    return best;
}

struct Pooling {
    std::string mode = "mean";
    bool normalizes = false;
    std::uint64_t mostWidth = UINT64_MAX;
};

Pooling poolingBeside(const Model& model) {
    const NodePtr stated = poolingOf(model);
    if (!stated)
        return {};
    const auto refuse = [](const std::string& what) {
        fail(ErrorCode::Unsupported, fmt::format("the graph leaves out the model's {}", what),
             "Run the model's own folder, or an export that gives sentence_embedding.");
    };
    const Children& modes = stated->find("modes")->children;
    Pooling pooling{.mode = formatValue(*modes.at(0).node),
                    .mostWidth = unsignedOf(stated->find("truncate_dim")).value_or(UINT64_MAX)};
    if (modes.size() > 1 || !isOneOf(pooling.mode, {"mean", "cls", "max", "lasttoken"}))
        refuse("pooling by " + formatValue(*stated->find("modes")));
    for (const Child& step : stated->find("steps")->children) {
        if (!hasText(step.node->children, "type", "Normalize"))
            refuse(formatValue(*step.node->find("type")) + " step");
        pooling.normalizes = true;
    }
    return pooling;
}

double lengthOf(const std::vector<double>& vector) {
    return std::max(std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0)), 1e-12);
}

/// The first `count` positions of the row are its tokens.
std::vector<double> pooled(const Tensor& states, std::size_t row, std::size_t count, const Pooling& pooling) {
    const std::uint64_t width = states.shape()[2];
    const auto stateAt = [&](std::size_t position) {
        return valuesOf(states, (row * states.shape()[1] + position) * width, width);
    };
    std::vector<double> result = stateAt(pooling.mode == "lasttoken" ? count - 1 : 0);
    const bool isMean = pooling.mode == "mean";
    for (std::size_t position = 1; position < count && (isMean || pooling.mode == "max"); ++position)
        std::ranges::transform(result, stateAt(position), result.begin(),
                               [isMean](double a, double b) { return isMean ? a + b : std::max(a, b); });
    const double divisor = pooling.normalizes ? lengthOf(result) : isMean ? static_cast<double>(count) : 1;
    for (double& value : result)
        value /= divisor;
    result.resize(std::min(width, pooling.mostWidth));
    return result;
}

}  // namespace

std::vector<double> valuesOf(const Tensor& tensor, std::uint64_t first, std::uint64_t count) {
    std::vector<double> values(count);
    Scratch scratch;
    tensor.readValues(first, values, scratch);
    return values;
}

std::vector<Score> topOfRow(const Tensor& logits, std::uint64_t row, std::size_t count) {
    return topOfLogits(valuesOf(logits, row * logits.shape().back(), logits.shape().back()), count);
}

Answers answersOf(const Tensor& starts, const Tensor& ends, const EncodedTexts& texts) {
    Answers answers;
    for (std::size_t row = 0; row < texts.rows.size(); ++row) {
        const Tokenized& tokens = texts.rows[row];
        answers.rows.push_back(answerIn(texts.texts[row].pair.value_or(""), tokens, chancesOf(starts, row, tokens),
                                        chancesOf(ends, row, tokens)));
    }
    return answers;
}

Similarities similaritiesOf(const Tensor& output, const std::vector<Tokenized>& rows, const Model& model,
                            Progress& progress) {
    Limit{"texts to compare", 1024}.check(rows.size());
    const bool pools = output.rank() == 3;
    const Pooling pooling = pools ? poolingBeside(model) : Pooling{.mode = ""};
    std::vector<std::vector<double>> vectors;
    std::vector<double> lengths;
    std::vector<float> values;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        progress.checkCancelled();
        const std::uint64_t size = output.shape()[1];
        const std::vector<double>& vector =
            vectors.emplace_back(pools ? pooled(output, row, std::min(rows[row].ids.size(), size), pooling)
                                       : valuesOf(output, row * size, size));
        lengths.push_back(lengthOf(vector));
        std::ranges::transform(vector, std::back_inserter(values),
                               [](double value) { return static_cast<float>(value); });
    }
    Similarities result{
        Tensor(DType::F32, {rows.size(), vectors[0].size()}, Bytes::copyOf(std::as_bytes(std::span(values)))),
        pooling.mode};
    for (std::size_t a = 0; a < rows.size(); ++a) {
        progress.checkCancelled();
        std::vector<double>& cosines = result.cosines.emplace_back();
        for (std::size_t b = 0; b < rows.size(); ++b)
            cosines.push_back(std::inner_product(vectors[a].begin(), vectors[a].end(), vectors[b].begin(), 0.0) /
                              (lengths[a] * lengths[b]));
    }
    return result;
}

Transcripts transcriptsOf(const Tensor& logits, TokenId blank, const Tokenizer& tokenizer, Progress& progress) {
    const std::uint64_t frames = logits.shape()[1];
    Transcripts transcripts;
    for (std::uint64_t row = 0; row < logits.shape()[0]; ++row) {
        std::string transcript;
        TokenId before = blank;
        for (std::uint64_t frame = 0; frame < frames; ++frame) {
            progress.checkCancelled();
            const auto id = static_cast<TokenId>(topOfRow(logits, row * frames + frame, 1).front().index);
            // Piece by piece, since a decoder for CTC would drop the repeats once more.
            if (id != std::exchange(before, id) && id != blank)
                transcript += tokenizer.piece(id);
        }
        transcripts.rows.emplace_back(trimmed(transcript));
    }
    return transcripts;
}

}  // namespace ember::api
