#include "core/formats/burn/schema/constructors.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace ember::burn {
namespace {

using Form = RustValue::Form;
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

RustValuePtr literal(std::string_view token) {
    std::string digits(token.substr(0, token.find_first_of("ui")));
    std::erase(digits, '_');
    const std::optional<std::uint64_t> number = parseIndex(digits);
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
    next.names.push_back(method);
    return make(std::move(next));
}

/// Evaluates one function's body.
class Evaluator {
public:
    Evaluator(const RustOutline& outline, std::size_t& steps, std::size_t depth = 0)
        : m_outline(outline), m_steps(steps), m_depth(depth) {}

    RustValuePtr call(const RustFunction& function, const Values& generics, const Values& arguments) {
        m_owner = function.owner;
        forget(function.generics);
        std::size_t index = 0;
        for (Tokens rest = function.ownerArguments; !rest.empty();) {
            if (const Tokens generic = rest.takeUntil(","); generic.peek() != "'")
                bind(generic, index++, generics);
        }
        index = 0;
        for (Tokens rest = function.parameters; !rest.empty();)
            bind(rest.takeUntil(",").takeUntil(":"), index++, arguments);
        const std::vector<std::string_view> tokens = function.body.all();
        m_steps += tokens.size();
        return std::ranges::count(tokens, "return") == 0 ? block(function.body) : nullptr;
    }

    /// A literal or a constant. Every definition of the name, in `file` if that has one, must agree.
    RustValuePtr constant(std::string_view name, const RustFile* file) {
        if (name.empty() || isDigit(name[0]))
            return literal(name);
        const auto [first, last] = m_outline.constants.equal_range(name);
        const bool isLocal = std::any_of(first, last, [&](const auto& each) { return each.second.file == file; });
        RustValuePtr found;
        for (const Tokens& definition : std::ranges::subrange(first, last) | std::views::values) {
            if (isLocal && definition.file != file)
                continue;
            const RustValuePtr value = Evaluator(m_outline, m_steps, m_depth + 1).whole(definition);
            if (!value || (found && !(is(found, Form::Number) && found->number == value->number)))
                return nullptr;
            found = value;
        }
        return found;
    }

private:
    void forget(Tokens pattern) {
        while (!pattern.empty())
            m_locals.emplace_back(pattern.take(), nullptr);
    }

    /// Only a plain name that is not `mut` keeps its value.
    void bind(Tokens pattern, std::size_t index, const Values& values) {
        if (pattern.peek(1).empty() && index < values.size())
            m_locals.emplace_back(pattern.peek(), values[index]);
        else
            forget(pattern);
    }

    RustValuePtr block(Tokens body) {
        const std::size_t outer = m_locals.size();
        RustValuePtr result;
        while (!body.empty()) {
            const bool isConditional = body.skipAttributes();
            if (isOneOf(body.peek(), {"for", "while", "loop", "if", "else", "match", "fn", "unsafe"})) {
                body.takeUntil("{");
                if (!body.empty()) {
                    --body.begin;
                    body.takeGroup();
                }
                continue;
            }
            Tokens statement = body.takeUntil(";");
            if (statement.accept("let") || statement.accept("const")) {
                const Tokens pattern = statement.takeUntil("=");
                const RustValuePtr value = isConditional ? nullptr : whole(statement);
                bind(pattern.peek(1) == ":" ? Tokens(pattern).takeUntil(":") : pattern, 0, {value});
            } else if (statement.end == body.end && !isConditional) {
                result = whole(statement);
            } else if (statement.peek() == "{") {
                return restore(outer, nullptr);  // a `let` may hide behind the block
            }
        }
        return restore(outer, result);
    }

    RustValuePtr restore(std::size_t locals, RustValuePtr result) {
        m_locals.resize(locals);
        return result;
    }

    RustValuePtr whole(Tokens tokens) {
        m_steps += 1 + m_locals.size() / 64;
        if (m_steps > mostSteps || m_depth >= mostDepth)
            return nullptr;
        ++m_depth;
        RustValuePtr value = tokens.accept("|") ? closure(tokens) : sum(tokens);
        if (tokens.accept(".") && tokens.accept(".")) {
            const RustValuePtr count = arithmetic(sum(tokens), '-', value);
            value = make({.form = Form::Repeat, .parts = {count}});
        }
        --m_depth;
        return tokens.empty() ? value : nullptr;
    }

