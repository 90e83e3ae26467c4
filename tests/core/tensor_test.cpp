#include "core/tensor/small_float.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <hwy/targets.h>

#include <bit>
#include <cmath>
#include <random>

using namespace ember;
using namespace ember::test;
using Values = std::vector<double>;

class TensorTest : public QObject {
    Q_OBJECT

private slots:
    void cleanup() { hwy::SetSupportedTargetsForTest(0); }

    void castsRoundToNearestEven() {
        const Tensor ties = tensorOf(DType::F32, {4}, {2049, 2051, 65519, 0x1p-25});
        QCOMPARE(valuesOf(cast(ties, DType::F16)), (Values{2048, 2052, 65504, 0}));
        QCOMPARE(valuesOf(cast(tensorOf(DType::F32, {2}, {257, 259}), DType::BF16)), (Values{256, 260}));
        QCOMPARE(valuesOf(cast(tensorOf(DType::F32, {4}, {0.5, 1.5, 2.5, -3.5}), DType::I8)), (Values{0, 2, 2, -4}));
    }

    void wideValuesAreRoundedOnce() {
        // Through f32 or f64 these would first land on a tie, and then go down.
        QCOMPARE(valuesOf(cast(tensorOf(DType::F64, {1}, {2049 + 0x1p-30}), DType::F16)), (Values{2050}));
        const std::int64_t aboveTie = (std::int64_t{257} << 52) + 1;
        const Tensor wide(DType::I64, {1}, Bytes::copyOf(std::as_bytes(std::span(&aboveTie, 1))));
        QCOMPARE(valuesOf(cast(wide, DType::BF16)), (Values{258 * 0x1p52}));
    }

    void integersSaturate() {
        const auto witness = std::make_shared<CastWitness>();
        const Tensor wild = tensorOf(DType::F64, {4}, {-1, 256, NAN, 7});
        QCOMPARE(valuesOf(cast(wild, DType::U8, witness)), (Values{0, 255, 0, 7}));
        QVERIFY(witness->overflow);
        QCOMPARE(cast(tensorOf(DType::F64, {1}, {0x1p63}), DType::I64).elementText(0), "9223372036854775807");
    }

    void smallFloatsSurviveARoundTrip() {
        for (const DType dtype : allDTypes()) {
            if (kindOf(dtype) != Kind::Float || sizeOf(dtype) > 2)
                continue;
            for (unsigned bits = 0; bits < 1U << (8 * sizeOf(dtype)); ++bits) {
                if (const double value = decodeSmallFloat(dtype, bits); !std::isnan(value))
                    QCOMPARE(encodeSmallFloat(dtype, value), bits);
            }
        }
        QCOMPARE(decodeSmallFloat(DType::F8E4M3, 0x7e), 448.0);
        QCOMPARE(decodeSmallFloat(DType::F8E5M2, 0x7b), 57344.0);
        QCOMPARE(decodeSmallFloat(DType::F8E4M3FNUZ, 0x7f), 240.0);
    }

    void everySimdTargetAgreesWithTheScalarCast() {
        std::mt19937 random(1);
        std::vector<std::uint32_t> patterns(20'011);
        for (std::uint32_t& pattern : patterns)
            pattern = random() & (random() % 2 == 0 ? 0xfffff000 : 0xffffffff);  // the mask makes ties common
        const Tensor floats(DType::F32, {patterns.size()}, Bytes::copyOf(std::as_bytes(std::span(patterns))));
        for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
            hwy::SetSupportedTargetsForTest(target);
            for (const DType half : {DType::F16, DType::BF16}) {
                const auto witness = std::make_shared<CastWitness>();
                const Values rounded = valuesOf(cast(floats, half, witness));
                for (std::size_t index = 0; index < patterns.size(); ++index) {
                    const auto before = std::bit_cast<float>(patterns[index]);
                    const double expected = decodeSmallFloat(half, encodeSmallFloat(half, before));
                    QVERIFY2(rounded[index] == expected || (std::isnan(expected) && std::isnan(rounded[index])),
                             hwy::TargetName(target));
                }
                QVERIFY(half == DType::BF16 || (witness->overflow && witness->underflow));
            }
        }
    }

    void elementsReadAsTheirShortestText() {
        QCOMPARE(tensorOf(DType::F32, {}, {0.001}).elementText(0), "0.001");
        QCOMPARE(tensorOf(DType::F16, {}, {0.1}).elementText(0), "0.1");
        QCOMPARE(tensorOf(DType::F16, {}, {65504}).elementText(0), "65504");
        QCOMPARE(tensorOf(DType::Bool, {}, {0}).elementText(0), "false");
        QCOMPARE(tensorOf(DType::I64, {}, {-1}).elementText(0), "-1");
    }

    void viewsGiveLogicalOrder() {
        QCOMPARE(valuesOf(permuted(counting({2, 3}), {1, 0})), (Values{0, 3, 1, 4, 2, 5}));
        QCOMPARE(valuesOf(sliced(counting({2, 3}), 1, 1, 2)), (Values{1, 2, 4, 5}));
        QCOMPARE(valuesOf(sliced(counting({2, 3}), 0, 1, 1)), (Values{3, 4, 5}));
        QCOMPARE(valuesOf(permuted(cast(counting({2, 2}), DType::I8), {1, 0})), (Values{0, 2, 1, 3}));
    }

    void anyRangeOfAPermutationIsRight() {
        const Tensor view = permuted(counting({5, 70, 3}), {2, 0, 1});
        std::mt19937 random(2);
        Scratch scratch;
        for (int round = 0; round < 200; ++round) {
            const std::uint64_t first = random() % view.elementCount();
            Values values(random() % (view.elementCount() - first) + 1);
            view.readValues(first, values, scratch);
            for (std::size_t offset = 0; offset < values.size(); ++offset) {
                const Shape index = indexAt(view.shape(), first + offset);
                QCOMPARE(values[offset], static_cast<double>(index[1] * 210 + index[2] * 3 + index[0]));
            }
        }
    }

    void impossibleTensorsAreRefused() {
        QCOMPARE(attempt([] { strided(counting({6}), {2, 3}, {3, 1}, 1); }).error().code, ErrorCode::Corrupt);
        QCOMPARE(attempt([] { strided(counting({6}), {3}, {UINT64_MAX / 2 + 1}, 0); }).error().code,
                 ErrorCode::Corrupt);
        QCOMPARE(attempt([] { elementCount({1ULL << 32, 1ULL << 32}); }).error().code, ErrorCode::LimitExceeded);
        QCOMPARE(attempt([] { return Tensor(DType::F32, {2}, Bytes()); }).error().code, ErrorCode::Corrupt);
    }
};

QTEST_GUILESS_MAIN(TensorTest)
#include "tensor_test.moc"
