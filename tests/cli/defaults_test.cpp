// What `convert`, `edit` and `diff` do when they are given no flag.

#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <algorithm>
#include <cmath>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

using Tensors = std::vector<std::pair<std::string, Tensor>>;
using Values = std::vector<double>;

const Values inOrder{0, 1, 2, 3};
const Values turned{0, 2, 1, 3};

Tensors squareLinears() {
    Tensors tensors;
    for (const std::string name : {"fc1", "fc2", "fc3"}) {
        tensors.emplace_back(name + ".weight", counting({2, 2}));
        tensors.emplace_back(name + ".bias", counting({2}));
    }
    return tensors;
}

Tensor floats(const Values& values) {
    return tensorOf(DType::F32, {values.size()}, values);
}

}  // namespace

class DefaultsTest : public QObject {
    Q_OBJECT

    std::string path(const std::string& name) const { return *m_folder / name; }
    Tensor tensorIn(const std::string& file, const std::string& name) const {
        return tensorAt(*open(path(file)), name);
    }

    std::string write(const std::string& name, const Tensors& tensors, Layout layout = Layout::PyTorch) const {
        save(modelOf(tensors, layout), path(name));
        return path(name);
    }

    /// A safetensors file that says nothing of its layout but what `metadata` does.
    std::string writeSilent(const std::string& name, const Tensors& tensors, const Children& metadata = {}) const {
        Model model = modelOf(tensors);
        model.layoutGuessed = model.transposedByHand = true;
        model.metadata = metadata;
        save(model, path(name));
        return path(name);
    }

    std::string packed(const std::string& model) const {
        const std::string manifest =
            m_folder->write("carton.toml", "spec_version = 1\n[runner]\nrunner_name = "
                                           "'python'\nrequired_framework_version = '*'\nrunner_compat_version = 1\n");
        run({"pack", model, path("p.carton"), "--manifest", manifest});
        return path("p.carton");
    }

    /// The output of a command that must succeed.
    static std::string run(const std::vector<std::string>& arguments) {
        const CliRun result = runCli(arguments);
        if (result.status != 0)
            throw std::runtime_error(result.errors + result.output);
        return result.output;
    }

    /// The error of a command that must fail and leave its target, the third argument, unwritten.
    static std::string refusal(const std::vector<std::string>& arguments) {
        const CliRun result = runCli(arguments);
        if (result.status != 2 || fs::exists(arguments[2]))
            throw std::runtime_error("it was not refused: " + result.output);
        return result.errors;
    }

    std::optional<TempFolder> m_folder;

private slots:
    void init() { m_folder.emplace(); }

    void eachFrameworksFormatGetsItsLayout() {
        for (const std::string source : {"m.pt", "m.safetensors", "m.npz"}) {
            for (const std::string target : {".bpk", ".mpk", ".json"}) {
                run({"convert", write(source, squareLinears()), path(source + target)});
                QCOMPARE(valuesOf(tensorIn(source + target, "fc2.weight")), turned);
                run({"convert", path(source + target), path("back.pt"), "--force"});
                QCOMPARE(valuesOf(tensorIn("back.pt", "fc2.weight")), inOrder);
            }
        }
        run({"edit", path("m.pt"), path("edited.bpk"), "--drop", "fc3"});
        QCOMPARE(valuesOf(tensorIn("edited.bpk", "fc2.weight")), turned);
        run({"edit", path("m.pt"), path("once.bpk"), "--layout", "burn"});
        QCOMPARE(valuesOf(tensorIn("once.bpk", "fc2.weight")), turned);
    }

    void filesForBothFrameworksKeepAndRecordTheLayout() {
        const std::string source = write("m.bpk", squareLinears(), Layout::Burn);
        for (const std::string target : {"m.safetensors", "m.npz"}) {
            QVERIFY_CONTAINS(run({"convert", source, path(target)}), "Burn's layout");
            QCOMPARE(valuesOf(tensorIn(target, "fc1.weight")), inOrder);
            run({"convert", path(target), path(target + ".bpk")});
            QCOMPARE(valuesOf(tensorIn(target + ".bpk", "fc1.weight")), inOrder);
            run({"convert", path(target), path(target + ".pt")});
            QCOMPARE(valuesOf(tensorIn(target + ".pt", "fc1.weight")), turned);
        }
    }

