// PyTorch wrote tests/fixtures/torchscript; see tests/interop/make_fixtures.py.

#include "core/base/output.h"
#include "core/base/platform/mapped_file.h"
#include "core/formats/zip/zip_reader.h"
#include "core/formats/zip/zip_writer.h"
#include "core/frontends/exported/exported.h"
#include "core/frontends/torchscript/torchscript.h"
#include "core/graph/guards.h"
#include "core/graph/inference.h"
#include "core/runtime/session.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <random>

using namespace ember;
using namespace ember::test;
using namespace std::string_literals;
using Names = std::vector<std::string>;

namespace {

constexpr std::string_view rootCode = "code/__torch__/torch/nn/modules/container/";

Bytes archiveOf(const std::string& name) {
    return mapFile(fixture((name.ends_with(".pt2") ? "goldens/programs/" : "torchscript/") + name));
}

Model read(const Bytes& archive, const std::vector<Value>& knownInputs = {}) {
    Progress progress;
    return readTorchScript(archive, knownInputs, lowerTorchScript, progress);
}

/// A fixture with `change` applied to the name and the content of each entry.
template <typename Change>
Bytes rewritten(const std::string& name, Change change) {
    const Bytes archive = archiveOf(name);
    const std::vector<ZipEntry> entries = listZip(archive);
    Progress progress;
    const std::vector<Bytes> contents = readZipEntries(archive, entries, progress);
    std::vector<ZipMember> members;
    for (std::size_t index = 0; index < entries.size(); ++index) {
        std::string content(contents[index].text());
        std::string entry = entries[index].name;
        change(entry, content);
        members.emplace_back(entry).content.addShared(Bytes::copyOf(asBytes(content)));
    }
    struct : Output {
        void put(ByteSpan piece) override { bytes += asText(piece); }
        std::string bytes;
    } zip;
    layOutZip(members).writeTo(zip, progress);
    return Bytes::copyOf(asBytes(zip.bytes));
}

/// The small CNN with another `forward`, whose first statement is on line 3.
Model withForward(const std::string& body) {
    return read(rewritten("cnn.pt", [&](const std::string& entry, std::string& content) {
        if (entry.find(rootCode) != std::string::npos)
            content = "class Sequential(Module):\n  def forward(self, x: Tensor) -> Tensor:\n    " + body + "\n";
    }));
}

/// A .pt2 with `from` replaced by `to` in the names and the JSON of its entries.
Snapshot exportedWith(const std::string& name, const char* from, const char* to) {
    return openBytes(rewritten(name,
                               [&](std::string& entry, std::string& content) {
                                   for (std::string* text : {&entry, entry.ends_with(".json") ? &content : nullptr}) {
                                       if (text != nullptr)
                                           *text = QByteArray::fromStdString(*text).replace(from, to).toStdString();
                                   }
                               }),
                     name);
}

Names described(const std::vector<Value>& values) {
    Names texts;
    for (const Value& value : values)
        texts.push_back(value.name + ": " + formatType(value.type));
    return texts;
}

std::string repeated(const std::string& text, int count) {
    return QByteArray::fromStdString(text).repeated(count).toStdString();
}

}  // namespace

class TorchScriptTest : public QObject {
    Q_OBJECT

private slots:
    /// PyTorch's results, for an x whose second axis has the length n = 6.
    void aSizeThatMayBeNegativeIsNotFolded() {
        for (const auto& [size, expected] :
             {std::pair("torch.size(torch.slice(x, 1, 0, torch.sub(n, 7)), 1)", -1.0),
              {"torch.div(ops.prim.NumToTensor(torch.sub(torch.mul(n, 2), 21)), 2, rounding_mode=\"trunc\")", -10.0}}) {
            const Model model =
                withForward("n = torch.size(x, 1)\n    return torch.add(x, torch.sub("s + size + ", n))");
            Shape shape(model.graph->inputs.at(0).type.shape->size(), 6);
            Progress progress;
            const runtime::Inputs inputs{{"x", counting(shape)}};
            QCOMPARE(valuesOf(runtime::Session(model).run(inputs, progress)[0].tensor)[0], expected);
        }
    }

