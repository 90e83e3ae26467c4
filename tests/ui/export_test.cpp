#include "core/base/text.h"
#include "core/tensor/views.h"
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/export/export_dialog.h"

#include <QThread>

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

std::string listed(const Driver& app, const char* name) {
    return app.visible<ExportDialog>().findChild<MessageList*>(name)->text().toStdString();
}

bool offers(const Driver& app, const char* choice) {
    return app.visible<ExportDialog>().findChild<QWidget*>(choice)->isVisible();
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
        QCOMPARE(app.document().snapshot()->origin.format, "burnpack");
        for (const std::string& path : pathsOf(*original))
            QCOMPARE(valuesOf(tensorAt(*app.document().snapshot(), path)), valuesOf(tensorAt(*original, path)));
    }

    void theNameAndTheChoicesFollowEachOther() {
        Driver app;
        openCopy(app, sample("model.mpk"));
        app.run("export");
        const QLineEdit& target = app.visible<QLineEdit>("target");
        QVERIFY(offers(app, "version") && !offers(app, "shards"));
        app.choose("preset", "Compact");
        QVERIFY2(target.text().endsWith("/model.exported.mpk"), qPrintable(target.text()));
        QCOMPARE(app.visible<QComboBox>("precision").currentText(), "Half (f16)");
        QVERIFY_CONTAINS(listed(app, "losses"), "rounded to f16");

        app.type("target", "other.safetensors");
        QVERIFY(!offers(app, "version") && offers(app, "shards"));
        QVERIFY_CONTAINS(listed(app, "losses"), "Param ids are dropped");
        app.click("Export");
        QVERIFY(tensorAt(*test::open(app.folder / "other.safetensors"), "hidden.weight").dtype() == DType::F16);
    }

    void valuesThatWillNotFitAreNamedBeforehand() {
        Driver app;
        save(modelOf({{"big", tensorOf(DType::F32, {1}, {70000})}, {"tiny", tensorOf(DType::F32, {1}, {1e-9})}}),
             app.folder / "range.safetensors");
        app.open(app.folder / "range.safetensors");
        app.run("export");
        app.choose("precision", "Half");
        QVERIFY_CONTAINS(listed(app, "losses"), "'big' has values that overflow");
        QVERIFY_CONTAINS(listed(app, "losses"), "'tiny' has values that underflow");
        app.choose("precision", "Double");
        QVERIFY(listed(app, "losses").find("flow") == std::string::npos);
    }

    void halfPrecisionIsOfferedWideningForABurnpack() {
        Driver app;
        openCopy(app, fixture("burn/0.21/mlp-half.mpk"));
        app.run("export");
        app.click("Widen to f32");
        QVERIFY(listed(app, "losses").find("widened half") == std::string::npos);
        app.click("Export");
        const Snapshot written = test::open(app.folder / "mlp-half.bpk");
        QVERIFY(tensorAt(*written, pathsOf(*written).front()).dtype() == DType::F32);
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
        QCOMPARE(test::open(app.folder / "model.bpk")->origin.format, "burnpack");
    }

    void aCancelledExportLeavesTheOldTargetWhole() {
        Driver app;
        const fs::path target = app.folder.write("out/slow.bpk", "old");
        Model slow = modelOf({{"weight", Tensor(DType::F32, {1 << 28}, std::make_shared<SlowZeros>())}});
        slow.origin.file = app.folder / "out/slow.mpk";
        (new ExportDialog(contentsOf(std::make_shared<Model>(slow)), {}, {}, &app.window))->open();
        Driver::settle();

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