    RustValuePtr closure(Tokens& tokens) {
        const std::size_t outer = m_locals.size();
        forget(tokens.takeUntil("|"));
        const std::vector<std::string_view> body = tokens.all();
        m_steps += body.size();
        const RustValuePtr result = std::ranges::count(body, "return") == 0 ? whole(tokens) : nullptr;
        tokens.begin = tokens.end;
        return restore(outer, make({.form = Form::Closure, .parts = {result}}));
    }

    RustValuePtr sum(Tokens& tokens) {
        RustValuePtr value = product(tokens);
        while (isOneOf(tokens.peek(), {"+", "-"})) {
            const char sign = tokens.take()[0];
            value = arithmetic(value, sign, product(tokens));
        }
        return value;
    }

    RustValuePtr product(Tokens& tokens) {
        RustValuePtr value = postfix(tokens);
        while (isOneOf(tokens.peek(), {"*", "/"})) {
            const char sign = tokens.take()[0];
            value = arithmetic(value, sign, postfix(tokens));
        }
        return value;
    }

    RustValuePtr postfix(Tokens& tokens) {
        tokens.accept("&");
        RustValuePtr value = primary(tokens);
        while (true) {
            if (tokens.peek() == "[") {
                const RustValuePtr index = whole(tokens.takeGroup());
                value = is(value, Form::List) && is(index, Form::Number) ? value->part(index->number) : nullptr;
            } else if (tokens.peek(1) == "usize" && tokens.accept("as")) {
                tokens.take();
            } else if (tokens.peek(1) != "." && tokens.accept(".")) {
                const std::string_view method = tokens.take();
                if (tokens.accept("::"))
                    tokens.takeGenerics();
                value = tokens.peek() == "(" ? afterMethod(value, method, list(tokens.takeGroup())) : nullptr;
            } else {
                return value;
            }
        }
    }

    /// Empty where an element stands under cfg.
    Values list(Tokens tokens) {
        Values values;
        while (!tokens.empty()) {
            if (tokens.peek() == "#")
                return {};
            Tokens element = tokens;
            if (tokens.accept("|"))
                tokens.takeUntil("|");
            element.end = tokens.takeUntil(",").end;
            values.push_back(whole(element));
        }
        return values;
    }

    RustValuePtr bracketed(Tokens& tokens) {
        const std::string_view bracket = tokens.peek();
        const Tokens inside = tokens.takeGroup();
        if (bracket == "{")
            return block(inside);
        Tokens rest = inside;
        const Tokens first = rest.takeUntil(bracket == "[" ? ";" : ",");
        const bool isAlone = first.end == inside.end;
        if (bracket == "(" && isAlone)
            return whole(first);
        if (bracket == "[" && !isAlone)
            return make({.form = Form::Repeat, .parts = {whole(rest), whole(first)}});
        Values parts = list(inside);
        return parts.empty() ? nullptr : make({.form = Form::List, .parts = std::move(parts)});
    }

    RustValuePtr primary(Tokens& tokens) {
        if (tokens.peek() == "vec" && tokens.peek(1) == "!" && tokens.peek(2) == "[")
            tokens.begin += 2;
        if (tokens.atBracket())
            return bracketed(tokens);
        std::string_view owner;
        std::string_view name = tokens.take();
        Tokens generics;
        while (tokens.accept("::")) {
            if (tokens.peek() == "<")
                generics = tokens.takeGenerics();
            else
                owner = std::exchange(name, tokens.take());
        }
        if (tokens.peek() == "{")
            return structLiteral(name == "Self" ? m_owner : name, tokens.takeGroup());
        const auto local = std::ranges::find(m_locals | std::views::reverse, name, &Local::first);
        const bool isLocal = owner.empty() && local.base() != m_locals.begin();
        RustValuePtr value = isLocal ? local->second : nullptr;
        if (tokens.peek() != "(")
            return isLocal ? value : constant(name, owner.empty() ? tokens.file : nullptr);
        const Values arguments = list(tokens.takeGroup());
        if (isLocal)
            return is(value, Form::Closure) ? value->part(0) : nullptr;
        return called(owner == "Self" ? m_owner : owner, name, list(generics), arguments, tokens.file);
    }

