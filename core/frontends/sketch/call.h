#pragma once

#include "core/frontends/sketch/sketch_graph.h"
#include "core/frontends/sketch/tokens.h"

namespace ember::sketch {

class Call;

/// A function of the language, or one of Burn's module types.
struct Rule {
    std::string_view name;
    std::string_view signature;  ///< "x, dim=-1". A default is a number, a word, true, false or none.
    std::string_view description;
    std::function<Item(Call&)> apply;
};
using Rules = std::vector<Rule>;

struct Argument {
    Item value;
    TextSpan place;
    std::optional<Token> label;
};

/// How a rule fails where it needs a number and has an open size.
struct OpenSize : Failure {
    OpenSize(Error error, SymbolicDim open) : Failure(std::move(error)), size(std::move(open)) {}

    SymbolicDim size;
};

/// The names in a signature.
std::vector<std::string> parametersOf(const Rule& rule);

/// One use of a rule: its arguments by the names of its parameters. One of the wrong kind is a mistake at its place.
class Call {
public:
    /// `module` is empty for a function.
    Call(const Rule& rule, SketchGraph& graph, Part module, TextSpan place, const std::vector<Argument>& arguments);

    SketchGraph& graph() const { return m_graph; }
    const Part& module() const { return m_module; }
    /// Whether the sketch follows Burn 0.`minor` or a later release.
    bool since(int minor) const { return m_graph.release.minor >= minor; }

    const Item& item(std::string_view name) const { return argument(name).value; }
    bool has(std::string_view name) const { return !item(name).isNone(); }
    Wire tensor(std::string_view name = "x") const;
    /// An f32 tensor; `rank` and `width`, the size of the last axis, are checked where they are given.
    Wire floats(std::string_view name = "x", std::optional<std::int64_t> rank = {},
                std::optional<std::uint64_t> width = {}) const;
    /// A bool tensor of that rank.
    Wire mask(std::string_view name, std::int64_t rank) const;
    const std::vector<Item>& list(std::string_view name) const;
    double real(std::string_view name) const;
    Attribute realSetting(std::string_view name, std::string attribute) const;
    std::int64_t integer(std::string_view name, std::int64_t least = INT32_MIN) const;
    /// `count` numbers, which one number can stand for.
    Integers integers(std::string_view name, std::size_t count, std::int64_t least) const;
    /// The size of an axis of `x`. Throws OpenSize where it is open.
    std::int64_t fixedSize(const Wire& x, std::int64_t axis) const;
    /// A tensor, a size or a number, as a tensor of that dtype.
    Wire operand(std::string_view name, DType dtype) const;
    /// A tensor of f32 or i64.
    Wire numbers(std::string_view name = "x") const;
    /// A tensor of i64.
    Wire indices(std::string_view name = "indices") const;
    /// The dtype that a setting names: f32, i64 or bool.
    DType dtype(std::string_view name = "dtype") const;
    bool flag(std::string_view name) const;
    std::string choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

    /// "'conv1' (Conv2d)", or the function's name.
    std::string subject() const;
    /// Blames an argument: "'conv1' (Conv2d) needs `wanted` for 'stride', not …".
    [[noreturn]] void refuse(std::string_view name, std::string_view wanted, std::string remedy = {}) const;

private:
    const Argument& argument(std::string_view name) const;
    void requireFixed(std::string_view name, const Item& value, std::string_view wanted) const;
    std::int64_t whole(std::string_view name, const Item& value, std::int64_t least) const;

    const Rule& m_rule;
    SketchGraph& m_graph;
    Part m_module;
    std::map<std::string, Argument, std::less<>> m_arguments;
};

/// A tensor of the graph for a wire, a size or a tensor of the checkpoint; nothing for anything else.
std::optional<Wire> wireOf(SketchGraph& graph, const Item& item);

}  // namespace ember::sketch
