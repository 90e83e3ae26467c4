// Decoding with a cache, and weights that stay in their stored type.
#include "core/base/parallel.h"
#include "core/base/thread_team.h"
#include "core/frontends/sketch/sketch.h"
#include "core/graph/decoding.h"
#include "core/runtime/activations.h"
#include "core/runtime/decoding/decoder.h"
#include "core/tensor/quant/ggml_blocks.h"
#include "tests/support/graphs.h"

#include <fmt/format.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

using namespace ember;
using namespace ember::runtime;
using namespace ember::test;
using Values = std::vector<double>;
using Ids = std::span<const std::int64_t>;

namespace {

constexpr std::uint64_t vocabulary = 40;
constexpr std::uint64_t width = 32;

Values noise(std::size_t count, unsigned seed, double spread = 1) {
    std::mt19937 random(seed);
    Values values(count);
    for (double& value : values)
        value = spread * (static_cast<double>(random() % 255) - 127) / 128;
    return values;
}

/// Its values are exact in f16 and bf16, where the spread is a power of two.
Tensor noiseOf(const Shape& shape, unsigned seed, double spread = 1, DType dtype = DType::F32) {
    return tensorOf(dtype, shape, noise(elementCount(shape), seed, spread));
}

/// The same values with a spread of 1/4, as Q8_0.
Tensor blocksOf(const Shape& shape, unsigned seed) {
    std::vector<std::byte> bytes;
    for (const double value : noise(elementCount(shape), seed)) {
        // Each block starts with its scale, 2⁻⁹ in f16.
        if (bytes.size() % 34 == 0)
            bytes.insert(bytes.end(), {std::byte{0x00}, std::byte{0x18}});
        bytes.push_back(static_cast<std::byte>(static_cast<int>(value * 128)));
    }
    return gguf::dequantisedTensor(*gguf::blockTypeWithId(8), shape, Bytes::owning(std::move(bytes)));
}

Ints idsOf(std::size_t count, unsigned seed = 1) {
    std::mt19937 random(seed);
    Ints ids(count);
    std::ranges::generate(ids, [&] { return static_cast<std::int64_t>(random() % vocabulary); });
    return ids;
}

Tensor rowOf(Ids ids) {
    return tensorOf(DType::I64, {1, ids.size()}, {ids.begin(), ids.end()});
}

/// The largest difference, as a share of the largest wanted value.
template <typename Found, typename Wanted>
double errorOf(const Found& found, const Wanted& wanted) {
    if (std::size(found) != std::size(wanted))
        return INFINITY;
    double error = 0;
    double largest = 0;
    for (std::size_t index = 0; index < std::size(found); ++index) {
        const double difference = std::abs(static_cast<double>(found[index]) - wanted[index]);
        error = std::isnan(difference) ? INFINITY : std::max(error, difference);
        largest = std::max<double>(largest, std::abs(wanted[index]));
    }
    return error / largest;
}

#define QVERIFY_BELOW(error, bound)                                                                                    \
    do {                                                                                                               \
        const double error_ = error;                                                                                   \
        QVERIFY2(error_ < (bound), fmt::format("the error is {}", error_).c_str());                                    \
    } while (false)

/// Tells of each read of a tensor.
class WatchedSource final : public ElementSource {
public:
    WatchedSource(Tensor tensor, std::function<void()> onRead)
        : m_tensor(std::move(tensor)), m_onRead(std::move(onRead)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        m_onRead();
        return m_tensor.read(first, count, scratch);
    }
    void verifyUnchanged() const override {}

private:
    Tensor m_tensor;
    std::function<void()> m_onRead;
};

/// Two layers with four heads, whose keys have two. Between them each token's row of `late` is added.
constexpr auto transformer = R"(sketch 2
layout pytorch
input input_ids: i64[batch, sequence]
{inputs}
fn Layer(layer, x) {{
    y = rms_norm(x, layer.norm.weight)
    q = rope(layer.q(y), angles, 4)
    k = rope(layer.k(y, bias=false), angles, 2)
    v = layer.v(y, bias=false)
    x = x + layer.o({attention}, bias=false)
    y = rms_norm(x, layer.norm.weight)
    return x + layer.down(activation(layer.gate(y, bias=false), "silu") * layer.up(y, bias=false), bias=false)
}}
fn predict(x) {{
    return linear(rms_norm(x), embed.weight)
}}
angles = rotary(positions(input_ids), 8)
x = residual(embed(input_ids))
for layer in layers(blocks, 2) {{
    x = residual(Layer(layer, x) + late(input_ids))
}}
output logits = predict(x)
)";
constexpr auto causal = "attend(q, k, v, 4, 2, causal=true)";

