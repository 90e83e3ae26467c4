// Pasting where there is nothing to paste, and copying where nothing is selected.

#include "tests/ui/driver.h"
#include "ui/common/row_table.h"

#include <QClipboard>
#include <QPlainTextEdit>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;

namespace {

/// X11 gives data without any format where the clipboard has no owner.
void empty(QClipboard& clipboard, QClipboard::Mode mode, int way) {
    QImage picture(2, 2, QImage::Format_RGB32);
    picture.fill(Qt::red);
    if (way == 0)
        clipboard.clear(mode);
    else if (way == 1)
        clipboard.setMimeData(new QMimeData, mode);
    else
        clipboard.setImage(picture, mode);
}

}  // namespace

class ClipboardTest : public QObject {
    Q_OBJECT
private slots:
    void anEditorPastesOnlyText_data() {
        QTest::addColumn<QString>("file");
        QTest::addColumn<QByteArray>("command");
        QTest::addColumn<QString>("editor");
        QTest::newRow("sketch") << "model.mpk" << QByteArray("forwardPage") << "sketch";
        QTest::newRow("manifest") << "../fashion-mnist.carton" << QByteArray("set_manifest") << "toml";
        QTest::newRow("list of files") << "model.mpk" << QByteArray("average") << "";
    }
    void anEditorPastesOnlyText() {
        QFETCH(const QString, file);
        QFETCH(const QByteArray, command);
        QFETCH(const QString, editor);
        Driver app;
        app.open(sample(file.toStdString()));
        app.run(command);
        if (editor == "sketch") {
            app.visible<QAbstractButton>("sketchOfSource").click();
            Driver::settle();
        }
        auto& edit = app.visible<QPlainTextEdit>(editor.isEmpty() ? QString() : editor);
        const QString before = edit.toPlainText();
        QClipboard& clipboard = *QApplication::clipboard();
        for (int way = 0; way < 3; ++way) {
            empty(clipboard, QClipboard::Clipboard, way);
            if (clipboard.supportsSelection())
                empty(clipboard, QClipboard::Selection, way);
            QTest::keyClick(&edit, Qt::Key_V, Qt::ControlModifier);
            QTest::keyClick(&edit, Qt::Key_Insert, Qt::ShiftModifier);
            QTest::mouseClick(edit.viewport(), Qt::MiddleButton);
            QCOMPARE(edit.toPlainText(), before);
        }
        clipboard.setText("# pasted");
        edit.moveCursor(QTextCursor::End);
        QTest::keyClick(&edit, Qt::Key_V, Qt::ControlModifier);
        QCOMPARE(edit.toPlainText(), before + "# pasted");
    }

    void copyingFromAnEmptyPreviewCopiesNothing() {
        Driver app;
        app.open(sample("model.mpk"));
        QTest::keyClick(&app.window, Qt::Key_H, Qt::ControlModifier);
        Driver::settle();
        auto& preview = app.visible<QTreeView>("changes");
        QCOMPARE(preview.model()->rowCount(), 0);
        QApplication::clipboard()->setText("kept");
        QTest::mouseClick(preview.viewport(), Qt::LeftButton);
        QTest::keyClick(&preview, Qt::Key_C, Qt::ControlModifier);
        QCOMPARE(QApplication::clipboard()->text(), "kept");
    }

    void aTableHasNoDataOutsideItsRows() {
        RowTable table("table", "Table");
        table.setRows({{"Name"}, 2, [](std::size_t row) { return Rows::Row{{QString::number(row)}}; }});
        const QModelIndex last = table.model()->index(1, 0);
        QCOMPARE(last.data().toString(), "1");
        table.setRows({});
        for (const QModelIndex& index : {QModelIndex(), last}) {
            QVERIFY(!table.model()->data(index).isValid());
            QVERIFY(!table.model()->flags(index).testFlag(Qt::ItemIsEditable));
        }
    }
};

QTEST_MAIN(ClipboardTest)
#include "clipboard_test.moc"
