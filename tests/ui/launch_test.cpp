#include "core/formats/registry.h"
#include "tests/support/support.h"
#include "ui/common/text.h"
#include "ui/shell/settings.h"

#include <QProcess>
#include <QRegularExpression>

#include <deque>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

constexpr int patience = 60'000;

/// Starts of the real program by one user, whose settings and sockets are in a folder of the test's.
class Desktop {
public:
    ~Desktop() {
        for (QProcess& process : m_processes) {
            process.kill();
            process.waitForFinished();
        }
    }

    QProcess& start(const QStringList& arguments) {
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        environment.insert("QT_QPA_PLATFORM", "offscreen");
        environment.insert("XDG_CONFIG_HOME", fromPath(folder.path()));
        environment.insert("XDG_RUNTIME_DIR", fromPath(folder.path()));
        QProcess& process = m_processes.emplace_back();
        process.setProcessEnvironment(environment);
        process.setWorkingDirectory(fromPath(folder.path()));
        process.start(fromPath(program("emberscope")), arguments);
        return process;
    }

    QString model(const std::string& name) const {
        folder.write(name, readFile(fixture("burn/0.21/mlp-full.mpk")));
        return toQString(name);
    }

    /// A window writes its own list of recent files when it has opened one.
    bool hasOpened(const QStringList& names) const {
        const QStringList recent = Settings::load(fromPath(folder / "emberscope/window.ini")).recent;
        return std::ranges::all_of(
            names, [&](const QString& name) { return recent.contains(fromPath(folder / name.toStdString())); });
    }

    std::ptrdiff_t running() const { return std::ranges::count(m_processes, QProcess::Running, &QProcess::state); }

    TempFolder folder;

private:
    std::deque<QProcess> m_processes;
};

}  // namespace

class LaunchTest : public QObject {
    Q_OBJECT
private slots:
    void startsAtOneMomentShareOneWindow() {
        Desktop desktop;
        const QStringList names{desktop.model("a.mpk"), desktop.model("two words\n100%.mpk"),
                                desktop.model("模型.mpk")};
        for (const QString& name : names)
            desktop.start({name});
        QTRY_VERIFY_WITH_TIMEOUT(desktop.hasOpened(names), patience);
        QTRY_COMPARE_WITH_TIMEOUT(desktop.running(), 1, patience);
    }

    void aNewWindowCanBeAskedFor() {
        Desktop desktop;
        desktop.start({desktop.model("a.mpk")});
        QTRY_VERIFY_WITH_TIMEOUT(desktop.hasOpened({"a.mpk"}), patience);
        QProcess& comparison = desktop.start({"--diff", "a.mpk", "a.mpk"});
        desktop.start({"--new-window", desktop.model("b.mpk")});
        QTRY_VERIFY_WITH_TIMEOUT(desktop.hasOpened({"b.mpk"}), patience);
        QVERIFY(!comparison.waitForFinished(500));
        QCOMPARE(desktop.running(), 3);
    }

    void aWindowThatWasKilledIsReplaced() {
        Desktop desktop;
        QProcess& first = desktop.start({desktop.model("a.mpk")});
        QTRY_VERIFY_WITH_TIMEOUT(desktop.hasOpened({"a.mpk"}), patience);
        first.kill();
        QVERIFY(first.waitForFinished());

        desktop.start({desktop.model("b.mpk")});
        QTRY_VERIFY_WITH_TIMEOUT(desktop.hasOpened({"b.mpk"}), patience);
        QProcess& third = desktop.start({desktop.model("c.mpk")});
        QVERIFY(third.waitForFinished(patience));
        QCOMPARE(third.exitCode(), 0);
        QTRY_VERIFY_WITH_TIMEOUT(desktop.hasOpened({"b.mpk", "c.mpk"}), patience);
    }

    void theManualPageAndCompletionNameEveryOption() {
        Desktop desktop;
        QProcess& help = desktop.start({"--help"});
        QVERIFY(help.waitForFinished(patience));
        const QString listing = help.readAllStandardOutput();
        QVERIFY(listing.contains("--diff"));
        for (const char* file : {"emberscope.1.in", "completion/emberscope.bash", "completion/emberscope.zsh",
                                 "completion/emberscope.fish"}) {
            const QString text = toQString(readFile(sourceFile("installer") / file)).remove('\\').replace("-l ", "--");
            for (const auto& option : QRegularExpression("--[a-z-]+").globalMatch(listing))
                QVERIFY2(option.captured() == "--help-all" || text.contains(option.captured()), file);
        }
    }

    void everyFormatHasAMimeType() {
        const std::string types = readFile(sourceFile("installer/emberscope.mime.xml"));
        for (const auto& format : allFormats()) {
            const std::string extension = format->info().extensions.front();
            const bool isShared = QStringList{"bin", "json", "pb", "h5", "pkl"}.contains(extension.c_str());
            QVERIFY2((types.find("\"*." + extension + '"') == std::string::npos) == isShared, extension.c_str());
        }
    }
};

QTEST_GUILESS_MAIN(LaunchTest)
#include "launch_test.moc"
