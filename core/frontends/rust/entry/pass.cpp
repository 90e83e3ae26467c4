#include "core/frontends/rust/entry/pass.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/frontends/rust/tensors/tensors.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

/// Neither ONNX's users nor sketches take a dot in a name.
std::string plainName(std::string name) {
    std::ranges::replace(name, '.', '_');
    return name;
}

class Inputs {
public:
    Inputs(Interpreter& interpreter, const Node& weights, Pass& pass, const std::map<std::string, Shape>& shapes,
           const Axes& axes, Answers& answers)
        : m_interpreter(interpreter), m_weights(weights), m_pass(pass), m_shapes(shapes), m_axes(axes),
          m_answers(answers) {}

    std::function<bool(std::string_view)> isParameter;

    std::optional<Value> special(const KnownType& type, const std::string& name) {
        if (type.name == "Tensor")
            return tensor(type, plainName(name));
        // Whatever runs here runs as in inference.
        if (type.name == "bool" && isInWordList(name, "train training is_train is_training")) {
            m_pass.assumed[name] = "false";
            return Value(false);
        }
        const auto isGiven = [&](const auto& shape) {
            return shape.first == plainName(name) || shape.first.starts_with(plainName(name) + "_");
        };
        if (type.name == "Option") {
            const std::string key = name + ".is_some";
            m_pass.assumed[key] = std::ranges::any_of(m_shapes, isGiven) ? "true" : "false";
            m_answers.emplace(key, m_pass.assumed[key]);
        }
        return std::nullopt;
    }

private:
    Value tensor(const KnownType& type, const std::string& wanted) {
        const std::string name = m_weights.findTensor(wanted) != nullptr ? wanted + "_input" : wanted;
        const auto given = m_shapes.find(m_shapes.contains("") ? "" : name);
        const bool hasShape = given != m_shapes.end() && !given->second.empty();
        m_pass.hasOpenRank = m_pass.hasOpenRank || (!type.argument(0).number && !hasShape);
        const auto rank = static_cast<std::size_t>(
            type.argument(0).number.value_or(hasShape ? std::ssize(given->second) : m_axes.openRank));
        limits::rank.check(rank);
        const bool isFirst = m_pass.axes.empty();
        SymbolicShape shape;
        for (std::size_t index = 0; index < rank; ++index) {
            constexpr const char* ofPictures[] = {"batch", "channels", "height", "width"};
            InputAxis axis{fmt::format("{}_{}", name, index), name, index, rank};
            // A setting of that name would stand for both.
            if (isFirst && (axis.isBatch() || rank == 4) && !isParameter(ofPictures[index]))
                axis.symbol = ofPictures[index];
            shape.push_back(m_axes.dimOf(axis.symbol));
            m_pass.axes.push_back(std::move(axis));
        }
        const std::string& kind = type.argument(1).name;
        return tensorValue(m_interpreter.tracer().input(name,
                                                        kind == "Int"    ? DType::I64
                                                        : kind == "Bool" ? DType::Bool
                                                                         : DType::F32,
                                                        shape));
    }

    Interpreter& m_interpreter;
    const Node& m_weights;
    Pass& m_pass;
    const std::map<std::string, Shape>& m_shapes;
    const Axes& m_axes;
    Answers& m_answers;
};

/// Each tensor or number in a result, under the name of its field or its position.
void addOutputs(const Value& value, const std::string& name, std::vector<std::pair<std::string, Value>>& outputs,
                Location where) {
    const auto inner = [&](const std::string& step) {
        return name.empty() && !isDigit(step.front()) ? step
                                                      : fmt::format("{}_{}", name.empty() ? "output" : name, step);
    };
    limits::tensors.check(outputs.size());
    if (value.is("Err"))
        failAt(where, "this gives an error: " + value.object()->fields.front().describe());
    if (const Values* items = value.items()) {
        if (items->size() == 2 && items->front().text() != nullptr && !items->front().text()->empty())
            return addOutputs(items->back(), *items->front().text(), outputs, where);
        for (std::size_t index = 0; index < items->size(); ++index)
            addOutputs((*items)[index], inner(std::to_string(index)), outputs, where);
    } else if (const Object* object = value.object()) {
        for (std::size_t index = 0; index < object->fields.size(); ++index) {
            const std::string& field = object->declared()[index].name;
            addOutputs(object->fields[index], object->fields.size() == 1 && field == "0" ? name : inner(field), outputs,
                       where);
        }
    } else if (value.tensor() != nullptr || value.unknown() != nullptr || value.size() != nullptr ||
               value.integer() != nullptr || value.real() != nullptr || value.flag() != nullptr) {
        outputs.emplace_back(name.empty() ? "output" : name, value.plain());
    }
}

}  // namespace

SymbolicDim Axes::dimOf(std::string symbol) const {
    while (!sizes.contains(symbol) && equals.contains(symbol))
        symbol = equals.at(symbol);
    return sizes.contains(symbol) ? SymbolicDim(sizes.at(symbol)) : SymbolicDim::symbol(symbol);
}

Pass runMethod(const Subject& subject, const Instance& instance, const Callee& method,
               const std::map<std::string, Shape>& shapes, const Axes& axes, Interpreter::Mode mode) {
    Pass pass{*instance.tracer};
    pass.tracer.isConstructing = false;
    pass.tracer.lines.clear();
    const Location where = method.function->head;
    Interpreter interpreter(subject.project, pass.tracer, subject.progress, mode);
    Answers answers = subject.settings;
    OpenValues values(interpreter, answers, where);
    Inputs inputs(interpreter, *subject.checkpoint.tree, pass, shapes, axes, answers);
    inputs.isParameter = [&](std::string_view name) {
        return instance.names.contains(std::string(name)) ||
               std::ranges::any_of(method.function->parameters,
                                   [&](const Parameter& each) { return each.pattern.name == name; });
    };
    values.special = [&](const KnownType& type, const std::string& name) { return inputs.special(type, name); };
    pass.stop = stopOf([&] {
        Values arguments = values.arguments(method, {}, 1);
        arguments.insert(arguments.begin(), instance.model);
        for (std::size_t index = 0; index < arguments.size(); ++index) {
            const Type& type = method.function->parameters[index].type;
            if (type.form == Type::Form::Reference && type.isMutable)
                arguments[index] = Reference{std::make_shared<Value>(std::move(arguments[index]))};
        }
        std::vector<std::pair<std::string, Value>> outputs;
        addOutputs(interpreter.call(method, std::move(arguments)), {}, outputs, where);
        const auto lost =
            std::ranges::find_if(outputs, [](const auto& output) { return output.second.unknown() != nullptr; });
        if (lost != outputs.end() && mode != Interpreter::Mode::Sketching)
            throw Undecided(lost->second, where);
        for (const auto& [name, value] : outputs) {
            if (value.unknown() != nullptr)
                continue;
            // The first output carries the mark for those that the sketch lacks.
            const bool isMarked = lost != outputs.end() && !pass.tracer.graph().hasOutputs();
            const Traced traced = tracedOf(interpreter, value);
            pass.tracer.output(name, isMarked ? pass.tracer.standIn(traced, lost->second.unknown()->why) : traced);
        }
        if (!pass.tracer.graph().hasOutputs())
            failAt(where, "this method gives no tensor");
    });
    if (pass.stop && !pass.stop->error.span) {
        const Error place = errorAt(where, {});
        pass.stop->error.file = place.file;
        pass.stop->error.span = place.span;
    }
    pass.names = values.names();
    return pass;
}

}  // namespace ember::rust
