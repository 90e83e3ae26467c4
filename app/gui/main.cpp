#include "app/gui/bundled_qt.h"
#include "app/gui/hand_over.h"
#include "core/api/hub.h"
#include "core/base/error.h"
#include "core/base/platform/desktop.h"
#include "core/base/platform/process.h"
#include "ui/common/text.h"
#include "ui/hub/addresses.h"
#include "ui/shell/desktop_entry.h"
#include "ui/shell/main_window.h"

#include <QApplication>
#include <QCommandLineParser>
#include <QDir>

#include <cstdio>
#include <cstdlib>

using namespace ember::ui;

namespace {

constexpr int usageError = 2;

int refuse(const QString& cause) {
    ember::tellUser("emberscope: " + cause.toStdString() + '\n', stderr);
    return usageError;
}

int answer(const std::string& text) {
    ember::tellUser(text, stdout);
    return 0;
}

bool asksForNoWindow(int argc, char** argv) {
    const QByteArrayList options{"--register", "--unregister", "--help", "-h", "--version", "-v"};
    for (int index = 1; index < argc && qstrcmp(argv[index], "--") != 0; ++index) {
        if (options.contains(argv[index]))
            return true;
    }
    return false;
}

/// Where Qt cannot reach the display it would abort, and advise installing the program again.
void reportWhileStarting(QtMsgType type, const QMessageLogContext& context, const QString& message) {
    if (type != QtFatalMsg) {
        std::fprintf(stderr, "%s\n", qPrintable(qFormatLogMessage(type, context, message)));
        return;
    }
    QStringList settings;
    for (const char* name : {"WAYLAND_DISPLAY", "DISPLAY", "QT_QPA_PLATFORM"}) {
        if (!qEnvironmentVariableIsEmpty(name))
            settings << QString("%1=%2").arg(name, qEnvironmentVariable(name));
    }
    if (settings.isEmpty())
        std::_Exit(refuse(message));
    std::_Exit(refuse(QString("the window cannot open with %1. Check that the display is up, and that Qt has its "
                              "plugin (for Wayland, qt6-wayland). emberscope-cli needs no display.")
                          .arg(settings.join(' '))));
}

std::unique_ptr<QCoreApplication> makeApplication(int& argc, char** argv) {
    if (!ember::hasDisplay() || asksForNoWindow(argc, argv))
        return std::make_unique<QCoreApplication>(argc, argv);
    const ember::gui::BundledQt bundled;
    const QtMessageHandler usual = qInstallMessageHandler(reportWhileStarting);
    auto application = std::make_unique<QApplication>(argc, argv);
    qInstallMessageHandler(usual);
    return application;
}

int changeRegistration(bool isRegistered) {
    ember::Progress progress;
    const auto outcome = ember::attempt([&] { return setRegistered(isRegistered, progress); });
    if (!outcome)
        return refuse(toQString(outcome.error().message()));
    return answer(*outcome + '\n');
}

/// As another process needs them. A bare OWNER/NAME may be a mistyped path, and is never sent to the Hub.
QStringList resolved(QStringList files) {
    for (QString& file : files) {
        file = ember::api::isHubAddress(toPath(file)) ? fromPath(ember::orThrow(hubAddressIn(file)))
                                                      : QDir::current().absoluteFilePath(file);
    }
    return files;
}

void openAll(MainWindow& window, const QStringList& files) {
    for (const QString& file : files)
        window.open(toPath(file));
}

}  // namespace

int main(int argc, char** argv) {
    ember::prepareProcess();
    const std::unique_ptr<QCoreApplication> application = makeApplication(argc, argv);
    QCoreApplication::setApplicationName("emberscope");
    QCoreApplication::setApplicationVersion(EMBERSCOPE_VERSION);

    QCommandLineParser parser;
    parser.setApplicationDescription("Explores, compares, edits, converts and runs model files.");
    const QCommandLineOption help = parser.addHelpOption();
    const QCommandLineOption version = parser.addVersionOption();
    const QCommandLineOption diff("diff", "Open a comparison of the two files A and B.");
    const QCommandLineOption newWindow("new-window", "Open the files in a new window, even if one is up.");
    const QCommandLineOption add("register", "Add the menu entry and the file types, for this user.");
    const QCommandLineOption remove("unregister", "Remove them again.");
    parser.addOptions({diff, newWindow, add, remove});
    parser.addPositionalArgument(
        "FILE", "A model, a folder of shards or checkpoints, a Burn project, or hf://OWNER/NAME.", "[FILE...]");
    if (!parser.parse(QCoreApplication::arguments()))
        return refuse(parser.errorText());
    if (parser.isSet(help) || parser.isSet("help-all"))
        return answer(parser.helpText().toStdString());
    if (parser.isSet(version))
        return answer("emberscope " EMBERSCOPE_VERSION "\n");
    const ember::Result<QStringList> named = ember::attempt([&] { return resolved(parser.positionalArguments()); });
    if (!named)
        return refuse(displayText(named.error().message()));
    const QStringList& files = *named;
    if (parser.isSet(add) || parser.isSet(remove)) {
        if (!files.empty() || parser.optionNames().size() > 1)
            return refuse("--register and --unregister take no files and no other options.");
        return changeRegistration(parser.isSet(add));
    }
    if (parser.isSet(diff) && files.size() != 2)
        return refuse("--diff needs exactly two files: emberscope --diff A B");
    if (!ember::hasDisplay())
        return refuse("there is no display to open the window on: neither WAYLAND_DISPLAY nor DISPLAY is set. "
                      "emberscope-cli needs none.");

    // Explorer starts us in the checkpoint's folder, which its training run may want to remove.
    if (ember::usingHoldsFolders())
        QDir::setCurrent(QDir::homePath());

    // A comparison keeps its own process, since git deletes the two files as soon as its difftool returns.
    ember::gui::HandOver handOver;
    if (!files.empty() && !parser.isSet(diff) && !parser.isSet(newWindow) && handOver.give(files))
        return 0;

    QGuiApplication::setDesktopFileName("emberscope");
    MainWindow window;
    if (parser.isSet(diff)) {
        window.compare({toPath(files[0])}, {toPath(files[1])});
    } else {
        openAll(window, files);
        window.openUnsaved();
        handOver.receive([&window](const QStringList& given) {
            openAll(window, given);
            window.setWindowState(window.windowState() & ~Qt::WindowMinimized);
            window.raise();
            window.activateWindow();
        });
    }
    window.show();
    return QApplication::exec();
}
