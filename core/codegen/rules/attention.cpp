#include "core/codegen/rules/rules.h"

#include <algorithm>
#include <cmath>

namespace ember::codegen {
namespace {

enum Input : std::size_t { Query, Key, Value, Mask, PastKey, PastValue, Lengths };

class Attention {
public:
    explicit Attention(Emitter& step) : m_step(step), m_isJoined(step.rank(Query) == 3) {}

    void generate() {
        const Term query = m_step.keep(split(Query), "query");
        const Term key = withPast(Key, PastKey, "key");
        const Term value = withPast(Value, PastValue, "value");
        Term scores = stage(0, scaled(query.then("matmul", {shared(key).swapped(2, 3).expr})));
        if (const float cap = m_step.real("softcap", 0); cap > 0)
            scores = scores.with("/", real(cap)).then("tanh").with("*", real(cap));
        scores = stage(2, withinLimits(masked(stage(1, scores))));
        Term weights = scores.through("softmax", {index(3)});
        if (m_step.given(Mask) || m_step.given(Lengths)) {
            const Term isBlind = scores.then("max_dim", {index(3)}).then("equal_elem", {real(-INFINITY)}, Kind::Bool);
            weights = weights.then("mask_fill", {m_step.keep(isBlind, "sees_nothing").expr, real(0)});
        }
        const Term context = stage(3, weights, "weights").then("matmul", {shared(value).expr});
        m_step.give(m_isJoined ? context.swapped(1, 2).flattened(2, 3) : context);
    }

private:
    Size headsOf(Input input) {
        return m_isJoined ? Size(m_step.integer(input == Query ? "q_num_heads" : "kv_num_heads"))
                          : m_step.sizeOf(input, 1);
    }
    Size lengthOf(Input input) { return m_step.sizeOf(input, m_isJoined ? 1 : 2); }
    Size widthOf(Input input) {
        return m_isJoined ? combine(m_step.sizeOf(input, 2), "/", headsOf(input)) : m_step.sizeOf(input, 3);
    }
    Size pastLength() { return m_step.given(PastKey) ? m_step.sizeOf(PastKey, 2) : Size(0); }
    Size keyCount() { return combine(pastLength(), "+", lengthOf(Key)); }

    /// [batch, heads, length, width]
    Term split(Input input) {
        if (!m_isJoined)
            return m_step.tensor(input);
        const Sizes sizes{m_step.sizeOf(input, 0), lengthOf(input), headsOf(input), widthOf(input)};
        return m_step.tensor(input).reshaped(shapeOf(sizes)).swapped(1, 2);
    }

    Term withPast(Input input, Input past, const char* hint) {
        Term all = split(input);
        if (m_step.given(past) && !m_step.shape(past).at(2).is(0))
            all.expr = call("Tensor::cat", {vec({m_step.tensor(past).expr, all.expr}), index(2)});
        all = m_step.keep(all, hint);
        m_step.give(all, input);
        return all;
    }

    /// Each head of the keys and values serves several of the queries.
    Term shared(const Term& heads) {
        const Size group = combine(headsOf(Query), "/", headsOf(Key));
        return group.dim.is(1) ? heads
                               : heads.unsqueezed({2}).then("repeat_dim", {index(2), group.asUsize()}).flattened(1, 2);
    }

    Term scaled(const Term& products) {
        const Size width = widthOf(Query);
        if (m_step.has("scale"))
            return products.with("*", real(m_step.real("scale", 1)));
        return products.with("/", width.number() ? real(std::sqrt(static_cast<float>(*width.number())))
                                                 : width.expr.as("f32").method("sqrt"));
    }

    /// The fourth output is one of the stages.
    Term stage(std::int64_t number, const Term& term, const char* hint = "scores") {
        Term kept = m_step.keep(term, hint);
        if (m_step.integer("qk_matmul_output_mode", 0) == number)
            m_step.give(kept, 3);
        return kept;
    }

    Term masked(const Term& scores) {
        if (!m_step.given(Mask))
            return scores;
        const bool isFlags = m_step.kind(Mask) == Kind::Bool;
        Term mask = m_step.tensor(Mask, 4);
        const Size covered = m_step.rank(Mask) == 0 ? keyCount() : m_step.sizeOf(Mask, m_step.rank(Mask) - 1);
        // The keys that a short mask leaves out are closed. Up to opset 23, one column stands for all.
        const SymbolicDim all = keyCount().dim;
        if (m_step.opset >= 24 ? !covered.dim.equals(all) : covered.dim.differsFrom(all) && !covered.dim.is(1))
            mask = paddedBy(mask.as(Kind::Float), Sizes(4, 0), {0, 0, 0, distance(covered, keyCount())},
                            call("PadMode::Constant", {real(isFlags ? 0 : -INFINITY)}));
        return m_step.keep(isFlags
                               ? scores.then("mask_fill", {mask.as(Kind::Bool).then("bool_not").expr, real(-INFINITY)})
                               : scores.with("+", mask.as(Kind::Float).expr),
                           "scores");
    }

