#include "ui/shell/settings.h"

#include "core/base/platform/user_folders.h"
#include "ui/common/text.h"

#include <QSettings>

namespace ember::ui {
namespace {

/// In the order of Theme.
QStringList themeNames() {
    return {"system", "light", "dark"};
}

QMap<QString, QList<int>> dividersIn(QSettings& stored) {
    QMap<QString, QList<int>> dividers;
    stored.beginGroup("dividers");
    for (const QString& name : stored.childKeys()) {
        for (const QString& size : stored.value(name).toStringList())
            dividers[name] << std::clamp(size.toInt(), 1, 10'000);
    }
    stored.endGroup();
    return dividers;
}

}  // namespace

QString Settings::defaultFile() {
    const std::filesystem::path folder = settingsFolder();
    return folder.empty() ? QString() : fromPath(folder / "window.ini");
}

Settings Settings::load(const QString& file) {
    QSettings stored(file, QSettings::IniFormat);
    if (stored.value("version").toInt() != version)
        return {};
    const auto width = [&stored](const char* key) { return std::clamp(stored.value(key).toInt(), 0, 10'000); };
    QStringList recent = stored.value("recent").toStringList().mid(0, mostRecent);
    recent.removeAll(QString());
    return {.theme = static_cast<Theme>(std::max<qsizetype>(0, themeNames().indexOf(stored.value("theme").toString()))),
            .geometry = QByteArray::fromBase64(stored.value("geometry").toString().toLatin1()),
            .panes = {.treeWidth = width("panes/treeWidth"),
                      .inspectorWidth = width("panes/inspectorWidth"),
                      .showsTree = stored.value("panes/tree", true).toBool(),
                      .showsInspector = stored.value("panes/inspector", true).toBool(),
                      .showsStateless = stored.value("panes/statelessFields", false).toBool()},
            .dividers = dividersIn(stored),
            .recent = recent};
}

void Settings::save(const QString& file) const {
    QSettings stored(file, QSettings::IniFormat);
    if (stored.value("version").toInt() > version)
        return;
    stored.setValue("version", version);
    stored.setValue("theme", themeNames()[static_cast<int>(theme)]);
    stored.setValue("geometry", QString::fromLatin1(geometry.toBase64()));
    stored.setValue("recent", recent);
    stored.setValue("panes/treeWidth", panes.treeWidth);
    stored.setValue("panes/inspectorWidth", panes.inspectorWidth);
    stored.setValue("panes/tree", panes.showsTree);
    stored.setValue("panes/inspector", panes.showsInspector);
    stored.setValue("panes/statelessFields", panes.showsStateless);
    stored.remove("dividers");
    for (const auto& [name, sizes] : dividers.asKeyValueRange()) {
        QStringList texts;
        for (const int size : sizes)
            texts << QString::number(size);
        stored.setValue("dividers/" + name, texts);
    }
}

void Settings::addRecent(const QString& path) {
    recent.removeAll(path);
    recent.prepend(path);
    recent = recent.mid(0, mostRecent);
}

}  // namespace ember::ui
