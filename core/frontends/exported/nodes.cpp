#include "core/frontends/exported/nodes.h"

#include "core/base/error_place.h"
#include "core/base/text.h"
#include "core/frontends/torchscript/control_flow.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::exported {
namespace {

using namespace torchscript;
using Type = Datum::Type;

constexpr Limit stepCount{"steps through an exported program", 10'000'000};
constexpr Limit scopeLength{"bytes in the path of a module", 1024};
constexpr std::string_view higherOrder = "torch.ops.higher_order.";
constexpr std::string_view knownHigherOrder = "cond while_loop wrap_with_set_grad_enabled wrap_with_autocast";
constexpr std::int64_t byKeyword = 2;

/// The name of the rule for a node's target: "ops.aten.add" for "torch.ops.aten.add.Tensor".
std::string ruleFor(std::string_view target) {
    if (target.starts_with("torch.ops."))
        return std::string(target.substr(0, target.rfind('.')).substr(std::size("torch")));
    // The arithmetic of sizes is Python's.
    static const std::map<std::string_view, std::string_view> renamed{
        {"_operator.mod", "remainder"}, {"_operator.truediv", "true_divide"},
        {"_operator.and_", "__and__"},  {"_operator.or_", "__or__"},
        {"_operator.pos", "clone"},     {"torch.sym_not", "__not__"},
        {"torch.sym_max", "prim.max"},  {"torch.sym_min", "prim.min"},
        {"torch.sym_int", "int"},       {"torch.sym_float", "float"},
        {"torch.sym_ite", "where"},     {"torch._sym_sqrt", "sqrt"},
        {"torch.sym_sqrt", "sqrt"},     {"math.trunc", "int"},
        {"math.floor", "floor"},        {"math.ceil", "ceil"}};
    if (const auto found = renamed.find(target); found != renamed.end())
        return "ops.aten." + std::string(found->second);
    return target.starts_with("_operator.") ? "ops.aten" + std::string(target.substr(target.find('.'))) : "?";
}

/// Whether an operator only asserts something.
bool isCheck(std::string_view target) {
    return target.starts_with("torch.ops.aten._assert_") || target.starts_with("torch.ops.aten.sym_constrain_range");
}

std::string shortTarget(std::string_view target) {
    return shortened(std::string(target.substr(target.starts_with("torch.ops.") ? std::size("torch.ops") : 0)));
}

/// PyTorch 2.3 writes "blocks.0" as the Python that finds it: "getattr(L['self'].blocks, '0')".
std::string dottedPath(std::string_view path) {
    const std::size_t root = path.find("L['");
    if (root == std::string_view::npos)
        return std::string(path.substr(0, path.find('@')));
    path.remove_prefix(std::min(path.find(']', root), path.size()));
    std::string dotted;
    while (!path.empty()) {
        const std::string_view word(path.begin(), std::ranges::find_if_not(path, isWordCharacter));
        if (!word.empty() && word != "_modules")
            dotted.append(dotted.empty() ? "" : ".").append(word);
        path.remove_prefix(std::max<std::size_t>(word.size(), 1));
    }
    return dotted;
}

/// "/encoder/layer.0", from entries such as "L__self__encoder.layer.0@1,encoder.layer.0,BertLayer".
std::string scopeOf(std::string_view stack) {
    std::string scope;
    std::string outer;
    for (const std::string_view entry : split(stack, ';')) {
        const std::string_view key = entry.substr(0, entry.find(','));
        const std::string_view rest = entry.substr(std::min(key.size() + 1, entry.size()));
        const std::string path = dottedPath(rest.substr(0, rest.rfind(',')));
        if (path.empty() || path.starts_with("_empty_nn_module_stack"))
            continue;
        const bool isInside = !outer.empty() && path.starts_with(outer) && path[outer.size()] == '.';
        const std::string_view step = std::string_view(path).substr(isInside ? outer.size() + 1 : 0);
        scope.append("/").append(!step.empty() && isDigit(step[0]) ? shortNameOf(path) : step);
        // A module that is called again is another block.
        if (const std::size_t call = key.rfind('@'); call != std::string_view::npos)
            scope.append("_").append(key.substr(call + 1));
        scopeLength.check(scope.size());
        outer = path;
    }
    return scope;
}

/// The names that a list of arguments defines; empty for each that is a constant.
void collectNames(const Json& argument, std::vector<std::string_view>& names) {
    const Json value = argument.choice();
    if (value.name() == "as_tensors") {
        for (const Json& tensor : value.items())
            names.emplace_back(tensor["name"].text());
    } else if (isOneOf(value.name(), {"as_tensor", "as_custom_obj"})) {
        names.emplace_back(value["name"].text());
    } else if (isOneOf(value.name(), {"as_sym_int", "as_sym_bool", "as_sym_float"}) && value.find("as_name")) {
        names.emplace_back(value["as_name"].text());
    } else {
        names.emplace_back();
    }
}

std::vector<std::string_view> namesOf(const Json& arguments) {
    std::vector<std::string_view> names;
    for (const Json& argument : arguments.items())
        collectNames(argument, names);
    return names;
}

/// As c10 numbers them.
Wire memoryFormatOf(const Json& format) {
    constexpr std::int64_t contiguous = 1;
    constexpr std::int64_t preserve = 4;
    return integerLiteral(format.integer() == contiguous ? 0 : format.integer() == preserve ? 1 : format.integer());
}

}  // namespace

