#include "core/base/text.h"
#include "core/rust/parser.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

namespace fs = std::filesystem;
using Kind = Token::Kind;

void skipVisibility(Tokens& tokens) {
    if (tokens.accept("pub") && tokens.at("("))
        tokens.take();
}

/// The name that a declaration seems to give; empty for none.
std::string_view declaredName(Tokens tokens) {
    for (; !tokens.empty() && !tokens.at("impl"); tokens.take()) {
        if (isInWordList(tokens.peek().text(), "fn struct enum trait type const static mod") && tokens.peek(1).isName())
            return tokens.peek(1).text();
    }
    return {};
}

}  // namespace

void Parser::declareAll(Tokens tokens) {
    m_in = tokens;
    if (Result<> read = attempt([&] { moduleContents(*m_scope, tokens, true); }); !read)
        m_sources.addGap(std::move(read.error()));
}

bool Parser::resume(const WaitingCall& waiting) {
    m_in = waiting.call;
    const std::optional<Tokens> tokens = expansion();
    if (tokens)
        within(*tokens, [&] { declarations(waiting.owner, waiting.condition); });
    return tokens.has_value();
}

void Parser::declarations(Item* owner, const Condition& outer) {
    const Level level(*this, 2);
    for (innerPrefix(); !m_in.empty();) {
        if (m_in.accept(";"))
            continue;
        const Tokens start = m_in;
        if (!m_in.list->isExpansion && !m_isInBody)
            m_expanded = 0;
        checkAt(m_in.here(), most::declarations, ++m_sources.counts.declarations);
        try {
            Prefix before = prefix();
            before.condition = outer && before.condition;
            declaration(owner, std::move(before), start.begin);
        } catch (const Failure& failure) {
            // In an expansion, going on could take as long as the macro likes.
            if (m_isInBody || m_in.list->isExpansion || m_sources.gaps.size() >= Sources::mostGaps)
                throw;
            m_sources.addGap(failure.error());
            m_in = start;
            skipDeclaration();
            // So that its name is not taken for one that a glob brings.
            const std::string_view lost = declaredName({start.list, start.begin, m_in.begin});
            if (owner == nullptr && !lost.empty() && !m_scope->names.contains(lost))
                bind(lost, {});
        }
    }
}

bool Parser::atDeclaration() const {
    const Token& token = m_in.peek();
    const Token& next = m_in.peek(1);
    if (token.kind != Kind::Name)
        return false;
    if (isOneOf(token.text(),
                {"pub", "use", "fn", "struct", "enum", "trait", "impl", "mod", "type", "extern", "static"}))
        return true;
    if (isOneOf(token.text(), {"const", "unsafe", "async"}))
        return next.isWord() && !next.is("move");
    return (token.is("union") && next.isName()) || (token.is("macro_rules") && next.is("!") && m_in.peek(2).isWord());
}

void Parser::skipDeclaration() {
    while (m_in.at("#") && m_in.peek(1).is("["))
        m_in.begin += 1 + m_in.peek(1).width;
    skipVisibility(m_in);
    const bool needsSemicolon =
        m_in.at("use") || m_in.at("static") || m_in.at("type") || (m_in.at("const") && m_in.peek(2).is(":"));
    while (!m_in.empty()) {
        const Token& token = m_in.take();
        // Braces before these hold a generic argument.
        if (token.is(";") || (token.is("{") && !needsSemicolon && !m_in.atPart('>') && !m_in.at(",")) ||
            (token.is("{") && m_isSkimming && !needsSemicolon && m_in.at(",")))
            return;
    }
}

/// The module in which it can be seen.
const Module* Parser::visibility() {
    const Module& own = m_scope->named();
    if (!m_in.accept("pub"))
        return &own;
    Tokens scope = m_in;
    scope = scope.at("(") ? scope.takeGroup() : Tokens{m_in.list};
    if (!scope.at("in") && !(scope.size() == 1 && isOneOf(scope.peek().text(), {"crate", "super", "self"})))
        return nullptr;
    m_in.take();
    if (scope.at("super") && own.parent != nullptr)
        return &own.parent->named();
    return scope.at("self") ? &own : own.crate->root;
}

