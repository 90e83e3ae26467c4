#include "ui/tabs/folder_tab.h"

#include "core/analysis/timeline/run_reader.h"
#include "core/base/text.h"
#include "core/formats/open.h"
#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/reading.h"
#include "ui/common/row_table.h"
#include "ui/common/text.h"
#include "ui/common/windows.h"
#include "ui/common/wording.h"
#include "ui/timeline/run_watcher.h"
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

FolderTab::FolderTab(fs::path folder)
    : m_folder(std::move(folder)), m_watcher(new RunWatcher(m_folder, mostReadUnasked, this)) {
    showProgressOf(m_watcher->slowJobs());
    connect(m_watcher, &RunWatcher::changed, this, &FolderTab::follow);
}

QString FolderTab::title() const {
    return fileNameOf(m_folder);
}

void FolderTab::reload() {
    loading().abandon();
    banner().hide();
    m_watcher->restart();
}

/// A folder that holds no run yet is watched all the same, since one may be about to start there.
void FolderTab::follow() {
    if (m_showsRun)
        return;
    loading().abandon();
    banner().hide();
    if (const std::optional<Error>& failure = m_watcher->failure()) {
        listModels(*failure);
        return;
    }
    m_showsRun = true;
    auto* page = new TimelinePage(*m_watcher, this);
    connect(page, &TimelinePage::openRequested, this, &Tab::openRequested);
    connect(page, &TimelinePage::compareRequested, this,
            [this](const fs::path& a, const fs::path& b) { emit compareRequested({a}, {b}); });
    setPage(page);
    emit changed();
}

void FolderTab::listModels(const Error& whyNoRun) {
    if (std::error_code ignored;
        whyNoRun.code == ErrorCode::NotAModel && fs::is_regular_file(m_folder / "Cargo.toml", ignored)) {
        emit openRequested(m_folder / "Cargo.toml");
        emit closeRequested();
        return;
    }
    const auto showFailure = [this](const Error& error) {
        setPage(new QWidget);
        banner().showError(error);
        banner().addButton(tr("Try Again"), [this] { reload(); });
    };
    if (whyNoRun.code != ErrorCode::NotAModel) {
        showFailure(whyNoRun);
        return;
    }
    loading().start(
        [folder = m_folder](Progress& progress) {
            return std::pair(modelsIn(folder, progress), runsBelow(folder, progress));
        },
        [this, whyNoRun](const std::pair<FoundModels, std::vector<fs::path>>& found) {
            const auto& [models, runs] = found;
            if (models.empty() && runs.empty()) {
                setPage(new QWidget);
                banner().showMessage(
                    Banner::Tone::Info, capitalised(displayText(whyNoRun.cause)) + '.',
                    tr("A run that starts here appears by itself. %1").arg(displayText(whyNoRun.remedy)));
            } else if (models.empty()) {
                emit runsRequested(runs);
                emit closeRequested();
            } else {
                setPage(makeListing(*this, models));
                if (runs.empty())
                    return;
                banner().showMessage(
                    Banner::Tone::Info,
                    tr("This folder also holds %1.").arg(toQString(counted(runs.size(), "training run"))));
                banner().addButton(tr("Show"), [this, folders = runs] { emit runsRequested(folders); });
            }
        },
        showFailure);
}

}  // namespace ember::ui
