#include "core/api/edit_context.h"
#include "core/api/edit_preview.h"
#include "core/edit/kept_model.h"
#include "core/edit/recipe.h"
#include "core/model/graph.h"
#include "core/model/summary.h"
#include "core/model/tree.h"
#include "core/tensor/stored_tensors.h"
#include "core/tensor/views.h"
#include "tests/support/burn_fixtures.h"
#include "tests/support/random_edits.h"

#include <atomic>
#include <cmath>

using namespace ember;
using namespace ember::test;
using Values = std::vector<double>;
using namespace std::string_literals;

Q_DECLARE_METATYPE(Edit)
Q_DECLARE_METATYPE(Values)

namespace {

constexpr std::int64_t one = 1;

Model small() {
    return modelOf({{"fc.weight", counting({2, 3})},
                    {"fc.bias", tensorOf(DType::F32, {3}, {-2, 0.5, 2})},
                    {"seq.0.weight", counting({1, 3})},
                    {"seq.2.weight", counting({2, 2})},
                    {"steps", tensorOf(DType::I64, {}, {5})}});
}

Edited edited(const Model& model, const Edit& edit) {
    Progress progress;
    return applyEdit(model, edit, api::editContext(), progress);
}

Snapshot replayed(const Snapshot& model, const std::vector<Edit>& steps) {
    Progress progress;
    return applyEdits(*model, steps, api::editContext(), progress).model;
}

std::string refusalOf(const Model& model, const Edit& edit) {
    Progress progress;
    const Result<Edited> outcome = attempt([&] { return applyEdit(model, edit, api::editContext(), progress); });
    return outcome ? "it was done" : outcome.error().message();
}

/// Counts how often its elements are read.
struct CountedSource final : ElementSource {
    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        ++reads;
        return values.read(first, count, scratch);
    }
    void verifyUnchanged() const override {}

    Tensor values = counting({4});
    mutable std::atomic<int> reads = 0;
};

std::string notesOf(const Edited& outcome) {
    std::string text;
    for (const Diagnostic& note : outcome.notes)
        text += note.message;
    return text;
}

/// Paths, types, ids and bytes.
std::string fingerprintOf(const Model& model) {
    std::string text;
    Children entries = leavesOf(model.tree);
    entries.insert(entries.end(), model.metadata.begin(), model.metadata.end());
    for (const auto& [path, node] : entries) {
        text += path + formatValue(*node) + (node->id ? node->id->text() : "");
        if (Scratch scratch; node->tensor)
            text += asText(node->tensor->read(0, node->tensor->elementCount(), scratch));
    }
    return text;
}

}  // namespace

