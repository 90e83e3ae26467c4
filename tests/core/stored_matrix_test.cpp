#include "core/base/parallel.h"
#include "core/base/platform/mapped_file.h"
#include "core/runtime/stored/stored_matrix.h"
#include "core/tensor/quant/ggml_blocks.h"
#include "core/tensor/small_float.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

#include <fmt/format.h>
#include <hwy/targets.h>

#include <cmath>
#include <fstream>
#include <numbers>
#include <random>

using namespace ember;
using namespace ember::runtime::stored;
using namespace ember::test;
namespace stored = ember::runtime::stored;

namespace {

using Index = std::int64_t;
using Floats = std::vector<float>;
using Values = std::vector<double>;
using Random = std::mt19937;

struct Type {
    const char* name;
    std::uint32_t id;
    std::vector<int> halves;  ///< Where a block has its scale and its minimum.
    int inputBits;            ///< What the input is rounded to; zero for not at all.
};

const std::vector<Type> types{
    {"f32", 0, {}, 0},         {"f16", 1, {}, 0},       {"bf16", 30, {}, 0},     {"q4_0", 2, {0}, 8},
    {"q4_1", 3, {0, 2}, 8},    {"q5_0", 6, {0}, 8},     {"q5_1", 7, {0, 2}, 8},  {"q8_0", 8, {0}, 16},
    {"q2_k", 10, {80, 82}, 8}, {"q3_k", 11, {108}, 8},  {"q4_k", 12, {0, 2}, 8}, {"q5_k", 13, {0, 2}, 8},
    {"q6_k", 14, {208}, 8},    {"iq4_nl", 20, {0}, 16}, {"iq4_xs", 23, {0}, 16},
};

const Type& typeNamed(std::string_view name) {
    return *std::ranges::find(types, name, &Type::name);
}

/// The least width from `wanted` on that the type can have.
Index widthFor(const Type& type, Index wanted) {
    const Index length = gguf::blockTypeWithId(type.id)->length;
    return (wanted + length - 1) / length * length;
}

Floats randomFloats(Index count, Random& random) {
    Floats values(count);
    for (float& value : values)
        value = static_cast<float>(static_cast<int>(random() % 200001) - 100000) * 2e-5F;
    return values;
}

/// Blocks are random bytes, or all `fill`, but for their scales.
Tensor matrixOf(const Type& type, Index outputs, Index inputs, Random& random, std::optional<int> fill = {}) {
    const Shape shape{static_cast<std::uint64_t>(outputs), static_cast<std::uint64_t>(inputs)};
    if (type.halves.empty()) {
        const Floats values = randomFloats(outputs * inputs, random);
        return tensorOf(*dtypeNamed(type.name), shape, Values(values.begin(), values.end()));
    }
    const gguf::BlockType& blocks = *gguf::blockTypeWithId(type.id);
    std::vector<std::byte> bytes(outputs * inputs / blocks.length * blocks.size);
    for (std::byte& byte : bytes)
        byte = static_cast<std::byte>(fill ? *fill : random());
    for (std::size_t block = 0; block < bytes.size(); block += blocks.size) {
        for (const int at : type.halves)
            store(&bytes[block + at], encodeSmallFloat(DType::F16, randomFloats(1, random)[0] / 64));
    }
    return gguf::dequantisedTensor(blocks, shape, Bytes::owning(std::move(bytes)));
}

/// Values that 8 bits hold exactly, with another scale for every 32.
Floats wholeInput(Index count, Random& random) {
    Floats values(count);
    float scale = 1;
    for (Index index = 0; index < count; ++index) {
        scale = index % 32 == 0 ? 1.0F / static_cast<float>(16 << random() % 4) : scale;
        values[index] = scale * static_cast<float>(index % 16 == 5 ? 127 : static_cast<int>(random() % 255) - 127);
    }
    return values;
}

PackedPtr packed(const MatrixSource& source) {
    Progress progress;
    return pack(source, progress);
}

Floats productOf(const Floats& input, const Tensor& matrix, stored::Precision precision) {
    const Index count = std::ssize(input) / static_cast<Index>(matrix.shape()[1]);
    Floats output(count * matrix.shape()[0], NAN);
    const PackedPtr weights = packed({matrix});
    const Product product{weights.get(), output.data()};
    multiply(input.data(), count, {&product, 1}, precision);
    return output;
}

/// The product in f64, and for each result the sum of its terms' magnitudes.
struct Reference {
    Values results;
    Values magnitudes;

