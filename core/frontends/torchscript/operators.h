#pragma once

#include "core/frontends/torchscript/aliasing.h"
#include "core/graph/builder/layers.h"

#include <functional>

namespace ember::torchscript {

struct Arguments {
    std::vector<Datum> positional;
    std::vector<std::pair<std::string_view, Datum>> named;
    /// What ATen's schema calls the positional ones, where the file says. One that a rule has further on goes by name.
    std::vector<std::string_view> schemaNames;
};

/// An operator's arguments in the order of its signature. Each getter fails for a value of another kind, and without
/// a default also for None.
struct Call {
    ScriptGraph& graph;
    std::vector<Datum> arguments;

    bool has(std::size_t index) const { return !arguments[index].isNone(); }
    const Wire& operator[](std::size_t index) const { return arguments[index].wire(); }
    Wires wires(std::size_t index) const;
    std::int64_t integer(std::size_t index, std::optional<std::int64_t> otherwise = std::nullopt) const;
    double real(std::size_t index, std::optional<double> otherwise = std::nullopt) const;
    bool flag(std::size_t index, bool otherwise = false) const;
    std::string text(std::size_t index, std::string_view otherwise = {}) const;
    /// Empty for None.
    Integers integers(std::size_t index) const;
    /// One for each of `count` axes; a single one holds for all.
    Integers perAxis(std::size_t index, std::size_t count, const Integers& otherwise = {}) const;
    DType dtype(std::size_t index, DType otherwise) const;
};

class Operators {
public:
    using Rule = std::function<Datum(Call&)>;

    /// `names` are separated by spaces, and so are the `parameters`; those after "*" are given by name only. The
    /// forms of one operator are tried in order. Its form in place, such as `relu_`, follows from it.
    void add(std::string_view names, std::string_view parameters, const Rule& rule, Aliasing aliasing = Aliasing::None);
    /// For a result that views the memory of the first argument.
    void addView(std::string_view names, std::string_view parameters, const Rule& rule) {
        add(names, parameters, rule, Aliasing::View);
    }

    // Both take the name in the code: "torch.relu", "ops.prim.NumToTensor".
    bool knows(std::string_view name) const;
    Datum call(std::string_view name, const Arguments& arguments, ScriptGraph& graph) const;

private:
    struct Form {
        std::vector<std::string_view> parameters;
        std::size_t positional = 0;
        Rule rule;
        Aliasing aliasing = Aliasing::None;

        std::optional<std::vector<Datum>> bind(const Arguments& arguments) const;
        /// Applies the rule, and notes what the result shares with the first argument.
        Datum apply(Call& call) const;
        bool asksForCopy(const Call& call) const;
        bool asksForOtherStrides(const Call& call) const;
    };

    const std::vector<Form>* find(std::string_view name, bool& inPlace) const;

    std::map<std::string_view, std::vector<Form>> m_forms;
};

const Operators& operators();

// The families, a file each.
void addArithmetic(Operators& table);
void addActivations(Operators& table);
void addLayout(Operators& table);
void addGenerators(Operators& table);
void addReductions(Operators& table);
void addLayers(Operators& table);
void addSpatial(Operators& table);
void addPooling(Operators& table);
void addRecurrent(Operators& table);
void addIndexing(Operators& table);
void addResizing(Operators& table);
void addAttention(Operators& table);
void addBuiltins(Operators& table);
void addLists(Operators& table);

// What several families need.
std::int64_t scalarTypeOf(DType dtype);
/// The dtype that PyTorch computes in for these operands.
DType promoted(const Wires& operands);
/// An ONNX operator of two operands, such as "Add" or "Less", after promotion. Known numbers are folded.
Wire binary(ScriptGraph& graph, std::string_view op, const Wire& a, const Wire& b);
Wire where(ScriptGraph& graph, const Wire& condition, const Wire& a, const Wire& b);
Wire matmul(ScriptGraph& graph, const Wire& a, const Wire& b);
Wire linear(ScriptGraph& graph, const Wire& x, const Wire& weight, const Datum& bias);
Wire layerNorm(ScriptGraph& graph, const Wire& x, const Integers& shape, const Datum& weight, const Datum& bias,
               double epsilon);
/// Fails unless `x` is of floats, and each of the `others` that is given has its dtype.
Wire floats(const Wire& x, const std::vector<Datum>& others = {});
Wire ofRank(const Wire& x, std::int64_t least, std::int64_t most);
Wire asIndices(ScriptGraph& graph, const Wire& x);
/// Each slice along an axis, so many times in a row.
Wire repeatedAlong(ScriptGraph& graph, const Wire& x, std::int64_t axis, const Wire& times);
/// Of numbers.
Wire productOf(ScriptGraph& graph, const Wires& factors);
/// 0, 1, … for the axes of `x`.
Integers axesOf(const Wire& x);
Integers onBothSides(Integers pads);
/// `a + b` of two lists, and whether they are equal.
Datum joinedLists(ScriptGraph& graph, const Datum& a, const Datum& b);
Wire areEqualLists(ScriptGraph& graph, const Datum& a, const Datum& b);
void extendList(ScriptGraph& graph, const Datum& list, const Datum& more);

}  // namespace ember::torchscript
