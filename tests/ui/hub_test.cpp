#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/document/forward_state.h"
#include "ui/forward/sketch_editor.h"
#include "ui/tensor/value_table.h"
#include "ui/texts/vocabulary_table.h"

#include <QComboBox>
#include <QPlainTextEdit>
#include <QTabBar>
#include <QTextEdit>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

/// A tiny Llama, open as Hugging Face's cache has it.
class HubDriver : public Driver {
public:
    explicit HubDriver(const QString& type = "llama") {
        fs::create_directories(model);
        fs::copy(fixture("hub/llama"), model);
        QString config = QString::fromStdString(readFile(model / "config.json"));
        folder.write(model / "config.json", config.replace("\"llama\"", '"' + type + '"').toStdString());
        open(model);
    }

    std::string notes() const { return visible<MessageList>("modelNotes").text().toStdString(); }

    const fs::path model = folder / "models--maker--Tiny-One/snapshots/0123abcd";
};

}  // namespace

class HubTest : public QObject {
    Q_OBJECT

private slots:
    void aFolderHasItsNameItsTypesAndItsGraph() {
        HubDriver driver;
        QVERIFY(driver.window.windowTitle().contains("Tiny-One"));
        QVERIFY(driver.document().runnable() && !driver.window.currentTab()->isModified());
        driver.run("summary");
        QVERIFY_CONTAINS(driver.notes(), "It runs here, and writes text.");
        QVERIFY_CONTAINS(driver.rows().join('\n').toStdString(), "layers | LlamaDecoderLayer × 2");
    }

    void anAdapterIsShownAppliedAndUndone() {
        HubDriver driver;
        const auto keys = [&] {
            return valuesOf(tensorAt(*driver.document().snapshot(), "model.layers.0.self_attn.k_proj.weight"));
        };
        const std::vector<double> before = keys();
        driver.run("apply_adapter");
        driver.visible<QComboBox>("file").setCurrentText(fixture("merge/llama").c_str());
        Driver::settle();
        driver.click("Apply");
        QVERIFY(keys() != before && driver.document().runnable());
        driver.run("merge");
        driver.visible<QPlainTextEdit>("files").setPlainText(fixture("hub/llama").c_str());
        driver.type("weights", "0, 1");
        Driver::settle();
        driver.click("Apply");
        QCOMPARE(keys(), before);
        driver.run("undo");
        QVERIFY(keys() != before);
        driver.open(fixture("merge/llama"));
        driver.run("summary");
        QVERIFY_CONTAINS(driver.notes(), "Apply an Adapter");
    }

    void aTokenIsFoundAndLeadsToItsRow() {
        HubDriver driver;
        driver.run("textsPage");
        driver.type("textSearch", "key_value");
        QCOMPARE(driver.visible<QTextEdit>("text").extraSelections().size(), 1);
        driver.visible<QTabBar>("texts").setCurrentIndex(1);
        driver.type("textSearch", "<|end|>");
        auto& table = driver.visible<VocabularyTable>();
        QCOMPARE(table.model()->rowCount(), 1);
        Driver::press(Qt::Key_Return);
        Driver::press(Qt::Key_Return);
        QCOMPARE(driver.document().selection().path, "model.embed_tokens.weight");
        driver.click("Values");
        QVERIFY(driver.visible<ValueTable>().model()->headerData(1, Qt::Vertical).toString().contains("<|end|>"));
    }

    void anUnknownArchitectureSaysSoAndIsDrafted() {
        HubDriver driver("alpaca");
        driver.run("summary");
        QVERIFY_CONTAINS(driver.notes(), "'alpaca' is not known");
        driver.run("forwardPage");
        driver.click("Draft an Architecture");
        QVERIFY(driver.document().runnable());
        driver.run("save");
        QVERIFY_CONTAINS(readFile(driver.model / "model.sketch"), "architecture \"alpaca\"");
    }

    void theBuiltInArchitectureCanBeChanged() {
        HubDriver driver;
        driver.run("forwardPage");
        const std::size_t before = driver.document().runnable()->graph->outputs.size();
        auto& editor = driver.visible<SketchEditor>();
        editor.moveCursor(QTextCursor::End);
        editor.insertPlainText("\noutput stream = x\n");
        Driver::settle();
        QCOMPARE(driver.document().runnable()->graph->outputs.size(), before + 1);
        QVERIFY(driver.window.currentTab()->hasWorkToLose());
        editor.undo();
        Driver::settle();
        QVERIFY(!driver.window.currentTab()->isModified());
    }
};

QTEST_MAIN(HubTest)
#include "hub_test.moc"
