#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/definition.h"
#include "core/media/text/pre_tokenizers.h"
#include "core/media/text/text_limits.h"
#include "core/media/text/tokenizer_conversion.h"
#include "core/media/text/unicode.h"
#include "core/model/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace ember::media::text {
namespace {

enum class TokenType : std::uint8_t { Undefined, Normal, Unknown, Control, UserDefined, Unused, Byte };

/// A GGUF has only a name for the way in which its byte-level tokenizer cuts words.
struct NamedSplit {
    std::string_view names;
    std::array<std::string_view, 4> patterns;  ///< Each cuts the words that the one before has left.
    bool prefersWholeWords = false;
    bool addsStart = false;  ///< Unless the file says otherwise.
};

constexpr std::string_view llama3Words = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
                                         R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view gpt4oWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view deepSeek3Words = R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+|)"
                                            R"( ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

std::span<const NamedSplit> namedSplits() {
    static const NamedSplit splits[] = {
        {"gpt-2 phi-2 mpt olmo jais roberta-bpe modern-bert exaone4 granite-docling trillion", {gpt2Words}},
        {"smollm starcoder refact command-r codeshell exaone minerva-7b", {R"(\p{N})", gpt2Words}},
        {"llama-bpe llama3 llama-v3 falcon3 falcon-h1 lfm2", {llama3Words}, true, true},
        {"dbrx smaug-bpe chatglm-bpe", {llama3Words}},
        {"glm4 glm5", {llama3Words}, true},
        {"qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan grok-2", {qwen2Words}},
        {"qwen35", {qwen35Words}},
        {"tekken pixtral", {tekkenWords}, true, true},
        {"gpt-4o llama4 minimax-m2", {gpt4oWords}},
        {"deepseek-v3 hunyuan-dense", {R"(\p{N}{1,3})", R"([\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]+)", deepSeek3Words}},
        {"falcon", {R"([\p{P}$+<=>^~|`]+)", gpt2Words, "[0-9]{3}"}},
        {"default", {R"([\p{P}$+<=>^~|]+)", gpt2Words, R"(\p{N}+)", "[0-9]{3}"}},
    };
    return splits;
}

const NamedSplit* splitNamed(std::string_view name) {
    const std::span<const NamedSplit> splits = namedSplits();
    const auto found =
        std::ranges::find_if(splits, [&](const NamedSplit& split) { return isInWordList(name, split.names); });
    return found != splits.end() && !name.empty() ? &*found : nullptr;
}

const Node* keyOf(const Model& model, std::string_view key) {
    return findChild(model.metadata, fmt::format("tokenizer.ggml.{}", key));
}

class GgufReader {
public:
    GgufReader(const Model& model, Progress& progress) : m_model(model), m_progress(progress), m_kind(text("model")) {}

    Definition read() {
        if (!isOneOf(m_kind, {"gpt2", "llama", "gemma4", "bert", "t5"}))
            refuse("model");
        readTokens();
        if (m_kind == "gpt2")
            describeByteLevel();
        else if (m_kind == "bert")
            describeWordPiece();
        else if (m_kind == "t5")
            describeUnigram();
        else
            describeSentencePiece();
        if (flag("normalizer.nfc", false))
            m_definition.normalizers.insert(m_definition.normalizers.begin(),
                                            Step::parse("normalizer", R"({"type": "NFC"})"));
        markWhitespaceStripping();
        return std::move(m_definition);
    }

private:
    [[noreturn]] static void damaged(std::string_view key, std::string_view expected) {
        fail(ErrorCode::Corrupt, fmt::format("tokenizer.ggml.{} has to be {}", key, expected),
             "Convert the model again.");
    }
    [[noreturn]] void refuse(std::string_view key) const {
        fail(ErrorCode::Unsupported,
             fmt::format("tokenizer.ggml.{} = '{}' is not implemented", key, shortened(std::string(text(key)))),
             "Open the folder that it was converted from, or give the model ids.");
    }

