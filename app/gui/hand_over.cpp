#include "app/gui/hand_over.h"

#include "core/base/platform/desktop.h"
#include "ui/shell/settings.h"

#include <QCryptographicHash>
#include <QDeadlineTimer>
#include <QDir>
#include <QGuiApplication>
#include <QLocalSocket>
#include <QStandardPaths>
#include <QThread>
#include <QUrl>
#include <QUuid>

namespace ember::gui {
namespace {

// A request is one line: this word, the caller's activation token and each path, percent-encoded and with spaces
// between. The answer is the word alone.
constexpr const char* greeting = "open/2";
// Wayland lets a window come to the front only with the token that the file manager gave to the program that it
// started. Qt takes it from this variable when a window is next activated.
constexpr const char* activationToken = "XDG_ACTIVATION_TOKEN";
constexpr std::chrono::seconds patience(5);

QString socketPath() {
    const QStringList identity{QSysInfo::machineHostName(),         QGuiApplication::platformName(),
                               qEnvironmentVariable("DISPLAY"),     qEnvironmentVariable("WAYLAND_DISPLAY"),
                               qEnvironmentVariable("SESSIONNAME"), QCoreApplication::applicationFilePath(),
                               ui::Settings::defaultFile()};
    const QByteArray digest = QCryptographicHash::hash(identity.join('\n').toUtf8(), QCryptographicHash::Sha256);
    // Without a session's own folder, Qt would warn and fall back to /tmp, which others can write to.
    const QString folder = QStandardPaths::writableLocation(qEnvironmentVariableIsEmpty("XDG_RUNTIME_DIR")
                                                                ? QStandardPaths::CacheLocation
                                                                : QStandardPaths::RuntimeLocation);
    QDir().mkpath(folder);
    return folder + "/emberscope-" + digest.first(6).toHex();
}

bool send(QLocalSocket& socket, const QByteArray& line) {
    // Windows writes to a pipe in the background.
    constexpr int milliseconds = 1000;
    return socket.write(line) > 0 && (socket.flush() || (socket.state() == QLocalSocket::ConnectedState &&
                                                         socket.waitForBytesWritten(milliseconds)));
}

}  // namespace

HandOver::HandOver() : m_socketPath(socketPath()), m_lock(m_socketPath + ".lock") {
    // Only the death of its process makes the lock stale.
    m_lock.setStaleLockTime(0);
    m_server.setSocketOptions(QLocalServer::UserAccessOption);
}

bool HandOver::claim() {
    if (m_server.isListening())
        return true;
    if (!m_lock.tryLock())
        return false;
    if (!listen())
        m_lock.unlock();
    return m_server.isListening();
}

bool HandOver::listen() {
    QFile::remove(m_socketPath);  // what a crash left
    if (!socketsShareNames())
        return m_server.listen(m_socketPath);
    // Another user could be first to take a name that can be foreseen. So it is random, and a file of ours tells it.
    if (!m_server.listen("emberscope-" + QUuid::createUuid().toString(QUuid::Id128)))
        return false;
    if (QFile note(m_socketPath); !note.open(QIODevice::WriteOnly) || note.write(m_server.serverName().toUtf8()) < 0)
        m_server.close();
    return m_server.isListening();
}

QString HandOver::serverName() const {
    if (!socketsShareNames())
        return m_socketPath;
    QFile note(m_socketPath);
    return note.open(QIODevice::ReadOnly) ? QString::fromUtf8(note.readAll()) : QString();
}

bool HandOver::give(const QStringList& files) {
    QLocalSocket socket;
    const QDeadlineTimer deadline(patience);
    // A file manager may start us once for each selected file, so the holder of the lock may not be listening yet.
    while (socket.state() != QLocalSocket::ConnectedState) {
        if (claim() || m_lock.error() != QLockFile::LockFailedError || deadline.hasExpired())
            return false;
        socket.connectToServer(serverName());
        if (!socket.waitForConnected(static_cast<int>(deadline.remainingTime())))
            QThread::msleep(20);
    }
    letOthersComeForward();
    QByteArray request = QByteArray(greeting) + ' ' + qgetenv(activationToken).toPercentEncoding();
    for (const QString& file : files)
        request += ' ' + QUrl::toPercentEncoding(file);
    socket.write(request + '\n');
    while (!socket.canReadLine() && socket.waitForReadyRead(static_cast<int>(deadline.remainingTime()))) {
    }
    return socket.readLine().trimmed() == greeting;
}

void HandOver::receive(Receiver receiver) {
    m_receiver = std::move(receiver);
    QObject::connect(&m_server, &QLocalServer::newConnection, &m_server, [this] { answerCallers(); });
    QObject::connect(qGuiApp, &QGuiApplication::applicationStateChanged, &m_server, [this] { claim(); });
    claim();
    answerCallers();
}

void HandOver::answerCallers() {
    while (QLocalSocket* caller = m_server.nextPendingConnection()) {
        QObject::connect(caller, &QLocalSocket::disconnected, caller, &QObject::deleteLater);
        QObject::connect(caller, &QLocalSocket::readyRead, &m_server, [this, caller] {
            if (!caller->canReadLine())
                return;
            QList<QByteArray> words = caller->readLine().chopped(1).split(' ');
            // A caller that tired of waiting has opened its own window, and cannot be answered.
            const bool agreed =
                words.size() > 1 && words.takeFirst() == greeting && send(*caller, QByteArray(greeting) + '\n');
            caller->disconnectFromServer();
            if (!agreed)
                return;
            if (const QByteArray token = words.takeFirst(); !token.isEmpty())
                qputenv(activationToken, QByteArray::fromPercentEncoding(token));
            QStringList files;
            for (const QByteArray& word : std::as_const(words))
                files << QUrl::fromPercentEncoding(word);
            m_receiver(files);
        });
    }
}

}  // namespace ember::gui
