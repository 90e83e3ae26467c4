#pragma once

#include "core/formats/torch_pickle/pickle.h"
#include "core/formats/torch_pickle/torch_types.h"
#include "core/tensor/tensor.h"

#include <map>

namespace ember::pytorch {

/// What a pickle says of a storage that lies outside it.
struct StorageId {
    std::string key;
    const TorchType* type;
    std::uint64_t offset = 0;  ///< In elements. The oldest files have views of storages.
};
/// Nothing for any other object.
std::optional<StorageId> storageIdOf(const pickle::Object& object);

/// Gives the calls that rebuild tensors and NumPy arrays their meaning, without making them.
class TensorRebuilder {
public:
    TensorRebuilder(std::map<std::string, Bytes> storages, bool bigEndian)
        : m_storages(std::move(storages)), m_bigEndian(bigEndian) {}

    /// Nothing for an object that is no tensor.
    std::optional<Tensor> tensorOf(const pickle::Object& object, std::size_t depth = 0);

private:
    using Arguments = std::vector<pickle::Object*>;

    std::optional<Tensor> rebuild(std::string_view function, const Arguments& arguments, std::size_t depth);
    Bytes bytesOf(const StorageId& storage) const;
    Tensor whole(const StorageId& storage, const TorchType& type) const;
    Tensor view(const Arguments& arguments, const pickle::Object* dtype = nullptr);
    Tensor quantised(const Arguments& arguments, std::size_t depth);

    std::map<std::string, Bytes> m_storages;
    bool m_bigEndian;
    std::map<std::string, Tensor> m_views;  ///< So that tied weights are one tensor.
};

/// The bytes of a `bytes` object, which old protocols spell as text or as a call.
std::optional<Bytes> binaryOf(const pickle::Object& object);
/// A NumPy array, or a NumPy scalar as a tensor of no axes.
std::optional<Tensor> numpyArrayOf(const pickle::Object& object);

}  // namespace ember::pytorch
