#include "core/runtime/fusion/chains.h"

#include "core/base/error.h"
#include "core/base/transformed.h"
#include "core/runtime/fusion/rewriter.h"
#include "core/runtime/kernels/formula.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace ember::runtime {
namespace {

/// Each reduction computes what it needs once more.
constexpr std::size_t mostReductions = 2;

struct Chain {
    Formula formula;
    std::vector<Step> steps;  ///< One for each term, with the formula's operands as their values.
};

/// For other dtypes, layouts and shapes than a formula takes.
void runStepByStep(Call& call, std::vector<Step>& steps) {
    std::vector<Array> values;
    values.reserve(call.inputCount() + steps.size());
    for (std::size_t index = 0; index < call.inputCount(); ++index)
        values.push_back(call.stored(index));
    for (Step& step : steps) {
        std::vector<Array> inputs =
            transformed(step.inputs, [&](ValueId id) { return id == noValue ? Array() : values[id]; });
        for (const ValueId id : step.lastUses)
            values[id] = {};
        runStep(step, inputs, {&values.emplace_back(), 1}, call.state());
    }
    call.give(std::move(values.back()));
}

void runChain(Call& call) {
    struct Prepared {
        std::optional<Evaluation> evaluation;
        std::vector<Step> steps;
    };
    const auto& chain = *static_cast<const Chain*>(call.step().details.get());
    auto& [evaluation, steps] = call.prepared<Prepared>([&] {
        std::vector<Dims> shapes;
        for (std::size_t index = 0; index < call.inputCount(); ++index) {
            const Array& input = call.stored(index);
            // Inputs behind the formula's are the constants that it has taken in.
            if (index < chain.formula.inputs && input.dtype == DType::F32 && !input.blocking)
                shapes.push_back(input.dims);
        }
        if (shapes.size() == chain.formula.inputs) {
            if (Evaluation made(chain.formula, shapes); made.suits())
                return Prepared{std::move(made)};
        }
        return Prepared{std::nullopt, chain.steps};
    });
    if (!evaluation)
        return runStepByStep(call, steps);
    std::vector<Array> inputs;
    inputs.reserve(chain.formula.inputs);
    for (std::size_t index = 0; index < chain.formula.inputs; ++index)
        inputs.push_back(call.takeFloats(index));
    call.give(evaluation->run(call, inputs));
}

constexpr Kernel chainKernel{"chain", runChain, Kernel::Trait::SizesItself};

const Array* constantAt(const Plan& plan, const Step& step, std::size_t input) {
    const ValueId id = input < step.inputs.size() ? step.inputs[input] : noValue;
    return id != noValue && plan.values[id].isConstant() && plan.values[id].isTyped() ? &plan.values[id].array
                                                                                      : nullptr;
}

/// With values of the plan as its operands.
std::optional<Formula::Term> termOf(const Plan& plan, const Step& step) {
    // In the order of Binary.
    static constexpr std::string_view binaries[] = {"Add", "Sub", "Mul", "Div"};
    const std::string_view op = step.kernel->op;
    if (step.inputs.empty() || step.inputs[0] == noValue || step.outputs.size() != 1 || step.opset < 7 ||
        !(step.types.empty() || takesPart(step)))
        return std::nullopt;
    const ValueId x = step.inputs[0];
    if (step.kernel == &fusedActivation)
        return {{*step.fusion->activation, x, x}};
    if (op != step.node->op || step.fusion || step.details)
        return std::nullopt;
    const Array* constant = constantAt(plan, step, 1);
    if (const auto* found = std::ranges::find(binaries, op); found != std::end(binaries)) {
        if (step.inputs.size() == 2 && step.inputs[1] != noValue)
            return {{static_cast<onednn::Binary>(found - binaries), x, step.inputs[1]}};
    } else if (op == "Pow") {
        if (constant != nullptr && constant->rank() == 0 && realsOf(*constant)[0] == 2)
            return {{onednn::Binary::Multiply, x, x}};
    } else if (op == "ReduceMean" || op == "ReduceSum") {
        const Attributes attributes(*step.node);
        const Integers axes = constant != nullptr ? integersOf(*constant) : attributes.integers("axes");
        if (axes.size() == 1 && attributes.flag("keepdims", true) && (constant != nullptr || step.inputs.size() == 1))
            return {{Formula::Reduction{op == "ReduceMean", axes[0]}, x, x}};
    } else if (const auto function = simd::functionOf(*step.node); function && step.inputs.size() == 1) {
        return {{*function, x, x}};
    }
    return std::nullopt;
}

struct Link {
    std::size_t position;
    Formula::Term term;
};

/// The links are in running order.
Step chainOf(const Plan& plan, const std::vector<Link>& links) {
    const Step& last = plan.steps[links.back().position];
    Step fused{.node = last.node, .opset = last.opset, .kernel = &chainKernel, .outputs = last.outputs};
    fused.types = last.types;
    fused.ofWeights = std::make_shared<Derived>();
    const auto made = transformed(links, [&](const Link& link) { return plan.steps[link.position].outputs[0]; });
    const auto read = [&](ValueId id) {
        if (id != noValue && std::ranges::count(made, id) + std::ranges::count(fused.inputs, id) == 0)
            fused.inputs.push_back(id);
    };
    for (const Link& link : links)
        std::ranges::for_each(std::array{link.term.first, link.term.second}, read);
    Chain chain{{fused.inputs.size()}};
    for (const Link& link : links)
        std::ranges::for_each(plan.steps[link.position].inputs, read);
    const auto numberOf = [&](ValueId id, std::size_t inputs) -> std::size_t {
        const auto found = std::ranges::find(made, id);
        return found != made.end() ? inputs + (found - made.begin())
                                   : std::ranges::find(fused.inputs, id) - fused.inputs.begin();
    };
    for (const auto& [position, term] : links) {
        const std::size_t inputs = chain.formula.inputs;
        chain.formula.add({term.operation, numberOf(term.first, inputs), numberOf(term.second, inputs)});
        Step& step = chain.steps.emplace_back(plan.steps[position]);
        for (ValueId& id : step.inputs) {
            step.lifetimes.push_back(id == noValue ? Lifetime::Session : plan.values[id].lifetime);
            id = id == noValue ? id : numberOf(id, fused.inputs.size());
        }
        fused.operation += (fused.operation.empty() ? "" : " + ") + step.operation;
        for (const std::size_t origin : step.origins) {
            if (std::ranges::count(fused.origins, origin) == 0)
                fused.origins.push_back(origin);
        }
    }
    std::set<ValueId> readLater{noValue};
    for (Step& step : chain.steps | std::views::reverse)
        std::ranges::copy_if(step.inputs, std::back_inserter(step.lastUses),
                             [&](ValueId id) { return readLater.insert(id).second; });
    fused.details = std::make_shared<const Chain>(std::move(chain));
    return fused;
}

bool isReduction(const Link& link) {
    return std::holds_alternative<Formula::Reduction>(link.term.operation);
}

}  // namespace

