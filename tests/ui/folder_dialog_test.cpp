#include "tests/ui/driver.h"
#include "ui/common/message_list.h"

#include <QLabel>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

Model squareLayer() {
    return modelOf({{"fc.weight", counting({2, 2})}, {"fc.bias", counting({2})}}, Layout::PyTorch);
}

}  // namespace

class FolderDialogTest : public QObject {
    Q_OBJECT

private slots:
    void theDefaultButtonPortsAndCopies() {
        Driver app;
        app.folder.write("run/config.json", "{}");
        save(squareLayer(), app.folder / "run/model.pt");
        app.run("convertFolder");
        app.pick(app.folder / "run");
        app.click("Convert");
        QCOMPARE(valuesOf(tensorAt(*test::open(app.folder / "run-converted/model.bpk"), "fc.weight")),
                 (std::vector<double>{0, 2, 1, 3}));
        QCOMPARE(readFile(app.folder / "run-converted/config.json"), "{}");
        QVERIFY_THROWS_EXCEPTION(Failure, app.button("Write refused files an&yway"));
    }

    void aHarmIsRefusedUntilItIsAccepted() {
        Driver app;
        save(squareLayer(), app.folder / "whole.safetensors");
        app.folder.write("run/model.safetensors", readFile(app.folder / "whole.safetensors") + "more");
        app.run("convertFolder");
        app.pick(app.folder / "run");
        app.click("Convert");
        const auto report = [&app] { return app.visible<ui::MessageList>("report").text().toStdString(); };
        QVERIFY_CONTAINS(report(), "Refused: The file has 4 bytes that no tensor uses");
        QVERIFY(!fs::exists(app.folder / "run-converted"));

        app.button("Write refused files an&yway").setChecked(true);
        app.click("Convert");
        QCOMPARE(app.visible<QLabel>("tally").text(), "1 converted, 0 failed, 0 copied.");
        QVERIFY_CONTAINS(report(), "Written as model.bpk. The file has 4 bytes");
    }
};

QTEST_MAIN(FolderDialogTest)
#include "folder_dialog_test.moc"
