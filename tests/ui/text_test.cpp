// What the window shows of names that look like markup, and of numbers in a locale with decimal commas.

#include "tests/support/marked_text.h"
#include "tests/support/systems.h"
#include "tests/ui/driver.h"
#include "ui/common/job_bar.h"
#include "ui/document/edit_history.h"
#include "ui/graph/graph_panel.h"

#include <QLabel>
#include <QProcess>
#include <QTabBar>
#include <QTabWidget>
#include <QTextDocument>

#include <clocale>

using namespace ember;
using namespace ember::test;
using namespace ember::ui;
namespace fs = std::filesystem;

namespace {

constexpr const char* inJobBar = "a job's bar";

/// A text, and what Qt makes of it where it is.
struct Shown {
    enum class Read { Plainly, AsMarkupIfItLooksSo, WithMnemonics };
    QString text;
    Read read;
    QString where;
};

void addCells(const QAbstractItemModel& model, const QModelIndex& parent, const QString& where, QList<Shown>& all) {
    for (int row = 0; row < std::min(model.rowCount(parent), 12); ++row) {
        for (int column = 0; column < std::min(model.columnCount(parent), 12); ++column) {
            const QModelIndex cell = model.index(row, column, parent);
            all << Shown{cell.data().toString(), Shown::Read::Plainly, where}
                << Shown{cell.data(Qt::ToolTipRole).toString(), Shown::Read::AsMarkupIfItLooksSo, where};
        }
        if (model.hasChildren(model.index(row, 0, parent)))
            addCells(model, model.index(row, 0, parent), where, all);
    }
}

QList<Shown> shownBy(const QWidget& window) {
    using enum Shown::Read;
    QList<Shown> all;
    for (const QWidget* widget : window.findChildren<QWidget*>()) {
        const QString where = qobject_cast<const JobBar*>(widget->parent())
                                  ? inJobBar
                                  : widget->metaObject()->className() + (" " + widget->objectName());
        all << Shown{widget->toolTip(), AsMarkupIfItLooksSo, where};
        for (const QAction* action : widget->actions())
            all << Shown{action->text(), WithMnemonics, where};
        if (const auto* label = qobject_cast<const QLabel*>(widget))
            all << Shown{label->text(), label->textFormat() == Qt::PlainText ? Plainly : AsMarkupIfItLooksSo, where};
        if (const auto* button = qobject_cast<const QAbstractButton*>(widget))
            all << Shown{button->text(), WithMnemonics, where};
        if (const auto* edit = qobject_cast<const QLineEdit*>(widget))
            all << Shown{edit->text(), Plainly, where};
        if (const auto* box = qobject_cast<const QComboBox*>(widget))
            addCells(*box->model(), {}, where, all);
        if (const auto* view = qobject_cast<const QAbstractItemView*>(widget); view && view->model())
            addCells(*view->model(), {}, where, all);
        const auto* bar = qobject_cast<const QTabBar*>(widget);
        for (int tab = 0; bar && tab < bar->count(); ++tab)
            all << Shown{bar->tabText(tab), WithMnemonics, where}
                << Shown{bar->tabToolTip(tab), AsMarkupIfItLooksSo, where};
    }
    return all;
}

void visitViews(const Driver& app, const char* name, QList<Shown>& all) {
    auto& views = app.visible<QTabWidget>(name);
    for (int view = 0; view < views.count(); ++view) {
        views.setCurrentIndex(view);
        Driver::settle();
        all += shownBy(app.window);
    }
}

/// Opens a record, edits it, writes it in each text format and reads those again. Gives all the text on the way.
QStringList workWithNumbers() {
    Driver app;
    app.open(fixture("burn/0.13/tree-full.json"));
    const Names paths = pathsOf(*app.document().snapshot());
    const auto isMatrix = [&app](const std::string& path) {
        return tensorAt(*app.document().snapshot(), path).rank() == 2;
    };
    const auto recipe = app.folder.write("recipe.json", R"({"emberscope_recipe": 1, "steps": [
        {"op": "scale", "match": "weight", "by": 1.5, "add": 0.25},
        {"op": "set_scalar", "path": "rate", "value": "0.125", "add": true}]})");
    app.document().history().applyRecipe(recipe);
    Driver::settle();
    app.document().select({*std::ranges::find_if(paths, isMatrix)});
    QList<Shown> all;
    visitViews(app, "views", all);
    app.run("exportCsv");
    app.pick(app.folder / "values.csv");
    save(*app.document().snapshot(), app.folder / "edited.json");
    app.window.compare({fixture("burn/0.13/tree-full.json")}, {app.folder / "edited.json"});
    Driver::settle();
    app.type("absoluteTolerance", "0.001");
    app.click("Save Report…");
    app.pick(app.folder / "report.html");
    all += shownBy(app.window);

    app.open(app.folder.write("package/carton.toml",
                              "spec_version = 1\n[runner]\nrunner_name = \"noop\"\n"
                              "required_framework_version = \"*\"\nrunner_compat_version = 1\nopts = {scale = 0.5}\n"));
    app.open(sample(""));
    all += shownBy(app.window);

    // What a job's bar says depends on how long the job took.
    all.removeIf([](const Shown& shown) { return shown.where == inJobBar; });
    QStringList texts;
    for (Shown& shown : all)
        texts << shown.text.remove(fromPath(app.folder.path())).remove(fileNameOf(app.folder.path()));
    // Paths are broken and elided in places of their own.
    texts.removeIf([](const QString& text) { return text.contains('/'); });
    for (const char* name : {"values.csv", "edited.json", "report.html"})
        texts << toQString(readFile(app.folder / name));
    return texts;
}

}  // namespace

