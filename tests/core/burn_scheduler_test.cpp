#include "core/model/tree.h"
#include "tests/support/support.h"

#include <fmt/format.h>

using namespace ember;
using namespace ember::test;

namespace {

std::string textOfLeaves(const Model& model) {
    std::string text = model.tree->scalar ? formatValue(*model.tree) : "";
    for (const Child& leaf : model.tree->scalar ? Children() : leavesOf(model.tree))
        text += leaf.name + "=" + formatValue(*leaf.node) + " ";
    return text;
}

std::string recordWith(const std::string& item) {
    return R"({"metadata":{"float":"f32","int":"i32","format":"","version":"0.21.0","settings":""},"item":)" + item +
           "}";
}

}  // namespace

namespace {

std::string_view flagOf(Option option) {
    return option == Option::Scheduler ? "--scheduler" : "another flag";
}

}  // namespace

class BurnSchedulerTest : public QObject {
    Q_OBJECT

private slots:
    void becomesWhatBurn22Writes() {
        for (const std::string kind : {"noam", "linear", "exponential", "cosine"}) {
            for (const std::string extension : {"mpk", "bin"}) {
                const Snapshot old = open(fixture(fmt::format("burn/0.18/{}-full.{}", kind, extension)));
                save(*old, m_folder / "a.bpk", {.settings = {{schedulerSetting, kind}}});
                const Snapshot real = open(fixture("burn/0.22/" + kind + "-full.bpk"));
                QCOMPARE(textOfLeaves(*open(m_folder / "a.bpk")), textOfLeaves(*real));
                save(*real, m_folder / ("a." + extension), {.settings = {{releaseSetting, "0.18"}}});
                QCOMPARE(textOfLeaves(*open(m_folder / ("a." + extension))), textOfLeaves(*old));
            }
        }
    }

    void anOldTupleNeedsNoName() {
        QVERIFY_CONTAINS(save(*open(fixture("burn/0.13/linear-full.bin")), m_folder / "a.bpk"), "a linear scheduler");
        QCOMPARE(textOfLeaves(*open(m_folder / "a.bpk")), "0.remaining_iters=15 ");
    }

    void whatIsMissingIsNamed() {
        const auto errorOf = [this](const std::string& name, const ExportOptions& options) {
            const Snapshot model = open(fixture("burn/0.21/linear-full.mpk"));
            const Result<std::string> saved = attempt([&] { return save(*model, m_folder / name, options); });
            return saved ? std::string() : saved.error().message(flagOf);
        };
        QVERIFY_CONTAINS(errorOf("a.bpk", {}), "--scheduler");
        QVERIFY_CONTAINS(errorOf("a.bin", {}), "--scheduler");
        QVERIFY_CONTAINS(errorOf("a.mpk", {.settings = {{releaseSetting, "0.13"}, {schedulerSetting, "linear"}}}),
                         "needs the rates");
        QVERIFY_CONTAINS(errorOf("a.bpk", {.settings = {{schedulerSetting, "exponential"}}}), "the record is a count");
    }

    void theStepSchedulersSignSurvivesBincode() {
        // Bincode folds -7 into 13, which is also the length of an id.
        for (const std::string count : {"-1", "-7", "6"}) {
            const Snapshot model = open(m_folder.write("a.json", recordWith(count)));
            save(*model, m_folder / "scheduler-1.bin", {.settings = {{schedulerSetting, "step"}}});
            save(*open(m_folder / "scheduler-1.bin"), m_folder / "a.bpk", {.settings = {{schedulerSetting, "step"}}});
            QCOMPARE(textOfLeaves(*open(m_folder / "a.bpk")), "0.iter_idx=" + count + " ");
        }
    }

    void aComposedSchedulerKeepsItsMembers() {
        const Snapshot model =
            open(m_folder.write("a.json", recordWith(R"({"schedulers":[{"Linear":7},{"Exponential":0.25}]})")));
        save(*model, m_folder / "a.bin");
        save(*open(m_folder / "a.bin"), m_folder / "a.bpk");
        QCOMPARE(textOfLeaves(*open(m_folder / "a.bpk")), "0.0.remaining_iters=7 0.1.previous_lr=0.25 ");
        save(*open(m_folder / "a.bpk"), m_folder / "a.mpk");
        QCOMPARE(textOfLeaves(*open(m_folder / "a.mpk")), textOfLeaves(*model));
    }

private:
    TempFolder m_folder;
};

QTEST_GUILESS_MAIN(BurnSchedulerTest)
#include "burn_scheduler_test.moc"
