#include "core/frontends/exported/input_guards.h"

#include "core/base/text.h"
#include "core/frontends/exported/formula.h"
#include "core/frontends/torchscript/control_flow.h"
#include "core/frontends/torchscript/operators.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::exported {
namespace {

using namespace torchscript;

constexpr std::string_view remedy = "Give inputs of sizes that fit, or export the model again for these.";
/// PyTorch exports as if no size were 0 or 1, and then takes those too. So a minimum up to this one is not checked.
constexpr std::int64_t assumedMinimum = 2;
/// Older releases write infinity as a number near the largest.
constexpr std::int64_t unbounded = std::int64_t{1} << 62;

/// A polynomial, which can be compared whichever way it was spelt, or else unknown. `symbol` replaces every symbol.
SymbolicDim polynomialOf(const Formula& formula, std::optional<std::int64_t> symbol = std::nullopt) {
    const std::vector<Formula>& operands = formula.operands;
    if (formula.kind == Formula::Kind::Number) {
        const std::optional<std::int64_t> number = parseNumber<std::int64_t>(formula.word);
        return number ? SymbolicDim(*number) : SymbolicDim();
    }
    if (formula.kind == Formula::Kind::Name)
        return symbol ? SymbolicDim(*symbol) : SymbolicDim::symbol(std::string(formula.word));
    if (operands.empty() || !isInWordList(formula.word, "Symbol Integer Add Mul + - *"))
        return {};
    SymbolicDim result = polynomialOf(operands[0], symbol);
    for (const Formula& operand : std::span(operands).subspan(1)) {
        const SymbolicDim other = polynomialOf(operand, symbol);
        result = formula.word == "-"                   ? result - other
                 : isOneOf(formula.word, {"Mul", "*"}) ? result * other
                                                       : result + other;
    }
    return formula.word == "-" && operands.size() == 1 ? result * -1 : result;
}

std::string keyOf(std::string_view text) {
    const SymbolicDim size = attempt([&] { return polynomialOf(parseFormula(text)); }).value_or(SymbolicDim());
    return size.isUnknown() ? std::string(text) : size.text();
}

/// "x.size()[0] % 2 == 0" for "L['x'].size()[0] % 2 == 0".
std::string readable(std::string_view code) {
    std::string text;
    for (std::size_t start = code.find("L['"); start != std::string_view::npos; start = code.find("L['")) {
        const std::size_t end = code.find("']", start + 3);
        if (end == std::string_view::npos)
            break;
        text.append(code.substr(0, start)).append(code.substr(start + 3, end - start - 3));
        code.remove_prefix(end + 2);
    }
    return text.append(code);
}

/// The code spells one path in several ways: `L['images'][0]`, `L['images_0']`.
std::string flattened(std::string path) {
    std::ranges::replace(path, '.', '_');
    return path;
}

class Guards {
public:
    Guards(ScriptGraph& graph, const std::vector<GuardedInput>& inputs) : m_graph(graph), m_inputs(inputs) {
        for (const GuardedInput& input : inputs) {
            for (const std::string& path : {flattened(input.path), fmt::format("flat_args_{}", input.position)}) {
                if (const auto [entry, isNew] = m_paths.emplace(path, &input); !isNew && entry->second != &input)
                    entry->second = nullptr;
            }
        }
    }

    void addRanges(const std::vector<Json>& constraints) {
        std::map<std::string, Json> ranges;
        for (const Json& range : constraints)
            ranges.emplace(keyOf(range.name()), range);
        std::map<std::string, Axis> firsts;
        for (const GuardedInput& input : m_inputs) {
            for (std::size_t index = 0; index < input.formulas.size(); ++index) {
                if (input.formulas[index].empty())
                    continue;
                const std::string key = keyOf(input.formulas[index]);
                const Axis axis{&input, index};
                if (const auto [first, isNew] = firsts.emplace(key, axis); !isNew) {
                    // As integers, inference would take the two for equal, since they have one name.
                    guard(m_graph, call("eq", {call("float", {sizeOf(axis)}), call("float", {sizeOf(first->second)})}),
                          fmt::format("{} must equal {}", nameOf(axis), nameOf(first->second)), remedy);
                } else if (const auto range = ranges.find(key); range != ranges.end()) {
                    addRange(axis, range->second);
                }
            }
        }
        addDerived(firsts);
    }

