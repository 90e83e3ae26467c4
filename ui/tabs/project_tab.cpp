#include "ui/tabs/project_tab.h"

#include "core/api/projects.h"
#include "core/base/text.h"
#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/panels.h"
#include "ui/common/row_table.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

namespace ember::ui {

namespace fs = std::filesystem;

ProjectTab::ProjectTab(fs::path file) : m_file(std::move(file)) {
    reload();
}

QString ProjectTab::title() const {
    return fileNameOf(m_file.filename() == "Cargo.toml" ? m_file.parent_path() : m_file);
}

void ProjectTab::reload() {
    banner().hide();
    loading().start([file = m_file](Progress& progress) { return api::checkpointsOf(file, progress); },
                    [this](const std::vector<fs::path>& checkpoints) {
                        if (checkpoints.size() > 1) {
                            list(checkpoints);
                            return;
                        }
                        emit openRequested(checkpoints.front());
                        emit closeRequested();
                    },
                    [this](const Error& error) { explain(error); });
}

void ProjectTab::list(const std::vector<fs::path>& checkpoints) {
    auto* table = new RowTable("projectCheckpoints", tr("Checkpoints"));
    table->setRows(
        {{tr("Checkpoint")}, checkpoints.size(), [checkpoints, folder = m_file.parent_path()](std::size_t row) {
             return Rows::Row{{displayText(checkpoints[row].lexically_proximate(folder).string())}};
         }});
    table->setCurrentIndex(table->model()->index(0, 0));
    connect(table, &QTreeView::activated, this, [this, checkpoints](const QModelIndex& index) {
        if (index.isValid())
            emit openRequested(checkpoints[index.row()]);
    });
    const QString count = toQString(counted(checkpoints.size(), "checkpoint"));
    auto* page = new QWidget;
    QBoxLayout* heading = addAll(
        tightRow(space(2)),
        {plainLabel(title(), TextStyle::Heading),
         {new ElidedLabel(tr("This project has %1. Double-click one to open it.").arg(count), TextStyle::Muted), 1}});
    addAll(makeColumn(page, 4, 3), {heading, {new Panel({}, table), 1}});
    page->setFocusProxy(table);
    setPage(page);
}

void ProjectTab::explain(const Error& error) {
    if (error.code != ErrorCode::NotAModel) {
        showLoadError(error, m_file);
        return;
    }
    QPushButton* choose = makeButton(tr("Choose Its Checkpoint…"), "chooseCheckpoint", ButtonLook::Primary, [this] {
        chooseModel(this, tr("Choose the checkpoint"), m_file, [this](const fs::path& file) {
            emit checkpointChosen(file, m_file);
            emit closeRequested();
        });
    });
    auto* page = new QWidget;
    QVBoxLayout* column = makeColumn(page, 5, 2);
    column->addStretch(2);
    column->addWidget(plainLabel(tr("No checkpoint lies with this source"), TextStyle::Title), 0, Qt::AlignHCenter);
    QLabel* advice =
        paragraph(tr("The weights are in a file that the program saves, such as model.mpk. Burn's examples "
                     "save theirs below /tmp."),
                  TextStyle::Muted);
    advice->setAlignment(Qt::AlignHCenter);
    QBoxLayout* buttons =
        addAll(tightRow(space(2)),
               {Stretch{1}, choose, makeButton(tr("Look Again"), "lookAgain", ButtonLook::Plain, [this] { reload(); }),
                Stretch{1}});
    addAll(column, {advice, Gap{2}, buttons, Stretch{3}});
    page->setFocusProxy(choose);
    setPage(page);
}

}  // namespace ember::ui