class TextTest : public QObject {
    Q_OBJECT

private slots:
    void namesStayTextEverywhere() {
        Driver app;
        const std::string name = onWindows() ? "&m" : "<u>&m";
        const fs::path file = app.folder / (name + ".onnx");
        save(markedModel(2), file);
        save(markedModel(3), app.folder / (name + " 2.onnx"));
        QList<Shown> all;

        app.open(file);
        QCOMPARE(app.banner(), "");
        app.document().select({pathsOf(*app.document().snapshot()).front()});
        visitViews(app, "views", all);
        app.run("graph");
        app.visible<GraphPanel>().selectNode(0);
        Driver::settle();
        all += shownBy(app.window);
        app.run("runModel");
        visitViews(app, "runViews", all);
        app.document().history().apply({{"fill", {{"path", pathsOf(*app.document().snapshot()).front()}}}});
        Driver::settle();
        app.run("pack");
        all += shownBy(app.window);
        app.click("Export");
        app.click("Open");
        visitViews(app, "views", all);
        app.window.compare({file}, {app.folder / (name + " 2.onnx")});
        Driver::settle();
        visitViews(app, "compareViews", all);
        save(modelOf({{markedName, counting({2})}}), app.folder.write(name + "/model-1.safetensors", ""));
        app.folder.write(name + "/train/epoch-1/" + name + ".log", "1\n<u>&m");
        app.open(app.folder / name);
        all += shownBy(app.window);

        std::set<QString> places;
        std::set<std::string> faults;
        for (const auto& [text, read, where] : all) {
            if (text.contains("&m"))
                places.insert(where);
            const bool isMarkup = read == Shown::Read::AsMarkupIfItLooksSo && Qt::mightBeRichText(text);
            if ((isMarkup && text.contains("<u>")) || (read == Shown::Read::WithMnemonics && text.contains("<u>&m")) ||
                text.contains('\x1b') || text.contains(QChar(0x202e)))
                faults.insert(where.toStdString() + ": " + printable(text.toStdString()));
        }
        QVERIFY2(faults.empty(), join(Names(faults.begin(), faults.end()), "\n").c_str());
        QVERIFY(places.size() > 12);
    }

    void aLocaleWithDecimalCommasChangesNothing() {
        const TempFolder locales;
        if (!onWindows() &&
            QProcess::execute("localedef", {"-i", "de_DE", "-f", "ISO-8859-1", fromPath(locales / "de_DE")}) != 0)
            QSKIP("localedef cannot make a German locale; it needs the package 'locales'");
        const QStringList usual = workWithNumbers();

        // What QApplication does at its start under LANG=de_DE.
        qputenv("LOCPATH", locales.path().string().c_str());
        QVERIFY(std::setlocale(LC_NUMERIC, onWindows() ? "German" : "de_DE") != nullptr);
        QCOMPARE(std::to_string(0.5), "0,500000");
        QLocale::setDefault(QLocale(QLocale::German));
        const QStringList german = workWithNumbers();
        std::setlocale(LC_NUMERIC, "C");
        QLocale::setDefault(QLocale::c());

        QVERIFY(usual.join(' ').contains("0.125"));
        QCOMPARE(german, usual);
    }
};

QTEST_MAIN(TextTest)
#include "text_test.moc"