    Reference(const Floats& input, const Tensor& matrix) {
        const Values weights = valuesOf(matrix);
        const auto inputs = static_cast<Index>(matrix.shape()[1]);
        for (const float* row = input.data(); row != input.data() + input.size(); row += inputs) {
            for (const double* line = weights.data(); line != weights.data() + weights.size(); line += inputs) {
                double sum = 0;
                double magnitude = 0;
                for (Index index = 0; index < inputs; ++index) {
                    const double term = row[index] * line[index];
                    sum += term;
                    magnitude += term < 0 ? -term : term;
                }
                results.push_back(sum);
                magnitudes.push_back(magnitude);
            }
        }
    }

    /// The largest, as a share of its magnitude; infinite for NaN.
    double errorOf(const Floats& output) const {
        double largest = 0;
        for (std::size_t index = 0; index < output.size(); ++index) {
            const double error = std::abs(output[index] - results[index]) / (magnitudes[index] + 1e-30);
            largest = std::isnan(error) ? INFINITY : std::max(largest, error);
        }
        return largest;
    }
};

/// What is left of an error where the input loses nothing to 8 bits.
double toleranceOf(const Type& type, stored::Precision precision) {
    return precision == stored::Precision::Rounded && type.inputBits == 16 ? 2e-5 : 3e-6;
}

/// The instruction sets that these kernels are built for here, and some that fall back on those.
std::vector<std::int64_t> targets() {
    hwy::SetSupportedTargetsForTest(0);
    return hwy::SupportedAndGeneratedTargets();
}

std::uint64_t residentFileBytes() {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with("RssFile:"))
            return std::stoull(line.substr(8)) * 1024;
    }
    return 0;
}

}  // namespace

#define VERIFY_CLOSE(reference, output, tolerance)                                                                     \
    do {                                                                                                               \
        const double error_ = (reference).errorOf(output);                                                             \
        QVERIFY2(error_ <= (tolerance),                                                                                \
                 fmt::format("{} on {}", error_, hwy::TargetName(hwy::SupportedTargets() & -hwy::SupportedTargets()))  \
                     .c_str());                                                                                        \
    } while (false)

class StoredMatrixTest : public QObject {
    Q_OBJECT

    static void addTypes() {
        QTest::addColumn<int>("row");
        for (int row = 0; const Type& type : types)
            QTest::newRow(type.name) << row++;
    }

    static const Type& currentType() { return typeNamed(QTest::currentDataTag()); }

private slots:
    void cleanup() {
        hwy::SetSupportedTargetsForTest(0);
        setThreadCount(0);
    }

    void productsEqualThoseOfTheDecodedWeights_data() { addTypes(); }
    void productsEqualThoseOfTheDecodedWeights() {
        const Type& type = currentType();
        Random random(type.id);
        // One output, parts of panels and of tiles, a depth of several parts, and several bands.
        for (const auto [outputs, depth, count] :
             {std::array<Index, 3>{1, 1, 1}, {37, 301, 1}, {16, 64, 3}, {19, 1411, 7}, {3, 27, 203}}) {
            const Tensor matrix = matrixOf(type, outputs, widthFor(type, depth), random);
            const Floats input = wholeInput(count * widthFor(type, depth), random);
            const Reference reference(input, matrix);
            for (const std::int64_t target : targets()) {
                hwy::SetSupportedTargetsForTest(target);
                for (const stored::Precision precision : {stored::Precision::Exact, stored::Precision::Rounded})
                    VERIFY_CLOSE(reference, productOf(input, matrix, precision), toleranceOf(type, precision));
            }
        }
    }