class EditTest : public QObject {
    Q_OBJECT

private slots:
    void changesValues_data() {
        QTest::addColumn<Edit>("edit");
        QTest::addColumn<QString>("expected");
        QTest::addColumn<Values>("values");
        const auto add = [](const char* name, Edit edit, const char* expected, const Values& values) {
            if (!edit.arguments.contains("match"))
                edit.arguments.try_emplace("path", "fc.weight");
            QTest::newRow(name) << edit << expected << values;
        };
        add("transpose", {"transpose"}, "fc.weight f32 3 × 2", {0, 3, 1, 4, 2, 5});
        add("reshape", {"reshape", {{"shape", Integers{-1, 1}}}}, "fc.weight f32 6 × 1", {0, 1, 2, 3, 4, 5});
        add("slice", {"slice", {{"axis", -one}, {"start", -2 * one}}}, "fc.weight f32 2 × 2", {1, 2, 4, 5});
        add("pad", {"pad", {{"axis", one}, {"before", one}, {"fill", 9.0}}}, "fc.weight f32 2 × 4",
            {9, 0, 1, 2, 9, 3, 4, 5});
        add("more rows", {"resize", {{"size", 3 * one}, {"fill", "mean"}}}, "fc.weight f32 3 × 3",
            {0, 1, 2, 3, 4, 5, 1.5, 2.5, 3.5});
        add("more columns", {"resize", {{"size", 4 * one}, {"axis", one}, {"fill", "mean"}}}, "fc.weight f32 2 × 4",
            {0, 1, 2, 1, 3, 4, 5, 4});
        add("fewer classes", {"resize", {{"path", "fc"}, {"axis", -one}, {"size", one}}}, "fc.bias f32 1", {-2});
        add("cast rounds to even", {"cast", {{"path", "fc.bias"}, {"to", "i8"}}}, "fc.bias i8 3", {-2, 0, 2});
        add("cast spares counters", {"cast", {{"match", "."}, {"to", "f16"}}}, "steps i64 scalar", {5});
        add("scale", {"scale", {{"by", -2.0}, {"add", one}}}, "fc.weight f32 2 × 3", {1, -1, -3, -5, -7, -9});
        add("clamp", {"clamp", {{"min", one}, {"max", 3.5}}}, "fc.weight f32 2 × 3", {1, 1, 2, 3, 3.5, 3.5});
        add("fill", {"fill", {{"path", "steps"}, {"value", "-7"}}}, "steps i64 scalar", {-7});
        add("prune a tie", {"prune", {{"path", "fc.bias"}, {"fraction", 0.67}}}, "fc.bias f32 3", {0, 0, 2});
        add("prune below", {"prune", {{"below", 3.0}}}, "fc.weight f32 2 × 3", {0, 0, 0, 3, 4, 5});
        add("cell", {"set_cell", {{"index", Integers{1, 0}}, {"value", "1e2"}}}, "fc.weight f32 2 × 3",
            {0, 1, 2, 100, 4, 5});
        add("split", {"split", {{"axis", one}, {"into", Texts{"a", "b"}}, {"sizes", Integers{1, 2}}}}, "b f32 2 × 2",
            {1, 2, 4, 5});
        add("split by pattern", {"split", {{"match", R"(^(seq\.2)\.weight)"}, {"into", Texts{"$1.q", "$1.k"}}}},
            "seq.2.k f32 1 × 2", {2, 3});
        add("concatenate", {"concatenate", {{"with", Texts{"seq.2.weight"}}, {"axis", one}, {"to", "w"}}},
            "w f32 2 × 5", {0, 1, 2, 0, 1, 3, 4, 5, 2, 3});
        add("renumber", {"renumber", {{"path", "seq"}}}, "seq.1.weight f32 2 × 2", {0, 1, 2, 3});
        add("extract", {"extract", {{"path", "seq"}}}, "0.weight f32 1 × 3", {0, 1, 2});
        add("swap", {"rename_matching", {{"match", R"(^(\w+)\.(?P<field>\w+)$)"}, {"to", "${field}.$1$$"}}},
            "bias.fc$ f32 3", {-2, 0.5, 2});
    }

    void changesValues() {
        QFETCH(Edit, edit);
        QFETCH(QString, expected);
        QFETCH(Values, values);
        const Snapshot after = edited(small(), edit).model;
        const std::string path = expected.section(' ', 0, 0).toStdString();
        QCOMPARE(valuesOf(tensorAt(*after, path)), values);
        QCOMPARE(formatValue(*nodeAt(after->tree, path)), expected.section(' ', 1).toStdString());
    }

