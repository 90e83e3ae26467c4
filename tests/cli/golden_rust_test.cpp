// `codegen` writes the source and the weights that real Burn has compiled and run, however it breaks the lines.
#include "tests/cli/goldens.h"

#include <QRegularExpression>

using namespace ember::test::goldens;

namespace {

/// Leaves out what formatting decides: white space, trailing commas, and the braces around a closure's expression.
QStringList tokensOf(const QString& source) {
    // No raw string, as moc cannot read one with quotes in it.
    static const QRegularExpression pattern("//[^\\n]*|\"(?:\\\\.|[^\"\\\\])*\"|\\w+|\\S");
    struct Brace {
        qsizetype position;
        bool isOptional;
    };
    QStringList tokens;
    std::vector<Brace> open;
    for (const QRegularExpressionMatch& match : pattern.globalMatch(source)) {
        const QString token = match.captured().trimmed();
        if (token.size() == 1 && QStringView(u")]}>").contains(token) && tokens.endsWith(","))
            tokens.removeLast();
        if (token == "{") {
            open.push_back({tokens.size(), tokens.endsWith("|")});
        } else if (token == "let" && !open.empty()) {
            open.back().isOptional = false;
        } else if (token == "}" && !open.empty()) {
            const Brace brace = open.back();
            open.pop_back();
            if (brace.isOptional && !tokens.endsWith(";")) {
                tokens.removeAt(brace.position);
                continue;
            }
        }
        tokens << token;
    }
    return tokens;
}

/// The tokens around the first difference; empty if there is none.
QString differenceOf(const QString& actual, const QString& expected) {
    const QStringList ours = tokensOf(actual);
    const QStringList theirs = tokensOf(expected);
    if (ours == theirs)
        return {};
    const qsizetype start = std::max<qsizetype>(std::ranges::mismatch(ours, theirs).in1 - ours.begin() - 15, 0);
    return "\nactual:   " + ours.mid(start, 40).join(' ') + "\nexpected: " + theirs.mid(start, 40).join(' ');
}

}  // namespace

class GoldenRustTest : public QObject {
    Q_OBJECT

    Suite m_suite{"rust"};
    std::map<QString, QString> m_sources;  ///< By "CASE FILE".

private slots:
    void initTestCase() {
        qputenv("PATH", "/nonexistent");  // with no rustfmt, it is our own line breaks that are tested
        for (const char* name : {"burn-0.22.txt", "burn-0.21.txt", "burn-0.14.txt"}) {
            for (const QString& part : QString('\n' + m_suite.file(name)).split("\n//// ", Qt::SkipEmptyParts))
                m_sources[part.section('\n', 0, 0)] = part.section('\n', 1);
        }
    }

    void onlyFormattingIsIgnored() {
        QCOMPARE(differenceOf("f(\n  a,\n  |x| {\n    g([x, 1,])\n  },\n)", "f(a, |x| g([x, 1]))"), "");
        QVERIFY(!differenceOf("f(a, b)", "f(a b)").isEmpty());
        QVERIFY(!differenceOf("f(\"a b\")", "f(\"a  b\")").isEmpty());
        QVERIFY(!differenceOf("|x| { g(x); }", "|x| g(x);").isEmpty());
        QVERIFY(!differenceOf("// a\nb", "// a b").isEmpty());
    }

    void cratesAreAsBefore_data() { m_suite.addRows("files"); }
    void cratesAreAsBefore() {
        QFETCH(QJsonValue, golden);
        failOnError([&] {
            const QTemporaryDir folder;
            const QString crate = folder.filePath("crate") + '/';
            cli(QStringList{"codegen", golden["model"].toString(), crate, "--threads", "1"} +
                stringsOf(golden["options"]));
            for (const QString& file : stringsOf(golden["files"])) {
                const QString difference =
                    differenceOf(contentOf(crate + file), m_sources[QTest::currentDataTag() + (' ' + file)]);
                QVERIFY2(difference.isEmpty(), qPrintable(file + difference));
            }
            if (golden["record"].isString())
                QVERIFY_AGREES(tensorsIn(crate + golden["record"].toString()), m_suite.tensors());
        });
    }
};

QTEST_GUILESS_MAIN(GoldenRustTest)
#include "golden_rust_test.moc"
