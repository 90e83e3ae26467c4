#include "core/runtime/kernels/recent.h"

#include "core/graph/rules/recent.h"
#include "core/tensor/quant/ggml_blocks.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ember::runtime {
namespace {

int fractionBitsOf(ElementType type) {
    return type == ElementType::F4E2M1 ? 1 : type == ElementType::F6E2M3 ? 3 : 2;
}

int leastExponentOf(ElementType type) {
    return type == ElementType::F6E3M2 ? -2 : 0;
}

/// The bits of an element of less than a byte.
unsigned codeOf(const Array& type, double x) {
    const unsigned count = 1U << bitsOf(type.packed);
    if (!type.isFloat())
        return static_cast<unsigned>(static_cast<int>(x)) % count;
    unsigned code = 0;
    while (code + 1 < count / 2 && tinyFloatOf(type.packed, code) < std::abs(x))
        ++code;
    return code + (std::signbit(x) ? count / 2 : 0);
}

void castBits(Call& call) {
    const Array& source = call.input(0);
    const Array& type = call.expected();
    if (!type.isPacked()) {
        Array result = source;
        result.dtype = type.dtype;
        return call.give(result);
    }
    const int count = 1 << bitsOf(type.packed);
    call.give(call.mapped(source, type.dtype, [&](double x) -> double {
        const auto code = static_cast<int>(codeOf(source, x));
        if (type.isFloat())
            return tinyFloatOf(type.packed, code);
        return isSignedInteger(type.dtype) && code >= count / 2 ? code - count : code;
    }));
}

template <typename T>
void accumulate(const Array& values, std::size_t axis, const Attributes& attributes, T start, T (*combine)(T, T)) {
    const bool reverses = attributes.flag("reverse");
    const bool excludes = attributes.flag("exclusive");
    const Index length = values.dims[axis];
    const Index inner = volumeOf(values.dims, axis + 1);
    for (Index line = 0; line < values.count() / length; ++line) {
        T* first = values.elements<T>() + line / inner * length * inner + line % inner;
        T total = start;
        for (Index step = 0; step < length; ++step) {
            T& element = first[(reverses ? length - 1 - step : step) * inner];
            const T before = std::exchange(total, combine(total, element));
            element = excludes ? before : total;
        }
    }
}

void runningProduct(Call& call) {
    const Array values = call.copied(call.as(0, call.stored(0).isFloat() ? DType::F64 : DType::I64));
    const std::size_t axis = resolveAxis(call.integer(1, 0), values.rank());
    if (values.isFloat())
        accumulate<double>(values, axis, call.attributes(), 1, [](double a, double b) { return a * b; });
    else
        accumulate<Natural>(values, axis, call.attributes(), 1, [](Natural a, Natural b) { return a * b; });
    call.give(values);
}

void runningLogSumExp(Call& call) {
    const Array values = call.copied(call.as(0, DType::F64));
    accumulate<double>(values, call.axis(0), call.attributes(), -INFINITY, [](double a, double b) {
        if (std::isnan(a) || std::isnan(b))
            return a + b;
        return std::isinf(std::max(a, b)) ? std::max(a, b) : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
    });
    call.give(values);
}

void gate(Call& call) {
    const bool isSwish = call.node().op == "SwiGLU";
    const bool usesTanh = call.attributes().choice("approximate", {"none", "tanh"}) == "tanh";
    const double alpha = call.attributes().real("alpha", 1);
    const Array gates = call.mapped(call.input(0), computeTypeOf(call.dtype()), [&](double x) {
        if (isSwish)
            return x / (1 + std::exp(-alpha * x));
        if (usesTanh)
            return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
        return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    });
    call.give(combined(call, Binary::Multiply, gates, call.input(1)));
}

void multiplyByGroups(Call& call) {
    const Integers groups = call.integers(2);
    const Dims dims = call.outputDims();
    const Dims& weights = call.dims(1);
    std::map<Index, Integers> choices;
    for (Index choice = 0; choice < std::ssize(groups); ++choice) {
        require(groups[choice] >= 0 && groups[choice] < weights[0], "the index of a group lies outside the weights");
        choices[groups[choice]].push_back(choice);
    }
    std::vector<Array> parts;
    Integers order(groups.size());
    Index done = 0;
    for (auto& [group, rows] : choices) {
        for (Index& row : rows)
            order[std::exchange(row, row / dims[1])] = done++;
        Array matrix = call.input(1);
        matrix.data = matrix.addressOf(group * weights[1] * weights[2]);
        matrix.dims = {weights[1], weights[2]};
        parts.push_back(multiplied(call, call.taken(call.input(0), 0, rows), matrix, call.attributes().flag("transB")));
    }
    const Array products = call.taken(call.concatenated(parts, 0), 0, order);
    call.give(call.has(3) ? combined(call, Binary::Add, products, call.taken(call.input(3), 0, groups)) : products);
}

void convolveCausally(Call& call) {
    const Dims dims = call.dims(0);
    const Index taps = call.dims(1)[2];
    const Index dilation = call.attributes().integer("dilation", 1);
    const Dims state{dims[0], dims[1], (taps - 1) * dilation};
    const bool activates = call.attributes().choice("activation", {"none", "silu", "swish"}) != "none";
    const Array past = call.has(3) ? call.as(3, DType::F32) : call.zeros(DType::F32, state);
    const Array samples = call.concatenated({past, call.as(0, DType::F32)}, 2);
    const Array weights = call.as(1, DType::F32);
    const std::vector<double> bias = call.reals(2, dims[1], 0);
    const Array result = call.make(DType::F32, dims);
    call.parallel(dims[0] * dims[1], dims[2] * taps, [&](Index begin, Index end) {
        for (Index row = begin; row < end; ++row) {
            const float* source = samples.floats() + row * samples.dims[2];
            for (Index time = 0; time < dims[2]; ++time) {
                double sum = bias[row % dims[1]];
                for (Index tap = 0; tap < taps; ++tap)
                    sum += weights.floats()[row % dims[1] * taps + tap] * source[time + tap * dilation];
                result.floats()[row * dims[2] + time] =
                    static_cast<float>(activates ? sum / (1 + std::exp(-sum)) : sum);
            }
        }
    });
    call.give(0, result);
    call.give(1, call.sliced(samples, 2, dims[2], state[2]));
}

class LinearAttention {
public:
    explicit LinearAttention(Call& call)
        : m_heads(call.attributes()), m_length(call.dims(0)[1]), m_depth(call.dims(0)[2] / m_heads.queries),
          m_width(call.dims(2)[2] / m_heads.states), m_queries(call.as(0, DType::F32)), m_keys(call.as(1, DType::F32)),
          m_values(call.as(2, DType::F32)), m_scale(call.attributes().real("scale", 0)) {
        const std::string rule = call.attributes().choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
        require(call.has(4) == rule.starts_with("gated") && call.has(5) == rule.ends_with("delta"),
                "its inputs 'decay' and 'beta' do not fit its update rule");
        if (call.has(4))
            m_decays = call.mapped(call.input(4), DType::F32, [](double x) { return std::exp(x); });
        if (call.has(5))
            m_rates = call.as(5, DType::F32);
        require(!call.has(4) || call.dims(4)[2] == m_heads.states || call.dims(4)[2] == m_heads.states * m_depth,
                "'decay' must have a number for each head, or for each row of each head's state");
        require(!call.has(5) || call.dims(5)[2] == m_heads.states || call.dims(5)[2] == 1,
                "'beta' must have one number, or one for each head");
        m_scale = m_scale != 0 ? m_scale : 1 / std::sqrt(static_cast<float>(m_depth));
    }

