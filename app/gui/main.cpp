#include "ui/shell/main_window.h"

#include <QApplication>
#include <QCommandLineParser>
#include <QFile>

#include <cstdio>

namespace {

constexpr int usageError = 2;

int refuse(const QString& cause) {
    std::fprintf(stderr, "emberscope: %s\n", qPrintable(cause));
    return usageError;
}

bool hasDisplay() {
    return !qEnvironmentVariableIsEmpty("DISPLAY") || !qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY") ||
           !qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM");
}

std::filesystem::path pathOf(const QString& argument) {
    return QFile::encodeName(argument).toStdString();
}

}  // namespace

int main(int argc, char** argv) {
    // Without a display Qt would abort; --help and --version should work all the same.
    const std::unique_ptr<QCoreApplication> application =
        hasDisplay() ? std::make_unique<QApplication>(argc, argv) : std::make_unique<QCoreApplication>(argc, argv);
    QCoreApplication::setApplicationName("emberscope");
    QCoreApplication::setApplicationVersion(EMBERSCOPE_VERSION);

    QCommandLineParser parser;
    parser.setApplicationDescription("Explores, compares, edits and converts model files.");
    const QCommandLineOption help = parser.addHelpOption();
    const QCommandLineOption version = parser.addVersionOption();
    const QCommandLineOption diff("diff", "Open a comparison of the two files A and B.");
    parser.addOption(diff);
    parser.addPositionalArgument("FILE", "A model, or a folder of shards or checkpoints.", "[FILE...]");
    if (!parser.parse(QCoreApplication::arguments()))
        return refuse(parser.errorText());
    if (parser.isSet(help) || parser.isSet("help-all"))
        parser.showHelp();
    if (parser.isSet(version))
        parser.showVersion();
    const QStringList files = parser.positionalArguments();
    if (parser.isSet(diff) && files.size() != 2)
        return refuse("--diff needs exactly two files: emberscope --diff A B");
    if (!hasDisplay())
        return refuse("there is no display to open the window on. emberscope-cli needs none.");

    ember::ui::MainWindow window;
    if (parser.isSet(diff)) {
        window.compare({pathOf(files[0])}, {pathOf(files[1])});
    } else {
        for (const QString& file : files)
            window.open(pathOf(file));
    }
    window.openUnsaved();
    window.show();
    return QApplication::exec();
}
