#pragma once

#include "core/mapping/weight_table.h"

// Whether two models belong together. Each check fails with the first difference.
namespace ember {

enum class AddedTokens { Refused, Allowed };

/// Compares them token by token, where both have a tokenizer. Gives the size of the other's where it adds tokens.
std::optional<std::size_t> requireSameVocabulary(const Model& base, const Model& other, Diagnostics& notes,
                                                 Progress& progress, AddedTokens added = AddedTokens::Refused);

/// Whether a merge changes this tensor. Masks, counters and settings stay the base's.
bool isMerged(const Child& entry);

/// Two GGUFs pair as they are stored, and a GGUF with anything else under transformers' names.
WeightTable::Names namesFor(const Model& base, std::span<const Snapshot> others);

/// The tensor of `other` for each of the base's that is merged, by the base's name. Compares the vocabularies, the
/// configs, the names and the shapes.
std::map<std::string, Tensor> counterpartsOf(const WeightTable& base, const WeightTable& other, Diagnostics& notes,
                                             Progress& progress);

}  // namespace ember