    void run(Call& call) const {
        const Index batch = call.dims(0)[0];
        const Index size = m_depth * m_width;
        const Array state = call.has(3) ? call.copied(call.as(3, DType::F32))
                                        : call.zeros(DType::F32, {batch, m_heads.states, m_depth, m_width});
        const Array result = call.zeros(DType::F32, {batch, m_length, m_heads.outputs, m_width});
        const Array history = call.make(DType::F32, {call.wants(2) ? batch : 0, m_length, m_heads.states, size});
        call.parallel(batch * m_heads.states, m_length * size, [&](Index begin, Index end) {
            for (Index item = begin; item < end; ++item) {
                float* own = state.floats() + item * size;
                const Index head = item % m_heads.states;
                for (Index time = 0; time < m_length; ++time) {
                    const Index token = item / m_heads.states * m_length + time;
                    update(own, token, head);
                    read(own, token, head, result.floats());
                    if (history.count() > 0)
                        std::copy_n(own, size, history.floats() + (token * m_heads.states + head) * size);
                }
            }
        });
        call.give(0, result);
        call.give(1, state);
        call.give(2, history);
    }

private:
    void addScaled(const float* row, float factor, float* target) const {
        for (Index column = 0; column < m_width; ++column)
            target[column] += factor * row[column];
    }

