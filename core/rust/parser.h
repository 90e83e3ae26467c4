#pragma once

#include "core/rust/locals.h"
#include "core/rust/module.h"
#include "core/rust/source_limits.h"

#include <utility>

namespace ember::rust {

struct MacroCall {
    Result<Expression> meaning;
};

/// `if setting { expression }`, in place.
void guard(Expression& expression, const std::string& setting);
/// Makes the expression the first operand of a new one.
void wrap(Expression& expression, Expression::Form form);

/// A recursive descent that expands macros as it meets them, and puts declarations in their modules. Its functions fill
/// in nodes that lie on the heap, which keeps its frames small.
class Parser {
public:
    explicit Parser(Module& scope, const Macro* macros = nullptr, std::size_t depth = 0);

    /// What cannot be read becomes a gap.
    void declareAll(Tokens tokens);
    /// False where there is still no such macro.
    bool resume(const WaitingCall& waiting);
    const Macro* macros() const { return m_macros; }

    /// A function's block or a constant's value.
    Expression body(Tokens tokens, std::vector<Locals::Variable> parameters);

private:
    using Variables = std::vector<Locals::Variable>;

    /// Gives a member another value while it lives.
    template <typename T>
    class Scoped {
    public:
        Scoped(T& member, std::type_identity_t<T> value)
            : m_member(member), m_old(std::exchange(member, std::move(value))) {}
        ~Scoped() { m_member = std::move(m_old); }
        Scoped(const Scoped&) = delete;
        Scoped& operator=(const Scoped&) = delete;

    private:
        T& m_member;
        T m_old;
    };

    /// One level of the tree.
    class Level {
    public:
        explicit Level(Parser& parser, std::size_t count = 1);
        ~Level();
        Level(const Level&) = delete;
        Level& operator=(const Level&) = delete;

    private:
        Parser& m_parser;
        std::size_t m_depth;
        std::size_t m_deepest;
    };

    /// The attributes before something.
    struct Prefix {
        Attributes attributes;
        Condition condition;
    };

    /// `read` must consume all of `tokens`.
    template <typename Read>
    void within(Tokens tokens, Read read) {
        const Scoped input(m_in, tokens);
        const Scoped structs(m_allowsStructs, true);
        read();
        if (!m_in.empty())
            m_in.refuse("nothing more");
    }
    /// The same for the brackets at the front, which are only passed while skimming.
    template <typename Read>
    void inside(std::string_view opener, Read read) {
        const Tokens group = m_in.takeGroup(opener);
        if (!m_isSkimming)
            within(group, read);
    }
    /// Up to the end. Whether the last has no comma.
    template <typename Read>
    bool commaSeparated(Read read) {
        while (!m_in.empty()) {
            read();
            if (m_in.empty())
                return true;
            m_in.expect(",");
        }
        return false;
    }

    /// All that the current level has read so far goes one level down.
    void sink();
    const Token& name();

    // parse_attributes.cpp
    Prefix prefix();
    /// Passes the `#![…]` at the start of a file or a block.
    Prefix innerPrefix();
    void addAttribute(Prefix& prefix, Tokens tokens);
    void attribute(Attribute& out, std::string_view parent);
    void codeIn(const Token& literal, Expression& out);
    /// The comment before the tokens from `first` to here.
    std::string docFrom(std::uint32_t first) const;

    // parse_types.cpp
    void path(Path& out, bool isInType);
    bool atPath() const;
    void genericArguments(std::vector<Type>& out);
    void constantArgument(Type& out);
    void type(Type& out, bool allowsPlus = true);
    void bracketedType(Type& out);
    void functionType();
    void bounds(std::vector<Type>& out, bool allowsPlus = true);
    void skipBinder();
    void generics(std::vector<GenericParameter>& out);
    void whereClause(std::vector<GenericParameter>& parameters);

    // parse_patterns.cpp
    /// The variables that it binds, which are not declared yet.
    Variables pattern(Pattern& out, bool allowsOr = true);
    void alternatives(Pattern& out);
    void singlePattern(Pattern& out);
    void binding(Pattern& out);
    void pathPattern(Pattern& out);
    void fieldPattern(Pattern& out);
    void rangePattern(Pattern& out);
    void rangeBound(Expression& out);
    bool patternList(Pattern& out, std::string_view opener);

