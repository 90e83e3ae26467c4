#pragma once

#include "core/formats/burn/schema/schema.h"
#include "core/model/model.h"

namespace ember::burn {

/// What an optimizer keeps for one parameter.
struct ParamState {
    ParamId id;
    std::uint64_t rank = 0;
    NodePtr state;
    std::string paramPath;  ///< Empty where it is not known.
};

/// The states in an optimizer's tree, in whichever of the three forms below; nothing for any other tree.
std::optional<std::vector<ParamState>> optimizerStates(const Model& model);

/// `{id: {V1: {Rank2: state}}}`, as the recorders write it.
NodePtr recordFormOf(const std::vector<ParamState>& states);
/// `{decimal id: {__rank, state…}}`, as Burn 0.22 writes it into a burnpack.
NodePtr burnpackFormOf(const std::vector<ParamState>& states);
/// The names of the state types of Burn's optimizers, for `Schema::burnType("Optimizer", name)`.
std::span<const std::string_view> optimizerTypes();
}  // namespace ember::burn