    void update(float* state, Index token, Index head) const {
        const float* key = m_keys.floats() + (token * m_heads.keys + head / (m_heads.states / m_heads.keys)) * m_depth;
        const float* value = m_values.floats() + (token * m_heads.states + head) * m_width;
        std::vector<float> written(value, value + m_width);
        for (Index row = 0; row < m_depth; ++row) {
            float* line = state + row * m_width;
            if (m_decays.isTensor()) {
                const Index place = m_decays.dims[2] == m_heads.states ? head : head * m_depth + row;
                const float decay = m_decays.floats()[token * m_decays.dims[2] + place];
                std::transform(line, line + m_width, line, [&](float x) { return x * decay; });
            }
            if (m_rates.isTensor())
                addScaled(line, -key[row], written.data());
        }
        const float rate = m_rates.isTensor() ? m_rates.floats()[token * m_rates.dims[2] + head % m_rates.dims[2]] : 1;
        for (Index row = 0; row < m_depth; ++row)
            addScaled(written.data(), rate * key[row], state + row * m_width);
    }

    void read(const float* state, Index token, Index head, float* result) const {
        const Index readers = m_heads.outputs / m_heads.states;
        for (Index output = head * readers; output < (head + 1) * readers; ++output) {
            const Index ofQuery = output / (m_heads.outputs / m_heads.queries);
            const float* query = m_queries.floats() + (token * m_heads.queries + ofQuery) * m_depth;
            for (Index row = 0; row < m_depth; ++row)
                addScaled(state + row * m_width, m_scale * query[row],
                          result + (token * m_heads.outputs + output) * m_width);
        }
    }