using MatrixMaker = std::function<Tensor(const Shape&, unsigned seed)>;

MatrixMaker matricesOf(DType dtype) {
    return [dtype](const Shape& shape, unsigned seed) { return noiseOf(shape, seed, 0.25, dtype); };
}

/// A checkpoint under a sketch, as a whole graph and as one for decoding.
struct Transformer {
    explicit Transformer(std::string_view attention = causal, std::string_view inputs = "",
                         const MatrixMaker& matrix = matricesOf(DType::F32), const std::optional<Tensor>& late = {}) {
        std::vector<std::pair<std::string, Tensor>> tensors{
            {"embed.weight", matrix({vocabulary, width}, 1)},
            {"late.weight", late.value_or(matrix({vocabulary, width}, 2))},
            {"distances", noiseOf({4, 11}, 3, 2)}};
        const std::vector<std::pair<std::string, Shape>> shapes{
            {"q", {width, width}}, {"k", {16, width}},  {"v", {16, width}},   {"o", {width, width}},
            {"gate", {64, width}}, {"up", {64, width}}, {"down", {width, 64}}};
        for (const std::string prefix : {"blocks.0.", "blocks.1."}) {
            for (const auto& [name, shape] : shapes)
                tensors.emplace_back(prefix + name + ".weight", matrix(shape, tensors.size() + 1));
            for (const char* name : {"q.bias", "norm.weight"})
                tensors.emplace_back(prefix + name, noiseOf({width}, tensors.size() + 1, 2));
        }
        const Model checkpoint = modelOf(tensors, Layout::PyTorch);
        const std::string text = fmt::format(transformer, fmt::arg("attention", attention), fmt::arg("inputs", inputs));
        for (const bool decodes : {false, true}) {
            Progress progress;
            const sketch::Compiled compiled = sketch::compile(text, checkpoint, progress, {.decodes = decodes});
            if (compiled.mistake)
                fail(*compiled.mistake);
            (decodes ? stepped : whole) = sketch::withSketch(checkpoint, compiled);
        }
    }

    /// The whole graph's, at each position.
    std::vector<Values> logitsOf(Ids ids, Inputs inputs = {}, const SessionOptions& options = {.fuse = false}) const {
        Progress progress;
        inputs["input_ids"] = rowOf(ids);
        const Values all = valuesOf(Session(whole, options).run(inputs, progress).front().tensor);
        std::vector<Values> rows;
        for (auto row = all.begin(); row != all.end(); row += vocabulary)
            rows.emplace_back(row, row + vocabulary);
        return rows;
    }

    Model whole;
    Model stepped;
};

/// A graph of one CachedAttention, whose queries, keys and values are looked up by token. Its output is the logits.
struct LoneAttention {
    std::int64_t heads;
    std::int64_t keyHeads;
    std::int64_t depth;
    std::int64_t valueWidth;
    std::int64_t window = 0;
    float softcap = 0;
    std::int64_t reach = 0;

    Values queries = noise(vocabulary * heads * depth, 1, 4);
    Values keys = noise(vocabulary * keyHeads * depth, 2);
    Values values = noise(vocabulary * keyHeads * valueWidth, 3);
    Values bias = noise(heads * (2 * reach + 1), 4, 2);

    Model model() const {
        GraphBuilder builder;
        builder.graph.opsets.push_back({std::string(decoding::domain), 1});
        builder.input("input_ids", "1,n", ElementType::I64)
            .integers("last", {-1})
            .weight("bias", tensorOf(DType::F32, {static_cast<std::uint64_t>(heads), bias.size() / heads}, bias));
        for (const auto& [name, table] : {std::pair<std::string, Values>("q", queries), {"k", keys}, {"v", values}})
            builder.weight(name + "s", tensorOf(DType::F32, {vocabulary, table.size() / vocabulary}, table))
                .node(name, "Gather", {name + "s", "input_ids"});
        builder.node("all", std::string(decoding::attention), {"q", "k", "v", reach > 0 ? "bias" : ""},
                     {{"q_num_heads", heads}, {"kv_num_heads", keyHeads}, {"window", window}, {"softcap", softcap}});
        builder.graph.nodes.back().domain = decoding::domain;
        return builder.node("logits", "Gather", {"all", "last"}, {{"axis", std::int64_t{1}}}).output("logits").model();
    }

