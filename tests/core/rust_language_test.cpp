// What rustc cannot judge: unknown values, the modes and the limits. The programs of tests/fixtures/rust/programs hold
// the language itself to rustc's results.
#include "tests/support/rust_run.h"
#include "tests/support/support.h"

#include <fmt/format.h>

#include <thread>

using namespace ember;
using namespace ember::test;
using Mode = rust::Interpreter::Mode;

namespace {

constexpr std::string_view declarations = R"(use burn::prelude::*; use burn::tensor::activation;
#[derive(Config)]
struct Sizes { width: usize, #[config(default = "width * 2")] hidden: usize, limit: Option<usize>, #[config(default = 0.5)] rate: f32, depth: usize }
#[derive(new)]
struct Made { a: usize, #[new(default)] b: usize, #[new(value = "a + 1")] c: usize, d: core::marker::PhantomData<u8> }
fn build(width: usize) -> usize { width }
fn lift<B: Backend, const D: usize>(x: Tensor<B, D>) -> usize { D }
fn takes_three<B: Backend>(x: Tensor<B, 3>) -> Tensor<B, 3> { x }
)";

/// The code is on line 10, and has a tensor `x` of n × 4.
std::string sourceOf(const QString& code) {
    return fmt::format("{}fn f<B: Backend>(x: Tensor<B, 2>) -> impl Sized {{ let [n, _] = x.dims();\n{}\n}}",
                       declarations, code.toStdString());
}

std::string outcomeOf(RustRun& run) {
    try {
        const rust::Value value = run.call("f", {run.input("x", {SymbolicDim::symbol("n"), 4})});
        return value.unknown() != nullptr ? "unknown: " + value.unknown()->why.message()
                                          : "gives " + shown(value) + ".";
    } catch (const Failure& failure) {
        return "failed: " + failure.error().message();
    } catch (const rust::Undecided& undecided) {
        const rust::Unknown* open = undecided.value.unknown();
        return "undecided: " + (open != nullptr ? open->why.cause : undecided.value.describe());
    }
}

void addColumns() {
    QTest::addColumn<QString>("code");
    QTest::addColumn<QString>("outcome");
}

void addRow(const char* code, const char* outcome) {
    QTest::newRow(code) << code << outcome;
}

void checkRow(Mode mode = Mode::Strict) {
    QFETCH(QString, code);
    QFETCH(QString, outcome);
    RustRun run(sourceOf(code), {.mode = mode});
    QVERIFY_CONTAINS(outcomeOf(run), outcome.toStdString());
}

/// The arguments that `build` gets while the code is explored.
std::string builtBy(const QString& code) {
    std::string seen;
    rust::Interpreter::Observer observer;
    observer.called = [&](const rust::Callee& callee, const rust::Values& arguments, const rust::Value&,
                          rust::Location) {
        if (callee.function != nullptr && callee.function->name == "build")
            seen += (seen.empty() ? "" : " ") + shown(arguments.front());
    };
    RustRun run(sourceOf(code), {.mode = Mode::Exploring, .observer = observer});
    outcomeOf(run);
    return seen;
}

}  // namespace

class RustLanguageTest : public QObject {
    Q_OBJECT

private slots:
    void derives_data() {
        addColumns();
        addRow("Sizes::new(3, 1)", "gives Sizes { width: 3, hidden: 6, limit: None, rate: 0.5, depth: 1 }.");
        addRow("Sizes::new(3, 1).with_limit(Some(2)).with_hidden(9)", "hidden: 9, limit: Some(2)");
        addRow("Sizes::new(3)", "line 10, column 1: Sizes::new takes 2 arguments, not 1");
        addRow("Sizes::load(\"config.json\").unwrap().width", "this Sizes is read from a file");
        addRow("Made::new(1)", "gives Made { a: 1, b: 0, c: 2, d: PhantomData }.");
    }
    void derives() { checkRow(); }

    void panicsAtItsLine_data() {
        addColumns();
        addRow("let a = 2usize; a - 3", "the code panics here: 2 - 3 overflows usize");
        addRow("let a: u8 = 200; a + 100", "line 10");
        addRow("let a = 0; 1 / a", "1 is divided by zero");
        addRow("1u32 << 32", "overflows");
        addRow("[1, 2][2]", "the index is 2, but the length is 2");
        addRow("let a = 3; assert!(a < 2, \"{a} is too large\")", "3 is too large");
        addRow("assert_eq!(x.dims()[1], 5)", "the number 4 and the number 5");
        addRow("todo!()", "line 10");
    }
    void panicsAtItsLine() { checkRow(); }

