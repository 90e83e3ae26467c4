#include "core/frontends/exported/exported.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/frontends/exported/input_guards.h"
#include "core/frontends/exported/nodes.h"
#include "core/frontends/torchscript/inputs.h"
#include "core/model/flat_models.h"
#include "core/model/tree.h"

#include <fmt/format.h>

namespace ember {
namespace {

using namespace exported;
using namespace torchscript;

constexpr std::int64_t newestSchema = 8;
/// TorchScript's rules ask for it, as some operators had another meaning in old files.
constexpr std::uint64_t presentScriptVersion = 10;
constexpr Limit inputCount{"inputs of an exported program", 1024};
constexpr Limit nameLength{"bytes in the name of an output", 1024};

/// The keys of a dict, a named tuple or one of transformers' outputs; none for a plain list.
std::vector<std::string> keysOf(const Json& spec, const Json& module) {
    const std::string& context = spec["context"].text();
    std::vector<std::string> keys;
    const auto take = [&](const Json& list) {
        for (const Json& key : list.items())
            keys.push_back(key.text());
        return true;
    };
    const bool hasKeys = attempt([&] {
                             return spec["type"].text() == "collections.namedtuple"
                                        ? take(module["treespec_namedtuple_fields"][context]["field_names"])
                                        : take(Json(*parseJson(context), "context"));
                         }).has_value();
    return hasKeys ? keys : std::vector<std::string>();
}

/// Names the leaves of what `forward` returns, as those of TorchScript are named.
void nameLeaves(const Json& spec, const Json& module, const std::string& name, std::vector<std::string>& names) {
    nameLength.check(name.size());
    const std::string plain = name.empty() ? "output" : name;
    if (!spec.find("type")) {
        names.push_back(plain);
        return;
    }
    const std::vector<Json> children = spec["children_spec"].items();
    const std::vector<std::string> keys = spec.find("context") ? keysOf(spec, module) : std::vector<std::string>();
    for (std::size_t index = 0; index < children.size(); ++index) {
        const bool hasKey = keys.size() == children.size() && !keys[index].empty();
        nameLeaves(children[index], module, hasKey ? childPath(name, keys[index]) : fmt::format("{}_{}", plain, index),
                   names);
    }
}

std::vector<std::string> outputNames(const Json& module) {
    std::vector<std::string> names;
    for (const Json& entry : module["module_call_graph"].items()) {
        if (!entry["fqn"].text().empty() || !entry.find("signature"))
            continue;
        const NodePtr spec = parseJson(entry["signature"]["out_spec"].text());
        if (const std::vector<Json> parts = Json(*spec, "out_spec").items(); parts.size() == 2)
            nameLeaves(parts[1], module, {}, names);
        break;
    }
    return names;
}

Json itemAt(const Json& list, std::size_t index) {
    const std::vector<Json> items = list.items();
    if (index >= items.size())
        refuse("a list is too short");
    return items[index];
}

/// Of the leaves of `forward`'s arguments. None where the file does not name them.
std::vector<std::string> inputPaths(const Json& module) {
    const auto read = [&] {
        const Json signature = itemAt(module["module_call_graph"], 0)["signature"];
        const NodePtr spec = parseJson(signature["in_spec"].text());
        const Json parts = itemAt(Json(*spec, "in_spec"), 1)["children_spec"];
        const std::vector<Json> names = signature["forward_arg_names"].items();
        std::vector<std::string> paths;
        for (std::size_t index = 0; const Json& argument : itemAt(parts, 0)["children_spec"].items())
            nameLeaves(argument, module, index < names.size() ? names[index++].text() : "", paths);
        nameLeaves(itemAt(parts, 1), module, {}, paths);
        return paths;
    };
    return attempt(read).value_or(std::vector<std::string>());
}

std::string formulaOf(const Json& size) {
    return size.find("as_expr") ? size["as_expr"]["expr_str"].text() : std::string();
}

/// One attempt, with some axes of the inputs fixed.
class Lowering {
public:
    Lowering(const Json& module, const std::vector<Initializer>& weights,
             const std::map<std::string, std::int64_t>& fixedAxes, std::uint64_t& steps, Progress& progress)
        : m_module(module), m_fixedAxes(fixedAxes), m_nodes(m_graph, steps, progress) {
        m_graph.isExported = true;
        for (const Initializer& weight : weights) {
            m_graph.reserve(weight.name);
            m_weights.emplace(weight.name, &weight);
        }
        for (const Json& type : module["graph"]["tensor_values"].items())
            m_types.emplace(type.name(), type);
    }