    // parse_expressions.cpp
    void expression(Expression& out, int precedence = 0);
    void operators(Expression& out, std::uint32_t first, int precedence);
    void rangeEnd(Expression& out);
    void unary(Expression& out);
    void postfix(Expression& out, std::uint32_t first);
    void member(Expression& out);
    void primary(Expression& out);
    void pathExpression(Expression& out);
    void variableOrItem(Expression& out, const Token& name);
    void structFields(Expression& out);
    void array(Expression& out);
    void closure(Expression& out);
    void jump(Expression& out);
    bool atOperand() const;
    /// Adds an element, unless `cfg` turns it off. `setting` becomes what it hangs on.
    void element(Expression& list, std::string& setting);
    /// Whether the last has no comma.
    bool elements(Expression& list, std::string_view opener, std::string& setting);

    // parse_literals.cpp
    void literal(Expression& out);

    // parse_statements.cpp
    bool atBlockLike() const;
    void blockLike(Expression& out);
    void block(Expression& out);
    void statements(Expression& block);
    void statement(Expression& block);
    void statementExpression(Expression& out);
    void let(Expression& out);
    void condition(Expression& out);
    void conditional(Expression& out);
    void arm(Expression& match);
    std::string label();

    // parse_macros.cpp
    bool atMacroCall() const;
    /// What the call at the front expands to. Nothing, with the call left there, for a foreign macro.
    std::optional<Tokens> expansion();
    Tokens included(Tokens arguments, Location call);
    void macroExpression(Expression& out);
    void foreignArguments(Expression& call, std::string_view name);
    void addCaptures(Expression& call, const Token& format);
    void macroDefinition(const Prefix& prefix);
    bool fragment(std::string_view kind, Tokens& input);
    void skimFragment(std::string_view kind);

    // parse_modules.cpp
    void declarations(Item* owner, const Condition& outer);
    void declaration(Item* owner, Prefix prefix, std::uint32_t first);
    void macroDeclarations(Item* owner, const Condition& condition);
    bool atDeclaration() const;
    void skipDeclaration();
    const Module* visibility();
    void module(const Prefix& prefix, Binding binding);
    void moduleContents(Module& module, Tokens tokens, bool keepsMacros);
    void useTree(Binding binding);
    void externCrate(const Prefix& prefix, Binding binding);
    void bind(std::string_view name, Binding binding);
    /// The module or block that is being read. A block gets its scope here.
    Module& ownScope();

    // parse_items.cpp
    /// The namespaces that it lies in.
    Spaces item(Item& out, const Condition& condition);
    void nameItem(Item& out, Item::Form form);
    Spaces structure(Item& out);
    void fields(std::vector<Field>& out);
    void enumeration(Item& out);
    void function(Item& out);
    void parameter(Item& function, Variables& variables);
    void constant(Item& out);
    void alias(Item& out);
    void trait(Item& out);
    void impl(Item& out, const Condition& condition);
    void setBody(Item& out, Tokens tokens, Variables parameters);

    Sources& m_sources;
    Module* m_scope;
    const Macro* m_macros;
    Tokens m_in;
    std::size_t m_depth;
    std::size_t m_deepest;
    std::uint64_t m_expanded = 0;
    bool m_allowsStructs = true;  ///< Not in a condition, where a brace starts the block.
    bool m_isSkimming = false;    ///< Only the end of a macro's fragment is sought.
    bool m_isInBody = false;
    bool m_lacksScope = false;  ///< The current block has declared nothing yet.
    Locals m_locals;
    Variables m_bound;                           ///< By the pattern that is being read.
    std::string m_rivalry;                       ///< The setting that the last expansion's macro hangs on.
    std::vector<const SourceFile*> m_openFiles;  ///< Of the modules around this one.
};

/// Defines the macros of std and of common crates that declare something or take patterns.
void addWellKnownMacros(Sources& sources);
/// Whether a macro of this name only reports or checks.
bool isReportingMacro(std::string_view name);

}  // namespace ember::rust