    void refuses_data() {
        QTest::addColumn<Edit>("edit");
        QTest::addColumn<QString>("reason");
        const auto add = [](const char* reason, const Edit& edit) { QTest::newRow(reason) << edit << reason; };
        add("'fc.bias' is taken", {"rename", {{"path", "steps"}, {"to", "fc.bias"}}});
        add("taken by a module", {"rename", {{"path", "steps"}, {"to", "fc"}}});
        add("which is no module", {"rename", {{"path", "fc"}, {"to", "steps.fc"}}});
        add("has an empty name", {"rename", {{"path", "fc"}, {"to", "a..b"}}});
        add("nothing at 'f'", {"rename", {{"path", "f"}, {"to", "g"}}});
        add("would both become 'seq.weight'", {"rename_matching", {{"match", R"(\.\d)"}}});
        add("matches no path", {"rename_matching", {{"match", "^fc$"}, {"to", "x"}}});
        add("is no regular expression", {"delete", {{"match", "("}}});
        add("has no group '2'", {"rename_matching", {{"match", "(fc)"}, {"to", "$2"}}});
        add("has a backslash", {"rename_matching", {{"match", "(fc)"}, {"to", R"(\1x)"}}});
        add("'seq' is taken", {"duplicate", {{"path", "fc"}, {"to", "seq"}}});
        add("at 'fc.bias', the shape 3 is no matrix", {"transpose", {{"path", "fc"}}});
        add("holds 4 elements", {"reshape", {{"path", "fc.weight"}, {"shape", Integers{4, -1}}}});
        add("no part of an axis of 2", {"slice", {{"path", "fc.weight"}, {"end", 3 * one}}});
        add("do not split into 2", {"split", {{"path", "fc.bias"}, {"into", Texts{"a", "b"}}}});
        add("cannot be joined", {"concatenate", {{"path", "fc.weight"}, {"with", Texts{"seq.2.weight"}}, {"to", "w"}}});
        add("outside the shape", {"set_cell", {{"path", "fc.bias"}, {"index", Integers{-1}}, {"value", "1"}}});
        add("'1,5' is not a number", {"fill", {{"path", "fc"}, {"value", "1,5"}}});
        add("too far from zero for f32", {"fill", {{"path", "fc"}, {"value", "1e39"}}});
        add("not a whole number", {"fill", {{"path", "steps"}, {"value", 1.5}}});
        add("has no argument 'factor'", {"scale", {{"path", "fc"}, {"factor", 2.0}}});
        add("nothing says what to change", {"scale", {{"by", 2.0}}});
        add("has Burn's layout already", {"port", {{"to", "burn"}}});
        add("matches no module", {"port", {{"to", "pytorch"}, {"modules", TextPairs{{"head", "Linear"}}}}});
    }

    void refuses() {
        QFETCH(Edit, edit);
        QFETCH(QString, reason);
        Progress progress;
        const Result<Edited> outcome = attempt([&] { return applyEdit(small(), edit, api::editContext(), progress); });
        QVERIFY(!outcome);
        QVERIFY_CONTAINS(outcome.error().message(), reason.toStdString());
    }

    void aNarrowingEditRuinsNothing() {
        const Model model = modelOf({{"running_var", tensorOf(DType::F32, {2}, {1, 1e-9})},
                                     {"big", tensorOf(DType::F32, {1}, {7e4})},
                                     {"tiny", tensorOf(DType::F32, {1}, {1e-9})},
                                     {"usual", tensorOf(DType::F32, {2}, {1, 1e-9})}});
        const Edited half = edited(model, {"cast", {{"match", ""}, {"to", "f16"}}});
        for (const std::string& path : pathsOf(model))
            QCOMPARE(tensorAt(*half.model, path).dtype(), path == "usual" ? DType::F16 : DType::F32);
        QVERIFY_CONTAINS(notesOf(half), "'big' has values that overflow f16, so it keeps its dtype.");
        QVERIFY_CONTAINS(refusalOf(model, {"cast", {{"path", "running_var"}, {"to", "f16"}}}), "underflow f16");
        QVERIFY_CONTAINS(refusalOf(model, {"scale", {{"path", "big"}, {"by", 1e35}}}), "would overflow f32");
        QVERIFY_CONTAINS(refusalOf(model, {"scale", {{"path", "running_var"}, {"by", 1e-40}}}), "would underflow");
    }

