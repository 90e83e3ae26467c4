#pragma once

#include "core/frontends/sketch/call.h"
#include "core/frontends/sketch/config.h"
#include "core/frontends/sketch/sketch.h"
#include "core/frontends/sketch/syntax.h"

namespace ember::sketch {

/// Runs `work`, and blames `place` for whatever it refuses without a place of its own.
template <typename Work>
auto blaming(TextSpan place, Work work) {
    try {
        return work();
    } catch (const Failure& failure) {
        if (failure.error().code == ErrorCode::Cancelled || failure.error().span)
            throw;
        failAt(place, failure.error().cause, failure.error().remedy);
    }
}

/// Where an expression starts, which for an operator or a field is not where it is blamed.
TextSpan startOf(const Expression& expression);

/// One reading of a sketch against one checkpoint.
class Interpreter {
public:
    /// `view` is null unless the sketch is an architecture.
    Interpreter(const Script& script, const Model& checkpoint, const HubView* view, const Options& options,
                Progress& progress);
    Compiled run();

private:
    using Variables = std::map<std::string, Item>;

    /// Counts work and nesting while it lives.
    struct Step {
        explicit Step(Interpreter& owner);
        Step(const Step&) = delete;
        ~Step() { --depth; }
        std::size_t& depth;
    };

    // Statements, in interpreter.cpp.
    /// Gives what a `return` among them gives.
    std::optional<Item> carryOut(const std::vector<Statement>& statements);
    std::optional<Item> carryOut(const Statement& statement);
    void conclude();
    void chooseRelease(const Statement& statement);
    Config& config();
    void require(const Statement& statement);
    SymbolicDim axisOf(const Expression& axis);
    void declareInput(const Statement& statement);
    void declareOutput(const Statement& statement);
    void assign(const Statement& statement);
    std::optional<Item> loop(const Statement& statement);
    Item giveBack(const Statement& statement);
    void bind(const std::string& name, const Item& value);
    void note(const Statement& statement, const Item& value);
    void noteText(const Statement& statement, const std::string& text);

    // Expressions, in expressions.cpp.
    /// Only here may a part of the checkpoint be absent.
    Item conditionOf(const Expression& condition);
    Item logical(const Expression& expression, bool isCondition);
    Item evaluate(const Expression& expression);
    std::vector<Item> evaluateAll(const std::vector<Expression>& expressions);
    const Item* variable(const std::string& name) const;
    bool isWord(const Expression& given) const;
    Item named(const Expression& name);
    std::optional<Part> hiddenField(const Expression& name) const;
    Item ownerOf(const Expression& member);
    Item member(const Expression& expression, bool mayBeAbsent);
    Item indexed(const Expression& expression);
    Item call(const Expression& expression);
    void refuseFunction(const Expression& callee) const;
    Item callOwn(const Statement& function, TextSpan place, const std::vector<Argument>& arguments);

    // What a language model needs besides, in decoding.cpp.
    Item predict(TextSpan place, std::vector<Argument> arguments);
    void refuseLookingBack(std::string_view step, const std::vector<Argument>& arguments) const;
    void addLens();
    void checkAblations() const;

    const Script& m_script;
    int m_version;
    Part m_root;
    SketchGraph m_graph;
    Progress& m_progress;
    std::optional<Config> m_config;
    Compiled m_compiled;
    Variables m_variables;
    const Variables* m_outermost = nullptr;  ///< Inside a function: those of the sketch itself, which it may read.
    std::map<std::string, const Statement*> m_functions;
    std::map<std::string, std::pair<Wire, std::int64_t>> m_symbols;        ///< The input and axis that each names.
    std::map<std::size_t, std::pair<std::string, std::string>> m_results;  ///< The first and the latest of each line.
    std::vector<std::vector<Argument>> m_predictions;                      ///< The calls of `predict`.
    bool m_hasLogits = false;
    std::uint64_t m_steps = 0;
    std::size_t m_depth = 0;
};

}  // namespace ember::sketch
