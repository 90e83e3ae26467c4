#include "core/api/running/meanings.h"

#include "core/api/running/model_settings.h"
#include "core/api/running/readings.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/hub.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::api {
namespace {

using namespace media;

bool isHiddenState(std::string_view name) {
    return isOneOf(name, {"last_hidden_state", "encoder_last_hidden_state", "token_embeddings", "pooler_output",
                          "sentence_embedding", "text_embeds", "image_embeds"}) ||
           name.starts_with("present.");
}

std::vector<std::int64_t> integersOf(const Tensor& tensor) {
    const std::vector<double> values = valuesOf(tensor, 0, tensor.elementCount());
    std::vector<std::int64_t> integers(values.size());
    std::ranges::transform(values, integers.begin(), [](double value) { return std::llround(value); });
    return integers;
}

/// The ids that a run was given, [rows, length], and which of them are padding.
struct GivenTokens {
    std::size_t length = 0;
    std::vector<std::int64_t> ids;
    std::vector<std::int64_t> mask;  ///< Empty where all count.

    TokenId id(std::size_t row, std::size_t position) const { return ids[row * length + position]; }
    bool counts(std::size_t row, std::size_t position) const {
        return mask.empty() || mask[row * length + position] != 0;
    }
};

class Interpreter {
public:
    Interpreter(const FinishedRun& run, const MeaningOptions& options, Progress& progress)
        : m_run(run), m_model(*run.model), m_settings(m_model), m_options(options), m_progress(progress) {}

    Meanings read() {
        for (const auto& [name, tensor] : m_run.outputs) {
            m_progress.checkCancelled();
            if (isHiddenState(name) || name == "start_logits" || name == "end_logits")
                m_meanings.notScores.insert(name);
            if (tensor.kind() == Kind::Float && tensor.elementCount() > 0)
                interpret(name, tensor);
        }
        return std::move(m_meanings);
    }

private:
    void interpret(const std::string& name, const Tensor& tensor) {
        const bool isLogits = name == "logits" || name == "prediction_logits";
        if (const std::optional<std::uint32_t> rate = rateOfSound(name))
            addSound(name, tensor, *rate);
        else if (name == "start_logits")
            addAnswers(tensor);
        else if (name == embeddingOutput())
            addSimilarities(name, tensor);
        else if (isLogits && tensor.rank() == 3)
            addMeaningOfSequence(name, tensor);
        else if ((name == "logits" || name == "seq_relationship_logits") && tensor.rank() == 2 && isOfHubModel())
            addLabels(name, tensor);
    }

    bool isOfHubModel() const { return !m_settings.task().empty() || m_settings.find("id2label") != nullptr; }

    const Tensor* input(const std::string& name) const {
        const auto found = m_run.inputs.find(name);
        return found != m_run.inputs.end() ? &found->second : nullptr;
    }
    const Tensor* output(std::string_view name) const {
        const auto found = std::ranges::find(m_run.outputs, name, &runtime::NamedTensor::name);
        return found != m_run.outputs.end() ? &found->tensor : nullptr;
    }
    void note(std::string message) { m_meanings.notes.push_back(noteThat(std::move(message))); }

    /// Null where there is none, or where it is refused, which a note then tells.
    const Tokenizer* tokenizer() {
        if (!m_tokenizer) {
            Result<TokenizerPtr> read = attempt([&] {
                return m_run.texts.tokenizer || !hasTokenizer(m_model) ? m_run.texts.tokenizer
                                                                       : tokenizerOf(m_model, m_progress);
            });
            m_progress.checkCancelled();
            if (!read)
                note("Tokens go by their ids, as the tokenizer cannot be read: " + read.error().message());
            m_tokenizer = read.value_or(nullptr);
        }
        return m_tokenizer->get();
    }

    /// None where they are not as many as the classes.
    std::vector<std::string> labelsOfClasses(const std::string& name, std::uint64_t classes) {
        std::vector<std::string> labels = m_options.labels.empty() ? labelsOf(m_model) : m_options.labels;
        if (const Node* stated = m_settings.find("id2label"); stated != nullptr && labels.empty()) {
            labels.resize(stated->children.size());
            for (const auto& [index, label] : stated->children) {
                if (const std::uint64_t place = parseIndex(index).value_or(labels.size()); place < labels.size())
                    labels[place] = formatValue(*label);
            }
        }
        labels = labelsFor(classes, std::move(labels));
        if (!labels.empty() && labels.size() != classes) {
            note(fmt::format("'{}' has {}, but there are {}.", name, counted(classes, "score"),
                             counted(labels.size(), "label")));
            // A list with gaps has stated its indices.
            if (std::ranges::count(labels, std::string()) == 0)
                labels.clear();
        }
        labels.resize(classes);
        return labels;
    }

