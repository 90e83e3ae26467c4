#include "ui/common/file_dialogs.h"

#include "core/base/platform/environment.h"
#include "core/formats/registry.h"
#include "ui/common/shipped_files.h"
#include "ui/common/temporary_copy.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/hub/addresses.h"
#include "ui/hub/model_dialog.h"

#include <QDialogButtonBox>
#include <QFileDialog>
#include <QPushButton>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;

QStringList modelFilters(QStringList everyPattern = {}) {
    QStringList filters;
    for (const auto& format : allFormats()) {
        const FormatInfo info = format->info();
        QStringList patterns;
        for (const std::string& extension : info.extensions)
            patterns << "*." + toQString(extension);
        filters << toQString(info.title) + " (" + patterns.join(' ') + ")";
        everyPattern << patterns;
    }
    everyPattern.removeDuplicates();
    filters.prepend(QFileDialog::tr("Models (%1)").arg(everyPattern.join(' ')));
    filters << QFileDialog::tr("All files (*)");
    return filters;
}

QFileDialog* makeDialog(QWidget* parent, const QString& title, const fs::path& near, QFileDialog::FileMode mode,
                        PathHandler chosen) {
    const QFileInfo start(isOnHub(near) || isInHubCache(near) ? fromPath(homeFolder()) : fromPath(near));
    auto* dialog = new QFileDialog(parent, title, near.empty() || start.isDir() ? start.filePath() : start.path());
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(mode);
    QObject::connect(dialog, &QDialog::accepted, parent, [dialog, chosen = std::move(chosen)] {
        const QStringList files = dialog->selectedFiles();
        // While a path is typed, a folder on the way to it may stay selected.
        for (const QString& file :
             dialog->fileMode() == QFileDialog::ExistingFiles ? files : files.mid(files.size() - 1))
            chosen(toPath(file));
    });
    return dialog;
}

/// A system's own dialog takes no further button, so this one is Qt's.
void offerHub(QFileDialog& dialog, const PathHandler& chosen) {
    dialog.setOption(QFileDialog::DontUseNativeDialog);
    auto* buttons = dialog.findChild<QDialogButtonBox*>();
    if (!buttons)
        return;
    const auto ask = [&dialog, chosen] {
        dialog.reject();
        askForHubName(dialog.parentWidget(), dialog.windowTitle(), chosen);
    };
    buttons->addButton(makeButton(QFileDialog::tr("From the Hub…"), "fromHub", ButtonLook::Plain, ask),
                       QDialogButtonBox::ActionRole);
}

}  // namespace

void chooseModel(QWidget* parent, const QString& title, const fs::path& near, PathHandler chosen, bool many) {
    const PathHandler fromHub = chosen;
    QFileDialog* dialog = makeDialog(parent, title, near, many ? QFileDialog::ExistingFiles : QFileDialog::ExistingFile,
                                     std::move(chosen));
    if (!many)
        offerHub(*dialog, fromHub);
    dialog->setNameFilters(modelFilters({"Cargo.toml"}));
    dialog->setOption(QFileDialog::HideNameFilterDetails);
    dialog->open();
}

void chooseFile(QWidget* parent, const QString& title, const fs::path& near, const QString& filter,
                PathHandler chosen) {
    QFileDialog* dialog = makeDialog(parent, title, near, QFileDialog::ExistingFile, std::move(chosen));
    dialog->setNameFilters({filter, QFileDialog::tr("All files (*)")});
    dialog->open();
}

void chooseTemplate(QWidget* parent, const fs::path& near, PathHandler chosen) {
    const PathHandler fromHub = chosen;
    QFileDialog* dialog = makeDialog(parent, QFileDialog::tr("Choose a file of the same model, or its Rust source"),
                                     near, QFileDialog::ExistingFile, std::move(chosen));
    offerHub(*dialog, fromHub);
    QStringList filters = modelFilters({"*.rs", "Cargo.toml"});
    filters.insert(1, QFileDialog::tr("Rust source (*.rs Cargo.toml)"));
    dialog->setNameFilters(filters);
    dialog->setOption(QFileDialog::HideNameFilterDetails);
    dialog->open();
}

void chooseFolder(QWidget* parent, const QString& title, const fs::path& near, PathHandler chosen) {
    QFileDialog* dialog = makeDialog(parent, title, near, QFileDialog::Directory, std::move(chosen));
    dialog->setOption(QFileDialog::ShowDirsOnly);
    dialog->open();
}

void chooseTarget(QWidget* parent, const QString& title, const fs::path& suggestion, AskToReplace ask,
                  PathHandler chosen) {
    QFileDialog* dialog = makeDialog(parent, title, suggestion, QFileDialog::AnyFile, std::move(chosen));
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setOption(QFileDialog::DontConfirmOverwrite, ask == AskToReplace::No);
    dialog->selectFile(fromPath(suggestion.filename()));
    dialog->open();
}

fs::path typedPath(const QString& text) {
    QString path = text.trimmed();
    // Explorer's "Copy as path" adds the quotes.
    if (QDir::separator() == '\\' && path.size() > 1 && path.startsWith('"') && path.endsWith('"'))
        path = path.mid(1, path.size() - 2);
    return toPath(QDir::fromNativeSeparators(path).startsWith("~/") ? fromPath(homeFolder()) + path.mid(1) : path);
}

fs::path folderForSaving(const fs::path& source) {
    if (isTemporaryCopy(source) || isSample(source) || isOnHub(source) || isInHubCache(source))
        return homeFolder();
    const QString folder = QFileInfo(fromPath(source)).absolutePath();
    return toPath(QFileInfo(folder).isWritable() ? folder : fromPath(homeFolder()));
}

}  // namespace ember::ui
