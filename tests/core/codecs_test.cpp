// The files in tests/fixtures/codecs come from ggml and from the packages of each scheme; see
// tests/interop/make_codec_fixtures.py.

#include "core/base/parallel.h"
#include "core/model/scaled_tensors.h"
#include "core/model/tree.h"
#include "core/tensor/quant/ggml_encoders.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <cmath>
#include <random>

using namespace ember;
using namespace ember::test;
using Values = std::vector<double>;

namespace {

std::vector<gguf::BlockType> blockTypes(bool onlyEncoded) {
    std::vector<gguf::BlockType> types;
    for (std::uint32_t id = 0; id < 256; ++id) {
        const gguf::BlockType* type = gguf::blockTypeWithId(id);
        if (type != nullptr && type->length > 1 && (!onlyEncoded || gguf::canEncode(*type)))
            types.push_back(*type);
    }
    return types;
}

Tensor encoded(const Tensor& tensor, std::string_view type, const std::vector<float>& importance = {}) {
    Progress progress;
    return gguf::quantised(tensor, *gguf::blockTypeNamed(type), importance, progress);
}

std::string refusalOf(const Tensor& tensor, std::string_view type, const std::vector<float>& importance = {}) {
    const Result<Tensor> outcome = attempt([&] { return encoded(tensor, type, importance); });
    return outcome ? "no refusal" : outcome.error().cause;
}

Values noise(std::size_t count, double deviation = 1) {
    std::mt19937 random(1);
    std::normal_distribution<double> normal(0, deviation);
    Values values(count);
    std::ranges::generate(values, [&] { return normal(random); });
    return values;
}

/// The squared error as a share of the squared values. With `favoursLarge` it is weighted as llama.cpp does.
double errorOf(const Tensor& rounded, const Tensor& exact, const std::vector<float>& importance = {},
               bool favoursLarge = false) {
    const Values ours = valuesOf(rounded);
    const Values values = valuesOf(exact);
    double variance = 0;
    for (const double value : values)
        variance += value * value / static_cast<double>(values.size());
    double error = 0;
    for (std::size_t at = 0; at < values.size(); ++at)
        error += (importance.empty() ? 1 : importance[at % importance.size()]) * std::pow(ours[at] - values[at], 2) *
                 (favoursLarge ? std::sqrt(variance + values[at] * values[at]) : 1);
    return error / variance / static_cast<double>(values.size());
}

void addSchemes() {
    QTest::addColumn<QString>("scheme");
    for (const char* scheme : {"gptq", "gptq_v2", "awq", "bitsandbytes", "mxfp4"})
        QTest::newRow(scheme) << scheme;
}

/// The entries of a fixture as its file has them.
Children partsOf(const std::string& scheme) {
    Children parts;
    for (const Child& entry : tensorsOf(open(fixture("codecs/" + scheme + "/model.safetensors"))->tree))
        std::ranges::move(codesAndScalesOf(entry), std::back_inserter(parts));
    return parts;
}

Assets configOf(const std::string& text) {
    return Assets([text](std::string_view name) {
        return name == "config.json" ? std::optional(Bytes::copyOf(asBytes(text))) : std::nullopt;
    });
}

std::ptrdiff_t joinedAmong(const Children& parts, const Assets& assets) {
    return std::ranges::count_if(tensorsOf(joinPackedWeights(treeFromDottedNames(parts), assets)),
                                 [](const Child& entry) { return isScaled(*entry.node->tensor); });
}

}  // namespace

class CodecsTest : public QObject {
    Q_OBJECT

private slots:
    void everyBlockTypeDecodesAsInGgml() {
        const Snapshot model = open(fixture("codecs/blocks.gguf"));
        const Snapshot expected = open(fixture("codecs/decoded.gguf"));
        QCOMPARE(blockTypes(false).size(), pathsOf(*model).size());
        for (const gguf::BlockType& type : blockTypes(false)) {
            const std::string name(type.name);
            QCOMPARE(tensorAt(*model, name).typeName(), type.name);
            QVERIFY2(valuesOf(tensorAt(*model, name)) == valuesOf(tensorAt(*expected, name)), name.c_str());
        }
    }

    void encodersErrNoMoreThanGgmls() {
        const Snapshot model = open(fixture("codecs/encoded.gguf"));
        const Tensor matrix = tensorAt(*model, "matrix");
        const Values stated = valuesOf(tensorAt(*model, "importance"));
        const std::vector<float> importance(stated.begin(), stated.end());
        QCOMPARE(blockTypes(true).size(), 12U);
        for (const gguf::BlockType& type : blockTypes(true)) {
            const std::string name(type.name);
            const Tensor plain = encoded(matrix, name);
            const double weighted = errorOf(encoded(matrix, name, importance), matrix, importance, true);
            QVERIFY2(errorOf(plain, matrix) <= errorOf(tensorAt(*model, name + ".plain"), matrix), name.c_str());
            QVERIFY2(weighted <= errorOf(tensorAt(*model, name + ".weighted"), matrix, importance, true), name.c_str());
            QVERIFY2(weighted < errorOf(plain, matrix, importance, true), name.c_str());
        }
    }

    void blocksDoNotDependOnThreadsOrNeighbours() {
        const Tensor experts = tensorOf(DType::F32, {3, 11, 768}, noise(std::size_t{3} * 11 * 768));
        std::vector<float> importance;
        for (const double value : noise(std::size_t{3} * 768))
            importance.push_back(static_cast<float>(value * value));
        for (const gguf::BlockType& type : blockTypes(true)) {
            setThreadCount(3);
            const Values whole = valuesOf(encoded(experts, type.name, importance));
            setThreadCount(0);
            std::vector<float> row(768);
            Scratch scratch;
            for (const std::size_t index : {0, 10, 11, 21, 32}) {
                experts.readValues(index * 768, std::span(row), scratch);
                gguf::roundRows(type, row, 768, std::span(importance).subspan(index / 11 * 768, 768));
                QVERIFY2(std::equal(row.begin(), row.end(), &whole[index * 768]), type.name.data());
            }
        }
    }