    void infersRanks_data() {
        addColumns();
        addRow("let y: Tensor<B, 4> = x.unsqueeze(); y", "gives f32 1 × 1 × n × 4.");
        addRow("takes_three(x.unsqueeze())", "gives f32 1 × n × 4.");
        addRow("let y = x.unsqueeze(); takes_three(y)", "gives f32 1 × n × 4.");
        addRow("let y: Option<(Tensor<B, 3>, u8)> = if n > 0 { Some((x.unsqueeze(), 1)) } else { None }; y",
               "1 × n × 4");
        addRow("let mut all: Vec<Tensor<B, 3>> = vec![]; all.push(x.unsqueeze()); all", "gives [f32 1 × n × 4].");
        addRow("let mut y = x.clone().unsqueeze::<3>(); y = x.unsqueeze(); y", "gives f32 1 × n × 4.");
        addRow("type T<B> = Tensor<B, 1, Int>; T::<B>::zeros([2], &other::device())", "gives i64 2.");
        addRow("Tensor::<burn::backend::Autodiff<burn::backend::Wgpu>, 1>::ones([2], &Default::default())",
               "gives f32 2.");
        addRow("lift(x.unsqueeze::<5>())", "gives 5.");
        addRow("let y = x.unsqueeze(); let rank = lift(y.clone()); takes_three(y); rank", "gives 3.");
        addRow("x * <B as Backend>::FloatElem::default()", "gives f32 n × 4.");
    }
    void infersRanks() { checkRow(); }

    void readsTensorsWithoutBackends() {
        RustRun run("use burn::prelude::*;\n"
                    "fn ids<const D: usize>(x: Tensor<D>) -> Tensor<D, Int> { x.int() }\n"
                    "fn f(x: Tensor<2>) -> Tensor<3, Int> { ids(x.unsqueeze()) }",
                    {.release = {22}});
        QCOMPARE(outcomeOf(run), "gives i64 1 × n × 4.");
    }

    void comparesOpenSizes_data() {
        addColumns();
        addRow("(n > 0, n == 0, n + 1 > n, 2 * n >= 2, n == n)", "gives (true, false, true, true, true).");
        addRow("if n > 1 { 1 } else { 2 }", "undecided: the size n");
        addRow("if n / 2 > 0 { 1 } else { 2 }", "undecided: the size");
        addRow("if n % 2 == 0 { 1 } else { 2 }", "undecided: the size");
        addRow("match n { 1 => 1, _ => 2 }", "undecided: the size n");
        addRow("n as f64", "undecided: the size n");
        addRow("[1, 2][n]", "undecided: the size n");
        addRow("if n > 512 { panic!() } 7", "gives 7.");
        addRow("if n > 512 { println!(\"long\"); } 7", "gives 7.");
    }
    void comparesOpenSizes() { checkRow(); }

    void tiesSizesThatAreAsserted_data() {
        QTest::addColumn<QString>("code");
        QTest::addColumn<bool>("ties");
        QTest::newRow("assert_eq") << "assert_eq!(x.dims(), [8, 4]);" << true;
        QTest::newRow("assert") << "assert!(n == 8 && other::f());" << true;
        QTest::newRow("if") << "if n != 8 { return Err(1); }" << true;
        QTest::newRow("match") << "match n { 8 => {} _ => unreachable!() }" << true;
        QTest::newRow("either") << "assert!(n == 8 || other::f());" << false;
        QTest::newRow("unequal") << "assert_ne!(n, 8);" << false;
    }
    void tiesSizesThatAreAsserted() {
        QFETCH(QString, code);
        QFETCH(bool, ties);
        RustRun run(sourceOf(code));
        QCOMPARE(outcomeOf(run), "gives ().");
        QCOMPARE(run.tracer.expectations().size(), ties ? 1U : 0U);
    }

