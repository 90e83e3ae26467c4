#pragma once

#include "core/model/burn_release.h"
#include "core/model/layout.h"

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
    PostNorm,   ///< Fused, for a transformer layer without `norm_first`.
    PreNorm,    ///< Fused, for one with it. Burn then starts with its last norm, and PyTorch with its first.
};

std::string_view nameOf(ModuleRole role);
/// Fails with InvalidArgument, and lists the names.
ModuleRole roleNamed(std::string_view name);

/// What a module's role rests on.
enum class Grounds {
    Certain,
    Convention,  ///< Its name, or its neighbours.
    Shape,       ///< A guess that the other framework would refuse if it were wrong.
    Open,        ///< A toss-up between the first two options, or a guess that would load if it were wrong.
};

struct PortOptions {
    Layout to = Layout::Burn;
    bool closesGaps = true;  ///< A Sequential's 0, 2, 4 become 0, 1, 2 for Burn, and 0, 2, 4 again on the way back.
    bool fuses = true;       ///< Whether Fused is what is assumed, or Separate.
    /// The user's word on the module at a path of the source. May be empty.
    std::function<std::optional<ModuleRole>(const std::string& path)> roleOf;
    /// Towards Burn: the enum variant to wrap the module at a path in, or nothing. May be empty.
    std::function<std::string(const std::string& path)> variantOf;
    /// What a source or a target says of a matrix whose role is a guess. May be empty.
    std::function<std::optional<ModuleRole>(const std::string& path)> declaredRoleOf;
    std::optional<bool> normFirst;  ///< Of the transformer layers, which their weights cannot tell.
    bool resetsAfter = true;        ///< Whether Burn's Gru applies its reset gate after the product, as PyTorch's does.
};

/// A module that could have been ported in another way.
struct PortChoice {
    std::string path;  ///< In the source.
    ModuleRole role = ModuleRole::Keep;
    std::vector<ModuleRole> options;  ///< `role` is among them.
    bool assumed = true;              ///< False where the user has decided.
    Grounds grounds = Grounds::Certain;
};

struct Ported {
    Model model;  ///< Its `guesses` have the obstacles and the open choices.
    std::vector<PortChoice> choices;
    Diagnostics notes;
    Diagnostics obstacles;  ///< What the other framework cannot compute from these tensors.
};

/// The questions that the open ones among these choices raise.
Diagnostics questionsOn(std::span<const PortChoice> choices);
/// For a model that has no evident layout.
Diagnostic questionOnLayout(const Model& model);
/// Whether a Gru of this Burn release can compute as PyTorch's does. One that is not known is taken to be recent.
bool canResetAfter(std::optional<BurnRelease> release);

/// The model in the other layout, lazily. It is taken not to be in `options.to` yet.
Ported port(const Model& model, const PortOptions& options);

}  // namespace ember