    void addLabels(const std::string& name, const Tensor& logits) {
        using enum Labels::Scale;
        const std::uint64_t classes = logits.shape()[1];
        const std::string_view problem = m_settings.text("problem_type");
        const std::vector<std::string> names = labelsOfClasses(name, classes);
        Labels labels{problem == "regression"                                   ? None
                      : problem == "multi_label_classification" || classes == 1 ? Sigmoid
                                                                                : Softmax};
        for (std::uint64_t row = 0; row < logits.shape()[0]; ++row) {
            m_progress.checkCancelled();
            for (Score& score : labels.rows.emplace_back(topOfRow(logits, row, m_options.topCount))) {
                score.label = names[score.index];
                if (labels.scale != Softmax)
                    score.probability = labels.scale == Sigmoid ? 1 / (1 + std::exp(-score.value)) : NAN;
            }
        }
        m_meanings.list.push_back({name, std::move(labels)});
    }

    /// Nothing unless the run had these ids, one for each position of the logits.
    std::optional<GivenTokens> tokensBehind(const Tensor& logits, const std::string& prefix) const {
        const Tensor* ids = input(prefix + "input_ids");
        if (ids == nullptr || ids->shape() != Shape{logits.shape()[0], logits.shape()[1]})
            return std::nullopt;
        const Tensor* mask = input(prefix + "attention_mask");
        return GivenTokens{ids->shape()[1], integersOf(*ids),
                           mask != nullptr && mask->shape() == ids->shape() ? integersOf(*mask)
                                                                            : std::vector<std::int64_t>()};
    }

    std::optional<TokenId> namedId(std::string_view role) {
        if (const Tokenizer* own = tokenizer()) {
            for (const auto& [name, token] : own->namedTokens()) {
                if (name == role)
                    return own->idOf(token);
            }
        }
        return std::nullopt;
    }

    void addMeaningOfSequence(const std::string& name, const Tensor& logits) {
        const std::string_view task = m_settings.task();
        const bool hasDecoder = input("decoder_input_ids") != nullptr;
        if (task.ends_with("ForCTC") || (input("input_values") != nullptr && !hasDecoder && task.empty()))
            return addTranscripts(name, logits);
        const std::optional<GivenTokens> tokens = tokensBehind(logits, hasDecoder ? "decoder_" : "");
        if (!tokens)
            return;
        const Node* classes = m_settings.find("id2label");
        const bool hasClasses = classes != nullptr && classes->children.size() == logits.shape()[2];
        const bool isEncoder = isOneOf(m_settings.text("model_type"), {"bert", "distilbert", "roberta", "xlm-roberta"});
        m_meanings.notScores.insert(name);
        if (hasDecoder && tokens->length == 1)
            note("A run is one step of the decoder. To get its whole text, generate instead.");
        if (task.ends_with("ForTokenClassification") || (task.empty() && hasClasses))
            addTokenLabels(name, logits, *tokens);
        else if (task.ends_with("ForMaskedLM") || task.ends_with("ForPreTraining") || (task.empty() && isEncoder))
            addFilledMasks(name, logits, *tokens);
        else
            addNextTokens(name, logits, *tokens);
    }

    Predictions::Place predictionAt(const Tensor& logits, std::size_t row, std::size_t position) {
        m_progress.checkCancelled();
        Predictions::Place place{row, position,
                                 topOfRow(logits, row * logits.shape()[1] + position, m_options.topCount)};
        for (Score& score : place.top)
            score.label = tokenizer() != nullptr ? tokenizer()->piece(static_cast<TokenId>(score.index)) : "";
        return place;
    }

    void addNextTokens(const std::string& name, const Tensor& logits, const GivenTokens& tokens) {
        Predictions predictions;
        for (std::size_t row = 0; row < logits.shape()[0]; ++row) {
            std::size_t last = tokens.length - 1;
            while (last > 0 && !tokens.counts(row, last))
                --last;
            predictions.places.push_back(predictionAt(logits, row, last));
        }
        m_meanings.list.push_back({name, std::move(predictions)});
    }

    void addFilledMasks(const std::string& name, const Tensor& logits, const GivenTokens& tokens) {
        const std::optional<TokenId> mask = namedId("mask_token");
        Predictions predictions{.fillsMasks = true};
        for (std::size_t index = 0; index < tokens.ids.size(); ++index) {
            if (tokens.ids[index] == mask)
                predictions.places.push_back(predictionAt(logits, index / tokens.length, index % tokens.length));
        }
        if (!predictions.places.empty())
            m_meanings.list.push_back({name, std::move(predictions)});
        else if (mask)
            note(fmt::format("This model fills masks. Write {} where it is to guess a word.",
                             tokenizer()->token(*mask)));
    }