Module& Parser::ownScope() {
    if (std::exchange(m_lacksScope, false)) {
        m_scope = &m_sources.addModule(*m_scope);
        m_scope->isBlock = true;
    }
    return *m_scope;
}

void Parser::bind(std::string_view name, Binding binding) {
    if (name != "_")
        ownScope().names[std::string(name)].push_back(std::move(binding));
}

void Parser::declaration(Item* owner, Prefix prefix, std::uint32_t first) {
    const Level level(*this, 2);
    const Condition& condition = prefix.condition;
    if (condition.possible == Condition::No)
        return skipDeclaration();
    if (m_in.at("macro_rules") && m_in.peek(1).is("!") && m_in.peek(2).isWord())
        return macroDefinition(prefix);
    if (atMacroCall())
        return macroDeclarations(owner, condition);

    std::string doc = docFrom(first);
    const std::uint32_t start = m_in.begin;
    const bool isPublic = m_in.at("pub");
    Binding binding{.visibleIn = visibility(), .condition = condition};
    if (m_in.accept("use")) {
        binding.macro = m_macros;
        useTree(std::move(binding));
        return m_in.expect(";");
    }
    if (m_in.at("mod"))
        return module(prefix, std::move(binding));
    if (m_in.at("extern") && m_in.peek(1).is("crate"))
        return externCrate(prefix, std::move(binding));
    m_in.accept("default");
    if (m_in.at("unsafe") && !m_in.peek(1).is("fn"))
        m_in.take();
    if (m_in.at("extern") && (m_in.peek(1).is("{") || m_in.peek(2).is("{")))
        return skipDeclaration();

    const auto declared = std::make_shared<Item>();
    declared->doc = std::move(doc);
    declared->attributes = std::move(prefix.attributes);
    declared->isPublic = isPublic;
    declared->module = &ownScope();
    declared->owner = owner;
    const std::size_t waiting = m_sources.waiting.size();
    try {
        binding.spaces = item(*declared, condition);
    } catch (const Failure&) {
        m_sources.waiting.resize(waiting);
        m_sources.unused.push_back(declared);
        throw;
    }
    declared->where = m_in.from(start);
    if (owner != nullptr) {
        m_sources.conditions[declared.get()] = {declared.get(), condition};
        return owner->members.push_back(declared);
    }
    m_scope->items.push_back(declared);
    binding.item = declared.get();
    if (!declared->name.empty())
        bind(declared->name, std::move(binding));
}

void Parser::macroDeclarations(Item* owner, const Condition& condition) {
    const Tokens start = m_in;
    if (const std::optional<Tokens> tokens = expansion()) {
        if (!m_rivalry.empty())
            failAt(m_in.from(start.begin), fmt::format("what this macro declares depends on {}", m_rivalry),
                   "Give that setting.");
        return within(*tokens, [&] { declarations(owner, condition); });
    }
    m_in.takeUntil("!");
    m_in.take();
    if (!m_isInBody)
        m_sources.waiting.push_back(
            {{start.list, start.begin, m_in.begin}, m_scope, owner, m_macros, condition, m_depth});
}