    void aPatternTakesWeightsUnlessItIsAimedAtOthers() {
        const Model model = modelOf({{"attn.bias", counting({1, 1, 2, 2})},
                                     {"fc.bias", counting({2})},
                                     {"q.weight", counting({2}, DType::I8)},
                                     {"q.weight_scale", counting({2})},
                                     {"bn.running_mean", counting({2})},
                                     {"bn.num_batches_tracked", counting({2}, DType::I64)}});
        const auto changedBy = [&](const Edit& edit) {
            const Snapshot after = edited(model, edit).model;
            Texts paths = pathsOf(model);
            std::erase_if(paths, [&](auto& path) { return nodeAt(after->tree, path) == nodeAt(model.tree, path); });
            return paths;
        };
        QCOMPARE(changedBy({"fill", {{"match", "."}}}), Texts{"fc.bias"});
        QCOMPARE(changedBy({"fill", {{"match", "bias$"}}}), Texts{"fc.bias"});
        QCOMPARE(changedBy({"fill", {{"match", "^fc|weight_scale"}}}), (Texts{"fc.bias", "q.weight_scale"}));
        QCOMPARE(changedBy({"fill", {{"match", "running_(mean|var)"}}}), Texts{"bn.running_mean"});
        QCOMPARE(changedBy({"cast", {{"match", "."}, {"to", "f16"}}}), (Texts{"fc.bias", "bn.running_mean"}));
        QCOMPARE(changedBy({"cast", {{"match", "."}, {"to", "i32"}}}), (Texts{"q.weight", "bn.num_batches_tracked"}));
        QVERIFY_CONTAINS(refusalOf(model, {"cast", {{"path", "q"}, {"to", "f16"}}}), "'q.weight_scale' is a scale");
    }

    void tiedWeightsStayTied() {
        const Tensor table = counting({4, 2});
        const Snapshot after =
            replayed(std::make_shared<Model>(modelOf({{"wte.weight", table}, {"head.weight", table}})),
                     std::vector(7, Edit{"scale", {{"match", "weight"}, {"by", 2.0}}}));
        QCOMPARE(summarise(ParamMap(*after)).parameters, 8U);
        QCOMPARE(valuesOf(tensorAt(*after, "head.weight")).at(1), 128.0);
    }

    void aLongRunOfEditsDoesNotStartOverAtEachStep() {
        const auto source = std::make_shared<CountedSource>();
        const auto model = std::make_shared<Model>(modelOf({{"w", Tensor(DType::F32, {4}, source)}}));
        const Snapshot after = replayed(model, std::vector(51, Edit{"scale", {{"path", "w"}, {"by", -1.0}}}));
        QCOMPARE(valuesOf(tensorAt(*after, "w")), (Values{0, -1, -2, -3}));
        QVERIFY(source->reads < 10);
    }

    void aHistoryKeepsOnlyDifferencesAndRebuildsEveryState() {
        const TempFolder folder;
        const auto describeAll = [&](const Model& model) {
            const bool isSaved = model.graph && attempt([&] { save(model, folder / "model.onnx"); });
            return fingerprintOf(model) + (isSaved ? readFile(folder / "model.onnx") : "");
        };
        for (const char* file : {"burn/0.21/zoo-full.mpk", "onnx/places.onnx"}) {
            std::mt19937 random(1);
            Snapshot model = open(fixture(file));
            std::vector<KeptModel> history{KeptModel(model)};
            Texts expected{describeAll(*model)};
            std::vector<std::weak_ptr<const Node>> trees;
            for (Progress progress; history.size() < 70;) {
                const std::string path = pathsOf(*model).at(random() % pathsOf(*model).size());
                const Edit rename{"rename", {{"path", path}, {"to", "moved.w" + std::to_string(history.size())}}};
                const Edit edit = random() % 2 == 0 ? rename : randomEdit(*model, random);
                const Result<Edited> outcome =
                    attempt([&] { return applyEdit(*model, edit, api::editContext(), progress); });
                if (!outcome || pathsOf(*outcome->model).size() < 6 || (model->graph && !outcome->model->graph))
                    continue;
                const KeptModel kept(history.back(), outcome->model);
                history.push_back(kept);
                model = outcome->model;
                QVERIFY(history.back().model() == model);
                expected.push_back(describeAll(*model));
                trees.push_back(model->tree);
            }
            QVERIFY(std::ranges::count_if(trees, [](const auto& tree) { return tree.expired(); }) > 55);
            for (std::size_t step = 0; step < history.size(); ++step)
                QVERIFY(describeAll(*history[step].model()) == expected[step]);
        }
    }