    void addTokenLabels(const std::string& name, const Tensor& logits, const GivenTokens& tokens) {
        const std::vector<std::string> names = labelsOfClasses(name, logits.shape()[2]);
        const std::vector<Tokenized>& encoded = m_run.texts.rows;
        const Tokenizer* own = tokenizer();
        TokenLabels labels{.rows = std::vector<std::vector<TokenLabels::Token>>(logits.shape()[0])};
        for (std::size_t index = 0; index < tokens.ids.size(); ++index) {
            m_progress.checkCancelled();
            const std::size_t row = index / tokens.length;
            const std::size_t position = index % tokens.length;
            const bool hasSpan = row < encoded.size() && position < encoded[row].spans.size();
            const TokenSpan span = hasSpan ? encoded[row].spans[position] : TokenSpan();
            const TokenId id = tokens.id(row, position);
            const bool isAdded =
                hasSpan ? !span.text : own != nullptr && own->isSpecial(id) && id != namedId("unk_token");
            if (isAdded || !tokens.counts(row, position))
                continue;
            Score score = topOfRow(logits, index, 1).front();
            score.label = names[score.index];
            labels.rows[row].push_back({position, own != nullptr ? own->piece(id) : "", span, std::move(score)});
        }
        m_meanings.list.push_back({name, std::move(labels)});
    }

    void addTranscripts(const std::string& name, const Tensor& logits) {
        m_meanings.notScores.insert(name);
        if (tokenizer() == nullptr)
            return;
        const auto blank =
            static_cast<TokenId>(m_settings.number("pad_token_id").value_or(namedId("pad_token").value_or(0)));
        m_meanings.list.push_back({name, transcriptsOf(logits, blank, *tokenizer(), m_progress)});
    }

    void addAnswers(const Tensor& starts) {
        const Tensor* ends = output("end_logits");
        const EncodedTexts& texts = m_run.texts;
        if (ends == nullptr || starts.rank() != 2 || ends->shape() != starts.shape() ||
            texts.rows.size() != starts.shape()[0])
            return;
        if (std::ranges::all_of(texts.texts, [](const TextInput& text) { return text.pair.has_value(); }))
            m_meanings.list.push_back({"start_logits", answersOf(starts, *ends, texts)});
        else
            note(
                "This model finds an answer in a passage. Give the question as the text, and the passage as its pair.");
    }

    /// The output that stands for a whole text; empty where the run had no texts, or has a task's result.
    std::string_view embeddingOutput() const {
        if (m_run.texts.rows.empty() || output("logits") != nullptr || input("decoder_input_ids") != nullptr)
            return {};
        for (const std::string_view name :
             {"sentence_embedding", "text_embeds", "token_embeddings", "last_hidden_state"}) {
            if (output(name) != nullptr)
                return name;
        }
        return {};
    }

    void addSimilarities(const std::string& name, const Tensor& tensor) {
        if (tensor.rank() < 2 || tensor.rank() > 3 || tensor.shape()[0] != m_run.texts.rows.size())
            return;
        Result<Similarities> similarities =
            attempt([&] { return similaritiesOf(tensor, m_run.texts.rows, m_model, m_progress); });
        m_progress.checkCancelled();
        if (similarities)
            m_meanings.list.push_back({name, std::move(*similarities)});
        else
            note("The texts are not compared: " + similarities.error().message());
    }

    /// Nothing for an output that is not known to be sound.
    std::optional<std::uint32_t> rateOfSound(std::string_view name) {
        constexpr std::uint64_t highestRate = 1 << 20;
        constexpr std::uint64_t pipersRate = 22'050;
        std::optional<std::uint64_t> rate;
        if (isOneOf(name, {"waveform", "audio_values"})) {
            rate = m_settings.number("sampling_rate");
        } else if (name == "output" && input("input_lengths") != nullptr && input("scales") != nullptr) {
            const std::string file = std::filesystem::path(m_model.origin.file).filename().string() + ".json";
            const NodePtr voice = hubJson(m_model, file);
            rate = unsignedOf(voice ? nodeAt(voice, "audio.sample_rate").get() : nullptr);
            if (!rate)
                note(fmt::format("Without the rate in {}, the sound is taken to have 22,050 samples a second.", file));
            rate = rate.value_or(pipersRate);
        }
        return rate > 0 && rate <= highestRate ? std::optional(static_cast<std::uint32_t>(*rate)) : std::nullopt;
    }

    void addSound(const std::string& name, const Tensor& tensor, std::uint32_t rate) {
        m_meanings.notScores.insert(name);
        Sound sound{std::vector<float>(tensor.rank() > 0 ? tensor.shape().back() : 1), rate};
        Scratch scratch;
        tensor.readValues(0, std::span(sound.samples), scratch);
        if (sound.samples.size() < tensor.elementCount())
            note(fmt::format("'{}' holds several sounds, of which the first is taken.", name));
        m_meanings.list.push_back({name, std::move(sound)});
    }

    const FinishedRun& m_run;
    const Model& m_model;
    ModelSettings m_settings;
    const MeaningOptions& m_options;
    Progress& m_progress;
    std::optional<TokenizerPtr> m_tokenizer;
    Meanings m_meanings;
};

}  // namespace

Meanings meaningsOf(const FinishedRun& run, const MeaningOptions& options, Progress& progress) {
    return Interpreter(run, options, progress).read();
}

}  // namespace ember::api
