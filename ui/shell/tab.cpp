#include "ui/shell/tab.h"

#include "core/formats/open.h"
#include "ui/common/banner.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/job_bar.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"

#include <QBoxLayout>

namespace ember::ui {

Snapshot ModelSource::load(Progress& progress) const {
    return model ? model : orThrow(openModel(path, progress, options));
}

Tab::Tab(QWidget* parent)
    : QWidget(parent), m_banner(new Banner), m_column(makeColumn(this, 0, 0)), m_page(new QWidget) {
    m_banner->setObjectName("tabBanner");
    m_column->addWidget(m_banner);
    showProgressOf(m_loading);
    m_column->addWidget(m_page, 1);
}

void Tab::showProgressOf(JobRunner& runner) {
    m_column->insertWidget(1, new JobBar(runner));
}

Banner* Tab::addBanner(const char* name) {
    auto* banner = new Banner;
    banner->setObjectName(name);
    m_column->insertWidget(0, banner);
    return banner;
}

void Tab::setPage(QWidget* page) {
    delete std::exchange(m_page, page);
    m_column->addWidget(page, 1);
    setFocusProxy(page);
    if (isVisible())
        page->setFocus();
}

void Tab::showLoadError(const Error& error, const std::filesystem::path& file) {
    m_banner->showError(error);
    m_banner->addButton(tr("Try Again"), [this] { reload(); });
    if (error.code == ErrorCode::Cancelled)
        return;
    m_banner->addButton(tr("Open Another…"), [this, file] {
        m_banner->show();  // in case the user cancels
        chooseModel(this, tr("Open"), file, [this](const std::filesystem::path& chosen) {
            emit openRequested(chosen);
            if (!focusProxy() && chosen != path())  // there has never been a page
                emit closeRequested();
        });
    });
}

}  // namespace ember::ui
