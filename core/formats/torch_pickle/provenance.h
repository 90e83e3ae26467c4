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

}  // namespace ember::pytorch
