#include "core/frontends/torchscript/interpreter.h"

#include "core/base/error_place.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/frontends/torchscript/control_flow.h"
#include "core/frontends/torchscript/cursor.h"
#include "core/frontends/torchscript/operators.h"
#include "core/frontends/torchscript/sequences.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace ember::torchscript {
namespace {

using Type = Datum::Type;
using pickle::Object;

constexpr Limit stepCount{"steps through TorchScript code", 10'000'000};
constexpr Limit scopeLength{"bytes in the path of a TorchScript call", 1024};
/// A loop whose turns are known is written out, up to so many.
constexpr std::int64_t mostUnrolledTurns = 256;

Wire numberFrom(std::string_view text, bool isNegative) {
    const std::string digits = (isNegative ? "-" : "") + std::string(text);
    if (const auto integer = parseNumber<std::int64_t>(digits))
        return integerLiteral(*integer);
    if (const auto real = parseNumber<double>(digits))
        return realLiteral(*real);
    refuse(fmt::format("'{}' is not a number", text.substr(0, 40)));
}

/// Evaluates each statement as it reads it, with no syntax tree.
class Interpreter {
public:
    Interpreter(Script& script, Inputs& inputs, ScriptGraph& graph, std::uint64_t& steps, Progress& progress)
        : m_script(script), m_inputs(inputs), m_graph(graph), m_steps(steps), m_progress(progress) {}

    Outputs run() {
        const Datum root = fromObject(*m_script.root, {});
        const Definition* forward = root.object ? m_script.source.method(root.object->callee(), "forward") : nullptr;
        if (forward == nullptr)
            refuse("the module has no forward method");
        // The code calls the hooks of inner modules itself.
        if (const Definition* hooks = m_script.source.method(root.object->callee(), Source::hooks))
            atPlace(placeOf(hooks->file, hooks->header->number), [] { refuse("forward hooks are not supported"); });
        Outputs outputs;
        const Datum result = enter(*forward, {{root}}, true);
        atPlace(placeOf(forward->file, forward->header->number), [&] {
            collect(result, {}, outputs);
            if (outputs.empty())
                refuse("forward returns no tensor");
        });
        return outputs;
    }

private:
    struct Frame {
        std::string_view file;
        const Object* self = nullptr;
        Variables variables;
    };

    /// One step, and one level of recursion. A failure ends the interpreter, so nothing need be undone then.
    template <typename Work>
    auto nested(Work work) {
        stepCount.check(++m_steps);
        limits::nesting.check(++m_depth);
        auto result = work();
        --m_depth;
        return result;
    }

    void collect(const Datum& result, const std::string& name, Outputs& outputs) {
        stepCount.check(m_steps += 100);
        if (result.type == Type::List || result.type == Type::Dict) {
            const std::vector<Datum>& items = result.type == Type::List ? result.list() : *result.items;
            for (std::size_t index = 0; index < items.size(); ++index) {
                if (result.type == Type::List) {
                    collect(items[index], fmt::format("{}_{}", name.empty() ? "output" : name, index), outputs);
                } else if (index % 2 == 1) {
                    if (items[index - 1].text.empty() || !isValidUtf8(items[index - 1].text))
                        refuse("a key of the result is not a name");
                    collect(items[index], childPath(name, items[index - 1].text), outputs);
                }
            }
        } else if (result.type == Type::Tensor) {
            scopeLength.check(name.size());
            outputs.emplace_back(name.empty() ? "output" : name, result.wire());
        } else if (!result.isNone()) {
            refuse("forward returns something other than tensors");
        }
    }

    Datum enter(const Definition& function, const Arguments& arguments, bool isEntry = false) {
        Frame frame{function.file, arguments.positional.empty() ? nullptr : arguments.positional[0].object, {}};
        Frame* caller = std::exchange(m_frame, &frame);
        atPlace(placeOf(function.file, function.header->number), [&] { bind(*function.header, arguments, isEntry); });
        Datum result = block(function.body).value_or(Datum());
        m_frame = caller;
        return result;
    }