    /// The last token's weights, [heads, keys], and its result, computed plainly.
    std::pair<Values, Values> plainly(Ids ids) const {
        const std::int64_t count = std::ssize(ids);
        Values weights(heads * count);
        Values result(heads * valueWidth);
        for (std::int64_t head = 0; head < heads; ++head) {
            const auto rowAt = [&](std::int64_t key) { return ids[key] * keyHeads + head / (heads / keyHeads); };
            const double* query = &queries[(ids.back() * heads + head) * depth];
            const std::span row = std::span(weights).subspan(head * count, count);
            for (std::int64_t key = window > 0 ? std::max<std::int64_t>(count - window, 0) : 0; key < count; ++key) {
                double score =
                    std::inner_product(query, query + depth, &keys[rowAt(key) * depth], 0.0) / std::sqrt(depth);
                score = softcap > 0 ? softcap * std::tanh(score / softcap) : score;
                score += reach > 0 ? bias[head * (2 * reach + 1) + std::max(key + 1 - count, -reach) + reach] : 0;
                row[key] = std::exp(score);
            }
            const double total = std::accumulate(row.begin(), row.end(), 0.0);
            for (std::int64_t key = 0; key < count; ++key) {
                row[key] /= total;
                for (std::int64_t index = 0; index < valueWidth; ++index)
                    result[head * valueWidth + index] += row[key] * values[rowAt(key) * valueWidth + index];
            }
        }
        return {weights, result};
    }
};

/// Its logits are the sum of all rows so far, which a state carries. Rows are negated in a sequence of more than 8.
Model summingModel(const Tensor& table) {
    return GraphBuilder()
        .input("input_ids", "1,n", ElementType::I64)
        .input("past.0", "1,1,4")
        .input("sequence_length", "1", ElementType::I64)
        .weight("table", table)
        .integers("axes", {1})
        .node("rows", "Gather", {"table", "input_ids"})
        .node("length", "Cast", {"sequence_length"}, {{"to", idOf(ElementType::F32)}})
        .node("limit", "Constant", {}, {{"value_float", 8.0F}})
        .node("isLong", "Greater", {"length", "limit"})
        .node("negated", "Neg", {"rows"})
        .node("signed", "Where", {"isLong", "negated", "rows"})
        .node("sum", "ReduceSum", {"signed", "axes"})
        .node("present.0", "Add", {"past.0", "sum"})
        .node("logits", "Identity", {"present.0"})
        .output("logits")
        .output("present.0")
        .model();
}

}  // namespace

class DecoderTest : public QObject {
    Q_OBJECT

    Progress m_progress;

private slots:
    void cleanup() {
        hwy::SetSupportedTargetsForTest(0);
        setThreadCount(0);
    }

    void steppingEqualsTheWholeGraph_data() {
        QTest::addColumn<QString>("attention");
        QTest::newRow("causal") << causal;
        QTest::newRow("window") << "attend(q, k, v, 4, 2, causal=true, window=7)";
        QTest::newRow("softcap") << "attend(q, k, v, 4, 2, causal=true, softcap=1.5, scale=0.7)";
        QTest::newRow("bias") << "attend(q, k, v, 4, 2, causal=true, distance_bias=distances)";
        QTest::newRow("shared") << "attend(q, k, v, 4, 2, causal=true) + attend(y, k, v, 4, 2, causal=true, window=3)";
    }
    void steppingEqualsTheWholeGraph() {
        QFETCH(QString, attention);
        const Transformer model(attention.toStdString());
        const Ints ids = idsOf(70);
        const std::vector<Values> wanted = model.logitsOf(ids);
        QVERIFY_BELOW(errorOf(model.logitsOf(ids, {}, {}).back(), wanted.back()), 1e-4);
        for (const bool fuses : {true, false}) {
            Decoder decoder(model.stepped, {.session = {.fuse = fuses}});
            for (std::size_t count = 5; count <= ids.size(); ++count)
                QVERIFY_BELOW(errorOf(decoder.logitsAfter(Ids(ids).first(count), m_progress), wanted[count - 1]), 1e-4);
        }
    }

