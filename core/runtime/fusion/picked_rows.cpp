#include "core/runtime/fusion/picked_rows.h"

#include "core/base/error.h"
#include "core/graph/geometry.h"
#include "core/runtime/fusion/rewriter.h"
#include "core/runtime/kernels/toolkit.h"
#include "core/runtime/kernels/transposed_product.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ember::runtime {
namespace {

Index rowCountOf(const Array& array) {
    return array.dims.empty() ? 1 : volumeOf(array.dims, 0, array.rank() - 1);
}

/// The rank stays, so that attributes go on naming the last axis.
Array withRowCount(const Array& array, Index count) {
    Array type = array.type();
    std::fill(type.dims.begin(), type.dims.end() - 1, 1);
    type.dims[type.rank() - 2] = count;
    return type;
}

void takeRows(Call& call) {
    const Array& source = call.input(0);
    const auto& rows = *static_cast<const Integers*>(call.step().details.get());
    call.give(call.taken(source.withDims({rowCountOf(source), source.dims.back()}), 0, rows));
}

constexpr Kernel pickedRows{"picked rows", takeRows};

Step pickOf(const Step& picker, ValueId source, std::shared_ptr<const Integers> rows) {
    Step pick = picker;
    pick.kernel = &pickedRows;
    pick.inputs = {source};
    pick.details = std::move(rows);
    return pick;
}

/// For each axis that a Gather or a Slice names, the indices that it keeps.
std::map<std::size_t, Integers> indicesOf(const Plan& plan, const Step& picker) {
    const Dims& dims = plan.values[picker.inputs[0]].array.dims;
    const Attributes attributes(*picker.node);
    const auto list = [&](std::string_view attribute, std::size_t input) {
        return input < picker.inputs.size() && picker.inputs[input] != noValue
                   ? integersOf(plan.values[picker.inputs[input]].array)
                   : attributes.integers(attribute);
    };
    std::map<std::size_t, Integers> kept;
    if (picker.kernel->op == "Gather") {
        const std::size_t axis = resolveAxis(attributes.integer("axis", 0), dims.size());
        for (const Index index : list("indices", 1))
            kept[axis].push_back(resolveIndex(index, dims[axis]));
        return kept;
    }
    const Integers starts = list("starts", 1);
    const Integers ends = list("ends", 2);
    const Integers steps = list("steps", 4);
    const auto axes = resolveAxes(list("axes", 3), dims.size());
    for (std::size_t index = 0; index < starts.size(); ++index) {
        const std::size_t axis = axes.empty() ? index : axes.at(index);
        const SliceRange range =
            sliceRange(dims.at(axis), starts[index], ends.at(index), steps.empty() ? 1 : steps.at(index));
        Integers& indices = kept[axis] = Integers(range.count);
        for (Index place = 0; place < range.count; ++place)
            indices[place] = range.first + place * range.step;
    }
    return kept;
}

/// In the order of the result. Empty where the rows do not stay whole.
Integers rowsKeptBy(const Plan& plan, const Step& picker) {
    const Dims& dims = plan.values[picker.inputs[0]].array.dims;
    std::map<std::size_t, Integers> kept = indicesOf(plan, picker);
    Integers rows{0};
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        Integers all(dims[axis]);
        std::iota(all.begin(), all.end(), 0);
        const Integers& indices = kept.try_emplace(axis, all).first->second;
        if (axis + 1 == dims.size())
            return indices == all ? rows : Integers();
        for (const Index outer : std::exchange(rows, {})) {
            for (const Index index : indices)
                rows.push_back(outer * dims[axis] + index);
        }
    }
    return {};
}

bool keepsFewElements(const Plan& plan, const Step& step) {
    return (step.kernel->op == "Gather" || step.kernel->op == "Slice") && takesPart(step) &&
           2 * step.types[0].count() <= plan.values[step.inputs[0]].array.count() &&
           std::all_of(step.inputs.begin() + 1, step.inputs.end(),
                       [&](ValueId id) { return id == noValue || plan.values[id].isConstant(); });
}

/// Whether its input 1 is a constant matrix, by which it multiplies each row of the input 0.
bool hasMatrixInput(const Plan& plan, const Step& step) {
    const std::string_view op = step.kernel->op;
    return (op == "MatMul" || op == "Gemm" || step.kernel == &transposedProduct) &&
           !Attributes(*step.node).flag("transA") && plan.values[step.inputs[1]].isConstant() &&
           plan.values[step.inputs[1]].array.rank() == 2;
}

bool isProduct(const Plan& plan, const Step& step) {
    return step.kernel == &storedProduct || step.kernel == &gatedProduct || hasMatrixInput(plan, step);
}

