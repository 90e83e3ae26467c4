// The language of sketches. tests/interop/test_sketches.py has real Burn judge what its modules compute.
#include "core/frontends/forward_pass.h"
#include "core/frontends/sketch/completion.h"
#include "core/frontends/sketch/vocabulary.h"
#include "core/media/scores.h"
#include "core/model/tree.h"
#include "core/runtime/session.h"
#include "tests/support/graphs.h"

#include <fmt/format.h>

#include <QStringEncoder>

#include <random>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

class SketchTest : public QObject {
    Q_OBJECT

    const fs::path m_sample = sourceFile("resources/samples/fashion-mnist");
    const Snapshot m_model = open(m_sample / "model.mpk");
    const std::string m_start = "sketch 1\ninput x: f32[batch, 1, 28, 28]\n";
    Progress m_progress;

    sketch::Compiled compile(const std::string& text) { return sketch::compile(text, *m_model, m_progress); }

    std::vector<double> firstOutput(const Model& model, const runtime::Inputs& inputs) {
        return valuesOf(runtime::Session(model).run(inputs, m_progress).front().tensor);
    }

    std::vector<double> logits(const Model& model, const ForwardPass& pass) {
        return firstOutput(*withForwardPass(model, pass, m_progress).accepted(),
                           {{"images", counting({1, 1, 28, 28})}});
    }

    static void compareClosely(const std::vector<double>& found, const std::vector<double>& wanted) {
        QCOMPARE(found.size(), wanted.size());
        for (std::size_t index = 0; index < found.size(); ++index)
            QVERIFY(std::abs(found[index] - wanted[index]) <= 1e-4 * (1 + std::abs(wanted[index])));
    }

private slots:
    void nearestInterpolationReadsWhereBurnDoes() {
        for (const std::string length : {"14", "length"}) {
            const sketch::Compiled compiled =
                compile("sketch 1\ninput x: f32[1, 1, " + length + "]\noutput y = interpolate(x, 16)\n");
            QCOMPARE(firstOutput(sketch::withSketch(*m_model, compiled), {{"x", counting({1, 1, 14})}}),
                     (std::vector<double>{0, 0, 1, 2, 3, 4, 5, 6, 7, 7, 8, 9, 10, 11, 12, 13}));
        }
    }

    void theSampleGivesWhatItsPackageFromPyTorchGives() {
        const Snapshot package = open(m_sample.string() + ".carton");
        compareClosely(
            logits(*m_model, readSketch(fixture("sketches/fashion.sketch"))),
            firstOutput(*package, {{package->graph->requiredInputs().front().name, counting({1, 1, 28, 28})}}));
    }

    void versionOneStillOpens() {
        const ForwardPass pass = readSketch(fixture("sketches/version-1.sketch"));
        compareClosely(logits(*m_model, pass), logits(*m_model, readSketch(fixture("sketches/fashion.sketch"))));
        const Runnable result = withForwardPass(*m_model, pass, m_progress);
        QCOMPARE(media::labelsOf(*result.model).back(), "a \"boot\"!");
        QCOMPARE(result.compiled->guesses, std::vector<std::size_t>{9});
        QCOMPARE(result.compiled->results.at(9), "f32 batch × 8 × 24 × 24 … f32 batch × 16 × 10 × 10");
        QCOMPARE(formatType(result.model->graph->outputs.at(1).type), "bool batch × 10");
    }

