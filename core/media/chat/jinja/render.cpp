#include "core/media/chat/jinja/render.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/media/chat/jinja/objects.h"
#include "core/media/chat/jinja/syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <limits>

namespace ember::media::jinja {
namespace {

using Form = Expression::Kind;
using Kind = Statement::Kind;

struct Frame {
    std::shared_ptr<Frame> outer;
    Variables variables;
};
using FramePtr = std::shared_ptr<Frame>;

struct Output {
    std::string text;
    Charge charge;

    void add(std::string_view more) {
        appendText(text, more);
        charge.add(more.size());
    }
};

enum class Flow { Next, Break, Continue };

Value valueOf(const Node& node) {
    if (node.isList()) {
        Values items;
        for (const Child& child : node.children)
            items.push_back(valueOf(*child.node));
        return items;
    }
    if (!node.scalar) {
        std::vector<std::pair<Value, Value>> entries;
        for (const Child& child : node.children)
            entries.emplace_back(child.name, valueOf(*child.node));
        return node.kind == NodeKind::None ? None() : Value::dictOf(std::move(entries));
    }
    const auto convert = []<typename T>(const T& scalar) -> Value {
        if constexpr (std::is_same_v<T, std::uint64_t>) {
            if (scalar > std::numeric_limits<std::int64_t>::max())
                lack("integers of more than 64 bits");
            return static_cast<std::int64_t>(scalar);
        } else if constexpr (std::is_same_v<T, Bytes>) {
            return scalar.text();
        } else {
            return scalar;
        }
    };
    return std::visit(convert, *node.scalar);
}

class Renderer {
public:
    std::optional<std::size_t> offset() const { return m_offset; }

    std::string run(const Block& root, const Children& variables) {
        const FramePtr globals = std::make_shared<Frame>();
        addGlobals(globals->variables, [this]() -> Variables& { return m_namespaces.emplace_back(); });
        for (const Child& variable : variables)
            globals->variables.set(variable.name, valueOf(*variable.node));
        Output output;
        execute(root, enter(root, globals), output);
        return std::move(output.text);
    }

private:
    /// One level of recursion.
    struct Step {
        Step(Renderer& renderer, std::size_t offset) : depth(renderer.m_depth) {
            renderer.m_offset = offset;
            spend();
            depthLimit.check(depth + 1);
            ++depth;
        }
        ~Step() { --depth; }
        Step(const Step&) = delete;
        Step& operator=(const Step&) = delete;

        std::size_t& depth;
    };

    static FramePtr enter(const Block& block, const FramePtr& outer) {
        auto frame = std::make_shared<Frame>();
        frame->outer = outer;
        for (const std::string& name : block.ownNames)
            frame->variables.set(name, undefinedAs(fmt::format("'{}' is not set yet", name)));
        return frame;
    }

    static Value lookUp(const std::string& name, const FramePtr& innermost) {
        for (const Frame* frame = innermost.get(); frame != nullptr; frame = frame->outer.get(), spend()) {
            if (const Value* value = frame->variables.find(name))
                return *value;
        }
        return undefinedAs(fmt::format("'{}' is undefined", name));
    }

    Values evaluateAll(const Expression& expression, const FramePtr& frame) {
        Values values;
        for (const Expression& operand : expression.operands)
            values.push_back(evaluate(operand, frame));
        m_offset = expression.offset;
        return values;
    }

    static void spread(const Expression& keyword, const Value& value, Arguments& arguments) {
        if (keyword.name == "*") {
            const Value items = elementsOf(value);
            for (const Value& item : items.list()->items)
                appendItem(arguments.positional, item);
        } else if (keyword.name != "**") {
            arguments.named.emplace_back(keyword.name, value);
        } else if (const Dict* dict = value.dict()) {
            for (const auto& [name, item] : dict->entries)
                arguments.named.emplace_back(str(name), item);
        } else {
            raise(fmt::format("'**' needs a dict, not {}", value.typeName()));
        }
    }

