#pragma once

#include "core/codegen/program.h"
#include "core/codegen/terms.h"
#include "core/formats/burn/schema/schema.h"
#include "core/graph/attributes.h"

namespace ember::codegen {

/// Why a node cannot be generated, as a lower-case clause.
[[noreturn]] void refuse(std::string reason);

/// For a tensor that is known to be empty. `subject` is as "its output".
[[noreturn]] void refuseEmpty(std::string_view subject);

/// One of Burn's modules, to be a field of the model.
struct Module {
    std::string type;  ///< "Conv2d<B>"
    std::string noun;
    Expr config;
    std::vector<std::pair<std::string, Tensor>> params;  ///< By their dotted paths inside the module.

    /// Starts its config with `TypeConfig::new(arguments)`.
    Module(std::string typeName, std::string called, Exprs arguments);
    /// Adds `.with_option(value)` if `wanted`.
    void set(std::string_view option, Expr value, bool wanted = true);
};

/// What the steps of one graph share while they become a program.
struct Lowering {
    /// A value lives in a tensor variable or, if it is a shape or a part of one, in numbers on the host.
    struct Home {
        std::optional<std::size_t> variable;
        std::optional<Sizes> sizes;
        Nodes nodes;                ///< Those that gave it without a line of their own.
        std::optional<Expr> truth;  ///< Of a comparison of sizes, which the host can make too.
    };

    const Target target;
    const Steps steps;
    folding::Evaluator evaluate;
    Progress& progress;
    std::function<void(const Step&)> addStep;
    burn::Schema schema{target.release};
    Program program;
    std::set<std::string> notes;
    std::unordered_map<std::string, Home> homes;
    std::unordered_map<std::string, std::size_t> fieldsByContent;
    /// By the depth of each scope around the step: the axes that it has read, so that it reads none twice.
    std::vector<Sizes> knownSizes{1};
    std::shared_ptr<const Scopes> scopes = std::make_shared<Scopes>();
};

/// A step as the rule of its operator sees it, and the means to write its code. Whatever a rule asks for and cannot
/// have is refused with a reason.
class Emitter : public Attributes {
public:
    Emitter(Lowering& lowering, const Step& step);

    const GraphNode& node;
    const std::vector<Body>& bodies;
    const std::int64_t opset;
    const bool isModern;  ///< The target is Burn 0.21 or later.
    const bool isNewest;  ///< It is Burn 0.22.
    Progress& progress() const { return m_lowering.progress; }
    folding::Evaluator evaluator() const { return m_lowering.evaluate; }
    /// Refuses for Burn 0.14. `what` is as "an integer MatMul".
    void requireModern(std::string_view what) const;

    /// Tells the user, once, where the code is not what one would expect. Whole sentences.
    void note(std::string text) const { m_lowering.notes.insert(std::move(text)); }

    bool given(std::size_t input) const { return input < node.inputs.size() && !node.inputs[input].empty(); }
    bool wants(std::size_t output) const { return output < node.outputs.size() && !node.outputs[output].empty(); }
    const ValueInfo& info(std::size_t input) const;
    const ValueInfo& outputInfo(std::size_t output = 0) const;
    const SymbolicShape& shape(std::size_t input) const;
    const SymbolicShape& outputShape(std::size_t output = 0) const;
    /// ONNX's, which is zero for a scalar.
    std::size_t rank(std::size_t input) const { return shape(input).size(); }
    Kind kind(std::size_t input) const;
    Kind outputKind(std::size_t output = 0) const;
    std::size_t axis(std::int64_t fallback) const { return resolveAxis(integer("axis", fallback), rank(0)); }

