#pragma once

#include "core/formats/format.h"
#include "core/formats/pytorch/module_versions.h"
#include "core/formats/pytorch/tensor_objects.h"

#include <map>
#include <tuple>
#include <unordered_map>

namespace ember::pytorch {

/// Turns a tree into Python objects. Whatever was read from PyTorch and not edited is the very object that was read,
/// and a container that was edited is a copy of the one that was read, with other members.
class Rewriter {
public:
    Rewriter(pickle::ObjectPool& pool, StorageTable& storages, Progress& progress)
        : m_pool(pool), m_storages(storages), m_tensors(pool, storages, progress), m_progress(progress) {}

    /// A flat dict of the tensors of any model.
    const pickle::Object& stateDictOf(const Model& model);
    const pickle::Object& rewrite(const Model& model, const Provenance& provenance);
    /// What has taken the place of an object in the tree, for the references to it that the tree does not show, such
    /// as an optimizer's keys, or an LSTM's list of its weights. Else the object itself.
    const pickle::Object& successorOf(const pickle::Object& object) const;
    Diagnostics losses() const;

private:
    using Object = pickle::Object;
    using Member = Container::Member;

    /// A key and a value of a container that is being written.
    struct Entry {
        std::string name;
        const Aligned* source;
        const Member* namesake;  ///< The member that had this key.
        const Object* value;
    };
    struct Contents {
        Position position;
        std::string path;
        bool hasDottedKeys = false;
        std::vector<Entry> entries;
        std::vector<ModuleMove> moves;
    };

    const Object* value(const Aligned& aligned, const Member* namesake, const std::string& path, bool inModule);
    const Object* tensor(const Node& node, const Member* namesake, const std::string& path);
    const Object* scalar(const Node& node, const Member* namesake, const std::string& path);
    const Object* container(const Aligned& group, const std::string& path, bool inModule);
    void collect(const Aligned& group, const std::string& prefix, bool inModule, Contents& contents);
    const Object* newContainer(const Aligned& group, const Contents& contents, bool inModule);
    const Object* editedContainer(const Contents& contents);
    std::size_t holderOf(const Container& container, const Entry& entry, const Member* former) const;
    const Object* keyOf(const Entry& entry, bool isInteger);
    const Object* inModuleAs(std::size_t part, const Entry& entry);
    std::vector<const Member*> formerMembersOf(const Contents& contents) const;
    const Object* note(const Object& former, const Object* present);

    pickle::ObjectPool& m_pool;
    StorageTable& m_storages;
    TensorObjects m_tensors;
    Progress& m_progress;
    std::optional<Alignment> m_alignment;
    /// How many more places each tensor of the file may have before it counts as a copy.
    std::unordered_map<const void*, std::int64_t> m_places;
    std::map<std::tuple<const Object*, const ElementSource*, Shape>, const Object*> m_editedTensors;
    /// The last form that each container was given, which it gets again for the same edit in another place.
    std::unordered_map<const Container*, std::pair<std::vector<Entry>, const Object*>> m_editedContainers;
    std::unordered_map<const Object*, const Object*> m_successors;
    std::vector<std::string> m_dropped;
    std::vector<std::string> m_decoded;
    std::vector<std::string> m_broken;
};

}  // namespace ember::pytorch
