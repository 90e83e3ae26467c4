// The lexer, the parser and macros. A tree is compared as text with all of its brackets.
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/rust/macros.h"
#include "core/rust/project.h"
#include "tests/support/support.h"

#include <QRegularExpression>
#include <fmt/format.h>

using namespace ember;
using namespace ember::rust;
using Texts = std::vector<std::string>;

namespace {

ProjectPtr projectOf(std::string text, int minor = 21) {
    return Project::fromTexts({{"main.rs", std::move(text)}}, BurnRelease{minor});
}

const Item& itemOf(const Project& project, std::string_view name) {
    for (const Item* item : project.items()) {
        if (item->name == name)
            return *item;
    }
    fail(ErrorCode::NotFound, project.gaps().empty() ? "no such item" : project.gaps().front().message());
}

Texts namesOf(const Project& project) {
    return transformed(project.items(), [](const Item* item) { return item->name; });
}

std::string shown(const Expression& expression, const Module& scope);

std::string shown(const Pattern& pattern, const Module& scope) {
    const Texts parts = transformed(pattern.parts, [&](const Pattern& part) { return shown(part, scope); });
    using enum Pattern::Form;
    switch (pattern.form) {
    case Wildcard: return "_";
    case Rest: return "..";
    case Name: return (pattern.isMutable ? "mut " : "") + pattern.name + (parts.empty() ? "" : "@" + parts[0]);
    case Literal:
    case Range: return shown(pattern.values.front(), scope);
    case Reference: return "&" + parts[0];
    case Slice: return fmt::format("[{}]", join(parts, " "));
    case Or: return fmt::format("<{}>", join(parts, "|"));
    case Struct: return fmt::format("{}{{{}: {}}}", pattern.path.text(), join(pattern.names, " "), join(parts, " "));
    default: return pattern.path.text() + (pattern.form == Path ? "" : fmt::format("({})", join(parts, " ")));
    }
}

std::string shown(const Expression& expression, const Module& scope) {
    using enum Expression::Form;
    switch (expression.form) {
    case Absent: return "_";
    case Integer: return std::to_string(expression.integer) + expression.text;
    case Float: return fmt::format("{}f{}", expression.real, expression.text);
    case Bool: return expression.integer != 0 ? "true" : "false";
    case String: return fmt::format("'{}'", expression.text);
    case Path: return expression.path.text();
    case Setting: return "?" + expression.text;
    case Macro: return shown(expand(expression, scope), scope);
    default: break;
    }
    static const std::map<Expression::Form, std::string> heads{
        {Tuple, "tuple"},       {Array, "array"},  {Repeat, "repeat"}, {Cast, "as"},
        {Field, "."},           {Index, "index"},  {Call, "call"},     {Try, "try"},
        {Closure, "fn"},        {Let, "let"},      {Matches, "is"},    {If, "if"},
        {Match, "match"},       {While, "while"},  {For, "for"},       {Break, "break"},
        {Continue, "continue"}, {Return, "return"}};
    Texts words{heads.contains(expression.form) ? heads.at(expression.form) : "", expression.text,
                expression.path.text(), expression.type.form != Type::Form::Inferred ? expression.type.text() : "",
                join(expression.names, ",")};
    for (const Pattern& pattern : expression.patterns)
        words.push_back(shown(pattern, scope));
    for (const Expression& operand : expression.operands)
        words.push_back(shown(operand, scope) + (operand.isStatement && operand.form != Let ? ";" : ""));
    std::erase(words, "");
    return expression.form == Block ? fmt::format("{{{}}}", join(words, " ")) : fmt::format("({})", join(words, " "));
}

/// The tree of a function with this body, without the outer braces.
std::string treeOf(const std::string& body, const std::string& before = {}) {
    const ProjectPtr project = projectOf(before + "\nfn f(x: T) { " + body + " }");
    const Item& function = itemOf(*project, "f");
    const std::string text = shown(function.body(), *function.module);
    return text.substr(1, text.size() - 2);
}

Error errorOf(const std::string& body, const std::string& before = {}) {
    const auto tree = attempt([&] { return treeOf(body, before); });
    return tree ? Error{.cause = "it was read"} : tree.error();
}

std::string repeated(std::string_view text, std::size_t count) {
    return join(Texts(count, std::string(text)), "");
}

void columns() {
    QTest::addColumn<QString>("before");
    QTest::addColumn<QString>("body");
    QTest::addColumn<QString>("tree");
}

void row(const char* body, const char* tree, const char* before = "") {
    QTest::addRow("%s %s", before, body) << before << body << tree;
}

void compareRow() {
    QFETCH(QString, before);
    QFETCH(QString, body);
    QFETCH(QString, tree);
    QCOMPARE(treeOf(body.toStdString(), before.toStdString()), tree.toStdString());
}

}  // namespace