    void mistakesHaveTheirPlaceAndCause_data() {
        QTest::addColumn<QString>("steps");
        QTest::addColumn<QString>("message");
        const auto row = [](const char* steps, const char* message) { QTest::newRow(steps) << steps << message; };
        row("x = rleu(x)", "line 3, column 5: nothing is called 'rleu'. Did you mean 'relu'?");
        row("x = hiden(x)", "line 3, column 5: nothing is called 'hiden'. Did you mean 'hidden'?");
        row("x = relu(y)", "line 3, column 10: nothing is called 'y'");
        row("x = blocks.2.conv(x)", "line 3, column 12: 'blocks' has no '2'");
        row("x = blocks(x)", "line 3, column 5: 'blocks' is a list, and cannot be called. Loop over it");
        row("x = blocks.0(x)", "column 12: 'blocks.0' is none of Burn's own modules, so its forward pass is not known. "
                               "Call its parts: conv, norm.");
        row("x = blocks.0.pool(x)", "column 14: 'blocks.0.pool' has no weights");
        row("x = blocks.1.conv(x)",
            "column 19: 'blocks.1.conv' (Conv2d) needs 8 channels, not f32 batch × 1 × 28 × 28");
        row("x = hidden(flatten(x))", "column 12: 'hidden' (Linear) needs a last axis of 400, not f32 batch × 784");
        row("x = blocks.0.conv(x, strid=2)",
            "column 22: 'blocks.0.conv' (Conv2d) has no setting 'strid'. Did you mean 'stride'?");
        row("x = blocks.0.conv(x, stride=0)",
            "column 29: 'blocks.0.conv' (Conv2d) needs a whole number of 1 or more for 'stride'");
        row("x = blocks.0.conv(x, padding=sam)", "column 30: 'blocks.0.conv' (Conv2d) needs one of valid, same");
        row("x = hidden(x, as=Embedding)", "column 18: 'hidden' can only be Linear");
        row("x = max_pool2d(x)", "column 5: max_pool2d needs 'kernel'");
        row("x = max_pool2d(x, 29)", "column 16: max_pool2d needs a size of at least 29 on axis 2");
        row("x = softmax(x, 4)", "column 5: f32 batch × 1 × 28 × 28 has no axis 4");
        row("x = x + max_pool2d(x, 2)",
            "column 7: '+' cannot join f32 batch × 1 × 28 × 28 and f32 batch × 1 × 14 × 14");
        row("x = x + int(x)", "column 7: '+' cannot join f32");
        row("x = x * 0,5", "column 10: expected the end of the line, but found ','");
        row("x = relu(x\nx = relu(x)", "line 3, column 9: this '(' is not closed");
        row("for b in blocks {\noutput y = x", "line 3, column 17: this '{' is not closed");
        row("relu(x)", "line 3, column 5: expected '=', but found '('. A step gives its result a name");
        row("labels \"größe\" × 2", "line 3, column 16: '×' has no meaning");
        row("labels “a”", "line 3, column 8: a string needs straight double quotes");
        row("a, b = relu(x)", "column 4: there are 2 names for 1 value");
        row("if x { }", "column 4: a condition cannot be f32");
        row("burn 0.16", "line 3, column 1: 'burn' must come before");
        row("output x = x", "column 8: an input, an output or a tensor is already called 'x'");
        row("fn f(a) { return f(a) }\nx = f(x)", "levels of nesting");
        row("for a in range(9999) { for b in range(9999) { } }", "steps in a sketch");
        row("x = unfold4d(x, 9999, padding=9999)", "elements in the constants");
        row("x = relu(x)", "line 3, column 1: the sketch has no output");
    }

    void mistakesHaveTheirPlaceAndCause() {
        QFETCH(QString, steps);
        QFETCH(QString, message);
        const sketch::Compiled compiled = compile(m_start + steps.toStdString());
        QVERIFY(compiled.mistake);
        QVERIFY_CONTAINS(compiled.mistake->message(), message.toStdString());
    }

    void theVersionComesFirst() {
        QVERIFY_CONTAINS(compile("x = 1").mistake->cause, "starts with its version");
        QVERIFY_CONTAINS(compile("\n# later\nsketch 3").mistake->message(), "line 3, column 8: version 3");
    }

    void theStepsBeforeAMistakeHaveTheirShapes() {
        const sketch::Compiled compiled = compile(m_start + "x = flatten(x)\nx = (");
        QCOMPARE(compiled.results.at(3), "f32 batch × 784");
        QCOMPARE(compiled.graph->nodes.size(), 1U);
    }

    void unusedTensorsAndGuessesAreReported() {
        const Runnable result =
            withForwardPass(*m_model, {{}, m_start + "y = blocks.0.conv(x)  # guess\noutput z = x"}, m_progress);
        QCOMPARE(result.compiled->unread.size(), tensorsOf(m_model->tree).size());
        QVERIFY_CONTAINS(result.model->guesses.at(0).message, "1 guess marked: on line 3.");
        QVERIFY_CONTAINS(result.notes.at(0).message, "The sketch does not use blocks.0.conv.weight");
    }