    void aRawCopyIsKnownForWhatItIs() {
        const std::string source = write("m.pt", squareLinears());
        run({"convert", source, path("raw.bpk"), "--layout", "keep"});
        QCOMPARE(valuesOf(tensorIn("raw.bpk", "fc1.weight")), inOrder);
        run({"convert", path("raw.bpk"), path("back.pt")});
        QCOMPARE(valuesOf(tensorIn("back.pt", "fc1.weight")), inOrder);
        run({"convert", path("raw.bpk"), path("right.bpk")});
        QCOMPARE(valuesOf(tensorIn("right.bpk", "fc1.weight")), turned);

        QCOMPARE(runCli({"diff", source, path("right.bpk")}).status, 0);
        QCOMPARE(runCli({"diff", source, path("raw.bpk")}).status, 1);
        QCOMPARE(runCli({"diff", source, write("untold.bpk", squareLinears(), Layout::Burn)}).status, 1);
    }

    void aRightPortOfFusedModulesDoesNotDiffer() {
        run({"edit", fixture("port/tagger.pt"), path("m.pt"), "--extract", "module"});
        run({"convert", path("m.pt"), path("m.bpk"), "--module", "mix=Linear"});
        QCOMPARE(runCli({"diff", path("m.pt"), path("m.bpk")}).status, 0);
        QCOMPARE(runCli({"diff", path("m.bpk"), path("m.pt")}).status, 0);
        run({"convert", path("m.pt"), path("wrong.bpk"), "--module", "embedding=Linear", "--module", "mix=Linear"});
        QCOMPARE(runCli({"diff", path("m.pt"), path("wrong.bpk")}).status, 1);
    }

    void aRecordBecomesWhatItsRecorderLoaded() {
        for (const std::string source : {"mlp-half.mpk", "mlp-double.mpk"}) {
            for (const std::string target : {".bpk", ".pt", ".safetensors"}) {
                run({"convert", fixture("burn/0.16/" + source), path(source + target)});
                QCOMPARE(tensorsOf(open(path(source + target))->tree).front().node->tensor->dtype(), DType::F32);
            }
        }
        run({"convert", fixture("burn/0.16/mlp-half.mpk"), path("half.bpk"), "--precision", "half"});
        run({"convert", path("half.bpk"), path("half.pt")});
        run({"convert", fixture("burn/0.16/mlp-half.mpk"), path("half.json")});
        for (const std::string file : {"half.bpk", "half.pt", "half.json"})
            QCOMPARE(tensorsOf(open(path(file))->tree).front().node->tensor->dtype(), DType::F16);

        save(modelOf({{"fine", tensorOf(DType::F64, {1}, {0.1})}}), path("fine.mpk"));
        run({"convert", path("fine.mpk"), path("fine.bpk")});
        QCOMPARE(valuesOf(tensorIn("fine.bpk", "fine")), Values{0.1});
    }

    void roundingSparesWhatItWouldDestroy() {
        const std::string source = write("m.safetensors", {{"large.weight", floats({70000, 1})},
                                                           {"tiny.weight", floats({1e-9, -1e-10})},
                                                           {"norm.running_var", floats({1e-9, 1})},
                                                           {"norm.weight", floats({1e-9, 1})},
                                                           {"norm.bias", floats({1e-9, 0})},
                                                           {"rope.inv_freq", floats({0.1})}});
        QVERIFY_CONTAINS(refusal({"convert", source, path("m.bpk"), "--precision", "half"}), "overflow f16");
        QVERIFY_CONTAINS(run({"convert", source, path("m.bpk"), "--precision", "half", "--accept-loss", "--json"}),
                         "\"harmful\": true");
        QVERIFY_CONTAINS(run({"convert", source, source, "--precision", "half", "--force"}), "stays f32");
        for (const std::string name : {"large.weight", "tiny.weight", "norm.running_var", "rope.inv_freq"})
            QCOMPARE(tensorIn("m.safetensors", name).dtype(), DType::F32);
        for (const std::string name : {"norm.weight", "norm.bias"})
            QCOMPARE(tensorIn("m.safetensors", name).dtype(), DType::F16);
    }

