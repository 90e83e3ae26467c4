#pragma once

#include "core/formats/torch_pickle/rebuild.h"

namespace ember::pytorch {

// How NumPy and joblib pickle arrays.

struct PickledArray {
    const pickle::Object* dtype = nullptr;
    Shape shape;
    bool fortranOrder = false;
    const pickle::Object* data = nullptr;  ///< Bytes, or the list of an array of objects.
    const pickle::Object* axes = nullptr;  ///< The permutation of an array that is in neither order.
};
/// Nothing for any other object.
std::optional<PickledArray> pickledArrayOf(const pickle::Object& object);

/// As `binaryOf`, but without a copy where the bytes lie in `source`.
std::optional<Bytes> binaryIn(const pickle::Object& object, const Bytes& source);

/// Makes an array of objects or strings into a list, or into its only element if it has no axes, and an array of
/// records into a dict of its fields. Any other object is left alone.
void spellOutArray(pickle::Object& object, pickle::ObjectPool& pool);

inline constexpr std::string_view joblibWrapper = "joblib.numpy_pickle.NumpyArrayWrapper";
/// Lets an unpickler take the arrays that joblib writes between the opcodes.
void expectJoblibArrays(pickle::Unpickler& unpickler);

}  // namespace ember::pytorch
