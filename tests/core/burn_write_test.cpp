#include "core/base/text.h"
#include "core/formats/burn/record/quantised.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/registry.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"
#include "tests/support/burn_fixtures.h"

#include <random>

using namespace ember;
using namespace ember::test;
namespace fs = std::filesystem;

namespace {

const std::vector<std::string> recorderReleases{"0.13", "0.16", "0.18", "0.20", "0.21"};

/// All of a tree that a file can tell, as text.
std::string outline(const Node& node, bool withValues) {
    std::string text = node.isList() ? "[" : node.children.empty() ? "" : "{";
    if (node.tensor) {
        text = std::string(node.kind == NodeKind::Param ? "param " : "") + formatValue(node);
        for (std::uint64_t index = 0; withValues && index < node.tensor->elementCount(); ++index)
            text += " " + node.tensor->elementText(index);
    }
    if (withValues && (node.scalar || node.id))
        text += node.id ? node.id->text() : formatValue(node);
    for (const Child& child : node.children)
        text += child.name + ": " + outline(*child.node, withValues) + ", ";
    return text + ";";
}

Model withCountingValues(Model model) {
    model.tree = mapTensors(
        model.tree, [](const std::string&, const Tensor& tensor) { return counting(tensor.shape(), tensor.dtype()); });
    return model;
}

/// The layout of a bincode file: no metadata, the same values in every tensor, and each id as a letter.
std::string layoutOf(const fs::path& file) {
    const TempFolder folder;
    const Snapshot model = openAlone(file);
    save(withCountingValues(*model), folder / "a.bin");
    std::string bytes = readFile(folder / "a.bin");
    bytes.erase(0, bytes.rfind("PrecisionSettings"));
    for (const Child& leaf : tensorsOf(model->tree))
        bytes.replace(bytes.find(leaf.node->id->text()) - 1, leaf.node->id->text().size() + 1, "I");
    return bytes;
}

Error errorOfSaving(const std::string& source, const std::string& name, const ExportOptions& options = {}) {
    const TempFolder folder;
    const Result<> outcome = attempt([&] { save(*openAlone(fixture("burn/" + source)), folder / name, options); });
    return outcome || fs::exists(folder / name) ? Error{.cause = "a file was written"} : outcome.error();
}

/// Random record trees, each with the Rust source that declares it.
class TreeMaker {
public:
    explicit TreeMaker(unsigned seed) : m_random(seed) {}

    NodePtr root() { return make(structType(0)); }
    const std::string& source() const { return m_source; }

private:
    struct Kind {
        std::string rust;
        std::function<NodePtr()> make;
    };

    static NodePtr make(const Kind& kind) { return kind.make(); }
    std::uint64_t below(std::uint64_t limit) { return m_random() % limit; }

    Kind tensorType(bool isParam) {
        const std::size_t rank = 1 + below(3);
        const DType dtype = std::array{DType::F32, DType::I32, DType::Bool}[below(3)];
        const std::string type = "Tensor<B, " + std::to_string(rank) +
                                 (dtype == DType::F32   ? ">"
                                  : dtype == DType::I32 ? ", Int>"
                                                        : ", Bool>");
        return {isParam ? "Param<" + type + ">" : type, [=, this] {
                    Shape shape(rank);
                    std::ranges::generate(shape, [this] { return 1 + below(7); });
                    std::vector<double> values(elementCount(shape));
                    std::ranges::generate(
                        values, [&] { return dtype == DType::Bool ? below(2) : (below(2'000'000) - 1e6) / 7; });
                    const Tensor tensor = tensorOf(dtype, shape, values);
                    return isParam ? paramNode(tensor, ParamId::fromNumber(m_random())) : tensorNode(tensor);
                }};
    }

    Kind listType(std::size_t depth, bool isArray) {
        const Kind element = anyType(depth + 1);
        const std::uint64_t fixed = 1 + below(3);
        return {isArray ? "[" + element.rust + "; " + std::to_string(fixed) + "]" : "Vec<" + element.rust + ">",
                [=, this] {
                    std::vector<NodePtr> elements(isArray ? fixed : below(4));
                    std::ranges::generate(elements, element.make);
                    return listNode(NodeKind::Vec, elements);
                }};
    }

