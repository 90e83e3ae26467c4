// ONNX's own cases, from Debian's libonnx-testdata, at ONNX's tolerance.
#include "core/base/text.h"
#include "core/model/tree.h"
#include "core/runtime/session.h"
#include "core/tensor/legend.h"
#include "tests/support/support.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

const fs::path allCases = "/usr/share/libonnx-testdata/data";

struct Outcome {
    std::string verdict;  ///< "passes", "refused" or "differs"
    std::string detail;
};

bool hasPlainTensorsOnly(const Graph& graph) {
    const auto isPlain = [](const Value& value) { return value.type.form == ValueType::Form::Tensor; };
    return std::ranges::all_of(graph.inputs, isPlain) && std::ranges::all_of(graph.outputs, isPlain);
}

/// These cases were made before NumPy could hold bf16, and store its bits as u16.
Tensor tensorIn(const fs::path& folder, std::string_view kind, std::size_t index, const Value& declared) {
    const Tensor tensor =
        withStringsRead(*tensorsOf(open(folder / fmt::format("{}_{}.pb", kind, index))->tree).at(0).node->tensor);
    return declared.type.element == ElementType::BF16 ? Tensor(DType::BF16, tensor.shape(), tensor.source()) : tensor;
}

/// Empty where there is none.
std::string mismatchOf(const Tensor& actual, const Tensor& expected) {
    if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape())
        return fmt::format("{} instead of {}", formatType(typeOf(actual)), formatType(typeOf(expected)));
    if (holdsStrings(actual) || holdsStrings(expected))
        return textsOf(actual) == textsOf(expected) ? "" : listSome(textsOf(actual)) + " are not the strings";
    const std::vector<double> ours = valuesOf(actual);
    const std::vector<double> theirs = valuesOf(expected);
    for (std::size_t index = 0; index < ours.size(); ++index) {
        const double slack =
            actual.kind() == Kind::Float && std::isfinite(theirs[index]) ? 1e-7 + 1e-3 * std::abs(theirs[index]) : 0;
        if (ours[index] != theirs[index] && !(std::abs(ours[index] - theirs[index]) <= slack) &&
            !(std::isnan(ours[index]) && std::isnan(theirs[index])))
            return fmt::format("element {} is {} instead of {}", index, ours[index], theirs[index]);
    }
    return {};
}

Outcome outcomeOf(const Model& model, const fs::path& data) {
    const Result<std::vector<runtime::NamedTensor>> outputs = attempt([&] {
        runtime::Session session(model);
        runtime::Inputs inputs;
        for (const Value& input : model.graph->requiredInputs())
            inputs.emplace(input.name, tensorIn(data, "input", inputs.size(), input));
        Progress progress;
        return session.run(inputs, progress);
    });
    if (!outputs)
        return {"refused", outputs.error().message()};
    for (std::size_t index = 0; index < outputs->size(); ++index) {
        if (const std::string mismatch =
                mismatchOf((*outputs)[index].tensor, tensorIn(data, "output", index, model.graph->outputs[index]));
            !mismatch.empty())
            return {"differs", (*outputs)[index].name + ": " + mismatch};
    }
    return {"passes"};
}

/// The verdict on each case that does not pass.
std::map<std::string, std::string> listedExceptions() {
    std::map<std::string, std::string> verdicts;
    std::string text = readFile(fixture("runtime/conformance_exceptions.txt"));
    // The data states no version, so a case that 1.12 lacks has to tell.
    if (fs::exists(allCases / "node/test_cast_FLOAT_to_INT4"))
        text += readFile(fixture("runtime/conformance_exceptions_1.17.txt"));
    for (const std::string_view line : split(text, '\n')) {
        if (const auto words = split(line, ' '); words.size() == 2 && !line.starts_with('#'))
            verdicts[std::string(words[1])] = words[0];
    }
    return verdicts;
}

}  // namespace

class ConformanceTest : public QObject {
    Q_OBJECT

private slots:
    void casesPassOrAreListed_data() {
        QTest::addColumn<double>("leastShare");
        QTest::newRow("node") << 0.95;
        QTest::newRow("pytorch-converted") << 1.0;
        QTest::newRow("pytorch-operator") << 1.0;
        QTest::newRow("simple") << 0.8;
    }

    void casesPassOrAreListed() {
        QFETCH(double, leastShare);
        const fs::path suite = allCases / QTest::currentDataTag();
        if (!fs::exists(suite))
            QSKIP("libonnx-testdata is not installed");
        const std::map<std::string, std::string> exceptions = listedExceptions();
        std::string surprises;
        int plain = 0;
        int passed = 0;
        int others = 0;
        for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(suite), {})) {
            const std::string name = folder.filename().string();
            const Snapshot model = open(folder / "model.onnx");
            const Outcome outcome = outcomeOf(*model, folder / "test_data_set_0");
            const bool isPlain = hasPlainTensorsOnly(*model->graph);
            if (outcome.verdict != (!isPlain ? "refused" : exceptions.contains(name) ? exceptions.at(name) : "passes"))
                surprises += fmt::format("{} {}: {}\n", outcome.verdict, name, outcome.detail);
            ++(isPlain ? plain : others);
            passed += outcome.verdict == "passes" ? 1 : 0;
        }
        qInfo("%d of %d cases on tensors pass; %d on sequences or optionals are refused", passed, plain, others);
        std::fputs(surprises.c_str(), stdout);
        QVERIFY(surprises.empty());
        QVERIFY(plain > 0 && passed >= leastShare * plain);
    }
};

QTEST_GUILESS_MAIN(ConformanceTest)
#include "conformance_test.moc"
