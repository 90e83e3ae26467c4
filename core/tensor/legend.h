#pragma once

#include "core/tensor/tensor.h"

#include <functional>
#include <optional>

// Strings and maps, carried by tensors of numbers.
namespace ember {

using StringList = std::vector<std::string>;

/// Tells how to read the elements of a tensor that goes into a run or comes out of one.
struct Legend final : Encoding {
    /// What the i64 elements stand for, or empty where they are plain numbers. It is sorted, has no string twice and
    /// starts with the empty one, so that codes compare as their strings do.
    StringList strings;
    /// Of i64 or strings. With them a vector is a map, and a matrix is a sequence of maps.
    std::optional<Tensor> keys;
};

/// Of a tensor in a file that has no values as numbers, and may have them as strings.
struct StoredStrings : Encoding {
    std::function<StringList()> read;  ///< Null where they are no strings.
};

/// Null for any other tensor.
std::shared_ptr<const Legend> legendOf(const Tensor& tensor);
/// The elements of `tensor` under a legend, which may be null.
Tensor withLegend(const Tensor& tensor, std::shared_ptr<const Legend> legend);
/// Puts the strings in the order of `Legend::strings`.
std::shared_ptr<const Legend> legendFor(StringList strings);

Tensor stringTensor(Shape shape, const StringList& strings);
/// A tensor without values. `read` is called when the strings are wanted.
Tensor storedStringTensor(Shape shape, Bytes stored, std::function<StringList()> read);
/// Stored strings with codes and a legend; any other tensor as it is.
Tensor withStringsRead(const Tensor& tensor);
bool holdsStrings(const Tensor& tensor);
/// The exact text of each element, whether it is a string or a number.
StringList textsOf(const Tensor& tensor);

/// The last axis of `values` runs along the keys.
Tensor mapTensor(const Tensor& values, Tensor keys);
/// Null unless the tensor is a map or a sequence of maps.
const Tensor* keysOf(const Tensor& tensor);
/// The tensor without its keys.
Tensor valuesOfMaps(const Tensor& maps);

}  // namespace ember