    /// A call, a filter or a test.
    Value apply(const Expression& expression, const FramePtr& frame, Arguments arguments = {}) {
        const Value first = evaluate(expression.operands[0], frame);
        Charge charge;
        for (const Expression& operand : std::span(expression.operands).subspan(1)) {
            if (operand.kind != Form::Keyword) {
                arguments.positional.push_back(evaluate(operand, frame));
                continue;
            }
            const std::size_t names = arguments.named.size();
            const std::size_t values = arguments.positional.size();
            spread(operand, evaluate(operand.operands[0], frame), arguments);
            charge.add((arguments.positional.size() - values) * sizeof(Value));
            for (const auto& argument : std::span(arguments.named).subspan(names))
                charge.add(argument.first.size() + sizeof argument);
        }
        m_offset = expression.offset;
        if (expression.kind != Form::Call)
            return expression.kind == Form::Filter ? applyFilter(expression.name, first, arguments)
                                                   : Value(applyTest(expression.name, first, arguments));
        if (first.defined().object() == nullptr)
            raise(fmt::format("{} cannot be called", first.typeName()));
        return first.object()->call(arguments);
    }

    bool compareAll(const Expression& expression, const FramePtr& frame) {
        Value left = evaluate(expression.operands[0], frame);
        for (const Expression& link : std::span(expression.operands).subspan(1)) {
            Value right = evaluate(link.operands[0], frame);
            m_offset = link.offset;
            if (!compare(link.name, left, right))
                return false;
            left = std::move(right);
        }
        return true;
    }

    /// An expression that needs all of its operands.
    static Value combine(const Expression& expression, Values values) {
        switch (expression.kind) {
        case Form::List: return values;
        case Form::Tuple: return {std::move(values), ListKind::Tuple};
        case Form::Attribute: return attributeOf(values[0], expression.name);
        case Form::Item: return itemOf(values[0], values[1]);
        case Form::Slice: return sliceOf(values[0], values[1], values[2], values[3]);
        case Form::Not: return !values[0].isTrue();
        case Form::Binary: return calculate(expression.name, values[0], values[1]);
        case Form::Unary:
            if (!values[0].defined().number())
                raise(fmt::format("'{}' needs a number, not {}", expression.name, values[0].typeName()));
            return calculate("*", values[0], std::int64_t{expression.name == "-" ? -1 : 1});
        default: break;
        }
        std::vector<std::pair<Value, Value>> entries;
        for (std::size_t index = 0; index < values.size(); index += 2)
            entries.emplace_back(std::move(values[index]), std::move(values[index + 1]));
        return Value::dictOf(std::move(entries));
    }

    Value evaluate(const Expression& expression, const FramePtr& frame) {
        const Step step(*this, expression.offset);
        const std::vector<Expression>& operands = expression.operands;
        switch (expression.kind) {
        case Form::Constant: return expression.constant;
        case Form::Name: return lookUp(expression.name, frame);
        case Form::Captured: return std::exchange(m_captured, {});
        case Form::Call:
        case Form::Filter:
        case Form::Test: return apply(expression, frame);
        case Form::Comparisons: return compareAll(expression, frame);
        case Form::Choice: return evaluate(operands[evaluate(operands[1], frame).isTrue() ? 0 : 2], frame);
        case Form::And:
        case Form::Or: {
            const Value left = evaluate(operands[0], frame);
            return left.isTrue() == (expression.kind == Form::Or) ? left : evaluate(operands[1], frame);
        }
        default: return combine(expression, evaluateAll(expression, frame));
        }
    }

    void assign(const Expression& target, const Value& value, const FramePtr& frame) {
        m_offset = target.offset;
        if (target.kind == Form::Name) {
            frame->variables.set(target.name, value);
        } else if (target.kind == Form::Attribute) {
            const Value owner = evaluate(target.operands[0], frame);
            auto* space = dynamic_cast<Namespace*>(owner.object());
            if (space == nullptr)
                raise(fmt::format("only a namespace can be given an attribute, and this is {}", owner.typeName()));
            space->attributes.set(target.name, value);
        } else {
            const Value parts = elementsOf(value);
            const Values& items = parts.list()->items;
            if (items.size() != target.operands.size())
                raise(fmt::format("{} cannot take {}", counted(target.operands.size(), "name"),
                                  counted(items.size(), "value")));
            for (std::size_t index = 0; index < items.size(); ++index)
                assign(target.operands[index], items[index], frame);
        }
    }

