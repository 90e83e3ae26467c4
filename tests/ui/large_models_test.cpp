// How much the window reads by itself, and that it comes to rest.

#include "core/tensor/views.h"
#include "tests/ui/driver.h"
#include "ui/common/job_bar.h"
#include "ui/common/message_list.h"
#include "ui/common/widgets.h"
#include "ui/document/edit_history.h"
#include "ui/tensor/heatmap.h"

#include <QSignalSpy>
#include <QThread>

#include <atomic>
#include <cmath>
#include <fstream>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

/// Another tensor's elements. It counts the reads, and can hold them up.
class Watched final : public ElementSource {
public:
    explicit Watched(Tensor tensor) : m_tensor(std::move(tensor)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        ++reads;
        while (isHeld)
            QThread::msleep(1);
        return m_tensor.read(first, count, scratch);
    }
    void verifyUnchanged() const override {}

    mutable std::atomic<int> reads = 0;
    std::atomic<bool> isHeld = false;

private:
    Tensor m_tensor;
};

void show(Driver& app, const std::vector<std::pair<std::string, Tensor>>& tensors) {
    save(modelOf(tensors), app.folder / "model.safetensors");
    app.open(app.folder / "model.safetensors");
    auto model = std::make_shared<Model>(*app.document().snapshot());
    model->tree = modelOf(tensors).tree;
    app.document().setContents(contentsOf(model));
    Driver::settle();
}

/// A bias with a NaN and 25 matrices of 5.2 GiB, which take no room on the disk.
fs::path writeSparse(const fs::path& file) {
    constexpr std::uint64_t rows = 343'409;
    constexpr std::uint64_t each = rows * 4096 * 4;
    constexpr std::array bias{1.0F, NAN};
    QString header = R"({"bias":{"dtype":"F32","shape":[2],"data_offsets":[0,8]})";
    std::uint64_t end = sizeof(bias);
    for (int index = 0; index < 25; ++index, end += each)
        header += QString(R"(,"w%1":{"dtype":"F32","shape":[%2,4096],"data_offsets":[%3,%4]})")
                      .arg(index)
                      .arg(rows)
                      .arg(end)
                      .arg(end + each);
    const std::string text = (header + '}').leftJustified(4096).toStdString();
    const std::uint64_t length = text.size();
    std::ofstream(file, std::ios::binary)
        .write(reinterpret_cast<const char*>(&length), sizeof(length))
        .write(text.data(), std::ssize(text))
        .write(reinterpret_cast<const char*>(bias.data()), sizeof(bias));
    // MinGW's `resize_file` stops at 2 GiB.
    end += sizeof(length) + length;
    Driver::require(QFile::resize(fromPath(file), static_cast<qint64>(end)), "cannot grow the file");
    return file;
}

