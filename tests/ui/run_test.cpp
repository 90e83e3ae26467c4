#include "core/media/sound/sound.h"
#include "tests/support/graphs.h"
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/document/edit_history.h"
#include "ui/graph/graph_panel.h"
#include "ui/run/drawing_pad.h"
#include "ui/run/input_card.h"
#include "ui/run/input_form.h"
#include "ui/run/value_viewer.h"
#include "ui/tensor/heatmap.h"

#include <QPlainTextEdit>
#include <QSpinBox>
#include <QTabWidget>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
using Values = std::vector<double>;

namespace {

/// y = log(x × w), with x of batch × 3.
GraphBuilder scorer(double weight = 2) {
    return GraphBuilder()
        .input("x", "batch,3")
        .weight("w", tensorOf(DType::F32, {3}, {1, weight, 1}))
        .node("start", "Identity", {"x"})
        .node("scaled", "Mul", {"start", "w"})
        .node("y", "Log", {"scaled"})
        .output("y");
}

/// Gives the model in a folder the WordPiece tokenizer of the tiny BERT, whose vocabulary all tiny encoders fit.
std::filesystem::path withTokenizer(const TempFolder& folder, const std::string& model = {}) {
    if (!model.empty())
        std::filesystem::copy(fixture("hub/" + model), folder.path());
    for (const std::string name : {"vocab.txt", "tokenizer_config.json"})
        std::filesystem::copy(fixture("hub/bert/" + name), folder / name);
    return folder.path();
}

class RunDriver : public Driver {
public:
    explicit RunDriver(const std::filesystem::path& file) { start(file); }
    explicit RunDriver(const GraphBuilder& builder) {
        save(builder.model(), folder / "model.onnx");
        start(folder / "model.onnx");
    }

    void runOn(const QString& values) const {
        choose("source", "Typed");
        type("typed", values);
        click("Run");
    }
    void runOnText(const QString& text) const {
        visible<QPlainTextEdit>("text").setPlainText(text);
        click("Run");
    }
    /// That column of what the output means.
    QStringList column(int index) const {
        QStringList cells;
        for (const QString& row : rows("scores"))
            cells << row.section(" | ", index, index);
        return cells;
    }
    void show(int view) const {
        visible<QTabWidget>("runViews").setCurrentIndex(view);
        settle();
    }
    const Plane& plane() const { return *visible<Heatmap>("tensorHeatmap").plane(); }
    std::string refusal() const { return visible<Banner>("runBanner").text().toStdString(); }

