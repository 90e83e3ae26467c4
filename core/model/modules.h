#pragma once

#include "core/model/model.h"

namespace ember {

/// The type of a module. Files seldom store one, so it is mostly recognised from field names and shapes.
struct ModuleType {
    std::string name;     ///< "Linear"
    std::string summary;  ///< "1024 → 512"; may be empty.
    bool guessed = true;
    std::vector<std::string> alternatives;  ///< Other types that fit as well, such as Linear for a lone matrix.

    std::string label() const { return summary.empty() ? name : name + " " + summary; }
};

/// Nothing for a group that is of no known type. A type that the node states wins over recognition.
std::optional<ModuleType> recogniseModule(const Node& node, Layout layout);

/// The layout that a tree's names and shapes speak for, if they do.
std::optional<Layout> guessLayout(const Node& root);

/// A nil field that Burn ignores. We add it to a convolution that has the fields of both the plain and the transposed
/// one.
inline constexpr std::string_view eitherConvolutionMark = "transposed_or_not";

/// Recognises Burn's own modules. Where the node's `typeName` is among the types that fit, that one is chosen.
std::optional<ModuleType> recogniseBurnModule(const Node& node);

/// Recognises the layers of torch.nn. Where the node's `typeName` is among the types that fit, that one is chosen.
std::optional<ModuleType> recogniseTorchModule(const Node& node);

}  // namespace ember
