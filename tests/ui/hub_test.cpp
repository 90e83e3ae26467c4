#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/systems.h"
#include "tests/ui/driver.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/document/forward_state.h"
#include "ui/forward/sketch_editor.h"
#include "ui/tensor/value_table.h"
#include "ui/texts/vocabulary_table.h"

#include <QComboBox>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QTabBar>
#include <QTabWidget>
#include <QTableView>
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
        copyInto(fixture("hub/llama"), model);
        QString config = QString::fromStdString(readFile(model / "config.json"));
        folder.write(model / "config.json", config.replace("\"llama\"", '"' + type + '"').toStdString());
        open(model);
    }

    std::string notes() const { return visible<MessageList>("modelNotes").text().toStdString(); }

    /// Compares it with a copy in which layer 1's keys are doubled, and so is the embedding of the token "!".
    void compareWithTuned() {
        const fs::path tuned = folder / "models--maker--Tiny-Two/snapshots/4567cdef";
        fs::create_directories(tuned);
        copyInto(model, tuned);
        Model changed = *test::open(model);
        changed.tree = mapTensors(changed.tree, [](const std::string& path, const Tensor& tensor) {
            std::vector<double> values = valuesOf(tensor);
            for (std::size_t at = 0; at < values.size(); ++at) {
                if (path.ends_with("1.self_attn.k_proj.weight") || (path.ends_with("tokens.weight") && at / 32 == 3))
                    values[at] *= 2;
            }
            return tensorOf(tensor.dtype(), tensor.shape(), values);
        });
        fs::remove(tuned / "model.safetensors");
        save(changed, tuned / "model.safetensors");
        folder.write(tuned / "chat_template.jinja", "{{ messages[0].content }}");
        window.compare({model}, {tuned});
        settle();
    }

    void showView(const QString& title) const {
        auto& views = visible<QTabWidget>("compareViews");
        for (int tab = 0; tab < views.count(); ++tab) {
            if (views.tabText(tab) == title)
                views.setCurrentIndex(tab);
        }
        require(views.tabText(views.currentIndex()) == title, "no view " + title);
        settle();
    }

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

    void aComparisonShowsLayersSpectraAndTokens() {
        HubDriver driver;
        driver.compareWithTuned();
        QCOMPARE(driver.window.currentTab()->title(), "Tiny-One → Tiny-Two");
        QVERIFY(driver.visible<QLabel>("compareSummary").text().contains("1 other field differs"));

        driver.window.resize(1150, 800);
        Driver::settle();
        QVERIFY(driver.visible<QTreeView>("changeTable").columnWidth(0) > 180);

        driver.showView("Tokens");
        const QAbstractItemModel& tokens = *driver.visible<QAbstractItemView>("changedTokens").model();
        QCOMPARE(tokens.rowCount(), 1);
        QCOMPARE(tokens.index(0, 0).data().toString(), "“!”");

        driver.showView("Layers");
        auto& grid = driver.visible<QTableView>("layerGrid");
        QCOMPARE(grid.currentIndex(), grid.model()->index(1, 1));
        QCOMPARE(grid.currentIndex().data().toString(), "100%");
        // The change is A itself.
        const QStringList figures = driver.visible<QLabel>("spectrumFigures").text().split('\n');
        QCOMPARE(figures.value(2), "B − " + figures.value(0));
        grid.setFocus();
        Driver::press(Qt::Key_Return);
        QCOMPARE(driver.visible<QTabWidget>("compareViews").currentIndex(), 0);
    }

    void aComparisonRunsBothModels() {
        HubDriver driver;
        driver.compareWithTuned();
        driver.showView("Behaviour");
        driver.visible<QPlainTextEdit>("behaviourText").setPlainText("hello there, little model");
        driver.click("Run Both");
        QVERIFY(driver.visible<QLabel>("meanKl").text().toDouble() > 0);
        QCOMPARE(driver.visible<QTextEdit>("divergence").toPlainText(), "hello there, little model");
        QVERIFY(driver.rows("layerErrors").mid(0, 2).filter("layer 1").size() == 1);
        QVERIFY(driver.visible<QPlainTextEdit>("replyB").toPlainText().startsWith("hello"));
        driver.click("Swap Sides");
        QVERIFY(driver.visible<QLabel>("behaviourEmpty").text().startsWith("Run both models"));
    }

    void anAdapterIsShownAppliedAndUndone() {
        HubDriver driver;
        const auto keys = [&] {
            return valuesOf(tensorAt(*driver.document().snapshot(), "model.layers.0.self_attn.k_proj.weight"));
        };
        const std::vector<double> before = keys();
        driver.run("apply_adapter");
        driver.visible<QComboBox>("file").setCurrentText(ui::fromPath(fixture("merge/llama")));
        Driver::settle();
        driver.click("Apply");
        QVERIFY(keys() != before && driver.document().runnable());
        driver.run("merge");
        driver.visible<QPlainTextEdit>("files").setPlainText(ui::fromPath(fixture("hub/llama")));
        driver.type("weights", "0, 1");
        Driver::settle();
        driver.click("Apply");
        QCOMPARE(keys(), before);
        driver.run("undo");
        QVERIFY(keys() != before);
        driver.open(fixture("merge/llama"));
        driver.run("summary");
        driver.click("Apply…");
        driver.type("model1", fromPath(fixture("hub/llama")));
        driver.click("Continue");
        driver.click("Apply");
        QVERIFY(driver.window.currentModel()->path() == fixture("hub/llama") && keys() != before);
        driver.run("export");
        QCOMPARE(driver.visible<QListWidget>("purpose").currentItem()->text(), "For transformers");
    }

    void aMergeAsksOnlyWhatItsMethodTakes() {
        HubDriver driver;
        driver.run("merge");
        driver.visible<QPlainTextEdit>("files").setPlainText(ui::fromPath(fixture("hub/llama")));
        driver.type("weights", "1, 3");
        QVERIFY(!driver.window.findChild<QLineEdit*>("t")->isVisible());
        driver.choose("method", "slerp");
        QVERIFY(!driver.window.findChild<QLineEdit*>("weights")->isVisible());
        driver.type("t", "0.25");
        driver.click("Apply");
        QVERIFY(driver.document().isModified());
    }

    void anAdapterIsExtractedFromUnsavedChanges() {
        HubDriver driver;
        driver.run("apply_adapter");
        driver.visible<QComboBox>("file").setCurrentText(ui::fromPath(fixture("merge/llama")));
        Driver::settle();
        driver.click("Apply");
        driver.run("extractAdapter");
        QCOMPARE(driver.visible<QLineEdit>("target").text(),
                 QDir::toNativeSeparators(QDir::home().filePath("Tiny-One-lora")));
        const auto notes = [&] { return driver.visible<MessageList>("notes").text().toStdString(); };
        driver.type("target", fromPath(driver.folder / "lora"));
        driver.type("base", ui::fromPath(fixture("hub/gpt2")));
        driver.click("Extract");
        QVERIFY(!notes().empty() && !fs::exists(driver.folder / "lora"));
        driver.type("base", ui::fromPath(fixture("hub/llama")));
        driver.click("Extract");
        QVERIFY_CONTAINS(notes(), "Rank 32 keeps 100.0%");
        QVERIFY_CONTAINS(driver.rows("kept").join('\n').toStdString(), "k_proj.weight");
        driver.click("Extract");
        driver.click("Replace It");
        driver.click("Open");
        QVERIFY(driver.window.currentModel()->path() == driver.folder / "lora");
        QVERIFY_CONTAINS(driver.notes(), "applied to its base");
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
        driver.pick(driver.folder / "alpaca.sketch");
        QVERIFY_CONTAINS(readFile(driver.folder / "alpaca.sketch"), "architecture \"alpaca\"");
        QVERIFY(!fs::exists(driver.model / "model.sketch"));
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
