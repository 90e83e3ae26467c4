#include "core/base/text.h"
#include "core/rust/macro_rules.h"
#include "core/rust/macros.h"
#include "core/rust/parser.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

using Form = Expression::Form;
using Kind = Token::Kind;

constexpr std::string_view wellKnownMacros = R"(
macro_rules! matches {
    ($value:expr, $shape:pat $(if $test:expr)? $(,)?) => { match $value { $shape $(if $test)? => true, _ => false } };
}
macro_rules! lazy_static {
    ($($(#[$note:meta])* $reach:vis static ref $name:ident: $kind:ty = $value:expr;)*) => {
        $($(#[$note])* $reach static $name: $kind = $value;)*
    };
}
macro_rules! cfg_if {
    (if #[cfg($test:meta)] { $($then:item)* } $(else $($rest:tt)+)?) => {
        $(#[cfg($test)] $then)*
        $(#[cfg(not($test))] cfg_if! { $($rest)+ })?
    };
    (if #[cfg($test:meta)] { $($then:tt)* } $(else $($rest:tt)+)?) => {
        #[cfg($test)] cfg_if! { { $($then)* } }
        $(#[cfg(not($test))] cfg_if! { $($rest)+ })?
    };
    ({ $($last:tt)* }) => { $($last)* };
}
)";

bool has(Tokens tokens, std::string_view text) {
    return std::ranges::count(std::span(tokens.list->tokens).subspan(tokens.begin, tokens.size()), text, &Token::text) >
           0;
}

/// The text of a string, or of `concat!` on strings and the package's folder.
std::optional<std::string> constantText(Tokens tokens, const Crate& crate, bool isInConcat = false) {
    while (tokens.at("$expr"))
        tokens = tokens.takeGroup();
    if (tokens.peek().kind == Kind::String)
        return unescaped(tokens.peek());
    if (tokens.at("env") && has(tokens, "\"CARGO_MANIFEST_DIR\"") && !crate.packageFolder.empty())
        return crate.packageFolder.string();
    if (isInConcat || !tokens.accept("concat") || !tokens.accept("!"))
        return std::nullopt;
    std::string text;
    for (Tokens parts = tokens.takeGroup(); !parts.empty();) {
        const std::optional<std::string> part = constantText(parts.takeUntil(","), crate, true);
        if (!part)
            return std::nullopt;
        text += *part;
    }
    return text;
}

}  // namespace

void addWellKnownMacros(Sources& sources) {
    const SourceFile& text = sources.snippets.emplace_back(std::filesystem::path(), std::string(wellKnownMacros));
    Parser parser(*sources.addCrate({}, {}).root);
    parser.declareAll(Tokens::of(sources.lists.emplace_back(&text, lex(text, sources.gaps))));
    sources.wellKnownMacros = parser.macros();
}

bool isReportingMacro(std::string_view name) {
    return isInWordList(name, "print println eprint eprintln trace debug info warn error log event span trace_span "
                              "debug_span info_span warn_span error_span assert assert_eq assert_ne debug_assert "
                              "debug_assert_eq debug_assert_ne compile_error");
}

const Expression& expand(const Expression& call, const Module& /*from*/) {
    if (!call.macro->meaning)
        fail(call.macro->meaning.error());
    return *call.macro->meaning;
}

bool Parser::atMacroCall() const {
    Tokens rest = m_in;
    rest.accept("::");
    while (rest.peek().isWord() && rest.peek(1).is("::"))
        rest.begin += 3;
    return rest.peek(1).is("!") && (rest.peek().isName() || rest.at("$ty")) && rest.peek(2).kind == Kind::Open;
}

std::optional<Tokens> Parser::expansion() {
    if (m_isSkimming)
        return std::nullopt;
    const Tokens start = m_in;
    Path called;
    path(called, false);
    m_in.expect("!");
    const Tokens arguments = m_in.takeGroup();
    const Location call = m_in.from(start.begin);
    m_rivalry.clear();
    const Macro* macro = findMacro(called, *m_scope, m_macros);
    if (macro == nullptr && called.segments.back().name == "include")
        return included(arguments, call);
    if (macro == nullptr) {
        m_in = start;
        return std::nullopt;
    }
    if (m_sources.progress != nullptr)
        m_sources.progress->checkCancelled();
    const auto readFragment = [this](std::string_view kind, Tokens& input) { return fragment(kind, input); };
    const Expansion expanded = transcribe(*macro, arguments, call, readFragment, m_expanded);
    for (const auto& [mark, outer] : expanded.marks)
        m_locals.addMark(mark, outer, macro->locals);
    if (macro->hasRival)
        m_rivalry = macro->condition.setting;
    return expanded.tokens;
}

Tokens Parser::included(Tokens arguments, Location call) {
    if (has(arguments, "\"OUT_DIR\""))
        failAt(call, "this code is generated at build time",
               "Copy the generated file from target/ into the project, and name that file.");
    const std::optional<std::string> file = constantText(arguments, *m_scope->crate);
    if (!file)
        failAt(call, "the name of the included file is only known at build time", "Write its path as a string.");
    const Tokens tokens = Tokens::of(m_sources.read(call.file->path.parent_path() / *file, call));
    m_sources.declared.insert(tokens.list);
    if (m_isInBody)
        checkAt(call, most::expansion, m_expanded += tokens.size());
    return tokens;
}

void Parser::macroExpression(Expression& out) {
    const Level level(*this);
    const std::uint32_t first = m_in.begin;
    if (const std::optional<Tokens> tokens = expansion()) {
        const std::string setting = m_rivalry;
        out.form = Form::Tuple;
        within(*tokens, [&] {
            if (!m_in.empty())
                expression(out);
            m_in.accept(";");
        });
        if (!setting.empty())
            guard(out, setting);
        return;
    }
    path(out.path, false);
    m_in.expect("!");
    out.head = m_in.from(first);
    Tokens arguments = m_in.takeGroup();
    out.where = m_in.from(first);
    if (m_isSkimming)
        return;
    const std::string called = out.path.segments.back().name;
    if (called == "cfg") {
        const Condition condition = Condition::of(arguments, m_scope->crate->flags);
        out.form = condition.certain == Condition::Maybe ? Form::Setting : Form::Bool;
        out.integer = condition.certain == Condition::Yes ? 1 : 0;
        out.text = condition.setting;
        return;
    }
    while (called == "stringify" && arguments.size() > 2 && arguments.peek().text().starts_with('$'))
        arguments = arguments.takeGroup();
    if (called == "stringify" && arguments.size() == 1) {
        out.form = Form::String;
        out.text = arguments.peek().text();
        return;
    }

    const auto macro = std::make_shared<MacroCall>();
    Expression& call = *macro->meaning;
    call.form = Form::Call;
    call.where = out.where;
    call.head = out.head;
    call.operands.emplace_back(Form::Path, out.head, out.head).path = out.path;
    call.operands.front().path.segments.back().name += '!';
    const std::size_t outer = m_locals.size();
    try {
        within(arguments, [&] { foreignArguments(call, called); });
    } catch (const Failure& failure) {
        if (failure.error().code != ErrorCode::Unsupported)
            throw;
        call.operands.resize(1);
        if (!isReportingMacro(called))
            macro->meaning = tl::unexpected(errorAt(out.head, fmt::format("the macro {}! cannot be followed", called)));
    }
    m_locals.keep(outer);
    out.form = Form::Macro;
    out.macro = macro;
}

void Parser::foreignArguments(Expression& call, std::string_view name) {
    if (name == "vec")
        return array(call.operands.emplace_back(Form::Array, call.where, call.head));
    const Token* format = nullptr;
    commaSeparated([&] {
        if (format == nullptr && m_in.peek().kind == Kind::String)
            format = &m_in.peek();
        const bool isNamed = m_in.peek().isName() && m_in.peek(1).is("=");
        const std::string_view key = m_in.peek().text();
        Expression& argument = call.operands.emplace_back();
        expression(argument);
        if (isNamed)
            argument.operands.front().path = {{{std::string(key)}}};
        if (name == "s" && m_in.accept(";")) {
            wrap(argument, Form::Tuple);
            expression(argument.operands.emplace_back());
        }
    });
    if (format != nullptr)
        addCaptures(call, *format);
}

/// Passes by name each variable that a format captures and hygiene has respelt.
void Parser::addCaptures(Expression& call, const Token& format) {
    NameSet given;
    for (const Expression& argument : call.operands) {
        if (argument.form == Form::Assign)
            given.insert(argument.operands.front().path.text());
    }
    for (std::string_view rest : split(format.text(), '{')) {
        rest = rest.substr(0, std::ranges::find_if_not(rest, isWordCharacter) - rest.begin());
        const Locals::Variable* variable = m_locals.find(rest, format.mark);
        if (variable == nullptr || variable->spelling == rest || !given.emplace(rest).second)
            continue;
        Expression& argument = call.operands.emplace_back(Form::Assign, call.where, call.head);
        argument.text = "=";
        for (const std::string& name : {std::string(rest), variable->spelling})
            argument.operands.emplace_back(Form::Path, call.where, call.head).path.segments.emplace_back(name);
    }
}

void Parser::macroDefinition(const Prefix& prefix) {
    m_in.takeUntil("!");
    Macro macro{.name = m_in.take().text(), .previous = m_macros, .crate = m_scope->crate};
    macro.rules = m_in.takeGroup();
    macro.condition = prefix.condition && m_scope->condition;
    macro.locals = m_locals.size();
    m_in.accept(";");
    m_locals.startEra();
    if (macro.condition.distance() > 0) {
        const Path path{{{std::string(macro.name)}}};
        const Macro* rival = m_sources.macrosNamed.contains(macro.name) ? findMacro(path, *m_scope, m_macros) : nullptr;
        const bool isRival = rival != nullptr && rival->condition.possible != Condition::Yes;
        if (isRival && rival->condition.distance() < macro.condition.distance())
            return;
        macro.hasRival = isRival && rival->condition.distance() == macro.condition.distance();
    }
    m_macros = &m_sources.macros.emplace_back(std::move(macro));
    m_sources.macrosNamed.emplace(m_macros->name, m_macros);
    if (findAttribute(prefix.attributes, "macro_export") != nullptr && !m_isInBody)
        m_scope->crate->root->names[std::string(m_macros->name)].push_back(
            {.spaces = InMacros, .condition = m_macros->condition, .macro = m_macros});
}

bool Parser::fragment(std::string_view kind, Tokens& input) {
    const Token& token = input.peek();
    if (input.empty())
        return kind == "vis";
    if (isOneOf(kind, {"tt", "ident", "lifetime", "block", "literal"})) {
        Tokens value = input;
        while (value.at("$expr") &&
               value.peek().width ==
                   (value.list == input.list && value.begin == input.begin ? token.width : value.size()))
            value = value.takeGroup();
        const bool isWrapped = value.begin != input.begin;
        const bool isNegative = kind == "literal" && value.accept("-");
        const bool fits = kind == "tt" || (kind == "ident" && token.isWord() && !token.is("_")) ||
                          (kind == "lifetime" && token.kind == Kind::Lifetime) || (kind == "block" && token.is("{")) ||
                          (kind == "literal" && value.peek().isLiteral() && (!isWrapped || value.size() == 1));
        if (fits)
            input.begin += token.width + (isNegative && !isWrapped ? 1 : 0);
        return fits;
    }
    const Scoped tokens(m_in, input);
    const Scoped skimming(m_isSkimming, true);
    const Scoped structs(m_allowsStructs, true);
    const std::size_t outer = m_locals.size();
    const Result<> skimmed = attempt([&] { skimFragment(kind); });
    m_locals.keep(outer);
    constexpr std::size_t costOfFailure = 500;
    m_sources.counts.macroSteps += 8 * (m_in.begin - input.begin) + (skimmed ? 0 : costOfFailure);
    if (!skimmed && skimmed.error().code != ErrorCode::Unsupported)
        fail(skimmed.error());
    if (skimmed)
        input = m_in;
    return skimmed.has_value();
}

void Parser::skimFragment(std::string_view kind) {
    const auto ignored = std::make_unique<Expression>();
    if (kind.starts_with("expr") && !m_in.at("let") && !m_in.at("_")) {
        expression(*ignored);
    } else if (kind == "ty") {
        type(ignored->type);
    } else if (kind == "path") {
        path(ignored->path, true);
    } else if (kind == "pat" || kind == "pat_param") {
        pattern(ignored->patterns.emplace_back(), kind == "pat");
    } else if (kind == "vis") {
        visibility();
    } else if (kind == "meta") {
        if (!m_in.accept("unsafe"))
            path(ignored->path, false);
        if (m_in.peek().kind == Kind::Open)
            m_in.take();
        else if (m_in.accept("="))
            expression(*ignored);
    } else if (kind == "item" || kind == "stmt") {
        prefix();
        if (atDeclaration()) {
            skipDeclaration();
        } else if (kind == "stmt") {
            m_in.at("let") ? let(*ignored) : statementExpression(*ignored);
        } else if (atMacroCall()) {
            m_in.takeUntil("!");
            if (!m_in.take().is("{"))
                m_in.expect(";");
        } else {
            m_in.refuse("a declaration");
        }
    } else {
        m_in.refuse(kind);
    }
}

}  // namespace ember::rust
