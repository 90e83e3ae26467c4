// Runs of a model and its quantised, narrowed or folded twin. tests/interop/test_twins.py has onnxruntime make them.
#include "core/api/running/comparison.h"
#include "tests/support/graphs.h"

#include <cfloat>

using namespace ember;
using namespace ember::api;
using namespace ember::runtime;
using namespace ember::test;
using Values = std::vector<double>;

namespace {

Tensor floats(const Values& values) {
    return tensorOf(DType::F32, {1, values.size()}, values);
}

api::ComparedRuns compareGraphs(const GraphBuilder& ours, const GraphBuilder& theirs, const Inputs& inputs) {
    Progress progress;
    Session first(ours.model());
    Session second(theirs.model());
    return compareRuns(first, second, inputs, defaultRunTolerance, progress);
}

Names pairsOf(const api::ComparedRuns& comparison) {
    Names pairs;
    for (const ValueComparison& value : comparison.values)
        pairs.push_back(value.name + (value.diverges ? " differs from " : " is ") + value.otherName);
    return pairs;
}

GraphBuilder attention(double hidden, double gain = 1) {
    GraphBuilder graph;
    graph.input("x", "1,3").input("padding", "1,3").weight("gain", floats({gain}));
    return graph.node("hidden", "Constant", {}, {{"value", floats({hidden})}})
        .node("mask", "Mul", {"padding", "hidden"})
        .node("scores", "Add", {"x", "mask"})
        .node("boosted", "Add", {"scores", "gain"})
        .node("y", "Softmax", {"boosted"})
        .output("y");
}

}  // namespace

class RunComparisonTest : public QObject {
    Q_OBJECT

private slots:
    void anActivationThatQuantisationHasDroppedPairsWithTheDequantisedValue() {
        GraphBuilder plain;
        plain.input("x", "1,2").node("layer", "Neg", {"x"}).node("active", "Relu", {"layer"});
        plain.node("y", "Abs", {"active"}).output("y");
        GraphBuilder quantised;
        quantised.input("x", "1,2").weight("step", tensorOf(DType::F32, {}, {0.5})).node("active", "Neg", {"x"});
        quantised.node("codes", "QuantizeLinear", {"active", "step"})
            .node("wide", "DequantizeLinear", {"codes", "step"});
        quantised.node("y", "Abs", {"wide"}).output("y");
        const Inputs inputs{{"x", floats({20, -3})}};
        QCOMPARE(pairsOf(compareGraphs(plain, quantised, inputs)),
                 (Names{"layer is active", "active is wide", "y is y"}));
        QCOMPARE(pairsOf(compareGraphs(quantised, plain, inputs)),
                 (Names{"active is layer", "wide is active", "y is y"}));
    }

    void aLayerThatHasTakenInItsNormPairsWithTheNorm() {
        const auto one = [](double value) { return tensorOf(DType::F32, {1}, {value}); };
        GraphBuilder plain;
        plain.input("x", "1,1")
            .weight("w", floats({2}))
            .weight("gain", one(3))
            .weight("zero", one(0))
            .weight("one", one(1));
        plain.node("layer", "MatMul", {"x", "w"})
            .node("normed", "BatchNormalization", {"layer", "gain", "zero", "zero", "one"});
        plain.node("y", "Abs", {"normed"}).output("y");
        GraphBuilder folded;
        folded.input("x", "1,1")
            .weight("w", floats({6}))
            .node("layer", "MatMul", {"x", "w"})
            .node("y", "Abs", {"layer"})
            .output("y");
        QCOMPARE(pairsOf(compareGraphs(plain, folded, {{"x", floats({1})}})), (Names{"normed is layer", "y is y"}));
    }

    void numbersThatTwoExportsHappenToShareDoNotPair() {
        GraphBuilder first;
        first.input("x", "1,2").node("1", "Neg", {"x"}).node("2", "Abs", {"1"}).node("y", "Sqrt", {"2"}).output("y");
        GraphBuilder second;
        second.input("x", "1,2").node("2", "Neg", {"x"}).node("3", "Abs", {"2"}).node("y", "Sqrt", {"3"}).output("y");
        QCOMPARE(pairsOf(compareGraphs(first, second, {{"x", floats({4, 9})}})), Names{"y is y"});
    }

    void aClampedMaskNeitherDivergesNorHidesAnError() {
        const Inputs inputs{{"x", floats({1, 2, 3})}, {"padding", floats({0, 0, 1})}};
        QCOMPARE(pairsOf(compareGraphs(attention(-FLT_MAX), attention(-1e4), inputs)),
                 (Names{"mask is mask", "scores is scores", "boosted is boosted", "y is y"}));
        QCOMPARE(pairsOf(compareGraphs(attention(-FLT_MAX), attention(-FLT_MAX, 2), inputs)).at(2),
                 "boosted differs from boosted");
        QCOMPARE(pairsOf(compareGraphs(attention(-FLT_MAX), attention(-1), inputs)).at(0), "mask differs from mask");
    }

    void inputsWhoseNamesDifferTakeThoseThatAreLeft() {
        GraphBuilder first;
        first.input("a", "1,1").input("b", "1,1").node("y", "Sub", {"a", "b"}).output("y");
        GraphBuilder second;
        second.input("b", "1,1").input("other", "1,1").node("y", "Sub", {"other", "b"}).output("y");
        QCOMPARE(pairsOf(compareGraphs(first, second, {{"a", floats({5})}, {"b", floats({2})}})), Names{"y is y"});
    }
};

QTEST_GUILESS_MAIN(RunComparisonTest)
#include "run_comparison_test.moc"
