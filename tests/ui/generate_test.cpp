#include "core/api/generate.h"
#include "tests/ui/driver.h"
#include "ui/common/theme.h"
#include "ui/document/edit_history.h"
#include "ui/document/forward_state.h"
#include "ui/generate/head_grid.h"
#include "ui/generate/shades.h"
#include "ui/generate/token_view.h"

#include <QClipboard>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QPlainTextEdit>
#include <QSpinBox>
#include <QTabWidget>

#include <cmath>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
using media::TokenIds;
namespace fs = std::filesystem;

namespace {

constexpr std::uint64_t length = 12;

QJsonObject jsonIn(const fs::path& file) {
    return QJsonDocument::fromJson(QByteArray::fromStdString(readFile(file))).object();
}

TokenIds idsOf(const QJsonValue& list) {
    TokenIds ids;
    for (const QJsonValue id : list.toArray())
        ids.push_back(id.toInteger());
    return ids;
}

QString spelled(const TokenIds& ids) {
    QStringList words;
    for (const media::TokenId id : ids)
        words << QString::number(id);
    return words.join(", ");
}

template <typename Tokens>
TokenIds idsIn(const Tokens& tokens) {
    TokenIds ids;
    for (const api::Candidate& token : tokens)
        ids.push_back(token.id);
    return ids;
}

/// What the command line would give.
api::GenerateReport expected(const fs::path& model, api::Prompt prompt, sketch::Ablations ablations = {},
                             std::optional<std::int64_t> lookAt = std::nullopt) {
    Progress progress;
    return api::generate({.model = {model},
                          .prompt = std::move(prompt),
                          .sampling = {.maxTokens = length},
                          .ablations = std::move(ablations),
                          .lookAt = lookAt},
                         progress);
}

/// A decoder that has no end token and room for a million tokens, so that only the user can end its reply.
fs::path writeEndlessModel(const TempFolder& folder) {
    QJsonObject config = jsonIn(fixture("hub/llama/config.json"));
    config["eos_token_id"] = QJsonValue::Null;
    config["max_position_embeddings"] = 1'000'000;
    folder.write("config.json", QJsonDocument(config).toJson().toStdString());
    fs::copy(fixture("hub/llama/model.safetensors"), folder / "model.safetensors");
    return folder.path();
}

double contrastOf(const QColor& one, const QColor& other) {
    const auto luminance = [](const QColor& colour) {
        const auto linear = [](double value) {
            return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
        };
        return 0.2126 * linear(colour.redF()) + 0.7152 * linear(colour.greenF()) + 0.0722 * linear(colour.blueF()) +
               0.05;
    };
    return std::max(luminance(one) / luminance(other), luminance(other) / luminance(one));
}

class GenerateDriver : public Driver {
public:
    explicit GenerateDriver(const fs::path& model = fixture("hub/llama")) {
        open(model);
        run("runPage");
        visible<QSpinBox>("replyLength").setValue(length);
    }