    std::string_view text(std::string_view key) const {
        const std::string* value = textOf(keyOf(m_model, key));
        return value != nullptr ? *value : std::string_view();
    }
    std::string generalText(std::string_view key) const {
        const std::string* value = textOf(findChild(m_model.metadata, key));
        return value != nullptr ? toLowerAscii(*value) : std::string();
    }
    bool flag(std::string_view key, bool usual) const { return truthOf(keyOf(m_model, key)).value_or(usual); }

    /// Calls `read` with each element of the list, if the file has it. Gives their number.
    template <typename Read>
    std::uint64_t forEach(std::string_view key, const Limit& limit, Read read) const {
        const Node* list = keyOf(m_model, key);
        if (list == nullptr)
            return 0;
        if (!list->isList())
            damaged(key, "a list");
        const std::uint64_t length = lengthOf(*list);
        limit.check(length);
        const LongList::Cursor next = cursorOn(*list);
        for (std::uint64_t index = 0; index < length; ++index) {
            m_progress.checkCancelled();
            read(next().get());
        }
        return length;
    }

    static std::string_view stringIn(const Node* element, std::string_view key) {
        if (const std::string* value = textOf(element))
            return *value;
        const Bytes* bytes = element->scalar ? std::get_if<Bytes>(&*element->scalar) : nullptr;
        if (bytes == nullptr)
            damaged(key, "a list of strings");
        return bytes->text();
    }

    /// The converter marks where a word starts, and WordPiece where it goes on.
    static std::string asWordPiece(std::string_view token, TokenType type) {
        if (token.starts_with(spaceSign) && token.size() > spaceSign.size())
            return std::string(token.substr(spaceSign.size()));
        const bool isBracketed = token.size() > 2 && token.starts_with('[') && token.ends_with(']');
        return (type == TokenType::Control || isBracketed ? "" : "##") + std::string(token);
    }

    void readTokens() {
        std::vector<TokenType> types;
        forEach("token_type", tokenCount, [&](const Node* type) {
            types.push_back(static_cast<TokenType>(std::min<std::uint64_t>(unsignedOf(type).value_or(0), UINT8_MAX)));
        });
        Vocabulary& vocabulary = m_definition.vocabulary;
        forEach("tokens", tokenCount, [&](const Node* element) {
            const auto id = static_cast<Id>(vocabulary.size());
            const TokenType type = id < types.size() ? types[id] : TokenType::Normal;
            const std::string_view stored = stringIn(element, "tokens");
            if (m_kind == "bert")
                vocabulary.add(asWordPiece(repaired(stored), type), id);
            else
                vocabulary.add(isValidUtf8(stored) ? stored : repaired(stored), id);
            if (type == TokenType::Control || type == TokenType::Unknown || type == TokenType::UserDefined)
                m_definition.added.push_back({std::string(vocabulary.token(id)), id, type != TokenType::UserDefined});
        });
        if (vocabulary.size() == 0)
            damaged("tokens", "a list of strings");
        if (!types.empty() && types.size() < vocabulary.size())
            damaged("token_type", "as long as the list of tokens");
    }

    void readScores() {
        std::vector<double>& scores = m_definition.scores;
        const std::uint64_t count = forEach("scores", tokenCount, [&](const Node* score) {
            if (std::isnan(scores.emplace_back(realOf(score).value_or(NAN))))
                damaged("scores", "a list of numbers");
        });
        if (count > 0 && count < m_definition.vocabulary.size())
            damaged("scores", "as long as the list of tokens");
        scores.resize(m_definition.vocabulary.size());
    }

    void readMerges() {
        if (keyOf(m_model, "merges") == nullptr)
            damaged("merges", "a list of strings");
        forEach("merges", mergeCount, [&](const Node* merge) {
            if (!addMerge(stringIn(merge, "merges"), m_definition.merges))
                damaged("merges", "a list of two tokens each");
        });
        m_definition.skipsStrayMerges = true;
    }

    /// Names the token that the key gives, or else the `usual` one. Gives its id.
    Id name(const std::string& role, std::string_view key, Id usual = noId) {
        const std::uint64_t stated = unsignedOf(keyOf(m_model, fmt::format("{}_token_id", key))).value_or(noId);
        const std::uint64_t id = m_definition.vocabulary.has(stated) ? stated : usual;
        if (!m_definition.vocabulary.has(id))
            return noId;
        m_definition.name(role + "_token", std::string(m_definition.vocabulary.token(id)));
        return static_cast<Id>(id);
    }

