#include "core/base/text.h"
#include "core/model/graph.h"
#include "core/model/layout.h"
#include "core/tensor/views.h"
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/common/reading.h"
#include "ui/document/edit_history.h"
#include "ui/export/export_dialog.h"

#include <QCheckBox>
#include <QLabel>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QThread>

#include <atomic>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

/// Zeros that take so long to read that an export of them is sure to be under way when it is cancelled.
class SlowZeros final : public ElementSource {
public:
    ByteSpan read(std::uint64_t /*first*/, std::uint64_t count, Scratch& scratch) const override {
        QThread::msleep(20);
        const std::span<std::byte> room = scratch.take(count * sizeof(float));
        std::ranges::fill(room, std::byte{0});
        return room;
    }
    void verifyUnchanged() const override {}
};

/// Zeros, or values beyond half precision, which tell whether they have been read.
class WatchedValues final : public ElementSource {
public:
    ByteSpan read(std::uint64_t /*first*/, std::uint64_t count, Scratch& scratch) const override {
        wasRead = true;
        const std::span<std::byte> room = scratch.take(count * sizeof(float));
        std::ranges::fill(room, overflows ? std::byte{0x50} : std::byte{0});
        return room;
    }
    void verifyUnchanged() const override {}

    std::atomic<bool> overflows = false;
    mutable std::atomic<bool> wasRead = false;
};

std::string listed(const Driver& app, const char* name) {
    return app.visible<ExportDialog>().findChild<MessageList*>(name)->text().toStdString();
}

/// The names of the fields in sight, but for the file's name.
QString fields(const Driver& app) {
    QStringList names;
    for (const QWidget* field : app.visible<ExportDialog>().findChildren<QWidget*>()) {
        const bool isField =
            field->inherits("QComboBox") || field->inherits("QLineEdit") || field->inherits("QCheckBox");
        if (isField && field->isVisible() && field->objectName() != "target")
            names << field->objectName();
    }
    names.sort();
    return names.join(' ');
}

void want(const Driver& app, const QString& purpose) {
    auto& list = app.visible<QListWidget>("purpose");
    const QListWidgetItem* item = list.findItems(purpose, Qt::MatchExactly).value(0);
    Driver::require(item != nullptr, "no purpose " + purpose);
    QTest::mouseClick(list.viewport(), Qt::LeftButton, {}, list.visualItemRect(item).center());
    Driver::settle();
}

void pressDefault(const Driver& app) {
    QTest::keyClick(&app.visible<QListWidget>("purpose"), Qt::Key_Return);
    Driver::settle();
}

bool isBlocked(const Driver& app) {
    return !app.visible<ExportDialog>().findChild<QPushButton*>("export")->isEnabled();
}

void acceptLoss(const Driver& app) {
    app.visible<QCheckBox>("accept").click();
    Driver::settle();
}

std::vector<double> valuesIn(const fs::path& file, const std::string& path) {
    return valuesOf(tensorAt(*test::open(file), path));
}

std::vector<double> asStored() {
    return {0, 1, 2, 3};
}

std::vector<double> turnedRound() {
    return {0, 2, 1, 3};
}

/// Square Linears, which would load either way round.
Model squares(Layout layout) {
    return modelOf({{"fc1.weight", counting({2, 2})},
                    {"fc1.bias", counting({2})},
                    {"fc2.weight", counting({2, 2})},
                    {"fc2.bias", counting({2})}},
                   layout);
}

void startExport(Driver& app, const Model& model, const std::string& name) {
    save(model, app.folder / name);
    app.open(app.folder / name);
    app.run("export");
}

void showDialogFor(Driver& app, Model model, const std::string& name) {
    model.origin.file = app.folder / name;
    (new ExportDialog(contentsOf(std::make_shared<Model>(std::move(model))), {}, {}, &app.window))->open();
    Driver::settle();
}

std::string dialogBanner(const Driver& app) {
    const Banner* banner = app.visible<ExportDialog>().findChild<Banner*>();
    return banner->isVisible() ? banner->text().toStdString() : std::string();
}

void openCopy(Driver& app, const fs::path& source) {
    app.open(app.folder.write(source.filename(), readFile(source)));
}

}  // namespace