    void crossAttentionSeesTheLatestEncoding() {
        const Transformer model(fmt::format("{} + attend(y, layer.k(memory, bias=false), layer.v(memory, bias=false), "
                                            "4, 2, cross=true)",
                                            causal),
                                "input memory: f32[batch, frames, 32]");
        Decoder decoder(model.stepped);
        const Ints ids = idsOf(6);
        QCOMPARE(decoder.encoderInputs().at(0).name, "memory");
        QVERIFY_CONTAINS(attempt([&] { decoder.logitsAfter(ids, m_progress); }).error().cause, "encoder");
        for (const std::uint64_t frames : {150, 9}) {
            const Inputs inputs{{"memory", noiseOf({1, frames, width}, frames)}};
            const std::vector<Values> wanted = model.logitsOf(ids, inputs);
            decoder.encode(inputs, m_progress);
            for (const std::size_t count : {4, 5, 6})
                QVERIFY_BELOW(errorOf(decoder.logitsAfter(Ids(ids).first(count), m_progress), wanted[count - 1]), 1e-4);
            const AttentionRows rows = decoder.observe(ids, m_progress).attention.at(3);
            QVERIFY(rows.isCross && rows.layer == 1 && rows.keys == frames);
        }
    }

    void anEncoderThatNothingReadsKeepsItsInputs() {
        const Model checkpoint = modelOf({{"table.weight", counting({3, 2})}}, Layout::PyTorch);
        constexpr auto text = "sketch 2\nlayout pytorch\ninput input_ids: i64[batch, sequence]\n"
                              "input decoder_input_ids: i64[batch, reply]\nfn predict(x) {\nreturn x\n}\n"
                              "output logits = predict(table(decoder_input_ids))\n";
        Decoder decoder(
            sketch::withSketch(checkpoint, sketch::compile(text, checkpoint, m_progress, {.decodes = true})));
        QCOMPARE(decoder.encoderInputs().size(), 1U);
        decoder.encode({{"input_ids", rowOf(idsOf(4))}}, m_progress);
        QCOMPARE(decoder.logitsAfter(Ints{2}, m_progress)[1], 5.0F);
    }

    void chunksOfAnyLengthGiveTheSame() {
        const Transformer model;
        const Ints ids = idsOf(130);
        const std::vector<Values> wanted = model.logitsOf(ids);
        for (const std::size_t chunk : {1, 7, 63, 64, 65, 129, 130}) {
            Decoder decoder(model.stepped, {.chunkLength = chunk});
            QVERIFY_BELOW(errorOf(decoder.logitsAfter(ids, m_progress), wanted.back()), 1e-4);
        }
    }

    void onlyNewTokensAreComputed() {
        std::atomic<std::size_t> reads = 0;
        const auto source = std::make_shared<WatchedSource>(noiseOf({vocabulary, width}, 2), [&] { ++reads; });
        const Transformer model(causal, "", matricesOf(DType::F32), Tensor(DType::F32, {vocabulary, width}, source));
        Decoder decoder(model.stepped, {.chunkLength = 16});
        Ints ids;
        std::mt19937 random(5);
        for (int turn = 0; turn < 12; ++turn) {
            const Ints before = ids;
            ids.resize(random() % (ids.size() + 1));
            std::ranges::copy(idsOf(ids.empty() ? 70 : random() % 3 * 9, turn), std::back_inserter(ids));
            const Values wanted = model.logitsOf(ids).back();
            const std::size_t fresh = ids.end() - std::ranges::mismatch(ids, before).in1;
            reads = 0;
            QVERIFY_BELOW(errorOf(decoder.logitsAfter(ids, m_progress), wanted), 1e-4);
            // Each of the two layers reads a row for each token.
            QVERIFY(reads >= fresh && reads <= 2 * std::max<std::size_t>(fresh, 1));
        }
    }

    void aStepThatIsCancelledHalfWayLeavesNoTrace() {
        Progress* victim = nullptr;
        std::atomic<int> readsLeft = 0;
        const auto source = std::make_shared<WatchedSource>(noiseOf({vocabulary, width}, 2), [&] {
            if (--readsLeft == 0)
                victim->cancel();
        });
        const Transformer model(causal, "", matricesOf(DType::F32), Tensor(DType::F32, {vocabulary, width}, source));
        const Ints ids = idsOf(30);
        Ints others = idsOf(40, 2);
        std::copy_n(ids.begin(), 10, others.begin());
        const Values wanted = model.logitsOf(ids).back();
        const Values wantedOfOthers = model.logitsOf(others).back();
        Decoder decoder(model.stepped, {.chunkLength = 8});
        decoder.logitsAfter(ids, m_progress);
        for (const int reads : {1, 12, 25}) {
            Progress progress;
            victim = &progress;
            readsLeft = reads;
            QCOMPARE(attempt([&] { decoder.logitsAfter(others, progress); }).error().code, ErrorCode::Cancelled);
            if (reads == 12)
                QVERIFY_BELOW(errorOf(decoder.logitsAfter(others, m_progress), wantedOfOthers), 1e-4);
            QVERIFY_BELOW(errorOf(decoder.logitsAfter(ids, m_progress), wanted), 1e-4);
        }
        QVERIFY_CONTAINS(attempt([&] { decoder.logitsAfter(Ints{ids[0], 99}, m_progress); }).error().cause, "99");
        QVERIFY_BELOW(errorOf(decoder.logitsAfter(ids, m_progress), wanted), 1e-4);
    }

