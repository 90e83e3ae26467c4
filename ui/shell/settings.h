#pragma once

#include "ui/common/theme.h"
#include "ui/workspace/workspace.h"

#include <QMap>
#include <QStringList>

namespace ember::ui {

/// What the window remembers between runs, in an INI file.
struct Settings {
    static constexpr int version = 1;
    static constexpr qsizetype mostRecent = 10;

    Theme theme = Theme::System;
    QByteArray geometry;
    Panes panes;
    QMap<QString, QList<int>> dividers;  ///< The sizes in other splitters, by their names.
    QStringList recent;                  ///< The newest first.

    static QString defaultFile();
    /// The defaults for whatever the file lacks, and for everything if it is of another version.
    static Settings load(const QString& file);
    /// Leaves alone a file of a newer version. Safe from any thread.
    void save(const QString& file) const;
    void addRecent(const QString& path);
};

}  // namespace ember::ui
