#include "core/api/running/text_inputs.h"

#include "core/api/running/model_settings.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/unicode.h"
#include "core/model/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ember::api {
namespace {

using namespace media;

/// What sentence-transformers does to a text before its model sees it.
struct SentenceSettings {
    std::optional<std::uint64_t> cutsAt;
    bool lowercases = false;
    std::string promptName;
    std::string prompt;
};

std::optional<std::uint64_t> least(std::optional<std::uint64_t> a, std::optional<std::uint64_t> b) {
    return a && b ? std::min(a, b) : a ? a : b;
}

/// How many tokens the model has positions for.
std::optional<std::uint64_t> positionCountOf(const ModelSettings& settings) {
    if (settings.find("relative_attention_num_buckets") != nullptr && settings.firstPosition() == 0)
        return std::nullopt;
    const std::optional<std::uint64_t> count = settings.find("n_positions") != nullptr
                                                   ? settings.number("n_positions")
                                                   : settings.number("max_position_embeddings");
    return count > settings.firstPosition() ? std::optional(*count - settings.firstPosition()) : std::nullopt;
}

/// A rotary model runs on past the length that it was trained for.
bool hasPositionTable(const ModelSettings& settings) {
    return isOneOf(settings.text("model_type"),
                   {"bert", "distilbert", "roberta", "xlm-roberta", "camembert", "mpnet", "electra", "albert", "gpt2"});
}

SentenceSettings sentenceSettingsOf(const Model& model, const ModelSettings& settings) {
    // A GGUF may lie in the folder of any other model.
    if (model.origin.format.id == "gguf" || !hubFile(model, "modules.json"))
        return {};
    SentenceSettings found;
    if (const NodePtr own = hubJson(model, "sentence_bert_config.json"))
        found = {unsignedOf(own->find("max_seq_length")), truthOf(own->find("do_lower_case")).value_or(false)};
    if (const NodePtr tokenizer = found.cutsAt ? nullptr : hubJson(model, "tokenizer_config.json"))
        found.cutsAt = least(unsignedOf(tokenizer->find("model_max_length")), positionCountOf(settings));
    const NodePtr library = hubJson(model, "config_sentence_transformers.json");
    const std::string* name = library ? textOf(library->find("default_prompt_name")) : nullptr;
    const Node* prompts = name != nullptr ? library->find("prompts") : nullptr;
    if (const std::string* prompt = prompts != nullptr ? textOf(prompts->find(*name)) : nullptr)
        std::tie(found.promptName, found.prompt) = std::tie(*name, *prompt);
    return found;
}

Tokenized encode(const TextInput& input, const SentenceSettings& sentences, const Tokenizer& tokenizer,
                 Progress& progress) {
    const auto cased = [&](const std::string& text) { return sentences.lowercases ? text::lowercased(text) : text; };
    const std::string first = cased(sentences.prompt + input.text);
    Tokenized row = input.pair ? tokenizer.encodePair(first, cased(*input.pair), progress)
                               : tokenizer.encode(first, true, progress);
    for (TokenSpan& span : row.spans) {
        const std::size_t skipped = span.text == 0 ? sentences.prompt.size() : 0;
        const std::size_t size = span.text == 1 ? input.pair.value_or("").size() : input.text.size();
        for (std::uint32_t* offset : {&span.begin, &span.end})
            *offset = static_cast<std::uint32_t>(std::min(*offset - std::min<std::size_t>(*offset, skipped), size));
    }
    return row;
}

/// Takes tokens from the end of the longer text, and keeps those that the tokenizer has added.
Tokenized cut(const Tokenized& row, std::size_t most) {
    std::array<std::size_t, 2> room{};
    for (const TokenSpan& span : row.spans) {
        if (span.text)
            ++room.at(*span.text);
    }
    const std::size_t total = most - std::min(most, row.ids.size() - room[0] - room[1]);
    const std::size_t shorter = room[0] > room[1] ? 1 : 0;
    room.at(shorter) = std::min(room.at(shorter), total / 2);
    room.at(1 - shorter) = total - room.at(shorter);
    Tokenized kept;
    for (std::size_t index = 0; index < row.ids.size(); ++index) {
        const std::optional<std::uint8_t> text = row.spans[index].text;
        if (text && room.at(*text) == 0)
            continue;
        if (text)
            --room.at(*text);
        kept.ids.push_back(row.ids[index]);
        kept.types.push_back(row.types[index]);
        kept.spans.push_back(row.spans[index]);
    }
    return kept;
}

const Value* eitherInput(const Model& model, std::string_view name, std::string_view otherName) {
    const Value* input = inputNamed(model, name);
    return input != nullptr ? input : inputNamed(model, otherName);
}

TokenId paddingOf(const Tokenizer& tokenizer, const ModelSettings& settings) {
    for (const auto& [name, token] : tokenizer.namedTokens()) {
        if (const std::optional<TokenId> id = name == "pad_token" ? tokenizer.idOf(token) : std::nullopt)
            return *id;
    }
    return static_cast<TokenId>(settings.number("pad_token_id").value_or(0));
}

runtime::Inputs batchOf(const std::vector<Tokenized>& rows, std::size_t length, TokenId padding, const Model& model) {
    const Value* maskInput = eitherInput(model, "attention_mask", "input_mask");
    std::vector<std::int64_t> ids(rows.size() * length, padding);
    std::vector<std::int64_t> mask(ids.size());
    std::vector<std::int64_t> types(ids.size());
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const Tokenized& row = rows[index];
        // CLIP reads its result at the end token, and its causal attention never sees what follows.
        if (row.ids.size() < length && maskInput == nullptr && outputNamed(model, "text_embeds") == nullptr)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("a text of {} would be padded to {}, and the graph has no attention_mask",
                             counted(row.ids.size(), "token"), length),
                 "Run each text by itself, or export the model with its mask.");
        std::ranges::copy(row.ids, ids.data() + index * length);
        std::ranges::copy(row.types, types.data() + index * length);
        std::fill_n(mask.data() + index * length, row.ids.size(), 1);
    }
    runtime::Inputs inputs;
    for (const auto& [input, values] : {std::pair(inputNamed(model, "input_ids"), &ids),
                                        {maskInput, &mask},
                                        {eitherInput(model, "token_type_ids", "segment_ids"), &types}}) {
        if (input != nullptr)
            inputs.emplace(input->name, integersFor(*input, {rows.size(), length}, *values));
    }
    return inputs;
}

}  // namespace

