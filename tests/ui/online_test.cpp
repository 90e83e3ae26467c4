#include "core/api/hub.h"
#include "core/base/text.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/mock_hub/mock_hub.h"
#include "tests/support/systems.h"
#include "tests/ui/driver.h"
#include "ui/commands/command_palette.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/message_list.h"
#include "ui/common/widgets.h"
#include "ui/document/edit_history.h"
#include "ui/document/journal.h"
#include "ui/hub/addresses.h"
#include "ui/hub/downloads.h"

#include <QClipboard>
#include <QMenu>
#include <QMenuBar>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QScrollArea>
#include <QScrollBar>
#include <QTabWidget>

#include <fstream>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

constexpr const char* address = "hf://owner/model";
constexpr const char* matrix = "model.layers.1.mlp.up_proj.weight";

/// A tiny Llama on a mock of the Hub. A wide MLP makes its weights far larger than what any read of headers takes.
class Served {
public:
    Served() : hub(write(source / "model")) {
        for (const char* variable : {"HOME", "USERPROFILE"})
            hub.setVariable(variable, source.path().string());
    }

    std::uint64_t weights() const { return fs::file_size(source / "model/model.safetensors"); }

    TempFolder source;
    MockHub hub;

private:
    static fs::path write(const fs::path& folder) {
        constexpr std::uint64_t width = 8192;
        fs::copy(fixture("hub/llama"), folder);
        Model model = *test::open(fixture("hub/llama"));
        model.tree = mapTensors(model.tree, [](const std::string& path, const Tensor& tensor) {
            if (path.find(".mlp.") == std::string::npos)
                return tensor;
            Shape shape = tensor.shape();
            shape[path.find("down_proj") == std::string::npos ? 0 : 1] = width;
            std::vector<double> values(shape[0] * shape[1]);
            for (std::size_t at = 0; at < values.size(); ++at)
                values[at] = static_cast<double>((at * 31 + path.size()) % 17) / 256 - 0.03;
            return tensorOf(DType::F32, shape, values);
        });
        fs::remove(folder / "model.safetensors");
        save(model, folder / "model.safetensors");
        QString config = toQString(readFile(folder / "config.json"));
        config.replace(QRegularExpression(R"("intermediate_size": *\d+)"),
                       QString(R"("intermediate_size": %1)").arg(width));
        std::ofstream(folder / "config.json") << config.toStdString();
        return folder;
    }
};

class OnlineDriver : public Served, public Driver {
public:
    std::string offer() const { return visible<Banner>("downloadBanner").text().toStdString(); }
    bool isDownloaded() const { return api::missingBytes(*document().snapshot()) == 0; }
    /// Less than one of its six large matrices.
    bool hasOnlyHeaders() const { return hub.bytesServed() < weights() / 7; }

    void dropFromBrowser(QMimeData& data) {
        QDragEnterEvent enter(window.rect().center(), Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(window.windowHandle(), &enter);
        require(enter.isAccepted(), "the drag is refused");
        QDropEvent release(window.rect().center(), Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(window.windowHandle(), &release);
        settle();
    }

    void startJob(const QString& title, const QStringList& answers) const {
        click(title);
        for (int index = 0; index < answers.size(); ++index)
            type(index == 0 ? "model1" : "model2", answers[index]);
        press(Qt::Key_Return);
        settle();
    }

    bool shows(const char* kind) const {
        return std::ranges::any_of(window.findChildren<QWidget*>(),
                                   [kind](const QWidget* each) { return each->isVisible() && each->inherits(kind); });
    }
};

}  // namespace

class OnlineTest : public QObject {
    Q_OBJECT
private slots:
    void everyWayOfNamingAModelOpensIt() {
        OnlineDriver app;
        const QString link = toQString(app.hub.endpoint()) + "/owner/model/tree/main";
        const auto opened = [&app] {
            const bool isOpen = app.window.currentModel() && app.window.currentTab()->path() == address;
            app.run("closeTab");
            return isOpen;
        };
        QApplication::clipboard()->setText("owner/model\n");
        QVERIFY(QTest::qWaitForWindowActive(&app.window));
        Driver::press(Qt::Key_V, Qt::ControlModifier);
        QVERIFY(opened());

        app.clickRow({"model"}, "recent");
        QVERIFY(opened());

        QMimeData dragged;
        dragged.setUrls({QUrl(link)});
        app.dropFromBrowser(dragged);
        QVERIFY(opened());

        const std::size_t requests = app.hub.requests().size();
        app.window.commands()["commands"]->trigger();
        auto* query = app.visible<CommandPalette>().findChild<QLineEdit*>();
        QTest::keyClicks(query, address);
        QCOMPARE(app.hub.requests().size(), requests);
        QTest::keyClick(query, Qt::Key_Return);
        Driver::settle();
        QVERIFY(opened());

        QApplication::clipboard()->setText(link);
        app.run("openFromHub");
        QCOMPARE(app.visible<QLineEdit>("model1").text(), link);
        app.type("model1", "no name at all");
        app.click("Open");
        QVERIFY_CONTAINS(app.visible<MessageList>("problem").text().toStdString(), "OWNER/NAME");
        app.type("model1", link);
        app.click("Open");
        QVERIFY(opened());
        QApplication::clipboard()->clear();
    }