    Value callMacro(const Statement& macro, const FramePtr& outer, const Arguments& arguments) {
        const std::span parameters =
            std::span(macro.expressions).first(macro.expressions.size() - (macro.kind == Kind::CallWith ? 1 : 0));
        const FramePtr frame = enter(macro.blocks[0], outer);
        std::vector<std::pair<Value, Value>> rest;
        std::vector<const Value*> given(parameters.size());
        Values further;
        for (std::size_t index = 0; index < arguments.positional.size(); ++index) {
            if (index < given.size())
                given[index] = &arguments.positional[index];
            else
                further.push_back(arguments.positional[index]);
        }
        for (const auto& [name, value] : arguments.named) {
            spend(1 + parameters.size() / 4);
            const auto index =
                static_cast<std::size_t>(std::ranges::find(parameters, name, &Expression::name) - parameters.begin());
            if (index < given.size() && given[index] == nullptr)
                given[index] = &value;
            else if (name == "caller")
                frame->variables.set(name, value);
            else
                rest.emplace_back(name, value);
        }
        if ((!further.empty() && !macro.takesVarargs) || (!rest.empty() && !macro.takesKwargs))
            raise(fmt::format("the macro '{}' has no place for one of these arguments", macro.name));
        if (macro.takesVarargs)
            frame->variables.set("varargs", {std::move(further), ListKind::Tuple});
        if (macro.takesKwargs)
            frame->variables.set("kwargs", Value::dictOf(std::move(rest)));
        for (std::size_t index = 0; index < given.size(); ++index) {
            const std::string& name = parameters[index].name;
            frame->variables.set(name, given[index] != nullptr
                                           ? *given[index]
                                           : undefinedAs(fmt::format("the argument '{}' was not given", name)));
        }
        for (std::size_t index = 0; index < given.size(); ++index) {
            if (given[index] == nullptr && !parameters[index].operands.empty())
                frame->variables.set(parameters[index].name, evaluate(parameters[index].operands[0], frame));
        }
        Output output;
        execute(macro.blocks[0], frame, output);
        return std::move(output.text);
    }

    Value macroOf(const Statement& statement, const FramePtr& frame) {
        // The render keeps the frame, since the frame and the macro would otherwise keep each other.
        m_closureCharge.add(2 * sizeof frame);
        const FramePtr& kept = m_closures.emplace_back(frame);
        return functionOf(
            [this, &statement, &kept](const Arguments& arguments) { return callMacro(statement, kept, arguments); });
    }

    Flow executeLoop(const Statement& statement, const FramePtr& frame, Output& output) {
        const Expression& target = statement.expressions[0];
        std::function<bool(const Value&)> accepts;
        if (statement.expressions.size() > 2) {
            accepts = [&](const Value& item) {
                const FramePtr trial = enter({}, frame);
                assign(target, item, trial);
                return evaluate(statement.expressions[2], trial).isTrue();
            };
        }
        const Value source = evaluate(statement.expressions[1], frame);
        m_offset = statement.offset;
        const auto loop = std::make_shared<Loop>(source, accepts);
        // Jinja takes the `else` unless some turn has come to the end of the body.
        bool hasFinishedTurn = false;
        Flow flow = Flow::Next;
        for (std::optional<Value> item; flow != Flow::Break && (item = loop->next());) {
            const FramePtr inner = enter(statement.blocks[0], frame);
            assign(target, *item, inner);
            inner->variables.set("loop", std::shared_ptr<Object>(loop));
            flow = execute(statement.blocks[0], inner, output);
            hasFinishedTurn |= flow == Flow::Next;
        }
        loop->finish();
        if (hasFinishedTurn || statement.blocks.size() == 1)
            return Flow::Next;
        return execute(statement.blocks[1], enter(statement.blocks[1], frame), output);
    }