    void anotherFileIsTakenInThisLayoutAndWithItsUnsavedEdits() {
        const TempFolder folder;
        const std::string other = folder / "other.pt";
        save(modelOf({{"fc.weight", counting({2, 2})}, {"fc.bias", counting({2})}}, Layout::PyTorch), other);
        const Model burn = modelOf({{"fc.weight", counting({2, 2})}, {"fc.bias", counting({2})}}, Layout::Burn);
        const auto weightAfter = [&](const Edit& edit) {
            return valuesOf(tensorAt(*edited(burn, edit).model, "fc.weight"));
        };
        QCOMPARE(weightAfter({"average", {{"files", Texts{other}}}}), (Values{0, 1.5, 1.5, 3}));
        Edit copy{"copy_in", {{"file", other}, {"from", "fc.weight"}, {"replace", true}}};
        QCOMPARE(weightAfter(copy), (Values{0, 2, 1, 3}));
        copy.arguments["unsaved"] = Texts{unsavedStateOf(other, {{"scale", {{"path", "fc"}, {"by", 10.0}}}})};
        QCOMPARE(weightAfter(copy), (Values{0, 20, 10, 30}));
        save(modelOf({{"fc.weight", counting({40, 40})}}, Layout::PyTorch), other);
        QVERIFY_CONTAINS(refusalOf(burn, copy), "has changed since");
    }

    void untouchedElementsKeepTheirBits() {
        const Model counts = modelOf({{"n", tensorOf(DType::I64, {2}, {-4, 0})}});
        const Snapshot large =
            edited(counts, {"set_cell", {{"path", "n"}, {"index", Integers{1}}, {"value", "9007199254740993"}}}).model;
        const Tensor clamped = tensorAt(*edited(*large, {"clamp", {{"path", "n"}, {"min", 0.0}}}).model, "n");
        QCOMPARE(clamped.elementText(0) + " " + clamped.elementText(1), "0 9007199254740993"s);
        const Model broken = modelOf({{"w", tensorOf(DType::F16, {4}, {NAN, HUGE_VAL, -HUGE_VAL, 0.25})}});
        QCOMPARE(valuesOf(tensorAt(*edited(broken, {"replace_non_finite", {{"inf", 9.0}}}).model, "w")),
                 (Values{0, 9, -9, 0.25}));
    }

