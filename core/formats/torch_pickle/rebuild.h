#pragma once

#include "core/formats/torch_pickle/pickle.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor.h"

#include <map>
#include <utility>

namespace ember::pytorch {

/// One of PyTorch's element types.
struct TorchType {
    std::string_view name;     ///< "float32"
    std::string_view storage;  ///< "FloatStorage"; empty for the types that came after typed storages.
    std::size_t size;
    std::optional<DType> dtype;  ///< Of the stored elements, where we have such a type.
};

// Both take a global's full name, such as "torch.float32", and give null for one that is not known.
const TorchType* typeNamed(std::string_view global);
const TorchType* typeOfStorage(std::string_view global);
const TorchType& torchTypeOf(DType dtype);

/// What a pickle says of a storage that lies outside it.
struct StorageId {
    std::string key;
    const TorchType* type;
    std::uint64_t offset = 0;  ///< In elements. The oldest files have views of storages.
};
/// Nothing for any other object.
std::optional<StorageId> storageIdOf(const pickle::Object& object);

struct Storages {
    std::map<std::string, Bytes> byKey;
    bool bigEndian = false;
    Bytes pickle;  ///< Where it is given, NumPy's arrays point into it and are not copied.
};

/// Gives the calls that rebuild tensors and NumPy arrays their meaning, without making them.
class TensorRebuilder {
public:
    explicit TensorRebuilder(Storages storages) : m_storages(std::move(storages)) {}

    const Storages& storages() const { return m_storages; }
    /// The keys of the storages that have gone into tensors since the last call.
    std::vector<std::string> takeUsed() { return std::exchange(m_used, {}); }
    /// Nothing for an object that is no tensor.
    std::optional<Tensor> tensorOf(const pickle::Object& object, std::size_t depth = 0);

private:
    using Arguments = pickle::Items;

    std::optional<Tensor> rebuild(std::string_view function, const Arguments& arguments, std::size_t depth);
    Bytes bytesOf(const StorageId& storage) const;
    Tensor whole(const StorageId& storage, const TorchType& type) const;
    Tensor view(const Arguments& arguments, const pickle::Object* dtype = nullptr);
    Tensor quantised(const Arguments& arguments, std::size_t depth);
    std::optional<Tensor> sparse(const Arguments& arguments, std::size_t depth);

    Storages m_storages;
    std::vector<std::string> m_used;
    std::size_t m_parts = 0;                ///< Visited for the present tensor.
    std::map<std::string, Tensor> m_views;  ///< So that tied weights are one tensor.
};

/// The last part of a function's name: "_rebuild_tensor_v2".
std::string_view shortName(std::string_view function);
/// Whether a function of that short name makes a Parameter of its first argument.
bool makesParameter(std::string_view name);
/// Whether it takes a function and, as its third argument, that one's arguments, and makes the result a subclass.
bool makesSubclass(std::string_view name);
/// A tuple of sizes, or a torch.Size.
Shape sizesFrom(const pickle::Object& object);
/// "<f4", for a call of numpy.dtype.
std::string descriptorOf(const pickle::Object& dtype);

/// The bytes of a `bytes` object, which old protocols spell as text or as a call.
std::optional<Bytes> binaryOf(const pickle::Object& object);
/// A NumPy array, or a NumPy scalar as a tensor of no axes. Its bytes are copied unless they lie in `source`.
std::optional<Tensor> numpyArrayOf(const pickle::Object& object, const Bytes& source = {});

/// A sparse tensor with its dense values. `layout` is like "sparse_coo", and `parts` are its indices and then its
/// values. One in blocks or batches, or too large to go through in full, has no values.
Tensor sparseTensor(std::string layout, const Shape& shape, std::vector<Tensor> parts);

}  // namespace ember::pytorch