    void aSketchAsPeopleSaveItGivesTheSame() {
        const TempFolder folder;
        const QString text = QString::fromStdString(readFile(fixture("sketches/fashion.sketch")));
        const auto wide = [](const QString& of) -> QByteArray {
            return QStringEncoder(QStringEncoder::Utf16LE, QStringEncoder::Flag::WriteBom).encode(of);
        };
        const auto with = [&](const char* before, const QString& after) {
            return QString(text).replace(before, after);
        };
        const std::vector<double> wanted = logits(*m_model, readSketch(fixture("sketches/fashion.sketch")));
        for (const QByteArray& bytes :
             {text.toUtf8().prepend("\xEF\xBB\xBF"), with("\n", "\r\n").toUtf8(), with("\n", "\r").toUtf8(),
              with("\n", " \n\n").toUtf8(), with("    ", "\t").toUtf8(), with(" = ", "\u00A0=\u00A0").toUtf8(),
              wide(with("\n", "\r\n"))})
            QCOMPARE(logits(*m_model, readSketch(folder.write("a.sketch", bytes.toStdString()))), wanted);
        QVERIFY_CONTAINS(attempt([&] { readSketch(folder.write("a.sketch", "sketch 1 # caf\xE9")); }).error().message(),
                         "UTF-8");
    }

    void aSketchIsFoundForEveryEpoch() {
        const TempFolder folder;
        const fs::path epoch = folder / "checkpoint/model-12.mpk.gz";
        fs::create_directory(epoch.parent_path());
        QCOMPARE(usualSketchFile(epoch), folder / "model.sketch");
        QVERIFY(sketchBeside(epoch).empty());
        for (const char* nearer : {"model.sketch", "checkpoint/model.sketch", "checkpoint/model-12.sketch"}) {
            const fs::path written = folder.write(nearer, "");
            QCOMPARE(sketchBeside(epoch), written);
        }
        QVERIFY(sketchBeside(folder / "checkpoint/optim-12.mpk").empty());
    }

    void everyDraftCompilesAndSaysWhatItGuessed() {
        std::vector<fs::path> files{m_sample / "model.mpk"};
        for (const fs::path& folder : {fixture("burn"), corpusFile("burn-mpk"), corpusFile("burn-bpk"),
                                       corpusFile("burn-bin"), corpusFile("burn-json")}) {
            for (std::error_code absent; const auto& entry : fs::recursive_directory_iterator(folder, absent))
                files.push_back(entry.path());
        }
        std::size_t drafted = 0;
        for (const fs::path& file : files) {
            const Result<Snapshot> model = attempt([&] { return open(file); });
            if (!model || sketch::whyNoSketch(**model))
                continue;
            const std::string text = sketch::draft(**model, m_progress);
            const sketch::Compiled compiled = sketch::compile(text, **model, m_progress);
            QVERIFY2(!compiled.mistake,
                     (file.string() + ": " + compiled.mistake.value_or(Error()).message() + '\n' + text).c_str());
            QVERIFY(!compiled.guesses.empty());
            ++drafted;
        }
        QVERIFY(drafted > 100);
    }

    void aDraftLoopsOverLikeBlocksAndQuotesOddNames() {
        std::vector<std::pair<std::string, Tensor>> tensors;
        for (const std::string name : {"in", "a\"\n) b", "layers.0", "layers.1", "layers.2", "head"}) {
            tensors.emplace_back(name + ".weight", counting({2, 2}));
            tensors.emplace_back(name + ".bias", counting({2}));
        }
        const Model model = modelOf(tensors);
        const std::string text = sketch::draft(model, m_progress);
        QVERIFY_CONTAINS(text, "for block in layers {\n    x = relu(block(x))");
        QVERIFY_CONTAINS(text, "self[\"a\\\"\\x0a) b\"](x)");
        const sketch::Compiled compiled = sketch::compile(text, model, m_progress);
        QVERIFY(!compiled.mistake && compiled.unread.empty());
    }