    void aBranchThatRaisesIsAGuard() {
        const Model model = withForward("if torch.ne(torch.size(x, 1), 300):\n"
                                        "      ops.prim.RaiseException(\"300 are needed\", \"builtins.ValueError\")\n"
                                        "    if bool(torch.lt(torch.sum(x), 0)):\n"
                                        "      ops.prim.RaiseException(\"it is negative\", \"builtins.ValueError\")\n"
                                        "    return torch.relu(x)");
        QCOMPARE(model.graph->outputs.size(), 1U);
        Progress progress;
        runtime::Session session(model);
        const auto outcome = [&](std::uint64_t width, double value) {
            const Tensor x = tensorOf(DType::F32, {1, width, 1, 1}, std::vector(width, value));
            const auto outputs = attempt([&] { return session.run({{"x", x}}, progress); });
            return outputs ? "it ran" : outputs.error().cause;
        };
        QCOMPARE(outcome(299, 1), "the model refuses these inputs: 300 are needed"s);
        QCOMPARE(outcome(300, 1), "it ran"s);
        QCOMPARE(outcome(300, -1), "the model refuses these inputs: it is negative"s);
        const std::string axis = model.graph->inputs[0].type.shape->at(1).symbol;
        QCOMPARE(sizesThatFit(*model.graph, {}).at(axis), 300U);
        QCOMPARE(sizesThatFit(*model.graph, {}, {{axis, 7}}).at(axis), 7U);
    }

    void anExportedProgramKeepsItsRangesAndGuards() {
        const auto outcome = [](const char* from, const std::string& to, std::uint64_t batch) {
            const Snapshot model = exportedWith("exported_cond.pt2", from, to.c_str());
            Shape shape;
            for (const Dimension& axis : model->graph->inputs.at(0).type.shape.value())
                shape.push_back(axis.size.value_or(batch));
            Progress progress;
            const auto outputs =
                attempt([&] { return runtime::Session(*model).run({{"x", counting(shape)}}, progress); });
            return !outputs ? outputs.error().cause : model->warnings.empty() ? "it ran" : model->warnings[0].message;
        };
        for (const std::uint64_t batch : {1, 4})
            QCOMPARE(outcome(R"("max_val": null)", R"("max_val": 4)", batch), "it ran"s);
        QVERIFY_CONTAINS(outcome(R"("max_val": null)", R"("max_val": 4)", 5), "at most 4 on axis 0 of the input 'x'");
        const auto guarded = [&](const std::string& code, std::uint64_t batch) {
            return outcome(R"("guards_code": [])", R"("guards_code": [)" + ('"' + code + '"') + "]", batch);
        };
        const std::string code = "((-7) + L['x'].size()[0]) // 2 == -2 and not 2 + 3*L['x'].size()[0] % 2 > 2";
        QCOMPARE(guarded(code, 4), "it ran"s);
        for (const std::uint64_t batch : {3, 6})
            QVERIFY_CONTAINS(guarded(code, batch), "exported for inputs with ((-7) + x.size()[0])");
        for (const std::string& unread :
             {"L['y'].size()[0] > 1"s, "f(1"s, "1 <"s, "'"s, "L["s, repeated("(", 9999), repeated("1 + ", 9999) + "1"})
            QVERIFY_CONTAINS(guarded(unread, 2), "1 guard of the program cannot be checked");
    }