void Parser::module(const Prefix& prefix, Binding binding) {
    m_in.take();
    const Location where = m_in.here();
    const std::string called(name().text());
    const Module& around = m_scope->named();
    const Attribute* given = findAttribute(prefix.attributes, "path");
    const fs::path base = around.isInline ? around.folder : where.file->path.parent_path();
    const bool keepsMacros = findAttribute(prefix.attributes, "macro_use") != nullptr;

    Module& inner = m_sources.addModule(ownScope());
    inner.name = called;
    inner.isInline = m_in.at("{");
    inner.condition = inner.condition && prefix.condition;
    inner.folder = given != nullptr ? base / given->value.text : around.folder / called;
    checkAt(where, most::nameBytes, inner.folder.native().size());
    Tokens tokens;
    if (inner.isInline) {
        tokens = m_in.takeGroup();
    } else {
        m_in.expect(";");
        fs::path file = inner.folder;
        std::error_code error;
        if (given != nullptr)
            inner.folder = file.parent_path();
        else if (fs::is_regular_file(file / "mod.rs", error))
            file /= "mod.rs";
        else
            file += ".rs";
        // That of another platform may well be missing.
        if (prefix.condition.certain == Condition::No && !fs::exists(file, error))
            return;
        tokens = Tokens::of(m_sources.read(file, where));
        if (std::ranges::count(m_openFiles, tokens.list->file) > 0)
            failAt(where, fmt::format("the module {} contains itself", called), "Check that the source compiles.");
    }
    binding.spaces = InTypes;
    binding.module = &inner;
    bind(called, std::move(binding));
    moduleContents(inner, tokens, keepsMacros);
}

void Parser::moduleContents(Module& module, Tokens tokens, bool keepsMacros) {
    const Macro* const outer = m_macros;
    const Scoped scope(m_scope, &module);
    const Scoped openFiles(m_openFiles, m_openFiles);
    m_openFiles.push_back(tokens.list->file);
    m_sources.declared.insert(tokens.list);
    within(tokens, [&] {
        const Prefix own = innerPrefix();
        keepsMacros = keepsMacros || findAttribute(own.attributes, "macro_use") != nullptr;
        module.condition = module.condition && own.condition;
        if (own.condition.possible == Condition::No)
            m_in.begin = m_in.end;
        declarations(nullptr, {});
    });
    if (!keepsMacros)
        m_macros = outer;
}

/// `binding.import` is the path so far.
void Parser::useTree(Binding binding) {
    const Level level(*this, 2);
    std::vector<std::string>& names = binding.import;
    checkAt(m_in.here(), most::declarations, m_sources.counts.declarations += 1 + join(names, "::").size() / 32);
    if (m_in.accept("::") && names.empty() && !m_in.at("{") && !m_in.at("*"))
        names.emplace_back();
    do {
        checkAt(m_in.here(), most::importChain, names.size());

        if (m_in.at("{"))
            return inside("{", [&] { commaSeparated([&] { useTree(binding); }); });
        if (m_in.at("*") && !names.empty()) {
            m_in.take();
            return ownScope().globs.push_back({std::move(binding)});
        }
        if (m_in.at("$ty")) {
            Path given;
            within(m_in.takeGroup(), [&] { path(given, false); });
            for (PathSegment& segment : given.segments)
                names.push_back(std::move(segment.name));
        } else {
            names.emplace_back(name().text());
        }
    } while (m_in.accept("::"));
    if (names.back() == "self" && names.size() > 1) {
        names.pop_back();
        binding.spaces = InTypes;
    }
    std::string bound = names.back();
    if (m_in.accept("as"))
        bound = *m_sources.renames.emplace((m_in.at("_") ? m_in.take() : name()).text()).first;
    bind(bound, std::move(binding));
}

void Parser::externCrate(const Prefix& prefix, Binding binding) {
    m_in.takeUntil("crate");
    const std::string called(name().text());
    const std::string bound = m_in.accept("as") ? std::string(m_in.take().text()) : called;
    m_in.expect(";");
    Crate& crate = *m_scope->crate;
    const auto known = crate.dependencies.find(called);
    const Crate::Dependency dependency = known != crate.dependencies.end()
                                             ? known->second
                                             : Crate::Dependency{called == "self" ? &crate : nullptr, called};
    if (m_scope == crate.root && !m_isInBody) {
        crate.dependencies[bound] = dependency;
        if (dependency.crate != nullptr && findAttribute(prefix.attributes, "macro_use") != nullptr)
            crate.macroSources.push_back(dependency.crate);
    }
    binding.spaces = InTypes;
    if (dependency.crate != nullptr)
        binding.module = dependency.crate->root;
    else
        binding.import = {"", called};
    bind(bound, std::move(binding));
}

}  // namespace ember::rust
