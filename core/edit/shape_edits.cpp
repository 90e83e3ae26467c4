// Edits that rearrange elements, and cut or join tensors.
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/computed.h"
#include "core/edit/edit_kind.h"
#include "core/edit/literal.h"
#include "core/edit/scope.h"
#include "core/tensor/joined.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace ember {
namespace {

using Type = Parameter::Type;

void changeEach(Draft& draft, const Arguments& arguments, const std::function<Tensor(const Tensor&)>& change) {
    changeTensors(draft, Scope(arguments), {},
                  [&](const std::string& /*path*/, const Tensor& tensor) { return change(tensor); });
}

void transpose(Draft& draft, const Arguments& arguments) {
    changeEach(draft, arguments, [&](const Tensor& tensor) {
        if (!arguments.has("axes") && tensor.rank() != 2)
            refuse(fmt::format("the shape {} is no matrix", formatShape(tensor.shape())),
                   "Give the order of its axes.");
        const Integers axes = arguments.has("axes") ? arguments.integers("axes") : Integers{1, 0};
        return permuted(tensor, transformed(axes, [&](std::int64_t axis) { return axisOf(tensor, axis); }));
    });
    for (const Child& leaf : tensorsIn(draft, Scope(arguments))) {
        if (leaf.node->tensor->rank() == 2 && (leaf.name == "weight" || leaf.name.ends_with(".weight")))
            draft.model.transposedByHand = true;
    }
}

void reshape(Draft& draft, const Arguments& arguments) {
    const Integers& wanted = arguments.integers("shape");
    if (std::ranges::count(wanted, -1) > 1)
        refuse("only one axis can be -1");
    changeEach(draft, arguments, [&](const Tensor& tensor) {
        Shape shape;
        for (const std::int64_t length : wanted)
            shape.push_back(length == -1 ? 1 : sizeFrom(length, "shape"));
        if (const auto open = std::ranges::find(wanted, -1); open != wanted.end())
            shape[open - wanted.begin()] = tensor.elementCount() / std::max<std::uint64_t>(elementCount(shape), 1);
        return reshaped(tensor, std::move(shape));
    });
}

void slice(Draft& draft, const Arguments& arguments) {
    changeEach(draft, arguments, [&](const Tensor& tensor) {
        const std::size_t axis = axisOf(tensor, arguments.integer("axis"));
        const auto length = static_cast<std::int64_t>(tensor.shape()[axis]);
        const auto placeOf = [length](std::int64_t index) { return index < 0 ? index + length : index; };
        const std::int64_t start = placeOf(arguments.integer("start"));
        const std::int64_t end = arguments.has("end") ? placeOf(arguments.integer("end")) : length;
        if (start < 0 || end > length || start >= end)
            refuse(fmt::format("the entries from {} up to {} are no part of an axis of {}", start, end, length));
        return sliced(tensor, axis, start, end - start);
    });
}

/// `entry` has one element, or the tensor's shape with a length of one along `axis`.
Tensor padded(const Tensor& tensor, std::size_t axis, std::uint64_t before, std::uint64_t after, const Tensor& entry) {
    const auto repeated = [&](std::uint64_t times) {
        Shape shape = tensor.shape();
        Shape strides = entry.elementCount() == 1 ? Shape(shape.size(), 0) : rowMajorStrides(entry.shape());
        shape[axis] = times;
        strides[axis] = 0;
        return strided(entry, std::move(shape), std::move(strides), 0);
    };
    return concatenated({repeated(before), tensor, repeated(after)}, axis);
}

Tensor fillerFor(const Tensor& tensor, std::size_t axis, const std::string& fill, Progress& progress) {
    return toLowerAscii(fill) == "mean" ? meanAlong(tensor, axis, progress) : parseElement(tensor.dtype(), fill);
}

void pad(Draft& draft, const Arguments& arguments) {
    changeEach(draft, arguments, [&](const Tensor& tensor) {
        const std::size_t axis = axisOf(tensor, arguments.integer("axis"));
        return padded(tensor, axis, sizeFrom(arguments.integer("before"), "before"),
                      sizeFrom(arguments.integer("after"), "after"),
                      fillerFor(tensor, axis, arguments.text("fill"), draft.progress));
    });
}

void resize(Draft& draft, const Arguments& arguments) {
    const std::uint64_t size = sizeFrom(arguments.integer("size"), "size");
    changeEach(draft, arguments, [&](const Tensor& tensor) {
        const std::size_t axis = axisOf(tensor, arguments.integer("axis"));
        if (size <= tensor.shape()[axis])
            return sliced(tensor, axis, 0, size);
        return padded(tensor, axis, 0, size - tensor.shape()[axis],
                      fillerFor(tensor, axis, arguments.text("fill"), draft.progress));
    });
}

/// A new tensor in the place of `old`. It has no id, since no optimizer state fits it.
Leaf successorOf(const Leaf& old, std::string path, Tensor tensor) {
    return {std::move(path), makeNode({.kind = old.node->kind,
                                       .tensor = std::move(tensor),
                                       .role = old.node->role,
                                       .details = old.node->details})};
}

Shape lengthsOfParts(const Arguments& arguments, const std::string& path, std::uint64_t whole, std::size_t parts) {
    Shape lengths(parts, whole / parts);
    if (arguments.has("sizes"))
        lengths.assign(arguments.integers("sizes").begin(), arguments.integers("sizes").end());
    std::uint64_t total = 0;
    for (const std::uint64_t length : lengths)
        total += std::min(length, whole + 1);
    if (lengths.size() != parts || total != whole)
        refuse(fmt::format("the {} entries of '{}' do not split into {} parts of {}", whole, path, parts,
                           arguments.has("sizes") ? "those sizes" : "one size"),
               "Give a size for each part, so that they add up.");
    return lengths;
}

void splitTensors(Draft& draft, const Arguments& arguments) {
    const Scope scope(arguments);
    const Texts& names = arguments.texts("into");
    if (names.size() < 2)
        refuse("a split needs the paths of two parts or more");
    const Leaves before = flatten(draft.model.tree);
    Leaves leaves;
    for (const Leaf& leaf : before) {
        if (!leaf.node->tensor || !scope.has(leaf.path)) {
            leaves.push_back(leaf);
            continue;
        }
        const Tensor& tensor = *leaf.node->tensor;
        const std::size_t axis = axisOf(tensor, arguments.integer("axis"));
        const Shape lengths = lengthsOfParts(arguments, leaf.path, tensor.shape()[axis], names.size());
        std::uint64_t start = 0;
        for (std::size_t part = 0; part < names.size(); start += lengths[part++])
            leaves.push_back(
                successorOf(leaf, scope.nameFor(leaf.path, names[part]), sliced(tensor, axis, start, lengths[part])));
        draft.focus = scope.nameFor(leaf.path, names.front());
    }
    if (leaves.size() == before.size())
        scope.refuseAsEmpty("tensor");
    restructure(draft, leaves);
}

void concatenate(Draft& draft, const Arguments& arguments) {
    const Scope scope(arguments);
    const Texts& names = arguments.texts("with");
    if (names.empty())
        refuse("there is no tensor to join it with");
    Leaves leaves = flatten(draft.model.tree);
    std::unordered_map<std::string, Leaf*> unused;
    std::vector<Leaf*> firsts;
    for (Leaf& leaf : leaves) {
        if (leaf.node->tensor && scope.has(leaf.path))
            firsts.push_back(&leaf);
        else if (leaf.node->tensor)
            unused.emplace(leaf.path, &leaf);
    }
    if (firsts.empty())
        scope.refuseAsEmpty("tensor");
    for (Leaf* first : firsts) {
        std::vector<Tensor> parts{*first->node->tensor};
        for (const std::string& name : names) {
            const std::string path = scope.nameFor(first->path, name);
            const auto part = unused.extract(path);
            if (part.empty())
                refuse(fmt::format("there is no other tensor at '{}' to join '{}' with", path, first->path));
            parts.push_back(*std::exchange(part.mapped()->node, nullptr)->tensor);
        }
        draft.focus = scope.nameFor(first->path, arguments.text("to"));
        *first =
            successorOf(*first, draft.focus, concatenated(parts, axisOf(parts.front(), arguments.integer("axis"))));
    }
    std::erase_if(leaves, [](const Leaf& leaf) { return !leaf.node; });
    restructure(draft, leaves);
}

}  // namespace

