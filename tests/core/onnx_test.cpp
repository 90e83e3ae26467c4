// The files in tests/fixtures/peers were written by the onnx package; see tests/interop/make_fixtures.py. Those in
// tests/fixtures/onnx come from onnx_models.py beside it.

#include "core/api/edit_context.h"
#include "core/edit/recipe.h"
#include "core/graph/scopes.h"
#include "core/graph/weights/bind_weights.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/model/graph.h"
#include "core/model/role.h"
#include "core/model/summary.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

using namespace ember;
using namespace ember::test;
using namespace std::string_literals;
namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using Values = std::vector<double>;

namespace {

const fs::path modelFile = fixture("peers/model.onnx");

/// The model with some tensors dropped, and others added or replaced. One of its own tensors moves with its id.
Model edited(const Model& model, const Names& dropped, const std::map<std::string, Tensor>& set) {
    Children leaves = tensorsOf(model.tree);
    std::erase_if(leaves, [&](const Child& leaf) {
        return std::ranges::count(dropped, leaf.name) > 0 || set.contains(leaf.name);
    });
    for (const auto& [name, tensor] : set) {
        leaves.push_back({name, paramNode(tensor)});
        for (const Child& own : tensorsOf(model.tree)) {
            if (own.node->tensor->source() == tensor.source())
                leaves.back().node = own.node;
        }
    }
    Model result = model;
    result.tree = treeFromDottedNames(std::move(leaves));
    return result;
}

const GraphNode& nodeOf(const Graph& graph, const std::string& op) {
    return graph.nodes.at(std::ranges::find(graph.nodes, op, &GraphNode::op) - graph.nodes.begin());
}

Names branchInputs(const Model& model) {
    return nodeOf(*model.graph, "If").subgraphs().at(0)->nodes.at(0).inputs;
}

}  // namespace

class OnnxTest : public QObject {
    Q_OBJECT

    TempFolder m_folder;
    const fs::path m_out = m_folder / "out.onnx";

private slots:
    void readsTheGraph() {
        const Snapshot model = open(modelFile);
        const Graph& graph = *model->graph;
        QCOMPARE(graph.opsetOf("ai.onnx"), 18);
        QCOMPARE(formatType(graph.inputs.at(0).type), "f32 batch × 3"s);
        QCOMPARE(nodeOf(graph, "MatMul").inputs, (Names{"x", "fc.weight"}));
        QCOMPARE(formatAttribute(*nodeOf(graph, "Act").find("alpha")), "0.001"s);
        QCOMPARE(branchInputs(*model), (Names{"active", "fc.bias"}));
        QCOMPARE(formatAttribute(graph.functions.at(0).body->nodes.at(0).attributes.at(0)), "@alpha"s);
        QCOMPARE(formatValue(*ember::findChild(model->metadata, "metadata_props.domain")), "a property"s);
        QCOMPARE(model->origin.writer, "fixtures"s);
    }

    void readsEveryEncodingOfTensors() {
        for (const char* name : {"peers/model.onnx", "peers/external.onnx"}) {
            const Snapshot model = open(fixture(name));
            QCOMPARE(valuesOf(tensorAt(*model, "fc.weight")), (Values{0, 1, 2, 3, 4, 5}));
            QCOMPARE(valuesOf(tensorAt(*model, "fc.bias")), (Values{0.5, 1.5}));
            QCOMPARE(valuesOf(tensorAt(*model, "nibbles")), (Values{-8, 7, -1}));
            QCOMPARE(valuesOf(tensorAt(*model, "sparse")), (Values{0, 5, 0, 0, 0, 6}));
            QCOMPARE(tensorAt(*model, "flag").elementText(0), "false"s);
            QCOMPARE(tensorAt(*model, "minus_one").elementText(0), "-1"s);
            QCOMPARE(tensorAt(*model, "small").elementText(0), "0.001"s);
        }
        QCOMPARE(valuesOf(tensorAt(*open(fixture("peers/tensor.pb")), "input")), valuesOf(counting({6})));
    }

    void findsWeightsWhereverTheyLie() {
        const Snapshot model = open(fixture("onnx/places.onnx"));
        save(*model, m_out, {.precision = Precision::Half});
        const Snapshot half = open(m_out);
        double first = 1;
        for (const char* place : {"initializer", "constant", "floats", "sparse", "sparse_constant", "branch",
                                  "branch_constant", "function"}) {
            QCOMPARE(valuesOf(tensorAt(*model, place)).front(), first++);
            QCOMPARE(tensorAt(*half, place).dtype(), DType::F16);
            QCOMPARE(valuesOf(tensorAt(*half, place)), valuesOf(tensorAt(*model, place)));
        }
        QCOMPARE(summarise(ParamMap(*model)).parameters, 7 * 16 + 4U);
        save(*model, m_out);
        QCOMPARE(readFile(m_out), readFile(fixture("onnx/places.onnx")));
    }

