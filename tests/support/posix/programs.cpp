#include "tests/support/programs.h"

#include "tests/support/locations.h"

namespace ember::test {

std::filesystem::path program(const std::string& name) {
    return std::filesystem::path(PROGRAM_FOLDER) / name;
}

void startCli(QProcess& process, const QStringList& arguments) {
    process.start(QString::fromStdString(program("emberscope-cli").string()), arguments);
}

}  // namespace ember::test