    void attentionEqualsAPlainComputationOnEveryProcessor() {
        const Ints ids = idsOf(2100);
        for (const LoneAttention& attention : {LoneAttention{1, 1, 5, 3},
                                               {4, 2, 8, 20, 100},
                                               {3, 1, 16, 64, 0, 2},
                                               {4, 1, 6, 8, 0, 0, 9},
                                               {7, 1, 4, 4, 1500}}) {
            const Model model = attention.model();
            for (const std::size_t count : {1, 63, 65, 129, 300, 2100}) {
                const auto [weights, result] = attention.plainly(Ids(ids).first(count));
                hwy::SetSupportedTargetsForTest(0);
                for (const auto target : hwy::SupportedAndGeneratedTargets()) {
                    hwy::SetSupportedTargetsForTest(target);
                    Decoder decoder(model);
                    QVERIFY_BELOW(errorOf(decoder.logitsAfter(Ids(ids).first(count), m_progress), result), 1e-4);
                    const Observation seen = decoder.observe(Ids(ids).first(count), m_progress);
                    QVERIFY_BELOW(errorOf(seen.attention.at(0).weights, weights), 1e-4);
                    // The best one alone takes the longest.
                    if (count > 300)
                        break;
                }
            }
        }
    }

    void observingLeavesTheSequenceAlone() {
        const Transformer model;
        const Ints ids = idsOf(20);
        const std::vector<Values> wanted = model.logitsOf(ids);
        Decoder decoder(model.stepped);
        decoder.logitsAfter(Ids(ids).first(15), m_progress);
        for (const std::size_t count : {4, 15, 1, 18}) {
            const Observation seen = decoder.observe(Ids(ids).first(count), m_progress);
            QCOMPARE(seen.attention.size(), 2U);
            QVERIFY(seen.attention[1].layer == 1 && seen.attention[1].heads == 4 && seen.attention[1].keys == count);
            QCOMPARE(seen.residuals.shape(), (Shape{3, width}));
            QCOMPARE(valuesOf(sliced(seen.residuals, 0, 0, 1)),
                     valuesOf(sliced(tensorAt(model.whole, "embed.weight"), 0, ids[count - 1], 1)));
            QVERIFY_BELOW(errorOf(valuesOf(sliced(seen.lens, 0, 2, 1)), wanted[count - 1]), 1e-4);
        }
        QVERIFY_BELOW(errorOf(decoder.logitsAfter(ids, m_progress), wanted.back()), 1e-4);
    }

    void aStateIsReplayedAndALongSequenceRestarts() {
        const Values table = noise(vocabulary * 4, 1);
        Decoder decoder(summingModel(tensorOf(DType::F32, {vocabulary, 4}, table)),
                        {.restartsAfter = 8, .chunkLength = 3});
        Ints ids;
        std::mt19937 random(3);
        for (int turn = 0; turn < 200; ++turn) {
            ids.resize(turn % 3 == 0 ? random() % (ids.size() + 1) : ids.size());
            std::ranges::copy(idsOf(random() % 4 + (ids.empty() ? 1 : 0), turn), std::back_inserter(ids));
            Values wanted(4);
            for (std::size_t index = 0; index < 4 * ids.size(); ++index)
                wanted[index % 4] += (ids.size() > 8 ? -1 : 1) * table[4 * ids[index / 4] + index % 4];
            QVERIFY_BELOW(errorOf(decoder.logitsAfter(ids, m_progress), wanted), 1e-6);
            if (turn % 4 == 0)
                decoder.observe(Ids(ids).first(1 + random() % ids.size()), m_progress);
        }
    }

