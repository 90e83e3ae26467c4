#include "ui/tabs/folder_tab.h"

#include "core/base/text.h"
#include "core/formats/open.h"
#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/row_table.h"
#include "ui/common/text.h"
#include "ui/common/windows.h"
#include "ui/timeline/timeline_page.h"

#include <QBoxLayout>
#include <QPushButton>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;

struct FoundModel {
    fs::path file;
    std::string format;
    std::uint64_t size;
};
using FoundModels = std::vector<FoundModel>;

FoundModels modelsIn(const fs::path& folder, Progress& progress) {
    FoundModels models;
    for (const fs::directory_entry& entry : entriesOf(folder)) {
        progress.checkCancelled();
        std::error_code ignored;
        if (const Format* format = entry.is_regular_file(ignored) ? formatOfFile(entry.path()) : nullptr)
            models.push_back({entry.path(), format->info().title, entry.file_size(ignored)});
    }
    return models;
}

QWidget* makeListing(FolderTab& tab, const FoundModels& models) {
    auto* table = new RowTable("folderModels", FolderTab::tr("Models"));
    table->setRows({{FolderTab::tr("File"), FolderTab::tr("Format"), FolderTab::tr("Size")},
                    models.size(),
                    [models](std::size_t row) {
                        const FoundModel& model = models[row];
                        return Rows::Row{
                            {fileNameOf(model.file), toQString(model.format), toQString(formatBytes(model.size))}};
                    }});
    table->setCurrentIndex(table->model()->index(0, 0));
    QObject::connect(table, &QTreeView::activated, &tab, [&tab, models](const QModelIndex& index) {
        if (index.isValid())
            emit tab.openRequested(models[index.row()].file);
    });

    auto* page = new QWidget;
    auto* heading = new QHBoxLayout;
    heading->addWidget(new ElidedLabel(tab.title(), TextStyle::Heading));
    heading->addWidget(new ElidedLabel(FolderTab::tr("%1, not numbered as a training run. Double-click one to open it.")
                                           .arg(toQString(counted(models.size(), "model"))),
                                       TextStyle::Muted),
                       1);
    heading->addWidget(makeButton(FolderTab::tr("Convert All…"), "convertAll", ButtonLook::Primary,
                                  [page] { runCommand(*page, "convertFolder"); }));
    addAll(makeColumn(page, 4, 3), {heading, {new Panel({}, table), 1}});
    page->setFocusProxy(table);
    return page;
}

}  // namespace

FolderTab::FolderTab(fs::path folder) : m_folder(std::move(folder)) {
    reload();
}

QString FolderTab::title() const {
    return fileNameOf(m_folder);
}

void FolderTab::reload() {
    loading().abandon();
    banner().hide();
    auto* page = new TimelinePage(m_folder, this);
    connect(page, &TimelinePage::openRequested, this, &Tab::openRequested);
    connect(page, &TimelinePage::compareRequested, this,
            [this](const fs::path& a, const fs::path& b) { emit compareRequested({a}, {b}); });
    connect(page, &TimelinePage::foundNoRun, this, &FolderTab::listModels);
    setPage(page);
}

void FolderTab::listModels(const Error& whyNoRun) {
    if (std::error_code ignored; fs::is_regular_file(m_folder / "Cargo.toml", ignored)) {
        emit openRequested(m_folder / "Cargo.toml");
        emit closeRequested();
        return;
    }
    loading().start([folder = m_folder](Progress& progress) { return modelsIn(folder, progress); },
                    [this, whyNoRun](const Result<FoundModels>& models) {
                        if (models && !models->empty()) {
                            setPage(makeListing(*this, *models));
                            return;
                        }
                        setPage(new QWidget);
                        banner().showError(models ? whyNoRun : models.error());
                        banner().addButton(tr("Try Again"), [this] { reload(); });
                    });
}

}  // namespace ember::ui