    void aSquareMatrixOfNoKnownRoleIsAskedAbout() {
        const std::string source = write("m.pt", {{"mix.weight", counting({2, 2})}});
        QVERIFY_CONTAINS(refusal({"convert", source, path("m.bpk")}), "--module");
        run({"convert", source, path("m.bpk"), "--module", "mix=Embedding"});
        QCOMPARE(valuesOf(tensorIn("m.bpk", "mix.weight")), inOrder);
        const std::string code = m_folder->write("src/model.rs", "#[derive(Module, Debug)]\n"
                                                                 "struct Net<B: Backend> { mix: Linear<B> }");
        run({"convert", source, path("told.bpk"), "--template", code});
        QCOMPARE(valuesOf(tensorIn("told.bpk", "mix.weight")), turned);
    }

    void theOrderOfNormsIsAskedUnlessAConfigTells() {
        const std::string source = m_folder->write("encoder.pt", readFile(fixture("port/encoder.pt")));
        const Values first = valuesOf(tensorIn("encoder.pt", "norm1.weight"));
        QVERIFY_CONTAINS(refusal({"convert", source, path("m.bpk")}), "--norm-first");
        run({"convert", source, path("after.bpk"), "--norm-first", "false"});
        QCOMPARE(valuesOf(tensorIn("after.bpk", "norm_1.gamma")), first);
        run({"convert", source, path("before.bpk"), "--norm-first", "true"});
        QCOMPARE(valuesOf(tensorIn("before.bpk", "norm_2.gamma")), first);
        QVERIFY_CONTAINS(refusal({"convert", path("before.bpk"), path("back.pt")}), "--norm-first");
        QCOMPARE(runCli({"diff", source, path("before.bpk")}).status, 0);

        m_folder->write("config.json", R"({"model": {"norm_first": true}})");
        run({"convert", path("before.bpk"), path("back.pt")});
        QCOMPARE(valuesOf(tensorIn("back.pt", "norm1.weight")), first);
        run({"convert", source, path("encoder.safetensors")});
        run({"convert", packed(path("encoder.safetensors")), path("unpacked.bpk")});
        QCOMPARE(valuesOf(tensorIn("unpacked.bpk", "norm_2.gamma")), first);
    }

    void anOldGruIsNoGruOfPyTorchs() {
        QVERIFY_CONTAINS(refusal({"convert", fixture("burn/0.16/zoo-full.mpk"), path("m.pt"), "--norm-first", "false"}),
                         "reset gate");
        run({"convert", fixture("burn/0.21/zoo-full.mpk"), path("m.pt"), "--norm-first", "false"});
    }

    void theLayoutIsSettledForTheWholeFile() {
        const Tensors tensors{{"q_proj.weight", counting({2, 2})}, {"up_proj.weight", counting({2, 4})}};
        const std::string signedByBurn =
            writeSilent("store.safetensors", tensors, {{"producer", scalarNode(std::string("burn"))}});
        run({"convert", signedByBurn, path("m.bpk")});
        QCOMPARE(valuesOf(tensorIn("m.bpk", "q_proj.weight")), inOrder);
        run({"edit", signedByBurn, path("matched.bpk"), "--match", path("m.bpk")});
        QCOMPARE(valuesOf(tensorIn("matched.bpk", "q_proj.weight")), inOrder);
        run({"convert", signedByBurn, path("m.pt")});
        QCOMPARE(valuesOf(tensorIn("m.pt", "q_proj.weight")), turned);
        QCOMPARE(tensorIn("m.pt", "up_proj.weight").shape(), (Shape{4, 2}));

        const std::string silent = writeSilent("silent.safetensors", tensors);
        QVERIFY_CONTAINS(refusal({"convert", silent, path("asked.bpk")}), "--source-layout");
        run({"convert", silent, path("asked.bpk"), "--source-layout", "pytorch"});
        QCOMPARE(valuesOf(tensorIn("asked.bpk", "q_proj.weight")), turned);
    }