    void pyTorchsLayoutIsRefused() {
        const Model model = modelOf({{"fc.weight", counting({3, 2})}, {"fc.bias", counting({3})}}, Layout::PyTorch);
        QVERIFY_CONTAINS(sketch::whyNoSketch(model)->message(), "Port them");
    }

    void completionKnowsTheCheckpoint() {
        const auto variables = compile(readFile(fixture("sketches/fashion.sketch"))).variables;
        const auto offered = [&](const char* line) {
            Names names;
            for (const sketch::Completion& each : sketch::completionsFor(line, *m_model, variables))
                names.push_back(each.text);
            return names;
        };
        QCOMPARE(offered("x = cla"), (Names{"classifier", "clamp"}));
        QCOMPARE(offered("x = block."), (Names{"conv", "norm"}));
        QCOMPARE(offered("x = blocks.0.conv(relu(x), str"), Names{"stride="});
        QCOMPARE(offered("x = x.flat"), Names{"flatten"});
        QCOMPARE(offered("x = 1 # cla"), Names());
        QVERIFY_CONTAINS(sketch::signatureAt("x = relu(block.norm(x", *m_model, variables),
                         "BatchNorm(x, epsilon=1e-5)");
    }

    void theManualHasEveryWord() {
        const std::string manual = readFile(sourceFile("docs/sketches.md"));
        for (const sketch::Rules* rules : {&sketch::allFunctions(), &sketch::allModules()}) {
            for (const sketch::Rule& rule : *rules) {
                Names words = sketch::parametersOf(rule);
                words.emplace_back(rule.name);
                for (const std::string& word : words)
                    QVERIFY2(manual.find(word) != std::string::npos, word.c_str());
            }
        }
    }

    /// What a rule accepts must run, and give the shape that was promised.
    void anyArgumentsGiveAMistakeOrThePromisedShape() {
        const Names values{"x",      "y",      "t",       "0",    "1",    "2",     "-1",         "3",     "0.5",
                           "[1, 2]", "[x, x]", "[2, -1]", "true", "none", "x > 0", "size(x, 0)", "hidden"};
        std::mt19937 random(7);
        std::size_t accepted = 0;
        for (int turn = 0; turn < 4000; ++turn) {
            const sketch::Rule& rule = sketch::allFunctions()[random() % sketch::allFunctions().size()];
            Names arguments{values[random() % (turn % 4 == 0 ? values.size() : 3)]};
            for (std::size_t more = random() % std::max<std::size_t>(sketch::parametersOf(rule).size(), 1); more > 0;
                 --more)
                arguments.push_back(values[random() % values.size()]);
            const auto textFor = [&](const char* batch) {
                return fmt::format(
                    "sketch 1\ninput x: f32[{}, 2, 4, 4]\ninput y: f32[2, 4, 2]\ninput t: i64[2, 2]\noutput z = {}({})",
                    batch, rule.name, join(arguments, ", "));
            };
            // With an open axis, only the run can find that a size does not fit.
            const std::string text = textFor(turn % 2 == 0 ? "2" : "batch");
            const sketch::Compiled compiled = compile(text);
            if (compiled.mistake || compile(textFor("2")).mistake)
                continue;
            ++accepted;
            const runtime::Inputs inputs{
                {"x", counting({2, 2, 4, 4})}, {"y", counting({2, 4, 2})}, {"t", counting({2, 2}, DType::I64)}};
            const auto outputs = attempt(
                [&] { return runtime::Session(sketch::withSketch(*m_model, compiled)).run(inputs, m_progress); });
            QVERIFY2(outputs, (text + (outputs ? "" : '\n' + outputs.error().message())).c_str());
            const std::vector<Dimension>& promised = *compiled.graph->outputs.front().type.shape;
            const Shape& shape = outputs->front().tensor.shape();
            QVERIFY2(std::ranges::equal(
                         promised, shape,
                         [](const Dimension& axis, std::uint64_t size) { return axis.size.value_or(size) == size; }),
                     text.c_str());
        }
        QVERIFY(accepted > 250);
    }
};

QTEST_GUILESS_MAIN(SketchTest)
#include "sketch_test.moc"