    /// Closes the keys after a query's own place, and those after the length of its sequence.
    Term withinLimits(const Term& scores) {
        if (m_step.integer("left_window_size", -1) >= 0 || m_step.integer("right_window_size", -1) >= 0)
            refuse("Attention is generated only without a window");
        const bool isCausal = m_step.flag("is_causal");
        if (!isCausal && !m_step.given(Lengths))
            return scores;
        const Term keys = m_step.keep(positionsAlong(keyCount(), 3, 4), "keys");
        Term last;
        if (m_step.given(Lengths)) {
            last = m_step.tensor(Lengths).unsqueezed({1, 2, 3});
            last = isCausal
                       ? last.with("-", lengthOf(Query).asI64()).with("+", positionsAlong(lengthOf(Query), 2, 4).expr)
                       : last.with("-", integer(1));
        } else {
            last = positionsAlong(lengthOf(Query), 2, 4);
            last = pastLength().dim.is(0) ? last : last.with("+", pastLength().asI64());
        }
        const Term closed =
            m_step.keep(keys.then("greater", {m_step.keep(last, "last_seen").expr}, Kind::Bool), "closed");
        return scores.then("mask_fill", {closed.expr, real(-INFINITY)});
    }

    Emitter& m_step;
    bool m_isJoined;  ///< The heads lie side by side on the last axis.
};

/// [batch, length, half], with an axis of one for the heads.
Term anglesOf(Emitter& step, std::size_t input, std::int64_t half, std::size_t headAxis) {
    Term table = step.tensor(input);
    if (step.given(3)) {
        const Term rows = table.then("select", {index(0), step.tensor(3).flattened(0, 1).expr});
        table = rows.reshaped(shapeOf({step.sizeOf(3, 0), step.sizeOf(3, 1), step.sizeOf(input, 1)}));
    }
    if (!step.shape(input).back().is(half))
        table = table.narrowed(2, integer(0), integer(half));
    return step.keep(table.unsqueezed({headAxis}), input == 1 ? "cos" : "sin");
}

void rotate(Emitter& step) {
    const bool isJoined = step.rank(0) == 3;
    const std::int64_t heads = isJoined ? step.integer("num_heads") : 1;
    const std::int64_t width = step.shape(0).back().number().value_or(0) / std::max<std::int64_t>(heads, 1);
    if (width == 0)
        refuse("the width of its heads is not fixed");
    const std::int64_t stated = step.integer("rotary_embedding_dim", 0);
    const std::int64_t half = (stated > 0 ? stated : width) / 2;
    const bool interleaves = step.flag("interleaved");
    const Term cos = anglesOf(step, 1, half, isJoined ? 2 : 1);
    const Term sin = anglesOf(step, 2, half, isJoined ? 2 : 1);
    const Term x =
        step.keep(isJoined ? step.tensor(0).reshaped(array({integer(0), integer(0), integer(heads), integer(width)}))
                           : step.tensor(0),
                  "heads");
    const auto part = [&](std::int64_t which) {
        if (!interleaves)
            return x.narrowed(3, integer(which * half), integer(half));
        const Term places =
            created("arange_step", {range(integer(which), integer(2 * half)), integer(2)}, Kind::Int, 1);
        return x.then("select", {index(3), places.expr});
    };
    const Term first = step.keep(part(0), "first");
    const Term second = step.keep(part(1), "second");
    Exprs parts{step.keep(first.with("*", cos.expr).with("-", second.with("*", sin.expr).expr), "turned_first").expr,
                step.keep(first.with("*", sin.expr).with("+", second.with("*", cos.expr).expr), "turned_second").expr};
    if (interleaves) {
        const Term pairs{call("Tensor::stack::<5>", {vec(parts), index(4)}), Kind::Float, 5};
        parts = {pairs.flattened(3, 4).expr};
    }
    if (2 * half < width)
        parts.push_back(x.narrowed(3, integer(2 * half), integer(width - 2 * half)).expr);
    const Term turned{parts.size() == 1 ? parts.front() : call("Tensor::cat", {vec(parts), index(3)}), Kind::Float, 4};
    step.give(isJoined ? turned.flattened(2, 3) : turned);
}

}  // namespace

void addAttentionRules(Rules& rules) {
    rules["Attention"] = modernOnly([](Emitter& step) { Attention(step).generate(); });
    rules["RotaryEmbedding"] = modernOnly(rotate);
}

}  // namespace ember::codegen