    void computedWeightsAreFoldedAsPyTorchComputesThem() {
        run({"convert", fixture("port/reparametrised.pt"), path("m.bpk")});
        const Children expected = tensorsOf(open(fixture("port/folded.npz"))->tree);
        QCOMPARE(pathsOf(*open(path("m.bpk"))).size(), 12U);
        QCOMPARE(expected.size(), 6U);
        for (const Child& layer : expected)
            QVERIFY2(std::ranges::equal(
                         valuesOf(tensorIn("m.bpk", layer.name + ".weight")), valuesOf(*layer.node->tensor),
                         [](double ours, double theirs) { return std::abs(ours - theirs) <= 1e-5 * std::abs(theirs); }),
                     layer.name.c_str());
    }

    void namesAreSpeltForRustAndBack() {
        run({"convert", write("m.pt", {{"attention.self.query.weight", counting({2, 2})}}), path("m.bpk")});
        QCOMPARE(pathsOf(*open(path("m.bpk"))), std::vector<std::string>{"attention.self_.query.weight"});
        QCOMPARE(runCli({"diff", path("m.pt"), path("m.bpk")}).status, 0);
        run({"convert", path("m.bpk"), path("back.pt")});
        QCOMPARE(pathsOf(*open(path("back.pt"))), std::vector<std::string>{"attention.self.query.weight"});
    }

    void aPairThatItsShapeWouldNotBetrayIsConfirmed() {
        const std::string source = write(
            "a.safetensors", {{"blk.0.attn_norm.weight", floats({1, 1})}, {"blk.0.ffn_norm.weight", floats({2, 2})}});
        const std::string before = "layers.0.input_layernorm.weight";
        const std::string after = "layers.0.post_attention_layernorm.weight";
        const std::string target = write("b.safetensors", {{before, floats({0, 0})}, {after, floats({0, 0})}});
        QVERIFY_CONTAINS(refusal({"edit", source, path("m.safetensors"), "--match", target}), "--pair");
        run({"edit", source, path("m.safetensors"), "--match", target, "--pair", before + "=blk.0.attn_norm.weight"});
        QCOMPARE(valuesOf(tensorIn("m.safetensors", after)), (Values{2, 2}));
    }

    void aSequentialGetsItsIndicesBack() {
        Tensors tensors;
        for (const std::string module : {"module.self.0", "module.self.2.1", "module.self.2.3"}) {
            tensors.emplace_back(module + ".weight", counting({2, 2}));
            tensors.emplace_back(module + ".bias", counting({2}));
        }
        run({"convert", write("m.pt", tensors), path("m.bpk")});
        QCOMPARE(valuesOf(tensorIn("m.bpk", "self_.1.1.weight")), turned);
        run({"convert", path("m.bpk"), path("back.pt")});
        for (const std::string module : {"self.0", "self.2.1", "self.2.3"})
            QCOMPARE(valuesOf(tensorIn("back.pt", module + ".weight")), inOrder);
    }

    void aTossUpIsAskedAbout() {
        const std::string table = write("table.pt", {{"encoder.weight", counting({5, 2})}});
        QVERIFY_CONTAINS(refusal({"convert", table, path("m.bpk")}), "Linear or Embedding (--module");
        const std::string slope = write("slope.pt", {{"0.weight", counting({2, 2, 1})}, {"1.weight", counting({2})}});
        QVERIFY_CONTAINS(refusal({"convert", slope, path("m.bpk")}), "PRelu (--module");
        const std::string mixed = write("mixed.pt", {{"gc.weight", counting({3, 2})},
                                                     {"gc.bias", counting({2})},
                                                     {"dense.weight", counting({2, 2})},
                                                     {"dense.bias", counting({2})},
                                                     {"norm.weight", counting({2})}});
        QVERIFY_CONTAINS(refusal({"convert", mixed, path("m.bpk")}), "Linear or Keep (--module");
        run({"convert", mixed, path("m.bpk"), "--module", "dense=Linear"});
        QCOMPARE(valuesOf(tensorIn("m.bpk", "dense.weight")), turned);
        QCOMPARE(tensorIn("m.bpk", "gc.weight").shape(), (Shape{3, 2}));
    }

