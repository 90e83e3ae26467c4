#include "core/base/platform/registration.h"
#include "core/formats/registry.h"
#include "tests/mock_hub/mock_hub.h"
#include "tests/support/support.h"
#include "tests/support/systems.h"
#include "ui/common/text.h"
#include "ui/shell/settings.h"

#include <QDir>
#include <QProcess>
#include <QRegularExpression>
#include <QStandardPaths>

#include <deque>
#include <fstream>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

constexpr int patience = 60'000;
constexpr const char* needsXdg = "the desktop entries of Linux; `./dev windows --try` proves the registry's";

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
        for (const char* variable : {"XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "LOCALAPPDATA"})
            environment.insert(variable, fromPath(folder.path()));
        environment.insert(settings);
        QProcess& process = m_processes.emplace_back();
        process.setProcessEnvironment(environment);
        process.setWorkingDirectory(fromPath(startsIn));
        process.start(fromPath(program("emberscope")), arguments);
        return process;
    }

    /// The exit status, and then all that it printed.
    QString finish(const QStringList& arguments) {
        QProcess& process = start(arguments);
        if (!process.waitForFinished(patience) || process.exitStatus() != QProcess::NormalExit)
            return "crashed or hung";
        return QString::number(process.exitCode()) + ' ' + process.readAllStandardOutput() +
               process.readAllStandardError();
    }

    QString model(const std::string& name) const {
        folder.write(name, readFile(fixture("burn/0.21/mlp-full.mpk")));
        return toQString(name);
    }

    /// A window writes its own list of recent files when it has opened one.
    QStringList recentFiles() const { return Settings::load(fromPath(folder / "emberscope/window.ini")).recent; }

    bool hasOpened(const QStringList& names) const {
        const QStringList recent = recentFiles();
        return std::ranges::all_of(names, [&](const QString& name) {
            return recent.contains(fromPath((folder / name.toStdString()).make_preferred()));
        });
    }

    std::ptrdiff_t running() const { return std::ranges::count(m_processes, QProcess::Running, &QProcess::state); }

    TempFolder folder;
    std::filesystem::path startsIn = folder.path();
    QProcessEnvironment settings;

private:
    std::deque<QProcess> m_processes;
};

/// What one of the desktop's own tools prints, for the user whose data folder this test has set.
QString ask(const QString& tool, const QStringList& arguments) {
    QProcess process;
    process.setProcessChannelMode(QProcess::MergedChannels);
    process.start(tool, arguments);
    return process.waitForFinished(patience) ? QString(process.readAll()).trimmed() : "did not run";
}

/// In place of the window, a script that notes its argument beside itself.
std::filesystem::path standIn(const TempFolder& folder, const std::string& name) {
    const std::filesystem::path script = folder / name / "emberscope";
    std::filesystem::create_directories(script.parent_path());
    std::ofstream(script) << "#!/bin/sh\nprintf %s \"$1\" >\"$1.part\" && mv \"$1.part\" \"$1.opened\"\n";
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    return script;
}

void registerAs(const std::filesystem::path& script) {
    const auto files = [](const std::string& name) {
        return readFile(sourceFile(name.ends_with(".svg") ? "resources/icons" : "installer") / name);
    };
    Progress progress;
    registerWithDesktop(script, files, progress);
}

}  // namespace

class LaunchTest : public QObject {
    Q_OBJECT
private slots:
    void startsAtOneMomentShareOneWindow() {
        Desktop desktop;
        const QStringList names{desktop.model("a.mpk"),
                                desktop.model(onWindows() ? "two words 100%.mpk" : "two words\n100%.mpk"),
                                desktop.model("模型.mpk")};
        for (const QString& name : names)
            desktop.start({name});
        QTRY_VERIFY_WITH_TIMEOUT(desktop.hasOpened(names), patience);
        QTRY_COMPARE_WITH_TIMEOUT(desktop.running(), 1, patience);
    }

    void aLinkToTheHubIsHandedToTheWindowThatIsUp() {
        const MockHub hub(fixture("hub/llama"));
        Desktop desktop;
        desktop.start({desktop.model("a.mpk")});
        QTRY_VERIFY_WITH_TIMEOUT(desktop.hasOpened({"a.mpk"}), patience);
        desktop.start({"mistyped/folder", toQString(hub.endpoint()) + "/owner/model"});
        const QString settings = fromPath(desktop.folder / "emberscope/window.ini");
        QTRY_COMPARE_WITH_TIMEOUT(Settings::load(settings).recent.value(0), "hf://owner/model", patience);
        for (const MockHub::Request& request : hub.requests())
            QVERIFY2(request.target.find("mistyped") == std::string::npos, request.target.c_str());
        QTRY_COMPARE_WITH_TIMEOUT(desktop.running(), 1, patience);
    }

