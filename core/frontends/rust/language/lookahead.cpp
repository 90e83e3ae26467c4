#include "core/frontends/rust/language/lookahead.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/members.h"
#include "core/frontends/rust/language/names.h"
#include "core/frontends/rust/language/objects.h"
#include "core/frontends/rust/language/types.h"

#include <algorithm>

namespace ember::rust::language {
namespace {

/// A place whose type is written down somewhere.
struct Use {
    /// A struct literal, a call, a `let` or a `return`. Null for the value of the block.
    const Expression* site = nullptr;
    std::size_t position = 0;
    std::vector<std::size_t> steps;  ///< From that type to the variable's, through generic arguments.
};
using Uses = std::map<std::string_view, std::vector<Use>>;

constexpr std::size_t mostUses = 4;

}  // namespace

struct LookaheadCache {
    std::set<const Expression*> blocks;
    std::unordered_map<const Expression*, std::vector<Use>> ofLets;
};

namespace {

void addNames(const Pattern& pattern, std::vector<std::string_view>& names) {
    if (pattern.form == Pattern::Form::Name)
        names.emplace_back(pattern.name);
    for (const Pattern& part : pattern.parts)
        addNames(part, names);
}

/// Collects the uses of variables in one statement.
class UseFinder {
public:
    explicit UseFinder(State& state) : m_state(state) {}

    void visit(const Expression& expression, std::optional<Use> use) {
        m_state.step();
        // Its names have other meanings.
        if (expression.scope != nullptr)
            return;
        if (use && expression.form == Form::Path && expression.path.segments.size() == 1)
            m_found.emplace_back(expression.path.segments.front().name, *use);
        for (const Pattern& pattern : expression.patterns)
            addNames(pattern, m_shadowed);
        const Override inClosure(m_isInClosure, m_isInClosure || expression.form == Form::Closure);
        for (std::size_t index = 0; index < expression.operands.size(); ++index)
            visit(expression.operands[index], useOfOperand(expression, index, use));
    }

    void addTo(Uses& uses) {
        std::ranges::sort(m_shadowed);
        for (auto& [name, use] : m_found) {
            if (!std::ranges::binary_search(m_shadowed, name) && uses[name].size() < mostUses)
                uses[name].push_back(std::move(use));
        }
    }

    std::optional<Use> useOfOperand(const Expression& whole, std::size_t index, std::optional<Use> use) const {
        const auto within = [&](std::size_t step) {
            if (use)
                use->steps.push_back(step);
            return use;
        };
        switch (whole.form) {
        case Form::Struct: return index < whole.names.size() ? std::optional(Use{&whole, index}) : std::nullopt;
        case Form::Let:
            return index == 0 && whole.type.form != Type::Form::Inferred ? std::optional(Use{&whole}) : std::nullopt;
        case Form::Return: return m_isInClosure ? std::nullopt : std::optional(Use{&whole});
        case Form::Tuple: return within(index);
        case Form::Array: return within(0);
        case Form::If: return index > 0 ? use : std::nullopt;
        case Form::Match: return index > 0 && index % 2 == 0 ? use : std::nullopt;
        case Form::Block:
            return index + 1 == whole.operands.size() && !whole.operands.back().isStatement ? use : std::nullopt;
        case Form::MethodCall: return whole.path.is("clone") ? use : std::nullopt;
        case Form::Call:
            if (index == 0 || whole.operands.front().form != Form::Path)
                return std::nullopt;
            if (const Path& callee = whole.operands.front().path; callee.is("Some") || callee.is("Ok"))
                return within(0);
            return Use{&whole, index - 1};
        default: return std::nullopt;
        }
    }

private:
    State& m_state;
    std::vector<std::pair<std::string_view, Use>> m_found;
    std::vector<std::string_view> m_shadowed;
    bool m_isInClosure = false;
};

void findUses(State& state, const Expression& block, LookaheadCache& cache) {
    Uses uses;
    for (std::size_t index = block.operands.size(); index-- > 0;) {
        const Expression& statement = block.operands[index];
        UseFinder finder(state);
        if (statement.form == Form::Let) {
            const Pattern& pattern = statement.patterns.front();
            if (const auto found = uses.find(pattern.name); pattern.form == Pattern::Form::Name && found != uses.end())
                cache.ofLets[&statement] = std::move(found->second);
            std::vector<std::string_view> names;
            addNames(pattern, names);
            for (const std::string_view name : names)
                uses.erase(name);
            finder.visit(statement.operands.front(), finder.useOfOperand(statement, 0, {}));
        } else {
            finder.visit(statement, finder.useOfOperand(block, index, Use()));
        }
        finder.addTo(uses);
    }
}

KnownType typeOfParameter(State& state, const Path& callee, std::size_t position) {
    const Context& context = state.context();
    if (callee.segments.size() == 1 && state.frame->find(callee.segments.front().name) != nullptr)
        return {};
    std::vector<Callee> functions;
    if (std::optional<TypePrefix> prefix = typePrefixOf(state, callee, context, Namespace::Values)) {
        if (const std::optional<Constructor> made = constructorOf(prefix->type, prefix->rest))
            return position < made->fields().size() ? typeOfField(state, made->type, made->fields()[position])
                                                    : KnownType();
        if (prefix->type.item != nullptr && !prefix->rest.empty())
            functions = findMembers(state, prefix->type, prefix->rest.front()).inherent;
    } else if (const Item* item = lookUp(state, callee, context, Namespace::Values).item) {
        functions.push_back({item});
    }
    if (functions.size() != 1 || isOfLibrary(*functions.front().function) ||
        position >= functions.front().function->parameters.size())
        return {};
    return knownType(state, functions.front().function->parameters[position].type, contextOf(functions.front()));
}

KnownType typeAt(State& state, const Expression& site, std::size_t position) {
    if (site.form == Form::Let)
        return knownType(state, site.type, state.context());
    if (site.form == Form::Return)
        return state.frame->expected;
    if (site.form == Form::Call)
        return typeOfParameter(state, site.operands.front().path, position);
    std::optional<Constructor> made = constructorOf(state, site.path, Namespace::Types);
    if (!made)
        return {};
    // `Model { … }` in a function that gives a `Model<B, Block>`.
    if (const KnownType& result = state.frame->expected; made->type.item == result.item)
        refine(made->type, result);
    const auto field = std::ranges::find(made->fields(), site.names[position], &Field::name);
    return field != made->fields().end() ? typeOfField(state, made->type, *field) : KnownType();
}

}  // namespace

KnownType typeFromLaterUse(State& state, const Expression& block, const Expression& let, const KnownType& expected) {
    LookaheadCache& cache = cached(state.lookahead);
    if (!cache.blocks.contains(&block)) {
        findUses(state, block, cache);
        cache.blocks.insert(&block);
    }
    const auto uses = cache.ofLets.find(&let);
    KnownType type;
    for (const Use& use : uses != cache.ofLets.end() ? std::span(uses->second) : std::span<Use>()) {
        KnownType found = use.site != nullptr ? typeAt(state, *use.site, use.position) : expected;
        for (const std::size_t step : use.steps)
            found = isOneOf(found.name, {"()", "[]", "Vec", "Option", "Result"}) ? KnownType(found.argument(step))
                                                                                 : KnownType();
        refine(type, found);
    }
    return type;
}

}  // namespace ember::rust::language