Datum unavailable(std::string what) {
    return {Type::Global, std::move(what)};
}

Datum NodeFollower::valueOf(const Json& argument, const Frame& frame) {
    const auto named = [&](const Json& name) {
        const auto found = frame.values.find(name.text());
        if (found == frame.values.end() || found->second.type == Type::Global)
            refuse(found == frame.values.end() ? fmt::format("nothing gives '{}'", shortened(name.text()))
                                               : "it reads " + found->second.text);
        return found->second;
    };
    const std::function<Datum(std::string_view, const Json&)> of = [&](std::string_view kind,
                                                                       const Json& value) -> Datum {
        stepCount.check(++m_steps);
        if (kind == "as_none")
            return {};
        if (kind == "as_tensor")
            return named(value["name"]);
        if (kind == "as_name")
            return named(value);
        if (kind == "as_int" || kind == "as_layout")
            return integerLiteral(value.integer());
        if (kind == "as_float")
            return realLiteral(value.real());
        if (kind == "as_bool")
            return boolLiteral(value.flag());
        if (kind == "as_string")
            return {Type::Text, value.text()};
        if (kind == "as_device")
            return {Type::Device, std::string()};
        if (kind == "as_memory_format")
            return memoryFormatOf(value);
        if (kind == "as_scalar_type" && dtypeOf(value))
            return integerLiteral(scalarTypeOf(*dtypeOf(value)));
        if (isOneOf(kind, {"as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor"}))
            return of(value.choice().name(), value.choice());
        if (!kind.ends_with('s'))
            refuse(fmt::format("an argument {} is not supported",
                               kind == "as_scalar_type" ? typeNameOf(value) : shortened(std::string(kind))));
        std::vector<Datum> items;
        for (const Json& item : value.items())
            items.push_back(of(kind.substr(0, kind.size() - 1), item));
        return {Type::List, std::move(items)};
    };
    return of(argument.choice().name(), argument.choice());
}

std::vector<Datum> NodeFollower::follow(const Json& graph, const std::vector<Datum>& inputs) {
    limits::nesting.check(++m_depth);
    Frame frame;
    for (const Json& type : graph["tensor_values"].items())
        frame.types.emplace(type.name(), type);
    stepCount.check(m_steps += frame.types.size() + inputs.size() + 1);
    const std::vector<std::string_view> names = namesOf(graph["inputs"]);
    if (names.size() != inputs.size())
        refuse(fmt::format("a graph of {} is given {}", counted(names.size(), "input"), inputs.size()));
    for (std::size_t index = 0; index < names.size(); ++index)
        frame.values[names[index]] = inputs[index];
    const std::string outer = m_graph.scope;
    for (const Json& node : graph["nodes"].items()) {
        m_progress.checkCancelled();
        const std::optional<Json> stack = node["metadata"].find("nn_module_stack");
        stepCount.check(m_steps += 1 + (stack ? stack->text().size() / 256 : 0));
        m_graph.scope = stack ? scopeOf(stack->text()) : "";
        m_graph.scope = m_graph.scope.empty() ? outer : m_graph.scope;
        const std::string target = shortTarget(node["target"].text());
        atPlace(m_graph.scope.empty() ? target : target + " in " + m_graph.scope, [&] { visit(node, frame); });
    }
    m_graph.scope = outer;
    std::vector<Datum> outputs;
    for (const Json& output : graph["outputs"].items())
        outputs.push_back(valueOf(output, frame));
    --m_depth;
    return outputs;
}