    void pruningAgreesWithSorting() {
        std::mt19937 random(3);
        Values values(150'000);
        std::ranges::generate(values, [&] { return std::normal_distribution()(random); });
        const Model model = modelOf({{"w", tensorOf(DType::F64, {values.size()}, values)}});
        Values sorted = values;
        std::ranges::sort(sorted, {}, [](double value) { return std::abs(value); });
        std::ranges::replace_if(values, [&](double value) { return std::abs(value) < std::abs(sorted[60'000]); }, 0);
        QVERIFY(valuesOf(tensorAt(*edited(model, {"prune", {{"path", "w"}, {"fraction", 0.4}}}).model, "w")) == values);
    }

    void checkpointsBlend() {
        const TempFolder folder;
        const std::string other = folder / "other.safetensors";
        save(*edited(small(), {"scale", {{"match", ""}, {"by", 4.0}}}).model, other);
        QCOMPARE(valuesOf(tensorAt(*edited(small(), {"average", {{"files", Texts{other, other}}}}).model, "fc.bias")),
                 (Values{-6, 1.5, 6}));
        QCOMPARE(
            valuesOf(tensorAt(*edited(small(), {"interpolate", {{"file", other}, {"amount", 0.25}}}).model, "fc.bias")),
            (Values{-3.5, 0.875, 3.5}));
        Progress progress;
        const Snapshot turned = edited(small(), {"transpose", {{"path", "fc.weight"}}}).model;
        QVERIFY_CONTAINS(attempt([&] {
                             return applyEdit(*turned, {"average", {{"files", Texts{other}}}}, api::editContext(),
                                              progress);
                         })
                             .error()
                             .cause,
                         "has 2 × 3");
    }

    void anotherFileIsOpenedWithItsTabsTemplate() {
        const TempFolder folder;
        const std::string other = folder.write("mlp.bin", readFile(fixture("burn/0.21/mlp-full.bin")));
        const auto named = fixture("burn/0.21/mlp-full.mpk");
        Edit copy{"copy_in", {{"file", other}, {"to", "copy"}}};
        QVERIFY(!edited(small(), copy).model->guesses.empty());
        copy.arguments["unsaved"] = Texts{unsavedStateOf(other, {}, named)};
        const Snapshot after = edited(small(), copy).model;
        QVERIFY(after->guesses.empty());
        QCOMPARE(pathsOf(*after).back(), "copy." + pathsOf(*open(named)).back());
    }

    void aKeyWithDotsStaysWhole() {
        const NodePtr yes = scalarNode(true);
        const NodePtr vocabulary = groupNode(NodeKind::Struct, {{"a.b", yes}, {"a", yes}, {"...", yes}});
        const Model model{.tree = groupNode(NodeKind::Struct, {{"v.1", vocabulary}})};
        const auto keysAfter = [&](const char* from, const char* to) {
            const Snapshot after = edited(model, {"rename", {{"path", from}, {"to", to}}}).model;
            Texts keys{after->tree->children.at(0).name};
            for (const Child& child : after->tree->children.at(0).node->children)
                keys.push_back(child.name);
            return keys;
        };
        QCOMPARE(keysAfter("v.1", "x"), (Texts{"x", "a.b", "a", "..."}));
        QCOMPARE(keysAfter("v.1.a.b", "v.1.c"), (Texts{"v.1", "c", "a", "..."}));
    }

    void aRecordKeepsItsFieldsAndIds() {
        const Snapshot zoo = open(fixture("burn/0.21/zoo-full.mpk"));
        const Snapshot after = replayed(zoo, {{"duplicate", {{"path", "blocks.1"}, {"to", "blocks.2"}}},
                                              {"rename", {{"path", "linear"}, {"to", "adapter"}}},
                                              {"delete", {{"path", "adapter.bias"}}}});
        QCOMPARE(nodeAt(after->tree, "blocks.2.activation")->kind, NodeKind::None);
        QCOMPARE(nodeAt(after->tree, "adapter.bias")->kind, NodeKind::None);
        QVERIFY(nodeAt(after->tree, "adapter.weight")->id == nodeAt(zoo->tree, "linear.weight")->id);
        QVERIFY(nodeAt(after->tree, "blocks.2.dense.weight")->id != nodeAt(after->tree, "blocks.1.dense.weight")->id);
        const TempFolder folder;
        save(*after, folder / "zoo.mpk");
        QCOMPARE(fingerprintOf(*open(folder / "zoo.mpk")), fingerprintOf(*after));
    }

    void aListWithAGapIsNotSaved() {
        const Snapshot holed =
            edited(*open(fixture("burn/0.21/zoo-full.mpk")), {"delete", {{"path", "blocks.0"}}}).model;
        const TempFolder folder;
        QVERIFY_CONTAINS(attempt([&] { save(*holed, folder / "zoo.mpk"); }).error().message(),
                         "The indices of 'blocks' have gaps");
    }

    void bincodeTakesNewValuesButNoNewStructure() {
        const TempFolder alone;
        const Snapshot nameless = open(alone.write("mlp.bin", readFile(fixture("burn/0.21/mlp-full.bin"))));
        const std::string path = pathsOf(*nameless).front();
        const Snapshot scaled = edited(*nameless, {"scale", {{"path", path}, {"by", 2.0}}}).model;
        const TempFolder folder;
        save(*scaled, folder / "mlp.bin");
        QCOMPARE(differenceBetween(*open(folder / "mlp.bin"), *scaled), ""s);
        const Snapshot cut = edited(*nameless, {"delete", {{"path", path}}}).model;
        QCOMPARE(attempt([&] { save(*cut, folder / "mlp.bin"); }).error().code, ErrorCode::NeedsTemplate);
    }

    void aGraphFollowsItsWeights() {
        const Snapshot model = open(fixture("peers/model.onnx"));
        const std::string weight = pathsOf(*model).front();
        const TempFolder folder;
        save(*replayed(model, {{"rename", {{"path", weight}, {"to", "w"}}}, {"scale", {{"path", "w"}, {"by", 2.0}}}}),
             folder / "model.onnx");
        QVERIFY(valuesRead(*open(folder / "model.onnx")->graph).contains("w"));
        QVERIFY_CONTAINS(notesOf(edited(*model, {"delete", {{"path", weight}}})), "no longer be saved as ONNX");
    }

    void aPreviewMarksCollisions() {
        Progress progress;
        const api::Preview preview =
            api::previewEdit(small(), {"rename_matching", {{"match", R"(^fc|\.\d)"}, {"to", "x"}}}, progress);
        QVERIFY(!preview.outcome);
        Texts rows;
        for (const api::ChangeRow& row : preview.rows)
            rows.push_back(row.after + (row.clashes ? "!" : ""));
        QCOMPARE(rows, (Texts{"seqx.weight!", "seqx.weight!", "x.weight", "x.bias"}));
    }

    void recipesOfVersion1Replay() {
        const Snapshot made =
            replayed(open(fixture("burn/0.21/mlp-full.mpk")), readRecipe(fixture("recipes/version-1.json")).steps);
        QCOMPARE(pathsOf(*made), (Texts{"layer0.weight", "layer0.bias", "layer1.weight", "layer1.bias"}));
        QCOMPARE(formatValue(*nodeAt(made->tree, "layer1.weight")), "f16 2 × 4"s);
        QCOMPARE(valuesOf(tensorAt(*made, "layer1.weight")), (Values{2, 2, 2, 2, 2, 4, 0, -1}));
        QCOMPARE(valuesOf(tensorAt(*made, "layer0.bias")), (Values{2, 2, 2}));
        QCOMPARE(unsignedOf(made->tree->find("epoch")), 3);
        QCOMPARE(made->metadata.back().name, "note"s);

        const Snapshot layers = open(fixture("peers/layers.pt"));
        const Snapshot back = replayed(layers, readRecipe(fixture("recipes/version-1-files.json")).steps);
        QCOMPARE(differenceBetween(*back, *layers), ""s);
    }

    void recipesOfVersion2Replay() {
        const Snapshot made =
            replayed(open(fixture("burn/0.21/mlp-full.mpk")), readRecipe(fixture("recipes/version-2.json")).steps);
        QCOMPARE(tensorAt(*made, "ported.weight").shape(), (Shape{3, 2}));
        QCOMPARE(valuesOf(tensorAt(*made, "ported.weight")), valuesOf(tensorAt(*made, "raw.weight")));
    }

    void badRecipesNameThePlace_data() {
        QTest::addColumn<QString>("text");
        QTest::addColumn<QString>("message");
        const auto add = [](const char* steps, const char* message) {
            QTest::newRow(message) << QString(R"({"emberscope_recipe": 1, "steps": [%1]})").arg(steps) << message;
        };
        add("\n{\"op\": \"delete\",}", "line 2, column 17: the JSON is invalid");
        add(R"({"op": "renew_ids"}, {"op": "caste"})", "step 2: there is no edit 'caste'");
        add(R"({"op": "cast", "match": "a", "to": "f16", "to": "f32"})", "the key 'to' comes twice");
        add(R"({"op": "reshape", "path": "a", "shape": [1, "2"]})", "step 1: 'shape' is no number");
        add(R"({"op": "scale", "path": "a", "by": "2"})", "'by' must be a finite number");
        QTest::newRow("newer") << R"({"emberscope_recipe": 3})" << "Use a newer Emberscope";
        QTest::newRow("foreign") << "[1]" << "this is no recipe";
    }

    void badRecipesNameThePlace() {
        QFETCH(QString, text);
        QFETCH(QString, message);
        const TempFolder folder;
        const Result<Recipe> recipe =
            attempt([&] { return readRecipe(folder.write("recipe.json", "\xEF\xBB\xBF" + text.toStdString())); });
        QVERIFY(!recipe);
        QVERIFY_CONTAINS(recipe.error().message(), message.toStdString());
    }

    void replayingARecipeEqualsDoingItsEdits() {
        const TempFolder folder;
        std::size_t done = 0;
        for (unsigned seed = 0; seed < 40; ++seed) {
            std::mt19937 random(seed);
            const auto file = fixture(Texts{"burn/0.21/zoo-full.mpk", "burn/0.21/tree-half.bpk", "peers/layers.pt",
                                            "peers/model.onnx"}[seed % 4]);
            Snapshot model = open(file);
            Recipe recipe;
            for (Progress progress; recipe.steps.size() < 12;) {
                const Edit edit = randomEdit(*model, random);
                const Result<Edited> outcome =
                    attempt([&] { return applyEdit(*model, edit, api::editContext(), progress); });
                QVERIFY2(outcome || outcome.error().code != ErrorCode::Internal, describe(edit).c_str());
                if (outcome) {
                    model = outcome->model;
                    recipe.steps.push_back(edit);
                }
            }
            writeRecipe(recipe, folder / "recipe.json", Replace::Yes);
            const Recipe read = readRecipe(folder / "recipe.json");
            QVERIFY(read == recipe);
            QVERIFY(fingerprintOf(*replayed(open(file), read.steps)) == fingerprintOf(*model));
            done += fingerprintOf(*model) != fingerprintOf(*open(file));
        }
        QCOMPARE(done, 40);
    }

    void aSequentialWithRmsNormPorts() {
        const Model torch = modelOf({{"norm.weight", counting({3})},
                                     {"net.0.weight", counting({2, 3})},
                                     {"net.0.bias", counting({2})},
                                     {"net.2.weight", counting({2, 2})},
                                     {"net.4.weight", counting({1, 2})}},
                                    Layout::PyTorch);
        const Edited ported = edited(torch, {"port", {{"to", "burn"}, {"variants", TextPairs{{"net.4", "Dense"}}}}});
        QCOMPARE(pathsOf(*ported.model),
                 (Texts{"norm.gamma", "net.0.weight", "net.0.bias", "net.1.weight", "net.2.Dense.weight"}));
        QCOMPARE(valuesOf(tensorAt(*ported.model, "net.1.weight")), (Values{0, 2, 1, 3}));
        QVERIFY_CONTAINS(notesOf(ported), "Taken for a Linear, and transposed: net.2, net.4");
    }

    void joiningLayersOfMixedTypesLosesNoDigits() {
        const Tensor half = tensorOf(DType::F16, {1, 1}, {1});
        const Model burn = modelOf({{"a.query.weight", half},
                                    {"a.key.weight", tensorOf(DType::F32, {1, 1}, {4097})},
                                    {"a.value.weight", half},
                                    {"a.output.weight", half}},
                                   Layout::Burn);
        const Edited ported = edited(burn, {"port", {{"to", "pytorch"}}});
        QCOMPARE(valuesOf(tensorAt(*ported.model, "a.in_proj_weight")), (Values{1, 4097, 1}));
    }

    void aPortLeavesUndecodedBytesInTheirShape() {
        const Tensor complex = undecodedTensor("c64", "", {2, 3}, Bytes::owning(std::vector<std::byte>(48)));
        const Model torch = modelOf({{"fc.weight", complex}, {"fc.bias", counting({2})}}, Layout::PyTorch);
        const Edited ported = edited(torch, {"port", {{"to", "burn"}}});
        QCOMPARE(tensorAt(*ported.model, "fc.weight").shape(), (Shape{2, 3}));
        QVERIFY_CONTAINS(ported.model->guesses.at(0).message, "cannot be transposed: fc");
    }
};

QTEST_GUILESS_MAIN(EditTest)
#include "edit_test.moc"
