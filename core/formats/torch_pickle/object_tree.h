#pragma once

#include "core/formats/torch_pickle/rebuild.h"
#include "core/model/model.h"

#include <unordered_map>

namespace ember::pytorch {

// Which Python object each part of a tree stands for, so that a save can write those objects again.

/// A checkpoint's pickle, with all that its objects point to.
struct PickleFile {
    Bytes bytes;
    pickle::ObjectPool objects;
    const pickle::Object* root = nullptr;
    Storages storages;
    unsigned protocol = 2;
    bool hasStateSetter = false;
};

/// On the node of a tensor or of an opaque leaf, where it follows that node through edits and into other models.
struct LeafOrigin : FormatDetails {
    std::shared_ptr<const PickleFile> file;
    const pickle::Object* object = nullptr;
    std::optional<Tensor> tensor;  ///< As it was read.
};

/// A Python object that the tree shows as a group. The groups that only spell a dotted key have none.
struct Container {
    enum class Form { Dict, List, Module, Instance };
    /// Where a module keeps its members, in the order of its holders.
    enum ModulePart : std::uint8_t { Parameters, Buffers, Modules, Attributes };

    /// A place for members: the object itself, or one of its parts.
    struct Holder {
        enum class Part { Entries, Items, Arguments, State };
        Part part;
        pickle::Items way;  ///< From the container's object down to the one that has the part.
    };
    struct Member {
        std::string name;
        NodePtr node;
        const pickle::Object* key = nullptr;
        const pickle::Object* value = nullptr;
        std::size_t holder = 0;
        std::size_t index = 0;  ///< Among all that the holder has, shown or not.
    };

    Form form = Form::Dict;
    const pickle::Object* object = nullptr;
    std::vector<Holder> holders;
    std::vector<Member> members;
    NodePtr node;
    bool isStateDict = false;     ///< Then the modules inside it are spelled as dotted keys.
    bool hasFixedLength = false;  ///< The arguments or the state of an object, which its class expects as they are.
};

struct Provenance {
    std::shared_ptr<const PickleFile> file;
    NodePtr tree;  ///< As it was read.
    std::deque<Container> containers;
    std::unordered_map<const Node*, Container*> containerOf;
    bool isLoneTensor = false;
};

/// The model that a checkpoint's root object describes. A module stands for its state dict, and for any other tensors
/// that only it holds. Storages that the tree does not show are among the omissions.
Model modelFromObject(const pickle::Object& root, TensorRebuilder& tensors, Progress& progress);

struct TracedModel {
    Model model;
    std::shared_ptr<const Provenance> provenance;
    std::vector<std::string> unusedStorages;  ///< The keys that no object of the pickle refers to.
};
/// The same, with what a save needs. The unused storages are left to the caller to report.
TracedModel modelFromPickle(const std::shared_ptr<const PickleFile>& file, Progress& progress);

/// The role of a module's buffer of that name.
TensorRole roleOfBuffer(std::string_view name, const Node& node);
Diagnostic omissionOfUnused(const std::vector<std::string>& storages);

}  // namespace ember::pytorch