    Kind structType(std::size_t depth, bool isEnum = false) {
        const std::string name = "T" + std::to_string(m_types++);
        std::vector<std::pair<std::string, Kind>> members;
        std::string body;
        for (std::uint64_t index = 0, count = 2 + below(4); index < count; ++index) {
            const auto& [field, kind] = members.emplace_back((isEnum ? "Variant" : "field_") + std::to_string(index),
                                                             index == 0 ? tensorType(true) : anyType(depth + 1));
            body += isEnum ? field + "(" + kind.rust + "), " : field + ": " + kind.rust + ", ";
        }
        m_source = "#[derive(Record)] " + std::string(isEnum ? "enum " : "struct ") + name + "<B> { " + body + "}\n" +
                   m_source;
        return {name + "<B>", [=, this] {
                    const std::uint64_t variant = below(members.size());
                    Children children;
                    for (std::size_t index = 0; index < members.size(); ++index) {
                        if (!isEnum || index == variant)
                            children.push_back({members[index].first, make(members[index].second)});
                    }
                    return groupNode(NodeKind::Struct, children);
                }};
    }

    Kind anyType(std::size_t depth) {
        switch (below(depth >= 3 ? 8 : 15)) {
        case 0: return tensorType(true);
        case 1: return tensorType(false);
        case 2: return {"()", [] { return noneNode(); }};
        case 3: return {"bool", [this] { return scalarNode(below(2) == 1); }};
        case 4: return {"u64", [this] { return scalarNode(std::uint64_t{m_random() >> below(64)}); }};
        case 5: return {"i64", [this] { return scalarNode(static_cast<std::int64_t>(m_random()) >> below(64)); }};
        case 6:
            return {"f64", [this] { return scalarNode(std::ldexp(below(1000), static_cast<int>(below(200)) - 100)); }};
        case 7: return {"String", [this] { return scalarNode(std::string(below(300), '"') + "\\\n\xc3\xbc"); }};
        case 8: return listType(depth, true);
        case 9: return listType(depth, false);
        case 10: return structType(depth);
        case 11: return structType(depth, true);
        case 12: {
            const Kind inner = tensorType(true);
            return {"Option<" + inner.rust + ">", [=, this] { return below(2) == 0 ? noneNode() : make(inner); }};
        }
        case 13: {
            const Kind first = anyType(depth + 1);
            const Kind second = anyType(depth + 1);
            return {"(" + first.rust + ", " + second.rust + ")",
                    [=] { return listNode(NodeKind::Vec, {make(first), make(second)}); }};
        }
        default: {
            const Kind value = anyType(depth + 1);
            return {"HashMap<ParamId, " + value.rust + ">", [=, this] {
                        return groupNode(NodeKind::Map, {{ParamId::fromNumber(m_random()).text(), make(value)}});
                    }};
        }
        }
    }

    std::mt19937_64 m_random;
    std::string m_source;
    int m_types = 0;
};

}  // namespace

class BurnWriteTest : public QObject {
    Q_OBJECT

private slots:
    /// What one case wrote would be at hand as a template for the next.
    void cleanup() {
        fs::remove_all(m_folder.path());
        fs::create_directory(m_folder.path());
    }

    void anUntouchedRecordIsRewrittenByteForByte_data() {
        QTest::addColumn<BurnFixture>("file");
        for (const BurnFixture& file : burnFixtures()) {
            if (file.extension.ends_with("bin") || file.extension.ends_with("mpk"))
                QTest::newRow(file.name().c_str()) << file;
        }
    }

    void anUntouchedRecordIsRewrittenByteForByte() {
        QFETCH(BurnFixture, file);
        const fs::path copy = m_folder / file.path.filename();
        save(*openAlone(file.path), copy);
        QVERIFY(readFile(copy) == readFile(file.path));
        if (file.extension == "bin" && file.stem.ends_with("half")) {  // with the names of the files beside it
            save(*open(file.path), copy);
            QVERIFY(readFile(copy) == readFile(file.path));
        }
    }

    void oneRecorderBecomesAnotherAsBurnWritesIt() {
        for (const std::string& release : recorderReleases) {
            for (const std::string record : {"tree", "zoo", "adam"}) {
                const fs::path stem = fixture("burn") / release / (record + "-full");
                const BurnFixture source{.record = record};
                // An optimizer's map has another order in each file.
                if (record != "adam") {
                    save(*open(stem.string() + ".bin", {source.rustSource()}), m_folder / "a.mpk");
                    QVERIFY2(readFile(m_folder / "a.mpk") == readFile(stem.string() + ".mpk"), stem.string().c_str());
                }
                save(*open(stem.string() + ".json.gz"), m_folder / "a.bin", {.templateFile = source.rustSource()});
                QCOMPARE(
                    differenceBetween(*open(m_folder / "a.bin", {source.rustSource()}), *open(stem.string() + ".mpk")),
                    "");
            }
            const fs::path tree = fixture("burn") / release / "tree-half";
            save(*open(tree.string() + ".mpk"), m_folder / "a.json");
            QVERIFY2(readFile(m_folder / "a.json") == readFile(tree.string() + ".json"), tree.string().c_str());
        }
    }

