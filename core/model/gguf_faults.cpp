#include "core/model/gguf_faults.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

namespace ember {
namespace {

using Count = std::optional<std::uint64_t>;

/// Those whose attention and feed-forward matrices are known to have the usual shapes.
constexpr std::string_view usualArchitectures =
    "llama qwen2 qwen3 qwen3moe qwen35 qwen35moe gemma gemma2 gemma3 phi3 gpt2 bert";
constexpr std::string_view tokensKey = "tokenizer.ggml.tokens";
constexpr std::string_view embeddingName = "token_embd.weight";

class Judge {
public:
    Judge(const Children& metadata, const Children& tensors, const std::string& architecture)
        : m_metadata(metadata), m_architecture(architecture) {
        for (const auto& [name, node] : tensors) {
            m_shapes.emplace(name, node->tensor.value().shape());
            if (const Count layer =
                    name.starts_with("blk.") ? parseIndex(name.substr(4, name.find('.', 4) - 4)) : std::nullopt)
                m_layers.insert(*layer);
        }
    }

    Diagnostics faults() {
        judgeVocabulary();
        // Picture and sound models keep their sizes under other keys.
        if (m_shapes.contains(embeddingName))
            judgeSizes();
        return std::move(m_faults);
    }

private:
    std::string own(std::string_view key) const { return fmt::format("{}.{}", m_architecture, key); }

    /// One fault is enough for a key.
    void blame(std::string_view key, const std::string& problem) {
        if (m_blamed.emplace(key).second)
            m_faults.push_back({.severity = Severity::Error,
                                .message = printable(fmt::format("{} {}.", key, problem)),
                                .remedy = "Correct that key, or a loader may refuse the model or run it wrongly.",
                                .check = "metadata"});
    }

    /// Nothing for a key that is absent, or has a value for each layer.
    Count count(const std::string& key) {
        const Node* node = findChild(m_metadata, key);
        if (node != nullptr && !node->isList() && !unsignedOf(node))
            blame(key, "is no whole number of zero or more");
        return unsignedOf(node);
    }

    Count required(const std::string& key) {
        if (findChild(m_metadata, key) == nullptr)
            blame(key, "is missing");
        return count(key);
    }

    Count sizeOf(std::string_view matrix, std::size_t axis) const {
        const auto found = m_shapes.find(matrix);
        return found != m_shapes.end() && found->second.size() == 2 ? Count(found->second[axis]) : std::nullopt;
    }

    /// `wanted` is the size of the matrix's axis that follows from the key.
    void expect(const std::string& key, std::string_view matrix, std::size_t axis, Count wanted) {
        const Count size = sizeOf(matrix, axis);
        if (size && wanted && size != wanted)
            blame(key, fmt::format("calls for {} in {}, which has {}", counted(*wanted, axis == 0 ? "row" : "column"),
                                   matrix, *size));
    }

    void judgeVocabulary() {
        expect(own("vocab_size"), embeddingName, 0, count(own("vocab_size")));
        const std::string* kind = textOf(findChild(m_metadata, "tokenizer.ggml.model"));
        const Node* tokens = findChild(m_metadata, tokensKey);
        if (tokens == nullptr || !tokens->isList()) {
            if (kind != nullptr && !isInWordList(*kind, "none no_vocab"))
                blame(tokensKey, tokens == nullptr ? "is missing" : "is no list");
            return;
        }
        const std::uint64_t size = lengthOf(*tokens);
        expect(std::string(tokensKey), embeddingName, 0, size);
        for (const auto& [key, node] : m_metadata) {
            if (isOneOf(key, {"tokenizer.ggml.scores", "tokenizer.ggml.token_type"}) &&
                (!node->isList() || lengthOf(*node) != size))
                blame(key, fmt::format("has {} for {}", counted(node->isList() ? lengthOf(*node) : 0, "item"),
                                       counted(size, "token")));
            // Old converters wrote -1 for a token that the model lacks.
            if (const Count id = unsignedOf(node.get());
                key.starts_with("tokenizer.ggml.") && key.ends_with("_token_id") && id >= size && id != UINT32_MAX)
                blame(key, fmt::format("is {}, but the vocabulary has {}", *id, counted(size, "token")));
        }
        std::unordered_set<std::string> seen;
        const LongList::Cursor next = cursorOn(*tokens);
        for (std::uint64_t id = 0; id < size; ++id) {
            const NodePtr token = next();
            if (const std::string* text = textOf(token.get()); text == nullptr)
                return blame(tokensKey, "holds no strings");
            else if (!text->empty() && !seen.insert(*text).second)
                return blame(tokensKey, fmt::format("has '{}' again at {}", shortened(*text), id));
        }
    }