/// The inputs that have a row for each of the result's. Empty unless that row depends on no others of them.
std::vector<std::size_t> rowInputsOf(const Plan& plan, const Step& step) {
    static constexpr std::string_view plain[] = {"Add", "Sub", "Mul", "Div", "Gelu", "Reshape"};
    if (!takesPart(step))
        return {};
    const std::string_view op = step.kernel->op;
    const Array& result = step.types[0];
    if (op == "LayerNormalization" || op == "RMSNormalization") {
        if (const Index axis = Attributes(*step.node).integer("axis", -1);
            axis != -1 && axis != std::ssize(result.dims) - 1)
            return {};
    } else if (!isProduct(plan, step) && step.kernel != &fusedActivation && step.kernel != &bf16Rounding &&
               std::ranges::count(plain, op) == 0 && !(op == step.node->op && eltwiseOf(*step.node))) {
        return {};
    }
    std::vector<std::size_t> inputs;
    for (std::size_t index = 0; index < step.inputs.size(); ++index) {
        if (step.inputs[index] == noValue || (index == 1 && hasMatrixInput(plan, step)))
            continue;
        const Index count = rowCountOf(plan.values[step.inputs[index]].array);
        if (count == rowCountOf(result))
            inputs.push_back(index);
        else if (count != 1)
            return {};
    }
    return inputs;
}

class Narrowing {
public:
    explicit Narrowing(Plan& plan) : m_plan(plan), m_makers(plan.values.size()), m_reads(plan.values.size()) {
        for (Step& step : plan.steps) {
            for (const ValueId id : step.inputs) {
                if (id != noValue)
                    ++m_reads[id];
            }
            if (takesPart(step))
                m_makers[step.outputs[0]] = &step;
        }
        for (const ValueId id : plan.outputs)
            ++m_reads[id];
    }

    void narrowAheadOf(Step& picker) {
        const Region region = regionGiving(picker.inputs[0]);
        if (std::ranges::none_of(region, [&](const auto& member) { return isProduct(m_plan, *member.second.step); }))
            return;
        const auto rows = std::make_shared<const Integers>(rowsKeptBy(m_plan, picker));
        if (rows->empty())
            return;
        for (const auto& [output, member] : region) {
            Step& step = *member.step;
            for (const std::size_t index : member.rowInputs) {
                ValueId& input = step.inputs[index];
                if (region.contains(input))
                    continue;
                Step& pick = m_picks[&step].emplace_back(pickOf(picker, input, rows));
                pick.types = {withRowCount(m_plan.values[input].array, std::ssize(*rows))};
                input = m_plan.values.size();
                pick.outputs = {input};
                m_plan.values.push_back({pick.types[0]});
            }
            m_plan.values[output].array = step.types[0] = withRowCount(step.types[0], std::ssize(*rows));
        }
        // It is left with giving them their shape.
        Integers all(rows->size());
        std::iota(all.begin(), all.end(), 0);
        picker = pickOf(picker, picker.inputs[0], std::make_shared<const Integers>(std::move(all)));
    }

    void insertPicks() {
        if (m_picks.empty())
            return;
        std::vector<Step> steps;
        for (Step& step : m_plan.steps) {
            if (const auto found = m_picks.find(&step); found != m_picks.end())
                std::ranges::move(found->second, std::back_inserter(steps));
            steps.push_back(std::move(step));
        }
        m_plan.steps = std::move(steps);
    }

private:
    struct Member {
        Step* step;
        std::vector<std::size_t> rowInputs;
    };
    using Region = std::map<ValueId, Member>;  ///< By the output.

    /// The steps whose results reach nothing but `last`, and that row by row.
    Region regionGiving(ValueId last) const {
        Region region;
        std::map<ValueId, std::size_t> reads;
        for (std::vector<ValueId> pending{last}; !pending.empty();) {
            const ValueId id = pending.back();
            pending.pop_back();
            if (++reads[id] < m_reads[id] || m_makers[id] == nullptr || rowCountOf(m_plan.values[id].array) < 2)
                continue;
            Member member{m_makers[id], rowInputsOf(m_plan, *m_makers[id])};
            for (const std::size_t index : member.rowInputs)
                pending.push_back(member.step->inputs[index]);
            if (!member.rowInputs.empty())
                region.emplace(id, std::move(member));
        }
        return region;
    }

    Plan& m_plan;
    std::vector<Step*> m_makers;
    std::vector<std::size_t> m_reads;
    std::map<const Step*, std::vector<Step>> m_picks;  ///< By the step that reads them.
};

}  // namespace

void pickRowsEarly(Plan& plan) {
    Narrowing narrowing(plan);
    for (Step& step : plan.steps) {
        // A faulty node fails before anything has changed, and is reported when it runs.
        if (keepsFewElements(plan, step))
            (void)attempt([&] { narrowing.narrowAheadOf(step); });
    }
    narrowing.insertPicks();
}

}  // namespace ember::runtime