void fuseChains(Plan& plan) {
    // From the end backwards, a step joins the chain that all of its readers are in.
    constexpr std::size_t unread = SIZE_MAX;
    constexpr std::size_t noChain = SIZE_MAX - 1;
    std::vector<std::size_t> readers(plan.values.size(), unread);
    for (const ValueId id : plan.outputs)
        readers[id] = noChain;
    std::vector<std::vector<Link>> chains;
    for (std::size_t position = plan.steps.size(); position-- > 0;) {
        const Step& step = plan.steps[position];
        std::size_t chain = noChain;
        // A node with faulty attributes is reported when it runs.
        if (const auto term = attempt([&] { return termOf(plan, step); }); term && *term) {
            const Link link{position, **term};
            chain = readers[step.outputs[0]];
            if (chain >= noChain || chains[chain].size() == Formula::mostTerms ||
                (isReduction(link) &&
                 std::cmp_equal(std::ranges::count_if(chains[chain], isReduction), mostReductions))) {
                chain = chains.size();
                chains.emplace_back();
            }
            chains[chain].insert(chains[chain].begin(), link);
        }
        for (const ValueId id : step.inputs) {
            if (id != noValue)
                readers[id] = readers[id] == unread || readers[id] == chain ? chain : noChain;
        }
    }
    for (const std::vector<Link>& links : chains) {
        if (links.size() > 1)
            plan.steps[links.back().position] = chainOf(plan, links);
    }
    dropUnneededSteps(plan);
}

}  // namespace ember::runtime
