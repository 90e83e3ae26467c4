#pragma once

#include "core/base/error.h"
#include "core/model/model.h"

namespace ember {

/// The details of a view's tensor that its file stores in another way. The steps lead from the stored tensor to the
/// one that transformers has, in this order.
struct StoredAs final : FormatDetails {
    std::string path;                   ///< In the model's own tree: "blk.0.attn_q.weight".
    NodePtr node;                       ///< What is there.
    std::vector<std::int64_t> rows;     ///< The stored entry of the first axis for each of ours; empty for the same.
    std::vector<std::int64_t> columns;  ///< The same for the second axis.
    bool isTransposed = false;          ///< Of a matrix.
    double offset = 0;                  ///< Is added to each value.
    bool isLogOfNegated = false;        ///< Each value becomes log(-value).
    // Last, it takes the shape of the view's tensor.
};

/// A Hugging Face folder or a GGUF as transformers sees it.
struct HubView {
    std::string modelType;  ///< "llama". A GGUF's architecture that we do not know keeps its own name.
    /// As config.json has it, in transformers' current spelling: a nested text_config is merged in, RoPE's settings
    /// are under rope_parameters, and sentence-transformers' steps are under pooling.
    NodePtr config;
    NodePtr tree;  ///< Under transformers' names. Those of a GGUF are lazy, and have `StoredAs` details.
    std::filesystem::path configFile;  ///< config.json, or the GGUF.
    std::optional<Error> refusal;      ///< Names a setting or a tensor that has no place in the view.
};

/// Nothing for a model that has a graph or Burn's layout, or that is neither a GGUF with an architecture nor has a
/// config.json of transformers or timm beside it. Reads hardly any values. A config that is damaged gives a `refusal`.
std::optional<HubView> hubViewOf(const Model& model);

}  // namespace ember