    void addCode(std::string_view code) {
        // Our tensors have no strides, and any will do.
        if (code.find(".stride()") != std::string_view::npos ||
            code.find(".storage_offset()") != std::string_view::npos)
            return;
        guard(m_graph, valueOf(parseFormula(code)), "the program was exported for inputs with " + readable(code),
              remedy);
    }

private:
    struct Axis {
        const GuardedInput* input = nullptr;
        std::size_t index = 0;
    };

    static std::string nameOf(const Axis& axis) {
        const Wire& wire = axis.input->wire;
        return fmt::format("{}the input '{}'", wire.isNumber ? "" : fmt::format("axis {} of ", axis.index), wire.name);
    }

    Wire sizeOf(const Axis& axis) {
        const Wire& wire = axis.input->wire;
        Wire& size = m_sizes[{axis.input, axis.index}];
        if (!size.isGiven())
            size = wire.isNumber ? wire : m_graph.sizeOf(wire, static_cast<std::int64_t>(axis.index));
        return size;
    }

    void addRange(const Axis& axis, const Json& range) {
        const std::int64_t least = range.find("min_val") ? range["min_val"].integer() : 0;
        const std::int64_t most = range.find("max_val") ? range["max_val"].integer() : unbounded;
        const bool hasLeast = least > assumedMinimum;
        const bool hasMost = most < unbounded;
        const std::string cause = fmt::format("the program was exported for {} on {}",
                                              hasLeast && hasMost ? fmt::format("sizes from {} to {}", least, most)
                                              : hasLeast          ? fmt::format("sizes of at least {}", least)
                                                                  : fmt::format("sizes of at most {}", most),
                                              nameOf(axis));
        if (hasLeast)
            guard(m_graph, call("ge", {sizeOf(axis), integerLiteral(least)}), cause, remedy);
        if (hasMost)
            guard(m_graph, call("le", {sizeOf(axis), integerLiteral(most)}), cause, remedy);
    }

    /// Ties the sizes that are `factor * n + offset` for one n.
    void addDerived(const std::map<std::string, Axis>& axes) {
        struct Derived {
            Axis axis;
            std::int64_t factor = 1;
            std::int64_t offset = 0;
        };
        std::map<std::string, std::vector<Derived>> families;
        for (const auto& [key, axis] : axes) {
            const Result<Formula> formula = attempt([&] { return parseFormula(axis.input->formulas[axis.index]); });
            const SymbolicDim size = formula ? polynomialOf(*formula) : SymbolicDim();
            if (size.isUnknown() || size.symbols().size() != 1)
                continue;
            const std::string root = *size.symbols().begin();
            const SymbolicDim offset = polynomialOf(*formula, 0);
            const SymbolicDim factor = polynomialOf(*formula, 1) - offset;
            if (offset.number() && factor.number() && size.equals(factor * SymbolicDim::symbol(root) + offset))
                families[root].push_back({axis, *factor.number(), *offset.number()});
        }
        const auto spelt = [](const Derived& size) {
            return (SymbolicDim::symbol("n") * size.factor + size.offset).text();
        };
        const auto scaled = [&](const Derived& size, std::int64_t factor) {
            return call("mul", {call("sub", {sizeOf(size.axis), integerLiteral(size.offset)}), integerLiteral(factor)});
        };
        for (const auto& [root, family] : families) {
            const Derived& first = family.back();
            for (const Derived& other : std::span(family).first(family.size() - 1)) {
                guard(m_graph, call("eq", {scaled(other, first.factor), scaled(first, other.factor)}),
                      fmt::format("{} must be {} where {} is {}", nameOf(other.axis), spelt(other), nameOf(first.axis),
                                  spelt(first)),
                      remedy);
            }
        }
    }

    Wire call(std::string_view rule, const Wires& operands) {
        const Arguments arguments{.positional = std::vector<Datum>(operands.begin(), operands.end())};
        Wire result = operators().call("ops.aten." + std::string(rule), arguments, m_graph).wire();
        result.isNumber = true;
        return result;
    }

    Wire valueOf(const Formula& formula) {
        if (const auto known = m_values.find(formula.text); known != m_values.end())
            return known->second;
        return m_values[formula.text] = formula.kind == Formula::Kind::Input ? inputOf(formula.operands)
                                        : formula.operands.empty()           ? literalOf(formula.word)
                                                                             : resultOf(formula);
    }