    rules::LinearHeads m_heads;
    Index m_length;
    Index m_depth;
    Index m_width;
    Array m_queries;
    Array m_keys;
    Array m_values;
    Array m_decays;
    Array m_rates;
    float m_scale;
};

const gguf::BlockType* blockTypeFor(const GraphNode& node) {
    constexpr std::uint32_t mostIds = 64;
    const std::string format = Attributes(node).text("format");
    for (std::uint32_t id = 0; id < mostIds; ++id) {
        const gguf::BlockType* type = gguf::blockTypeWithId(id);
        if (type != nullptr && type->decode != nullptr && format == "gguf:" + std::string(type->name))
            return type;
    }
    return nullptr;
}

std::string formatThatIsLacking(const GraphNode& node) {
    return blockTypeFor(node) == nullptr ? "the format '" + Attributes(node).text("format") + "'" : "";
}

void dequantiseBlocks(Call& call) {
    const gguf::BlockType* type = blockTypeFor(call.node());
    const Array& blocks = call.input(0);
    const Array result = call.make(DType::F32, call.outputDims());
    require(type != nullptr && blocks.dtype == DType::U8 && result.rank() > 0 &&
                result.dims.back() % type->length == 0 && blocks.count() == result.count() / type->length * type->size,
            "its input is not the blocks of that shape and format");
    call.parallel(blocks.count() / type->size, type->length, [&](Index begin, Index end) {
        for (Index block = begin; block < end; ++block)
            type->decode(blocks.elements<std::uint8_t>() + block * type->size, result.floats() + block * type->length);
    });
    call.give(result);
}

void pack(Call& call) {
    require(call.dtype() == DType::U8, "its codes must be u8");
    const rules::CodeGroups groups(call.attributes());
    const std::size_t axis = call.axis(-1);
    const Array codes = call.moved(call.input(0), axis, call.dims(0).size() - 1);
    const Index length = codes.dims.back();
    Dims dims = codes.dims;
    dims.back() = call.outputDims()[axis];
    const Array words = call.zeros(call.expected().dtype, dims);
    for (Index row = 0; row < codes.count() / length; ++row) {
        std::byte* target = words.addressOf(row * dims.back());
        for (Index first = 0, bit = 0; first < length; first += groups.length) {
            Index number = 0;
            for (Index digit = std::min(length, first + groups.length); digit-- > first;) {
                const Index code = codes.elements<std::uint8_t>()[row * length + digit];
                require(code < groups.radix, "a code is too large to be packed");
                number = number * groups.radix + code;
            }
            for (const Index end = bit + groups.bits; bit < end; ++bit, number /= 2)
                target[bit / 8] |= static_cast<std::byte>(number % 2 << bit % 8);
        }
    }
    call.give(call.moved(words, dims.size() - 1, axis));
}

void unpack(Call& call) {
    const rules::CodeGroups groups(call.attributes());
    const std::size_t axis = call.axis(-1);
    const Array words = call.moved(call.input(0), axis, call.dims(0).size() - 1);
    Dims dims = words.dims;
    const Index length = dims.back() = call.outputDims()[axis];
    const Array codes = call.make(DType::U8, dims);
    for (Index row = 0; row < codes.count() / length; ++row) {
        const std::byte* source = words.addressOf(row * words.dims.back());
        for (Index first = 0, start = 0; first < length; first += groups.length, start += groups.bits) {
            Index number = 0;
            for (Index bit = start + groups.bits; bit-- > start;)
                number = number * 2 + std::to_integer<Index>(source[bit / 8] >> bit % 8) % 2;
            for (Index digit = first; digit < first + groups.length; ++digit, number /= groups.radix) {
                if (digit < length)
                    codes.data[row * length + digit] = static_cast<std::byte>(number % groups.radix);
            }
            require(number == 0, "a packed group is larger than its codes can make it");
        }
    }
    call.give(call.moved(codes, dims.size() - 1, axis));
}

}  // namespace

double tinyFloatOf(ElementType type, unsigned code) {
    const unsigned sign = 1U << (bitsOf(type) - 1);
    const int bits = fractionBitsOf(type);
    const auto exponent = static_cast<int>(code % sign >> bits);
    const unsigned fraction = code % (1U << bits) + (exponent > 0 ? 1U << bits : 0);
    const double magnitude = std::ldexp(fraction, std::max(exponent - 1, 0) + leastExponentOf(type) - bits);
    return code >= sign ? -magnitude : magnitude;
}

double nearestTinyFloat(ElementType type, double x) {
    if (std::isnan(x))
        return 0;
    const double largest = tinyFloatOf(type, (1U << (bitsOf(type) - 1)) - 1);
    x = std::clamp(x, -largest, largest);
    const double step = std::ldexp(1.0, std::max(std::ilogb(x), leastExponentOf(type)) - fractionBitsOf(type));
    return std::rint(x / step) * step;
}

Kernels recentKernels() {
    return {{"BitCast", castBits},
            {"CausalConvWithState", convolveCausally},
            {"CumProd", runningProduct},
            {.op = "DequantizePacked", .run = dequantiseBlocks, .lacks = formatThatIsLacking},
            {"GeGLU", gate},
            {"GroupedMatMul", multiplyByGroups},
            {"LinearAttention", [](Call& call) { LinearAttention(call).run(call); }},
            {"LogCumSumExp", runningLogSumExp},
            {"Pack", pack},
            {"SwiGLU", gate},
            {"Unpack", unpack}};
}

}  // namespace ember::runtime