    void bind(const Line& header, const Arguments& arguments, bool isEntry) {
        stepCount.check(m_steps += header.tokens.size() / 8);
        Cursor at(header);
        at.expect("def");
        at.name();
        at.expect("(");
        std::size_t used = 0;
        for (std::size_t index = 0; !at.takes(")"); ++index, at.takes(",")) {
            const std::string_view name = at.name();
            const std::string type = at.takes(":") ? at.type() : "Tensor";
            std::optional<Datum> value = at.takes("=") ? std::optional(expression(at)) : std::nullopt;
            const auto named = std::ranges::find(arguments.named, name, [](const auto& each) { return each.first; });
            if (index < arguments.positional.size() || named != arguments.named.end()) {
                value = index < arguments.positional.size() ? arguments.positional[index] : named->second;
                ++used;
            } else if (isEntry && (type == "Tensor" || (type == "Optional[Tensor]" && m_inputs.isStated(name)))) {
                value = m_inputs.argument(std::string(name), index - 1);
            } else if (isEntry && type.starts_with("Dict[str,")) {
                m_inputs.declareDict(index - 1);
                value = Datum(Type::Inputs, std::string());
            } else if (!value) {
                refuse(fmt::format("nothing can be given for the argument '{}' of type {}", name, type));
            }
            m_frame->variables[name] = std::move(*value);
        }
        if (used != arguments.positional.size() + arguments.named.size())
            refuse("the call has too many arguments");
    }

    /// What the lines return, if they do.
    std::optional<Datum> block(Lines lines) {
        while (!lines.empty()) {
            m_progress.checkCancelled();
            const Line& line = lines.front();
            stepCount.check(m_steps += line.tokens.size() / 8 + 1);
            auto result = atPlace(placeOf(m_frame->file, line.number), [&] { return statement(lines); });
            if (result)
                return result;
        }
        return std::nullopt;
    }

    /// Takes the first statement off `lines`.
    std::optional<Datum> statement(Lines& lines) {
        Cursor at(lines.front());
        if (at.takes("if"))
            return branch(at, lines);
        if (at.sees("for") || at.sees("while")) {
            const Lines body = blockOf(lines);
            lines = lines.subspan(body.size() + 1);
            stepCount.check(m_steps += body.size());
            at.next().text == "for" ? loopOverRange(at, body) : loopWhile(at, body);
            return std::nullopt;
        }
        if (at.sees("with"))
            refuse("'with' is not supported");
        lines = lines.subspan(1);
        if (at.takes("pass"))
            return std::nullopt;
        const bool returns = at.takes("return");
        bool unpacks = false;
        const std::vector<std::string_view> targets = at.targets(unpacks);
        Datum value = expression(at);
        if (at.takes(",")) {
            std::vector<Datum> items{value};
            for (; !at.atEnd(); at.takes(","))
                items.push_back(expression(at));
            value = Datum(Type::List, std::move(items));
        }
        if (!at.atEnd())
            at.unexpected();
        if (unpacks && value.list().size() != targets.size())
            refuse(fmt::format("{} values are unpacked into {}", value.list().size(), targets.size()));
        for (std::size_t index = 0; index < targets.size(); ++index)
            m_frame->variables[targets[index]] = unpacks ? value.list()[index] : value;
        return returns ? std::optional(value) : std::nullopt;
    }

    /// The expression between a keyword and its colon.
    Wire header(Cursor at) {
        Wire value = expression(at).wire();
        at.expect(":");
        if (!at.atEnd())
            at.unexpected();
        return value;
    }

    /// PyTorch writes `break`, `continue` and an early `return` as flags, so no inner block is left but at its end.
    void innerBlock(Lines lines) {
        if (nested([&] { return block(lines); }))
            refuse("'return' is not expected here");
    }