    void write(const QString& text, const char* box = "prompt") const {
        visible<QPlainTextEdit>(box).setPlainText(text);
    }
    void ask(const QString& text) const {
        write(text);
        click("Generate");
    }
    void continueText(const QString& text) const {
        choose("promptKind", "Continue");
        ask(text);
    }
    /// Returns once the reply is under way.
    void startEndlessReply() const {
        visible<QSpinBox>("replyLength").setValue(1'000'000);
        button("Generate").click();
        require(QTest::qWaitFor([this] { return written().size() > 2; }, 60'000), "no token came");
    }

    TokenView& text(const char* name = "reply") const { return visible<TokenView>(name); }
    const ShownReply& reply() const { return text().reply(); }
    TokenIds written(const char* name = "reply") const { return idsIn(text(name).reply().written()); }
    bool showsBaseline() const { return window.findChild<TokenView*>("baseline")->isVisible(); }
    QString label(const char* name) const { return visible<QLabel>(name).text(); }

    void clickToken(std::size_t index) const {
        text().scrollTo(index);
        QTest::mouseClick(text().viewport(), Qt::LeftButton, {}, text().boxesOf(index).front().center().toPoint());
        settle();
    }
    void showView(int index) const {
        visible<QTabWidget>("tokenViews").setCurrentIndex(index);
        settle();
    }
    void clickHead(std::size_t layer, std::size_t head) const {
        auto& grid = visible<HeadGrid>();
        QTest::mouseClick(&grid, Qt::LeftButton, {}, grid.cellOf(layer, head).center().toPoint());
        settle();
    }
    void clickLine(const char* name, int row) const {
        auto& view = visible<QTreeView>(name);
        QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, view.visualRect(view.model()->index(row, 0)).center());
        settle();
    }
};

}  // namespace

class GenerateTest : public QObject {
    Q_OBJECT

private slots:
    void theMainCommandOfAFreshModelAnswersAnExample() {
        for (const char* model : {"hub/llama", "hub/llama/golden/model.gguf"}) {
            Driver app;
            app.open(fixture(model));
            app.run("runModel");
            const auto& text = app.visible<TokenView>("reply");
            QVERIFY_CONTAINS(text.toPlainText().toStdString(), "<|start|>user: Why is the sky blue?<|end|>");
            QVERIFY(text.reply().isComplete() && !text.reply().written().empty());
        }
    }

    void idsGiveTheReplyThatTransformersGives() {
        for (const std::string model : {"hub/qwen3/", "hub/t5/"}) {
            const QJsonObject golden = jsonIn(fixture(model + "golden/greedy.json"));
            const GenerateDriver app(fixture(model));
            app.visible<QSpinBox>("replyLength").setValue(static_cast<int>(golden["ids"].toArray().size()));
            app.ask(spelled(idsOf(golden["prompt"])));
            // The golden reply goes on past the end token.
            TokenIds ids = idsOf(golden["ids"]);
            const auto end =
                std::ranges::find(ids, jsonIn(fixture(model + "config.json"))["eos_token_id"].toInteger(-1));
            ids.erase(end == ids.end() ? end : end + 1, ids.end());
            QCOMPARE(app.written(), ids);
            QVERIFY_CONTAINS(app.label("replyStatus").toStdString(), "tokens/s");
        }
    }

    void anOnnxGraphWritesAndSaysWhatItDoesNotShow() {
        const QJsonObject golden = jsonIn(fixture("exported/replies.json"));
        const GenerateDriver app(fixture("exported/gemma2/model.onnx"));
        app.ask(spelled(idsOf(golden["prompt"])));
        QCOMPARE(app.written(), idsOf(golden["gemma2/model.onnx"]["ids"]));
        app.clickToken(3);
        QCOMPARE(app.rows("rivals").isEmpty(), false);
        app.showView(1);
        app.clickHead(1, 1);
        QVERIFY(!app.window.findChild<QWidget*>("zeroHead")->isVisible());
        QVERIFY(!app.visible<QTabWidget>("tokenViews").isTabEnabled(2));
        QVERIFY_CONTAINS(app.label("unseenInside").toStdString(), "no logit lens");
    }

    void aWrongPromptIsNamedAndLeavesNoOldReply() {
        const GenerateDriver app(fixture("hub/qwen3"));
        app.ask("1, two");
        QVERIFY_CONTAINS(app.visible<Banner>("generateBanner").text().toStdString(), "'two' is not a token id");
        app.ask("1, 2");
        QVERIFY(!app.written().empty());
        app.ask("99999");
        QVERIFY_CONTAINS(app.visible<Banner>("generateBanner").text().toStdString(), "no token 99999");
        QVERIFY(app.text().toPlainText().isEmpty());
    }