std::vector<EditKind> shapeEdits() {
    const std::int64_t zero = 0;
    const Parameter axis{"axis", "Axis", Type::Integer, zero, false, {}, "Counted from 0; -1 is the last."};
    const Parameter fill{"fill", "Fill with", Type::Literal, "0", false, {}, "A value, or 'mean' for the mean entry."};
    const std::string groups = " With a pattern, each replaces the match, and may use $1.";
    return {
        {"transpose", "Transpose or Permute", "Puts the axes in another order.",
         Scope::parametersWith({{.name = "axes",
                                 .label = "Order of the axes",
                                 .type = Type::Integers,
                                 .optional = true,
                                 .help = "Such as 0, 2, 1; not needed for a matrix."}}),
         transpose, summary("Transpose {scope}")},
        {"reshape", "Reshape", "Gives the same elements, in the same order, another shape.",
         Scope::parametersWith(
             {{"shape", "Shape", Type::Integers, {}, false, {}, "One axis may be -1, for the rest."}}),
         reshape, summary("Reshape {scope}")},
        {"slice", "Slice", "Keeps a run of entries along one axis. Negative places count from the end.",
         Scope::parametersWith({axis,
                                {"start", "From", Type::Integer, zero},
                                {"end", "Up to", Type::Integer, {}, true, {}, "This entry is not kept."}}),
         slice, summary("Slice {scope}")},
        {"pad", "Pad", "Adds entries at the ends of one axis.",
         Scope::parametersWith(
             {axis, {"before", "Before", Type::Integer, zero}, {"after", "After", Type::Integer, zero}, fill}),
         pad, summary("Pad {scope}")},
        {"resize", "Resize an Axis",
         "Cuts or extends one axis, as for a new class count or vocabulary. A Linear's outputs are its axis -1 in Burn "
         "and 0 in PyTorch.",
         Scope::parametersWith({axis, {"size", "New size", Type::Integer}, fill}), resize,
         summary("Resize {scope} to {size}")},
        {"split", "Split", "Cuts a tensor into parts along one axis, as for fused QKV or an LSTM's gates.",
         Scope::parametersWith({axis,
                                {"into", "Paths of the parts", Type::Texts, {}, false, {}, "One a line." + groups},
                                {"sizes", "Sizes", Type::Integers, {}, true, {}, "Equal, when empty."}}),
         splitTensors, summary("Split {scope}")},
        {"concatenate", "Concatenate", "Joins further tensors to a first one, along one axis.",
         Scope::parametersWith({{"with", "Further tensors", Type::Texts, {}, false, {}, "One a line." + groups},
                                axis,
                                {"to", "Path of the result", Type::Path}}),
         concatenate, summary("Concatenate into {to}")},
    };
}

}  // namespace ember