    void judgeSizes() {
        required(own("context_length"));
        const Count layers = required(own("block_count"));
        // Blocks that predict further tokens are counted, and may be left out.
        const std::uint64_t optional = count(own("nextn_predict_layers")).value_or(0);
        if (const std::uint64_t held = m_layers.empty() ? 0 : *m_layers.rbegin() + 1;
            layers && held > 0 && (held > *layers || *layers - held > optional))
            blame(own("block_count"), fmt::format("is {}, but the tensors are of {}", *layers, counted(held, "block")));
        const Count width = required(own("embedding_length"));
        // A few architectures project a narrower table to that width.
        const auto norm = m_shapes.find("blk.0.attn_norm.weight");
        const bool isUsual = isInWordList(m_architecture, usualArchitectures);
        if (width && (isUsual || (norm != m_shapes.end() && norm->second != Shape{*width})))
            expect(own("embedding_length"), embeddingName, 1, width);
        if (const Count used = count(own("expert_used_count")), all = count(own("expert_count")); all && used > all)
            blame(own("expert_used_count"), fmt::format("is {}, but there are {}", *used, counted(*all, "expert")));
        const std::string headsKey = own("attention.head_count");
        const Count heads = isUsual ? required(headsKey) : count(headsKey);
        const Count shared = count(own("attention.head_count_kv"));
        if (heads && shared > 0U && *heads % *shared != 0)
            blame(headsKey, fmt::format("is {}, which is no multiple of head_count_kv, {}", *heads, *shared));
        else if (isUsual && heads == 0U)
            blame(headsKey, "is 0");
        else if (isUsual && heads && width && !m_blamed.contains(own("embedding_length")))
            judgeLayers(*width, *heads, shared.value_or(*heads));
    }

    void judgeLayers(std::uint64_t width, std::uint64_t heads, std::uint64_t shared) {
        const std::uint64_t keyWidth = count(own("attention.key_length")).value_or(width / heads);
        const std::uint64_t valueWidth = count(own("attention.value_length")).value_or(width / heads);
        if (const Count turned = count(own("rope.dimension_count"));
            turned && (*turned > keyWidth || (m_architecture == "llama" && *turned != keyWidth)))
            blame(own("rope.dimension_count"), fmt::format("is {}, but a head has a width of {}", *turned, keyWidth));
        const Node* stated = findChild(m_metadata, own("attention.head_count_kv"));
        const bool isUniform = stated == nullptr || !stated->isList();
        const Count inner = count(own("feed_forward_length"));
        const Count experts = count(own("expert_count"));
        for (const std::uint64_t layer : m_layers) {
            const auto matrix = [layer](std::string_view name) { return fmt::format("blk.{}.{}.weight", layer, name); };
            expect(own("feed_forward_length"), matrix("ffn_down"), 1, inner);
            expect(own("expert_count"), matrix("ffn_gate_inp"), 0, experts);
            expect(own("attention.head_count"), matrix("attn_output"), 1, heads * valueWidth);
            // A recurrent layer has an attn_qkv of other sizes, and no attn_output.
            if (!isUniform || !m_shapes.contains(matrix("attn_output")))
                continue;
            const std::string key = own("attention.head_count_kv");
            expect(key, matrix("attn_k"), 0, shared * keyWidth);
            expect(key, matrix("attn_qkv"), 0, (heads + shared) * keyWidth + shared * valueWidth);
        }
    }

    const Children& m_metadata;
    const std::string& m_architecture;
    std::map<std::string, Shape, std::less<>> m_shapes;
    std::set<std::uint64_t> m_layers;
    std::set<std::string> m_blamed;
    Diagnostics m_faults;
};

}  // namespace

Diagnostics faultsOfGguf(const Children& metadata, const Children& tensors) {
    const std::string* architecture = textOf(findChild(metadata, "general.architecture"));
    const std::string* type = textOf(findChild(metadata, "general.type"));
    if (architecture == nullptr || (type != nullptr && *type != "model"))
        return {};
    return Judge(metadata, tensors, *architecture).faults();
}

}  // namespace ember