    struct Usual {
        Id start = noId;
        Id end = noId;
        Id unknown = noId;
        Id separator = noId;
        bool addsStart = false;
        bool addsEnd = false;
    };

    /// Gives the id of the unknown token.
    Id nameTokens(const Usual& usual) {
        const Id start = name("bos", "bos", usual.start);
        const Id end = name("eos", "eos", usual.end);
        const Id separator = name("sep", "seperator", usual.separator);
        const Id first = name("cls", "cls", m_kind == "bert" ? start : noId);
        name("pad", "padding");
        name("mask", "mask", m_kind == "bert" ? m_definition.vocabulary.find("[MASK]") : noId);
        const bool addsStart = flag("add_bos_token", usual.addsStart) || m_kind == "gemma4";
        const bool addsEnd = flag("add_eos_token", usual.addsEnd);
        if (m_kind == "bert" && (first == noId || separator == noId))
            damaged("seperator_token_id", "the id of a token, as has that of the first");
        if (m_kind == "bert")
            m_definition.wrapping = bertWrapping(first, separator);
        else if (addsStart && addsEnd && start != noId && separator == end && end != noId)
            m_definition.wrapping = robertaWrapping(start, end);
        else
            m_definition.wrapping = plainWrapping(addsStart ? start : noId, addsEnd ? end : noId);
        // A token that ends a text is special, whatever its type says.
        if (end != noId)
            m_definition.added.push_back({std::string(m_definition.vocabulary.token(end)), end, true});
        return name("unk", "unknown", usual.unknown);
    }

    void setModel(std::string_view json, Id unknown) {
        m_definition.model = Step::parse("model", json);
        if (unknown != noId)
            m_definition.model =
                m_definition.model.with("unk_id", scalarNode(std::uint64_t{unknown}))
                    .with("unk_token", scalarNode(std::string(m_definition.vocabulary.token(unknown))));
    }

    void describeByteLevel() {
        const bool isOfGpt2 = isOneOf(generalText("general.architecture"), {"gpt2", "gptneox"});
        if (text("pre").empty() && !isOfGpt2)
            fail(ErrorCode::Unsupported, "the file lacks tokenizer.ggml.pre, which says how a text is cut into words",
                 "Convert the model again with a newer llama.cpp.");
        const NamedSplit* split = splitNamed(text("pre").empty() ? "gpt-2" : text("pre"));
        if (split == nullptr)
            refuse("pre");
        readMerges();
        nameTokens({.addsStart = split->addsStart});
        setModel(fmt::format(R"({{"type": "BPE", "ignore_merges": {}}})", split->prefersWholeWords), noId);
        for (const std::string_view pattern : split->patterns) {
            if (!pattern.empty())
                m_definition.preTokenizers.push_back(isolating(pattern));
        }
        m_definition.preTokenizers.push_back(
            Step::parse("pre-tokenizer", R"({"type": "ByteLevel", "add_prefix_space": false, "use_regex": false})"));
        m_definition.decoders = byteLevelDecoders();
    }

    Step metaspace(std::string_view role, bool prepends) const {
        const std::string_view stated = text("metaspace.prepend_scheme");
        return Step::parse(role, R"({"type": "Metaspace", "replacement": "▁", "split": false})")
            .with("prepend_scheme", scalarNode(std::string(!stated.empty() ? stated
                                                           : prepends      ? "always"
                                                                           : "never")));
    }

    void describeSentencePiece() {
        const bool hasMerges = m_kind == "gemma4";
        const bool hasScheme = !text("metaspace.prepend_scheme").empty();
        const bool prepends = !hasMerges && !hasScheme && flag("add_space_prefix", true);
        hasMerges ? readMerges() : readScores();
        setModel(R"({"type": "BPE", "byte_fallback": true, "fuse_unk": true})",
                 nameTokens(hasMerges ? Usual() : Usual{.start = 1, .end = 2, .unknown = 0, .addsStart = true}));
        if (prepends)
            m_definition.normalizers = {Step::parse("normalizer", R"({"type": "Prepend", "prepend": "▁"})")};
        m_definition.preTokenizers = {metaspace("pre-tokenizer", false)};
        m_definition.decoders =
            sentencePieceDecoders(prepends || (hasScheme && text("metaspace.prepend_scheme") != "never"));
    }