    void everyReleaseGetsTheFieldsThatItWritesItself_data() {
        QTest::addColumn<QString>("source");
        QTest::addColumn<QString>("target");
        for (const char* source : {"0.13/zoo-full.mpk", "0.16/zoo-full.json.gz", "0.20/zoo-full.bpk",
                                   "0.21/zoo-full.mpk", "0.22/zoo-full.bpk"}) {
            for (const std::string& target : recorderReleases)
                QTest::addRow("%s to %s", source, target.c_str()) << source << target.c_str();
        }
    }

    void everyReleaseGetsTheFieldsThatItWritesItself() {
        QFETCH(QString, source);
        QFETCH(QString, target);
        const Snapshot model = openAlone(fixture("burn/" + source.toStdString()));
        const std::string release = target.toStdString();
        const fs::path real = fixture("burn") / release;
        const fs::path rust = BurnFixture{.record = "zoo"}.rustSource();

        // Only the Rust source shows that the Gru and the nils suit every release.
        const TempFolder folder;
        save(*model, folder / "a.mpk",
             {.settings = {{releaseSetting, release}},
              .templateFile = source.endsWith("bpk") ? rust : "",
              .acceptsLoss = !source.endsWith("bpk")});
        QCOMPARE(outline(*open(folder / "a.mpk")->tree, false), outline(*open(real / "zoo-full.mpk")->tree, false));
        for (const fs::path& pattern : {rust, real / "zoo-full.bin"}) {
            save(*model, m_folder / "a.bin",
                 {.settings = {{releaseSetting, release}}, .templateFile = pattern, .acceptsLoss = pattern != rust});
            QVERIFY2(layoutOf(m_folder / "a.bin") == layoutOf(real / "zoo-full.bin"), pattern.string().c_str());
        }
    }

    void randomTreesSurviveEveryWriterAndReader() {
        for (unsigned seed = 0; seed < 25; ++seed) {
            TreeMaker maker(seed);
            const Model model{.tree = maker.root()};
            const fs::path rust = m_folder.write("random.rs", maker.source()).string() + "#T0";
            const std::string release = "0." + std::to_string(13 + seed % 9);
            for (const std::string name : {"a.mpk", "a.mpk.gz", "a.json", "a.json.gz", "a.bin", "a.bin.gz"}) {
                const fs::path pattern = name.starts_with("a.bin") ? rust : "";
                save(model, m_folder / name, {.settings = {{releaseSetting, release}}, .templateFile = pattern});
                QCOMPARE(outline(*open(m_folder / name, {pattern})->tree, true), outline(*model.tree, true));
            }
            for (const char* name : {"a.bpk", "a.safetensors"}) {
                save(model, m_folder / name);
                QCOMPARE(differenceBetween(*open(m_folder / name), model), "");
            }
        }
    }

    void editedValuesKeepTheBytesBetweenThem() {
        for (const char* name : {"0.13/zoo-half.bin", "0.21/zoo-full.bin"}) {
            save(withCountingValues(*openAlone(fixture("burn") / name)), m_folder / "a.bin");
            const Snapshot typed = open(m_folder / "a.bin", {BurnFixture{.record = "zoo"}.rustSource()});
            QCOMPARE(valuesOf(tensorAt(*typed, "head.bias")), (std::vector<double>{0, 1}));
        }
    }

    void bincodeIsRefusedRatherThanGuessed() {
        const Error open = errorOfSaving("0.21/tree-full.mpk", "a.bin");
        QCOMPARE(open.code, ErrorCode::NeedsTemplate);
        QVERIFY_CONTAINS(open.cause, "whether 'list' is a Vec, an array or a tuple");
        QVERIFY_CONTAINS(open.cause, "variant Dense in the enum 'first'");
        QCOMPARE(errorOfSaving("0.21/mlp-full.bpk", "a.bin").code, ErrorCode::NeedsTemplate);
        QCOMPARE(errorOfSaving("0.20/zoo-full.bin", "a.bin", {.settings = {{releaseSetting, "0.21"}}}).code,
                 ErrorCode::NeedsTemplate);
        QCOMPARE(
            errorOfSaving("0.21/zoo-full.mpk", "a.bin",
                          {.settings = {{releaseSetting, "0.21"}}, .templateFile = fixture("burn/0.16/zoo-full.bin")})
                .code,
            ErrorCode::TemplateMismatch);

        QVERIFY_CONTAINS(
            errorOfSaving("0.20/state-full.bin", "a.bin",
                          {.settings = {{releaseSetting, "0.21"}}, .templateFile = fixture("burn/0.21/state-full.bin")})
                .cause,
            "would keep its own numbers");

        Model shortcut = *openAlone(fixture("burn/0.21/mlp-full.mpk"));
        shortcut.tree = groupNode(NodeKind::Struct, {{"downsample", nodeAt(shortcut.tree, "hidden")}});
        QVERIFY_CONTAINS(attempt([&] { save(shortcut, m_folder / "options.bin"); }).error().message(),
                         "may have Options");

        save(*openAlone(fixture("burn/0.21/mlp-full.mpk")), m_folder / "a.bin");
        QVERIFY(readFile(m_folder / "a.bin") == readFile(fixture("burn/0.21/mlp-full.bin")));
    }

