#pragma once

#include "core/formats/torchscript.h"
#include "core/frontends/torchscript/script_graph.h"

namespace ember::torchscript {

/// Memory that several tensors may view.
struct Storage {
    std::uint64_t writes = 0;
    bool outlivesCall = false;  ///< A weight or a constant.
};

/// One tensor object. An operator in place gives it a new wire, which the storage's other views know nothing of.
struct Cell {
    Wire wire;
    std::shared_ptr<Storage> storage = std::make_shared<Storage>();
    std::uint64_t writesSeen = 0;
};

/// Anything that a variable of the script can hold. Copies refer to the same tensor or list, as in Python.
struct Datum {
    enum class Type {
        None,
        Tensor,  ///< Or a number.
        Text,
        Device,
        List,    ///< Or a tuple.
        Dict,    ///< `items` has keys and values in turn.
        Nested,  ///< Rows of several lengths. `items` has them padded, and a mask that is true in the padding.
        Inputs,  ///< The dict that `forward` is given.
        Module,  ///< `text` is its dotted path.
        Global,  ///< `text` is a dotted name, such as "torch.relu".
    };

    Type type = Type::None;
    std::shared_ptr<Cell> cell;
    std::string text;
    std::shared_ptr<std::vector<Datum>> items;
    const pickle::Object* object = nullptr;
    std::size_t depth = 0;

    Datum() = default;
    Datum(Wire wire) : type(Type::Tensor), cell(std::make_shared<Cell>(Cell{std::move(wire)})) {}
    Datum(const Wires& wires) : Datum(Type::List, std::vector<Datum>(wires.begin(), wires.end())) {}
    Datum(Type kind, std::string name);
    Datum(Type kind, std::vector<Datum> members);

    bool isNone() const { return type == Type::None; }
    // These fail for a datum of another type.
    const Wire& wire() const;
    Wire wireIfAny() const { return isNone() ? Wire() : wire(); }
    const std::vector<Datum>& list() const;
    /// Of a list or a dict. Takes only what cannot refer back to it.
    void append(const Datum& item) const;
};

}  // namespace ember::torchscript
