#pragma once

#include "core/model/graph.h"
#include "core/model/model.h"

namespace ember::api {

/// The config of a Hugging Face folder, of an ONNX export with one beside it, or of a GGUF, under transformers' names.
/// Any other model has no settings. A damaged config has none either, since its forward pass has refused it.
class ModelSettings {
public:
    explicit ModelSettings(const Model& model);

    /// Null for a key that is absent or holds JSON's null.
    const Node* find(std::string_view key) const;
    std::optional<std::uint64_t> number(std::string_view key) const { return unsignedOf(find(key)); }
    /// Empty without one.
    std::string_view text(std::string_view key) const;
    /// The model's class: "BertForMaskedLM". Empty where it names none.
    std::string_view task() const;
    /// The position of the first token. RoBERTa and its kin count from behind the id of their padding.
    std::uint64_t firstPosition() const;

private:
    NodePtr m_config;
};

/// Null where the graph has no such value, and for a model without a graph.
const Value* inputNamed(const Model& model, std::string_view name);
const Value* outputNamed(const Model& model, std::string_view name);

/// Integers in the type that the input takes.
Tensor integersFor(const Value& input, Shape shape, std::span<const std::int64_t> values);

}  // namespace ember::api