void NodeFollower::visit(const Json& node, Frame& frame) {
    const std::string& target = node["target"].text();
    if (isCheck(target)) {
        addCheck(node, frame);
        return;
    }
    const std::vector<std::string_view> names = namesOf(node["outputs"]);
    Datum result;
    if (target.starts_with(higherOrder)) {
        std::vector<Json> arguments;
        for (const Json& input : node["inputs"].items())
            arguments.push_back(input["arg"]);
        result = callHigherOrder(std::string_view(target).substr(higherOrder.size()), arguments, frame);
    } else {
        const auto type = names.empty() ? frame.types.end() : frame.types.find(names[0]);
        result = callOperator(node, frame, type != frame.types.end() ? dtypeOf(type->second["dtype"]) : std::nullopt);
    }
    const std::vector<Datum> results = result.items ? result.list() : std::vector{result};
    if (results.size() < names.size())
        refuse(fmt::format("it gives {} where the file has {}", counted(results.size(), "result"), names.size()));
    for (std::size_t index = 0; index < names.size(); ++index) {
        const Datum& value = results[index];
        if (const auto type = frame.types.find(names[index]); type != frame.types.end() && value.cell)
            holdToType(value, type->second);
        frame.values[names[index]] = value.isNone() ? unavailable("a result that only training needs") : value;
    }
}

void NodeFollower::addCheck(const Json& node, const Frame& frame) {
    const std::string& target = node["target"].text();
    if (target.find("_assert_tensor_metadata") != std::string::npos)
        return;  // of types, which `holdToType` has seen to
    std::map<std::string_view, Datum> given;
    for (const Json& input : node["inputs"].items())
        given[input["name"].text()] = valueOf(input["arg"], frame);
    if (target.find("sym_constrain_range") == std::string::npos) {
        guardWithMessage(m_graph, given["self"].wire(), given["assert_msg"].text);
        return;
    }
    if (given["min"].isNone() && target.find("_for_size") != std::string::npos)
        given["min"] = integerLiteral(0);
    for (const auto& [bound, op, words] :
         {std::tuple{"min", "GreaterOrEqual", "at least"}, {"max", "LessOrEqual", "at most"}}) {
        if (const Datum& limit = given[bound]; !limit.isNone())
            guardWithMessage(m_graph, binary(m_graph, op, given["size"].wire(), limit.wire()),
                             fmt::format("a size must be {} {}", words, limit.wire().asSize().text()));
    }
}

Datum NodeFollower::callOperator(const Json& node, const Frame& frame, std::optional<DType> resultType) {
    const std::string rule = ruleFor(node["target"].text());
    if (!operators().knows(rule))
        refuse("this operator is not supported");
    // Under autocast the file has no casts, but an operator computes in the type that is stated for its result.
    const bool casts = m_autocasts && resultType && kindOf(*resultType) == Kind::Float && !rule.ends_with('_');
    Arguments arguments;
    for (const Json& input : node["inputs"].items()) {
        Datum value = valueOf(input["arg"], frame);
        if (casts && value.cell && value.wire().rank() > 0 && value.wire().isFloat() &&
            value.wire().dtype() != resultType)
            value = m_graph.cast(value.wire(), *resultType);
        if (const auto kind = input.find("kind"); kind && kind->integer() == byKeyword) {
            arguments.named.emplace_back(input["name"].text(), std::move(value));
        } else {
            arguments.positional.push_back(std::move(value));
            arguments.schemaNames.emplace_back(input["name"].text());
        }
    }
    Datum result = operators().call(rule, arguments, m_graph);
    if (!result.cell || node["target"].text().starts_with("torch.ops."))
        return result;
    Wire number = result.wire();
    number.isNumber = true;
    return number;
}