    Raised raisedBy(Lines lines) {
        const std::tuple before{m_frame, m_depth, m_graph.scope};
        try {
            innerBlock(lines);
            return std::nullopt;
        } catch (const Failure& failure) {
            const std::string& cause = failure.error().cause;
            const std::size_t start = cause.find(raisedException);
            if (start == std::string::npos)
                throw;
            std::tie(m_frame, m_depth, m_graph.scope) = before;
            return cause.substr(std::min(start + raisedException.size() + std::string_view(": ").size(), cause.size()));
        }
    }

    /// What a turn defines does not outlive it.
    void turn(Lines body, std::string_view counter = {}, const Wire& index = {}) {
        Variables& variables = m_frame->variables;
        const Variables before = variables;
        stepCount.check(m_steps += before.size() / 4);
        if (!counter.empty())
            variables[counter] = index;
        innerBlock(body);
        std::erase_if(variables, [&](const auto& each) { return !before.contains(each.first); });
    }

    void loopOverRange(Cursor& at, Lines body) {
        const std::string_view counter = at.name();
        at.expect("in");
        at.expect("range");
        const Wire count = header(at);
        if (const auto known = count.asSize().number(); known && *known <= mostUnrolledTurns) {
            for (std::int64_t index = 0; index < *known; ++index)
                turn(body, counter, integerLiteral(index));
        } else {
            loopOver(m_graph, m_graph.cast(count, DType::I64), {}, m_frame->variables,
                     [&](const Wire& index) { turn(body, counter, index); });
        }
    }

    void loopWhile(const Cursor& at, Lines body) {
        for (std::int64_t done = 0; done < mostUnrolledTurns; ++done) {
            const Wire condition = header(at);
            if (!condition.isKnown())
                break;
            if (condition.number() == 0)
                return;
            turn(body);
        }
        loopOver(m_graph, {}, [&] { return header(at); }, m_frame->variables, [&](const Wire&) { turn(body); });
    }

    /// A scripted layer mostly asks about its own settings, such as `training`. Those never change.
    std::optional<Datum> branch(const Cursor& at, Lines& lines) {
        const Wire condition = header(at);
        const std::size_t indent = lines.front().indent;
        const Lines then = blockOf(lines);
        lines = lines.subspan(then.size() + 1);
        Lines otherwise;
        if (!lines.empty() && lines[0].indent == indent && Cursor(lines[0]).sees("else")) {
            otherwise = blockOf(lines);
            lines = lines.subspan(otherwise.size() + 1);
        }
        stepCount.check(m_steps += then.size() + otherwise.size());
        if (condition.isKnown())
            return nested([&] { return block(condition.number() != 0 ? then : otherwise); });
        branchOn(m_graph, condition, m_frame->variables,
                 [&](bool holds) { return raisedBy(holds ? then : otherwise); });
        return std::nullopt;
    }

    Datum expression(Cursor& at) {
        return nested([&] {
            Datum value = atom(at);
            while (true) {
                if (at.takes(".")) {
                    const std::string name(at.name());
                    value = value.type == Type::Module && at.takes("(") ? callMethod(value, name, arguments(at))
                                                                        : attribute(value, name);
                } else if (at.takes("(")) {
                    value = call(value, arguments(at));
                } else if (at.takes("[")) {
                    value = item(value, expression(at));
                    at.expect("]");
                } else {
                    return value;
                }
            }
        });
    }

    Datum atom(Cursor& at) {
        if (at.takes("-"))
            return numberFrom(at.next().text, true);
        if (at.sees("[") || at.sees("("))
            return sequence(at);
        if (at.takes("{")) {
            std::vector<Datum> items;
            for (; !at.takes("}"); at.takes(",")) {
                items.push_back(expression(at));
                at.expect(":");
                items.push_back(expression(at));
            }
            return {Type::Dict, std::move(items)};
        }
        const Cursor start = at;
        const Token& token = at.next();
        switch (token.kind) {
        case Token::Kind::Number: return numberFrom(token.text, false);
        case Token::Kind::Text: return {Type::Text, unquoted(token.text)};
        case Token::Kind::Sign: start.unexpected();
        case Token::Kind::Name: break;
        }
        return named(token.text, at);
    }

