#include "core/runtime/engine/call.h"

#include "core/base/error.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text.h"
#include "core/graph/geometry.h"
#include "core/graph/guards.h"
#include "core/graph/inference.h"
#include "core/graph/topology.h"
#include "core/runtime/engine/strings.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::runtime {
namespace {

/// The sizes of a Split may be far more than inference follows by itself.
constexpr Index longestList = 1 << 16;

bool showsElements(const Array& array) {
    const bool isList = array.dtype == DType::I64 && array.rank() == 1;
    const Index most = isList ? longestList : static_cast<Index>(ValueInfo::mostElements);
    return (array.data != nullptr || array.count() == 0) && !array.blocking && array.count() <= most;
}

ValueInfo infoOfArray(const Array& array) {
    if (!array.isTensor())
        return {.form = ValueType::Form::Sequence};
    ValueInfo info = tensorInfo(array.elementType(), SymbolicShape(array.dims.begin(), array.dims.end()));
    if (!showsElements(array))
        return info;
    if (kindOf(array.dtype) == Kind::Float) {
        info.reals = realsOf(array);
    } else {
        const Integers values = integersOf(array);
        info.integers = SymbolicShape(values.begin(), values.end());
    }
    return info;
}

/// Empties the cache unless it was filled for these types.
void validateCache(Step::Cache& cache, std::span<const Array> inputs, std::span<const Array> outputs) {
    std::size_t position = 0;
    const auto matches = [&](const Array& array) {
        const Array& known = cache.types[position++];
        return known.form == array.form && known.dtype == array.dtype && known.dims == array.dims &&
               known.blocking == array.blocking;
    };
    if (cache.types.size() == inputs.size() + outputs.size() && std::ranges::all_of(inputs, matches) &&
        std::ranges::all_of(outputs, matches))
        return;
    cache.prepared.reset();
    cache.types.clear();
    for (const auto* arrays : {&inputs, &outputs}) {
        for (const Array& each : *arrays)
            cache.types.push_back(
                {.form = each.form, .dtype = each.dtype, .dims = each.dims, .blocking = each.blocking});
    }
}

/// Spells all that `infoOfArray` reads. Empty for inputs that are not plain tensors.
std::string signatureOf(std::span<const Array> inputs) {
    std::string signature;
    const auto append = [&](const void* bytes, std::size_t size) {
        signature.append(static_cast<const char*>(bytes), size);
    };
    for (const Array& input : inputs) {
        if (input.form != Array::Form::Absent && (!input.isTensor() || input.legend))
            return {};
        const std::array head{static_cast<Index>(input.form), static_cast<Index>(input.elementType()),
                              std::ssize(input.dims)};
        append(head.data(), sizeof(head));
        append(input.dims.data(), input.rank() * sizeof(Index));
        if (input.isTensor() && showsElements(input))
            append(input.data, input.byteSize());
    }
    return signature;
}

/// Lengths that depend on the data change few of the shapes that follow them, so the last answer is kept.
const std::vector<Array>& inferFromValues(Step& step, std::span<Array> inputs, Memory& memory) {
    // A convolution's result may well be the scales of a Resize.
    for (Array& input : inputs) {
        if (input.blocking && input.count() <= static_cast<Index>(ValueInfo::mostElements))
            input = onednn::plain(input, memory);
    }
    Step::Cache& cache = step.cache;
    std::string signature = step.kernel->infer == nullptr ? signatureOf(inputs) : "";
    if (signature.empty() || signature != cache.inferredFrom) {
        cache.inferred = inferOutputs(step, {inputs.begin(), inputs.end()});
        cache.inferredFrom = std::move(signature);
    }
    require(!cache.inferred.empty(), "the shapes of its outputs do not follow from its inputs");
    return cache.inferred;
}

}  // namespace

Call::Call(Step& step, std::span<Array> inputs, std::span<const Array> expected, std::span<Array> outputs,
           RunState& state)
    : Workspace(state.memory, state.progress), m_step(step), m_inputs(inputs), m_expected(expected), m_outputs(outputs),
      m_state(state) {}

const Fusion& Call::fusion() const {
    static const Fusion none;
    return m_step.fusion ? *m_step.fusion : none;
}

Lifetime Call::lifetimeOf(std::size_t index) const {
    return !has(index) ? Lifetime::Session : index < m_step.lifetimes.size() ? m_step.lifetimes[index] : Lifetime::Run;
}

Derived& Call::derivedFrom(std::size_t index) {
    if (m_step.ofWeights && lifetimeOf(index) == Lifetime::Session)
        return *m_step.ofWeights;
    if (!m_step.cache.ofConstants)
        m_step.cache.ofConstants = std::make_shared<Derived>();
    return *m_step.cache.ofConstants;
}

const Array& Call::packed(std::size_t index, const std::string& method) {
    static const Array none;
    const auto& all = derivedFrom(index).packed;
    const auto found = all.find({method, fusion().scale});
    return found != all.end() ? found->second : none;
}

void Call::keepPacked(std::size_t index, const std::string& method, Array weights) {
    derivedFrom(index).packed[{method, fusion().scale}] = std::move(weights);
    ++m_state.packedWeightCount;
    // With this copy, the file's pages need not stay resident.
    releasePages({stored(index).data, stored(index).addressOf(stored(index).count())});
}

const Array& Call::stored(std::size_t index) const {
    if (!has(index) || !m_inputs[index].isTensor())
        fail(ErrorCode::InvalidArgument, fmt::format("its input {} must be a tensor", index + 1));
    return m_inputs[index];
}