    void guessesNothing_data() {
        addColumns();
        addRow("other::f().0[1].unwrap() + 1", "line 10, column 1: the call of other::f cannot be followed");
        addRow("let mut a = 1; other::f(&mut a); a", "unknown: ");
        addRow("let mut a = (1, 2); other::f(&mut a.0); a", "gives (?, 2).");
        addRow("let mut a = vec![1]; a.shuffle(); a", "the method 'shuffle'");
        addRow("let a = vec![1]; a.shuffled(); a", "gives [1].");
        addRow("let mut a = vec![1]; a.iter_mut().scramble(); a", "unknown: ");
        addRow("let mut a = vec![1]; a[other::f()] = 2; a", "unknown: ");
        addRow("let mut a = vec![vec![1]]; a[other::f()].push(2); a", "unknown: ");
        addRow("let (mut a, mut b) = (1, 2); other::f(|| a += b); (a, b)", "gives (?, 2).");
        addRow("let mut a = 1; let mut add = || a += 1; other::f(|| add()); a", "unknown: ");
        addRow("let mut a = 1; other::all().for_each(|b| a += b); a", "unknown: ");
        addRow("let mut a = String::new(); write!(a, \"{}\", other::f()); a", "unknown: ");
        addRow("let mut a = 1; other::change!(a => 2); a", "unknown: ");
        addRow("let mut a: Sizes = other::f(); a.width = 3; (a.width, a.depth)", "gives (3, ?).");
        addRow("let a = std::cell::Cell::new(1); other::f(&a); a.get()", "unknown: ");
        addRow("let a = std::sync::Mutex::new(1); other::f(|| *a.lock().unwrap() = 2); *a.lock().unwrap()",
               "unknown: ");
        addRow("let k = || if n > 1 { Err(1) } else { Ok(2) }; match k() { Ok(_) => 3, Err(_) => 7 }",
               "undecided: the size n");
        addRow("static mut A: usize = 1; unsafe { A }", "unknown: ");
        addRow("if other::f() { 1 } else { 2 }", "undecided: the call of other::f");
        addRow("for _ in 0..other::f() {}", "undecided: ");
        addRow("(other::f() && false, other::f() || true)", "gives (false, true).");
        addRow("match other::f() { Ok(_) => 1, Err(e) => panic!(\"{e}\") }", "gives 1.");
        addRow("trait T { fn f(&self) -> u8; } struct A; impl A { fn f(&self) -> u8 { 1 } } "
               "impl T for A { fn f(&self) -> u8 { 2 } } fn any() -> Box<dyn T> { Box::new(A) } any().f()",
               "its type's own 'f' or that of T");
        addRow("0xffff_ffff_ffff_fff0u64 % 7", "more than 63 bits");
    }
    void guessesNothing() { checkRow(); }

    void doubtsWhatFollowsAPossibleError_data() {
        addColumns();
        const auto addCase = [](const std::string& body, const char* use, const char* outcome) {
            addRow(fmt::format("let k = || -> Result<u8, u8> {{ {} }}; {}", body, use).c_str(), outcome);
        };
        for (const char* body :
             {"other::f()?; Ok(3)", "if other::f() { return Err(1); } Ok(3)", "if other::f() { Err(1) } else { Ok(3) }",
              "let Some(_) = other::f() else { bail!(\"no\") }; Ok(3)", "ensure!(other::f()); Ok(3)",
              "match other::f() { Ok(_) => Ok(3), Err(e) => Err(e) }"}) {
            addCase(body, "(k().unwrap_or(7), k().is_ok(), k().ok().map_or(7, |a| a))", "gives (?, ?, ?).");
            addCase(body, "(k()?, k().unwrap(), k().map(|a| a + 1).expect(\"\"), k().unwrap_or_else(|_| panic!()))",
                    "gives (3, 3, 4, 3).");
            addCase(body, "match k() { Ok(a) => a, Err(_) => panic!() }", "gives 3.");
            addCase(body, "k()", "gives Ok(3).");
        }
        addCase("if other::f() { panic!() } Ok(3)", "k().unwrap_or(7)", "gives 3.");
        addRow("fn k() -> Option<u8> { other::f().ok()?; Some(3) } (k().unwrap_or(7), k().unwrap())", "gives (?, 3).");
        addRow("fn k(a: &mut u8) -> Result<(), u8> { other::f()?; *a = 2; Ok(()) } "
               "let (mut a, mut b) = (1, 1); let _ = k(&mut a); k(&mut b)?; (a, b)",
               "gives (?, 2).");
    }
    void doubtsWhatFollowsAPossibleError() {
        checkRow();
        checkRow(Mode::Exploring);
    }

    void keepsOtherCratesApart_data() {
        addColumns();
        addRow("activation::relu(x)", "gives f32 n × 4.");
        addRow("other::activation::relu(x)", "unknown: ");
        addRow("use other::relu; relu(x)", "unknown: ");
        addRow("use other::*; relu(x)", "unknown: ");
        addRow("use tch::Tensor; Tensor::cat(vec![x], 0)", "unknown: ");
        addRow("use smallvec::Vec; Vec::new()", "unknown: ");
        addRow("use ndarray::s; s![0..1]", "unknown: ");
        addRow("intrinsic::is_constructing()", "unknown: ");
    }
    void keepsOtherCratesApart() { checkRow(); }