    void computesAsPyTorch_data() {
        QTest::addColumn<std::string>("file");
        QTest::addColumn<std::string>("input");
        QTest::addColumn<std::string>("output");
        const auto row = [](const char* file, const std::string& input, const std::string& output) {
            QTest::newRow(file) << std::string(file) << input << output;
        };
        row("cnn.pt", "input: f32 batch × 1 × 6 × 6", "output: f32 batch × 3");
        row("frozen.pt", "input: f32 batch × 1 × height × width", "output: f32 batch × 3");
        row("encoder.pt", "ids: i64 batch × sequence", "hidden: f32 batch × sequence × 4");
    }
    void computesAsPyTorch() {
        QFETCH(std::string, file);
        QFETCH(std::string, input);
        QFETCH(std::string, output);
        const Snapshot model = open(fixture("torchscript/" + file));
        QVERIFY(model->graph);
        QCOMPARE(described(model->graph->inputs), Names{input});
        QCOMPARE(described(model->graph->outputs), Names{output});
        Progress progress;
        QVERIFY(inferTypes(*model->graph, {}, progress).findings.empty());

        const Snapshot runs = open(fixture("torchscript/runs.npz"));
        const std::string& name = model->graph->inputs[0].name;
        const auto results = runtime::Session(*model).run({{name, tensorAt(*runs, name)}}, progress);
        const Tensor expected = tensorAt(*runs, results.at(0).name);
        QCOMPARE(results[0].tensor.shape(), expected.shape());
        const std::vector<double> actual = valuesOf(results[0].tensor);
        for (std::size_t index = 0; const double value : valuesOf(expected))
            QVERIFY(std::abs(actual[index++] - value) < 1e-5);
    }

    void interpolatesAsPyTorch() {
        Progress progress;
        const Snapshot runs = open(fixture("torchscript/resizing.npz"));
        const auto results =
            runtime::Session(read(archiveOf("resizing.pt"))).run({{"x", tensorAt(*runs, "x")}}, progress);
        QCOMPARE(results.size(), 6U);
        for (const auto& [name, tensor] : results) {
            const auto isClose = [](double a, double b) { return std::abs(a - b) < 1e-5; };
            QVERIFY2(std::ranges::equal(valuesOf(tensor), valuesOf(tensorAt(*runs, name)), isClose), name.c_str());
        }
    }

    void namesNodesAndWeightsByModule() {
        const Model model = read(archiveOf("cnn.pt"));
        Names names;
        for (const GraphNode& node : model.graph->nodes)
            names.push_back(node.name);
        QCOMPARE(names,
                 (Names{"/features/features.0/Conv", "/features/features.1/BatchNormalization",
                        "/features/features.2/Relu", "/features/features.3/MaxPool", "/flat/Flatten", "/fc/Gemm"}));
        QCOMPARE(model.graph->nodes[0].inputs, (Names{"input", "features.0.weight", "features.0.bias"}));
        QCOMPARE(model.warnings.size(), 0U);
        const TempFolder folder;
        QCOMPARE(save(model, folder / "cnn.onnx"), "");
        QCOMPARE(pathsOf(*open(folder / "cnn.onnx")), pathsOf(model));
    }

    void takesStatedInputsOverGuesses() {
        QVERIFY_CONTAINS(read(archiveOf("frozen.pt")).warnings.at(0).message,
                         "a guess from their uses: 'input' as f32");
        const std::vector<Dimension> shape{{{}, "n"}, {1, {}}, {6, {}}, {6, {}}};
        const Model byPosition =
            read(archiveOf("frozen.pt"), {{"image", {ValueType::Form::Tensor, ElementType::F32, shape}}});
        QCOMPARE(described(byPosition.graph->inputs), Names{"image: f32 n × 1 × 6 × 6"});
        QCOMPARE(byPosition.warnings.size(), 0U);
        const Model byName = read(archiveOf("encoder.pt"), {{"ids", {ValueType::Form::Tensor, ElementType::I32}}});
        QCOMPARE(described(byName.graph->inputs), Names{"ids: i32 batch × sequence"});
        const Model unfit = read(archiveOf("encoder.pt"), {{"ids", {ValueType::Form::Tensor, ElementType::F32}}});
        QVERIFY_CONTAINS(unfit.warnings.at(0).message, "torch.embedding: indices have to be i64 or i32");
    }

    void findsTheExamplesOfADictAfterATensor() {
        const Model model = read(archiveOf("scaled.pt"), {{"x", {ValueType::Form::Tensor, ElementType::F32}}});
        QCOMPARE(model.warnings.size(), 0U);
        QCOMPARE(described(model.graph->inputs), (Names{"x: f32 batch × x_1", "scale: i32 batch × sequence"}));
    }

