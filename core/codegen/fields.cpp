#include "core/base/transformed.h"
#include "core/codegen/emitter.h"
#include "core/formats/burn/schema/conform.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

// The part of the Emitter that makes fields of layers and constants.

namespace ember::codegen {
namespace {

constexpr std::uint64_t longestLiteral = 8;
/// A constant up to this size is stored by each module that reads it, which keeps those modules apart.
constexpr std::uint64_t mostCopiedElements = 1 << 16;

}  // namespace

Module::Module(std::string typeName, std::string called, Exprs arguments)
    : type(std::move(typeName)), noun(std::move(called)),
      config(call(type.substr(0, type.find('<')) + "Config::new", std::move(arguments))) {}

void Module::set(std::string_view option, Expr value, bool wanted) {
    if (wanted)
        config = config.method(fmt::format("with_{}", option), {std::move(value)});
}

std::string Emitter::modulePath(std::size_t weight) const {
    const std::string scope = m_lowering.scopes->empty() ? std::string() : m_lowering.scopes->back();
    for (std::size_t input = weight; input < node.inputs.size(); ++input) {
        const std::string& name = m_lowering.steps[node.inputs[input]].weight;
        // The weights of a recurrent module of Burn lie two levels down in it.
        const std::size_t dot = name.rfind('.', name.find("_gate.input_transform."));
        if (dot != std::string::npos && dot > scope.size() && name.starts_with(scope) && isChosenName(name, "onnx"))
            return name.substr(0, dot);
    }
    return scope.empty() && isChosenName(m_first->name, m_first->op.substr(0, 4)) ? m_first->name : scope;
}

Expr Emitter::addField(Field field, const std::string& content) {
    std::vector<Field>& fields = m_lowering.program.fields;
    const std::size_t id =
        content.empty() ? fields.size() : m_lowering.fieldsByContent.emplace(content, fields.size()).first->second;
    if (id == fields.size())
        fields.push_back(std::move(field));
    addNodes(fields[id].nodes, m_nodes);
    return {.form = Expr::Form::Field, .id = id};
}

Expr Emitter::add(Module module, std::size_t weight) {
    Field field{modulePath(weight), module.noun, module.type};
    field.init = module.config.method("init", module.params.empty() ? Exprs() : Exprs{atom("device")});
    if (module.params.empty())
        return addField(std::move(field), {});

    Children leaves;
    for (auto& [path, tensor] : module.params) {
        if (tensor.kind() != Kind::Float || !tensor.hasValues() || tensor.elementCount() == 0)
            refuse(fmt::format("Burn's layer needs floats as its {}, and the graph has {}", path,
                               formatType(typeOf(tensor))));
        leaves.push_back({path, paramNode(std::move(tensor))});
    }
    field.record = treeFromDottedNames(std::move(leaves));
    if (!isModern)  // its records have a place for every field
        field.record =
            burn::conform(field.record, m_lowering.schema.burnType(module.type.substr(0, module.type.find('<'))));
    // A layer that is called twice stays one layer.
    std::string content =
        fmt::format("{} {} {} {}", field.type, field.noun, flatText(field.init), integer("transB", 0));
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
        if (constant(input) != nullptr)
            content += fmt::format(" {} {}", input, stringLiteral(node.inputs[input]).text);
    }
    return addField(std::move(field), content);
}

Term Emitter::apply(Module module, const Term& input) {
    return {add(std::move(module)).method("forward", {input.expr}), input.kind, input.rank};
}

Term Emitter::tensorOf(const Tensor& values, std::string noun) {
    return store(values, std::move(noun), {}, {});
}

Term Emitter::store(const Tensor& values, std::string noun, const std::string& name, const std::string& weight) {
    if (!values.hasValues())
        refuse(fmt::format("the values of '{}' are not available", name));
    const Kind kind = values.kind();
    const Shape shape = values.rank() == 0 ? Shape{1} : values.shape();
    const std::uint64_t count = values.elementCount();
    if (count == 1 || (kind == Kind::Int && values.rank() == 1 && count <= longestLiteral)) {
        Exprs elements = transformed(valuesOf(values), [&](const double value) { return literalOf(value, kind); });
        const bool isFloat = kind == Kind::Float;
        return created(isFloat ? "from_floats" : "from_ints", {array(std::move(elements))}, isFloat ? kind : Kind::Int,
                       1)
            .as(kind)
            .raisedTo(shape.size());
    }

    const std::string scope = m_lowering.scopes->empty() ? std::string() : m_lowering.scopes->back();
    Field field{isChosenName(weight, "onnx") ? weight
                : scope.empty()              ? scope
                                             : childPath(scope, noun),
                std::move(noun), fmt::format("Param<{}>", tensorType(kind, shape.size()))};
    Exprs axes = transformed(shape, [&](const std::uint64_t length) { return setting("size", length); });
    const Exprs arguments{array(std::move(axes)), atom("device")};
    field.init =
        kind == Kind::Float && !weight.empty()
            ? atom("Initializer::Zeros").method("init", arguments)
            : call("Param::initialized",
                   {call("ParamId::new"), call(kind == Kind::Bool ? "Tensor::empty" : "Tensor::zeros", arguments)});
    field.record = paramNode(reshaped(values, shape));
    const bool isShared = count > mostCopiedElements || (kind == Kind::Float && !weight.empty());
    const std::string content = name.empty() ? name : stringLiteral(name).text + (isShared ? "" : scope);
    return {addField(std::move(field), content).method("val"), kind, shape.size()};
}

}  // namespace ember::codegen
