// What the health check reads, and how roles change its verdicts. diff_test.cpp has a case for each finding.
#include "core/analysis/health/health_cache.h"
#include "core/api/edit_context.h"
#include "core/edit/edit.h"
#include "tests/support/graphs.h"

#include <atomic>
#include <cmath>

using namespace ember;
using namespace ember::test;

namespace {

/// Counts how often its elements are read.
struct CountedSource final : ElementSource {
    explicit CountedSource(Tensor tensor) : values(std::move(tensor)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        ++reads;
        return values.read(first, count, scratch);
    }
    void verifyUnchanged() const override {}

    Tensor values;
    mutable std::atomic<int> reads = 0;
};

Names linesOf(const Diagnostics& findings) {
    Names lines;
    lines.reserve(findings.size());
    for (const Diagnostic& finding : findings)
        lines.push_back(std::string(nameOf(finding.severity)) + " " + finding.check + " " + finding.path);
    return lines;
}

Names findingsOf(const Model& model) {
    Progress progress;
    return linesOf(checkHealth(model, progress));
}

}  // namespace

class HealthTest : public QObject {
    Q_OBJECT

private slots:
    void resultsOutliveAnEditOfAnotherTensor() {
        const auto source = std::make_shared<CountedSource>(tensorOf(DType::F32, {3}, {1, NAN, 2}));
        const Model model = modelOf({{"a", Tensor(DType::F32, {3}, source)}, {"b", counting({3})}});
        HealthCache cache;
        Progress progress;
        cache.check(model, ParamMap(model), HealthCache::unasked, progress);
        QVERIFY(source->reads.exchange(0) > 0);
        const Snapshot after = applyEdit(model, {"fill", {{"path", "b"}}}, api::editContext(), progress).model;
        QCOMPARE(linesOf(cache.check(*after, ParamMap(*after), HealthCache::unasked, progress).findings),
                 (Names{"error nan a", "warning all_zero b"}));
        QCOMPARE(source->reads.load(), 0);
    }

    void nothingBeyondTheBudgetIsReadUnasked() {
        const auto large = std::make_shared<CountedSource>(counting({30}));
        const Model model = modelOf({{"large", Tensor(DType::F32, {30}, large)}, {"small", counting({10})}});
        const ParamMap params(model);
        HealthCache cache;
        Progress progress;
        for (int repeat = 0; repeat < 2; ++repeat)
            QCOMPARE(cache.check(model, params, 100, progress).skipped.bytes, 120U);
        QCOMPARE(large->reads.load(), 0);
        QCOMPARE(cache.check(model, params, HealthCache::everything, progress).skipped.tensors, 0U);
        QCOMPARE(cache.check(model, params, 100, progress).skipped.tensors, 0U);
    }

    void causalMasksAndTiedWeightsAreNoFaults() {
        const auto mask = [] { return tensorOf(DType::F32, {1, 1, 3, 3}, {1, 0, 0, 1, 1, 0, 1, 1, 1}); };
        const Tensor table = tensorOf(DType::F32, {2, 2}, {1, 2, 3, 4});
        const Model model = modelOf(
            {{"wte.weight", table}, {"h.0.attn.bias", mask()}, {"h.1.attn.bias", mask()}, {"lm_head.weight", table}});
        QCOMPARE(findingsOf(model), Names{"note duplicate lm_head.weight"});
        QCOMPARE(summarise(ParamMap(model)).parameters, 4U);
    }

    void onlyABoundMayBeInfinite() {
        const auto findingsWith = [](const char* op, double value) {
            GraphBuilder builder;
            builder.input("x", "2").weight("c", tensorOf(DType::F32, {}, {value})).node("y", op, {"x", "c"});
            return findingsOf(builder.output("y").model());
        };
        QCOMPARE(findingsWith("Max", -HUGE_VAL), Names());
        QCOMPARE(findingsWith("Max", NAN), Names{"error nan c"});
        QCOMPARE(findingsWith("Mul", -HUGE_VAL), Names{"error inf c"});
    }
};

QTEST_GUILESS_MAIN(HealthTest)
#include "health_test.moc"