    /// A `set` or a `filter`.
    Flow executeCapture(const Statement& statement, const FramePtr& frame, Output& output) {
        if (!statement.blocks.empty()) {
            Output captured;
            if (const Flow flow = execute(statement.blocks[0], enter(statement.blocks[0], frame), captured);
                flow != Flow::Next)
                return flow;
            m_captured = std::move(captured.text);
        }
        const Value value = evaluate(statement.expressions.back(), frame);
        if (statement.kind == Kind::Set)
            assign(statement.expressions[0], value, frame);
        else
            output.add(str(value));
        return Flow::Next;
    }

    Flow execute(const Statement& statement, const FramePtr& frame, Output& output) {
        const Step step(*this, statement.offset);
        const std::vector<Expression>& expressions = statement.expressions;
        switch (statement.kind) {
        case Kind::Print:
        case Kind::Set:
        case Kind::Filter: return executeCapture(statement, frame, output);
        case Kind::If:
            for (std::size_t index = 0; index < statement.blocks.size(); ++index) {
                if (index == expressions.size() || evaluate(expressions[index], frame).isTrue())
                    return execute(statement.blocks[index], frame, output);
            }
            break;
        case Kind::For: return executeLoop(statement, frame, output);
        case Kind::With: {
            const FramePtr inner = enter(statement.blocks[0], frame);
            for (std::size_t index = 0; index < expressions.size(); index += 2)
                assign(expressions[index], evaluate(expressions[index + 1], frame), inner);
            return execute(statement.blocks[0], inner, output);
        }
        case Kind::Macro: frame->variables.set(statement.name, macroOf(statement, frame)); break;
        case Kind::CallWith:
            output.add(str(apply(expressions.back(), frame, {.named = {{"caller", macroOf(statement, frame)}}})));
            break;
        case Kind::Break: return Flow::Break;
        case Kind::Continue: return Flow::Continue;
        }
        return Flow::Next;
    }

    Flow execute(const Block& block, const FramePtr& frame, Output& output) {
        for (const Statement& statement : block.statements) {
            if (const Flow flow = execute(statement, frame, output); flow != Flow::Next)
                return flow;
        }
        return Flow::Next;
    }

    std::deque<Variables> m_namespaces;
    std::deque<FramePtr> m_closures;
    Charge m_closureCharge;
    Value m_captured;
    std::optional<std::size_t> m_offset;  ///< Of what is being done, for a failure.
    std::size_t m_depth = 0;
};

/// Every line ends in LF, but for the last. Fails for what is no text.
std::string withPlainLines(std::string_view source) {
    templateBytes.check(source.size());
    if (!isValidUtf8(source) || source.find('\0') != std::string_view::npos)
        fail(ErrorCode::Corrupt, "the chat template is not text in UTF-8", "Save it as UTF-8.");
    std::string text;
    for (std::size_t index = 0; index < source.size(); ++index) {
        if (!source.substr(index).starts_with("\r\n"))
            text += source[index] == '\r' ? '\n' : source[index];
    }
    if (text.ends_with('\n'))
        text.pop_back();
    return text;
}

}  // namespace

void checkSyntax(std::string_view source, const Progress& progress) {
    const std::string text = withPlainLines(source);
    const Budget budget(progress);
    parse(text);
}

std::string render(std::string_view source, const Children& variables, const Progress& progress) {
    const std::string text = withPlainLines(source);
    const Budget budget(progress);
    Block root = parse(text);
    findOwnNames(root);
    Renderer renderer;
    Result<std::string> result = attempt([&] { return renderer.run(root, variables); });
    if (const std::optional<std::size_t> offset = renderer.offset(); !result && offset)
        result.error().place = lineAndColumn(text, *offset);
    return orThrow(std::move(result));
}

}  // namespace ember::media::jinja