    void aChangedWeightIsStoredAsItWas() {
        const auto saveAfter = [&](const fs::path& file, const std::vector<Edit>& edits) {
            Progress progress;
            save(*applyEdits(*open(file), edits, api::editContext(), progress).model, m_out);
        };
        const auto thereAndBack = [](const std::string& path) -> std::vector<Edit> {
            return {{"scale", {{"path", path}, {"by", 2.0}}},
                    {"rename", {{"path", path}, {"to", "moved"}}},
                    {"scale", {{"path", "moved"}, {"by", 0.5}}},
                    {"rename", {{"path", "moved"}, {"to", path}}}};
        };
        for (const std::string& path : pathsOf(*open(fixture("onnx/places.onnx")))) {
            saveAfter(fixture("onnx/places.onnx"), thereAndBack(path));
            QVERIFY2(readFile(m_out) == readFile(fixture("onnx/places.onnx")), path.c_str());
        }
        saveAfter(fixture("peers/external.onnx"),
                  std::vector{thereAndBack("fc.weight")[0], thereAndBack("fc.weight")[1]});
        QCOMPARE(fs::file_size(m_folder / "out.onnx.data"), 24U);
        saveAfter(modelFile, {{"fill", {{"path", "sparse"}, {"value", "2"}}}});
        QCOMPARE(valuesOf(tensorAt(*open(m_out), "sparse")), Values(6, 2));
    }

    void theGraphTellsEachRole() {
        save(*open(fixture("onnx/roles.onnx")), m_out, {.precision = Precision::Half});
        Names found;
        for (const auto& [path, node] : tensorsOf(open(m_out)->tree))
            found.push_back(path + " " + std::string(nameOf(roleOf(path, *node))) + " " +
                            std::string(node->tensor->typeName()));
        QCOMPARE(found, (Names{"b setting f32", "c weight f16", "d weight f16", "e statistic f16", "f statistic f32",
                               "g setting f32", "h scale f32", "i weight f16", "j buffer f32"}));
    }

    void readsScopesAndTypesThatAreNewerThanWeAre() {
        const auto field = [](char tag, const std::string& payload) {
            return std::string{tag, static_cast<char>(payload.size())} + payload;
        };
        const auto scopes = [&](const std::string& list) {
            return field(0x4a, field(0x0a, "pkg.torch.onnx.name_scopes") + field(0x12, list));
        };
        const std::string input = field(0x0a, "x") + field(0x12, field(0x0a, "\x08\x63"));
        const std::string bytes =
            "\x08\x02" +
            field(0x3a, field(0x0a, scopes("['','a','a.0','x']")) + field(0x0a, scopes("['','a','a.0','y']")) +
                            field(0x0a, field(0x1a, "/b/z") + field(0x4a, "\x0a")) + field(0x5a, input));
        const Snapshot model = open(m_folder.write("in.onnx", bytes));
        const std::vector<GraphNode>& nodes = model->graph->nodes;
        QCOMPARE(scopesOf(nodes.at(0)), (Names{"a", "a.0"}));
        QVERIFY(nodes.at(0).scopes == nodes.at(1).scopes);
        QCOMPARE(scopesOf(nodes.at(2)), Names{"b"});
        QCOMPARE(formatType(model->graph->inputs.at(0).type), "onnx_99"s);
        save(*model, m_out);
        QCOMPARE(readFile(m_out), bytes);
    }

    void weightsBindByIdAndThenByName() {
        const Snapshot model = open(fixture("onnx/places.onnx"));
        Model other = *open(fixture("onnx/places.onnx"));
        other.graph = model->graph;
        Diagnostics notes;
        for (const GraphTensor& weight : weightsOf(bindWeights(other, notes)))
            QVERIFY2(weight.id == nodeAt(other.tree, weight.name)->tensorId, weight.name.c_str());
        QVERIFY(notes.empty());

        Model moved = *open(modelFile);
        moved = edited(moved, {"fc.bias"}, {{"shift", tensorAt(moved, "fc.bias")}});
        moved.tree = mapTensors(moved.tree, [](const std::string& path, const Tensor& tensor) {
            return path == "shift" ? counting({2}) : tensor;
        });
        save(moved, m_out);
        QCOMPARE(branchInputs(*open(m_out)), (Names{"active", "shift"}));
    }

    void savesWhatItDoesNotUnderstand() {
        const std::string bytes = readFile(modelFile) + "\xa2\x06\x03new";
        QCOMPARE(save(*open(m_folder.write("in.onnx", bytes)), m_out), ""s);
        QCOMPARE(readFile(m_out), bytes);
    }

    void refusesAVersionBeyondItsRange() {
        Model model = *open(modelFile);
        model.metadata = {{"model_version", scalarNode("99999999999999999999"s)}};
        const auto saved = attempt([&] { save(model, m_out); });
        QVERIFY(!saved);
        QVERIFY_CONTAINS(saved.error().message(), "needs an integer for model_version");
    }