const Value* textInputOf(const Model& model) {
    const Value* ids = inputNamed(model, "input_ids");
    return ids != nullptr && (!ids->type.shape || ids->type.shape->size() == 2) && hasTokenizer(model) ? ids : nullptr;
}

bool wantsPair(const Model& model) {
    if (outputNamed(model, "start_logits") != nullptr)
        return true;
    const ModelSettings settings(model);
    if (settings.task().ends_with("ForNextSentencePrediction"))
        return true;
    const Node* labels = settings.find("id2label");
    if (!settings.task().ends_with("ForSequenceClassification") || labels == nullptr)
        return false;
    const auto isOfInference = [](const Child& label) {
        return toLowerAscii(formatValue(*label.node)) == "entailment";
    };
    return (labels->children.size() == 1 && settings.text("problem_type") != "regression") ||
           std::ranges::any_of(labels->children, isOfInference);
}

EncodedTexts encodeTexts(std::vector<TextInput> texts, const Model& model, Progress& progress, TokenizerPtr tokenizer) {
    if (texts.empty())
        return {};
    const Value* ids = inputNamed(model, "input_ids");
    if (ids == nullptr || (ids->type.shape && ids->type.shape->size() != 2))
        fail({.code = ErrorCode::InvalidArgument,
              .file = model.origin.file,
              .cause = "this model takes no text, as it has no input 'input_ids' of two axes",
              .remedy = "Give its inputs as files or numbers.",
              .option = Option::Input});
    EncodedTexts encoded{tokenizer ? std::move(tokenizer) : tokenizerOf(model, progress), std::move(texts)};
    const ModelSettings settings(model);
    const SentenceSettings sentences = sentenceSettingsOf(model, settings);
    const std::optional<std::uint64_t> fixedLength = ids->type.shape ? ids->type.shape->back().size : std::nullopt;
    const std::optional<std::uint64_t> trained = positionCountOf(settings);
    const std::optional<std::uint64_t> most = least(fixedLength, hasPositionTable(settings) ? trained : std::nullopt);

    std::size_t length = fixedLength.value_or(0);
    std::size_t cutCount = 0;
    for (const TextInput& text : encoded.texts) {
        Tokenized& row = encoded.rows.emplace_back(encode(text, sentences, *encoded.tokenizer, progress));
        if (sentences.cutsAt && row.ids.size() > *sentences.cutsAt) {
            row = cut(row, *sentences.cutsAt);
            ++cutCount;
        }
        const std::string subject = encoded.texts.size() > 1 ? fmt::format("text {}", encoded.rows.size()) : "the text";
        if (row.ids.empty())
            fail(ErrorCode::InvalidArgument, subject + " has no tokens", "Give a text that is not empty.");
        if (most && row.ids.size() > *most)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("{} has {}, and the model takes at most {}", subject, counted(row.ids.size(), "token"),
                             formatExactCount(*most)),
                 "Shorten it, or run it in parts.");
        length = std::max(length, row.ids.size());
    }
    if (cutCount > 0)
        encoded.notes.push_back(
            warningThat(fmt::format("Only the first {} of {} are used, as in sentence-transformers.",
                                    counted(sentences.cutsAt.value_or(0), "token"), counted(cutCount, "longer text"))));
    if (trained && length > *trained)
        encoded.notes.push_back(warningThat(fmt::format("The text has {}, and the model was made for at most {}.",
                                                        counted(length, "token"), formatExactCount(*trained))));
    if (!sentences.prompt.empty())
        encoded.notes.push_back(
            noteThat(fmt::format("Each text follows the model's default prompt, '{}'.", sentences.promptName)));
    encoded.inputs = batchOf(encoded.rows, length, paddingOf(*encoded.tokenizer, settings), model);
    return encoded;
}

bool takesSound(const Value& input, const Model& model) {
    const auto hasSettings = [&] {
        return hubFile(model, "preprocessor_config.json") || hubFile(model, "processor_config.json");
    };
    return isOneOf(input.name, {"input_features", "input_values"}) && attempt(hasSettings).value_or(false);
}

}  // namespace ember::api
