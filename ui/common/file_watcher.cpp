#include "ui/common/file_watcher.h"

#include "ui/common/text.h"

#include <QFileInfo>
#include <QFileSystemWatcher>
#include <QSet>
#include <QTimer>

namespace ember::ui {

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