    void aConv1dKeepsItsOrderThroughAMatchOrAnExtraction() {
        const std::string source = write("gpt.safetensors", {{"wte.weight", counting({2, 2})},
                                                             {"attn.c_attn.weight", counting({2, 6})},
                                                             {"attn.c_attn.bias", counting({6})},
                                                             {"attn.c_proj.weight", counting({2, 2})},
                                                             {"attn.c_proj.bias", counting({2})}});
        run({"convert", source, path("m.bpk")});
        QCOMPARE(valuesOf(tensorIn("m.bpk", "attn.c_proj.weight")), inOrder);
        run({"convert", path("m.bpk"), path("back.pt")});
        QCOMPARE(runCli({"diff", source, path("back.pt")}).status, 0);
        run({"edit", path("m.bpk"), path("back.safetensors"), "--match", source});
        QCOMPARE(runCli({"diff", source, path("back.safetensors")}).status, 0);
        for (const std::string module : {"wte", "attn.c_proj"}) {
            run({"edit", source, path(module + ".bpk"), "--extract", module});
            QCOMPARE(valuesOf(tensorIn(module + ".bpk", "weight")), inOrder);
        }
    }

    void aTiedWeightOutlivesTheNameThatItIsStoredUnder() {
        const std::string source =
            writeSilent("m.safetensors", {{"head.weight", counting({2, 2})}, {"model.norm.weight", counting({2})}},
                        {{"model.embed.weight", scalarNode(std::string("head.weight"))}});
        run({"edit", source, path("body.pt"), "--extract", "model"});
        QCOMPARE(valuesOf(tensorIn("body.pt", "embed.weight")), inOrder);
        run({"edit", source, path("less.safetensors"), "--drop", "^head"});
        QCOMPARE(valuesOf(tensorIn("less.safetensors", "model.embed.weight")), inOrder);
        run({"edit", source, path("other.safetensors"), "--rename", "^model=body"});
        const Snapshot renamed = open(path("other.safetensors"));
        QCOMPARE(pathsOf(*renamed).size(), 2U);
        QCOMPARE(*textOf(ember::findChild(renamed->metadata, "body.embed.weight")), "head.weight");
        run({"convert", source, path("m.pt")});
        QCOMPARE(runCli({"diff", source, path("m.pt")}).status, 0);
        run({"convert", packed(source), path("m.bpk"), "--source-layout", "pytorch", "--module", "head=Linear"});
        QCOMPARE(valuesOf(tensorIn("m.bpk", "model.embed.weight")), inOrder);
    }

    void repeatedFindingsAreOneLineForPeople() {
        Tensors tensors;
        for (int layer = 0; layer < 30; ++layer)
            tensors.emplace_back("layers." + std::to_string(layer) + ".w", floats({1, NAN}));
        const std::string file = write("m.safetensors", tensors);
        const std::string text = runCli({"check", file}).output;
        QVERIFY_CONTAINS(text, "The same holds for 29 more: layers.1.w, layers.2.w, layers.3.w and 26 more.");
        QVERIFY(text.find("layers.29.w") == std::string::npos);
        QVERIFY_CONTAINS(runCli({"check", file, "--json"}).output, "layers.29.w");
        QVERIFY_CONTAINS(run({"inspect", file}), "30 modules");
    }

    void burnGetsOneFloatType() {
        run({"convert", write("m.pt", {{"fc.weight", counting({2, 2}, DType::BF16)}, {"fc.bias", counting({2})}}),
             path("m.bpk")});
        QCOMPARE(tensorIn("m.bpk", "fc.weight").dtype(), DType::F32);
    }

    void guessedNamesAndEmptyFilesAreNotWritten() {
        const std::string alone = m_folder->write("alone/m.bin", readFile(fixture("burn/0.21/mlp-full.bin")));
        for (const std::string target : {"m.bpk", "m.mpk", "m.pt", "m.safetensors"})
            QVERIFY_CONTAINS(refusal({"convert", alone, path(target)}), "--template");
        QVERIFY_CONTAINS(refusal({"convert", fixture("burn/0.16/noam-full.mpk"), path("m.npz")}), "no tensors");
    }

    void aBinOfPyTorchsStaysOne() {
        run({"convert", write("m.pt", squareLinears()), path("pytorch_model.bin")});
        run({"edit", path("pytorch_model.bin"), path("less.bin"), "--drop", "fc3"});
        QCOMPARE(open(path("less.bin"))->origin.format.id, "pytorch");
        QCOMPARE(valuesOf(tensorIn("less.bin", "fc1.weight")), inOrder);
    }
};

QTEST_GUILESS_MAIN(DefaultsTest)
#include "defaults_test.moc"