    void aLocalPathIsNotTakenForAName() {
        const TempFolder folder;
        const fs::path before = fs::current_path();
        fs::create_directory(folder / "runs");
        fs::current_path(folder.path());
        for (const char* path : {"runs/absent", "absent/model.mpk", "absent", "./a/b", "/absent/b", "~/b", "a/b/c", ""})
            QVERIFY2(!hubAddressOrPath(path), path);
        fs::current_path(before);
        QCOMPARE(typedModel("owner/model").value(), fs::path(address));
    }

    void aNameGivenAsAPathSuggestsItsAddress() {
        OnlineDriver app;
        Progress progress;
        const auto opened = attempt([&] { return api::openModel("owner/model", progress); });
        QVERIFY_CONTAINS(opened.error().remedy, address);
        for (const char* path : {"model/absent", "owner/model.mpk", "absent/owner/model"}) {
            app.open(app.source / path);
            QVERIFY2(app.banner().find("hf://") == std::string::npos, path);
            app.run("closeTab");
        }
        app.open(app.source / "owner/model");
        QVERIFY_CONTAINS(app.banner(), address);
        QVERIFY(app.hub.requests().empty());
        app.click("Open from the Hub");
        QCOMPARE(app.window.tabs().size(), 1U);
        QVERIFY(app.window.currentModel() && app.window.currentTab()->path() == address);
    }

    void noMenuItemDownloadsTheWeights() {
        OnlineDriver app;
        app.open(address);
        QList<QAction*> items;
        for (const QMenu* menu : app.window.menuBar()->findChildren<QMenu*>()) {
            if (QStringList{"&Help", "T&heme", "Open &Recent"}.contains(menu->title()))
                continue;
            for (QAction* item : menu->actions()) {
                if (!item->isSeparator() && !item->menu() &&
                    !QStringList{"quit", "closeTab", "openSample", "deleteSelection"}.contains(item->objectName()))
                    items << item;
            }
        }
        QVERIFY(items.size() > 50);
        for (QAction* item : items) {
            app.document().select({"model.norm.weight"});
            Driver::settle();
            item->trigger();
            Driver::settle();
            if (auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget()))
                dialog->reject();
            Driver::settle();
            QVERIFY2(app.hasOnlyHeaders(), qPrintable(item->text()));
        }
    }

    void aSecondEnterLeavesTheDownloadAlone() {
        OnlineDriver app;
        app.window.compare({app.source / "model"}, {address});
        Driver::settle();
        QAbstractButton& download = app.button("Download");
        QTest::keyClick(&download, Qt::Key_Return);
        QVERIFY_CONTAINS(app.offer(), "Downloading " + formatBytes(app.weights()));
        QTest::keyClick(&download, Qt::Key_Return);
        Driver::settle();
        QVERIFY(app.hub.bytesServed() >= app.weights());
        QVERIFY(!app.visible<QLabel>("compareSummary").text().contains("Not compared"));
    }

