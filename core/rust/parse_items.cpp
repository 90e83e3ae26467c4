#include "core/rust/parser.h"

#include <algorithm>

namespace ember::rust {
namespace {

using Form = Item::Form;

/// A body that is parsed when it is first needed.
struct Body {
    Tokens tokens;
    Module* scope;
    const Macro* macros;
    std::size_t depth;
    std::vector<Locals::Variable> parameters;
    std::unique_ptr<Result<Expression>> parsed;

    const Expression& get() {
        const std::scoped_lock lock(scope->crate->sources->mutex);
        if (!parsed)
            parsed = std::make_unique<Result<Expression>>(
                attempt([&] { return Parser(*scope, macros, depth).body(tokens, std::move(parameters)); },
                        tokens.list->file->path.string()));
        if (!*parsed)
            fail(parsed->error());
        return **parsed;
    }

    /// The macros that it calls count too.
    bool mentions(std::string_view name) const {
        Sources& sources = *scope->crate->sources;
        const std::scoped_lock lock(sources.mutex);
        std::vector<Tokens> rest;
        std::set<std::string_view> called;
        for (Tokens run = tokens;; run = rest.back(), rest.pop_back()) {
            const std::span all = std::span(run.list->tokens).subspan(run.begin, run.size());
            for (std::size_t at = 0; at < all.size(); ++at) {
                if (all[at].text() == name)
                    return true;
                if (at == 0 || !all[at].is("!"))
                    continue;
                const auto [first, last] = sources.macrosNamed.equal_range(all[at - 1].text());
                if (first != last && called.insert(first->first).second)
                    std::for_each(first, last, [&](const auto& entry) { rest.push_back(entry.second->rules); });
            }
            if (rest.empty())
                return false;
        }
    }
};

/// Of the parts with one name, keeps the one that the default features pick.
template <typename Part>
class Rivals {
public:
    explicit Rivals(std::vector<Part>& parts) : m_parts(parts) {}