    void aChatHasASystemPromptAndFurtherTurns() {
        const GenerateDriver app;
        app.click("Add a System Prompt");
        app.write("Be brief.", "systemPrompt");
        app.ask("<b>Hi</b>\u00a0there");
        QVERIFY_CONTAINS(app.text().toPlainText().toStdString(), "user: <b>Hi</b>");
        std::vector<media::ChatMessage> messages{{"system", "Be brief."}, {"user", "<b>Hi</b>\u00a0there"}};
        const api::Reply first = expected(fixture("hub/llama"), messages).reply;
        QCOMPARE(app.reply().ids(), first.ids());

        messages.insert(messages.end(), {{"assistant", app.reply().text()}, {"user", "More"}});
        app.click("Answer the Reply");
        app.ask("More");
        QCOMPARE(app.reply().ids(), expected(fixture("hub/llama"), messages).reply.ids());
        app.click("New Chat");
        app.ask("<b>Hi</b>\u00a0there");
        QCOMPARE(app.reply().ids(), first.ids());
    }

    void theSeedFixesASampledReply() {
        const GenerateDriver app;
        app.visible<QDoubleSpinBox>("temperature").setValue(2);
        app.continueText("abc");
        const TokenIds first = app.written();
        app.click("Generate");
        QCOMPARE(app.written(), first);
        app.visible<QSpinBox>("replySeed").setValue(1);
        app.click("Generate");
        QVERIFY(app.written() != first);
    }

    void aRivalContinuesTheReply() {
        const GenerateDriver app;
        app.continueText("abc");
        const std::size_t index = app.reply().firstWritten + 3;
        app.text().select(index);
        QVERIFY(app.rows("rivals").front().contains("taken"));
        TokenIds start = app.reply().ids();
        start.resize(index);
        start.push_back(app.reply().tokens[index].rivals[2].id);

        app.clickLine("rivals", 2);
        TokenIds whole = expected(fixture("hub/llama"), start).reply.ids();
        whole.resize(std::min(whole.size(), app.reply().firstWritten + length));
        QCOMPARE(app.reply().ids(), whole);
        QVERIFY(app.rows("rivals")[2].contains("taken"));
    }

    void aTokenOfThePromptShowsWhatWasExpected() {
        const GenerateDriver app;
        app.continueText("a cat\n\nand dog");
        for (std::size_t index = 0; index < app.reply().firstWritten; ++index) {
            app.clickToken(index);
            QCOMPARE(app.text().selected(), index);
        }
        app.clickToken(3);
        const api::Stage last =
            expected(fixture("hub/llama"), std::string("a cat\n\nand dog"), {}, 2).insight->stages.back();
        QVERIFY(app.rows("rivals").front().startsWith(quoted(last.predictions.front())));
        QCOMPARE(app.rows("rivals").filter("taken"),
                 QStringList{quoted(*last.next) + " | taken | " + formatShare(last.next->probability)});
    }

    void tokensKeepTheirOwnPlacesWhereDirectionsMix() {
        const GenerateDriver app;
        app.continueText("a cat שלום and\nשלום the dog עולם");
        for (std::size_t index = 0; index < app.reply().firstWritten; ++index) {
            if (app.reply().tokens[index].text.empty())
                continue;
            for (std::size_t other = 0; other < index; ++other) {
                const QRectF shared = app.text().boxesOf(index).back() & app.text().boxesOf(other).back();
                QVERIFY2(shared.width() <= 3 || shared.height() <= 3,
                         qPrintable(QString("%1, %2").arg(index).arg(other)));
            }
        }
    }

    void aHeadIsLaidOverTheText() {
        const GenerateDriver app;
        app.continueText("a cat and a dog");
        app.clickToken(6);
        QVERIFY(!app.text().shadeOf(2).isValid());
        app.showView(1);
        app.clickHead(1, 2);
        for (const std::size_t position : {5, 6}) {
            const auto rows =
                expected(fixture("hub/llama"), std::string("a cat and a dog"), {}, position).insight->attention.at(1);
            const std::span weights = std::span(rows.weights).subspan(2 * rows.keys, rows.keys);
            const std::size_t strongest = std::ranges::max_element(weights) - weights.begin();
            QCOMPARE(app.rows("attended").front(),
                     QString("%1 | %2 | %3")
                         .arg(quoted(app.reply().tokens[strongest]), QString::number(strongest),
                              formatShare(weights[strongest])));
            QCOMPARE(app.text().shadeOf(strongest), attentionShade(1));
            QVERIFY(app.text().shadeOf(position).isValid() && !app.text().shadeOf(position + 1).isValid());
            app.click("Reading it");
        }
    }