    void keepsOutputsApartFromInputs() {
        const Model model = withForward(R"(return {"x": torch.relu(x), "y": x, "z": (x, None)})");
        QCOMPARE(model.graph->outputs.size(), 3U);
        QCOMPARE(model.graph->outputs[2].name, "z_0");
        QCOMPARE(model.warnings, Diagnostics{warningThat("The output 'x' is called 'x_1', as its name is taken.")});
    }

    void explainsWhatItCannotLower_data() {
        QTest::addColumn<std::string>("body");
        QTest::addColumn<std::string>("reason");
        const auto row = [](const char* name, const std::string& body, const std::string& reason) {
            QTest::newRow(name) << body << reason;
        };
        row("with", "y = x\n    with y:\n      pass", "line 4: 'with' is not supported");
        row("branch", "if bool(torch.sum(x)):\n      y = x\n    else:\n      y = None\n    return y",
            "line 3: the inputs decide whether a variable is None");
        row("endless",
            "for i in range(256):\n      for j in range(256):\n        for k in range(256):\n          pass" +
                repeated(" x", 8000),
            "steps through TorchScript code");
        row("list of one tensor",
            "y = []\n    for i in range(torch.size(x, 0)):\n      z = torch.append(y, torch.relu_(x))\n    return "
            "torch.stack(y)",
            "may or may not share");
        row("operators", "y = torch.zeta(x)\n    return ops.my.own(y)", "Missing operators: ops.my.own (code/");
        row("argument", "return torch.relu(x, out=x)", "torch.relu: the form with 1 argument, out is not");
        row("training", "return torch.dropout(x, 0.5, True)", "training mode");
        row("alias", "y = torch.relu_(torch.flatten(torch.transpose(x, 0, 1)))\n    return torch.exp(x)",
            "may or may not share");
        row("state", "return torch.add_(self.fc.bias, 1)", "a weight is changed in place");
        row("axis", "return torch.softmax(x, 4)", "× height × width has no axis 4");
        row("syntax", "return torch.relu(x) + 1", "'+' is not expected");
        row("recursion", "return (self).forward(x, )", "levels of nesting");
        row("brackets", "return " + repeated("(", 100'000), "levels of nesting");
        row("doubling list", "y = [x]" + repeated("\n    y = torch.add(y, y)", 60), "items in a TorchScript list");
        row("doubling result", repeated("x = (x, x)\n    ", 60) + "return x", "steps through TorchScript code");
    }
    void explainsWhatItCannotLower() {
        QFETCH(std::string, body);
        QFETCH(std::string, reason);
        const Model model = withForward(body);
        QVERIFY(!model.graph);
        QCOMPARE(pathsOf(model), pathsOf(read(archiveOf("cnn.pt"))));
        QCOMPARE(model.warnings.size(), 1U);
        QVERIFY(model.warnings[0].message.starts_with(std::string(notLoweredWarning) + " " + std::string(rootCode)));
        QVERIFY_CONTAINS(model.warnings[0].message, reason);
    }

    void readsAnExportedProgram() {
        const Snapshot model = open(fixture("goldens/programs/exported_llama.pt2"));
        QCOMPARE(model->origin.format.id, "pt2");
        QCOMPARE(model->warnings.size() + model->omissions.size(), 0U);
        QCOMPARE(pathsOf(*model).front(), "model.embed_tokens.weight");
        QCOMPARE(described(model->graph->inputs),
                 (Names{"input_ids: i64 batch × sequence", "attention_mask: i64 attention_mask_0 × sequence"}));
        QCOMPARE(described(model->graph->outputs), Names{"logits: f32 batch × sequence × 50"});
        QVERIFY(std::ranges::count(model->graph->nodes, "/model/layers.0/mlp/up_proj/MatMul", &GraphNode::name) == 1);
    }

    void readsTheArchivesOfOlderReleases() {
        for (const std::string release : {"2.3", "2.8"}) {
            const Snapshot model = open(fixture("pt2/" + release + ".pt2"));
            const Snapshot runs = open(fixture("pt2/" + release + ".npz"));
            QVERIFY(model->graph && model->omissions.empty());
            QVERIFY(std::ranges::count(model->graph->nodes, "/f/f.0/Conv", &GraphNode::name) == 1);
            Progress progress;
            const auto results =
                runtime::Session(*model).run({{release == "2.3" ? "input" : "x", tensorAt(*runs, "x")}}, progress);
            QCOMPARE(results.size(), 3U);
            for (const auto& [name, tensor] : results) {
                const auto isClose = [](double a, double b) {
                    return std::abs(a - b) < 1e-5 || (std::isnan(a) && std::isnan(b));
                };
                QVERIFY2(std::ranges::equal(valuesOf(tensor), valuesOf(tensorAt(*runs, name)), isClose), name.c_str());
            }
        }
    }

    void anExportedProgramThatCannotBeLoweredKeepsItsWeights() {
        const Names paths = pathsOf(*open(fixture("goldens/programs/exported_cond.pt2")));
        for (const auto& [from, to, reason] :
             {std::tuple("aten.cos.", "aten.zeta.", "Missing operators: aten.zeta.default."),
              {"aten.cos.", "aten.isnan.", "not the type that the file states"},
              {R"("major": 8)", R"("major": 9)", "its schema has version 9"},
              {R"("target")", R"("aim")", "has no 'target'"}}) {
            const Snapshot model = exportedWith("exported_cond.pt2", from, to);
            QVERIFY(!model->graph);
            QCOMPARE(pathsOf(*model), paths);
            QVERIFY(model->warnings.at(0).message.starts_with(notExportedWarning));
            QVERIFY_CONTAINS(model->warnings[0].message, reason);
            QVERIFY_CONTAINS(attempt([&] { const runtime::Session session(*model); }).error().message(), reason);
        }
    }

    void aCompiledPackageIsNotLoaded() {
        const auto compiled =
            attempt([] { return exportedWith("exported_cond.pt2", "/models/", "/data/aotinductor/"); });
        QVERIFY_CONTAINS(compiled.error().cause, "native code");
        const Snapshot both = exportedWith("exported_cond.pt2", "/data/sample_inputs/", "/data/aotinductor/");
        QVERIFY(both->graph);
        QVERIFY_CONTAINS(both->warnings.at(0).message, "native code");
    }

    void survivesADamagedProgram() {
        std::mt19937 random(1);
        int lowered = 0;
        for (int round = 0; round < 200; ++round) {
            const auto damage = [&](const std::string& entry, std::string& content) {
                const std::size_t at = content.find_first_of("0123456789", random() % (content.size() + 1));
                if (entry.ends_with(".json") && at != std::string::npos)
                    content[at] = static_cast<char>('0' + random() % 10);
            };
            const std::string name = round % 2 == 0 ? "exported_cond.pt2" : "exported_while_loop.pt2";
            const Result<Snapshot> model = attempt([&] { return openBytes(rewritten(name, damage), name); });
            QVERIFY(model || model.error().code != ErrorCode::Internal);
            lowered += model && (*model)->graph ? 1 : 0;
        }
        QVERIFY(lowered > 0 && lowered < 200);
    }

    void refusesOtherArchives() {
        QCOMPARE(attempt([] { read(mapFile(fixture("peers/state.pt"))); }).error().code, ErrorCode::NotAModel);
        QVERIFY(!attempt([] { read(archiveOf("cnn.pt").slice(0, 2000)); }));
    }

    void survivesDamagedCode() {
        std::mt19937 random(1);
        constexpr std::string_view signs = "0123456789-,()[]. \n\"=:x";
        int lowered = 0;
        for (int round = 0; round < 300; ++round) {
            const auto damage = [&](const std::string& entry, std::string& content) {
                if (entry.ends_with(".py") && random() % 3 == 0)
                    content[content.size() - 1 - random() % (content.size() / 3)] = signs[random() % signs.size()];
            };
            const Model model = read(rewritten(round % 2 == 0 ? "cnn.pt" : "encoder.pt", damage));
            QVERIFY(model.graph || model.warnings.at(0).message.starts_with(notLoweredWarning));
            lowered += model.graph ? 1 : 0;
        }
        QVERIFY(lowered > 0 && lowered < 300);
    }
};

QTEST_GUILESS_MAIN(TorchScriptTest)
#include "torchscript_test.moc"