    void nothingIsFetchedUnasked() {
        OnlineDriver app;
        app.open(address);
        QVERIFY(app.document().runnable());
        QCOMPARE(app.visible<QLabel>("hubCommit").text(), "Commit " + toQString(app.hub.commit()).left(7));
        QCOMPARE(app.visible<QPushButton>("download").text(), "Download " + toQString(formatBytes(app.weights())));
        for (const char* page : {"summary", "viewer", "textsPage", "forwardPage", "graph", "runPage", "codePage"})
            app.run(page);
        QVERIFY(app.hasOnlyHeaders());

        const std::size_t requests = app.hub.requests().size();
        app.document().history().apply({{"scale", {{"path", std::string(matrix)}, {"by", 2.0}}}});
        Driver::settle();
        QVERIFY(app.window.currentTab()->banner().findChild<QPushButton*>()->text().startsWith("Download"));
        QVERIFY_CONTAINS(app.banner(), "download");
        app.document().history().apply({{"duplicate", {{"path", std::string(matrix)}, {"to", std::string("copy")}}}});
        Driver::settle();
        QVERIFY2(app.document().isModified(), app.banner().c_str());
        for (const char* dialog : {"export", "quantize", "quantizeToSize", "prune", "cast", "extractAdapter"}) {
            app.run(dialog);
            app.visible<QDialog>().reject();
            Driver::settle();
        }
        app.window.open(address);
        Driver::settle();
        QCOMPARE(app.hub.requests().size(), requests);

        // A new window has the address in its list, and finds the journal.
        fs::create_directories(app.source / "next/unsaved");
        copyInto(app.folder / "window.ini", app.source / "next");
        for (const fs::directory_entry& journal : fs::directory_iterator(app.folder / "unsaved")) {
            if (journal.path().extension() == ".json")
                copyInto(journal, app.source / "next/unsaved");
        }
        MainWindow next(fromPath(app.source / "next/window.ini"));
        next.show();
        next.openUnsaved();
        Driver::settle();
        QCOMPARE(next.settings().recent, QStringList{address});
        QVERIFY(next.tabs().empty());
        QCOMPARE(app.hub.requests().size(), requests);
        for (const char* banner : {"unsavedOnHub", "recoveryBanner"}) {
            next.findChild<Banner*>(banner)->findChild<QPushButton*>()->click();
            Driver::settle();
        }
        QCOMPARE(next.currentModel()->document()->history().edits().size(), 1);
    }

    void aTensorIsFetchedWhenItIsLookedAt() {
        OnlineDriver app;
        app.open(address);
        const std::uint64_t before = app.hub.bytesServed();
        app.document().select({matrix});
        app.window.commands()["viewer"]->trigger();
        QVERIFY(!app.window.findChild<QWidget*>("codesHeatmap")->isVisible());
        Driver::settle();
        const std::uint64_t size = app.document().selectedTensor()->tensor().storedSize();
        const std::uint64_t fetched = app.hub.bytesServed() - before;
        QVERIFY2(fetched > size * 3 / 4 && fetched < size * 3 / 2, qPrintable(QString::number(fetched)));
        const QString statistics = app.visible<PropertyList>("statistics").text();

        app.open(app.source / "model");
        app.document().select({matrix});
        Driver::settle();
        QCOMPARE(app.visible<PropertyList>("statistics").text(), statistics);
    }