/// The button starts what would take minutes, and its progress bar stops that again.
void askAndCancel(const Driver& app, const QString& button) {
    QTest::mouseClick(&app.button(button), Qt::LeftButton);
    const auto cancel = [&app] {
        for (const JobBar* bar : app.window.findChildren<JobBar*>()) {
            if (bar->isVisible())
                bar->findChild<QAbstractButton*>("cancelJob")->click();
        }
        return !anyJobIsRunning();
    };
    Driver::require(anyJobIsRunning() && QTest::qWaitFor(cancel, 60'000), "no job to cancel after " + button);
}

std::string findingsOf(const Driver& app) {
    return app.window.findChild<MessageList*>("findings")->text().toStdString();
}

std::string offerOf(const Driver& app) {
    return app.visible<QLabel>("readingOffer").text().toStdString();
}

}  // namespace

class LargeModelsTest : public QObject {
    Q_OBJECT
private slots:
    void healthReadsALargeModelOnlyWhenAsked() {
        Driver app;
        app.open(writeSparse(app.folder / "huge.safetensors"));
        QVERIFY_CONTAINS(findingsOf(app), "Not checked: 25 of 26 tensors. That takes reading 131.0 GiB.");
        QVERIFY_CONTAINS(findingsOf(app), "bias: ");
        app.document().history().apply({{"delete", {{"path", "w0"}}}});
        Driver::settle();
        QVERIFY_CONTAINS(findingsOf(app), "Not checked: 24 of 25 tensors.");
        askAndCancel(app, "Check All");
    }

    void aLargeTensorIsMeasuredAndDrawnOnlyWhenAsked() {
        Driver app;
        app.open(writeSparse(app.folder / "huge.safetensors"));
        app.document().select({"w3"});
        app.run("viewer");
        QVERIFY_CONTAINS(offerOf(app), "Drawing it takes reading 5.2 GiB.");
        QVERIFY(app.button("Measure").isEnabled());
        askAndCancel(app, "Draw It");
        app.document().select({"bias"});
        Driver::settle();
        QVERIFY_THROWS_EXCEPTION(Failure, offerOf(app));
        QCOMPARE(app.visible<PropertyList>("statistics").value("NaN"), "1  (50.0%)");
    }

    void largeModelsAreComparedOnlyWhenAsked() {
        Driver app;
        app.window.compare({writeSparse(app.folder / "a.safetensors")}, {writeSparse(app.folder / "b.safetensors")});
        Driver::settle();
        QCOMPARE(offerOf(app), "Comparing the values takes reading 262.0 GiB.");
        askAndCancel(app, "Compare Them");
    }

    void aLargeRunIsMeasuredOnlyWhenAsked() {
        Driver app;
        fs::create_directory(app.folder / "run");
        for (const char* name : {"run/model-1.safetensors", "run/model-2.safetensors"})
            writeSparse(app.folder / name);
        app.open(app.folder / "run");
        QVERIFY_CONTAINS(app.visible<Banner>().text().toStdString(), "That takes reading 262.0 GiB.");
        askAndCancel(app, "Measure");
    }

    void healthOutlivesAnEditOfAnotherTensor() {
        const auto sick = std::make_shared<Watched>(tensorOf(DType::F32, {2, 2}, {1, NAN, 3, 4}));
        Driver app;
        show(app, {{"sick", Tensor(DType::F32, {2, 2}, sick)}, {"other", counting({3, 3})}});
        QVERIFY(sick->reads.exchange(0) > 0);
        app.document().history().apply({{"fill", {{"path", "other"}, {"value", 0}}}});
        Driver::settle();
        QVERIFY_CONTAINS(findingsOf(app), "sick: ");
        QVERIFY_CONTAINS(findingsOf(app), "other: ");
        QCOMPARE(sick->reads.load(), 0);
    }

    // With more rows than pixels, a picture serves one height only: a bar that took room would ask for the next.
    void aSlowPictureIsDrawnOnceAndKeepsItsSize() {
        const Shape shape{40'000, 4};
        const auto slow = std::make_shared<Watched>(counting(shape));
        Driver app;
        show(app, {{"tall", Tensor(DType::F32, shape, slow)}});
        app.document().select({"tall"});
        app.run("viewer");
        auto& heatmap = app.visible<Heatmap>("tensorHeatmap");
        const QSignalSpy drawings(&heatmap, &Heatmap::drawn);

        slow->isHeld = true;
        app.window.resize(app.window.width(), app.window.height() - 150);
        const bool hasBegun = QTest::qWaitFor([&] { return heatmap.job().isRunning(); });
        const QSize size = heatmap.size();
        const bool showsBar = QTest::qWaitFor(
            [&] { return std::ranges::any_of(app.window.findChildren<JobBar*>(), &QWidget::isVisible); });
        QCoreApplication::processEvents();
        const QSize sizeWithBar = heatmap.size();
        slow->isHeld = false;
        Driver::settle();

        QVERIFY(hasBegun && showsBar);
        QCOMPARE(sizeWithBar, size);
        QCOMPARE(heatmap.size(), size);
        QCOMPARE(drawings.size(), 1);
    }
};

QTEST_MAIN(LargeModelsTest)
#include "large_models_test.moc"
