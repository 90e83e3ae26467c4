// scikit-learn's pipelines beside onnxruntime's results, and TFLite's models beside LiteRT's.
#include "core/api/run.h"
#include "core/api/running/typed_values.h"
#include "core/base/text.h"
#include "core/model/tree.h"
#include "tests/support/support.h"

#include <nlohmann/json.hpp>

#include <cmath>

using namespace ember;
using namespace ember::test;

namespace {

Value inputOf(std::string name, ElementType element) {
    return {std::move(name), {ValueType::Form::Tensor, element, std::vector<Dimension>{{}, {1}}}};
}

Result<StringList> columnOf(std::string_view text, const Value& input) {
    Progress progress;
    return attempt([&] { return textsOf(api::CsvTable(Bytes::copyOf(asBytes(text)), progress).inputFor(input)); });
}

}  // namespace

class DeployedModelsTest : public QObject {
    Q_OBJECT

private slots:
    void aForestLabelsTheRowsOfATable() {
        const TempFolder folder;
        const auto expected = nlohmann::json::parse(readFile(fixture("classical/onnxruntime.json")));
        std::vector<std::string> arguments{"run", fixture("classical/forest.onnx"), "--input",
                                           fixture("classical/rows.csv")};
        QVERIFY_CONTAINS(runCli(arguments).output, join(expected["labels"].get<StringList>(), ", "));
        arguments.insert(arguments.end(),
                         {"--json", "--output", folder / "out.npz", "--activations", folder / "all.npz"});
        const auto outputs = nlohmann::json::parse(runCli(arguments).output)["outputs"];
        QVERIFY(outputs[0]["values"] == expected["labels"]);
        for (std::size_t row = 0; row < expected["shares"].size(); ++row) {
            for (const auto& [label, share] : expected["shares"][row].items())
                QVERIFY(std::abs(outputs[1]["values"].at(row).at(label).get<double>() - share.get<double>()) < 1e-6);
        }
        const Snapshot saved = open(folder / "out.npz");
        QCOMPARE(textsOf(withStringsRead(tensorAt(*saved, "output_label"))), expected["labels"].get<StringList>());
        QCOMPARE(textsOf(withStringsRead(tensorAt(*saved, "output_probability_keys"))),
                 (StringList{"ant", "bée", "cat"}));

        // Both colours have the same code in their own runs.
        const auto statusWith = [&](const std::string& colour, const std::string& flag) {
            return runCli({"run", fixture("classical/forest.onnx"), "--value", "body_mass=1", "--value",
                           "colour=" + colour, flag, folder / "one.npz"})
                .status;
        };
        QCOMPARE(statusWith("red", "--output"), 0);
        QCOMPARE(statusWith("red", "--against"), 0);
        QCOMPARE(statusWith("blü", "--against"), 1);
        QCOMPARE(statusWith("pink", "--against"), 2);
    }

    void stringsAreTypedApartByCommas() {
        const Value input = inputOf("colour", ElementType::String);
        // NOLINTNEXTLINE(modernize-raw-string-literal): moc cannot read this as a raw string
        const Tensor tensor = api::inputFromText("light blue, \"a, \\\"b\\\"\" , \"\"", input);
        QCOMPARE(textsOf(tensor), (StringList{"light blue", "a, \"b\"", ""}));
        QVERIFY((tensor.shape() == Shape{3, 1}));
        QVERIFY(!attempt([&] { api::inputFromText("a, \"b\\", input); }));
    }

    void tablesAreReadAsSpreadsheetsWriteThem() {
        const Value words = inputOf("b", ElementType::String);
        for (const char* text : {"a,b\n1,x\n2,\"y\"\"\n\"",
                                 "\xEF\xBB\xBF"
                                 "b;a\r\nx;1\r\n\r\n\"y\"\"\n\";2\r\n",
                                 "a\tb\r1\tx\r2\t\"y\"\"\n\"\r"})
            QCOMPARE(orThrow(columnOf(text, words)), (StringList{"x", "y\"\n"}));
        const Value numbers = inputOf("X", ElementType::F32);
        QCOMPARE(orThrow(columnOf("a,b\n1, 2\n3,4", numbers)), (StringList{"1", "2", "3", "4"}));
        QCOMPARE(orThrow(columnOf("1, 2\n3,4", numbers)), (StringList{"1", "2", "3", "4"}));
        QCOMPARE(orThrow(columnOf(",a,b\n0,1,2", numbers)), (StringList{"1", "2"}));
        QVERIFY_CONTAINS(columnOf("0,1\n3,4", numbers).error().message(), "may be data");
        QVERIFY_CONTAINS(columnOf("a,b\n1,2\n3", numbers).error().message(), "line 3");
        QVERIFY_CONTAINS(columnOf("a,c\n1,2", words).error().message(), "no column 'b'");
        QVERIFY_CONTAINS(columnOf("a,b\n1,\"2", words).error().message(), "never closed");
    }

    void tfliteAgreesWithLiteRt_data() {
        QTest::addColumn<double>("slack");
        QTest::newRow("int8") << 4.0;
        QTest::newRow("looping") << 1e-5;
        QTest::newRow("blocks") << 1e-5;
    }

    void tfliteAgreesWithLiteRt() {
        QFETCH(double, slack);
        const std::string stem = std::string("tflite/") + QTest::currentDataTag();
        const Snapshot recorded = open(fixture(stem + ".npz"));
        runtime::Session session(*open(fixture(stem + ".tflite")));
        runtime::Inputs inputs;
        for (const Value& input : session.graph().inputs)
            inputs[input.name] = tensorAt(*recorded, "in." + input.name);
        Progress progress;
        for (const auto& [name, tensor] : session.run(inputs, progress)) {
            const Tensor expected = tensorAt(*recorded, "out." + name);
            QVERIFY(tensor.dtype() == expected.dtype() && tensor.shape() == expected.shape());
            QVERIFY(std::ranges::equal(valuesOf(tensor), valuesOf(expected),
                                       [&](double ours, double theirs) { return std::abs(ours - theirs) <= slack; }));
        }
    }

    void tfliteKeepsCodesAndUnknownOperators() {
        const Children weights = tensorsOf(open(fixture("tflite/int8.tflite"))->tree);
        const auto filter =
            std::ranges::find_if(weights, [](const Child& each) { return each.name.ends_with("stem.filter"); });
        QVERIFY(filter != weights.end());
        QVERIFY(filter->node->tensor->typeName() == "qint8" && filter->node->tensor->encoding()->codes);
        const Snapshot unknown = open(fixture("tflite/unknown.tflite"));
        QCOMPARE(unknown->graph->nodes.size(), 2);
        QVERIFY_CONTAINS(attempt([&] { runtime::Session session(*unknown); }).error().message(), "tflite.MATRIX_DIAG");
    }

    void aDamagedTfliteIsNeverAnInternalError() {
        const std::string whole = readFile(fixture("tflite/looping.tflite"));
        QVERIFY(errorOfReading(whole.substr(0, whole.size() / 2), "model.tflite").code == ErrorCode::Corrupt);
        for (std::size_t position = 8; position < whole.size(); position += 2) {
            std::string damaged = whole;
            damaged[position] = static_cast<char>(position % 3 == 0 ? 0xff : damaged[position] + 4);
            const Result<Snapshot> model =
                attempt([&] { return openBytes(Bytes::copyOf(asBytes(damaged)), "model.tflite"); });
            QVERIFY2(model || model.error().code != ErrorCode::Internal, model ? "" : model.error().message().c_str());
        }
    }
};

QTEST_GUILESS_MAIN(DeployedModelsTest)
#include "deployed_models_test.moc"