    void whatAReleaseCannotLoadIsRefused() {
        QVERIFY_CONTAINS(errorOfSaving("0.21/mlp-full.mpk", "a.mpk", {.settings = {{releaseSetting, "0.22"}}}).cause,
                         "no recorders");
        QVERIFY_CONTAINS(errorOfSaving("0.21/mlp-full.mpk", "a.bpk", {.settings = {{releaseSetting, "0.18"}}}).cause,
                         "cannot read burnpack");
        QVERIFY_CONTAINS(errorOfSaving("0.21/adam-full.mpk", "a.bpk", {.settings = {{releaseSetting, "0.21"}}}).cause,
                         "only through a recorder");
        QVERIFY_CONTAINS(errorOfSaving("0.21/mlp-full.mpk", "a.mpk",
                                       {.precision = Precision::BF16, .settings = {{releaseSetting, "0.13"}}})
                             .cause,
                         "bf16");
        QCOMPARE(errorOfSaving("0.21/mlp-full.mpk", "a.mpk", {.settings = {{releaseSetting, "0.12"}}}).code,
                 ErrorCode::InvalidArgument);
    }

    void presetsPickRecorderAndPrecision() {
        const Snapshot model = open(fixture("burn/0.21/mlp-double.mpk"));
        std::vector<std::string> recorders;
        for (const Preset& preset : allPresets()) {
            const fs::path file = (m_folder / "preset").replace_extension(preset.extension);
            save(*model, file, {.settings = {{presetSetting, std::string(preset.name)}}});
            const Snapshot result = open(file);
            const std::string format = *textOf(ember::findChild(result->metadata, "format"));
            recorders.push_back(format.substr(19, format.find('<') - 19) + " " +
                                std::string(tensorsOf(result->tree)[0].node->tensor->typeName()));
        }
        QCOMPARE(recorders,
                 (std::vector<std::string>{"file::NamedMpkFileRecorder f32", "file::NamedMpkFileRecorder f16",
                                           "file::BinGzFileRecorder f16", "file::BinFileRecorder f32",
                                           "memory::BinBytesRecorder f32", "file::PrettyJsonFileRecorder f32"}));
    }

    void aBurnpackSuitsEveryRelease() {
        const ExportOptions oldGru{.templateFile = BurnFixture{.record = "zoo"}.rustSource()};
        QCOMPARE(save(*open(fixture("burn/0.13/zoo-full.mpk")), m_folder / "a.bpk", oldGru).find("It is written for"),
                 std::string::npos);
        QCOMPARE((10 + load<std::uint32_t>(asBytes(readFile(m_folder / "a.bpk")).data() + 6)) % 256, 0U);
        QCOMPARE(pathsOf(*open(m_folder / "a.bpk")), pathsOf(*open(fixture("burn/0.21/zoo-full.bpk"))));

        const std::string losses = save(*open(fixture("burn/0.16/tree-half.mpk")), m_folder / "a.bpk");
        QVERIFY_CONTAINS(losses, "Burn 0.21 and later, since 'mask' is bool, 'tuple' is a tuple");
        QCOMPARE(tensorAt(*open(m_folder / "a.bpk"), "scale").dtype(), DType::F32);
        QCOMPARE(tensorAt(*open(m_folder / "a.bpk"), "counts").dtype(), DType::I32);
        save(*open(fixture("burn/0.16/tree-half.mpk")), m_folder / "a.bpk", {.precision = Precision::Half});
        QCOMPARE(tensorAt(*open(m_folder / "a.bpk"), "scale").dtype(), DType::F16);
    }