    void externalDataMovesWithTheModel() {
        save(*open(fixture("peers/external.onnx")), m_out);
        QCOMPARE(fs::file_size(m_folder / "out.onnx.data"), 24U);
        save(*open(m_out), m_out);
        QCOMPARE(valuesOf(tensorAt(*open(m_out), "fc.weight")), valuesOf(counting({6})));
    }

    void opensWithoutItsDataFile() {
        const Snapshot model = open(m_folder.write("alone.onnx", readFile(fixture("peers/external.onnx"))));
        QCOMPARE(model->graph->nodes.size(), 3U);
        QVERIFY_CONTAINS(model->omissions.at(0).message, "'external.data'");
        QCOMPARE(formatValue(*nodeAt(model->tree, "fc.weight")), "f32 3 × 2"s);
        QVERIFY(!tensorAt(*model, "fc.weight").hasValues());
        QVERIFY(!attempt([&] { save(*model, m_out); }));
        QVERIFY_CONTAINS(save(*model, m_out, {.acceptsLoss = true}), "missing: external.data");
    }

    void refusesBadDataFiles() {
        const std::string whole = readFile(fixture("peers/external.onnx"));
        m_folder.write("short/external.data", "too short");
        const std::pair<const char*, const char*> cases[] = {{"../ernal.data", "not a file inside its folder"},
                                                             {"/xternal.data", "not a file inside its folder"},
                                                             {"external.data", "external.data, byte 0, tensor"}};
        for (const auto& [location, message] : cases) {
            std::string bytes = whole;
            bytes.replace(bytes.find("external.data"), 13, location);
            QVERIFY_CONTAINS(errorOfReading(bytes, m_folder / "short/model.onnx").message(), message);
        }
    }

    void callsACutFileCut() {
        const std::string whole = readFile(modelFile);
        for (std::size_t length = 2; length < whole.find("sparse"); ++length)
            QCOMPARE(errorOfReading(whole.substr(0, length), "model.onnx").code, ErrorCode::Truncated);
    }

    void followsRenamesEvenThroughCasts() {
        const Snapshot model = open(modelFile);
        const Model swapped = edited(
            *model, {}, {{"fc.weight", tensorAt(*model, "fc.bias")}, {"fc.bias", tensorAt(*model, "fc.weight")}});
        save(swapped, m_out);
        QCOMPARE(nodeOf(*open(m_out)->graph, "MatMul").inputs, (Names{"x", "fc.bias"}));
        QCOMPARE(branchInputs(*open(m_out)), (Names{"active", "fc.weight"}));

        const Model renamed = edited(*model, {"fc.bias"}, {{"shift", tensorAt(*model, "fc.bias")}});
        QVERIFY_CONTAINS(save(renamed, m_out, {.precision = Precision::Half}), "2 Cast nodes");
        const Snapshot half = open(m_out);
        QCOMPARE(tensorAt(*half, "shift").dtype(), DType::F16);
        QCOMPARE(branchInputs(*half), (Names{"active", "shift_f32"}));
        QCOMPARE(half->graph->nodes.at(1).inputs, Names{"shift"});
        QCOMPARE(formatAttribute(*half->graph->nodes.at(1).find("to")), "1"s);
    }

    void takesNewValuesAndDropsUnusedTensors() {
        const Model model = edited(*open(modelFile), {"small"},
                                   {{"fc.bias", tensorOf(DType::F32, {2}, {8, 9})}, {"extra", counting({1})}});
        QVERIFY_CONTAINS(save(model, m_out), "No node of the graph reads extra");
        const Snapshot back = open(m_out);
        QCOMPARE(valuesOf(tensorAt(*back, "fc.bias")), (Values{8, 9}));
        QVERIFY(!nodeAt(back->tree, "small"));
    }

    void refusesWeightsThatTheGraphCannotUse() {
        const Snapshot model = open(modelFile);
        const std::pair<Model, const char*> cases[] = {
            {edited(*model, {"fc.bias"}, {}), "reads 'fc.bias', which the model no longer has"},
            {edited(*model, {}, {{"fc.weight", counting({2, 3})}}), "in shape 3 × 2, not 2 × 3"},
            {edited(*model, {"small"}, {{"product", tensorAt(*model, "small")}}), "already has a value called"},
            {edited(*model, {}, {{"fc.bias", counting({2}, DType::F8E4M3)}}), "opset 18 cannot cast f8e4m3"},
            {modelOf({{"w", counting({1})}}), "needs a graph"},
        };
        for (const auto& [changed, message] : cases) {
            Progress progress;
            const auto plan = attempt([&, &broken = changed] { return ExportPlan::make(broken, m_out, {}, progress); });
            QVERIFY_CONTAINS(plan ? "it was planned" : plan.error().message(), message);
        }
    }
};

QTEST_APPLESS_MAIN(OnnxTest)
#include "onnx_test.moc"