    void unusualBlocksKeepTheirPrecision() {
        const auto matrix = [](const Values& values) { return tensorOf(DType::F32, {1, 512}, values); };
        Values positive = noise(512);
        for (double& value : positive)
            value = std::abs(value) + 1;
        Values lone(512);
        lone[77] = -3;
        for (const gguf::BlockType& type : blockTypes(true)) {
            const auto error = [&](const Values& values, const std::vector<float>& importance = {}) {
                return errorOf(encoded(matrix(values), type.name, importance), matrix(values));
            };
            const double usual = error(noise(512));
            QCOMPARE(valuesOf(encoded(matrix(Values(512)), type.name)), Values(512));
            for (const Values& values :
                 {noise(512, 1e-3), noise(512, 1e4), positive, lone, Values(512, 0.3), Values(512, -7)})
                QVERIFY2(error(values) < 2 * usual, type.name.data());
            QVERIFY2(error(noise(512, 1e-30)) <= 1, type.name.data());
            QCOMPARE(error(noise(512), std::vector<float>(512, 0)), usual);
        }
    }

    void whatCannotBeEncodedIsRefusedWithItsPlace() {
        for (const double bad : {std::nan(""), -HUGE_VAL, 1e12}) {
            Values values(std::size_t{80} * 512);
            values[3 * 512 + 300] = values.back() = bad;
            for (const gguf::BlockType& type : blockTypes(true))
                QVERIFY_CONTAINS(refusalOf(tensorOf(DType::F32, {80, 512}, values), type.name), "at [3, 300]");
        }
        QVERIFY_CONTAINS(refusalOf(counting({2, 96}), "Q4_K"), "not whole q4_k blocks");
        QVERIFY_CONTAINS(refusalOf(counting({2, 256}), "iq2_s"), "not implemented");
        QVERIFY_CONTAINS(refusalOf(counting({2, 32}), "q4_0", std::vector<float>(31, 1)), "do not fit");
        QVERIFY_CONTAINS(refusalOf(counting({2, 32}), "q4_0", std::vector<float>(32, -1)), "negative");
        QCOMPARE(encoded(counting({0, 32}), "q4_0").storedSize(), 0U);
    }

    void packedWeightsHaveTheirPackagesValues_data() { addSchemes(); }
    void packedWeightsHaveTheirPackagesValues() {
        QFETCH(QString, scheme);
        const auto folder = fixture("codecs/" + scheme.toStdString());
        const Snapshot model = open(folder / "model.safetensors");
        const Snapshot expected = open(folder / "expected.safetensors");
        QCOMPARE(pathsOf(*model).size(), pathsOf(*expected).size());
        for (const std::string& path : pathsOf(*expected)) {
            const Tensor ours = tensorAt(*model, path);
            QCOMPARE(ours.shape(), tensorAt(*expected, path).shape());
            // bitsandbytes' levels are rounded differently in its kernels and in its files.
            QVERIFY2(errorOf(ours, tensorAt(*expected, path)) <= (scheme == "bitsandbytes" ? 1e-13 : 0), path.c_str());
            const Values whole = valuesOf(ours);
            Values piece(whole.size() - 40);
            Scratch scratch;
            ours.readValues(37, std::span(piece), scratch);
            QVERIFY(std::equal(piece.begin(), piece.end(), whole.begin() + 37));
        }
        const TempFolder saved;
        save(*model, saved / "model.safetensors");
        QVERIFY(readFile(saved / "model.safetensors") == readFile(folder / "model.safetensors"));
    }

    void partsThatDisagreeStayApart_data() { addSchemes(); }
    void partsThatDisagreeStayApart() {
        QFETCH(QString, scheme);
        const Children parts = partsOf(scheme.toStdString());
        const Assets assets = configOf(readFile(fixture("codecs/" + scheme.toStdString() + "/config.json")));
        const std::ptrdiff_t all = joinedAmong(parts, assets);
        for (std::size_t index = 0; index < parts.size(); ++index) {
            Children changed = parts;
            const Tensor& part = *parts[index].node->tensor;
            Shape shape = part.shape();
            --shape.back();
            changed[index].node = paramNode(tensorOf(part.dtype(), shape, Values(elementCount(shape))));
            QVERIFY2(joinedAmong(changed, assets) == all - 1, parts[index].name.c_str());
            if (parts[index].name.ends_with("g_idx")) {
                changed[index].node = paramNode(tensorOf(DType::I32, part.shape(), Values(part.elementCount(), 2)));
                QCOMPARE(joinedAmong(changed, assets), all - 1);
            }
        }
    }

    void anUnknownConventionIsNotGuessed() {
        QCOMPARE(joinedAmong(partsOf("gptq"), {}), 0);
        for (const std::string settings :
             {R"("quant_method": "gptq", "checkpoint_format": "marlin")", R"("quant_method": "gptq", "desc_act": true)",
              R"("quant_method": "awq", "version": "gemv")", R"("quant_method": "hqq")"}) {
            for (const char* scheme : {"gptq_v2", "awq"})
                QCOMPARE(joinedAmong(partsOf(scheme), configOf(R"({"quantization_config": {)" + settings + "}}")), 0);
        }
    }
};

QTEST_GUILESS_MAIN(CodecsTest)
#include "codecs_test.moc"