class ExportTest : public QObject {
    Q_OBJECT
private slots:
    void writesABurnpackOfTheStatedSize() {
        Driver app;
        openCopy(app, sample("model.mpk"));
        app.run("export");
        const QString stated = app.visible<QLabel>("size").toolTip();
        app.click("Export");

        const fs::path written = app.folder / "model.bpk";
        QCOMPARE(stated.toStdString(), counted(fs::file_size(written), "byte"));
        QVERIFY_CONTAINS(app.banner(), "Wrote model.bpk");
        const Snapshot original = app.document().snapshot();
        app.click("Open");
        QCOMPARE(app.document().snapshot()->origin.format.id, "burnpack");
        for (const std::string& path : pathsOf(*original))
            QCOMPARE(valuesOf(tensorAt(*app.document().snapshot(), path)), valuesOf(tensorAt(*original, path)));
    }

    void theDefaultButtonServesEachPurpose_data() {
        QTest::addColumn<QString>("source");
        QTest::addColumn<QString>("purpose");
        QTest::addColumn<QString>("shown");
        QTest::addColumn<QString>("written");
        QTest::addColumn<bool>("isPorted");
        const auto row = [](const char* source, const char* purpose, const char* shown, const char* written,
                            bool isPorted) {
            QTest::addRow("%s, %s", source, purpose) << source << purpose << shown << written << isPorted;
        };
        row("m.pt", "For Burn 0.22", "precision", "m.bpk", true);
        row("m.safetensors", "For Burn 0.22", "precision", "m.bpk", true);
        row("m.bpk", "For Burn 0.22", "precision", "m.exported.bpk", false);
        row("m.bpk", "For PyTorch", "precision", "m.pt", true);
        row("m.safetensors", "For PyTorch", "precision", "m.pt", false);
        row("m.bpk", "As safetensors", "precision shards", "m.safetensors", true);
        row("m.pt", "As safetensors", "precision shards", "m.safetensors", false);
        row("m.safetensors", "As safetensors", "precision shards", "m.exported.safetensors", false);
        row("m.ckpt", "As it is", "", "m.exported.ckpt", false);
        row("m.bpk", "As it is", "", "m.exported.bpk", false);
    }

    void theDefaultButtonServesEachPurpose() {
        const QFETCH(QString, source);
        const QFETCH(QString, purpose);
        const QFETCH(QString, shown);
        const QFETCH(QString, written);
        const QFETCH(bool, isPorted);
        Driver app;
        const Layout from = source.endsWith(".bpk") ? Layout::Burn : Layout::PyTorch;
        startExport(app, squares(from), source.toStdString());
        const std::string original = readFile(app.folder / source.toStdString());
        want(app, purpose);
        QCOMPARE(fields(app), shown);
        pressDefault(app);

        const Snapshot result = test::open(app.folder / written.toStdString());
        QCOMPARE(valuesOf(tensorAt(*result, "fc2.weight")), isPorted ? turnedRound() : asStored());
        QVERIFY(!result->layoutGuessed && result->layout == (isPorted ? opposite(from) : from));
        QVERIFY(readFile(app.folder / source.toStdString()) == original);
    }

    void aFolderGoesToLlamaCppAndBack() {
        Driver app;
        app.open(fixture("hub/llama"));
        app.run("export");
        want(app, "For llama.cpp");
        app.choose("quantize", "Q8_0");
        QCOMPARE(fields(app), "calibration quantize shards tensorTypes");
        QVERIFY(app.visible<QLineEdit>("target").text().endsWith(QDir::toNativeSeparators("/llama-Q8_0.gguf")));
        app.type("target", fromPath(app.folder / "m.gguf"));
        app.type("tensorTypes", "ffn_down = q4_0, attn_v=f16");
        const QString size = app.visible<QLabel>("size").toolTip();
        pressDefault(app);
        QCOMPARE(size, toQString(counted(fs::file_size(app.folder / "m.gguf"), "byte")));
        QCOMPARE(tensorAt(*test::open(app.folder / "m.gguf"), "blk.0.ffn_down.weight").typeName(), "q4_0");
        QCOMPARE(tensorAt(*test::open(app.folder / "m.gguf"), "blk.0.attn_q.weight").typeName(), "q8_0");

        app.open(app.folder / "m.gguf");
        app.run("export");
        want(app, "For transformers");
        const QString folderSize = app.visible<QLabel>("size").toolTip();
        pressDefault(app);
        QVERIFY(fs::exists(app.folder / "m-hf/config.json") && fs::exists(app.folder / "m-hf/tokenizer.json"));
        std::uint64_t bytes = 0;
        for (const fs::directory_entry& file : fs::directory_iterator(app.folder / "m-hf"))
            bytes += file.file_size();
        QCOMPARE(folderSize, toQString(counted(bytes, "byte")));
    }

