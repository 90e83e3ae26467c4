#pragma once

#include "core/model/modules.h"
#include "core/graph/value_info.h"

namespace ember::sketch {

/// A value of the graph. One with no name stands for an optional input that is left out.
struct Wire {
    std::string name;
    ValueInfo info;
    bool isSize = false;  ///< A size that is known only when the graph runs, as an i64 vector of one.

    const SymbolicShape& shape() const { return *info.shape; }
    std::int64_t rank() const { return std::ssize(shape()); }
    /// An axis may count from the end. Both fail with InvalidArgument for one that the value lacks.
    std::int64_t axis(std::int64_t index) const;
    const SymbolicDim& dim(std::int64_t index) const { return shape()[axis(index)]; }
    bool isFloat() const { return info.element == "f32"; }
};
using Wires = std::vector<Wire>;

/// A place in the checkpoint: a module, a list or a tensor.
struct Part {
    std::string path;
    const Node* node = nullptr;  ///< Null where the checkpoint has nothing there.
    std::string name;            ///< The last step of the path.

    Part operator/(std::string_view field) const;
    /// Whether there are tensors here. Whatever has none is absent from some formats, so it counts as absent in all.
    bool exists() const;
    /// The parts within that exist, in file order.
    std::vector<Part> parts() const;
    /// What is inside the enums and the structs of one field around a module or a tensor.
    Part unwrapped() const;
    std::optional<ModuleType> type() const;
    /// Fails with InvalidArgument unless this is a tensor.
    const Tensor& tensor() const;
};

struct Number {
    double value = 0;
    bool isWhole = true;
};

/// A string, or a bare word where a setting takes one.
struct Word {
    std::string text;
};

struct Item;

struct List {
    std::shared_ptr<const std::vector<Item>> items;
    bool isResults = false;  ///< Of a step that has several; the first then stands for it.
};

/// Whatever an expression gives.
struct Item : std::variant<std::monostate, bool, Number, Word, Wire, Part, List> {
    using variant::variant;

    template <typename T>
    const T* as() const {
        return std::get_if<T>(this);
    }
    bool isNone() const { return as<std::monostate>() != nullptr; }
    /// The first of several results; else itself.
    const Item& first() const;
    /// "f32 batch × 10", "the number 3", "a list of 2".
    std::string describe() const;
};

Item wholeNumber(std::int64_t value);
Item listOf(std::vector<Item> items);
Item resultsOf(std::vector<Item> items);

}  // namespace ember::sketch
