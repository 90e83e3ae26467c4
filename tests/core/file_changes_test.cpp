// A file of each format is removed, cut or rewritten while it is open.

#include "core/analysis/health/health.h"
#include "core/api/running/inputs.h"
#include "core/formats/export.h"
#include "core/model/tree.h"
#include "core/runtime/session.h"
#include "tests/support/support.h"

#include <fmt/format.h>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

std::string sums(const Model& model, const fs::path& /*folder*/) {
    Progress progress;
    std::string text;
    for (const auto& statistics : statisticsOf(ParamMap(model), progress))
        text += statistics ? fmt::format("{} ", statistics->absSum) : "";
    return text;
}

std::string findings(const Model& model, const fs::path& /*folder*/) {
    Progress progress;
    std::string text;
    for (const Diagnostic& finding : checkHealth(model, progress))
        text += finding.message;
    return text;
}

std::string converted(const Model& model, const fs::path& folder) {
    save(model, folder / "out.npz", {.precision = Precision::Double});
    return readFile(folder / "out.npz");
}

std::string copied(const Model& model, const fs::path& folder) {
    save(model, folder / "out", {.format = model.origin.format.id});
    return readFile(folder / "out");
}

std::string table(const Model& model, const fs::path& folder) {
    Progress progress;
    const Child first = tensorsOf(model.tree).front();
    exportTensor(first.name, *first.node->tensor, folder / "out.csv", Replace::Yes, progress);
    return readFile(folder / "out.csv");
}

std::string outputs(const Model& model, const fs::path& /*folder*/) {
    runtime::Session session(model);
    runtime::Inputs inputs;
    for (const Value& input : session.graph().requiredInputs())
        inputs[input.name] = api::randomInput(input, 1);
    Progress progress;
    return std::string(session.run(inputs, progress).front().tensor.contiguous(progress).text());
}

}  // namespace

class FileChangesTest : public QObject {
    Q_OBJECT

private slots:
    void resultIsUnchangedOrRefused_data() {
        QTest::addColumn<QString>("source");
        for (const char* name :
             {"burn/0.21/zoo-full.mpk", "burn/0.21/zoo-full.bin", "burn/0.21/zoo-full.bpk", "burn/0.21/tree-full.json",
              "burn/0.21/zoo-full.mpk.gz", "burn/0.21/zoo-full.safetensors", "burn/0.21/mlp_q8-full.bpk",
              "peers/layers.pt", "peers/state-old.pt", "peers/stored.npz", "peers/not-finite.npy", "peers/model.onnx",
              "torchscript/cnn.pt", "../../resources/samples/fashion-mnist.carton"})
            QTest::newRow(name) << name;
    }
    /// A removed file serves as before. One that is cut or rewritten gives the same result or says that it changed.
    void resultIsUnchangedOrRefused() {
        QFETCH(QString, source);
        const fs::path original = fixture(source.toStdString());
        const std::string bytes = readFile(original);
        const TempFolder folder;
        for (const auto use : {sums, findings, converted, copied, table, outputs}) {
            const auto outcomeAfter = [&](const std::function<void(const fs::path&)>& fault) {
                const fs::path file = folder.write(original.filename(), bytes);
                fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
                const Snapshot model = open(file);
                fault(file);
                return attempt([&] { return use(*model, folder.path()); });
            };
            const Result<std::string> usual = outcomeAfter([](const fs::path&) {});
            QVERIFY(usual || use != sums);
            if (!usual)
                continue;  // no graph to run, or no way to write this
            QVERIFY(orThrow(outcomeAfter([](const fs::path& file) { fs::remove(file); })) == *usual);

            for (const Result<std::string>& outcome :
                 {outcomeAfter([](const fs::path& file) { fs::resize_file(file, 0); }),
                  outcomeAfter([&](const fs::path& file) { fs::resize_file(file, bytes.size() / 2); }),
                  outcomeAfter([&](const fs::path& file) { folder.write(file, std::string(bytes.size(), 'x')); })}) {
                if (outcome)
                    QVERIFY(*outcome == *usual);
                else
                    QVERIFY2(outcome.error().code == ErrorCode::FileChanged, outcome.error().message().c_str());
            }
        }
    }
};

QTEST_GUILESS_MAIN(FileChangesTest)
#include "file_changes_test.moc"
