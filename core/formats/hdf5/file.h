#pragma once

#include "core/model/model.h"

namespace ember::hdf5 {

bool isHdf5(ByteSpan head);

/// A group or a dataset.
struct Object {
    std::string name;
    Children attributes;
    std::vector<Object> members;
    NodePtr value;  ///< Null for a group.

    /// The member of that name, or null.
    const Object* find(std::string_view member) const;
    /// Empty where there is no such attribute, or it is no text.
    std::string text(std::string_view attribute) const;
};

struct File {
    Object root;
    Diagnostics omissions;
    Diagnostics warnings;
};

/// Datasets that lie in one piece point into `bytes`, and any other is unpacked when it is first read. `name` is the
/// file that is blamed then.
File readFile(const Bytes& bytes, const std::string& name, Progress& progress);

/// The members of a group as they are, with `role` for all its tensors.
NodePtr treeOf(const Object& object, std::optional<TensorRole> role = {});

}  // namespace ember::hdf5