    void dropOnInput(const std::filesystem::path& file, InputCard* card = nullptr) const {
        card = card != nullptr ? card : &visible<InputCard>();
        QMimeData data;
        data.setUrls({QUrl::fromLocalFile(fromPath(file))});
        QDragEnterEvent enter({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(card, &enter);
        QDropEvent release({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(card, &release);
        settle();
    }

private:
    void start(const std::filesystem::path& file) {
        open(file);
        run("runPage");
    }
};

}  // namespace

class RunTest : public QObject {
    Q_OBJECT

private slots:
    void typedValuesGiveLabelledScores() {
        RunDriver app(scorer());
        app.runOn("1, 3, 3");
        QCOMPARE(app.rows("scores"), (QStringList{"1 | 1.792 | 60.0%", "2 | 1.099 | 30.0%", "0 | 0 | 10.0%"}));
        app.click("Labels…");
        app.pick(app.folder.write("labels.txt", "cat\n<b>dog</b>\nbird\n"));
        QVERIFY(app.rows("scores").front().startsWith("<b>dog</b> | "));
        app.click("Save Outputs…");
        app.pick(app.folder / "out.npz");
        QCOMPARE(valuesOf(tensorAt(*open(app.folder / "out.npz"), "y")).front(), 0);
    }

    void stringsAndMapsAreListed() {
        const auto model = fixture("classical/forest.onnx");
        RunDriver app(model);
        for (InputCard* card : app.window.findChildren<InputCard*>())
            app.dropOnInput(fixture("classical/rows.csv"), card);
        app.click("Run");
        const QStringList labels = app.column(1);
        QCOMPARE(labels.size(), 6);
        QVERIFY(labels.contains("bée"));
        QVERIFY(std::ranges::none_of(app.window.findChildren<ValueViewer*>(), &QWidget::isVisible));
        app.visible<QComboBox>("output").setCurrentIndex(1);
        QCOMPARE(app.column(1).size(), 18);
        QCOMPARE(app.column(1).front(), labels.front());
    }

    void randomValuesFollowTheSizesAndTheSeed() {
        RunDriver app(GraphBuilder().input("x", "batch,3").node("y", "Neg", {"x"}).output("y"));
        app.visible<QSpinBox>("batch").setValue(4);
        app.run("runModel");
        const Tensor first = app.plane().tensor();
        QCOMPARE(first.shape(), (Shape{4, 3}));
        app.run("runModel");
        QCOMPARE(valuesOf(app.plane().tensor()), valuesOf(first));
        app.visible<QSpinBox>("seed").setValue(1);
        app.run("runModel");
        QVERIFY(valuesOf(app.plane().tensor()) != valuesOf(first));
    }

    void aSharedAxisFollowsTheInputThatHasData() {
        RunDriver app(GraphBuilder()
                          .input("ids", "batch,length")
                          .input("mask", "batch,length")
                          .node("y", "Neg", {"mask"})
                          .output("y"));
        const InputCard* ids = app.visible<InputForm>().findChild<InputCard*>();
        ids->findChild<QComboBox*>("source")->setCurrentText("Typed");
        ids->findChild<QLineEdit*>("typed")->setText("1 2 3 4 5");
        app.click("Run");
        QCOMPARE(app.plane().tensor().shape(), (Shape{1, 5}));
    }

    void theOpenGuessesOfASketchAreShown() {
        const TempFolder folder;
        std::filesystem::copy(sourceFile("resources/samples/fashion-mnist/model.mpk"), folder / "net.mpk");
        folder.write("net.sketch", "sketch 1\ninput x: f32[1, 400]\noutput y = hidden(x)  # guess\n");
        const RunDriver app(folder / "net.mpk");
        app.click("Run");
        QVERIFY_CONTAINS(app.visible<MessageList>("runGuesses").text().toStdString(), "1 guess marked: on line 3");
    }

    void aWrongInputOrOperatorIsNamed() {
        RunDriver app(scorer());
        app.runOn("1, 2, 3");
        save(modelOf({{"x", counting({2, 2}, DType::I64)}}), app.folder / "x.npy");
        app.dropOnInput(app.folder / "x.npy");
        app.click("Run");
        QVERIFY_CONTAINS(app.refusal(), "f32 batch × 3");
        QVERIFY_CONTAINS(app.refusal(), "i64 2 × 2");
        QVERIFY(!app.window.findChild<QTabWidget*>("runViews")->isVisible());

        save(scorer().node("odd", "NoSuchOp", {"y"}).output("odd").model(), app.folder / "odd.onnx");
        app.open(app.folder / "odd.onnx");
        app.run("runModel");
        QVERIFY_CONTAINS(app.refusal(), "NoSuchOp");
    }

    void aDroppedPictureIsPreviewedAndItsChannelsLieSideBySide() {
        RunDriver app(GraphBuilder().input("image", "1,3,40,40").node("y", "Relu", {"image"}).output("y"));
        QImage picture(90, 60, QImage::Format_RGB32);
        picture.fill(Qt::red);
        picture.save(fromPath(app.folder / "red.png"));
        app.dropOnInput(app.folder / "red.png");
        QVERIFY(!app.visible<QLabel>("inputPreview").pixmap().isNull());
        QCOMPARE(valuesOf(app.plane().tensor()).front(), 1);
        QVERIFY((app.plane().tileSize() == Cell{40, 40}));
        QTest::mouseClick(&app.button("BGR order"), Qt::LeftButton, {}, {8, 8});
        Driver::settle();
        QCOMPARE(valuesOf(app.plane().tensor()).front(), 0);
    }

    void aDrawnDigitIsRecognised() {
        SKIP_WITHOUT_CORPUS();
        RunDriver app(corpusFile("onnx/mnist-pytorch-opset16.onnx"));
        app.choose("source", "Drawn");
        app.visible<QComboBox>("normalisation")
            .setCurrentIndex(app.visible<QComboBox>("normalisation").findData("mnist"));
        auto& pad = app.visible<DrawingPad>();
        const auto at = [&pad](int x, int y) { return QPoint(x, y) * pad.width() / 100; };
        QTest::mousePress(&pad, Qt::LeftButton, {}, at(25, 27));
        QTest::mouseMove(&pad, at(72, 27));
        QTest::mouseMove(&pad, at(45, 85));
        QTest::mouseRelease(&pad, Qt::LeftButton, {}, at(45, 85));
        Driver::settle();
        QVERIFY2(app.rows("scores").front().startsWith("7 | "), qPrintable(app.rows("scores").front()));
    }

    void theFirstNanIsFoundAndAnyActivationShown() {
        RunDriver app(scorer(-2).node("after", "Neg", {"y"}).output("after"));
        app.runOn("[[1, 2, 3], [4, 5, 6]]");
        app.show(1);
        app.choose("colourBy", "Colour by NaN");
        QCOMPARE(static_cast<ElidedLabel&>(app.visible<QLabel>("nanVerdict")).fullText(), "NaN first appears at y.");
        QCOMPARE(app.visible<GraphPanel>().selectedNode(), 2);
        app.visible<GraphPanel>().selectNode(1);
        Driver::settle();
        QCOMPARE(valuesOf(app.plane().tensor()), (Values{1, -4, 3, 4, -10, 6}));
    }

    void theProfileNamesTheImplementation() {
        RunDriver app(GraphBuilder()
                          .input("x", "1,8,9,9")
                          .weight("w", counting({8, 8, 3, 3}))
                          .node("conv", "Conv", {"x", "w"})
                          .node("y", "Relu", {"conv"})
                          .output("y"));
        app.click("Run");
        app.show(2);
        QCOMPARE(app.rows("profile").filter("conv | Conv + Relu | built-in packed product").size(), 1);
    }

    void aComparisonLeadsToTheFirstDivergence() {
        RunDriver app(scorer());
        save(scorer(3).model(), app.folder / "other.onnx");
        save(modelOf({{"scaled", tensorOf(DType::F32, {1, 3}, {1, 4, 3})}}), app.folder / "saved.npz");
        app.runOn("1, 2, 3");
        app.show(3);
        app.click("Compare with a Model or Saved Activations…");
        app.pick(app.folder / "saved.npz");
        QCOMPARE(app.visible<QLabel>("runVerdict").text(), "This run agrees with saved.npz in 1 value.");
        app.click("Compare with bf16");
        QVERIFY(app.visible<QLabel>("runVerdict").text().contains("bf16"));
        app.click("Compare with a Model or Saved Activations…");
        app.pick(app.folder / "other.onnx");
        QCOMPARE(app.visible<QLabel>("runVerdict").text(), "This run first diverges from other.onnx at scaled.");
        app.click("Go to the First Divergence");
        QCOMPARE(app.visible<GraphPanel>().selectedNode(), 1);
    }

    void textsAreComparedByTheirEmbeddings() {
        RunDriver app(fixture("hub/bert"));
        app.click("Run");
        QCOMPARE(app.rows("scores").size(), 3);
        app.runOnText("hello world\nthe cat sat on the mat\n\nHello World");
        QCOMPARE(app.rows("scores").front(), "hello world | Hello World | 1.000");
        QCOMPARE(app.rows("scores").size(), 3);
        app.runOnText(QString("cat ").repeated(60));
        QVERIFY_CONTAINS(app.refusal(), "Only the first");
    }

    void eachHeadIsShownAsWhatItGives() {
        const TempFolder classes;
        RunDriver app(withTokenizer(classes, "xlm_roberta"));
        app.runOnText("the cat");
        QCOMPARE(app.column(0).filter("LABEL_").size(), 3);

        const TempFolder tokens;
        app.open(withTokenizer(tokens, "bert_tokens"));
        app.run("runPage");
        app.runOnText("the cat sat");
        QCOMPARE(app.column(0), (QStringList{"the", "cat", "sat"}));
        QCOMPARE(app.column(1).filter("LABEL_").size(), 3);

        const TempFolder masks;
        app.open(withTokenizer(masks, "roberta"));
        app.run("runModel");
        QVERIFY(app.visible<QPlainTextEdit>("text").toPlainText().contains("[MASK]"));
        app.runOnText("the [MASK] sat");
        QCOMPARE(app.column(1), QStringList(10, "2"));

        const TempFolder answers;
        app.open(withTokenizer(answers, "distilbert"));
        app.run("runPage");
        app.visible<QPlainTextEdit>("secondText").setPlainText("Dog");
        app.runOnText("is the cat on the mat?");
        QCOMPARE(app.column(0), QStringList{"Dog"});
    }

    void anOnnxFileTakesTextAndHidesTheInputsThatFollow() {
        const TempFolder folder;
        save(GraphBuilder()
                 .input("input_ids", "batch,length", ElementType::I64)
                 .input("attention_mask", "batch,length", ElementType::I64)
                 .node("y", "Mul", {"input_ids", "attention_mask"})
                 .output("y")
                 .model(),
             withTokenizer(folder) / "model.onnx");
        RunDriver app(folder / "model.onnx");
        QCOMPARE(app.window.findChildren<InputCard*>().size(), 1);
        app.runOnText("the cat\ndog");
        QCOMPARE(valuesOf(app.plane().tensor()), (Values{2, 34, 35, 3, 2, 36, 3, 0}));

        app.click("Show 1 Automatic Input");
        const InputCard* mask = app.window.findChildren<InputCard*>().back();
        mask->findChild<QComboBox*>("source")->setCurrentText("Typed");
        mask->findChild<QLineEdit*>("typed")->setText("2");
        app.runOnText("cat");
        QCOMPARE(valuesOf(app.plane().tensor()), (Values{4, 70, 6}));
    }

    void aVisionModelAsksForAPicture() {
        RunDriver app(fixture("hub/resnet"));
        QImage picture(50, 40, QImage::Format_RGB32);
        picture.fill(Qt::red);
        picture.save(fromPath(app.folder / "red.png"));
        app.click("Run");
        app.pick(app.folder / "red.png");
        QStringList labels = app.column(0);
        labels.sort();
        QCOMPARE(labels, (QStringList{"bird", "cat", "dog", "fish", "frog"}));
    }

    void aRecordingGoesInAndSoundComesOut() {
        const TempFolder folder;
        folder.write(
            "preprocessor_config.json",
            R"({"feature_extractor_type": "Wav2Vec2FeatureExtractor", "sampling_rate": 16000, "do_normalize": false})");
        folder.write("config.json", R"({"model_type": "vocoder", "sampling_rate": 16000})");
        save(GraphBuilder()
                 .input("input_values", "1,samples")
                 .node("waveform", "Neg", {"input_values"})
                 .output("waveform")
                 .model(),
             folder / "model.onnx");
        std::vector<float> samples(8000, 0.25F);
        folder.write("in.wav", asText(media::wavOf({samples, 16000}).span()));
        RunDriver app(folder / "model.onnx");
        app.dropOnInput(folder / "in.wav");
        QCOMPARE(app.visible<QLabel>("soundLength").text(), "0.50 s at 16,000 Hz");
        app.click("Save Sound…");
        app.pick(folder / "out.wav");
        Progress progress;
        QCOMPARE(media::readSound(folder / "out.wav", progress).samples, std::vector(8000, -0.25F));
    }

    void anEditMarksTheResultsAsOld() {
        RunDriver app(scorer());
        app.runOn("1, 3, 3");
        app.document().history().apply({{"fill", {{"path", "w"}, {"value", "1"}}}});
        Driver::settle();
        QVERIFY_CONTAINS(app.refusal(), "has changed since this run");
        app.click("Run Again");
        QVERIFY(app.rows("scores").front().contains("1.099"));
    }
};

QTEST_MAIN(RunTest)
#include "run_test.moc"