    void settleLast(const Condition& condition) {
        if (condition.certain == Condition::No)
            return m_parts.pop_back();
        if (condition.certain == Condition::Yes)
            return;
        const auto [known, isFirst] = m_open.try_emplace(m_parts.back().name, m_parts.size() - 1, condition.distance());
        if (isFirst)
            return;
        auto& [index, distance] = known->second;
        if (condition.distance() < distance)
            std::tie(m_parts[index], distance) = std::pair(std::move(m_parts.back()), condition.distance());
        m_parts.pop_back();
    }

private:
    std::vector<Part>& m_parts;
    std::map<std::string, std::pair<std::size_t, int>> m_open;
};

}  // namespace

Spaces Parser::item(Item& out, const Condition& condition) {
    const Level level(*this, 2);
    const Scoped locals(m_locals, {});
    if (m_in.at("struct") || (m_in.at("union") && m_in.peek(1).isName()))
        return structure(out);
    if (m_in.at("enum")) {
        enumeration(out);
    } else if (m_in.at("type")) {
        alias(out);
    } else if (m_in.at("trait")) {
        trait(out);
    } else if (m_in.at("impl")) {
        impl(out, condition);
    } else {
        m_in.at("static") || (m_in.at("const") && m_in.peek(2).is(":")) ? constant(out) : function(out);
        return InValues;
    }
    return InTypes;
}

/// From the keyword to the generic parameters.
void Parser::nameItem(Item& out, Form form) {
    m_in.take();
    m_in.accept("mut");
    out.form = form;
    out.head = m_in.here();
    out.name = (m_in.at("_") ? m_in.take() : name()).text();
    generics(out.generics);
    whereClause(out.generics);
}

Spaces Parser::structure(Item& out) {
    nameItem(out, Form::Struct);
    const bool hasBraces = m_in.at("{");
    fields(out.fields);
    if (hasBraces)
        return InTypes;
    whereClause(out.generics);
    m_in.expect(";");
    return static_cast<Spaces>(InTypes | InValues);
}

void Parser::fields(std::vector<Field>& out) {
    const bool hasNames = m_in.at("{");
    if (!hasNames && !m_in.at("("))
        return;
    checkAt(m_in.here(), most::declarationTokens, m_in.peek().width);
    Rivals rivals(out);
    within(m_in.takeGroup(), [&] {
        commaSeparated([&] {
            Prefix before = prefix();
            visibility();
            const std::uint32_t first = m_in.begin;
            Field& field = out.emplace_back(hasNames ? std::string(name().text()) : std::to_string(out.size()));
            if (hasNames)
                m_in.expect(":");
            type(field.type);
            field.attributes = std::move(before.attributes);
            field.where = m_in.from(first);
            rivals.settleLast(before.condition);
        });
    });
}

void Parser::enumeration(Item& out) {
    nameItem(out, Form::Enum);
    checkAt(m_in.here(), most::declarationTokens, m_in.peek().width);
    Rivals rivals(out.variants);
    inside("{", [&] {
        commaSeparated([&] {
            Prefix before = prefix();
            visibility();
            Variant& variant = out.variants.emplace_back(std::string(name().text()));
            fields(variant.fields);
            if (m_in.accept("="))
                expression(variant.discriminant);
            variant.attributes = std::move(before.attributes);
            rivals.settleLast(before.condition);
        });
    });
}

void Parser::function(Item& out) {
    while (m_in.accept("const") || m_in.accept("async") || m_in.accept("unsafe")) {
    }
    if (m_in.accept("extern") && !m_in.at("fn"))
        m_in.take();
    if (!m_in.at("fn"))
        m_in.refuse("a declaration");
    nameItem(out, Form::Function);
    Variables variables;
    checkAt(m_in.here(), most::declarationTokens, m_in.peek().width);
    inside("(", [&] { commaSeparated([&] { parameter(out, variables); }); });
    if (m_in.accept("->"))
        type(out.type);
    whereClause(out.generics);
    if (m_in.accept(";"))
        return;
    const std::uint32_t first = m_in.begin;
    m_in.takeGroup("{");
    setBody(out, {m_in.list, first, m_in.begin}, std::move(variables));
}

void Parser::parameter(Item& function, Variables& variables) {
    const bool isThere = prefix().condition.certain != Condition::No;
    const std::uint32_t first = m_in.begin;
    Parameter& out = function.parameters.emplace_back();
    Tokens receiver = m_in;
    const bool isReference = receiver.accept("&");
    if (receiver.peek().kind == Token::Kind::Lifetime)
        receiver.take();
    const bool isMutable = receiver.accept("mut");
    if (receiver.accept("self") && !receiver.at("::")) {
        m_in = receiver;
        const Location where = m_in.from(first);
        out.pattern = {
            .form = Pattern::Form::Name, .where = where, .name = "self", .isMutable = isMutable && !isReference};
        Type self{.form = Type::Form::Named, .where = where, .path = {{{"Self"}}}};
        if (m_in.accept(":"))
            type(out.type);
        else if (isReference)
            out.type = {
                .form = Type::Form::Reference, .where = where, .parts = {std::move(self)}, .isMutable = isMutable};
        else
            out.type = std::move(self);
        return;
    }
    const Variables bound = pattern(out.pattern, false);
    m_in.expect(":");
    type(out.type);
    if (!isThere)
        return function.parameters.pop_back();
    variables.insert(variables.end(), bound.begin(), bound.end());
    // Only a macro can give two parameters one name.
    if (m_in.list->isExpansion)
        m_locals.declare(bound);
}

void Parser::constant(Item& out) {
    nameItem(out, Form::Constant);
    m_in.expect(":");
    type(out.type);
    if (m_in.accept("="))
        setBody(out, m_in.takeUntil(";"), {});
    else
        m_in.expect(";");
}

void Parser::alias(Item& out) {
    nameItem(out, Form::Alias);
    if (std::vector<Type> ignored; m_in.accept(":"))
        bounds(ignored);
    whereClause(out.generics);
    if (m_in.accept("="))
        type(out.type);
    whereClause(out.generics);
    m_in.expect(";");
}

void Parser::trait(Item& out) {
    nameItem(out, Form::Trait);
    if (m_in.accept(":"))
        bounds(out.supertraits);
    whereClause(out.generics);
    inside("{", [&] { declarations(&out, {}); });
}

void Parser::impl(Item& out, const Condition& condition) {
    out.form = Form::Impl;
    m_in.take();
    if (m_in.at("<") && !m_in.peek(2).is("as"))
        generics(out.generics);
    type(out.type);
    if (m_in.accept("for")) {
        std::swap(out.trait, out.type);
        type(out.type);
    }
    out.head = out.type.where;
    whereClause(out.generics);
    m_sources.conditions[&out] = {&out, condition};
    inside("{", [&] { declarations(&out, {}); });
}

void Parser::setBody(Item& out, Tokens tokens, Variables parameters) {
    // A body in a body starts as deep as it lies, so that they cannot nest without end.
    const auto body =
        std::make_shared<Body>(tokens, m_scope, m_macros, m_isInBody ? m_depth : 0, std::move(parameters));
    out.body = [body]() -> const Expression& { return body->get(); };
    out.mentions = [body](std::string_view name) { return body->mentions(name); };
}

}  // namespace ember::rust