    void aTrainerCanRemoveTheFolderOfWhatIsShown() {
        Desktop desktop;
        desktop.startsIn = desktop.folder / "epoch";
        std::filesystem::create_directory(desktop.startsIn);
        save(modelOf({{"weight", counting({512, 512})}}), desktop.startsIn / "a.safetensors");
        desktop.start({"a.safetensors"});
        QTRY_VERIFY_WITH_TIMEOUT(desktop.hasOpened({"epoch/a.safetensors"}), patience);
        QTRY_VERIFY_WITH_TIMEOUT(QDir(fromPath(desktop.startsIn)).removeRecursively(), patience);
        QCOMPARE(desktop.running(), 1);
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

    void addressesAndLinksReachTheWindow() {
        const TempFolder repository;
        for (const char* name : {"a.mpk", "b c.mpk"})
            repository.write(name, readFile(fixture("burn/0.21/mlp-full.mpk")));
        const MockHub hub(repository.path());
        Desktop desktop;
        const QString first = toQString(hub.address() + "/a.mpk");
        desktop.start({first});
        QTRY_COMPARE_WITH_TIMEOUT(desktop.recentFiles(), QStringList{first}, patience);
        QCOMPARE(desktop.finish({toQString(hub.endpoint() + "/owner/model/blob/main/b%20c.mpk")}), "0 ");
        QTRY_COMPARE_WITH_TIMEOUT(desktop.recentFiles().front(), toQString(hub.address() + "/b c.mpk"), patience);
    }

    void aDisplayThatIsNotUpIsAnError() {
        SKIP_ON_WINDOWS("Windows has no Wayland");
        Desktop desktop;
        desktop.settings.insert("QT_QPA_PLATFORM", "wayland");
        desktop.settings.insert("WAYLAND_DISPLAY", "absent");
        const QString said = desktop.finish({});
        QVERIFY2(said.startsWith("2 ") && said.contains("cannot open with WAYLAND_DISPLAY=absent"), qPrintable(said));
        QVERIFY(desktop.finish({"--version"}).startsWith("0 emberscope"));
    }

    void registeringNeedsNoDisplayAndIsUndone() {
        SKIP_ON_WINDOWS(needsXdg);
        Desktop desktop;
        const std::filesystem::path data = desktop.folder / "data";
        desktop.settings.insert("QT_QPA_PLATFORM", "absent");
        desktop.settings.insert("XDG_DATA_HOME", fromPath(data));
        QVERIFY(desktop.finish({"--register", "a.mpk"}).startsWith("2 "));
        QVERIFY(desktop.finish({"--unregister"}).startsWith("0 Emberscope is not registered"));
        QVERIFY(!exists(data));

        QVERIFY(desktop.finish({"--register"}).startsWith("0 Emberscope is now"));
        QCOMPARE(readFile(data / "icons/hicolor/48x48/apps/emberscope.png"),
                 readFile(sourceFile("installer/icons/48.png")));
        QVERIFY(readFile(data / "applications/emberscope.desktop").find("application/x-nemo;\n") != std::string::npos);
        QVERIFY(desktop.finish({"--unregister"}).startsWith("0 "));
        for (const auto& left : std::filesystem::recursive_directory_iterator(data)) {
            const std::string text = left.is_regular_file() ? readFile(left) : "";
            QVERIFY2(left.path().stem() != "emberscope" && text.find("emberscope") == std::string::npos,
                     left.path().string().c_str());
        }

        desktop.settings.insert("XDG_DATA_HOME", fromPath(desktop.folder / desktop.model("a file").toStdString()));
        QVERIFY(desktop.finish({"--register"}).contains(QRegularExpression("^2 .*a file.*XDG_DATA_HOME")));
    }

    void theDesktopStartsWhatIsRegistered_data() {
        QTest::addColumn<QString>("dataName");
        QTest::addColumn<QString>("programName");
        QTest::newRow("plain") << "data" << "bin";
        QTest::newRow("by a link") << "data" << "two \"words\" 100%f";
        QTest::newRow("quoted") << "my data" << "it's \"a\" `b` $HOME\\n\n模型 ${mime_types}";
        QTest::newRow("percent") << "my data" << "100% %f a=b \"c\"";
    }

    void theDesktopStartsWhatIsRegistered() {
        SKIP_ON_WINDOWS(needsXdg);
        for (const char* tool : {"gio", "desktop-file-validate", "update-mime-database"}) {
            if (QStandardPaths::findExecutable(tool).isEmpty())
                QSKIP("This needs libglib2.0-bin, desktop-file-utils and shared-mime-info.");
        }
        QFETCH(QString, dataName);
        QFETCH(QString, programName);
        const TempFolder folder;
        const std::filesystem::path data = folder / dataName.toStdString();
        const QScopeGuard restore([usual = qgetenv("XDG_DATA_HOME")] { qputenv("XDG_DATA_HOME", usual); });
        qputenv("XDG_DATA_HOME", data.string().c_str());
        const QString entry = fromPath(data / "applications/emberscope.desktop");
        const QString model = fromPath(folder / "a model.onnx");
        const auto start = [&] { return ask("gio", {"launch", entry, model}); };

        const std::filesystem::path script = standIn(folder, programName.toStdString());
        registerAs(script);
        QCOMPARE(ask("desktop-file-validate", {entry}), "");
        QVERIFY(ask("gio", {"mime", "application/x-onnx"}).contains("emberscope.desktop"));
        QCOMPARE(start(), "");
        QTRY_VERIFY_WITH_TIMEOUT(QFile::exists(model + ".opened"), patience);
        QVERIFY(QFile::remove(model + ".opened"));

        std::filesystem::rename(script.parent_path(), folder / "moved");
        QVERIFY2(!start().isEmpty(), "An entry whose program is gone must hide.");
        registerAs(folder / "moved/emberscope");
        QCOMPARE(start(), "");
        QTRY_VERIFY_WITH_TIMEOUT(QFile::exists(model + ".opened"), patience);
        QVERIFY(!exists(data / "emberscope"));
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
