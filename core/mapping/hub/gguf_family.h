#pragma once

#include "core/mapping/hub/config_object.h"
#include "core/mapping/hub/hub_view.h"

#include <map>
#include <set>

// How llama.cpp's names and metadata correspond to transformers' names and config.
namespace ember::hub {

/// What llama.cpp's converter does to a tensor.
enum class Conversion {
    None,
    InterleavesQueries,  ///< The two halves of each head alternate. This goes by the config's num_attention_heads,
    InterleavesKeys,     ///< and this by its num_key_value_heads.
    AddsOne,
    Transposes,  ///< Leaves a bias alone.
};

/// A module, whose tensor is its "weight", or else a tensor's whole name. A "#" stands for the number of a layer.
struct TensorRow {
    std::string_view gguf;  ///< "blk.#.attn_q"
    std::string_view name;  ///< "model.layers.#.self_attn.q_proj"
    Conversion conversion = Conversion::None;
    bool mayHaveBias = false;
};

struct KeyRow {
    std::string_view gguf;    ///< After the architecture and its dot: "attention.head_count".
    std::string_view config;  ///< "num_attention_heads". Empty for a key that has no effect.
    bool isRequired = true;
};

class GgufView;

struct GgufFamily {
    std::string_view architecture;  ///< "gemma3"
    std::string_view modelType;     ///< "gemma3_text"
    std::string_view task;          ///< "Gemma3ForCausalLM"
    std::vector<KeyRow> keys;       ///< Each is one value, or a list that has the same for every layer.
    std::vector<TensorRow> tensors;
    /// Adds what llama.cpp has built in, and whatever no row can say. It comes after the keys and before the tensors.
    void (*configure)(GgufView& view) = nullptr;
    /// For one of several families that share an architecture. It comes before the one that has no such test.
    bool (*fits)(const GgufView& view) = nullptr;
};
using GgufFamilies = std::vector<GgufFamily>;

/// The view of a GGUF, while it is put together. Keys are named as in a KeyRow. Whatever is not read or taken by the
/// end is refused. Each function fails, naming the key or the tensor, for one that is missing or of the wrong kind.
class GgufView {
public:
    GgufView(const Model& model, std::string architecture);

    const Model& model;
    ConfigObject config;

    /// Null where there is none. This alone does not count as reading it.
    const Node* peek(std::string_view key) const;
    const Node* read(std::string_view key);
    /// A whole number of 0 to 2³¹.
    std::int64_t count(std::string_view key, std::optional<std::int64_t> fallback = {});
    double real(std::string_view key, std::optional<double> fallback = {});
    /// A whole number for each of the block_count layers, from a list or from one for all. Truths are 0 and 1.
    std::vector<std::int64_t> perLayer(std::string_view key);
    /// "the key 'llama.block_count' `problem`"
    [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;

    /// The tensors that have not been taken, by their names in the file.
    const std::map<std::string, NodePtr, std::less<>>& tensors() const { return m_tensors; }
    bool has(std::string_view tensor) const { return m_tensors.contains(tensor); }
    /// Keeps a tensor from the rows. The result has its path and its node.
    StoredAs take(const std::string& tensor);
    /// Takes a short vector that holds settings, and gives them as a list for the config.
    NodePtr takeValues(const std::string& tensor);
    /// Puts a tensor into the view, with the shape that the steps give unless there is another.
    void add(std::string name, StoredAs stored, const std::optional<Shape>& shape = {});

    void apply(const GgufFamily& family);
    /// The view so far.
    NodePtr tree() const;

private:
    void setKey(const KeyRow& row);
    void addTensor(const std::string& path, const std::vector<TensorRow>& rows);
    void refuseTheRest() const;

    std::string m_prefix;
    std::set<std::string, std::less<>> m_read;
    std::map<std::string, NodePtr, std::less<>> m_tensors;
    Children m_added;
};

HubView viewOfGguf(const Model& model, const std::string& architecture);

/// The node's tensor after the steps, lazily, and in the `wanted` shape.
Tensor restored(const StoredAs& stored, const std::optional<Shape>& wanted = {});
/// For each row of transformers' order, where each head has its two halves apart, the row of llama.cpp's.
std::vector<std::int64_t> interleavedRows(const StoredAs& stored, std::uint64_t heads);
/// What follows the pattern in `path`, and the number that stands for its "#"; nothing where it does not match.
std::optional<std::pair<std::string_view, std::string_view>> match(std::string_view pattern, std::string_view path);

GgufFamilies decoderFamilies();
GgufFamilies encoderFamilies();

// What decoders share; see gguf_decoders.cpp.

/// The counts of layers and heads, the sizes and RMSNorm's epsilon, after `own`. The first row of a key holds.
std::vector<KeyRow> decoderKeys(std::vector<KeyRow> own = {});
/// Llama's modules with no conversion and no bias, after `own`. The first row of a module holds.
std::vector<TensorRow> decoderTensors(std::vector<TensorRow> own = {});
/// Sets num_key_value_heads and head_dim where the file leaves them out, tie_word_embeddings, and pooling.
void configureDecoder(GgufView& view);
/// From the keys under "rope." and the tensors of factors, for heads of that width.
ConfigObject ropeParameters(GgufView& view, std::int64_t width, double usualTheta = 1e4);
/// The list layer_types, from attention.sliding_window_pattern or else with every `period`th layer a full one.
NodePtr slidingLayerTypes(GgufView& view, std::int64_t period);

}  // namespace ember::hub