const Array& Call::input(std::size_t index) {
    if (stored(index).blocking) {
        // References to the dims stay valid.
        const Array plain = onednn::plain(m_inputs[index], memory());
        m_inputs[index].data = plain.data;
        m_inputs[index].owner = plain.owner;
        m_inputs[index].blocking = nullptr;
    }
    return m_inputs[index];
}

Array Call::as(std::size_t index, DType dtype) {
    // The codes of constant strings change with the other inputs.
    if (!isConstant(index) || stored(index).legend)
        return converted(input(index), dtype);
    Array& kept = derivedFrom(index).converted[{index, dtype}];
    if (!kept.isTensor())
        kept = converted(input(index), dtype);
    return kept;
}

Array Call::floats(std::size_t index) {
    return stored(index).blocking ? stored(index) : as(index, DType::F32);
}

Array Call::takeFloats(std::size_t index) {
    Array array = floats(index);
    m_inputs[index].owner = nullptr;
    return array;
}

Array Call::value(std::size_t index) {
    if (!has(index))
        return {};
    return m_inputs[index].isTensor() ? input(index) : m_inputs[index];
}

std::vector<double> Call::reals(std::size_t index, Index count, double fallback) {
    if (!has(index))
        return std::vector(count, fallback);
    if (stored(index).count() != count)
        fail(ErrorCode::InvalidArgument, fmt::format("its input {} must have {} elements, and has the shape {}",
                                                     index + 1, count, formatDims(dims(index))));
    return reals(index);
}

Index Call::integer(std::size_t index, Index fallback) {
    if (!has(index))
        return fallback;
    require(stored(index).count() == 1, fmt::format("its input {} must be a single number", index + 1));
    return integers(index)[0];
}

Integers Call::integersFrom(std::string_view attribute, std::size_t index) {
    return has(index) ? integers(index) : attributes().integers(attribute);
}

const Array& Call::expected(std::size_t index) const {
    require(index < m_expected.size() && m_expected[index].isTensor(), "it lacks an output that it must have");
    return m_expected[index];
}

void Call::give(std::size_t index, Array array) {
    if (!wants(index))
        return;
    if (!m_expected.empty()) {
        const Array& type = expected(index);
        if (array.dtype != type.dtype || array.dims != type.dims)
            array = onednn::plain(array, memory()).withDims(type.dims);
        if (array.dtype != type.dtype)
            array = converted(array, type.dtype);
        array.packed = type.packed;
    }
    m_outputs[index] = std::move(array);
}

std::vector<Array> inferOutputs(const Step& step, const std::vector<Array>& inputs) {
    if (step.kernel->infer != nullptr)
        return step.kernel->infer(step, inputs);
    std::vector<ValueInfo> info(inputs.size());
    std::vector<const ValueInfo*> given(inputs.size());
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        if (inputs[index].form != Array::Form::Absent)
            given[index] = &(info[index] = infoOfArray(inputs[index]));
    }
    const std::vector<ValueInfo> outputs = inferNode(*step.node, step.opset, given);
    std::vector<Array> types(step.outputs.size());
    for (std::size_t index = 0; index < types.size(); ++index) {
        const auto shape = index < outputs.size() ? fixedShapeOf(outputs[index]) : std::nullopt;
        if (shape && outputs[index].element != ElementType::Unknown)
            types[index] = describeArray(outputs[index].element, dimsOf(*shape));
        else if (step.outputs[index] != noValue)
            return {};
    }
    return types;
}

void runStep(Step& step, std::span<Array> inputs, std::span<Array> outputs, RunState& state) {
    try {
        const bool infers =
            step.types.empty() && step.kernel->trait != Kernel::Trait::SizesItself && step.kernel->op != "Identity";
        const std::vector<Array>& types = infers ? inferFromValues(step, inputs, state.memory) : step.types;
        if (step.kernel->preparesForTypes && step.bodies.empty() && !step.folded)
            validateCache(step.cache, inputs, types);
        const bool isEmpty = !types.empty() && std::ranges::all_of(types, [](const Array& type) {
            return !type.isTensor() || type.count() == 0;
        });
        const std::shared_ptr<const Legend> legend = admitLegends(step, inputs);
        Call call(step, inputs, types, outputs, state);
        if (!isEmpty)
            step.kernel->run(call);
        for (std::size_t index = 0; isEmpty && index < call.outputCount(); ++index) {
            if (call.wants(index))
                call.give(index, call.makeOutput(index));
        }
        for (Array& output : outputs) {
            if (isOfStrings(output) && !output.legend)
                output.legend = legend ? legend : legendFor({});
        }
    } catch (const Failure&) {
        blame(step);
    }
}

void blame(const Step& step) {
    Error error = currentError();
    if (isGuard(*step.node) && error.code != ErrorCode::Cancelled) {
        const std::vector<std::string_view> lines = split(step.node->doc, '\n');
        error.code = ErrorCode::InvalidArgument;
        error.cause = printable(lines[0].substr(guardPrefix.size()));
        error.remedy = lines.size() > 1 ? printable(lines[1]) : "";
    }
    if (error.place.empty() && error.code != ErrorCode::Cancelled)
        error.place = fmt::format("node '{}' ({})", labelOf(*step.node), step.node->op);
    fail(std::move(error));
}

}  // namespace ember::runtime