    void roundingCostsNoMoreThanItsBits_data() { addTypes(); }
    void roundingCostsNoMoreThanItsBits() {
        const Type& type = currentType();
        Random random(type.id);
        const Tensor matrix = matrixOf(type, 20, 512, random);
        for (const Index count : {1, 5}) {
            const Floats input = randomFloats(count * 512, random);
            const Reference reference(input, matrix);
            for (const std::int64_t target : targets()) {
                hwy::SetSupportedTargetsForTest(target);
                VERIFY_CLOSE(reference, productOf(input, matrix, stored::Precision::Exact), 3e-6);
                VERIFY_CLOSE(reference, productOf(input, matrix, stored::Precision::Rounded),
                             type.inputBits == 8 ? 2e-3 : 8e-6);
            }
        }
    }

    void theLargestSumsDoNotSaturate_data() { addTypes(); }
    void theLargestSumsDoNotSaturate() {
        const Type& type = currentType();
        Random random(type.id);
        for (const int fill : {0x00, 0x7f, 0x80, 0xff}) {
            const Tensor matrix = matrixOf(type, 2, 256, random, fill);
            for (const Index count : {2, 4}) {
                Floats input(count * 256, 3);
                std::fill_n(input.begin(), 256, -3);
                const Reference reference(input, matrix);
                for (const std::int64_t target : targets()) {
                    hwy::SetSupportedTargetsForTest(target);
                    VERIFY_CLOSE(reference, productOf(input, matrix, stored::Precision::Rounded), 1e-4);
                }
            }
        }
    }

    void nonFiniteInputsReachTheirOwnRow_data() { addTypes(); }
    void nonFiniteInputsReachTheirOwnRow() {
        Random random(1);
        const Tensor matrix = matrixOf(currentType(), 17, 256, random);
        for (const std::int64_t target : targets()) {
            hwy::SetSupportedTargetsForTest(target);
            for (const float odd : {NAN, -NAN, INFINITY, -INFINITY}) {
                for (const Index count : {3, 7}) {
                    Floats input = randomFloats(count * 256, random);
                    // A row of zeros and subnormals has no scale to divide by.
                    std::fill_n(input.begin(), 256, 0);
                    input[40] = 1e-42F;
                    input[256 + random() % 256] = odd;
                    for (const stored::Precision precision : {stored::Precision::Exact, stored::Precision::Rounded}) {
                        const Floats output = productOf(input, matrix, precision);
                        for (Index index = 0; index < std::ssize(output); ++index)
                            QCOMPARE(std::isfinite(output[index]), index / 17 != 1);
                    }
                }
            }
        }
    }

    void everyHalfKeepsItsValue() {
        std::vector<std::byte> bytes(2 << 16);
        for (int bits = 0; bits < 1 << 16; ++bits)
            store(&bytes[2 * bits], static_cast<std::uint16_t>(bits));
        for (const DType dtype : {DType::F16, DType::BF16}) {
            const Tensor matrix(dtype, {1 << 16, 1}, Bytes::copyOf(bytes));
            const Values expected = valuesOf(matrix);
            for (const std::int64_t target : targets()) {
                hwy::SetSupportedTargetsForTest(target);
                QVERIFY(
                    std::ranges::equal(productOf({1}, matrix, stored::Precision::Exact), expected,
                                       [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }));
            }
        }
    }

    void chosenRowsReadBackExactly_data() { addTypes(); }
    void chosenRowsReadBackExactly() {
        const Type& type = currentType();
        Random random(type.id);
        const Index inputs = widthFor(type, 300);
        const Tensor matrix = matrixOf(type, 24, inputs, random);
        const Values expected = valuesOf(matrix);
        std::vector<Index> rows(19);
        std::ranges::generate(rows, [&] { return random() % 24; });
        const PackedPtr weights = packed({reshaped(matrix, {2, 12, matrix.shape()[1]}), false, rows});
        QVERIFY(implementationOf(*weights).starts_with(std::string(type.name) + " "));
        for (Index output = 0; const Index row : rows) {
            Floats values(inputs);
            readRow(*weights, output++, values.data());
            QVERIFY(std::equal(values.begin(), values.end(), expected.begin() + row * inputs));
        }
    }

