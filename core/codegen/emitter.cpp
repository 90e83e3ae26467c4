#include "core/codegen/emitter.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/codegen/rust/names.h"
#include "core/graph/scopes.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace ember::codegen {
namespace {

using Binding = Statement::Binding;
using Holds = Variable::Holds;

constexpr std::size_t mostKnownSizes = 32;

std::string nounFor(const std::string& op, Kind kind) {
    static const std::map<std::string_view, std::string_view> nouns{{"Add", "sum"},
                                                                    {"Sub", "difference"},
                                                                    {"Mul", "product"},
                                                                    {"MatMul", "product"},
                                                                    {"Div", "quotient"},
                                                                    {"Pow", "power"},
                                                                    {"Sqrt", "root"},
                                                                    {"Concat", "joined"},
                                                                    {"If", "chosen"},
                                                                    {"Loop", "stacked"},
                                                                    {"Scan", "stacked"},
                                                                    {"Slice", "part"},
                                                                    {"Split", "part"},
                                                                    {"Gather", "picked"},
                                                                    {"Where", "chosen"},
                                                                    {"Reshape", "reshaped"},
                                                                    {"Flatten", "flat"},
                                                                    {"Squeeze", "squeezed"},
                                                                    {"Unsqueeze", "unsqueezed"},
                                                                    {"Expand", "expanded"},
                                                                    {"Pad", "padded"},
                                                                    {"Transpose", "transposed"},
                                                                    {"Cast", "converted"},
                                                                    {"Relu", "activated"},
                                                                    {"Gelu", "activated"},
                                                                    {"Sigmoid", "gate"},
                                                                    {"Softmax", "weights"},
                                                                    {"ReduceMean", "mean"},
                                                                    {"ReduceSum", "sum"},
                                                                    {"ConstantOfShape", "filled"}};
    const auto found = nouns.find(op);
    return kind == Kind::Bool ? "mask" : found != nouns.end() ? std::string(found->second) : snakeCase(op);
}

std::string axisNoun(const SymbolicDim& dim, std::size_t axis, std::size_t rank) {
    if (!dim.isNameless() && dim.equals(SymbolicDim::symbol(dim.text())))
        return dim.text();
    constexpr std::string_view ofPictures[] = {"batch", "channels", "height", "width"};
    return rank == 4 ? std::string(ofPictures[axis]) : rank == 1 ? "length" : fmt::format("dim{}", axis);
}

/// Whether the step may give an integer that its type cannot hold, so that the graph wraps it around.
bool mayOverflow(const Emitter& step, DType dtype) {
    constexpr std::string_view growing[] = {
        "Abs", "Add",      "BitwiseNot", "Einsum",    "CumSum",          "MatMul", "Mul", "Neg",
        "Pow", "ReduceL1", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Sub",    "Sum"};
    if (step.node.op.starts_with("Scatter"))
        return isOneOf(step.text("reduction"), {"add", "mul"});
    if (step.node.op == "BitShift")
        return step.text("direction") == "LEFT";
    if (!step.node.op.starts_with("Cast"))
        return std::ranges::count(growing, step.node.op) > 0;
    const DType from = dtypeOf(step.info(0).element).value_or(dtype);
    const bool fits =
        from == dtype || (sizeOf(from) < sizeOf(dtype) && (isSignedInteger(dtype) || !isSignedInteger(from)));
    return kindOf(from) == Kind::Int && !fits;
}

/// Burn has one type of integers, of 32 or 64 bits.
Term withinItsType(const Emitter& step, const Term& term, std::size_t output) {
    const DType dtype = *dtypeOf(step.outputInfo(output).element);
    if (term.kind != Kind::Int || dtype == DType::I32 || dtype == DType::I64 || !mayOverflow(step, dtype))
        return term;
    if (sizeOf(dtype) > 2)
        refuse(fmt::format("Burn's integers do not wrap around as {} does", nameOf(dtype)));
    const std::int64_t span = std::int64_t{1} << (8 * sizeOf(dtype));
    if (!isSignedInteger(dtype))
        return term.with("%", integer(span));
    return term.with("+", integer(span / 2)).with("%", integer(span)).with("-", integer(span / 2));
}

}  // namespace

void refuse(std::string reason) {
    fail(ErrorCode::Unsupported, std::move(reason));
}

void refuseEmpty(std::string_view subject) {
    refuse(fmt::format("{} has no elements, and Burn does not compute with such tensors", subject));
}

bool isChosenName(std::string_view name, std::string_view op) {
    const std::string words = snakeCase(name);
    const auto startsWith = [&](std::string_view start) { return words.starts_with(start); };
    return !words.empty() && words.front() > '9' && name.find_first_of("/:") == std::string_view::npos &&
           !toLowerAscii(name).starts_with(toLowerAscii(op)) && !startsWith(snakeCase(op)) && !startsWith("node_") &&
           !startsWith("val_") && !name.starts_with("CONSTANTS.") && words.find("output_0") == std::string::npos;
}

std::optional<Kind> kindOf(const ValueInfo& info) {
    const std::optional<DType> dtype = dtypeOf(info.element);
    return info.form == ValueType::Form::Tensor && dtype ? std::optional(kindOf(*dtype)) : std::nullopt;
}

Expr literalOf(double value, Kind kind) {
    constexpr double limit = 0x1p63;
    return kind == Kind::Float
               ? real(value)
               : integer(value >= limit ? INT64_MAX : static_cast<std::int64_t>(std::max(value, -limit)));
}

Emitter::Emitter(Lowering& lowering, const Step& step)
    : Attributes(step.node), node(step.node), bodies(step.bodies), opset(step.opset),
      isModern(lowering.target.isModern()), isNewest(!lowering.target.hasBackendParameter()), m_lowering(lowering),
      m_first(step.first), m_nodes(step.nodes) {
    if (Scopes scopes = scopesOf(*m_first); scopes != *lowering.scopes) {
        const auto shared = std::ranges::mismatch(scopes, *lowering.scopes).in1 - scopes.begin();
        lowering.knownSizes.resize(shared + 1);
        lowering.knownSizes.resize(scopes.size() + 1);
        lowering.scopes = std::make_shared<Scopes>(std::move(scopes));
    }
    for (const std::string& input : node.inputs) {
        addNodes(m_nodes, lowering.steps[input].nodes);
        if (const auto home = lowering.homes.find(input); home != lowering.homes.end())
            addNodes(m_nodes, home->second.nodes);
    }
}

void Emitter::requireModern(std::string_view what) const {
    if (!isModern)
        refuse(fmt::format("{} needs Burn 0.21 or later", what));
}

const std::string& Emitter::nameOf(std::size_t input) const {
    if (!given(input))
        refuse(fmt::format("its input {} is missing", input + 1));
    return node.inputs[input];
}

const ValueInfo& Emitter::info(std::size_t input) const {
    return m_lowering.steps[nameOf(input)].info;
}

const ValueInfo& Emitter::outputInfo(std::size_t output) const {
    return m_lowering.steps[node.outputs.at(output)].info;
}

const SymbolicShape& Emitter::shape(std::size_t input) const {
    if (!info(input).shape)
        refuse(fmt::format("the rank of '{}' is not known, and Burn needs it as part of the type", nameOf(input)));
    return *info(input).shape;
}

const SymbolicShape& Emitter::outputShape(std::size_t output) const {
    if (!outputInfo(output).shape)
        refuse("the rank of its output is not known, and Burn needs it as part of the type");
    return *outputInfo(output).shape;
}

Kind Emitter::kind(std::size_t input) const {
    const std::optional<Kind> kind = kindOf(info(input));
    if (!kind)
        refuse(fmt::format("Burn has no tensor like '{}' ({})", nameOf(input), formatType(typeOf(info(input)))));
    return *kind;
}

Kind Emitter::outputKind(std::size_t output) const {
    const std::optional<Kind> kind = kindOf(outputInfo(output));
    if (!kind)
        refuse(fmt::format("Burn has no tensor like its output ({})", formatType(typeOf(outputInfo(output)))));
    return *kind;
}

const Tensor* Emitter::constant(std::size_t input) const {
    const std::optional<Tensor>& tensor = m_lowering.steps[given(input) ? node.inputs[input] : ""].constant;
    return tensor ? &*tensor : nullptr;
}

const Tensor& Emitter::constant(std::size_t input, std::string_view what) const {
    if (constant(input) == nullptr)
        refuse(fmt::format("its {} must be constant, but '{}' is computed", what, nameOf(input)));
    return *constant(input);
}

std::optional<double> Emitter::numberNamed(const std::string& name) const {
    const std::optional<Tensor>& tensor = m_lowering.steps[name].constant;
    return tensor && tensor->elementCount() == 1 ? std::optional(valuesOf(*tensor)[0]) : std::nullopt;
}

Integers Emitter::constantIntegers(std::size_t input, std::string_view what) const {
    const Tensor wide = cast(constant(input, what), DType::I64);
    Integers integers(wide.elementCount());
    Scratch scratch;
    if (!integers.empty())
        std::memcpy(integers.data(), wide.read(0, integers.size(), scratch).data(), wide.byteSize());
    wide.verifyUnchanged();
    return integers;
}

Integers Emitter::list(std::string_view attribute, std::size_t input) const {
    return given(input) ? constantIntegers(input, attribute) : integers(attribute);
}

const Sizes* Emitter::onHost(std::size_t input) const {
    const auto home = m_lowering.homes.find(nameOf(input));
    return home != m_lowering.homes.end() && home->second.sizes ? &*home->second.sizes : nullptr;
}

std::optional<Expr> Emitter::scalar(std::size_t input) const {
    if (const std::optional<double> value = number(input))
        return kind(input) == Kind::Float ? codegen::real(*value) : codegen::integer(constantIntegers(input, {})[0]);
    const Sizes* sizes = onHost(input);
    return sizes != nullptr && sizes->size() == 1 ? std::optional(sizes->front().asI64()) : std::nullopt;
}

Term Emitter::tensor(std::size_t input, std::size_t leastRank) {
    const std::string& name = nameOf(input);
    Term term{{}, kind(input), std::max<std::size_t>(rank(input), 1)};
    if (std::ranges::any_of(shape(input), [](const SymbolicDim& axis) { return axis.is(0); }))
        refuseEmpty('\'' + name + '\'');
    if (const Tensor* values = constant(input)) {
        term = store(*values, "constant", name, m_lowering.steps[name].weight);
    } else if (const Sizes* sizes = onHost(input)) {
        Exprs elements = transformed(*sizes, [&](const Size& size) { return size.asI64(); });
        term = created("from_ints", {array(std::move(elements))}, Kind::Int, 1);
    } else {
        term.expr = variable(m_lowering.homes.at(name).variable.value());
    }
    return term.raisedTo(leastRank);
}

Expr Emitter::readBack(const Term& element) const {
    if (element.kind == Kind::Bool && !isNewest)
        return binary(readBack(element.as(Kind::Int)), "!=", codegen::integer(0));
    const std::string type = element.kind == Kind::Int     ? "::<i64>"
                             : element.kind == Kind::Float ? "::<f32>"
                                                           : "::<bool>";
    return isNewest ? element.expr.method("into_scalar" + type)
                    : element.expr.method("into_scalar").method("elem" + type);
}

Expr Emitter::anyScalar(std::size_t input) {
    const std::optional<Expr> known = scalar(input);
    return known ? *known : readBack(tensor(input));
}

const Expr* Emitter::conditionOnHost(std::size_t input) const {
    const auto home = m_lowering.homes.find(nameOf(input));
    return home != m_lowering.homes.end() && home->second.truth ? &*home->second.truth : nullptr;
}

Expr Emitter::condition(std::size_t input) {
    if (const std::optional<double> value = number(input))
        return atom(*value != 0 ? "true" : "false");
    const Expr* known = conditionOnHost(input);
    return known != nullptr ? *known : readBack(tensor(input).as(Kind::Bool));
}

Sizes Emitter::elements(std::size_t input) {
    if (const Sizes* sizes = onHost(input))
        return *sizes;
    const SymbolicDim count = productOf(shape(input));
    if (!count.number() || *count.number() > std::int64_t{ValueInfo::mostElements})
        refuse(fmt::format("the length of '{}' must be short and known, and is {}", nameOf(input), count.text()));
    if (constant(input) != nullptr) {
        const Integers integers = constantIntegers(input, {});
        return {integers.begin(), integers.end()};
    }
    Sizes sizes;
    for (std::int64_t position = 0; position < *count.number(); ++position) {
        Term element = tensor(input);
        if (!count.is(1))
            element = element.narrowed(0, index(position), index(1));
        const std::string hint = isChosenName(nameOf(input), "input") ? nameOf(input) : "size";
        sizes.push_back(keep(Size({}, readBack(element.as(Kind::Int)), true), hint));
    }
    return sizes;
}

Size Emitter::sizeOf(std::size_t input, std::size_t axis) {
    const SymbolicShape& dims = shape(input);
    if (dims.at(axis).number())
        return *dims[axis].number();
    Sizes& known = m_lowering.knownSizes.back();
    const auto isWanted = [&](const Size& size) { return size.dim.equals(dims[axis]); };
    if (const auto found = std::ranges::find_if(known, isWanted); found != known.end())
        return *found;
    if (known.size() > mostKnownSizes)
        known.clear();
    std::vector<Variable> axes;
    axes.reserve(dims.size());
    for (std::size_t each = 0; each < dims.size(); ++each)
        axes.push_back({.holds = Holds::Size, .hint = axisNoun(dims[each], each, dims.size())});
    const std::size_t first = addStatement(tensor(input).borrowed().method("dims"), std::move(axes), Binding::Array);
    for (std::size_t each = 0; each < dims.size(); ++each)
        known.emplace_back(dims[each], variable(first + each));
    return {dims[axis], variable(first + axis)};
}

Sizes Emitter::sizesOf(std::size_t input) {
    Sizes sizes;
    for (std::size_t axis = 0; axis < rank(input); ++axis)
        sizes.push_back(sizeOf(input, axis));
    return sizes;
}

Sizes Emitter::measure(const Term& kept) {
    std::vector<Variable> axes;
    axes.reserve(kept.rank);
    for (std::size_t axis = 0; axis < kept.rank; ++axis)
        axes.push_back({.holds = Holds::Size, .hint = axisNoun({}, axis, kept.rank)});
    const std::size_t first = addStatement(kept.borrowed().method("dims"), std::move(axes), Binding::Array);
    Sizes sizes;
    for (std::size_t axis = 0; axis < kept.rank; ++axis)
        sizes.emplace_back(SymbolicDim(), variable(first + axis));
    return sizes;
}

std::size_t Emitter::addStatement(Expr value, std::vector<Variable> results, Binding binding) {
    Program& program = m_lowering.program;
    const std::size_t first = program.variables.size();
    Statement statement{{}, std::move(value), binding, m_nodes, m_lowering.scopes};
    for (Variable& result : results) {
        statement.results.push_back(program.variables.size());
        program.variables.push_back(std::move(result));
    }
    program.statements.push_back(std::move(statement));
    return first;
}

Exprs Emitter::bind(Expr value, std::vector<Variable> results) {
    const Binding binding = results.size() == 1 ? Binding::One : Binding::Tuple;
    addStatement(std::move(value), std::move(results), binding);
    return transformed(m_lowering.program.statements.back().results, variable);
}

Exprs Emitter::enclose(Binding binding, Exprs values, std::vector<Variable> results) {
    addStatement(tuple(std::move(values)), std::move(results), binding);
    return transformed(m_lowering.program.statements.back().results, variable);
}

void Emitter::define(const std::string& name, const Term& term) {
    const std::string hint = variableNamed(name, term, "item").hint;
    m_lowering.homes[name] = {.variable = keep(term, hint).expr.id};
}

void Emitter::defineTurn(const std::string& name, const Expr& turn) {
    m_lowering.homes[name] = {.sizes = Sizes{{m_lowering.steps[name].info.integers.value().at(0), turn}}};
}

void Emitter::generate(const Body& body, const std::function<void(Emitter&)>& finish) {
    // The sizes that a body reads are out of sight after it.
    const std::vector<Sizes> knownSizes = m_lowering.knownSizes;
    for (const Step& step : body.steps) {
        progress().checkCancelled();
        m_lowering.addStep(step);
    }
    const Step last{{.op = "Identity", .inputs = body.outputs}, m_nodes, opset, m_first};
    Emitter results(m_lowering, last);
    finish(results);
    m_lowering.knownSizes = knownSizes;
}

Term Emitter::keep(const Term& term, std::string hint) {
    if (term.expr.readsVariable())
        return term;
    return {bind(term.expr, {{Holds::Tensor, term.kind, term.rank, std::move(hint)}})[0], term.kind, term.rank};
}

Size Emitter::keep(const Size& size, std::string hint) {
    if (size.number() || size.expr.readsVariable())
        return size;
    const Variable result{.holds = size.isSigned ? Holds::Integer : Holds::Size, .hint = std::move(hint)};
    return {size.dim, bind(size.expr, {result})[0], size.isSigned};
}

Variable Emitter::variableNamed(const std::string& name, const Term& term, std::string noun) {
    const bool isChosen = isChosenName(name, "input") && name.back() > '9';
    if (isChosen)
        noun = name;
    return {Holds::Tensor, term.kind, term.rank, std::move(noun)};
}

Variable Emitter::variableFor(const Term& term, std::size_t output) const {
    const std::string& name = node.outputs[output];
    const bool isChosen = isChosenName(name, m_first->op) && isChosenName(name, node.op) && name.back() > '9';
    return {Holds::Tensor, term.kind, term.rank, isChosen ? name : nounFor(node.op, term.kind)};
}

void Emitter::give(const Term& term, std::size_t output) {
    if (!wants(output))
        return;
    if (term.kind != outputKind(output) || term.rank != std::max<std::size_t>(outputShape(output).size(), 1))
        refuse(fmt::format("Burn would give a {} where the graph has {}", tensorType(term.kind, term.rank),
                           formatType(typeOf(outputInfo(output)))));
    Lowering::Home& home = m_lowering.homes[node.outputs[output]];
    const Expr value = withinItsType(*this, term, output).expr;
    if (value.readsVariable())
        home = {.variable = value.id, .nodes = m_nodes};
    else
        home = {.variable = addStatement(value, {variableFor(term, output)}, Binding::One)};
}

void Emitter::give(Sizes sizes) {
    for (Size& size : sizes)
        size = keep(size, "size");
    m_lowering.homes[node.outputs.at(0)] = {.sizes = std::move(sizes), .nodes = m_nodes};
}

void Emitter::givePlaceholders() {
    Exprs arguments{
        stringLiteral(identifier(node.op, "operator") == snakeCase(node.op) ? camelCase(node.op) : "unsupported")};
    for (const std::string& input : node.inputs) {
        if (const auto home = m_lowering.homes.find(input); home != m_lowering.homes.end() && home->second.variable)
            arguments.push_back({.form = Expr::Form::Borrowed, .id = *home->second.variable});
    }
    for (std::size_t output = 0; output < node.outputs.size(); ++output) {
        if (!wants(output))
            continue;
        const ValueInfo& known = outputInfo(output);
        const Term term{
            {}, kindOf(known).value_or(Kind::Float), std::max<std::size_t>(known.shape ? known.shape->size() : 1, 1)};
        m_lowering.homes[node.outputs[output]] = {
            .variable = addStatement(call("todo!", arguments), {variableFor(term, output)}, Binding::One)};
    }
}

}  // namespace ember::codegen