    void tellsMethodsApartByTheirArguments() {
        RustRun run(R"(use burn::{nn::Relu, prelude::*};
trait Block<B: Backend> { fn forward(&self, x: Tensor<B, 2>, axis: usize) -> Tensor<B, 2>; }
impl<B: Backend> Block<B> for Relu { fn forward(&self, x: Tensor<B, 2>, axis: usize) -> Tensor<B, 2> { self.forward(x).sum_dim(axis) } }
fn f<B: Backend>(mut x: Tensor<B, 2>) -> Tensor<B, 2> { for block in [&Relu::new() as &dyn Block<B>] { x = block.forward(x, 1); } x })");
        QCOMPARE(outcomeOf(run), "gives f32 n × 1.");
    }

    void keepsAskingForASetting() {
        RustRun run(sourceOf("") + "fn g(start: i64) { Tensor::arange(start..9, &device).reshape([1, -1]) }");
        const rust::Value result =
            run.call("g", {rust::unknownValue({.name = "start", .why = {.option = Option::Setting}, .type = {"i64"}})});
        QVERIFY(result.unknown() != nullptr && result.unknown()->why.option == Option::Setting);
    }

    void ignoresReportsAndTiming() {
        RustRun run(sourceOf("let start = std::time::Instant::now(); let mut y = x;"
                             "println!(\"{} {:?}\", y.clone().sum().into_scalar() as f64 / n as f64, start.elapsed());"
                             "tracing::info!(size = %n, \"done\"); log::debug!(\"{y}\"); y"));
        QCOMPARE(outcomeOf(run), "gives f32 n × 4.");
    }

    void mergesUndecidedWays_data() {
        addColumns();
        addRow("let (mut a, mut b) = (1, 1); if other::f() { a = 2; b = 3; } else { b = 3; } (a, b)", "gives (?, 3).");
        addRow("if other::f() { (1, 2) } else { (1, 3) }", "gives (1, ?).");
        addRow("let mut a = 1; if other::f() { a = 2; return 5; } a + 4", "gives 5.");
        addRow("if other::f() { return 1; } 2", "unknown: ");
        addRow("let mut a = 0; for i in 0..3 { if other::f() { break; } a = 1; } a", "unknown: ");
        addRow("let (mut a, mut b) = (0, 0); for _ in other::f() { b = a; a = 1; } (a, b)", "gives (?, ?).");
        addRow("let mut a = vec![]; while other::f() { a.push(1); } a", "unknown: ");
        addRow("let mut a = 0; for i in 0..5 { a += i; } a", "gives 10.");
        addRow("let mut a = 0; for i in 0..1_000_000_000 { a = 1 - a; } (a, 2)", "gives (?, 2).");
        addRow("let a = [1][3]; (a, 2)", "gives (?, 2).");
        addRow("fn set(a: &mut u8) { if other::f() { return; } *a = 2; } let mut a = 1; set(&mut a); a", "unknown: ");
    }
    void mergesUndecidedWays() { checkRow(Mode::Exploring); }

    void exploresAllOfAProgram_data() {
        addColumns();
        addRow("match other::f() { other::A => build(1), other::B { w } => build(w), _ => build(3) }", "1 ? 3");
        addRow("let mut a = 1; if other::f() { a = 2; build(a); } else { build(a); } build(a)", "2 1 ?");
        addRow("let a = 4; std::thread::spawn(move || { build(a); }).join()", "4");
        addRow("other::block_on(async { build(5) })", "5");
        addRow("for _ in other::f() { build(6); }", "6");
        addRow("for a in [3, 5, 7] { build(a); for i in 0..30 { other::step(i); } }", "3 5 7");
        addRow("for a in 0..99 { build(a); for i in 0..30 { other::step(i); } }", "0 1 ?");
        addRow("let mut a = 3; while other::f() { build(a); a += 2; }", "3 ?");
        addRow("fn spin() { loop {} } for _ in 0..9 { spin(); } build(7)", "7");
        addRow("fn deep(a: u8) { deep(a); deep(a); } deep(0); build(8)", "8");
        addRow("fn stop() { panic!() } stop(); let Some(a) = other::f() else { return; }; build(9)", "9");
        addRow("if other::f() { panic!(); } build(Sizes::new(5, 1).hidden)", "10");
    }
    void exploresAllOfAProgram() {
        QFETCH(QString, code);
        QFETCH(QString, outcome);
        QCOMPARE(builtBy(code), outcome.toStdString());
    }

