// Every command that writes, against a full disk, a read-only folder and a kill.

#include "core/base/text.h"
#include "tests/support/faults.h"
#include "tests/support/support.h"
#include "tests/support/systems.h"

#include <QProcess>

#include <ranges>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

/// A command that has written its files once. They are then given other content, which a failure must leave.
class Rewrite {
public:
    explicit Rewrite(const QString& line) {
        for (QString word : line.split(' ')) {
            word.replace("OUT", m_folder.path().string().c_str())
                .replace("SAMPLES", sourceFile("resources/samples").string().c_str())
                .replace("FIXTURES", fixture("").string().c_str());
            m_arguments.push_back(word.toStdString());
        }
        m_arguments.emplace_back("--force");
        if (const CliRun first = run(); first.status > 1)
            fail(ErrorCode::Internal, first.errors);
        m_written = contentsBelow(folder());
        for (const auto& [name, content] : m_written) {
            m_folder.write(name, "old");
            m_largest = std::max<std::uint64_t>(m_largest, content.size());
        }
    }

    CliRun run() const { return runCli(m_arguments); }
    fs::path folder() const { return m_folder.path(); }
    /// The disk fills at the start of the first file, or at the last byte of the largest.
    std::array<std::uint64_t, 2> rooms() const { return {1, m_largest - 1}; }

    /// The files that are missing, left over or partly written. With `together`, also those that are new.
    std::vector<std::string> harmed(bool together) const {
        std::map<fs::path, std::string> now = contentsBelow(folder());
        for (const auto& [name, content] : m_written) {
            if (now[name] == "old" || (!together && now[name] == content))
                now.erase(name);
        }
        const auto names = std::views::keys(now);
        return {names.begin(), names.end()};
    }

private:
    TempFolder m_folder;
    std::vector<std::string> m_arguments;
    std::map<fs::path, std::string> m_written;
    std::uint64_t m_largest = 0;
};

const std::vector<std::string> none;

}  // namespace

class FaultsTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { obeyPermissions(); }

    void aFailedWriteLosesNothing_data() {
        QTest::addColumn<QString>("line");
        QTest::addColumn<bool>("together");
        const QString model = "SAMPLES/fashion-mnist/model.mpk";
        for (const char* name : {"a.bpk", "a.mpk.gz", "a.json", "a.safetensors", "a.pt", "a.npz"})
            QTest::newRow(name) << "convert " + model + " OUT/" + name << true;
        QTest::newRow("a.bin") << "convert FIXTURES/burn/0.21/zoo-full.bin OUT/a.bin" << true;
        QTest::newRow("shards") << "convert " + model + " OUT/a.safetensors --shard-size 20KB" << true;
        QTest::newRow("csv") << "convert " + model + " OUT/a.csv --tensor hidden.bias" << true;
        QTest::newRow("external data") << "convert FIXTURES/peers/external.onnx OUT/a.onnx" << true;
        QTest::newRow("folder") << "convert SAMPLES/fashion-mnist/checkpoint OUT" << false;
        QTest::newRow("edit") << "edit " + model + " OUT/a.mpk --cast bias=f16 --save-recipe OUT/a.json" << false;
        QTest::newRow("report") << "diff FIXTURES/peers/state.pt FIXTURES/peers/layers.pt --html OUT/a.html" << true;
        QTest::newRow("svg") << "graph FIXTURES/peers/model.onnx --output OUT/a.svg" << true;
        QTest::newRow("png") << "graph FIXTURES/peers/model.onnx --output OUT/a.png" << true;
        QTest::newRow("sketch") << "sketch " + model + " --output OUT/a.sketch" << true;
        QTest::newRow("codegen") << "codegen " + model + " OUT" << true;
        QTest::newRow("pack") << "pack FIXTURES/peers/model.onnx OUT/a.carton" << true;
        QTest::newRow("unpack") << "unpack SAMPLES/fashion-mnist.carton OUT" << false;
        QTest::newRow("run") << "run SAMPLES/fashion-mnist.carton --example top --output OUT/a.npz" << true;
    }
    void aFailedWriteLosesNothing() {
        QFETCH(QString, line);
        QFETCH(bool, together);
        const Rewrite command(line);
        const auto under = [&command](const auto& /*fault*/) { return attempt([&] { return command.run(); }); };

        const CliRun denied = orThrow(under(ReadOnlyFolder(command.folder())));
        QCOMPARE(denied.status, 2);
        QVERIFY_CONTAINS(denied.output + denied.errors, "Check the permissions");
        QCOMPARE(command.harmed(true), none);

        for (const std::uint64_t room : command.rooms()) {
            const CliRun full = orThrow(under(FullDisk(room)));
            QCOMPARE(full.status, 2);
            QVERIFY_CONTAINS(full.output + full.errors, "Free some space");
            QCOMPARE(command.harmed(together), none);

            QVERIFY2(!under(FullDisk(room, FullDisk::Outcome::ProgramDies)), "it was not killed");
            QCOMPARE(command.harmed(together), none);
        }
    }

    void aResultThatCannotBePrintedIsAnError() {
        SKIP_ON_WINDOWS("Windows has no /dev/full");
        QProcess process;
        process.setStandardOutputFile("/dev/full");
        process.start(program("emberscope-cli").string().c_str(),
                      {"inspect", fixture("peers/state.pt").string().c_str(), "--json"});
        QVERIFY(process.waitForFinished(-1));
        QCOMPARE(process.exitCode(), 2);
        QVERIFY_CONTAINS(process.readAllStandardError().toStdString(), "standard output");
    }

    void noRoomToDecompressNamesTheFolder() {
        const TempFolder folder;
        save(modelOf({{"w", Tensor(DType::U8, {9 << 20}, Bytes::owning(std::vector<std::byte>(9 << 20)))}}),
             folder / "a.mpk.gz");
        const char* variable = onWindows() ? "TMP" : "TMPDIR";
        const QByteArray usual = qgetenv(variable);
        qputenv(variable, folder.path().string().c_str());
        const CliRun run = (FullDisk(1 << 20), runCli({"inspect", folder / "a.mpk.gz"}));
        usual.isNull() ? qunsetenv(variable) : qputenv(variable, usual);
        QCOMPARE(run.status, 2);
        QVERIFY_CONTAINS(run.errors, folder.path().make_preferred().string() + ": cannot write");
        QCOMPARE(contentsBelow(folder.path()).size(), 1U);
    }
};

QTEST_GUILESS_MAIN(FaultsTest)
#include "faults_test.moc"