    void transposedAndLazyTensorsAreRead() {
        Random random(2);
        for (const char* name : {"f32", "f16", "bf16"}) {
            const Tensor matrix = matrixOf(typeNamed(name), 83, 1101, random);
            const Tensor columns = tensorOf(matrix.dtype(), {1101, 83}, valuesOf(permuted(matrix, {1, 0})));
            const Floats input = randomFloats(1101, random);
            const Reference reference(input, matrix);
            for (const MatrixSource& source :
                 {MatrixSource{columns, true}, {permuted(columns, {1, 0})}, {cast(columns, DType::F32), true}}) {
                Floats output(83);
                const PackedPtr weights = packed(source);
                multiply(input.data(), 1, std::array{Product{weights.get(), output.data()}}, stored::Precision::Exact);
                VERIFY_CLOSE(reference, output, 3e-6);
            }
        }
    }

    void mixedProductsTakeBiasesAndAddends() {
        Random random(3);
        setThreadCount(3);
        for (const Index count : {1, 8}) {
            const Floats input = wholeInput(count * 256, random);
            std::vector<PackedPtr> weights;
            std::vector<Floats> biases;
            std::vector<Floats> outputs;
            std::vector<Reference> references;
            std::vector<Product> products;
            for (const char* name : {"q4_0", "q8_0", "f16", "q6_k", "q4_k"}) {
                const Index width = 261 - 60 * std::ssize(products);
                const Tensor matrix = matrixOf(typeNamed(name), width, 256, random);
                const Floats& bias = biases.emplace_back(randomFloats(width, random));
                Floats& output = outputs.emplace_back(randomFloats(count * width, random));
                Reference& reference = references.emplace_back(input, matrix);
                for (Index index = 0; index < count * width; ++index)
                    reference.results[index] += bias[index % width] + output[index];
                products.push_back(
                    {weights.emplace_back(packed({matrix})).get(), output.data(), bias.data(), output.data()});
            }
            multiply(input.data(), count, products, stored::Precision::Rounded);
            for (std::size_t index = 0; index < products.size(); ++index)
                VERIFY_CLOSE(references[index], outputs[index], 2e-5);
        }
    }

    void gatesFollowTheirFormulas() {
        Random random(4);
        const Tensor gating = matrixOf(typeNamed("q5_0"), 45, 64, random);
        const Tensor up = matrixOf(typeNamed("bf16"), 45, 64, random);
        for (const Index count : {2, 9}) {
            const Floats input = wholeInput(count * 64, random);
            const Reference gates(input, gating);
            for (const Gate gate : {Gate::Silu, Gate::GeluTanh}) {
                Reference reference(input, up);
                for (std::size_t index = 0; const double x : gates.results) {
                    const double curve = std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
                    reference.results[index] *= gate == Gate::Silu ? x / (1 + std::exp(-x)) : x * (1 + curve) / 2;
                    reference.magnitudes[index] *= gates.magnitudes[index];
                    ++index;
                }
                for (const std::int64_t target : targets()) {
                    hwy::SetSupportedTargetsForTest(target);
                    for (const stored::Precision precision : {stored::Precision::Exact, stored::Precision::Rounded}) {
                        Floats output(count * 45);
                        multiplyGated(input.data(), count, *packed({gating}), *packed({up}), gate, output.data(),
                                      precision);
                        VERIFY_CLOSE(reference, output, 1e-6);
                    }
                }
            }
        }
    }

