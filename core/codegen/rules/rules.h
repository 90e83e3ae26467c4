#pragma once

#include "core/codegen/emitter.h"

namespace ember::codegen {

using Rule = std::function<void(Emitter&)>;
/// By the name of an operator of ONNX's default domain.
using Rules = std::map<std::string_view, Rule>;

void addActivationRules(Rules& rules);
void addArithmeticRules(Rules& rules);
void addAttentionRules(Rules& rules);
void addControlFlowRules(Rules& rules);
void addConvolutionRules(Rules& rules);
void addEinsumRules(Rules& rules);
void addGeneratorRules(Rules& rules);
void addIndexingRules(Rules& rules);
void addLayerRules(Rules& rules);
void addLayoutRules(Rules& rules);
void addNormRules(Rules& rules);
void addPoolingRules(Rules& rules);
void addQuantisationRules(Rules& rules);
void addRecurrentRules(Rules& rules);
void addReductionRules(Rules& rules);
void addResizeRules(Rules& rules);
void addScatterRules(Rules& rules);
void addSignalRules(Rules& rules);

/// Keeps the arithmetic of shapes on the host. False, with nothing given, for any other step.
bool computeOnHost(Emitter& step);
/// After a step's rule: notes a comparison of sizes, so that an `if` on it needs no tensor.
void followCondition(Emitter& step);

// What several families use.

/// The rule, which refuses for Burn 0.14.
Rule modernOnly(Rule rule);
/// A vector as a tensor of that rank whose other axes are of size one.
Term laidAlong(const Term& vector, std::size_t axis, std::size_t rank);
/// The integers from 0 up to `count`, laid along an axis.
Term positionsAlong(const Size& count, std::size_t axis, std::size_t rank);
Term permuted(const Term& x, const Axes& order);
/// As ONNX's MatMul, for any ranks.
Term matrixProduct(const Term& left, const Term& right);
/// The second input, as indices into an axis of the first. Burn has no negative ones.
Term indicesInto(Emitter& step, std::size_t axis);
/// For Burn 0.21 and later. `mode` is a `PadMode`.
Term paddedBy(const Term& tensor, const Sizes& before, const Sizes& after, Expr mode);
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