    void aBurnpackDropsNoPartOfARecord() {
        const Error error = errorOfSaving("0.21/state-full.mpk", "a.bpk");
        QCOMPARE(error.code, ErrorCode::Harmful);
        QVERIFY_CONTAINS(error.message(), "so this drops");
    }

    void optimizerStateStaysWithItsWeights() {
        save(*open(fixture("burn/0.13/mlp-full.mpk")), m_folder / "model.bpk");
        save(*open(fixture("burn/0.13/adam-full.bin")), m_folder / "optim.bpk");
        const Snapshot before = open(fixture("burn/0.13/adam-full.mpk"), {fixture("burn/0.13/mlp-full.mpk")});
        QCOMPARE(outline(*open(m_folder / "optim.bpk", {m_folder / "model.bpk"})->tree, false).find("hidden"), 1U);
        QCOMPARE(differenceBetween(*open(m_folder / "optim.bpk", {m_folder / "model.bpk"}), *before), "");

        save(*open(m_folder / "optim.bpk"), m_folder / "optim.bin", {.settings = {{releaseSetting, "0.21"}}});
        QCOMPARE(differenceBetween(*open(m_folder / "optim.bin", {m_folder / "model.bpk"}), *before), "");
    }

    void quantisationIsKeptWhereTheReleaseHasIt() {
        for (const BurnFixture& file : burnFixtures()) {
            if (!file.record.starts_with("mlp_q") || file.isBincode())
                continue;
            const Snapshot model = open(file.path);
            for (int minor = 13; minor <= 22; ++minor) {
                for (const std::string name : {minor == 22 ? "a.bpk" : "a.json", minor == 22 ? "a.bpk" : "a.bin"}) {
                    const fs::path rust = file.rustSource();
                    const std::string losses =
                        save(*model, m_folder / name,
                             {.settings = {{releaseSetting, "0." + std::to_string(minor)}}, .templateFile = rust});
                    const Snapshot result = open(m_folder / name, {rust});
                    QCOMPARE(differenceBetween(*result, *model), "");
                    const bool isKept = tensorAt(*result, "hidden.weight").encoding() != nullptr;
                    QCOMPARE(isKept, losses.find("dequantised") == std::string::npos);
                    QVERIFY(isKept || file.record != "mlp_q8" || minor == 13);
                }
            }
        }
    }

    void aLargeQuantisedWeightShowsCodesAndValues() {
        // Its data is longer than its element count, because the scale follows it.
        const std::uint64_t count = 512 * 512;
        const float scale = 0.5;
        const std::string bytes = std::string(count, '\xfe') + std::string(asText(std::as_bytes(std::span(&scale, 1))));
        const NodePtr scheme =
            groupNode(NodeKind::Struct, {{"value", burn::variantNode("Q8S")},
                                         {"param", burn::variantNode("F32")},
                                         {"store", burn::variantNode("PackedU32", scalarNode(std::uint64_t{0}))},
                                         {"level", burn::variantNode("Tensor")},
                                         {"mode", burn::variantNode("Symmetric")}});
        Model model = modelOf({{"weight", burn::quantisedTensor(scheme, {512, 512}, Bytes::copyOf(asBytes(bytes)))}});
        model.origin.format = formatWithId("burnpack")->info();
        save(model, m_folder / "a.bpk");
        const Tensor weight = tensorAt(*open(m_folder / "a.bpk"), "weight");
        QCOMPARE(weight.storedSize(), count + 4);
        QCOMPARE(weight.elementText(count - 1), "-1");
        QCOMPARE(weight.encoding()->codes->elementText(count - 1), "-2");
    }

    void valuesThatHalfCannotHoldAreNotWritten() {
        const Model model = modelOf({{"norm.running_var", tensorOf(DType::F32, {1}, {1e-9})},
                                     {"big.weight", tensorOf(DType::F32, {1}, {70000})},
                                     {"fine", counting({9})}});
        ExportOptions options{.precision = Precision::Half};
        QVERIFY(!attempt([&] { save(model, m_folder / "half.mpk", options); }));
        QVERIFY(!fs::exists(m_folder / "half.mpk"));
        options.acceptsLoss = true;
        const std::string losses = save(model, m_folder / "half.mpk", options);
        QVERIFY_CONTAINS(losses, "'norm.running_var' has values that underflow f16 to zero");
        QVERIFY_CONTAINS(losses, "'big.weight' has values that overflow f16");
        QCOMPARE(losses.find("'fine'"), std::string::npos);
    }

private:
    TempFolder m_folder;
};

QTEST_GUILESS_MAIN(BurnWriteTest)
#include "burn_write_test.moc"
