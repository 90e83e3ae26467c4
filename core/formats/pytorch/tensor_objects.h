#pragma once

#include "core/formats/file_layout.h"
#include "core/formats/torch_pickle/object_tree.h"

#include <map>
#include <set>

namespace ember::pytorch {

/// The storages of a file that is being written, numbered as the pickle comes to them.
class StorageTable {
public:
    struct Storage {
        FileLayout bytes;
        std::size_t elementSize;
    };

    StorageTable(pickle::ObjectPool& pool, bool isOldContainer) : m_pool(pool), m_isOldContainer(isOldContainer) {}

    /// Lets objects of this file be written.
    void adopt(const std::shared_ptr<const PickleFile>& file);
    /// The persistent id of a storage with a tensor's elements. Tied tensors get the same one, if they may `share`.
    const pickle::Object* add(const Tensor& tensor, std::string_view location, bool share);
    /// A persistent id under its new key; any other object as it is.
    const pickle::Object* renumbered(const pickle::Object& object);
    /// The key of each is its index.
    const std::vector<Storage>& written() const { return m_written; }

private:
    struct Source {
        Tensor elements;
        std::size_t elementSize;
        std::optional<std::size_t> key;
    };

    pickle::ObjectPool& m_pool;
    bool m_isOldContainer;
    std::set<std::shared_ptr<const PickleFile>> m_files;
    std::deque<Source> m_sources;
    std::unordered_map<const pickle::Object*, Source*> m_sourceOf;
    std::unordered_map<const ElementSource*, Source*> m_shared;
    std::unordered_map<const pickle::Object*, const pickle::Object*> m_renumbered;
    std::vector<Storage> m_written;
};

/// Describes tensors as the objects that rebuild them.
class TensorObjects {
public:
    TensorObjects(pickle::ObjectPool& pool, StorageTable& storages, Progress& progress)
        : m_pool(pool), m_storages(storages), m_progress(progress) {}

    /// An object like `former`, if there is one, with other values: a Parameter, a subclass or a NumPy array stays one,
    /// and a tensor keeps its device, its memory format and `requires_grad`.
    const pickle::Object* make(const Tensor& tensor, const pickle::Object* former, bool share = true);
    const pickle::Object* parameter(const pickle::Object* tensor);
    /// A NumPy scalar like `former`, or null where that is none or cannot hold the value.
    const pickle::Object* scalarLike(const pickle::Object& former, const Scalar& value);

private:
    const pickle::Object* plain(const Tensor& tensor, const pickle::Object* former, bool share);
    const pickle::Object* array(const Tensor& tensor, const pickle::Object& former);
    const pickle::Object* sizes(const Shape& shape);

    pickle::ObjectPool& m_pool;
    StorageTable& m_storages;
    Progress& m_progress;
};

}  // namespace ember::pytorch
