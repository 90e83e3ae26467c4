#pragma once

#include "core/formats/torchscript.h"
#include "core/frontends/torchscript/script_graph.h"

namespace ember::torchscript {

/// Memory that several tensors may view. A write gives it a new value.
struct Storage {
    using WriteCount = std::shared_ptr<std::uint64_t>;

    std::shared_ptr<const Wire> value;
    /// Where only a run can tell whether two storages are one, they share a count, and a write to either leaves the
    /// other behind.
    std::map<WriteCount, std::uint64_t> writesSeen;
    bool outlivesCall = false;  ///< A weight or a constant.
    bool isEntry = false;       ///< Of the dict that `forward` is given.

    bool isStale() const;
    void mayBe(const Storage& other);
};

/// How a tensor is taken from its storage.
struct View {
    ScriptGraph& graph;
    std::shared_ptr<const View> base;
    std::function<Wire(const Wire&)> step;
    bool keepsOrder = false;  ///< It has all of the storage's elements, in their order.
    std::size_t depth = 1;

    Wire of(const Wire& whole) const { return step(base ? base->of(whole) : whole); }
};

/// One tensor object.
struct Cell {
    std::shared_ptr<Storage> storage;
    std::shared_ptr<const View> view;  ///< Null for the whole storage.
    bool isContiguous = false;         ///< For certain.

    // A view as it was last taken: from which value, and in which body.
    Wire taken;
    std::shared_ptr<const Wire> takenFrom;
    std::size_t takenIn = 0;

    /// Has the right dtype and shape, but perhaps not the present values.
    const Wire& type() const { return view ? taken : *storage->value; }
    const Wire& read();
};

/// Anything that a variable of the script can hold. Copies refer to the same tensor or list, as in Python.
struct Datum {
    enum class Type {
        None,
        Unset,   ///< What a variable holds on a path that never reads it.
        Tensor,  ///< Or a number.
        Text,
        Device,
        List,      ///< Or a tuple.
        Sequence,  ///< The only item of a list whose length depends on the inputs; see sequences.h.
        Dict,      ///< `items` has keys and values in turn.
        Nested,    ///< Rows of several lengths. `items` has them padded, and a mask that is true in the padding.
        Inputs,    ///< The dict that `forward` is given.
        Module,    ///< `text` is its dotted path.
        Global,    ///< `text` is a dotted name, such as "torch.relu".
    };

    Type type = Type::None;
    std::shared_ptr<Cell> cell;
    std::string text;
    std::shared_ptr<std::vector<Datum>> items;
    const pickle::Object* object = nullptr;
    std::size_t depth = 0;
    bool isReadOnly = false;  ///< A list that the code has not made itself.

    Datum() = default;
    Datum(Wire wire);
    Datum(const Wires& wires) : Datum(Type::List, std::vector<Datum>(wires.begin(), wires.end())) {}
    Datum(Type kind, std::string name);
    Datum(Type kind, std::vector<Datum> members);

    bool isNone() const { return type == Type::None || type == Type::Unset; }
    /// Null unless it is a list whose length depends on the inputs.
    const Datum* sequence() const;
    // These fail for a datum of another type.
    const Wire& wire() const;
    Wire wireIfAny() const { return isNone() ? Wire() : wire(); }
    const std::vector<Datum>& list() const;
    /// Of a list or a dict. Takes only what cannot refer back to it.
    void append(const Datum& item) const;
};

[[noreturn]] void refuseStaleRead();

}  // namespace ember::torchscript