    void aRunAsksFirstAndItsDownloadResumes() {
        OnlineDriver app;
        app.open(address);
        app.run("runModel");
        QVERIFY_CONTAINS(app.offer(), formatBytes(app.weights()));
        QVERIFY(app.hasOnlyHeaders());

        app.hub.setFault([](const MockHub::Request& request, MockHub::Reply& reply) {
            if (request.file == "model.safetensors") {
                reply.cutAfter = reply.body.size() / 2;
                reply.stalls = true;
            }
        });
        app.button("Download").click();
        QTRY_VERIFY_WITH_TIMEOUT(api::missingBytes(*app.document().snapshot()) < app.weights() * 3 / 4, 30'000);
        QTRY_VERIFY(attempt([&] { app.button("Cancel").click(); }).has_value());
        Driver::settle();
        QVERIFY_CONTAINS(app.offer(), "stopped");

        app.hub.setFault({});
        const std::uint64_t before = app.hub.bytesServed();
        app.click("Resume");
        QVERIFY(app.isDownloaded() && app.hub.bytesServed() - before < app.weights() * 3 / 4);
        QCOMPARE(app.hub.cacheDamage(), "");
        QVERIFY(app.visible<QLabel>("hubCommit").text().endsWith("downloaded"));
        QVERIFY(app.shows("ember::ui::TokenView"));
        const std::size_t requests = app.hub.requests().size();
        app.run("summary");
        QVERIFY(!app.visible<MessageList>("findings").text().contains("not downloaded"));
        app.document().select({matrix});
        app.run("viewer");
        QCOMPARE(app.hub.requests().size(), requests);
    }

    void aSaveGoesToANewFile() {
        OnlineDriver app;
        for (const bool isByName : {true, false}) {
            app.open(isByName ? address : app.hub.cache() / "models--owner--model/snapshots" / app.hub.commit());
            app.document().history().apply({{"delete", {{"path", "model.norm"}}}});
            Driver::settle();
            app.run("save");
            QCOMPARE(app.visible<QLineEdit>("target").text(),
                     fromPath((app.source / "model.safetensors").make_preferred()));
            if (isByName)
                app.click(downloadLabel(*app.document().snapshot()));
            app.click("Export");
            QCOMPARE(ParamMap(*test::open(app.source / "model.safetensors")).entries().size(),
                     app.document().params().entries().size());
            fs::remove(app.source / "model.safetensors");
            QCOMPARE(app.hub.cacheDamage(), "");
            app.run("compare");
            QVERIFY(!isInHubCache(toPath(app.visible<QFileDialog>().directory().path())));
            app.visible<QFileDialog>().reject();
        }
    }

    void aNameServesAsTheOtherModel() {
        OnlineDriver app;
        app.open(app.source / "model");
        app.run("merge");
        app.visible<QPlainTextEdit>("files").setPlainText("owner/model");
        Driver::settle();
        QVERIFY(app.hub.requests().empty());
        app.click("Look It Up");
        QVERIFY_CONTAINS(app.offer(), formatBytes(app.weights()));
        app.visible<QDialog>().reject();
        Driver::settle();

        app.run("compare");
        app.click("From the Hub…");
        app.type("model1", "owner/model");
        app.click("Open");
        QVERIFY_CONTAINS(app.offer(), formatBytes(app.weights()));
        QVERIFY(app.hub.bytesServed() < app.weights() / 3);
        app.click("Download");
        QVERIFY(app.visible<ElidedLabel>("compareSummary").fullText().startsWith("No differences"));

        app.run("closeTab");
        app.run("merge");
        app.visible<QPlainTextEdit>("files").setPlainText("owner/model");
        Driver::settle();
        app.click("Look It Up");
        app.click("Apply");
        QVERIFY_CONTAINS(std::get<Texts>(app.document().history().edits().back()->arguments.at("files")).front(),
                         app.hub.commit());
    }

    void anAdaptersBaseComesFromTheHub() {
        OnlineDriver app;
        app.open(app.source / "model");
        app.document().history().apply({{"scale", {{"path", std::string(matrix)}, {"by", 2.0}}}});
        Driver::settle();
        app.run("extractAdapter");
        app.type("base", address);
        app.click("Extract");
        QVERIFY(app.hasOnlyHeaders());
        app.click("Download");
        app.visible<QDialog>().reject();

        app.open(app.source / "model-lora");
        app.run("applyToBase");
        QCOMPARE(app.visible<QLineEdit>("model1").text(), "owner/model");
        app.click("Continue");
        app.click("Apply");
        QCOMPARE(app.window.currentTab()->path(), address);
        QVERIFY(app.document().isModified());
    }

    void aNamelessRecordTakesItsTemplateFromTheHub() {
        const TempFolder served;
        fs::copy(fixture("burn/0.21/mlp-full.mpk"), served / "model.mpk");
        const MockHub hub(served.path());
        Driver app;
        app.open(app.folder.write("lone/model.bin", readFile(fixture("burn/0.21/mlp-full.bin"))));
        QVERIFY(app.document().snapshot()->namesGuessed);
        app.run("template");
        app.click("From the Hub…");
        app.type("model1", "hf://owner/model/model.mpk");
        app.click("Open");
        QVERIFY2(!app.document().snapshot()->namesGuessed, app.banner().c_str());
    }

    void aRepositoryOfSeveralModelsListsThem() {
        const TempFolder served;
        for (const char* name : {"a.gguf", "b.gguf"})
            fs::copy(fixture("tokenizers/gguf_llama/model.gguf"), served / name);
        const MockHub hub(served.path());
        Driver app;
        app.open(address);
        QVERIFY_CONTAINS(app.banner(), "2 models");
        static_cast<QPushButton&>(app.button("Choose One")).menu()->actions().back()->trigger();
        Driver::settle();
        QCOMPARE(app.window.tabs().size(), 1);
        QCOMPARE(app.window.currentModel()->path(), "hf://owner/model/b.gguf");
    }

    void aFailureShowsItsRemedy() {
        OnlineDriver app;
        app.hub.setFault([](const MockHub::Request&, MockHub::Reply& reply) { reply = {.status = 401}; });
        app.open(address);
        QVERIFY_CONTAINS(app.banner(), "HF_TOKEN");
        QVERIFY(app.window.settings().recent.empty());
        app.hub.setFault({});
        app.click("Try Again");
        QVERIFY(app.window.currentModel());
    }

    void reloadingTakesTheNewestCommit() {
        OnlineDriver app;
        app.open(address);
        app.source.write("model/README.md", "# New");
        app.hub.publish();
        app.run("reload");
        QCOMPARE(app.visible<QLabel>("hubCommit").text(), "Commit " + toQString(app.hub.commit()).left(7));
    }

    void theCacheServesOfflineAndSaysSo() {
        OnlineDriver app;
        app.open(address);
        app.click(downloadLabel(*app.document().snapshot()));
        app.run("closeTab");
        waitForWorkers();
        app.hub.setVariable("HF_HUB_OFFLINE", "1");
        const std::size_t requests = app.hub.requests().size();
        app.open(address);
        QVERIFY_CONTAINS(app.visible<MessageList>("warnings").text().toStdString(), "HF_HUB_OFFLINE");
        QVERIFY(app.isDownloaded());
        QCOMPARE(app.hub.requests().size(), requests);
    }

    void eachJobOfTheWelcomePageLandsOnItsPage() {
        OnlineDriver app;
        app.startJob("Run a Burn Project…", {fromPath(sample(""))});
        QVERIFY(app.visible<QTabWidget>("runViews").count() > 0);
        QCOMPARE(app.window.tabs().size(), 1);
        app.run("closeTab");

        app.startJob("Follow a Training Run…", {fromPath(sample(""))});
        QVERIFY(app.shows("ember::ui::TimelinePage"));
        app.run("closeTab");

        app.startJob("Turn a Model into a Burn Crate…", {fromPath(fixture("port/tagger.pt"))});
        QVERIFY(app.shows("ember::ui::ForwardPage"));
        QVERIFY_CONTAINS(app.banner(), "no graph yet");
        app.run("closeTab");

        app.startJob("Quantise a Model to a Size…", {"owner/model"});
        QVERIFY_CONTAINS(app.offer(), formatBytes(app.weights()));
        app.visible<QDialog>("sizeDialog").reject();
        QVERIFY(app.hasOnlyHeaders());
        app.run("closeTab");

        // The generator folds this model's small constants, so it asks for them.
        app.startJob("Turn a Model into a Burn Crate…", {"owner/model"});
        app.click("Download");
        QVERIFY(app.visible<QPushButton>("writeCrate").isEnabled());
        app.run("closeTab");

        app.startJob("See What a Fine-Tune Changed…", {fromPath(sample("checkpoint/model-1.mpk")), "/absent"});
        QVERIFY_CONTAINS(app.visible<MessageList>("problem").text().toStdString(), "no such file");
        app.type("model2", fromPath(sample("model.mpk")));
        app.click("Compare");
        QVERIFY(app.shows("ember::ui::ComparePage"));
        app.run("closeTab");

        app.open(sample("checkpoint/model-2.mpk"));
        app.run("closeTab");
        app.window.resize(1366, 690);
        Driver::settle();
        QCOMPARE(app.window.settings().recent.size(), 5);
        QCOMPARE(app.visible<QScrollArea>().verticalScrollBar()->maximum(), 0);
    }
};

QTEST_MAIN(OnlineTest)
#include "online_test.moc"
