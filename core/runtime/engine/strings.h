#pragma once

#include "core/runtime/engine/call.h"
#include "core/tensor/legend.h"

// An array of strings holds i64 codes under a legend. Kernels that only move or compare elements serve it unchanged,
// once their inputs have one legend.
namespace ember::runtime {

inline bool isOfStrings(const Array& array) {
    return array.packed == ElementType::String;
}

/// What the codes stand for. Fails with InvalidArgument for an array of numbers.
const StringList& tableOf(const Array& strings);
StringList stringsOf(const Array& strings);
Array arrayOfStrings(const Dims& dims, const StringList& strings);
/// The code of each text in the array's legend; one that is not in it gets a negative code of its own.
Integers codesIn(const Array& strings, const StringList& texts);

/// Recodes the arrays of strings among these so that they have one legend, and gives that; null if there are none.
std::shared_ptr<const Legend> shareLegend(std::span<Array> arrays);
/// The same for the inputs of a step. Fails where its kernel would take codes or maps for plain numbers.
std::shared_ptr<const Legend> admitLegends(const Step& step, std::span<Array> inputs);

/// A Cast or a CastLike from or to strings.
void castStrings(Call& call);
Array numbersAsStrings(const Array& numbers);
Array stringsAsNumbers(Workspace& workspace, const Array& strings, DType dtype);

}  // namespace ember::runtime