    Datum sequence(Cursor& at) {
        const bool isRound = at.next().text == "(";
        std::vector<Datum> items;
        bool hasComma = false;
        for (; !at.takes(isRound ? ")" : "]"); hasComma = at.takes(",")) {
            if (!items.empty() && !hasComma)
                at.unexpected();
            items.push_back(expression(at));
        }
        return isRound && items.size() == 1 && !hasComma ? items[0] : Datum(Type::List, std::move(items));
    }

    Datum named(std::string_view name, Cursor& at) {
        if (const auto variable = m_frame->variables.find(name); variable != m_frame->variables.end())
            return variable->second;
        if (name == "None")
            return {};
        if (name == "True" || name == "False")
            return boolLiteral(name == "True");
        if (name == "inf" || name == "nan")
            return numberFrom(name, false);
        if ((name == "annotate" || name == "unchecked_cast" || name == "uninitialized") && at.takes("(")) {
            const std::string type = at.type();
            Datum value = at.takes(",") ? expression(at) : Datum(Type::Unset, std::string());
            at.expect(")");
            // This is how a tensor is passed where a number is wanted.
            if (value.cell && (type == "number" || type == "int" || type == "float"))
                return operators().call(type, {{value}}, m_graph);
            return value;
        }
        return {Type::Global, std::string(name)};
    }

    Arguments arguments(Cursor& at) {
        Arguments all;
        while (!at.takes(")")) {
            if (at.sees("=", 1)) {
                const std::string_view name = at.name();
                at.next();
                all.named.emplace_back(name, expression(at));
            } else {
                all.positional.push_back(expression(at));
            }
            if (!at.sees(")"))
                at.expect(",");
        }
        return all;
    }

    Datum attribute(const Datum& owner, const std::string& name) {
        if (owner.type == Type::Global && owner.text == "CONSTANTS") {
            const auto index = parseIndex(std::string_view(name).substr(name.starts_with('c') ? 1 : 0));
            if (!index || *index >= m_script.constantsTuple->items.size())
                refuse(fmt::format("the constant '{}' is not there", name));
            return fromObject(*m_script.constantsTuple->items[*index], "CONSTANTS." + name);
        }
        if (owner.type == Type::Global)
            return {Type::Global, owner.text + "." + name};
        const Object* state = owner.type == Type::Module ? owner.object->state : nullptr;
        if (state != nullptr && m_script.source.method(owner.object->callee(), "__setstate__") != nullptr)
            refuse(fmt::format("the attribute '{}' is computed by __setstate__", name));
        const Object* value = state != nullptr ? state->find(name) : nullptr;
        if (value == nullptr)
            refuse(fmt::format("the attribute '{}' is not there", name));
        stepCount.check(m_steps += state->entries.size() / 64);
        return fromObject(*value, childPath(owner.text, name), &owner);
    }

    /// A recurrent layer has its weights in a list too. The tree has them as attributes.
    std::string pathOfItem(const Object& item, std::string path, const Datum* module) {
        if (module == nullptr || item.type != Object::Type::Call || m_script.weights.contains(path))
            return path;
        const pickle::Entries& attributes = module->object->state->entries;
        stepCount.check(m_steps += attributes.size() / 64);
        const auto same = std::ranges::find(attributes, &item, [](const auto& entry) { return entry.second; });
        return same != attributes.end() ? childPath(module->text, same->first->text) : path;
    }

    Datum fromObject(const Object& object, const std::string& path, const Datum* owner = nullptr) {
        return nested([&]() -> Datum {
            switch (object.type) {
            case Object::Type::None: return {};
            case Object::Type::Bool: return boolLiteral(object.integer != 0);
            case Object::Type::Int: return integerLiteral(object.integer);
            case Object::Type::Float: return realLiteral(object.real);
            case Object::Type::Text: return {Type::Text, std::string(object.text)};
            case Object::Type::List:
            case Object::Type::Tuple: {
                std::vector<Datum> items;
                items.reserve(object.items.size());
                for (const Object* each : object.items)
                    items.push_back(
                        fromObject(*each, pathOfItem(*each, childPath(path, std::to_string(items.size())), owner)));
                Datum list(Type::List, std::move(items));
                list.isReadOnly = true;
                return list;
            }
            default: break;
            }
            if (object.callee().starts_with("__torch__.")) {
                Datum module(Type::Module, path);
                module.object = &object;
                return module;
            }
            if (object.callee().starts_with("torch.jit._pickle.") && !object.arguments->items.empty())
                return fromObject(*object.arguments->items[0], path, owner);
            return storedTensor(path);
        });
    }

