#include "core/frontends/sketch/rules/families.h"

#include <cmath>

namespace ember::sketch {
namespace {

Wire alongWidth(SketchGraph& graph, DType dtype, const Wire& x, const std::function<double(std::int64_t)>& valueAt) {
    return graph.constant(dtype, {static_cast<std::uint64_t>(*x.dim(-1).number())}, valueAt);
}

/// [position, feature]; each pair of features turns at its own rate.
Wire anglesFor(const Call& call, const Wire& x, std::string_view base, std::int64_t start) {
    SketchGraph& graph = call.graph();
    const std::int64_t width = x.rank() < 2 ? 1 : x.dim(-1).number().value_or(1);
    if (width % 2 != 0)
        call.refuse("x", "positions, and a last axis of a fixed, even size");
    if (call.real(base) <= 0)
        call.refuse(base, "a number above zero");
    const Wire rates = alongWidth(graph, DType::F32, x, [&](std::int64_t at) {
        return std::pow(call.real(base), -static_cast<double>(at - at % 2) / static_cast<double>(width));
    });
    Wire positions = graph.cast(graph.count(graph.size(x, -2)), DType::F32);
    if (start != 0)
        positions = graph.apply("Add", {positions, graph.scalar(static_cast<double>(start))});
    return graph.apply("Mul", {graph.unsqueeze(positions, 1), rates});
}

Item sinusoids(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats("x", 3);
    const Wire angles = anglesFor(call, x, "max_timescale", 0);
    const Wire isEven = alongWidth(graph, DType::Bool, x, [](std::int64_t at) { return at % 2 == 0 ? 1 : 0; });
    return graph.apply("Add",
                       {x, graph.apply("Where", {isEven, graph.apply("Sin", {angles}), graph.apply("Cos", {angles})})});
}

Item rotate(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.floats();
    const Wire angles = anglesFor(call, x, "theta", call.integer("start", 0));
    const Wire partners = alongWidth(graph, DType::I64, x, [](std::int64_t at) { return static_cast<double>(at ^ 1); });
    const Wire signs = alongWidth(graph, DType::F32, x, [](std::int64_t at) { return at % 2 == 0 ? -1 : 1; });
    const Wire sines = graph.apply("Mul", {graph.apply("Sin", {angles}), signs});
    return graph.apply("Add", {graph.apply("Mul", {x, graph.apply("Cos", {angles})}),
                               graph.apply("Mul", {graph.apply("Gather", {x, partners}, {{"axis", -1L}}), sines})});
}

Item causalMask(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire positions = graph.count(graph.size(call.tensor(), 1));
    return graph.apply("Greater", {graph.insertAxes(positions, {0, 1}), graph.insertAxes(positions, {0, 2})});
}

}  // namespace

Rules positionFunctions() {
    return {
        {"positional_encoding", "x, max_timescale=10000", "Adds sines and cosines of each position", sinusoids},
        {"rotary_encoding", "x, theta=10000, start=0", "Turns each pair of features by its position", rotate},
        {"autoregressive_mask", "x", "For mask_attn: hides the later positions of x's axis 1", causalMask},
    };
}

}  // namespace ember::sketch
