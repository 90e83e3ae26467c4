#include "core/runtime/engine/plan.h"
#include "core/runtime/kernels/toolkit.h"

#include <algorithm>
#include <numeric>

namespace ember::runtime {
namespace {

/// A subgraph of a step. It is planned for the types that it meets first, and once more for any types if those change.
class Body {
public:
    static Body& of(Call& call, const std::string& attribute) {
        require(call.step().bodies.contains(attribute), "the attribute '" + attribute + "' is missing");
        Body& body =
            call.prepared<std::map<std::string, Body>>([] { return std::map<std::string, Body>(); })[attribute];
        body.m_program = call.step().bodies.at(attribute).get();
        body.m_folded = &call.step().ofWeights->bodies[attribute];
        return body;
    }

    const Program& program() const { return *m_program; }

    std::vector<Array> run(Call& call, std::vector<Array> inputs) {
        call.progress().checkCancelled();
        require(inputs.size() == m_program->declaredInputs, "its subgraph takes another number of inputs");
        std::vector<Lifetime> lifetimes(inputs.size(), Lifetime::Run);
        for (std::size_t index = m_program->firstCapture; inputs.size() < m_program->inputs.size(); ++index) {
            inputs.push_back(call.value(index));
            lifetimes.push_back(call.lifetimeOf(index));
        }
        const bool fits = m_typed && std::ranges::equal(inputs, m_types, [](const Array& a, const Array& b) {
                              return a.form == b.form && a.dtype == b.dtype && a.dims == b.dims;
                          });
        std::optional<Plan>& plan = fits || !m_typed ? m_typed : m_general;
        if (!plan) {
            std::vector<std::optional<Known>> weights;
            std::vector<Known> known;
            for (std::size_t index = 0; index < inputs.size(); ++index) {
                const Known constant{inputs[index], lifetimes[index]};
                const Known type{inputs[index].type()};
                weights.emplace_back(constant.lifetime == Lifetime::Session ? constant : Known());
                known.push_back(constant.isConstant() ? constant : m_typed ? Known() : type);
                if (!m_typed)
                    m_types.push_back(type.array);
            }
            if (!*m_folded)
                *m_folded = std::make_shared<Plan>(foldWeights(*m_program, weights, Purpose::Outputs, call.state()));
            plan = bindShapes(**m_folded, known, Purpose::Outputs, call.state());
        }
        return execute(*plan, inputs, call.state());
    }

private:
    const Program* m_program = nullptr;
    std::shared_ptr<const Plan>* m_folded = nullptr;  ///< Lasts as long as the session.
    std::vector<Array> m_types;
    std::optional<Plan> m_typed;
    std::optional<Plan> m_general;
};

bool isTrue(const Array& condition) {
    require(condition.isTensor() && condition.count() == 1, "a condition must be a single value");
    return realsOf(condition)[0] != 0;
}

std::vector<Array> valuesOf(Call& call, std::size_t first, std::size_t end) {
    std::vector<Array> values;
    for (std::size_t index = first; index < end; ++index)
        values.push_back(call.value(index));
    return values;
}

void giveAll(Call& call, const std::vector<Array>& values) {
    require(values.size() >= call.outputCount(), "its subgraph gives too few outputs");
    for (std::size_t index = 0; index < values.size(); ++index)
        call.give(index, values[index]);
}

/// What the turns of a loop gave for one output. Without any, the body's declaration has to tell the type.
Array stackedTurns(Call& call, const std::vector<Array>& turns, const ValueType& declared, Index axis = 0) {
    if (!turns.empty())
        return call.stacked(turns, resolveAxis(axis, turns[0].rank() + 1));
    Dims dims;
    for (const Dimension& each : declared.shape.value_or(std::vector<Dimension>()))
        dims.push_back(static_cast<Index>(each.size.value_or(0)));
    dims.insert(dims.begin() + resolveAxis(axis, dims.size() + 1), 0);
    return call.make(
        describeArray(declared.element == ElementType::Unknown ? ElementType::F32 : declared.element, {}).dtype, dims);
}

void branch(Call& call) {
    giveAll(call, Body::of(call, isTrue(call.input(0)) ? "then_branch" : "else_branch").run(call, {}));
}

void loop(Call& call) {
    Body& body = Body::of(call, "body");
    const std::size_t own = call.node().inputs.size();
    std::vector<Array> carried = valuesOf(call, 2, own);
    const std::size_t firstScan = carried.size() + 1;
    require(own >= 2 && body.program().outputs.size() >= firstScan, "its subgraph gives too few outputs");
    std::vector<std::vector<Array>> scans(body.program().outputs.size() - firstScan);
    Array condition = call.has(1) ? call.input(1) : call.scalar(1.0, DType::Bool);
    for (Index turn = 0, turns = call.integer(0, INT64_MAX); turn < turns && isTrue(condition); ++turn) {
        carried.insert(carried.begin(), {call.fromIntegers(Integers{turn}, {}), condition});
        const std::vector<Array> outputs = body.run(call, std::move(carried));
        condition = outputs[0];
        carried.assign(outputs.begin() + 1, outputs.begin() + firstScan);
        for (std::size_t index = 0; index < scans.size(); ++index)
            scans[index].push_back(outputs[firstScan + index]);
    }
    for (std::size_t index = 0; index < scans.size(); ++index)
        carried.push_back(stackedTurns(call, scans[index], body.program().outputTypes[firstScan + index]));
    giveAll(call, carried);
}

/// An entry of an attribute that has one for each scanned value, and zeros by default.
Index settingOf(Call& call, std::string_view attribute, std::size_t index) {
    // Opset 8 has no other, and always scans the axis after the batch.
    if (call.opset() < 9 && attribute != "directions")
        return 0;
    const Integers list = call.attributes().integers(attribute);
    return index < list.size() ? list[index] : 0;
}

Array sliceAt(Call& call, const Array& source, std::size_t axis, Index index) {
    Array slice = call.sliced(source, axis, index, 1);
    slice.dims.erase(slice.dims.begin() + axis);
    return slice;
}

/// `values` are the states and then what is scanned, of which at most `most` slices are taken.
std::vector<Array> scanned(Call& call, std::vector<Array> values, std::optional<Index> most = std::nullopt) {
    Body& body = Body::of(call, "body");
    const std::size_t count = call.attributes().integer("num_scan_inputs");
    require(count > 0 && count <= values.size() && body.program().outputs.size() + count >= values.size(),
            "'num_scan_inputs' does not fit its inputs and its subgraph");
    const std::size_t states = values.size() - count;
    const std::vector<Array> sources(values.begin() + states, values.end());
    std::vector<std::size_t> axes(count);
    for (std::size_t index = 0; index < count; ++index) {
        axes[index] = resolveAxis(settingOf(call, "scan_input_axes", index), sources[index].rank());
        require(sources[index].dims[axes[index]] == sources[0].dims[axes[0]], "the scanned inputs differ in length");
    }
    const Index length = most.value_or(sources[0].dims[axes[0]]);
    std::vector<std::vector<Array>> scans(body.program().outputs.size() - states);
    values.resize(states);
    for (Index turn = 0; turn < length; ++turn) {
        for (std::size_t index = 0; index < count; ++index) {
            const bool backwards =
                settingOf(call, call.opset() < 9 ? "directions" : "scan_input_directions", index) != 0;
            values.push_back(sliceAt(call, sources[index], axes[index], backwards ? length - 1 - turn : turn));
        }
        values = body.run(call, std::move(values));
        for (std::size_t index = 0; index < scans.size(); ++index)
            scans[index].push_back(values[states + index]);
        values.resize(states);
    }
    for (std::size_t index = 0; index < scans.size(); ++index) {
        if (settingOf(call, "scan_output_directions", index) != 0)
            std::ranges::reverse(scans[index]);
        values.push_back(stackedTurns(call, scans[index], body.program().outputTypes[states + index],
                                      settingOf(call, "scan_output_axes", index)));
        if (!most)
            continue;
        Integers rows(sources[0].dims[0], -1);
        std::iota(rows.begin(), rows.begin() + std::max<Index>(length, 0), 0);
        values.back() = call.taken(values.back(), 0, rows);
    }
    return values;
}

/// Opset 8 scans each member of a batch, up to a length of its own.
void scanBatch(Call& call) {
    const std::vector<Array> values = valuesOf(call, 1, call.node().inputs.size());
    require(!values.empty() && values.back().rank() >= 2, "it needs a batch of sequences");
    const Index batch = values.back().dims[0];
    const Integers lengths =
        call.has(0) ? integersOf(call.input(0).withDims({batch})) : Integers(batch, values.back().dims[1]);
    std::vector<std::vector<Array>> parts(call.outputCount());
    for (Index member = 0; member < batch; ++member) {
        std::vector<Array> own(values.size());
        std::ranges::transform(values, own.begin(),
                               [&](const Array& value) { return sliceAt(call, value, 0, member); });
        own = scanned(call, own, lengths[member]);
        for (std::size_t index = 0; index < std::min(parts.size(), own.size()); ++index)
            parts[index].push_back(own[index]);
    }
    for (std::size_t index = 0; index < parts.size(); ++index)
        call.give(index, call.stacked(parts[index], 0));
}

void scan(Call& call) {
    if (call.opset() < 9)
        return scanBatch(call);
    giveAll(call, scanned(call, valuesOf(call, 0, call.node().inputs.size())));
}

void mapSequence(Call& call) {
    Body& body = Body::of(call, "body");
    const std::vector<Array> values = valuesOf(call, 0, call.node().inputs.size());
    require(!values.empty() && values[0].items, "its first input must be a sequence");
    std::vector<std::vector<Array>> mapped(body.program().outputs.size());
    for (std::size_t item = 0; item < values[0].items->size(); ++item) {
        std::vector<Array> own;
        for (const Array& value : values) {
            require(!value.items || value.items->size() == values[0].items->size(), "its sequences differ in length");
            own.push_back(value.items ? (*value.items)[item] : value);
        }
        own = body.run(call, own);
        for (std::size_t index = 0; index < own.size(); ++index)
            mapped[index].push_back(own[index]);
    }
    std::vector<Array> sequences(mapped.size());
    std::ranges::transform(mapped, sequences.begin(), sequenceOf);
    giveAll(call, sequences);
}

}  // namespace

Kernels controlFlowKernels() {
    return {{"If", branch, Trait::SizesItself},
            {"Loop", loop, Trait::SizesItself},
            {"Scan", scan, Trait::SizesItself},
            {"SequenceMap", mapSequence, Trait::SizesItself}};
}

}  // namespace ember::runtime
