#include "ui/common/file_watcher.h"

#include "ui/common/text.h"

#include <QFileInfo>
#include <QFileSystemWatcher>
#include <QTimer>

namespace ember::ui {

QObject* watchFile(const std::filesystem::path& file, QObject* parent, std::function<void()> mayHaveChanged) {
    // A file that is replaced by a rename leaves the watch, so its folder is watched too. A writer gets time to end.
    constexpr int quietMilliseconds = 300;
    const QString path = fromPath(file);
    auto* watcher = new QFileSystemWatcher({path, QFileInfo(path).absolutePath()}, parent);
    auto* delay = new QTimer(watcher);
    delay->setSingleShot(true);
    for (const auto signal : {&QFileSystemWatcher::fileChanged, &QFileSystemWatcher::directoryChanged})
        QObject::connect(watcher, signal, delay,
                         [delay] { delay->start(delay->isActive() ? delay->remainingTime() : quietMilliseconds); });
    QObject::connect(delay, &QTimer::timeout, watcher, [watcher, path, notify = std::move(mayHaveChanged)] {
        if (QFileInfo::exists(path) && !watcher->files().contains(path))
            watcher->addPath(path);
        notify();
    });
    return watcher;
}

}  // namespace ember::ui