    void weightsStayInTheirStoredType_data() {
        QTest::addColumn<QString>("type");
        for (const char* type : {"f16", "bf16", "q8_0"})
            QTest::newRow(type) << type;
    }
    void weightsStayInTheirStoredType() {
        QFETCH(QString, type);
        const bool isQuantised = type == "q8_0";
        const Transformer model(causal, "", isQuantised ? blocksOf : matricesOf(*dtypeNamed(type.toStdString())));
        const Ints ids = idsOf(70);
        const std::vector<Values> wanted = Transformer().logitsOf(ids);
        // A session is exact. Only a decoder rounds, and only for quantised weights.
        QVERIFY_BELOW(errorOf(model.logitsOf(ids, {}, {}).back(), wanted.back()), 1e-4);
        Decoder decoder(model.stepped);
        for (const std::size_t count : {68, 69, 70})
            QVERIFY_BELOW(errorOf(decoder.logitsAfter(Ids(ids).first(count), m_progress), wanted[count - 1]),
                          isQuantised ? 0.05 : 1e-4);
        QCOMPARE(decoder.cacheBytes(), 2U * 128 * 2 * (8 + 16) * (isQuantised ? 2 : 4));
        QCOMPARE(cacheBytesFor(model.stepped, 70), decoder.cacheBytes());

        const auto session = std::make_shared<Session>(model.whole);
        const Inputs inputs{{"input_ids", rowOf(ids)}};
        const std::vector<StepProfile> steps = session->profile(inputs, 1, m_progress);
        const auto isStored = [&](const StepProfile& step) {
            return step.implementation.starts_with(type.toStdString());
        };
        // Four in each layer, and both uses of the tied embedding, which is packed once.
        QCOMPARE(std::ranges::count_if(steps, isStored), 10);
        QCOMPARE(session->packedWeightCount(), 15U);
        const GraphNode& node = *std::ranges::find(session->graph().nodes, "Transpose", &GraphNode::op);
        QCOMPARE(valuesOf(ActivationCache(session, inputs).valueOf(node.outputs[0], m_progress)),
                 valuesOf(permuted(tensorAt(model.whole, "blocks.0.q.weight"), {1, 0})));
    }

    void aTransposedWeightOfF32IsNotCopiedTwice() {
        const Model model = GraphBuilder()
                                .input("x", "1,3,512")
                                .weight("w", noiseOf({256, 512}, 1))
                                .node("turned", "Transpose", {"w"})
                                .node("y", "MatMul", {"x", "turned"})
                                .output("y")
                                .model();
        const Inputs inputs{{"x", noiseOf({1, 3, 512}, 2)}};
        const auto outputOf = [&](const SessionOptions& options) {
            return valuesOf(Session(model, options).run(inputs, m_progress).front().tensor);
        };
        constexpr std::uint64_t limit = 256 * 512 * 6;
        QVERIFY_BELOW(errorOf(outputOf({.memoryLimit = limit}), outputOf({.fuse = false})), 1e-5);
        QCOMPARE(attempt([&] { outputOf({.fuse = false, .memoryLimit = limit}); }).error().code,
                 ErrorCode::LimitExceeded);
    }

    void theNumberOfThreadsChangesNothing() {
        const Transformer model(causal, "", blocksOf);
        const Ints ids = idsOf(300);
        std::vector<std::vector<float>> results;
        for (const unsigned threads : {1, 3}) {
            setThreadCount(threads);
            Decoder decoder(model.stepped);
            decoder.logitsAfter(Ids(ids).first(299), m_progress);
            const std::span<const float> logits = decoder.logitsAfter(ids, m_progress);
            results.emplace_back(logits.begin(), logits.end());
        }
        QVERIFY(results[0] == results[1]);
    }

    void aStandingTeamDoesEachItemOnceAndPassesFailuresOn() {
        setThreadCount(4);
        std::vector<std::size_t> sums(9);
        const Result<> outcome = attempt([&] {
            withStandingTeam([&] {
                for (int round = 0; round < 2000; ++round) {
                    parallelFor(sums.size(), [&](std::size_t item, unsigned) {
                        parallelFor(2, [&](std::size_t inner, unsigned) { sums[item] += inner; });
                    });
                }
                parallelFor(8, [](std::size_t, unsigned) { fail(ErrorCode::Corrupt, "as planned"); });
            });
        });
        QCOMPARE(outcome.error().cause, "as planned");
        QCOMPARE(sums, std::vector<std::size_t>(9, 2000));
    }
};

QTEST_GUILESS_MAIN(DecoderTest)
#include "decoder_test.moc"