    void eachLayerShowsItsPredictionAndItsResidualStream() {
        const GenerateDriver app;
        app.continueText("a cat");
        app.showView(2);
        const auto position = static_cast<std::int64_t>(app.reply().firstWritten) - 1;
        const auto stages = expected(fixture("hub/llama"), std::string("a cat"), {}, position).insight->stages;
        const QStringList rows = app.rows("lens");
        QCOMPARE(rows.size(), 3);
        for (int row = 0; row < rows.size(); ++row) {
            QVERIFY2(rows[row].contains(quoted(stages[row].predictions.front())), qPrintable(rows[row]));
            QVERIFY(std::abs(rows[row].section(" | ", -1).toDouble() / stages[row].norm - 1) < 1e-3);
        }
    }

    void ablationsApplyAtOnceBesideTheUneditedReplyAndAreUndone() {
        const auto replyWith = [](const sketch::Ablations& ablations, const std::string& prompt = "a cat") {
            return idsIn(expected(fixture("hub/llama"), prompt, ablations).reply.tokens);
        };
        const sketch::Ablations zeroed{.zeroedHeads = {{0, 1}}};
        const sketch::Ablations both{.droppedLayers = {1}, .zeroedHeads = {{0, 1}}};
        QVERIFY(replyWith(zeroed) != replyWith({}) && replyWith(both) != replyWith(zeroed));

        const GenerateDriver app;
        app.continueText("a cat");
        app.showView(1);
        app.clickHead(0, 1);
        app.click("Zero the Head");
        QCOMPARE(app.written(), replyWith(zeroed));
        QCOMPARE(app.written("baseline"), replyWith({}));
        QVERIFY(app.label("replyDifference").startsWith("The replies first differ"));

        app.showView(2);
        app.clickLine("lens", 2);
        app.click("Drop the Layer");
        QCOMPARE(app.written(), replyWith(both));
        QCOMPARE(app.rows("lens").back(), "1 | dropped");
        QCOMPARE(app.label("ablations"), "Layer 1 dropped\nHead 1 of layer 0 zeroed");

        app.ask("a dog");
        QCOMPARE(app.written("baseline"), replyWith({}, "a dog"));
        app.click("Undo");
        QCOMPARE(app.written(), replyWith(zeroed, "a dog"));
        app.click("Undo");
        QCOMPARE(app.written(), replyWith({}, "a dog"));
        QVERIFY(!app.showsBaseline());
    }

    void editsOfWeightsAndOfTheSketchReachTheReply() {
        const GenerateDriver app;
        app.continueText("a cat");
        const TokenIds first = app.written();
        app.document().history().apply({{"fill", {{"path", "model.layers.0.mlp.down_proj.weight"}, {"value", "0"}}}});
        Driver::settle();
        QVERIFY(app.written() != first);
        QCOMPARE(app.written("baseline"), first);
        const TokenIds edited = app.written();
        app.run("undo");
        QCOMPARE(app.written(), first);

        // Once the sketch leaves out the MLPs, their weights no longer matter.
        app.run("forwardPage");
        QString sketch = toQString(app.document().forward().sketch()->sketch);
        app.document().forward().setText(sketch.replace("x + LlamaMLP(", "x + 0 * LlamaMLP(").toStdString());
        app.document().history().apply({{"fill", {{"path", "model.layers.1.mlp.down_proj.weight"}, {"value", "0"}}}});
        Driver::settle();
        app.run("runPage");
        const TokenIds withoutMlps = app.written();
        QVERIFY(withoutMlps != first && withoutMlps != edited);
        app.run("undo");
        QCOMPARE(app.written(), withoutMlps);
    }

