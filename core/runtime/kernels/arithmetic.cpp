#include "core/runtime/kernels/simd.h"
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ember::runtime {
namespace {

/// A function of two elements. Those of a u64 come as their bits, and go to `ofNaturals` where the sign matters.
struct Operation {
    std::string_view op;
    double (*ofReals)(double, double) = nullptr;
    Index (*ofIntegers)(Index, Index) = nullptr;
    Natural (*ofNaturals)(Natural, Natural) = nullptr;
};

template <typename Function, typename T>
T apply(T a, T b) {
    return static_cast<T>(Function()(a, b));
}

template <typename Function>
Index wrapping(Index a, Index b) {
    return static_cast<Index>(apply<Function, Natural>(a, b));
}

template <typename Function>
constexpr Operation forAllTypes(std::string_view op) {
    return {op, apply<Function>, apply<Function>, apply<Function>};
}

template <typename T>
T divisor(T value) {
    if (value == 0)
        require(false, "it divides an integer by zero");
    return value;
}

Index quotient(Index a, Index b) {
    return b == -1 ? wrapping<std::minus<>>(0, a) : a / divisor(b);
}

Index truncatedRemainder(Index a, Index b) {
    return b == -1 ? 0 : a % divisor(b);
}

Natural naturalRemainder(Natural a, Natural b) {
    return a % divisor(b);
}

template <typename T>
T withSignOf(T remainder, T b) {
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

Index power(Index base, Index exponent) {
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
    Natural result = 1;
    for (auto square = static_cast<Natural>(base); exponent > 0; exponent /= 2, square *= square)
        result *= exponent % 2 == 1 ? square : 1;
    return static_cast<Index>(result);
}

/// NaN wins, on either side.
constexpr auto larger = [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; };
constexpr auto smaller = [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; };
constexpr auto sloped = [](auto x, auto slope) { return x < decltype(x){} ? x * slope : x; };

/// The first four are in the order of Binary.
constexpr Operation operations[] = {
    {"Add", apply<std::plus<>>, wrapping<std::plus<>>},
    {"Sub", apply<std::minus<>>, wrapping<std::minus<>>},
    {"Mul", apply<std::multiplies<>>, wrapping<std::multiplies<>>},
    {"Div", apply<std::divides<>>, quotient, [](Natural a, Natural b) { return a / divisor(b); }},
    {"Pow", [](double a, double b) { return std::pow(a, b); }, power},
    {"PRelu", sloped, [](Index x, Index slope) { return x < 0 ? wrapping<std::multiplies<>>(x, slope) : x; },
     [](Natural x, Natural) { return x; }},
    {"Max", larger, larger, larger},
    {"Min", smaller, smaller, smaller},
    {"BitwiseAnd", nullptr, apply<std::bit_and<>>},
    {"BitwiseOr", nullptr, apply<std::bit_or<>>},
    {"BitwiseXor", nullptr, apply<std::bit_xor<>>},
    {"And", nullptr, apply<std::logical_and<>>},
    {"Or", nullptr, apply<std::logical_or<>>},
    {"Xor", nullptr, [](Index a, Index b) -> Index { return (a == 0) != (b == 0) ? 1 : 0; }},
    forAllTypes<std::equal_to<>>("Equal"),
    forAllTypes<std::greater<>>("Greater"),
    forAllTypes<std::greater_equal<>>("GreaterOrEqual"),
    forAllTypes<std::less<>>("Less"),
    forAllTypes<std::less_equal<>>("LessOrEqual"),
};

/// Follows a stretch of two operands in blocks of the type T.
template <typename T, typename Function>
void applyAlong(const Stretch& stretch, const std::array<const Array*, 3>& arrays,
                void (*load)(const Array&, Index, std::span<T>), void (*store)(const Array&, Index, std::span<const T>),
                Function function) {
    constexpr Index blockLength = 256;
    std::array<std::array<T, blockLength>, 2> blocks;
    for (Index done = 0; done < stretch.length; done += blockLength) {
        const std::size_t length = std::min(blockLength, stretch.length - done);
        for (std::size_t side = 0; side < 2; ++side) {
            const bool repeats = stretch.step[side] == 0;
            load(*arrays[side], stretch.offset[side] + (repeats ? 0 : done),
                 {blocks[side].data(), repeats ? 1 : length});
            if (repeats)
                std::fill_n(blocks[side].begin() + 1, length - 1, blocks[side][0]);
        }
        for (std::size_t index = 0; index < length; ++index)
            blocks[0][index] = static_cast<T>(function(blocks[0][index], blocks[1][index]));
        store(*arrays[2], stretch.position + done, {blocks[0].data(), length});
    }
}

Array applied(Workspace& workspace, const Operation& operation, const Array& a, const Array& b, DType dtype) {
    const bool isReal = a.isFloat() || b.isFloat();
    require(!isReal || operation.ofReals != nullptr, "it does not take floats");
    Array result = workspace.make(dtype, broadcastDims(a.dims, b.dims));
    const Dims& dims = result.dims;
    workspace.walk(dims, {broadcastStrides(a.dims, dims), broadcastStrides(b.dims, dims)}, [&](const Stretch& stretch) {
        if (isReal)
            applyAlong(stretch, {&a, &b, &result}, loadReals, storeReals, operation.ofReals);
        else if (a.dtype == DType::U64 && operation.ofNaturals != nullptr)
            applyAlong(stretch, {&a, &b, &result}, loadIntegers, storeIntegers, operation.ofNaturals);
        else
            applyAlong(stretch, {&a, &b, &result}, loadIntegers, storeIntegers, operation.ofIntegers);
    });
    return result;
}

Array secondOperand(Call& call) {
    const Array& second = call.input(1);
    if (call.opset() >= 7)
        return second;
    // The first PRelu has a slope for each channel.
    if (call.node().op == "PRelu" && second.rank() == 1 && call.dims(0).size() > 1)
        return second.withDims(channelDims(second.count(), call.dims(0).size()));
    return second.withDims(dimsOf(alignLegacyOperand(call.node(), call.dims(0).size(), shapeOf(second.dims))));
}

void fold(Call& call, const Operation& operation) {
    Array result = call.input(0);
    for (std::size_t index = 1; index < call.inputCount(); ++index)
        result = applied(call, operation, result, index == 1 ? secondOperand(call) : call.input(index),
                         call.expected().dtype);
    call.give(result);
}

void byName(Call& call) {
    fold(call, *std::ranges::find(operations, call.node().op, &Operation::op));
}

/// oneDNN takes feature maps with others of their shape, or with a value for each channel. They then keep their layout.
bool tryPrimitive(Call& call, Binary kind, std::size_t first) {
    constexpr Index smallest = 4096;
    const Dims& dims = call.outputDims();
    if (call.dtype() != DType::F32 || call.opset() < 7 || call.dims(first) != dims || volumeOf(dims) < smallest ||
        dims.size() > 5 || call.state().isDecoding())
        return false;
    Dims other = call.dims(1 - first);
    other.insert(other.begin(), dims.size() - other.size(), 1);
    const bool isBlocked = call.stored(first).blocking != nullptr;
    if (!isBlocked && !call.stored(1 - first).blocking)
        return false;
    if (other != dims && !(isBlocked && (volumeOf(other) == 1 || other == channelDims(dims[1], dims.size()))))
        return false;
    const Array source = call.floats(first);
    auto* primitive = primitiveFor(call, [&] { return onednn::binary(kind, source, other); });
    if (primitive != nullptr)
        call.give(primitive->run(
            call.memory(), {{Role::Source, source},
                            {Role::Second, other == dims ? call.floats(1 - first) : call.as(1 - first, DType::F32)}}));
    return primitive != nullptr;
}

/// Two tensors of one shape need no new buffer where nothing else holds one of theirs.
bool tryInPlace(Call& call, Binary kind) {
    if (call.dtype(0) != DType::F32 || call.dtype(1) != DType::F32 || call.dims(0) != call.dims(1))
        return false;
    const Array& a = call.input(0);
    const Array& b = call.input(1);
    const Array& spare = a.owner.use_count() == 1 ? a : b;
    if (spare.owner.use_count() != 1 || !a.isAligned() || !b.isAligned())
        return false;
    call.parallel(a.count(), 1, [&](Index begin, Index end) {
        simd::combine(kind, a.floats() + begin, 1, b.floats() + begin, 1, spare.floats() + begin, end - begin);
    });
    call.give(spare);
    return true;
}

template <Binary Kind>
void arithmetic(Call& call) {
    const bool commutes = Kind == Binary::Add || Kind == Binary::Multiply;
    const bool swaps =
        commutes && call.dims(1) == call.outputDims() && (call.dims(0) != call.dims(1) || !call.stored(0).blocking);
    if (!tryPrimitive(call, Kind, swaps ? 1 : 0) && !tryInPlace(call, Kind))
        call.give(combined(call, Kind, call.input(0), secondOperand(call)));
}

void sum(Call& call) {
    Array total = call.as(0, computeTypeOf(call.dtype()));
    for (std::size_t index = 1; index < call.inputCount(); ++index)
        total = combined(call, Binary::Add, total, call.input(index));
    if (call.node().op == "Mean")
        total = combined(call, Binary::Divide, total,
                         call.fromIntegers(Integers{static_cast<Index>(call.inputCount())}, {}));
    call.give(total);
}

void raise(Call& call) {
    if (call.stored(1).count() == 1 && call.real(1, 0) == 2)
        return call.give(combined(call, Binary::Multiply, call.input(0), call.input(0)));
    byName(call);
}

void modulo(Call& call) {
    if (call.attributes().flag("fmod"))
        return fold(call,
                    {"Mod", [](double a, double b) { return std::fmod(a, b); }, truncatedRemainder, naturalRemainder});
    fold(call, {"Mod", [](double a, double b) { return std::copysign(withSignOf(std::fmod(a, b), b), b); },
                [](Index a, Index b) { return withSignOf(truncatedRemainder(a, b), b); }, naturalRemainder});
}

void shiftBits(Call& call) {
    if (call.attributes().choice("direction", {"LEFT", "RIGHT"}) == "LEFT")
        return fold(call, {"BitShift", nullptr, [](Index a, Index b) { return b < 0 || b > 63 ? 0 : a << b; }});
    fold(call, {"BitShift", nullptr, [](Index a, Index b) { return a >> (b < 0 || b > 63 ? 63 : b); },
                [](Natural a, Natural b) { return b > 63 ? 0 : a >> b; }});
}

template <std::size_t Size>
void choose(const Stretch& stretch, const std::array<const std::byte*, 3>& sources, std::byte* target) {
    for (Index index = 0; index < stretch.length; ++index) {
        const std::size_t side = sources[0][stretch.offset[0] + index * stretch.step[0]] != std::byte{0} ? 1 : 2;
        std::memcpy(target + (stretch.position + index) * Size,
                    sources[side] + (stretch.offset[side] + index * stretch.step[side]) * Size, Size);
    }
}

void where(Call& call) {
    const Array condition = call.as(0, DType::Bool);
    const Array result = call.makeOutput();
    std::vector<Dims> strides(3);
    for (std::size_t index = 0; index < strides.size(); ++index)
        strides[index] = broadcastStrides(call.dims(index), result.dims);
    const std::array<const std::byte*, 3> sources{condition.data, call.input(1).data, call.input(2).data};
    const Index size = result.elementSize();
    const auto copy = size == 1 ? choose<1> : size == 2 ? choose<2> : size == 4 ? choose<4> : choose<8>;
    call.walk(result.dims, strides, [&](const Stretch& stretch) { copy(stretch, sources, result.data); });
    call.give(result);
}

}  // namespace

Array combined(Workspace& workspace, Binary kind, const Array& a, const Array& b) {
    if (computeTypeOf(a.dtype) != DType::F32)
        return applied(workspace, operations[static_cast<std::size_t>(kind)], a, b, a.dtype);
    const Array x = workspace.converted(a, DType::F32);
    const Array y = workspace.converted(b, DType::F32);
    const Array result = workspace.make(DType::F32, broadcastDims(a.dims, b.dims));
    const Dims& dims = result.dims;
    workspace.walk(dims, {broadcastStrides(a.dims, dims), broadcastStrides(b.dims, dims)}, [&](const Stretch& stretch) {
        simd::combine(kind, x.floats() + stretch.offset[0], stretch.step[0], y.floats() + stretch.offset[1],
                      stretch.step[1], result.floats() + stretch.position, stretch.length);
    });
    return workspace.converted(result, a.dtype);
}

Kernels arithmeticKernels() {
    Kernels kernels{{"Add", arithmetic<Binary::Add>},
                    {"Sub", arithmetic<Binary::Subtract>},
                    {"Mul", arithmetic<Binary::Multiply>},
                    {"Div", arithmetic<Binary::Divide>},
                    {"Pow", raise},
                    {"Sum", sum},
                    {"Mean", sum},
                    {"Mod", modulo},
                    {"BitShift", shiftBits},
                    {"Where", where}};
    for (const Operation& operation : operations) {
        if (std::ranges::count(kernels, operation.op, &Kernel::op) == 0)
            kernels.push_back({operation.op, byName});
    }
    return kernels;
}

}  // namespace ember::runtime