    void neitherThreadsNorNeighboursChangeARow() {
        Random random(5);
        for (const char* name : {"q4_k", "q8_0"}) {
            const Tensor matrix = matrixOf(typeNamed(name), 300, 1280, random);
            const Floats input = randomFloats(401 * 1280, random);
            setThreadCount(1);
            const Floats expected = productOf(input, matrix, stored::Precision::Rounded);
            for (const unsigned threads : {2, 5}) {
                setThreadCount(threads);
                QVERIFY(productOf(input, matrix, stored::Precision::Rounded) == expected);
                QVERIFY(productOf(Floats(input.end() - 1280, input.end()), matrix, stored::Precision::Rounded) ==
                        Floats(expected.end() - 300, expected.end()));
            }
        }
    }

    void aPackedMatrixIsSharedAndAboutAsLargeAsItsFile_data() { addTypes(); }
    void aPackedMatrixIsSharedAndAboutAsLargeAsItsFile() {
        Random random(6);
        const Tensor matrix = matrixOf(currentType(), 32, 256, random);
        const std::uint64_t size = bytesToPack({matrix});
        QVERIFY(size >= matrix.storedSize() && size <= matrix.storedSize() * 104 / 100);
        PackedPtr weights = packed({matrix});
        QCOMPARE(bytesToPack({matrix}), 0U);
        QVERIFY(packed({matrix}) == weights);
        QVERIFY(packed({matrix, false, {1, 0}}) != weights);
        QVERIFY(packed({reshaped(matrix, {16, 512})}) != weights);
        weights.reset();
        QCOMPARE(bytesToPack({matrix}), size);
    }

    void manyMatricesArePackedTogether() {
        Random random(8);
        setThreadCount(3);
        std::vector<MatrixSource> sources;
        for (const char* name : {"q8_0", "q6_k", "q4_0", "q5_1"})
            sources.push_back({matrixOf(typeNamed(name), 500 + std::ssize(sources), 512, random)});
        const PackedPtr known = packed(sources[1]);
        Progress progress;
        const std::vector<PackedPtr> all =
            packAll(std::array<const MatrixSource*, 4>{&sources[0], &sources[1], &sources[2], &sources[3]}, progress);
        QVERIFY(all[1] == known && progress.fraction() == 1);
        for (std::size_t index = 0; index < all.size(); ++index) {
            const Values expected = valuesOf(sources[index].tensor);
            Floats values(expected.size());
            for (Index row = 0; row < std::ssize(values) / 512; ++row)
                readRow(*all[index], row, &values[row * 512]);
            QVERIFY(std::ranges::equal(values, expected));
        }
    }

    void packingGivesTheFilesPagesBack() {
        if (residentFileBytes() == 0)
            QSKIP("This system does not report resident pages.");
        const TempFolder folder;
        const Bytes file = mapFile(folder.write("weights", std::string(16 << 20, 0)));
        const std::uint64_t before = residentFileBytes();
        const PackedPtr weights = packed({Tensor(DType::F32, {4096, 1024}, file)});
        QVERIFY(residentFileBytes() < before + (4 << 20));
    }

    void whatHasNoKernelIsDeclined() {
        Random random(7);
        const Tensor blocks = matrixOf(typeNamed("q4_0"), 4, 32, random);
        QVERIFY(canMultiply({blocks}));
        for (const MatrixSource& source : {MatrixSource{blocks, true},
                                           {blocks, false, {4}},
                                           {blocks, false, {-1}},
                                           {reshaped(blocks, {8, 16})},
                                           {counting({2, 2}), true, {0}},
                                           {counting({2, 2}, DType::I8)},
                                           {counting({2, 2}, DType::F64)},
                                           {counting({0, 2})},
                                           {counting({2})}})
            QVERIFY(!canMultiply(source));
    }

    void aCancelledPackingLeavesNothingBehind() {
        const Tensor matrix = counting({16, 8});
        Progress progress;
        progress.cancel();
        QCOMPARE(attempt([&] { return pack({matrix}, progress); }).error().code, ErrorCode::Cancelled);
        QCOMPARE(bytesToPack({matrix}), matrix.byteSize());
    }
};

QTEST_GUILESS_MAIN(StoredMatrixTest)
#include "stored_matrix_test.moc"