    void replacesStructsWhileExploring() {
        std::optional<rust::Value> saved;
        rust::Interpreter::Observer observer;
        observer.replace = [&](const rust::Item& type, bool) { return type.name == "Sizes" ? saved : std::nullopt; };
        RustRun run(
            sourceOf("let parsed: Sizes = other::parse().unwrap();"
                     "(Sizes::new(1, 1).with_hidden(2).hidden, Sizes::load(\"a\").unwrap().width, parsed.depth)") +
                "fn saved() -> Sizes { Sizes::new(7, 3) }",
            {.mode = Mode::Exploring, .observer = observer});
        saved = run.call("saved");
        QCOMPARE(outcomeOf(run), "gives (14, 7, 3).");
    }

    void sketchesTheRest() {
        RustRun run(sourceOf("let mut y = other::warp(x.tanh());\n"
                             "if other::f() { y = y.exp(); }\n"
                             "if other::early() { return y; }\n"
                             "let y = y.unheard_of(3);\n"
                             "y.log()"),
                    {.mode = Mode::Sketching});
        const rust::Value result = run.call("f", {run.input("x", {SymbolicDim::symbol("n"), 4})});
        QVERIFY(result.tensor() != nullptr);
        run.tracer.output("y", result.tensor()->traced);
        const std::string sketch = run.tracer.finish().sketch;
        for (const char* part : {"tanh(", "log(", "other::warp", "other::f", "other::early", "unheard_of"})
            QVERIFY_CONTAINS(sketch, part);
    }

    void notesWhatEachLineGives() {
        RustRun run(sourceOf("let mut y = x.clone()\n"
                             "    .transpose()\n"
                             "    .sum_dim(0).transpose();\n"
                             "for _ in 0..2 { y = Tensor::cat(vec![y, x.clone()], 1); }\n"
                             "y"));
        QCOMPARE(outcomeOf(run), "gives f32 n × 9.");
        std::string notes;
        for (const auto& [line, results] : run.tracer.lines)
            notes += fmt::format("{}: {} to {}\n", line.second, results.first, results.second);
        QCOMPARE(notes, "10: f32 n × 4 to f32 n × 4\n11: f32 4 × n to f32 4 × n\n12: f32 n × 1 to f32 n × 1\n"
                        "13: f32 n × 5 to f32 n × 9\n14: f32 n × 9 to f32 n × 9\n");
    }

    void staysWithinLimits_data() {
        addColumns();
        addRow("loop {}", "steps of Rust code");
        addRow("fn deep() { deep() } deep()", "nested calls");
        addRow("vec![0; 1 << 40]", "limit");
        addRow("let mut a = None; loop { a = Some(Box::new(a)); }", "nesting");
        addRow("let mut f = || 1; loop { f = move || f(); }", "nesting");
        addRow("let mut a = String::from(\"a\"); loop { a = a.clone() + &a; }", "limit");
        addRow("let mut a = (1, 1); for _ in 0..60 { a = (a, a); } a == a", "limit");
        addRow("let mut a = other::f(); for _ in 0..100_000 { a = a + 1; } a", "unknown: ");
        addRow("const A: usize = A; A", "limit");
        addRow("type A = Vec<A>; let a: A = vec![];", "limit");
        addRow("struct A; impl std::ops::Deref for A { fn deref(&self) -> &A { self } } A.b()", "limit");
        addRow("#[derive(Default)] struct A(A); A::default()", "limit");
    }
    /// On a thread, as in the window.
    void staysWithinLimits() {
        QFETCH(QString, code);
        QFETCH(QString, outcome);
        RustRun run(sourceOf(code));
        std::string actual;
        std::thread([&] { actual = outcomeOf(run); }).join();
        QVERIFY_CONTAINS(actual, outcome.toStdString());
    }

    void isCancelledInEachMode() {
        for (const Mode mode : {Mode::Strict, Mode::Sketching, Mode::Exploring}) {
            RustRun run(sourceOf("loop {}"), {.mode = mode});
            run.progress.cancel();
            const Result<rust::Value> result = attempt([&] { return run.call("build", {rust::integerValue(1)}); });
            QVERIFY(!result && result.error().code == ErrorCode::Cancelled);
        }
    }
};

QTEST_GUILESS_MAIN(RustLanguageTest)
#include "rust_language_test.moc"
