#include "core/formats/burn/schema/constructors.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/rust/macros.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace ember::burn {
namespace {

using rust::Expression;
using rust::Item;
using rust::Module;
using Form = RustValue::Form;
using Syntax = Expression::Form;
using Values = std::vector<RustValuePtr>;

// Past these everything is unknown.
constexpr std::size_t mostSteps = 1'000'000;
constexpr std::size_t mostDepth = 64;

RustValuePtr make(RustValue value) {
    return std::make_shared<const RustValue>(std::move(value));
}

bool is(const RustValuePtr& value, Form form) {
    return value && value->form == form;
}

RustValuePtr numberValue(RustNumber number) {
    return number ? make({.number = *number}) : nullptr;
}

RustValuePtr arithmetic(const RustValuePtr& left, char sign, const RustValuePtr& right) {
    if (!is(left, Form::Number) || !is(right, Form::Number))
        return nullptr;
    std::uint64_t result = right->number != 0 ? left->number / right->number : 0;
    const bool fails = sign == '+'   ? __builtin_add_overflow(left->number, right->number, &result)
                       : sign == '-' ? __builtin_sub_overflow(left->number, right->number, &result)
                       : sign == '*' ? __builtin_mul_overflow(left->number, right->number, &result)
                                     : right->number == 0;
    return fails ? nullptr : make({.number = result});
}

RustValuePtr afterMethod(const RustValuePtr& value, std::string_view method, const Values& arguments) {
    const bool isList = is(value, Form::List) || is(value, Form::Repeat);
    if (method == "clone" || (isList && isOneOf(method, {"into", "to_vec", "collect", "iter", "into_iter"})))
        return value;
    if (isList && method == "map" && arguments.size() == 1 && is(arguments[0], Form::Closure))
        return make({.form = Form::Repeat,
                     .parts = {is(value, Form::List) ? make({.number = value->parts.size()}) : value->part(0),
                               arguments[0]->part(0)}});
    const bool builds = isOneOf(method, {"init", "init_with"});
    if (!is(value, Form::Config) || (!builds && !method.starts_with("with_")) || value->names.size() > mostDepth)
        return nullptr;
    RustValue next = *value;
    next.form = builds ? Form::Layer : Form::Config;
    next.names.emplace_back(method);
    return make(std::move(next));
}

bool returnsEarly(const Expression& body, const Module& scope) {
    return anyPart(body, scope, [](const Expression& part, const Module&) { return part.form == Syntax::Return; });
}

/// Null where it has a mistake.
const Expression* bodyOf(const Item& item) {
    return item.body ? attempt([&] { return &item.body(); }).value_or(nullptr) : nullptr;
}

/// As `rust::resolve`, but `Self` is the type of the impl that `within` lies in.
rust::Resolved resolveIn(const Item* within, const rust::Path& path, const Module& scope, rust::Namespace space) {
    if (path.segments.front().name != "Self")
        return rust::resolve(path, scope, space);
    const Item* impl = within != nullptr ? within->owner : nullptr;
    rust::Resolved resolved{.names = {"Self"}};
    if (impl != nullptr && impl->type.form == rust::Type::Form::Named)
        resolved = rust::resolve(impl->type.path, *impl->module, rust::Namespace::Types);
    for (const rust::PathSegment& segment : std::span(path.segments).subspan(1))
        resolved.names.push_back(segment.name);
    return resolved;
}

/// Evaluates one function's body.
class Evaluator {
public:
    Evaluator(const rust::Project& project, std::size_t& steps, std::size_t depth = 0)
        : m_project(project), m_steps(steps), m_depth(depth) {}

    /// Also of a constant. `generics` are those of the impl's type.
    RustValuePtr call(const Item& function, const Values& generics, const Values& arguments) {
        m_function = &function;
        for (const Item* item = &function; item != nullptr; item = item->owner) {
            for (const rust::GenericParameter& parameter : item->generics)
                define(parameter.name, nullptr);
        }
        if (function.owner != nullptr && function.owner->type.form == rust::Type::Form::Named) {
            const std::vector<rust::Type>& written = function.owner->type.path.segments.back().arguments;
            for (std::size_t index = 0; index < std::min(written.size(), generics.size()); ++index)
                define(written[index].path.text(), generics[index]);
        }
        for (std::size_t index = 0; index < function.parameters.size(); ++index)
            bind(function.parameters[index].pattern, index < arguments.size() ? arguments[index] : nullptr);
        const Expression* body = bodyOf(function);
        return body != nullptr ? result(*body, *function.module) : nullptr;
    }

    void define(std::string name, RustValuePtr value) { m_locals.emplace_back(std::move(name), std::move(value)); }

    RustValuePtr value(const Expression& expression, const Module& scope) {
        m_steps += 1 + m_locals.size() / 64;
        if (m_steps > mostSteps || m_depth >= mostDepth)
            return nullptr;
        const std::size_t outer = m_locals.size();
        ++m_depth;
        RustValuePtr found = byForm(expression, expression.scope ? *expression.scope : scope);
        --m_depth;
        m_locals.resize(outer);
        return found;
    }

private:
    /// Of a function or a closure.
    RustValuePtr result(const Expression& body, const Module& scope) {
        m_steps += body.where.text().size() / 8;
        return m_steps > mostSteps || returnsEarly(body, scope) ? nullptr : value(body, scope);
    }