    void theHarmToAFolderIsShownBeforeItIsWritten() {
        Driver app;
        app.open(fixture("hub/llama"));
        app.document().history().apply({{"delete", {{"path", std::string("model.norm")}}}});
        Driver::settle();
        app.run("export");
        want(app, "For transformers");
        app.type("target", fromPath(app.folder / "cut"));
        QVERIFY_CONTAINS(listed(app, "losses"), "no longer fit config.json");
        QVERIFY(isBlocked(app));
    }

    void aFolderIsQuantisedToASizeOnAText() {
        Driver app;
        app.open(fixture("hub/llama"));
        app.run("quantize");
        QCOMPARE(app.visible<QComboBox>("quantize").currentText(), "Q4_K_M");
        app.type("target", fromPath(app.folder / "m.gguf"));
        app.choose("quantize", "A size");
        QVERIFY(isBlocked(app));
        app.type("targetSize", "1kB");
        QVERIFY(isBlocked(app));
        app.type("targetSize", "30kB");
        app.choose("calibration", "On a text");
        app.type("calibrationFile",
                 fromPath(app.folder.write("text.txt", readFile(sourceFile("LICENSE")).substr(0, 1500))));
        app.type("savedImatrix", fromPath(app.folder / "imatrix.gguf"));
        pressDefault(app);
        QVERIFY(fs::file_size(app.folder / "m.gguf") <= 30'000);
        QVERIFY_CONTAINS(readFile(app.folder / "imatrix.gguf"), "text.txt");
    }

    void aGraphIsQuantisedAsItIsExported() {
        Driver app;
        app.open(sourceFile("resources/samples/fashion-mnist.carton"));
        app.run("quantize");
        QCOMPARE(fields(app), "calibration quantize");
        app.type("target", fromPath(app.folder / "m.onnx"));
        pressDefault(app);
        QVERIFY_CONTAINS(readFile(app.folder / "m.onnx"), "DequantizeLinear");
    }

    void aGgufsMetadataIsEditedAndSaved() {
        Driver app;
        const fs::path file = app.folder / "m.gguf";
        fs::copy(fixture("hub/llama/golden/q4_0.gguf"), file);
        const std::string original = readFile(file);
        app.open(file);
        app.run("metadataPage");
        app.type("keySearch", "context");
        QCOMPARE(app.rows("keys"), QStringList{"llama.context_length | u32 | 4096"});
        app.clickRow({"llama.context_length"}, "keys");
        const auto retype = [&app](const char* name, const QString& text) {
            app.visible<QPlainTextEdit>(name).selectAll();
            app.visible<QPlainTextEdit>(name).insertPlainText(text);
            Driver::settle();
        };
        retype("value", "128");
        app.click("Apply");
        app.choose("type", "u64");
        app.click("Apply");
        QCOMPARE(app.rows("keys"), QStringList{"llama.context_length | u64 | 128"});

        app.click("Chat Template…");
        retype("text", "{% for m in messages %}");
        QVERIFY(!app.visible<QPushButton>("apply").isEnabled());
        retype("text", "{% for m in messages[-2:] %}[{{ m.content }}]{% endfor %}");
        QCOMPARE(app.visible<QPlainTextEdit>("sample").toPlainText(), "[Oslo.][And of Peru?]");
        app.click("Apply");
        app.run("save");
        const Snapshot saved = test::open(file);
        QCOMPARE(unsignedOf(ember::findChild(saved->metadata, "llama.context_length")), 128U);
        QVERIFY_CONTAINS(formatValue(*ember::findChild(saved->metadata, "tokenizer.chat_template")), "messages[-2:]");

        for (int step = 0; step < 3; ++step)
            app.run("undo");
        app.run("save");
        QVERIFY(readFile(file) == original);
    }

    void anOlderBurnGetsItsRecord() {
        Driver app;
        openCopy(app, fixture("burn/0.18/mlp-full.mpk"));
        app.run("export");
        want(app, "For an older Burn");
        QCOMPARE(fields(app), "precision recorder template version");
        QCOMPARE(app.visible<QComboBox>("version").currentText(), "0.18");
        app.choose("version", "0.16");
        app.choose("recorder", "Compact");
        QCOMPARE(fields(app), "recorder template version");
        pressDefault(app);
        const Snapshot written = test::open(app.folder / "mlp-full.exported.mpk");
        QVERIFY_CONTAINS(written->origin.writer, "0.16");
        QCOMPARE(written->origin.precision, "half");
    }

    void aGraphGoesToOnnxruntimeAndIntoACarton() {
        Driver app;
        openCopy(app, sourceFile("resources/samples/fashion-mnist.carton"));
        const std::size_t nodes = app.document().snapshot()->graph->nodes.size();
        app.run("export");
        QCOMPARE(app.visible<QListWidget>("purpose").currentItem()->text(), "For onnxruntime");
        QCOMPARE(fields(app), "precision quantize");
        pressDefault(app);
        QCOMPARE(test::open(app.folder / "fashion-mnist.onnx")->graph->nodes.size(), nodes);
        app.run("export");
        want(app, "As a Carton");
        pressDefault(app);
        QCOMPARE(runCli({"check", app.folder / "fashion-mnist.exported.carton"}).status, 0);
    }

    void aPurposeThatCannotBeServedSaysWhy() {
        Driver app;
        startExport(app, squares(Layout::Burn), "m.bpk");
        want(app, "For onnxruntime");
        QVERIFY_CONTAINS(listed(app, "losses"), "needs a graph");
        QVERIFY2(listed(app, "losses").find("--") == std::string::npos, listed(app, "losses").c_str());
        pressDefault(app);
        QVERIFY(!fs::exists(app.folder / "m.onnx"));
        app.click("Go to the Forward Pass");
        QVERIFY(app.button("Draft a Sketch").isVisible());
    }

    void huggingFaceGetsTheWeightsUnderTheNamesItLooksFor() {
        Driver app;
        startExport(app, modelOf({{"module.fc.weight", counting({3, 2})}}, Layout::PyTorch), "pytorch_model.pt");
        want(app, "As safetensors");
        pressDefault(app);
        QCOMPARE(pathsOf(*test::open(app.folder / "model.safetensors")), Texts{"fc.weight"});
        QVERIFY_CONTAINS(readFile(app.folder / "model.safetensors"), R"("format":"pt")");
    }

    void aRawCopyIsStillToBeHad() {
        Driver app;
        startExport(app, squares(Layout::PyTorch), "m.pt");
        want(app, "In another format");
        app.choose("layout", "Keep");
        pressDefault(app);
        QCOMPARE(valuesIn(app.folder / "m.bpk", "fc1.weight"), asStored());
    }

    void theNameAndTheChoicesFollowEachOther() {
        Driver app;
        openCopy(app, sample("model.mpk"));
        app.run("export");
        const QLineEdit& target = app.visible<QLineEdit>("target");
        const QListWidget& purposes = app.visible<QListWidget>("purpose");
        want(app, "As it is");
        QVERIFY2(target.text().endsWith(QDir::toNativeSeparators("/model.exported.mpk")), qPrintable(target.text()));
        want(app, "For PyTorch");
        QVERIFY2(target.text().endsWith(QDir::toNativeSeparators("/model.pt")), qPrintable(target.text()));
        app.type("target", "other.pth");
        app.choose("precision", "Half");
        QCOMPARE(target.text(), "other.pth");
        QVERIFY_CONTAINS(listed(app, "losses"), "rounded to f16");

        app.type("target", "other.mpk.gz");
        QCOMPARE(purposes.currentItem()->text(), "For an older Burn");
        QCOMPARE(app.visible<QComboBox>("recorder").currentText(), "NamedMpkGzFileRecorder (.mpk.gz)");
        app.type("target", "other.safetensors");
        QCOMPARE(fields(app), "format layout precision shards");
        QVERIFY_CONTAINS(listed(app, "losses"), "Param ids are dropped");
        app.click("Export");
        const Tensor written = tensorAt(*test::open(app.folder / "other.safetensors"), "hidden.weight");
        QVERIFY(written.dtype() == DType::F16);
        QCOMPARE(written.shape(), tensorAt(*app.document().snapshot(), "hidden.weight").shape());
    }

    void aPortIsNeverProposedOverTheOriginal() {
        Driver app;
        startExport(app, squares(Layout::Burn), "m.safetensors");
        want(app, "As it is");
        app.type("target", "m.safetensors");
        QVERIFY_CONTAINS(listed(app, "offers"), "the original is then gone");
        want(app, "As safetensors");
        pressDefault(app);
        QCOMPARE(valuesIn(app.folder / "m.safetensors", "fc1.weight"), asStored());
        QCOMPARE(valuesIn(app.folder / "m.exported.safetensors", "fc1.weight"), turnedRound());
    }

    void anUnknownLayoutIsAsked() {
        for (const bool isTorch : {true, false}) {
            Driver app;
            Model model = squares(Layout::Burn);
            model.transposedByHand = true;
            showDialogFor(app, model, "m.npz");
            want(app, "As safetensors");
            QCOMPARE(fields(app), "precision shards sourceLayout");
            QVERIFY(isBlocked(app));
            app.choose("sourceLayout", isTorch ? "PyTorch" : "Burn");
            pressDefault(app);
            QCOMPARE(valuesIn(app.folder / "m.safetensors", "fc1.weight"), isTorch ? asStored() : turnedRound());
        }
    }

    void theRoleOfASquareMatrixIsAsked() {
        Driver app;
        startExport(app,
                    modelOf({{"blocks.0.alpha.weight", counting({2, 2})},
                             {"blocks.1.alpha.weight", counting({2, 2})},
                             {"omega.weight", counting({2, 2})}},
                            Layout::PyTorch),
                    "m.pt");
        QCOMPARE(fields(app), "precision role:blocks.*.alpha role:omega");
        QVERIFY2(listed(app, "losses").find("--") == std::string::npos, listed(app, "losses").c_str());
        app.choose("role:omega", "an Embedding");
        QVERIFY(isBlocked(app));
        app.choose("role:blocks.*.alpha", "a Linear");
        pressDefault(app);
        QCOMPARE(valuesIn(app.folder / "m.bpk", "blocks.1.alpha.weight"), turnedRound());
        QCOMPARE(valuesIn(app.folder / "m.bpk", "omega.weight"), asStored());
    }

    void normFirstIsAsked() {
        for (const bool normFirst : {true, false}) {
            Driver app;
            startExport(app,
                        modelOf({{"layer.self_attn.in_proj_weight", counting({6, 2})},
                                 {"layer.self_attn.in_proj_bias", counting({6})},
                                 {"layer.self_attn.out_proj.weight", counting({2, 2})},
                                 {"layer.self_attn.out_proj.bias", counting({2})},
                                 {"layer.linear1.weight", counting({4, 2})},
                                 {"layer.linear1.bias", counting({4})},
                                 {"layer.linear2.weight", counting({2, 4})},
                                 {"layer.linear2.bias", counting({2})},
                                 {"layer.norm1.weight", tensorOf(DType::F32, {2}, {1, 1})},
                                 {"layer.norm1.bias", counting({2})},
                                 {"layer.norm2.weight", tensorOf(DType::F32, {2}, {2, 2})},
                                 {"layer.norm2.bias", counting({2})}},
                                Layout::PyTorch),
                        "m.pt");
            QCOMPARE(fields(app), "normFirst precision");
            QVERIFY(isBlocked(app));
            app.choose("normFirst", normFirst ? "norm_first = true" : "norm_first = false");
            pressDefault(app);
            QCOMPARE(valuesIn(app.folder / "m.bpk", "layer.norm_1.gamma").front(), normFirst ? 2.0 : 1.0);
        }
    }

    void aTemplateIsAskedForWhereItIsNeeded() {
        Driver app;
        openCopy(app, fixture("burn/0.16/zoo-full.mpk"));
        app.run("export");
        QCOMPARE(fields(app), "accept precision template");
        QVERIFY(isBlocked(app));
        QVERIFY2(listed(app, "losses").find("--") == std::string::npos, listed(app, "losses").c_str());
        app.click("Choose Template…");
        app.pick(sourceFile("tests/interop/burn/src/models/zoo.rs"));
        QCOMPARE(fields(app), "precision template");
        pressDefault(app);
        QCOMPARE(test::open(app.folder / "zoo-full.bpk")->origin.format.id, "burnpack");
    }

    void aFileWithoutNamesIsSentToGetThem() {
        Driver app;
        openCopy(app, fixture("burn/0.21/mlp-full.bin"));
        app.run("export");
        want(app, "For PyTorch");
        QVERIFY(isBlocked(app));
        app.click("Open with a Template…");
        app.pick(fixture("burn/0.21/mlp-full.mpk"));
        app.run("export");
        pressDefault(app);
        QCOMPARE(pathsOf(*test::open(app.folder / "mlp-full.bpk")),
                 pathsOf(*test::open(fixture("burn/0.21/mlp-full.mpk"))));
    }

    void aTickAcceptsOnlyTheHarmThatWasListed() {
        Driver app;
        Model model = modelOf({{"fc.weight", tensorOf(DType::F32, {1, 2}, {70000, 1})}});
        model.omissions.push_back(harmThat("A part of the file was not understood."));
        showDialogFor(app, model, "m.npz");
        QVERIFY_CONTAINS(listed(app, "losses"), "not understood");
        pressDefault(app);
        QVERIFY(!fs::exists(app.folder / "m.bpk"));
        acceptLoss(app);
        QVERIFY(!isBlocked(app));
        app.choose("precision", "Half");
        QVERIFY_CONTAINS(listed(app, "losses"), "fc.weight");
        QVERIFY(isBlocked(app));
        app.choose("precision", "Full");
        acceptLoss(app);
        pressDefault(app);
        QCOMPARE(valuesIn(app.folder / "m.bpk", "fc.weight"), (std::vector<double>{70000, 1}));
    }

    void aTensorThatWouldOverflowKeepsItsPrecision() {
        Driver app;
        startExport(app,
                    modelOf({{"big.weight", tensorOf(DType::F32, {1}, {70000})}, {"small.weight", counting({2})}},
                            Layout::PyTorch),
                    "range.safetensors");
        want(app, "For PyTorch");
        app.choose("precision", "Half");
        QVERIFY_CONTAINS(listed(app, "losses"), "big.weight");
        pressDefault(app);
        QCOMPARE(valuesIn(app.folder / "range.pt", "big.weight"), std::vector<double>{70000});
        QVERIFY(tensorAt(*test::open(app.folder / "range.pt"), "small.weight").dtype() == DType::F16);
    }

    void aLargeModelIsNotReadForThePreview() {
        Driver app;
        const auto values = std::make_shared<WatchedValues>();
        const Tensor large(DType::F32, {mostReadUnasked / sizeof(float) + 1}, values);
        showDialogFor(app, modelOf({{"norm.gamma", large}}), "m.npz");
        app.choose("precision", "Half");
        QVERIFY(!values->wasRead && !isBlocked(app));
        QVERIFY_CONTAINS(listed(app, "offers"), "Before it writes");
    }

    void theExportStopsAtHarmThatThePreviewDidNotShow() {
        Driver app;
        const auto values = std::make_shared<WatchedValues>();
        Model model = modelOf({{"norm.gamma", Tensor(DType::F32, {4}, values)}});
        model.omissions.push_back(harmThat("A part of the file was not understood."));
        showDialogFor(app, model, "m.npz");
        app.choose("precision", "Half");
        acceptLoss(app);
        values->overflows = true;
        pressDefault(app);
        QVERIFY_CONTAINS(dialogBanner(app), "Nothing was written");
        QVERIFY_CONTAINS(listed(app, "losses"), "norm.gamma");
        QVERIFY(isBlocked(app) && !fs::exists(app.folder / "m.bpk"));
    }

    void aHalfPrecisionRecordBecomesTheModelThatWasLoaded() {
        Driver app;
        openCopy(app, fixture("burn/0.21/mlp-half.mpk"));
        const auto dtypeIn = [&app](const std::string& name) {
            const Snapshot written = test::open(app.folder / name);
            return tensorAt(*written, pathsOf(*written).front()).dtype();
        };
        app.run("export");
        pressDefault(app);
        QVERIFY(dtypeIn("mlp-half.bpk") == DType::F32);
        app.run("export");
        want(app, "As it is");
        pressDefault(app);
        QVERIFY(dtypeIn("mlp-half.exported.mpk") == DType::F16);
    }

    void shardsThatWillBeRemovedCountAsReplaced() {
        Driver app;
        save(squares(Layout::PyTorch), app.folder / "m.safetensors", {.shardSize = 24});
        startExport(app, squares(Layout::Burn), "m.bpk");
        want(app, "As safetensors");
        QVERIFY_CONTAINS(listed(app, "offers"), "This removes");
        app.click("Replace");
        QVERIFY(!fs::exists(app.folder / "m.safetensors.index.json"));
        QCOMPARE(valuesIn(app.folder / "m.safetensors", "fc1.weight"), turnedRound());
    }

    void oneTensorGoesToCsvOrNumPy() {
        Driver app;
        save(modelOf({{"a/b.weight", counting({2, 3})}}), app.folder / "model.safetensors");
        app.open(app.folder / "model.safetensors");
        QVERIFY(!app.window.commands()["exportCsv"]->isEnabled());
        app.clickRow({"a/b", "weight"});
        app.run("exportCsv");
        QCOMPARE(app.visible<QLineEdit>("fileNameEdit").text(), "a_b.weight.csv");
        app.pick(app.folder / "weight.csv");
        QCOMPARE(readFile(app.folder / "weight.csv"), "0,1,2\n3,4,5\n");
        app.run("exportNpy");
        app.pick(app.folder / "weight.npy");
        QVERIFY_CONTAINS(app.banner(), "Wrote weight.npy");
        const Snapshot written = test::open(app.folder / "weight.npy");
        QCOMPARE(valuesOf(tensorAt(*written, pathsOf(*written).front())), valuesOf(counting({2, 3})));
    }

    void aTargetThatCannotBeWrittenIsExplained() {
        Driver app;
        openCopy(app, sample("model.mpk"));
        app.run("export");
        app.type("target", "no/such/folder/model.bpk");
        app.click("Export");
        QVERIFY_CONTAINS(dialogBanner(app), "model.bpk: ");
        app.click("Save Elsewhere…");
        app.pick(app.folder / "second");
        app.click("Export");
        QVERIFY(fs::exists(app.folder / "second.bpk"));
    }

    void aFileThatAppearsMeanwhileIsNotReplacedUnasked() {
        Driver app;
        openCopy(app, sample("model.mpk"));
        app.run("export");
        app.folder.write("model.bpk", "old");
        app.click("Export");
        QCOMPARE(readFile(app.folder / "model.bpk"), "old");
        QVERIFY_CONTAINS(listed(app, "offers"), "This replaces model.bpk");
        app.click("Replace");
        QCOMPARE(test::open(app.folder / "model.bpk")->origin.format.id, "burnpack");
    }

    void aCancelledExportLeavesTheOldTargetWhole() {
        Driver app;
        const fs::path target = app.folder.write("out/slow.bpk", "old");
        showDialogFor(app, modelOf({{"weight", Tensor(DType::F32, {1 << 28}, std::make_shared<SlowZeros>())}}),
                      "out/slow.mpk");

        QTest::mouseClick(&app.button("Replace"), Qt::LeftButton);
        QTRY_VERIFY(attempt([&] { return &app.button("Cancel"); }));
        app.click("Cancel");
        QVERIFY_CONTAINS(dialogBanner(app), "cancelled");
        QCOMPARE(readFile(target), "old");
        QCOMPARE(std::distance(fs::directory_iterator(app.folder / "out"), fs::directory_iterator()), 1);
    }
};

QTEST_MAIN(ExportTest)
#include "export_test.moc"
