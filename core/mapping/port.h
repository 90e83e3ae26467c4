#pragma once

#include "core/formats/format.h"

#include <functional>

namespace ember {

/// What a module is taken for, where its tensors do not settle how it is ported.
enum class ModuleRole {
    Linear,     ///< Its matrix is transposed.
    Embedding,  ///< Its matrix stays.
    Norm,       ///< `weight` and `bias` are `gamma` and `beta`.
    PRelu,      ///< `weight` is `alpha`.
    Fused,      ///< Attention, a transformer layer or a recurrent stack: PyTorch's own module stands for Burn's.
    Separate,   ///< Not that: its parts are ported one by one, under the names that they have.
    Cell,       ///< One recurrent layer as PyTorch's LSTMCell, GRUCell or RNNCell.
    Variant,    ///< An enum, whose variant PyTorch's paths leave out.
    Keep,       ///< It stays as it is, with all that is in it.
};

std::string_view nameOf(ModuleRole role);
/// Fails with InvalidArgument, and lists the names.
ModuleRole roleNamed(std::string_view name);
std::string_view nameOf(Layout layout);  ///< "burn", "pytorch"

struct PortOptions {
    Layout to = Layout::Burn;
    bool closesGaps = true;  ///< Towards Burn: a Sequential's 0, 2, 4 become 0, 1, 2.
    bool fuses = true;       ///< Whether Fused is what is assumed, or Separate.
    /// The user's word on the module at a path of the source. May be empty.
    std::function<std::optional<ModuleRole>(const std::string& path)> roleOf;
    /// Towards Burn: the enum variant to wrap the module at a path in, or nothing. May be empty.
    std::function<std::string(const std::string& path)> variantOf;
};

/// A module that could have been ported in another way.
struct PortChoice {
    std::string path;  ///< In the source.
    ModuleRole role = ModuleRole::Keep;
    std::vector<ModuleRole> options;  ///< `role` is among them.
    bool assumed = true;              ///< False where the user has decided.
};

struct Ported {
    Model model;
    std::vector<PortChoice> choices;
    std::vector<Loss> notes;
};

/// The layout that a model has: the one that its file states, unless its names and shapes all speak against that.
/// Nothing where neither tells.
std::optional<Layout> evidentLayout(const Model& model);

/// The model in the other layout, lazily. It is taken not to be in `options.to` yet.
Ported port(const Model& model, const PortOptions& options);

}  // namespace ember