    /// Only a plain name that is not `mut` keeps its value.
    void bind(const rust::Pattern& pattern, const RustValuePtr& bound) {
        if (pattern.form == rust::Pattern::Form::Name)
            define(pattern.name, pattern.isMutable ? nullptr : bound);
        for (const rust::Pattern& part : pattern.parts)
            bind(part, nullptr);
    }

    Values values(const Expression& expression, const Module& scope, std::size_t first = 0) {
        return transformed(std::span(expression.operands).subspan(first),
                           [&](const Expression& operand) { return value(operand, scope); });
    }

    RustValuePtr byForm(const Expression& expression, const Module& scope) {
        const auto operand = [&](std::size_t index) { return value(expression.operands[index], scope); };
        switch (expression.form) {
        case Syntax::Integer: return numberValue(expression.integer);
        case Syntax::Path: return named(expression.path, scope);
        case Syntax::Tuple:
        case Syntax::Array:
            return expression.operands.empty() ? nullptr
                                               : make({.form = Form::List, .parts = values(expression, scope)});
        case Syntax::Repeat: return make({.form = Form::Repeat, .parts = {operand(1), operand(0)}});
        case Syntax::Range:
            return expression.text == ".."
                       ? make({.form = Form::Repeat, .parts = {arithmetic(operand(1), '-', operand(0))}})
                       : nullptr;
        case Syntax::Struct:
            return make({.form = Form::Struct,
                         .type = resolveIn(m_function, expression.path, scope, rust::Namespace::Types).item,
                         .names = expression.names,
                         .parts = values(expression, scope)});
        case Syntax::Unary: return expression.text == "&" ? operand(0) : nullptr;
        case Syntax::Cast: return expression.type.path.is("usize") ? operand(0) : nullptr;
        case Syntax::Binary:
            return isOneOf(expression.text, {"+", "-", "*", "/"})
                       ? arithmetic(operand(0), expression.text[0], operand(1))
                       : nullptr;
        case Syntax::Index: {
            const RustValuePtr list = operand(0);
            const RustValuePtr index = operand(1);
            return is(list, Form::List) && is(index, Form::Number) ? list->part(index->number) : nullptr;
        }
        case Syntax::Call: return called(expression, scope);
        case Syntax::MethodCall:
            return afterMethod(operand(0), expression.path.segments.front().name, values(expression, scope, 1));
        case Syntax::Macro: {
            const auto call = attempt([&] { return &rust::expand(expression, scope); });
            return call && expression.path.is("vec") ? value((*call)->operands.back(), scope) : nullptr;
        }
        case Syntax::Closure:
            for (const rust::Pattern& parameter : expression.patterns)
                bind(parameter, nullptr);
            return make({.form = Form::Closure, .parts = {result(expression.operands.front(), scope)}});
        case Syntax::Block: return expression.text.empty() ? block(expression, scope) : nullptr;
        default: return nullptr;
        }
    }

    RustValuePtr block(const Expression& body, const Module& scope) {
        for (const Expression& statement : body.operands) {
            if (statement.form == Syntax::Let)
                bind(statement.patterns.front(), value(statement.operands.front(), scope));
        }
        return body.operands.empty() || body.operands.back().isStatement ? nullptr : value(body.operands.back(), scope);
    }

    /// Null where the path is no variable.
    const RustValuePtr* local(const rust::Path& path) const {
        const auto found =
            std::find_if(m_locals.rbegin(), m_locals.rend(), [&](const auto& each) { return path.is(each.first); });
        return found != m_locals.rend() ? &found->second : nullptr;
    }

    /// The one constant or function that it names, or null.
    const Item* definitionOf(const rust::Resolved& resolved) {
        if (resolved.item == nullptr || resolved.names.size() != 1)
            return resolved.names.empty() ? resolved.item : nullptr;
        std::vector<const Item*> found;
        for (const Item* impl : m_project.implsOf(resolved.item)) {
            m_steps += impl->members.size();
            for (const auto& member : impl->members) {
                if (member->name == resolved.names.front())
                    found.push_back(member.get());
            }
        }
        return found.size() == 1 ? found.front() : nullptr;
    }

    RustValuePtr named(const rust::Path& path, const Module& scope) {
        if (const RustValuePtr* variable = local(path))
            return *variable;
        const Item* constant = definitionOf(resolveIn(m_function, path, scope, rust::Namespace::Values));
        return constant != nullptr && constant->form == Item::Form::Constant && !path.qualifier
                   ? Evaluator(m_project, m_steps, m_depth).call(*constant, {}, {})
                   : nullptr;
    }

