#include "ui/tabs/manual_tab.h"

#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/shipped_files.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QBoxLayout>
#include <QDesktopServices>
#include <QFile>
#include <QListWidget>
#include <QRegularExpression>
#include <QScrollBar>
#include <QTextBlock>
#include <QTextBrowser>
#include <QTextTable>

namespace ember::ui {
namespace {

/// As GitHub makes it, which is what the pages' links assume.
QString anchorOf(const QString& heading) {
    return heading.toLower().remove(QRegularExpression("[^a-z0-9 _-]")).replace(' ', '-');
}

void dressTables(QTextDocument& page) {
    for (QTextFrame* frame : page.rootFrame()->childFrames()) {
        if (auto* table = qobject_cast<QTextTable*>(frame)) {
            QTextTableFormat format = table->format();
            format.setBorderCollapse(true);
            format.setBorderStyle(QTextFrameFormat::BorderStyle_Solid);
            format.setBorderBrush(colours().border);
            format.setCellPadding(space(1));
            format.setTopMargin(space(2));
            table->setFormat(format);
        }
    }
}

void dressBlocks(QTextDocument& page) {
    for (QTextBlock block = page.begin(); block.isValid(); block = block.next()) {
        QTextBlockFormat format = block.blockFormat();
        if (format.headingLevel() > 1)
            format.setTopMargin(space(5));
        if (format.headingLevel() > 0)
            format.setBottomMargin(space(2));
        if (format.hasProperty(QTextFormat::BlockCodeFence)) {
            format.setBackground(colours().window);
            format.setNonBreakableLines(false);
        } else if (format.headingLevel() == 0 && !block.textList() && !QTextCursor(block).currentTable()) {
            format.setTopMargin(space(2));
            format.setBottomMargin(space(2));
        }
        QTextCursor(block).setBlockFormat(format);
    }
}

class Browser final : public QTextBrowser {
protected:
    QVariant loadResource(int type, const QUrl& name) override {
        if (type != QTextDocument::ImageResource)
            return QTextBrowser::loadResource(type, name);
        QImage picture(source().resolved(name).toLocalFile());
        const int widest = qRound(space(160) * devicePixelRatio());
        if (picture.width() > widest)
            picture = picture.scaledToWidth(widest, Qt::SmoothTransformation);
        picture.setDevicePixelRatio(devicePixelRatio());
        return picture;
    }

    void doSetSource(const QUrl& name, QTextDocument::ResourceType type) override {
        const QUrl target = source().resolved(name);
        if (!target.isLocalFile()) {
            QDesktopServices::openUrl(target);
            return;
        }
        // The few links into the source lead nowhere in an installation.
        if (!target.path().endsWith(".md") || !QFile::exists(target.toLocalFile()))
            return;
        QTextBrowser::doSetSource(target, type);
        document()->setDocumentMargin(space(4));
        dressTables(*document());
        dressBlocks(*document());
        for (QTextBlock block = document()->begin(); block.isValid(); block = block.next()) {
            if (block.blockFormat().headingLevel() > 0 && anchorOf(block.text()) == target.fragment())
                verticalScrollBar()->setValue(verticalScrollBar()->value() + cursorRect(QTextCursor(block)).top());
        }
    }

    void changeEvent(QEvent* event) override {
        QTextBrowser::changeEvent(event);
        // Links and tables keep the colours that they were made with.
        if (event->type() == QEvent::PaletteChange && !source().isEmpty())
            QMetaObject::invokeMethod(
                this, [this] { doSetSource(source(), QTextDocument::MarkdownResource); }, Qt::QueuedConnection);
    }
};

}  // namespace

ManualTab::ManualTab() : m_browser(new Browser) {
    auto* contents = named(new QListWidget, "manualContents", tr("Pages"));
    contents->setFixedWidth(space(46));
    named(m_browser, "manualPage", tr("Manual"));
    m_browser->setFrameShape(QFrame::NoFrame);

    // The README's table is the one list of the pages.
    const QString folder = fromPath(manualFolder()) + '/';
    const QRegularExpression row(R"(^\| \[(.+)\]\((docs/.+\.md)\))", QRegularExpression::MultilineOption);
    for (const QRegularExpressionMatch& page : row.globalMatch(shippedText(folder + "README.md")))
        (new QListWidgetItem(page.captured(1), contents))
            ->setData(Qt::UserRole, QUrl::fromLocalFile(folder + page.captured(2)));
    connect(contents, &QListWidget::currentItemChanged, m_browser, [this](const QListWidgetItem* item) {
        if (item)
            m_browser->setSource(item->data(Qt::UserRole).toUrl());
    });
    connect(m_browser, &QTextBrowser::sourceChanged, contents, [contents](const QUrl& page) {
        for (int index = 0; index < contents->count(); ++index) {
            const QSignalBlocker quiet(contents);
            if (contents->item(index)->data(Qt::UserRole).toUrl() == page.adjusted(QUrl::RemoveFragment))
                contents->setCurrentRow(index);
        }
    });

    auto* page = new QWidget;
    QBoxLayout* halves = addAll(tightRow(space(3)), {new Panel({}, contents), {new Panel({}, m_browser), 1}});
    makeColumn(page, 3, 0)->addLayout(halves);
    page->setFocusProxy(contents);
    setPage(page);
    contents->setCurrentRow(0);
    if (contents->count() == 0)
        banner().showMessage(Banner::Tone::Warning, tr("The manual is not installed."),
                             tr("It belongs in share/doc/emberscope, beside the folder of this program."));
}

void ManualTab::reload() {
    m_browser->reload();
}

}  // namespace ember::ui