    void theKeyboardReachesTokensHeadsAndRivals() {
        const GenerateDriver app;
        app.continueText("a cat");
        const std::size_t first = app.reply().firstWritten;
        app.text().setFocus();
        Driver::press(Qt::Key_Right);
        QCOMPARE(app.text().selected(), first + 1);
        QVERIFY(app.text().accessibleDescription().contains("probability"));
        Driver::press(Qt::Key_C, Qt::ControlModifier);
        QCOMPARE(QApplication::clipboard()->text().toStdString(), app.reply().text());

        const media::TokenId rival = app.reply().tokens[first + 1].rivals[1].id;
        app.visible<QTreeView>("rivals").setFocus();
        Driver::press(Qt::Key_Down);
        Driver::press(Qt::Key_Return);
        QCOMPARE(app.written().at(1), rival);

        app.showView(1);
        app.clickHead(0, 0);
        Driver::press(Qt::Key_Right);
        Driver::press(Qt::Key_Down);
        QCOMPARE(app.label("headName"), "Layer 1, head 1");
    }

    void anEncodersTextGetsCrossAttention() {
        const GenerateDriver app(fixture("hub/t5"));
        app.ask("5, 6, 7, 8");
        QCOMPARE(app.reply().firstDecoded, 4U);
        app.showView(1);
        QVERIFY(app.text().shadeOf(3).isValid() && !app.text().shadeOf(4).isValid());
        app.click("Self");
        QVERIFY(!app.text().shadeOf(3).isValid() && app.text().shadeOf(4).isValid());
    }

    void aSpeechModelAsksForARecording() {
        const GenerateDriver app(fixture("hub/whisper"));
        app.click("Generate");
        app.pick(fixture("sound/plain.wav"));
        QCOMPARE(app.reply().ids(), expected(fixture("hub/whisper"), fixture("sound/plain.wav")).reply.ids());
        app.showView(1);
        QVERIFY(app.rows("attended").front().contains(" s | "));
    }

    void aLongPromptCanBeLookedInto() {
        const TempFolder folder;
        const GenerateDriver app(writeEndlessModel(folder));
        TokenIds prompt(2000);
        for (std::size_t index = 0; index < prompt.size(); ++index)
            prompt[index] = static_cast<media::TokenId>(index * 7 % 288);
        app.ask(spelled(prompt));
        app.clickToken(1500);
        QCOMPARE(app.text().selected(), 1500U);
        app.showView(1);
        app.clickLine("attended", 0);
        const std::size_t strongest = app.rows("attended").front().section(" | ", 1, 1).toUInt();
        QVERIFY(app.text().viewport()->rect().intersects(app.text().boxesOf(strongest).front().toRect()));
    }

    void stopKeepsWhatHasBeenWritten() {
        const TempFolder folder;
        const GenerateDriver app(writeEndlessModel(folder));
        app.startEndlessReply();
        QCOMPARE(app.reply().state, ShownReply::State::Writing);
        app.button("Stop").click();
        QCOMPARE(app.reply().state, ShownReply::State::Stopped);
        const TokenIds kept = app.written();
        waitForWorkers();
        app.showView(2);
        QCOMPARE(app.written(), kept);
        QVERIFY(app.rows("lens").back().contains(quoted(app.reply().written().front())));
    }

    void aTabClosesInTheMiddleOfAReply() {
        const TempFolder folder;
        const GenerateDriver app(writeEndlessModel(folder));
        app.startEndlessReply();
        app.run("closeTab");
        QVERIFY(app.window.currentModel() == nullptr);
        waitForWorkers();
    }

    void aSingleRunIsAClickAway() {
        const GenerateDriver app;
        app.continueText("The capital of France is");
        const QString next = quoted(app.reply().written().front());
        app.click("Single Run");
        app.run("runModel");
        QVERIFY2(app.rows("scores").front().startsWith(next), qPrintable(app.rows("scores").front()));
        app.click("Write Text");
        QVERIFY(!app.written().empty());
    }

    void textIsLegibleOnEveryShade() {
        for (const Theme theme : {Theme::Dark, Theme::Light}) {
            applyTheme(theme);
            for (const double value : {0.0, 0.5, 1.0}) {
                QVERIFY(contrastOf(probabilityShade(value), colours().text) >= 4.5);
                QVERIFY(contrastOf(attentionShade(value), colours().text) >= 4.5);
            }
        }
    }
};

QTEST_MAIN(GenerateTest)
#include "generate_test.moc"
