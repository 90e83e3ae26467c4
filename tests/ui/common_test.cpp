#include "tests/support/support.h"
#include "ui/common/banner.h"
#include "ui/common/job_bar.h"
#include "ui/common/row_table.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/document/document.h"

#include <QPushButton>
#include <QSignalSpy>
#include <QTextDocument>
#include <QThread>

using namespace ember;
using namespace ember::ui;

namespace {

int runUntilCancelled(Progress& progress) {
    progress.begin("Waiting", 2);
    for (;;) {
        progress.reach(1);
        QThread::msleep(1);
    }
}

ContentsPtr contentsWith(const std::vector<std::pair<std::string, Tensor>>& tensors) {
    return contentsOf(std::make_shared<Model>(test::modelOf(tensors)));
}

}  // namespace

class CommonTest : public QObject {
    Q_OBJECT
private slots:
    void theNewestJobWins() {
        JobRunner runner;
        std::vector<int> delivered;
        const auto record = [&](const Result<int>& result) { delivered.push_back(result.value_or(-1)); };
        runner.start(runUntilCancelled, record);
        runner.start([](Progress&) { return 2; }, record);
        QTRY_VERIFY(!anyJobIsRunning());
        QTest::qWait(20);
        QCOMPARE(delivered, std::vector{2});
    }

    void aDestroyedRunnerStopsItsWorkAndDeliversNothing() {
        bool delivered = false;
        auto input = std::make_shared<int>();
        const std::weak_ptr<int> watched = input;
        JobRunner().start([input = std::move(input)](Progress& progress) { return runUntilCancelled(progress); },
                          [&](const Result<int>&) { delivered = true; });
        QTRY_VERIFY(watched.expired());
        QTest::qWait(20);
        QVERIFY(!delivered);
    }

    void aLongJobShowsItsBarAndCanBeCancelled() {
        QWidget page;
        JobRunner runner;
        const JobBar bar(runner, &page);
        page.show();
        std::optional<ErrorCode> code;
        runner.start(runUntilCancelled, [&](const Result<int>& result) { code = result.error().code; });
        QVERIFY(!bar.isVisible());
        QTRY_VERIFY(bar.isVisible());
        bar.findChild<QPushButton*>()->click();
        QTRY_VERIFY(code == ErrorCode::Cancelled);
        QVERIFY(!bar.isVisible());
    }

    void theSelectionSurvivesWhereItCan() {
        Document document(contentsWith({{"a.weight", test::counting({4, 4})}}));
        const QSignalSpy changes(&document, &Document::selectionChanged);
        document.select({"a.weight", 9});
        document.select({"a.weight", 9});
        QCOMPARE(changes.size(), 1);
        document.setContents(contentsWith({{"a.weight", test::counting({2, 2})}}));
        QVERIFY(document.selection() == Selection{"a.weight"});
        document.setContents(contentsWith({{"b.weight", test::counting({2, 2})}}));
        QVERIFY(document.selection() == Selection{});
    }

    void textFromAFileStaysText() {
        const QString name = "<img src=x> & <b>bold</b>";
        QTextDocument tip;
        tip.setHtml(plainToolTip(name));
        QCOMPARE(tip.toPlainText(), name);

        Banner banner;
        banner.showError({.code = ErrorCode::Corrupt, .file = "/a/b.mpk", .cause = name.toStdString()});
        QVERIFY(banner.text().startsWith("b.mpk: " + name));
        for (const QLabel* label : banner.findChildren<QLabel*>())
            QCOMPARE(label->textFormat(), Qt::PlainText);
    }

    void aTableSaysWhereItLeavesRowsOut() {
        RowTable table("table", "Table");
        table.setRows({{"Name"}, 12'000, [](std::size_t) { return Rows::Row{}; }});
        QCOMPARE(table.model()->headerData(0, Qt::Horizontal).toString(), "Name (the first 10,000 of 12,000)");
    }

    void widgetsAndIconsFollowTheTheme() {
        applyTheme(Theme::Light);
        QWidget page;
        const QLabel* label = plainLabel("text", TextStyle::Body, &page);
        page.show();
        for (const Theme theme : {Theme::Dark, Theme::Light}) {
            applyTheme(theme);
            QCOMPARE(colours().dark, theme == Theme::Dark);
            QTRY_COMPARE(label->palette().color(QPalette::WindowText), colours().text);
            QCOMPARE(icon("tensor").pixmap(48).toImage().pixelColor(24, 24), colours().muted);
        }
    }
};

QTEST_MAIN(CommonTest)
#include "common_test.moc"
