#include "core/formats/tflite/rules.h"

namespace ember::tflite {
namespace {

ValueNames storedInputs(Lowering& step, std::size_t first = 0) {
    ValueNames inputs;
    for (std::size_t position = first; position < step.op().inputs.size(); ++position)
        inputs.push_back(step.stored(position));
    return inputs;
}

GraphNode callOf(const Lowering& step, unsigned field, ValueNames inputs, ValueNames outputs = {}) {
    return {.op = step.subgraph(step.options().integer(field)).name,
            .domain = std::string(subgraphDomain),
            .inputs = std::move(inputs),
            .outputs = std::move(outputs)};
}

ValueNames newNames(Lowering& step, std::string_view kind, std::size_t count) {
    return transformed(ValueNames(count), [&](const std::string&) { return step.newName(kind); });
}

std::vector<Value> valuesNamed(const ValueNames& names) {
    return transformed(names, [](const std::string& name) { return Value{name}; });
}

void branch(Lowering& step) {
    GraphNode node{.op = "If", .inputs = {step.stored(0)}};
    for (const unsigned field : {0, 1}) {
        const std::string label = field == 0 ? "then_branch" : "else_branch";
        const ValueNames results = newNames(step, label, step.op().outputs.size());
        Graph body{.name = label, .nodes = {callOf(step, field, storedInputs(step, 1), results)}};
        body.outputs = valuesNamed(results);
        node.attributes.push_back({label, std::make_shared<const Graph>(std::move(body))});
    }
    step.giveAllBy(std::move(node));
}

void loop(Lowering& step) {
    ValueNames inputs = storedInputs(step);
    ValueNames before = newNames(step, "before", inputs.size());
    ValueNames after = newNames(step, "after", inputs.size());
    const std::string goesOn = step.newName("goes_on");
    Graph body{.name = "body", .nodes = {callOf(step, 1, before, after), callOf(step, 0, after, {goesOn})}};
    before.insert(before.begin(), {step.newName("turn"), step.newName("went_on")});
    after.insert(after.begin(), goesOn);
    body.inputs = valuesNamed(before);
    for (std::size_t position = 0; position < inputs.size(); ++position)
        body.inputs[position + 2].type = {ValueType::Form::Tensor, step.input(position).element};
    body.inputs[0].type = {ValueType::Form::Tensor, ElementType::I64, std::vector<Dimension>()};
    body.inputs[1].type = {ValueType::Form::Tensor, ElementType::Bool, std::vector<Dimension>()};
    body.outputs = valuesNamed(after);
    const std::string starts = step.applyForMany(callOf(step, 0, inputs), 1).front();
    inputs.insert(inputs.begin(), {"", starts});
    step.giveAllBy(
        {.op = "Loop", .inputs = inputs, .attributes = {{"body", std::make_shared<const Graph>(std::move(body))}}});
}

}  // namespace

void addCalls(Rules& rules) {
    rules["IF"] = branch;
    rules["WHILE"] = loop;
    rules["STABLEHLO_COMPOSITE"] = [](Lowering& step) { step.giveAllBy(callOf(step, 1, storedInputs(step))); };
}

}  // namespace ember::tflite