    RustValuePtr structLiteral(std::string_view type, Tokens fields) {
        RustValue value{.form = Form::Struct, .name = type};
        while (!fields.empty()) {
            const bool isConditional = fields.skipAttributes();
            Tokens field = fields.takeUntil(",");
            const std::string_view name = field.peek();
            if (field.peek(1) == ":")
                field.begin += 2;
            if (!isConditional && !m_outline.changedFields.contains(name)) {
                value.names.push_back(name);
                value.parts.push_back(whole(field));
            }
        }
        return make(std::move(value));
    }

    RustValuePtr called(std::string_view owner, std::string_view name, const Values& generics, const Values& arguments,
                        const RustFile* file) {
        RustValuePtr first = arguments.empty() ? nullptr : arguments.front();
        if ((owner.empty() && isOneOf(name, {"Some", "Ok"})) || (owner == "Box" && name == "new") ||
            (owner == "Param" && isOneOf(name, {"from", "from_tensor"})))
            return first;
        if (owner == "Tensor" && isOneOf(name, {"zeros", "ones", "full", "random", "empty"}))
            return is(first, Form::List) ? make({.form = Form::Tensor, .parts = first->parts}) : nullptr;
        constexpr std::string_view suffix = "Config";
        if (name == "new" && owner.ends_with(suffix) && !m_outline.structs.contains(owner))
            return make(
                {.form = Form::Config, .name = owner.substr(0, owner.size() - suffix.size()), .parts = arguments});

        std::vector<const RustFunction*> found;
        for (auto [each, last] = m_outline.functions.equal_range(name); each != last && ++m_steps < mostSteps; ++each) {
            // A free function of another file may be a namesake of the one that is imported.
            if (each->second.owner == owner && (!owner.empty() || each->second.body.file == file))
                found.push_back(&each->second);
        }
        if (found.size() != 1 || m_steps >= mostSteps)
            return nullptr;
        return Evaluator(m_outline, m_steps, m_depth).call(*found.front(), generics, arguments);
    }

    using Local = std::pair<std::string_view, RustValuePtr>;

    const RustOutline& m_outline;
    std::size_t& m_steps;
    std::size_t m_depth;
    std::string_view m_owner;
    std::vector<Local> m_locals;
};

bool hasLiteralOf(const RustFunction& function, std::string_view type) {
    for (Tokens rest = function.body; !rest.empty();) {
        const std::string_view token = rest.take();
        if (token != type && (token != "Self" || function.owner != type))
            continue;
        if (rest.peek(1) == "<" && rest.accept("::"))
            rest.takeGenerics();
        if (rest.peek() == "{")
            return true;
    }
    return false;
}

}  // namespace

const std::vector<RustValuePtr>& Constructors::of(const RustItem& item, const std::vector<std::string>& arguments) {
    const auto [entry, isNew] = m_known.try_emplace({&item, arguments});
    if (!isNew)
        return entry->second;
    Values generics = transformed(arguments, [&](const std::string& argument) {
        return Evaluator(m_outline, m_steps).constant(argument, nullptr);
    });
    const auto [first, last] = m_outline.structs.equal_range(item.name);
    for (const RustFunction& function : m_outline.functions | std::views::values) {
        const RustFile* file = function.body.file;
        const bool isOfNamesake =
            file != item.file && std::any_of(first, last, [file](const auto& each) { return each.second == file; });
        if (isOfNamesake || !hasLiteralOf(function, item.name))
            continue;
        const RustValuePtr value =
            Evaluator(m_outline, m_steps).call(function, function.owner == item.name ? generics : Values(), {});
        entry->second.push_back(is(value, Form::Struct) && value->name == item.name ? value : nullptr);
    }
    return entry->second;
}

}  // namespace ember::burn