    /// Null for an input that is computed or left out.
    const Tensor* constant(std::size_t input) const;
    /// `what` names the input in the refusal: "weight".
    const Tensor& constant(std::size_t input, std::string_view what) const;
    /// The value of a constant of one element.
    std::optional<double> number(std::size_t input) const {
        return numberNamed(given(input) ? node.inputs[input] : "");
    }
    std::optional<double> numberNamed(const std::string& name) const;
    bool isFilledWithZeros(std::size_t input) const { return m_lowering.steps[nameOf(input)].isZero; }
    Integers constantIntegers(std::size_t input, std::string_view what) const;
    /// A list that early opsets have as an attribute and later ones as an input; empty where there is neither.
    Integers list(std::string_view attribute, std::size_t input) const;
    /// A Rust number for an input of one element that is not on the device.
    std::optional<Expr> scalar(std::size_t input) const;
    /// Null unless the input is a comparison that the host can make.
    const Expr* conditionOnHost(std::size_t input) const;
    /// Null unless the input is a shape that the host has worked out.
    const Sizes* onHost(std::size_t input) const;

    /// With leading axes of one up to `leastRank`.
    Term tensor(std::size_t input, std::size_t leastRank = 1);
    /// As `scalar`, but read back from the device if need be.
    Expr anyScalar(std::size_t input);
    /// A Rust `bool` for an input of one element, in the same way.
    Expr condition(std::size_t input);
    /// The one element of a tensor, read back from the device as an i64, an f32 or a bool.
    Expr readBack(const Term& element) const;
    /// The elements of a short integer input, read back from the device if need be.
    Sizes elements(std::size_t input);
    Size sizeOf(std::size_t input, std::size_t axis);
    Sizes sizesOf(std::size_t input);
    /// Reads the sizes of a variable that the graph does not have.
    Sizes measure(const Term& kept);

    /// Binds a variable, for a term that is used twice.
    Term keep(const Term& term, std::string hint);
    Size keep(const Size& size, std::string hint);
    /// Binds `let (a, b) = value`, or `let a = value` for one result, and gives the variables.
    Exprs bind(Expr value, std::vector<Variable> results);
    /// `self.field`, for a module whose first weight is the input `weight`.
    Expr add(Module module, std::size_t weight = 1);
    /// Calls a module that keeps the tensor's type.
    Term apply(Module module, const Term& input);
    /// A literal if it is short, and otherwise a field. `noun` is for a tensor that the graph does not name.
    Term tensorOf(const Tensor& values, std::string noun);

    void give(const Term& term, std::size_t output = 0);
    void give(Sizes sizes);
    /// Says that the host can work out the output, which has been given as a tensor.
    void giveCondition(Expr truth) { m_lowering.homes[node.outputs.at(0)].truth = std::move(truth); }
    /// Stands in for a step that was refused, so that the steps after it can still be judged.
    void givePlaceholders();

    /// Adds a statement that encloses others, and gives its results.
    Exprs enclose(Statement::Binding binding, Exprs values, std::vector<Variable> results = {});
    /// Lets the steps of a body read one of its inputs.
    void define(const std::string& name, const Term& term);
    /// The same for the number of a loop's turn.
    void defineTurn(const std::string& name, const Expr& turn);
    /// Adds the steps of a body. `finish` gets its outputs as the inputs of a step.
    void generate(const Body& body, const std::function<void(Emitter& results)>& finish);
    /// `name` is the graph's, which is kept if a person chose it.
    static Variable variableNamed(const std::string& name, const Term& term, std::string noun);
    Variable variableFor(const Term& term, std::size_t output) const;

private:
    const std::string& nameOf(std::size_t input) const;
    Term store(const Tensor& values, std::string noun, const std::string& name, const std::string& weight);
    Expr addField(Field field, const std::string& content);
    std::size_t addStatement(Expr value, std::vector<Variable> results, Statement::Binding binding);
    std::string modulePath(std::size_t weight) const;

    Lowering& m_lowering;
    std::shared_ptr<const GraphNode> m_first;
    Nodes m_nodes;
};

/// Whether a person chose the name, and not an exporter that numbers its operators.
bool isChosenName(std::string_view name, std::string_view op);
/// Nothing for a type that Burn has no tensor of.
std::optional<Kind> kindOf(const ValueInfo& info);
/// A literal of that kind; a bool is given as 0 or 1.
Expr literalOf(double value, Kind kind);

}  // namespace ember::codegen
