#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/tokenizer_conversion.h"
#include "core/model/json_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace ember::media::text {
namespace {

/// The `tokenizers` package has no defaults for these settings.
constexpr std::pair<std::string_view, std::string_view> requiredSettings[] = {
    {"ByteLevel", R"({"add_prefix_space": false, "trim_offsets": false, "use_regex": false})"},
    {"Split", R"({"behavior": "Isolated", "invert": false})"},
    {"BertNormalizer", R"({"clean_text": true, "handle_chinese_chars": true})"},
    {"WordPiece", R"({"prefix": "##", "cleanup": true})"},
};

std::string listOf(const std::vector<std::string>& entries) {
    return "[" + join(entries, ",\n") + "]";
}

/// Without their braces.
std::string settingsOf(const Step& step, std::string_view usual) {
    Children all = step.settings();
    const NodePtr defaults = parseJsonTree(usual);
    all.insert(all.end(), defaults->children.begin(), defaults->children.end());
    std::set<std::string_view> seen{"unk_id"};
    std::vector<std::string> entries;
    for (const auto& [key, node] : all) {
        if (seen.insert(key).second)
            entries.push_back(jsonString(key) + ": " + jsonText(*node));
    }
    return join(entries, ", ");
}

std::string sequenceOf(const Steps& steps, std::string_view key) {
    std::vector<std::string> entries;
    for (const Step& step : steps) {
        const auto* required =
            std::ranges::find(requiredSettings, step.type(), [](const auto& row) { return row.first; });
        entries.push_back("{" + settingsOf(step, required != std::end(requiredSettings) ? required->second : "{}") +
                          "}");
    }
    return entries.empty()       ? "null"
           : entries.size() == 1 ? entries.front()
                                 : fmt::format(R"({{"type": "Sequence", "{}": {}}})", key, listOf(entries));
}

std::string postProcessorOf(const Definition& definition) {
    std::set<Id> used;
    const auto templateOf = [&](const std::vector<Wrapping::Part>& parts) {
        std::vector<std::string> entries;
        for (const Wrapping::Part& part : parts) {
            const std::string_view name = !part.text       ? definition.vocabulary.token(part.id)
                                          : part.text == 0 ? "A"
                                                           : "B";
            entries.push_back(fmt::format(R"({{"{}": {{"id": {}, "type_id": {}}}}})",
                                          part.text ? "Sequence" : "SpecialToken", jsonString(name), part.type));
            if (!part.text)
                used.insert(part.id);
        }
        return listOf(entries);
    };
    const std::string single = templateOf(definition.wrapping.single);
    const std::string pair = templateOf(definition.wrapping.pair);
    std::vector<std::string> tokens;
    tokens.reserve(used.size());
    for (const Id id : used)
        tokens.push_back(fmt::format(R"({0}: {{"id": {0}, "ids": [{1}], "tokens": [{0}]}})",
                                     jsonString(definition.vocabulary.token(id)), id));
    return fmt::format(R"({{"type": "TemplateProcessing", "single": {}, "pair": {}, "special_tokens": {{{}}}}})",
                       single, pair, join(tokens, ", "));
}

/// The listed merges that can happen. For SentencePiece these are all the pairs that spell a token, by its score.
std::string mergesOf(const Definition& definition, Progress& progress) {
    const Vocabulary& vocabulary = definition.vocabulary;
    std::vector<std::string> merges;
    const auto add = [&](std::string_view left, std::string_view right) {
        if (vocabulary.find(left) != noId && vocabulary.find(right) != noId &&
            vocabulary.find(std::string(left).append(right)) != noId)
            merges.push_back(fmt::format("[{}, {}]", jsonString(left), jsonString(right)));
    };
    for (std::size_t index = 0; index + 1 < definition.merges.size(); index += 2)
        add(definition.merges[index], definition.merges[index + 1]);
    std::multimap<double, Id, std::greater<>> byScore;
    for (Id id = 0; id < definition.scores.size(); ++id)
        byScore.emplace(definition.scores[id], id);
    for (const auto& [score, id] : byScore) {
        progress.checkCancelled();
        const std::string_view token = vocabulary.token(id);
        for (std::size_t cut = 1; cut < token.size(); ++cut)
            add(token.substr(0, cut), token.substr(cut));
    }
    return listOf(merges);
}

std::string modelOf(const Definition& definition, Progress& progress) {
    const Vocabulary& vocabulary = definition.vocabulary;
    std::vector<std::string> tokens;
    for (Id id = 0; id < vocabulary.size(); ++id) {
        if (vocabulary.find(vocabulary.token(id)) == id)
            tokens.push_back(fmt::format("{}: {}", jsonString(vocabulary.token(id)), id));
    }
    const bool isBpe = definition.model.type() == "BPE";
    return fmt::format("{{{},\n\"vocab\": {{{}}}{}}}",
                       settingsOf(definition.model, isBpe ? "{}" : R"({"continuing_subword_prefix": "##"})"),
                       join(tokens, ",\n"), isBpe ? ",\n\"merges\": " + mergesOf(definition, progress) : "");
}

std::string addedTokensOf(const Definition& definition) {
    std::map<Id, const AddedToken*> byId;
    for (const AddedToken& token : definition.added) {
        if (!token.content.empty())
            byId[definition.vocabulary.find(token.content)] = &token;
    }
    std::vector<std::string> entries;
    entries.reserve(byId.size());
    for (const auto& [id, token] : byId)
        entries.push_back(fmt::format(R"({{"id": {}, "content": {}, "single_word": false, "lstrip": {}, "rstrip": {}, )"
                                      R"("normalized": false, "special": {}}})",
                                      id, jsonString(token->content), token->stripsLeft, token->stripsRight,
                                      token->isSpecial));
    return listOf(entries);
}

}  // namespace

TokenizerFiles filesOfGgufTokenizer(const Model& gguf, Diagnostics& diagnostics, Progress& progress) {
    Definition definition = definitionInGguf(gguf, progress);
    if (definition.model.type() == "Unigram")
        fail(ErrorCode::Unsupported, "writing a GGUF's Unigram tokenizer as a tokenizer.json is not implemented",
             "Use the folder that the GGUF was made from.");
    TokenizerFiles files;
    files.tokenizer = fmt::format(
        "{{\"version\": \"1.0\", \"truncation\": null, \"padding\": null,\n\"added_tokens\": {},\n\"normalizer\": {},\n"
        "\"pre_tokenizer\": {},\n\"post_processor\": {},\n\"decoder\": {},\n\"model\": {}}}\n",
        addedTokensOf(definition), sequenceOf(definition.normalizers, "normalizers"),
        sequenceOf(definition.preTokenizers, "pretokenizers"), postProcessorOf(definition),
        sequenceOf(definition.decoders, "decoders"), modelOf(definition, progress));

    // This class follows the file. Those of the families would build their own steps.
    files.config = {{"tokenizer_class", scalarNode(std::string("PreTrainedTokenizerFast"))},
                    {"clean_up_tokenization_spaces", scalarNode(false)}};
    for (const auto& [role, token] : definition.named)
        files.config.push_back({role, scalarNode(token)});
    // For some families transformers takes their class all the same, which would add its usual tokens.
    for (const char* role : {"bos_token", "eos_token", "unk_token", "pad_token"}) {
        if (definition.tokenNamed(role) == nullptr)
            files.config.push_back({role, noneNode()});
    }

    const TokenizerPtr written = tokenizerFrom(readTokenizerJson(files.tokenizer, progress), progress);
    if (const auto text = textThatDiffers(*tokenizerFrom(std::move(definition), progress), *written, progress))
        diagnostics.push_back(
            harmThat(fmt::format("The folder's tokenizer would give other ids for '{}'.", printable(*text)),
                     "Use the tokenizer of the folder that the GGUF was made from."));
    return files;
}

}  // namespace ember::media::text