    RustValuePtr called(const Expression& call, const Module& scope) {
        const rust::Path& path = call.operands.front().path;
        if (call.operands.front().form != Syntax::Path || path.qualifier)
            return nullptr;
        if (const RustValuePtr* variable = local(path))
            return is(*variable, Form::Closure) ? (*variable)->part(0) : nullptr;
        const Values arguments = values(call, scope, 1);
        const rust::Resolved callee = resolveIn(m_function, path, scope, rust::Namespace::Values);
        if (callee.item != nullptr) {
            const Item* function = definitionOf(callee);
            const auto generics =
                path.segments.size() > 1 ? path.segments.end()[-2].arguments : std::vector<rust::Type>();
            const Values numbers = transformed(generics, [&](const rust::Type& type) {
                return type.form == rust::Type::Form::Constant ? value(*type.length, scope)
                       : type.form == rust::Type::Form::Named  ? named(type.path, scope)
                                                               : nullptr;
            });
            return function != nullptr ? Evaluator(m_project, m_steps, m_depth).call(*function, numbers, arguments)
                                       : nullptr;
        }

        const std::string& name = callee.names.back();
        const std::string owner = callee.names.size() > 1 ? callee.names.end()[-2] : "";
        RustValuePtr first = arguments.empty() ? nullptr : arguments.front();
        if ((owner.empty() && isOneOf(name, {"Some", "Ok"})) || (owner == "Box" && name == "new") ||
            (owner == "Param" && isOneOf(name, {"from", "from_tensor"})))
            return first;
        if (owner == "Tensor" && isOneOf(name, {"zeros", "ones", "full", "random", "empty"}))
            return is(first, Form::List) ? make({.form = Form::Tensor, .parts = first->parts}) : nullptr;
        constexpr std::string_view suffix = "Config";
        if (name == "new" && owner.ends_with(suffix))
            return make(
                {.form = Form::Config, .name = owner.substr(0, owner.size() - suffix.size()), .parts = arguments});
        return nullptr;
    }

    const rust::Project& m_project;
    std::size_t& m_steps;
    std::size_t m_depth;
    const Item* m_function = nullptr;
    std::vector<std::pair<std::string, RustValuePtr>> m_locals;
};

/// Whether the expression is a field of this name, or a part of one.
bool liesIn(const Expression& place, const std::string& field) {
    return (place.form == Syntax::Field && place.text == field) ||
           ((place.form == Syntax::Field || place.form == Syntax::Index) && liesIn(place.operands.front(), field));
}

bool changes(const Expression& part, const std::string& field) {
    constexpr std::string_view changing =
        "push pop insert remove extend append truncate clear resize replace iter_mut last_mut get_mut as_mut";
    const bool isChange = part.form == Syntax::Assign || (part.form == Syntax::Unary && part.text == "&mut") ||
                          (part.form == Syntax::MethodCall && isInWordList(part.path.segments.front().name, changing));
    return isChange && liesIn(part.operands.front(), field);
}

}  // namespace

const std::vector<RustValuePtr>& Constructors::of(const Item& item, const std::vector<RustNumber>& arguments) {
    const auto [entry, isNew] = m_known.try_emplace({&item, arguments});
    if (!isNew)
        return entry->second;
    std::map<const Item*, bool> functions;  // and whether each is the struct's own
    for (const Item* function : functionsWith(m_project, item.name))
        functions[function] = false;
    for (const Item* impl : m_project.implsOf(&item)) {
        for (const auto& member : impl->members)
            functions[member.get()] = true;
    }
    std::multimap<std::uint32_t, RustValuePtr> inOrder;
    for (const auto& [function, isOwn] : functions) {
        const auto isLiteral = [&, within = function](const Expression& part, const Module& scope) {
            return part.form == Syntax::Struct &&
                   resolveIn(within, part.path, scope, rust::Namespace::Types).item == &item;
        };
        const Expression* body = bodyOf(*function);
        if (!function->body || (body != nullptr && !anyPart(*body, *function->module, isLiteral)))
            continue;
        const RustValuePtr value =
            Evaluator(m_project, m_steps).call(*function, isOwn ? transformed(arguments, numberValue) : Values(), {});
        inOrder.emplace(function->where.begin, is(value, Form::Struct) && value->type == &item ? value : nullptr);
    }
    return entry->second = transformed(inOrder, [](const auto& each) { return each.second; });
}

bool Constructors::isChanged(const std::string& field) {
    const auto [entry, isNew] = m_changed.try_emplace(field);
    if (isNew)
        entry->second = std::ranges::any_of(functionsWith(m_project, field), [&](const Item* function) {
            const Expression* body = bodyOf(*function);
            return body == nullptr || anyPart(*body, *function->module, [&](const Expression& part, const Module&) {
                       return changes(part, field);
                   });
        });
    return entry->second;
}

RustNumber Constructors::numberOf(const Expression& expression, const Module& scope,
                                  const std::map<std::string, RustNumber>& parameters) {
    Evaluator evaluator(m_project, m_steps);
    for (const auto& [name, number] : parameters)
        evaluator.define(name, numberValue(number));
    const RustValuePtr value = evaluator.value(expression, scope);
    return is(value, Form::Number) ? RustNumber(value->number) : std::nullopt;
}

}  // namespace ember::burn
