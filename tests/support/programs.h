#pragma once

#include <QProcess>

namespace ember::test {

void startCli(QProcess& process, const QStringList& arguments);

}  // namespace ember::test