Datum NodeFollower::callHigherOrder(std::string_view name, const std::vector<Json>& arguments, const Frame& frame) {
    if (!isInWordList(name, knownHigherOrder))
        refuse("this operator is not supported");
    const auto at = [&](std::size_t index) {
        if (index >= arguments.size())
            refuse("an argument is missing");
        return arguments[index];
    };
    const auto call = [&](std::size_t function, const std::vector<Datum>& inputs) {
        return Datum(Type::List, follow(at(function)["as_graph"]["graph"], inputs));
    };
    if (name.starts_with("wrap_")) {
        const bool isAutocast = name == "wrap_with_autocast";
        const std::size_t function = isAutocast ? 4 : 1;
        std::vector<Datum> inputs;
        for (std::size_t index = function + 1; index < arguments.size(); ++index)
            inputs.push_back(valueOf(arguments[index], frame));
        const bool outer = std::exchange(m_autocasts, m_autocasts || (isAutocast && at(2)["as_bool"].flag()));
        Datum result = call(function, inputs);
        m_autocasts = outer;
        return result;
    }
    const Datum operands = valueOf(at(3), frame);
    Variables variables{{"operands", operands}};
    if (name == "cond") {
        const Wire condition = valueOf(at(0), frame).wire();
        if (condition.isKnown())
            return call(condition.number() != 0 ? 1 : 2, operands.list());
        branchOn(m_graph, condition, variables, [&](bool holds) {
            variables["result"] = call(holds ? 1 : 2, operands.list());
            return Raised();
        });
    } else {
        variables["result"] = valueOf(at(2), frame);
        const auto onState = [&](std::size_t function) {
            return call(function, joinedLists(m_graph, variables["result"], operands).list());
        };
        const auto condition = [&] {
            const Datum truth = onState(0);
            return (truth.list().size() == 1 ? truth.list()[0] : truth).wire();
        };
        loopOver(m_graph, {}, condition, variables, [&](const Wire&) { variables["result"] = onState(1); });
    }
    return variables["result"];
}

void NodeFollower::holdToType(const Datum& result, const Json& type) {
    Wire wire = result.wire();
    const std::vector<Json> stated = type["sizes"].items();
    bool fits = dtypeOf(type["dtype"]) == wire.dtype() && std::ssize(stated) == wire.rank();
    bool learnt = false;
    for (std::size_t axis = 0; fits && axis < stated.size(); ++axis) {
        SymbolicDim& size = wire.info.shape->at(axis);
        const Json given = stated[axis].choice();
        const SymbolicDim known = given.name() == "as_int"
                                      ? SymbolicDim(given.integer())
                                      : sizes.try_emplace(given["expr_str"].text(), size).first->second;
        fits = !size.number() || !known.number() || size.equals(known);
        if (size.isNameless() && !size.equals(known) && known.number().value_or(0) >= 0) {
            size = known;
            learnt = true;
        }
    }
    if (!fits)
        refuse(fmt::format("its rule gives {}, which is not the type that the file states",
                           formatType(typeOf(result.wire().info))));
    if (learnt && result.cell->view)
        result.cell->taken = std::move(wire);
    else if (learnt)
        result.cell->storage->value = std::make_shared<const Wire>(std::move(wire));
}

std::set<std::string> missingOperators(const Json& graph) {
    std::set<std::string> missing;
    for (const Json& node : graph["nodes"].items()) {
        const std::string_view target = node["target"].text();
        if (target.starts_with(higherOrder) ? !isInWordList(target.substr(higherOrder.size()), knownHigherOrder)
                                            : !isCheck(target) && !operators().knows(ruleFor(target)))
            missing.insert(shortTarget(target));
        for (const Json& input : node["inputs"].items()) {
            if (const auto function = input["arg"].find("as_graph"))
                missing.merge(missingOperators((*function)["graph"]));
        }
    }
    return missing;
}

}  // namespace ember::exported