class RustSyntaxTest : public QObject {
    Q_OBJECT

private slots:
    void literals_data() {
        columns();
        row("[1_000, 0xff_u8, 0b101, 0o17, 0x1f32]", "(array 1000 255u8 5 15 7986)");
        row("[1., 2.5e-3, 1e3, 3f32, 1_f64, 1E+2]", "(array 1f 0.0025f 1000f 3ff32 1ff64 100f)");
        row("18446744073709551615u64", "9223372036854775807u64");
        row("1.max(2)..3.", "(.. (max 1 2) 3f)");
        row("x.0.1.2", "(. 2 (. 1 (. 0 x)))");
        row("0..1.5", "(.. 0 1.5f)");
        row(R"(['a', '\'', '\u{e9}', 'é', b'\xff', '"'])", "(array 97char 39char 233char 233char 255u8 34char)");
        row("\"a\\x41\\\n   b\\\\\"", "'aAb\\'");
        row("r##\"a\"#\\n\"##", "'a\"#\\n'");
        row("br\"a\\\"", "(array 97u8 92u8)");
        row("\"a\r\nb\"", "'a\nb'");
        row("r#type /* a /* } */ b */ // }\n", "type");
    }
    void literals() { compareRow(); }

    void expressions_data() {
        columns();
        row("a - b - c * -d.e() as f32", "(- (- a b) (* c (as f32 (- (e d)))))");
        row("a = b += c || d && e == f | g ^ h & i << 1",
            "(= a (+= b (|| c (&& d (== e (| f (^ g (& h (<< i 1)))))))))");
        row("a<-1 && &&b == &mut *c", "(&& (< a (- 1)) (== (& (& b)) (&mut (* c))))");
        row("let v: Vec<Vec<u8>>= g::<A<B>>(a >> 2)?;", "(let Vec<Vec<u8>> v (try (call g (>> a 2))) _)");
        row("(a, (b), (c,), ())", "(tuple a b (tuple c) (tuple))");
        row("(x.f)(1).await[..][1..=2]", "(index (index (call (. f x) 1) (.. _ _)) (..= 1 2))");
        row("<Vec<u8> as Default>::default()", "(call Default::default)");
        row("S { a, b: 1, ..c }", "(S a,b a 1 c)");
        row("if a == S { b } else if (S { c }).c { }", "(if (== a S) {b} (if (. c (S c c)) {} _))");
        row("for i in 0.. { continue }", "(for i (.. 0 _) {(continue)})");
        row("'a: loop { break 'a 1 }", "(while 'a _ {(break 'a 1)})");
        row("if a { } *b = 1; match a { }.c() + 1", "(if a {} _) (= (* b) 1); (+ (c (match a)) 1)");
        row("let Some(a) = b else { return };", "(let Some(a) b {(return _)})");
        row("if let A(a) = b && let 1 = a && c { }", "(if (&& (&& (is A(a) b) (is 1 a)) c) {} _)");
        row("g(|| 1, move |a: u8, (b, _)| -> u8 { a | b }, async |a| a)",
            "(call g (fn 1) (fn move u8 a (b _) {(| a b)}) (fn a a))");
        row("unsafe { 1 } async move { 2 }; const { 3 }", "{1} {2}; {3}");
        row("#[allow(unused)] let a = #[inline] || 1; [#[a] 1; 2]", "(let a (fn 1) _) (repeat 1 2)");
        row("match a { | 1 | -2 if b => {} (c @ 3..=9, ..) => 1, &[d, e @ ..] => 2, S { f, ref mut g, h: N.., .. } => "
            "3, }",
            "(match <1|(- 2)> (c@(..= 3 9) ..) &[d e@..] S{f g h: f mut g (.. N _)} a b {} _ 1 _ 2 _ 3)");
    }
    void expressions() { compareRow(); }

    void macros_data() {
        columns();
        row("vec![1; 2]", "(call vec! (repeat 1 2))");
        row("s![0..4;2, -1]", "(call s! (tuple (.. 0 4) 2) (- 1))");
        row("format!(\"{a}\", a = 1)", "(call format! '{a}' (= a 1))");
        row("tracing::info!(%x, a = ?b)", "(call tracing::info!)");
        row("matches!(x, 1 | 2 if b)", "(match <1|2> _ x b true _ false)");
        row("m!(1 + 2)", "(* (+ 1 2) 3)", "macro_rules! m { ($a:expr) => { $a * 3 } }");
        row("m!(a: 1, 2; b: ;)", "(array (call a 1 2) (call b))",
            "macro_rules! m { ($($f:ident: $($v:expr),*;)+) => { [$($f($($v),*)),+] } }");
        row("m!(a => (b c) >>=)", "(+ 1 (+ 1 (+ 1 (+ 1 0))))",
            "macro_rules! m { () => { 0 }; ($t:tt $($r:tt)*) => { 1 + m!($($r)*) } }");
        row("[m!(-1), m!(a), m!(a + 1)]", "(array 1 2 3)",
            "macro_rules! m { ($a:literal) => { 1 }; ($a:ident) => { 2 }; ($a:expr) => { 3 } }");
        row("[n!(1), m!(1)]", "(array 2 1)",
            "macro_rules! n { (1) => { 2 }; ($a:expr) => { 1 } } macro_rules! m { ($a:expr) => { n!($a) } }");
        row("m!(Vec<Vec<u8>>, Some(a))", "(let Vec<Vec<u8>> Some(a) (call Vec::new) _)",
            "macro_rules! m { ($t:ty, $p:pat) => { let $p: $t = $t::new(); } }");
        row("m! { /// Text\n a }", "a", "macro_rules! m { (#[doc = $d:literal] $a:ident) => { $a } }");
        row("m!(y); y", "(let y 1 _) y", "macro_rules! m { ($a:ident) => { let $a = 1; } }");
    }
    void macros() { compareRow(); }

    void hygiene_data() {
        QTest::addColumn<QString>("body");
        QTest::addColumn<QString>("pattern");
        QTest::newRow("a macro's variable does not hide the caller's")
            << "macro_rules! m { ($a:expr) => {{ let x = 2; x * $a }} } m!(x)"
            << R"(\{\(let (x'\S+) 2 _\) \(\* \1 x\)\})";
        QTest::newRow("nor after the call")
            << "macro_rules! m { () => { let x = 2; } } m!(); x" << R"(\(let x'\S+ 2 _\) x)";
        QTest::newRow("a macro sees the variables at its definition")
            << "macro_rules! m { () => { x } } let x = 2; x + m!()" << R"(\(let (x'\S+) 2 _\) \(\+ \1 x\))";
        QTest::newRow("the caller's variable does not hide a function")
            << "macro_rules! m { () => { g() } } let g = 1; m!()" << R"(\(let g 1 _\) \(call self::g\))";
        QTest::newRow("a format captures the right one")
            << "macro_rules! m { () => {} } let x = 2; format!(\"{x}\")"
            << R"(\(let (x'\S+) 2 _\) \(call format! '\{x\}' \(= x \1\)\))";
    }
    void hygiene() {
        QFETCH(QString, body);
        QFETCH(QString, pattern);
        const QString tree = QString::fromStdString(treeOf(body.toStdString()));
        QVERIFY2(QRegularExpression(QRegularExpression::anchoredPattern(pattern)).match(tree).hasMatch(),
                 qPrintable(tree));
    }

    void conditions_data() {
        columns();
        row("#[cfg(test)] a(); #[cfg(not(test))] b();", "(call b);");
        row("#[cfg(windows)] { a } #[cfg(all(unix, target_os = \"linux\"))] { b }", "{b}");
        row("#[cfg(feature = \"a\")] x.b();", "(if ?feature.a {(b x);} _);");
        row("#[cfg(not(new))] let x = 1;", "(let x (if ?cfg.new {1} _) _)");
        row("#[cfg(any(unix, new))] a; #[cfg(all(windows, new))] b;", "a;");
        row("#[cfg(feature = \"log\")] { println!(\"{x}\"); } x", "x");
        row("S { #[cfg(new)] a: 1, #[cfg(test)] b: 2, #[cfg(not(new))] a: 3 }",
            "(S a (if ?cfg.new {3} (if ?cfg.new {1} _)))");
        row("g(#[cfg(test)] 1, #[cfg(new)] 2)", "(if ?cfg.new {(call g 2)} _)");
        row("match x { #[cfg(test)] 1 => 1, #[cfg(new)] 2 => 2 }", "(match 2 x ?cfg.new 2)");
        row("(cfg!(unix), cfg!(feature = \"a\"))", "(tuple true ?feature.a)");
        row("cfg_if::cfg_if! { if #[cfg(test)] { let a = 1; } else { let a = 2; } } a", "(let a 2 _) a");
    }
    void conditions() { compareRow(); }

    void declarations() {
        const ProjectPtr project = projectOf(R"(
            /// One.
            #[derive(Debug, burn::Config)]
            /// Two.
            pub struct S<'a, B: Backend + ?Sized, const D: usize = 2> where B: Clone {
                #[config(default = "[1, 2]")] pub(crate) a: &'a mut [T<B, { D + 1 }>; 3],
                #[cfg_attr(unix, serde(rename = "c"))] b: Box<dyn for<'b> Fn(&'b u8) -> u8 + Send>,
            }
            enum E { A = 1 << 2, B(u8, (u8,)), C { x: fn(u8) -> ! } }
            unsafe impl<B> Trait<B> for &S<'_, B> { const N: u8 = 1; pub const unsafe fn g(&mut self, (a, _): (u8, u8)) -> impl Iterator<Item = u8> + use<B> {} }
            unsafe extern "C" { fn c(); }
            #[test] fn t() {})");
        QVERIFY(project->gaps().empty());
        QCOMPARE(namesOf(*project), (Texts{"S", "E", ""}));
        const Item& type = itemOf(*project, "S");
        QCOMPARE(type.doc, "One.\nTwo.");
        QVERIFY(type.derives("Config") && type.isPublic);
        QCOMPARE(type.head.span(), (TextSpan{5, 24, 1}));
        QCOMPARE(transformed(type.generics.at(0).bounds, &Type::text), (Texts{"Backend", "Clone"}));
        QCOMPARE(type.generics.at(1).fallback.text(), "2");
        QCOMPARE(type.fields.at(0).type.text(), "&mut [T<B, { D + 1 }>; 3]");
        QCOMPARE(shown(findAttribute(type.fields[0].attributes, "config", "default")->value, *type.module),
                 "(array 1 2)");
        QCOMPARE(findAttribute(type.fields.at(1).attributes, "serde", "rename")->value.text, "c");
        QCOMPARE(itemOf(*project, "E").variants.at(1).fields.at(1).name, "1");
        const Item& method = *project->implsOf(&type)[0]->members.at(1);
        QVERIFY(method.takesSelf());
        QCOMPARE(method.parameters.at(0).type.text(), "&mut Self");
        QCOMPARE(method.owner->trait.text(), "Trait<B>");
    }

    void macrosDeclareItems() {
        const ProjectPtr project = projectOf(R"(
            later::make!(pub struct Early);
            mod later {
                macro_rules! make { ($v:vis struct $n:ident) => { $v struct $n; impl $n { crate::getter!(get, 7); } } }
                pub(crate) use make;
            }
            #[macro_export] macro_rules! getter { ($n:ident, $e:expr) => { fn $n() -> u8 { helper($e) } } }
            lazy_static! { static ref TABLE: u8 = 1; })");
        QVERIFY(project->gaps().empty());
        const Item& getter = *project->implsOf(&itemOf(*project, "Early"))[0]->members.at(0);
        QCOMPARE(shown(getter.body(), *getter.module), "{(call helper 7)}");
        QCOMPARE(getter.where.line(), 2U);
        QCOMPARE(itemOf(*project, "TABLE").form, Item::Form::Constant);
    }

    void aBodyMentionsWhatItsMacrosDo() {
        const ProjectPtr project = projectOf("macro_rules! m { () => { Net::new() } } fn f() { m!() /* Other */ }");
        QVERIFY(itemOf(*project, "f").mentions("Net"));
        QVERIFY(!itemOf(*project, "f").mentions("Other"));
    }

    void releasesSelect() {
        const std::string source = "#[since(14)] struct New; #[until(14)] struct Old;";
        QCOMPARE(namesOf(*projectOf(source, 13)), Texts{"Old"});
        QCOMPARE(namesOf(*projectOf(source, 14)), (Texts{"New", "Old"}));
        QCOMPARE(namesOf(*projectOf(source, 15)), Texts{"New"});
    }

    void aMistakeSparesTheRest() {
        const ProjectPtr project = projectOf("struct A { x u8 }\nimpl B { fn a(; fn b() {} }\nfn c() { 1 + }\n"
                                             "impl D { fn a() -> {} fn b() {} }\nstruct E;");
        QCOMPARE(namesOf(*project), (Texts{"c", "", "E"}));
        QCOMPARE(project->items()[1]->members.size(), 1U);
        QCOMPARE(project->gaps().size(), 3U);
        QVERIFY_CONTAINS(project->gaps()[0].message(), "main.rs, line 2, column 14: this '(' has no partner");
        QVERIFY_CONTAINS(project->gaps()[1].message(), "line 1, column 14: expected ':', but found 'u8'");
        QVERIFY_CONTAINS(attempt([&] { itemOf(*project, "c").body(); }).error().message(), "line 3, column 14");
        QVERIFY_CONTAINS(errorOf("m!(1)", "macro_rules! m { () => {} }").cause, "no rule of the macro m!");
        QVERIFY_CONTAINS(errorOf("json!({ \"a\": 1 })").cause, "json! cannot be followed");
    }

    void limitsHold_data() {
        QTest::addColumn<QString>("before");
        QTest::addColumn<QString>("body");
        const auto add = [](const char* name, const std::string& body, const char* before = "") {
            QTest::newRow(name) << before << QString::fromStdString(body);
        };
        constexpr std::size_t many = 50'000;
        add("brackets", repeated("(", many) + repeated(")", many));
        add("blocks", repeated("{", many) + repeated("}", many));
        add("operators", repeated("1 + ", many) + "1");
        add("chains in chains", repeated("(", 100) + "1" + repeated(repeated(" + 1", 100) + ")", 100));
        add("signs", repeated("-", many) + "1");
        add("methods", "x" + repeated(".f()", many));
        add("branches", repeated("if a {} else ", many) + "{}");
        add("closures", repeated("|| ", many) + "1");
        add("types", "let a: " + repeated("A<", many) + ";");
        add("patterns", "let " + repeated("&", many) + "a;");
        add("modules", repeated("mod a {", many) + repeated("}", many));
        add("foreign macros", repeated("vec![", many) + repeated("]", many));
        add("recursion", "m!()", "macro_rules! m { () => { m!() } }");
        add("doubling", "m!(a)", "macro_rules! m { ($($t:tt)*) => { m!($($t)* $($t)*) } }");
        add("branching", "m!(" + repeated("a ", 40) + ")",
            "macro_rules! m { () => {}; (a $($t:tt)*) => { m!($($t)*); m!($($t)*); } }");
    }
    void limitsHold() {
        QFETCH(QString, before);
        QFETCH(QString, body);
        QCOMPARE(errorOf(body.toStdString(), before.toStdString()).code, ErrorCode::LimitExceeded);
    }

    void longCodeIsWithinThem() {
        QCOMPARE(errorOf("x" + repeated(".f(1 + 2)", 200)).cause, "it was read");
        QCOMPARE(errorOf(repeated("let x = x.f();", 20'000)).cause, "it was read");
    }
};

QTEST_GUILESS_MAIN(RustSyntaxTest)
#include "rust_syntax_test.moc"