    static Wire literalOf(std::string_view word) {
        if (const auto integer = parseNumber<std::int64_t>(word))
            return integerLiteral(*integer);
        if (const auto real = parseNumber<double>(word))
            return realLiteral(*real);
        if (word != "True" && word != "False")
            refuse("a name is not known");
        return boolLiteral(word == "True");
    }

    Wire inputOf(std::span<const Formula> steps) {
        const bool isSize = steps.size() > 2 && steps[steps.size() - 2].word == "size";
        std::vector<std::string> keys;
        for (const Formula& step : steps.first(steps.size() - (isSize ? 2 : 0)))
            keys.emplace_back(step.word);
        const GuardedInput* input = m_paths[flattened(join(keys, "_"))];
        const std::optional<std::uint64_t> index = isSize ? parseIndex(steps.back().word) : 0;
        if (input == nullptr || input->wire.isNumber == isSize || !index || *index >= input->formulas.size())
            refuse("an input is not known");
        return sizeOf({input, *index});
    }

    Wire resultOf(const Formula& formula) {
        static const std::map<std::string_view, std::string_view> rules{{"+", "add"},
                                                                        {"-", "sub"},
                                                                        {"*", "mul"},
                                                                        {"/", "true_divide"},
                                                                        {"//", "floordiv"},
                                                                        {"%", "remainder"},
                                                                        {"**", "pow"},
                                                                        {"==", "eq"},
                                                                        {"!=", "ne"},
                                                                        {"<", "lt"},
                                                                        {"<=", "le"},
                                                                        {">", "gt"},
                                                                        {">=", "ge"},
                                                                        {"and", "__and__"},
                                                                        {"or", "__or__"},
                                                                        {"not", "__not__"},
                                                                        {"&", "__and__"},
                                                                        {"|", "__or__"},
                                                                        {"^", "__xor__"},
                                                                        {"max", "prim.max"},
                                                                        {"min", "prim.min"},
                                                                        {"abs", "abs"},
                                                                        {"floor", "floor"},
                                                                        {"ceil", "ceil"},
                                                                        {"round", "round"},
                                                                        {"trunc", "int"},
                                                                        {"int", "int"},
                                                                        {"float", "float"},
                                                                        {"sqrt", "sqrt"},
                                                                        {"_sym_sqrt", "sqrt"},
                                                                        {"sym_float", "float"},
                                                                        {"sym_max", "prim.max"},
                                                                        {"sym_min", "prim.min"},
                                                                        {"sym_not", "__not__"}};
        Wires operands;
        for (const Formula& operand : formula.operands)
            operands.push_back(valueOf(operand));
        if (formula.word == "if" && operands.size() == 3)
            return call("where", {operands[1], operands[0], operands[2]});
        const auto rule = rules.find(formula.word);
        if (rule == rules.end())
            refuse("a function is not known");
        // Python divides integers in double precision.
        if (rule->second == "true_divide" || rule->second == "sqrt")
            operands[0] = call("float", {operands[0]});
        if (operands.size() == 1)
            return call(formula.word == "-" ? "neg" : rule->second, operands);
        Wire result = operands[0];
        for (const Wire& operand : std::span(operands).subspan(1))
            result = call(rule->second, {result, operand});
        return result;
    }

    ScriptGraph& m_graph;
    const std::vector<GuardedInput>& m_inputs;
    std::map<std::string, const GuardedInput*> m_paths;  ///< Null for a path that two inputs have.
    std::map<std::pair<const GuardedInput*, std::size_t>, Wire> m_sizes;
    std::map<std::string_view, Wire> m_values;  ///< By their text, as guards repeat each other's parts.
};

}  // namespace

void guardInputs(ScriptGraph& graph, const Json& program, const std::vector<GuardedInput>& inputs,
                 Diagnostics& warnings) {
    const auto itemsOf = [&](std::string_view key) {
        return program.find(key) ? program[key].items() : std::vector<Json>();
    };
    const GraphBuilder::Within within(graph, "guards");
    Guards guards(graph, inputs);
    guards.addRanges(itemsOf("range_constraints"));
    std::vector<std::string> unread;
    for (const Json& code : itemsOf("guards_code")) {
        if (!attempt([&] { guards.addCode(code.text()); }))
            unread.push_back(shortened(readable(code.text())));
    }
    if (!unread.empty())
        warnings.push_back(warningThat(fmt::format("{} of the program cannot be checked, and inputs that PyTorch "
                                                   "refuses may give wrong results: {}.",
                                                   counted(unread.size(), "guard"), listSome(unread))));
}

}  // namespace ember::exported
