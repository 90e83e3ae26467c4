#include "ui/common/file_watcher.h"

#include "core/base/platform/desktop.h"
#include "ui/common/text.h"

#include <QDateTime>
#include <QDirIterator>
#include <QFileInfo>
#include <QFileSystemWatcher>
#include <QFutureWatcher>
#include <QPromise>
#include <QSet>
#include <QThreadPool>
#include <QTimer>

namespace ember::ui {
namespace {

/// As with the system's own watching, a folder stands for its files too.
QList<qint64> stampsOf(const QSet<QString>& paths) {
    constexpr int mostListed = 500;
    QList<qint64> stamps;
    const auto add = [&stamps](const QFileInfo& entry) {
        stamps << entry.size() << entry.fileTime(QFile::FileModificationTime).toMSecsSinceEpoch();
    };
    for (const QString& path : paths) {
        add(QFileInfo(path));
        QDirIterator files(path, QDir::Files);
        for (int count = 0; count < mostListed && files.hasNext(); ++count)
            add(files.nextFileInfo());
    }
    return stamps;
}

/// Looks on another thread, since a network drive that is gone takes long to say so.
QObject* pollPaths(const QSet<QString>& paths, QObject* parent, std::function<void()> mayHaveChanged) {
    auto* timer = new QTimer(parent);
    auto* look = new QFutureWatcher<QList<qint64>>(timer);
    QObject::connect(timer, &QTimer::timeout, look, [look, paths] {
        auto promise = std::make_shared<QPromise<QList<qint64>>>();
        look->setFuture(promise->future());
        QThreadPool::globalInstance()->start([promise, paths] {
            promise->start();
            promise->addResult(stampsOf(paths));
            promise->finish();
        });
    });
    QObject::connect(look, &QFutureWatcherBase::finished, timer,
                     [timer, look, seen = stampsOf(paths), notify = std::move(mayHaveChanged)]() mutable {
                         timer->start();
                         if (std::exchange(seen, look->result()) != look->result())
                             notify();
                     });
    timer->setSingleShot(true);
    timer->start(std::chrono::milliseconds(500));
    return timer;
}

}  // namespace

QObject* watchFile(const std::filesystem::path& file, QObject* parent, std::function<void()> mayHaveChanged) {
    return watchFiles({&file, 1}, parent, std::move(mayHaveChanged));
}

QObject* watchFiles(std::span<const std::filesystem::path> files, QObject* parent,
                    std::function<void()> mayHaveChanged) {
    // A file that is replaced by a rename leaves the watch, so its folder is watched too. A writer gets time to end.
    constexpr int quietMilliseconds = 300;
    QSet<QString> paths;
    for (const std::filesystem::path& file : files)
        paths << fromPath(file) << QFileInfo(fromPath(file)).absolutePath();
    if (usingHoldsFolders())
        return pollPaths(paths, parent, std::move(mayHaveChanged));
    auto* watcher = new QFileSystemWatcher(paths.values(), parent);
    auto* delay = new QTimer(watcher);
    delay->setSingleShot(true);
    for (const auto signal : {&QFileSystemWatcher::fileChanged, &QFileSystemWatcher::directoryChanged})
        QObject::connect(watcher, signal, delay,
                         [delay] { delay->start(delay->isActive() ? delay->remainingTime() : quietMilliseconds); });
    QObject::connect(delay, &QTimer::timeout, watcher, [watcher, paths, notify = std::move(mayHaveChanged)] {
        const QStringList watched = watcher->files() + watcher->directories();
        for (const QString& path : paths - QSet<QString>(watched.begin(), watched.end())) {
            if (QFileInfo::exists(path))
                watcher->addPath(path);
        }
        notify();
    });
    return watcher;
}

}  // namespace ember::ui