    void describeWordPiece() {
        const Vocabulary& vocabulary = m_definition.vocabulary;
        setModel(R"({"type": "WordPiece", "max_input_chars_per_word": 100})",
                 nameTokens({.start = vocabulary.find("[CLS]"),
                             .unknown = vocabulary.find("[UNK]"),
                             .separator = vocabulary.find("[SEP]")}));
        const bool lowercases = flag("normalizer.lowercase", true);
        m_definition.normalizers = {Step::parse(
            "normalizer", fmt::format(R"({{"type": "BertNormalizer", "lowercase": {}, "strip_accents": {}}})",
                                      lowercases, flag("normalizer.strip_accents", lowercases)))};
        m_definition.preTokenizers = {Step::parse("pre-tokenizer", R"({"type": "BertPreTokenizer"})")};
        m_definition.decoders = {Step::parse("decoder", R"({"type": "WordPiece"})")};
    }

    void describeUnigram() {
        readScores();
        setModel(R"({"type": "Unigram"})", nameTokens({.end = 1, .unknown = 2, .addsEnd = true}));
        std::string charsmap;
        forEach("precompiled_charsmap", fileBytes, [&](const Node* byte) {
            charsmap += static_cast<char>(static_cast<int>(std::clamp(realOf(byte).value_or(0), -128.0, 255.0)));
        });
        m_definition.normalizers = {Step::parse("normalizer", R"({"type": "Precompiled"})")
                                        .with("precompiled_charsmap", scalarNode(Bytes::copyOf(asBytes(charsmap))))};
        const bool joinsSpaces = flag("remove_extra_whitespaces", false);
        const bool prepends = joinsSpaces || flag("add_space_prefix", false);
        if (joinsSpaces)
            m_definition.preTokenizers = {
                Step::parse("pre-tokenizer", R"({"type": "CharDelimiterSplit", "delimiter": " "})")};
        m_definition.preTokenizers.push_back(metaspace("pre-tokenizer", prepends));
        m_definition.decoders = {metaspace("decoder", prepends)};
    }

    /// A GGUF has no place for lstrip and rstrip, so llama.cpp knows them by the model's name.
    void markWhitespaceStripping() {
        const std::string name = generalText("general.name");
        const bool isPhi3 = name.find("phi-3") != std::string::npos || name.find("phi3") != std::string::npos;
        for (AddedToken& token : m_definition.added) {
            token.stripsRight = isPhi3 && !isOneOf(token.content, {"<unk>", "<s>", "<|endoftext|>"});
            token.stripsLeft = token.content == "<mask>" && m_kind != "llama" && m_kind != "gemma4";
        }
    }

    const Model& m_model;
    Progress& m_progress;
    std::string_view m_kind;
    Definition m_definition;
};

}  // namespace

std::string_view nameOfSplit(const std::vector<std::string>& patterns, bool prefersWholeWords) {
    for (const NamedSplit& split : namedSplits()) {
        const std::span used(split.patterns.begin(), std::ranges::find(split.patterns, std::string_view()));
        if (split.prefersWholeWords == prefersWholeWords && std::ranges::equal(used, patterns))
            return split.names.substr(0, split.names.find(' '));
    }
    return {};
}

bool hasGgufVocabulary(const Model& model) {
    const std::string* kind = textOf(keyOf(model, "model"));
    // A file that was converted from a GGUF keeps its texts, and not its lists.
    return kind != nullptr && !isOneOf(*kind, {"none", "no_vocab"}) &&
           (model.origin.format.id == "gguf" || keyOf(model, "tokens") != nullptr);
}

Definition definitionInGguf(const Model& model, Progress& progress) {
    return GgufReader(model, progress).read();
}

}  // namespace ember::media::text