    Graph run(const Json& program, Diagnostics& warnings) {
        const std::vector<std::string> paths = inputPaths(m_module);
        std::vector<Datum> inputs;
        std::vector<GuardedInput> guarded;
        for (std::size_t leaf = 0; const Json& each : m_module["signature"]["input_specs"].items()) {
            const Json spec = each.choice();
            const Datum& input = inputs.emplace_back(inputFor(spec));
            if (spec.name() == "user_input" && input.cell)
                guarded.push_back({input.wire(), leaf < paths.size() ? paths[leaf] : input.wire().name, leaf,
                                   formulasOf(spec["arg"].choice())});
            leaf += isOneOf(spec.name(), {"user_input", "constant_input"}) ? 1 : 0;
        }
        Diagnostics unchecked;  // kept back, as the attempt may be repeated
        guardInputs(m_graph, program, guarded, unchecked);
        const std::vector<Datum> results = m_nodes.follow(m_module["graph"], inputs);
        const std::vector<Json> specs = m_module["signature"]["output_specs"].items();
        if (specs.size() != results.size())
            refuse("the signature does not fit the graph's outputs");
        const std::vector<std::string> names = outputNames(m_module);
        std::map<std::string, Datum> changed;
        std::size_t returned = 0;
        for (std::size_t index = 0; index < specs.size(); ++index) {
            const Json spec = specs[index].choice();
            if (spec.name() == "user_output" || spec.name() == "loss_output") {
                const std::string name = returned < names.size() ? names[returned] : fmt::format("output_{}", returned);
                ++returned;
                if (!results[index].isNone())
                    addOutput(name, results[index].wire(), warnings);
            } else if (spec.name() == "buffer_mutation" || spec.name() == "parameter_mutation") {
                changed[spec[spec.name() == "buffer_mutation" ? "buffer_name" : "parameter_name"].text()] =
                    results[index];
            } else if (spec.name() != "user_input_mutation") {
                refuse(fmt::format("an output of the kind '{}' is not supported", shortened(std::string(spec.name()))));
            }
        }
        addChanges(std::move(changed), warnings);
        if (!m_graph.hasOutputs())
            refuse("it returns no tensor");
        append(warnings, unchecked);
        Graph graph = m_graph.finishWithBodies("exported program");
        graph.usualSizes = std::move(m_usualSizes);
        return graph;
    }

private:
    Datum inputFor(const Json& spec) {
        if (isOneOf(spec.name(), {"parameter", "buffer", "tensor_constant"}))
            return storedTensor(spec[std::string(spec.name()) + "_name"].text());
        if (spec.name() != "user_input")
            return unavailable(fmt::format("an input of the kind '{}'", shortened(std::string(spec.name()))));
        const Json argument = spec["arg"].choice();
        if (argument.name() == "as_tensor")
            return declare(argument["name"].text());
        if (argument.name() != "as_sym_int" || !argument.find("as_name"))
            return unavailable("an input that is no tensor");
        Wire number = m_graph.input(freeName(argument["as_name"].text()), DType::I64, {});
        number.isNumber = true;
        return number;
    }

    std::vector<std::string> formulasOf(const Json& argument) {
        if (argument.name() == "as_tensor")
            return transformed(m_types.at(argument["name"].text())["sizes"].items(), formulaOf);
        const std::optional<Json> numbers = m_module["graph"].find("sym_int_values");
        const std::optional<Json> number = numbers ? numbers->find(argument["as_name"].text()) : std::nullopt;
        return {number ? formulaOf(*number) : std::string()};
    }

    Datum storedTensor(const std::string& name) {
        const auto weight = m_weights.find(name);
        if (weight == m_weights.end())
            return unavailable(fmt::format("'{}', which is no tensor of the file", shortened(name)));
        if (const Tensor& tensor = weight->second->tensor; tensor.encoding() || !tensor.hasValues())
            return unavailable(
                fmt::format("'{}', whose values of type {} are not available", shortened(name), tensor.typeName()));
        Datum datum = m_graph.weight(*weight->second);
        datum.cell->isContiguous = datum.wire().rank() < 4;
        return m_stored.try_emplace(name, datum).first->second;
    }

    std::string freeName(std::string name) {
        if (name.starts_with("arg") && name.ends_with("_1") && parseIndex(name.substr(3, name.size() - 5)))
            name = m_inputs == 0 ? "input" : fmt::format("input_{}", m_inputs);  // PyTorch 2.3 keeps no names
        inputCount.check(++m_inputs);
        while (m_weights.contains(name))
            name += "_input";
        return name;
    }

    Datum declare(const std::string& name) {
        const auto type = m_types.find(name);
        const std::optional<DType> dtype = type != m_types.end() ? dtypeOf(type->second["dtype"]) : std::nullopt;
        if (!dtype)
            refuse(fmt::format("the input '{}' is of a type that is not supported", shortened(name)));
        const std::vector<Json> sizes = type->second["sizes"].items();
        limits::rank.check(sizes.size());
        SymbolicShape shape;
        for (const Json& size : sizes) {
            if (const auto formula = size.find("as_expr")) {
                shape.push_back(openAxis(*formula, usualName(*dtype, sizes.size(), shape.size()),
                                         fmt::format("{}_{}", name, shape.size())));
            } else {
                limits::elements.check(size["as_int"].integer());
                shape.emplace_back(size["as_int"].integer());
            }
        }
        Datum input = m_graph.input(freeName(name), *dtype, std::move(shape));
        input.cell->isContiguous = true;
        return input;
    }

