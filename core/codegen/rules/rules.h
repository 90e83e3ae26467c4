#pragma once

#include "core/codegen/emitter.h"

namespace ember::codegen {

using Rule = std::function<void(Emitter&)>;
/// By the name of an operator of ONNX's default domain.
using Rules = std::map<std::string_view, Rule>;

void addActivationRules(Rules& rules);
void addArithmeticRules(Rules& rules);
void addGeneratorRules(Rules& rules);
void addIndexingRules(Rules& rules);
void addLayerRules(Rules& rules);
void addLayoutRules(Rules& rules);
void addRecurrentRules(Rules& rules);
void addReductionRules(Rules& rules);
void addResizeRules(Rules& rules);
void addSpatialRules(Rules& rules);

/// Keeps the arithmetic of shapes on the host. False, with nothing given, for any other step.
bool computeOnHost(Emitter& step);

// What several families use.

/// An input with the full shape of the output, for the calls that do not broadcast on every backend.
Term broadcastInput(Emitter& step, std::size_t input);
/// With `value` before and after each axis; both lists have an entry for every axis.
Term padded(const Emitter& step, Term tensor, const Integers& before, const Integers& after, double value);
/// Has Burn 0.14, which cannot index bools, do `act` on integers.
Term withNumbers(const Emitter& step, const Term& tensor, const std::function<Term(const Term&)>& act);
/// Whether `mask_where`, and all that is made of it, multiplies by ones and zeros, as on Burn 0.14's CPU backend. That
/// gives NaN where a value is infinite.
bool choosesByProducts(const Emitter& step, Kind kind);
/// Of two tensors of one shape.
Term extremeOf(const Emitter& step, const Term& a, const Term& b, bool isMax);

}  // namespace ember::codegen