    /// A weight or a constant. One of no axes that is both is a literal, so that it can be a size.
    Datum storedTensor(const std::string& path) {
        const auto weight = m_script.weights.find(path);
        const auto constant = m_script.constants.find(path);
        const bool isWeight = weight != m_script.weights.end();
        const bool isLiteral = constant != m_script.constants.end() && (!isWeight || constant->second.rank() == 0);
        if (!isWeight && !isLiteral)
            refuse(fmt::format("'{}' is of a kind that is not supported", path));
        const Tensor& tensor = isLiteral ? constant->second : weight->second.tensor;
        if (tensor.encoding() || !tensor.hasValues())
            refuse(fmt::format("the code reads a tensor of type {}", tensor.typeName()));
        Datum datum(isLiteral ? tensorLiteral(tensor) : m_graph.weight(weight->second));
        datum.cell->storage->outlivesCall = true;
        datum.cell->isContiguous = tensor.rank() < 4;  // those of convolutions may have their channels last
        return datum;
    }

    Datum item(const Datum& owner, const Datum& key) {
        if (owner.type == Type::Inputs && key.type == Type::Text)
            return m_inputs.entry(key.text);
        if (owner.type == Type::Dict && key.type == Type::Text) {
            for (std::size_t index = owner.items->size(); index > 0; index -= 2) {
                if ((*owner.items)[index - 2].text == key.text)
                    return (*owner.items)[index - 1];
            }
            refuse(fmt::format("the dict has no key '{}'", key.text));
        }
        return sequences::itemOf(m_graph, owner, key.wire());
    }

    Datum call(const Datum& callee, const Arguments& given) {
        if (callee.type != Type::Global)
            refuse("this is not a function");
        if (callee.text == "getattr" && given.positional.size() == 2)
            return attribute(given.positional[0], given.positional[1].text);
        if (const Definition* function = m_script.source.function(callee.text))
            return enter(*function, given);
        try {
            Datum result = operators().call(callee.text, given, m_graph);
            stepCount.check(m_steps += result.items ? result.items->size() : 0);
            return result;
        } catch (const Failure& failure) {
            fail(failure.error().code, callee.text + ": " + failure.error().cause);
        }
    }

    Datum callMethod(const Datum& module, const std::string& name, Arguments given) {
        const Definition* method = m_script.source.method(module.object->callee(), name);
        if (method == nullptr)
            refuse(fmt::format("the code of {}.{} is not there", module.object->callee(), name));
        const std::string outer = m_graph.scope;
        if (module.object != m_frame->self) {
            m_graph.scope.append("/").append(shortNameOf(module.text));
            scopeLength.check(m_graph.scope.size());
            if (const std::size_t earlier = m_calls[m_graph.scope]++; earlier > 0)
                m_graph.scope += fmt::format("_{}", earlier);
        }
        given.positional.insert(given.positional.begin(), module);
        Datum result = enter(*method, given);
        m_graph.scope = outer;
        return result;
    }

    Script& m_script;
    Inputs& m_inputs;
    ScriptGraph& m_graph;
    std::uint64_t& m_steps;
    Progress& m_progress;
    Frame* m_frame = nullptr;
    std::size_t m_depth = 0;
    std::unordered_map<std::string, std::size_t> m_calls;
};

}  // namespace

Outputs followForward(Script& script, Inputs& inputs, ScriptGraph& graph, std::uint64_t& steps, Progress& progress) {
    return Interpreter(script, inputs, graph, steps, progress).run();
}

}  // namespace ember::torchscript