    /// The file calls its sizes s0, s77…, and does not keep the names that the user gave them.
    SymbolicDim openAxis(const Json& formula, const std::string& usual, const std::string& own) {
        const std::string& text = formula["expr_str"].text();
        if (const auto known = m_nodes.sizes.find(text); known != m_nodes.sizes.end())
            return known->second;
        const std::string& name = !usual.empty() && m_axisNames.insert(usual).second ? usual : own;
        if (const auto fixed = m_fixedAxes.find(name); fixed != m_fixedAxes.end())
            return m_nodes.sizes[text] = fixed->second;
        std::optional<std::int64_t> example;
        if (const auto hint = formula.find("hint"); hint && hint->find("as_int")) {
            example = (*hint)["as_int"].integer();
            limits::elements.check(*example);
            m_usualSizes[name] = *example;
        }
        return m_nodes.sizes[text] = m_graph.openAxis(name, example, true);
    }

    std::string addOutput(const std::string& wanted, const Wire& wire, Diagnostics& warnings) {
        std::string name = m_graph.claimLike(wanted);
        if (name != wanted)
            warnings.push_back(
                warningThat(fmt::format("The output '{}' is called '{}', as its name is taken.", wanted, name)));
        m_graph.output(name, wire);
        return name;
    }

    /// Core ATen returns the new value of a buffer. Otherwise the nodes write to it.
    void addChanges(std::map<std::string, Datum> changed, Diagnostics& warnings) {
        for (const auto& [name, datum] : m_stored) {
            if (datum.wire().name != name)
                changed.try_emplace(name, datum);
        }
        std::vector<std::string> names;
        names.reserve(changed.size());
        for (const auto& [name, datum] : changed)
            names.push_back(addOutput(name + ".updated", datum.wire(), warnings));
        if (!names.empty())
            warnings.push_back(warningThat(fmt::format("The program changes {}. Each run starts from the stored "
                                                       "values, and gives the new ones as outputs: {}.",
                                                       counted(names.size(), "stored tensor"), listSome(names))));
    }

    Json m_module;
    const std::map<std::string, std::int64_t>& m_fixedAxes;
    ScriptGraph m_graph{presentScriptVersion};
    NodeFollower m_nodes;
    std::map<std::string_view, const Initializer*> m_weights;
    std::map<std::string_view, Json> m_types;
    std::map<std::string, Datum> m_stored;
    std::set<std::string> m_axisNames;
    std::map<std::string, std::uint64_t> m_usualSizes;
    std::size_t m_inputs = 0;
};

Graph lowered(const Json& program, const std::vector<Initializer>& weights, Diagnostics& warnings, Progress& progress) {
    if (const std::int64_t schema = program["schema_version"]["major"].integer(); schema > newestSchema)
        refuse(fmt::format("its schema has version {}, and the newest that is known is {}", schema, newestSchema));
    std::map<std::string, std::int64_t> fixedAxes;
    std::uint64_t steps = 0;
    while (true) {
        try {
            Graph graph = Lowering(program["graph_module"], weights, fixedAxes, steps, progress).run(program, warnings);
            graph.initializers = weights;  // also those that the program does not read
            for (const auto& [name, size] : fixedAxes)
                warnings.push_back(warningThat(fmt::format("The axis '{}' was exported as dynamic, but an operator's "
                                                           "rule needs its size, so it is fixed at {}.",
                                                           name, size)));
            return graph;
        } catch (const FixAxes& fix) {
            fixedAxes.insert(fix.sizes.begin(), fix.sizes.end());
        }
    }
}

}  // namespace

void lowerExportedProgram(Model& model, const Node& program, Progress& progress) {
    const Json root(program, "the program");
    std::vector<Initializer> weights;
    for (const auto& [name, node] : namedTensors(model))
        weights.push_back({name, *node->tensor, node->tensorId});
    Diagnostics warnings;
    Result<Graph> graph = attempt([&] { return lowered(root, weights, warnings, progress); });
    if (graph) {
        model.graph = std::make_shared<const Graph>(std::move(*graph));
        append(model.warnings, warnings);
        return;
    }
    const Error& error = graph.error();
    if (!isRefusal(error) && error.code != ErrorCode::LimitExceeded && error.code != ErrorCode::Corrupt)
        fail(error);
    std::string text =
        fmt::format("{} {}{}{}.", notExportedWarning, error.place, error.place.empty() ? "" : ": ", error.cause);
    const auto missing = attempt([&] { return missingOperators(root["graph_module"]["graph"]); });
    if (missing && !missing->empty())
        text += fmt::format(" Missing operators: {}.", listSome(std::vector(missing->begin(), missing->end()), 200));
    model.warnings.push_back(warningThat(std::move(text)));
}

}  // namespace ember
