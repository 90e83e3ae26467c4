#include "core/codegen/rules/rules.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <numbers>

namespace ember::codegen {
namespace {

/// Burn's own transforms need a crate of their own. A transform is linear, so what our runtime makes of an identity
/// matrix does it for any length and mode. `signals` ends in the axis to transform, and one of 1 or 2 parts.
Term spectrumOf(Emitter& step, const Term& signals, const SymbolicDim& length, const SymbolicDim& parts,
                std::optional<std::int64_t> wanted, bool isOneSided) {
    constexpr std::int64_t longest = 2048;
    if (!length.number() || !parts.number() || *length.number() > longest || *parts.number() > 2 || wanted > longest)
        refuse(fmt::format("it becomes a product with a matrix, and needs a fixed length of up to {}", longest));
    const auto count = static_cast<std::uint64_t>(*length.number() * *parts.number());
    std::vector<double> identity(count * count);
    for (std::uint64_t place = 0; place < count; ++place)
        identity[place * (count + 1)] = 1;
    const Shape shape{count, static_cast<std::uint64_t>(*length.number()), static_cast<std::uint64_t>(*parts.number())};
    std::vector<std::optional<Tensor>> inputs{tensorOf(DType::F32, shape, identity)};
    if (wanted)
        inputs.emplace_back(tensorOf(DType::I64, {}, {static_cast<double>(*wanted)}));
    const GraphNode node{
        .op = "DFT",
        .outputs = {"table"},
        .attributes = {{"inverse", step.integer("inverse", 0)}, {"onesided", std::int64_t{isOneSided}}}};
    const Tensor table = step.evaluator()(node, 20, inputs, step.progress()).at(0);
    const Term matrix = step.tensorOf(reshaped(table, {count, table.elementCount() / count}), "fourier_matrix");
    const Term rows = signals.flattened(signals.rank - 2, signals.rank - 1);
    Exprs sizes(signals.rank - 2, integer(0));  // which keeps an axis as it is
    sizes.insert(sizes.end(), {index(table.shape()[1]), index(table.shape()[2])});
    return step.keep(matrixProduct(rows, matrix), "spectrum").reshaped(array(std::move(sizes)));
}

std::optional<std::int64_t> optionalInteger(const Emitter& step, std::size_t input, std::string_view what) {
    return step.given(input) ? std::optional(step.constantIntegers(input, what).at(0)) : std::nullopt;
}

void fourier(Emitter& step) {
    const std::int64_t chosen =
        optionalInteger(step, 2, "axis").value_or(step.integer("axis", step.opset < 20 ? 1 : -2));
    const std::size_t axis = resolveAxis(chosen, step.rank(0));
    const std::size_t last = step.rank(0) - 2;
    if (axis > last)
        refuse("its last axis holds the parts of complex numbers");
    const Term spectrum = spectrumOf(step, step.tensor(0).swapped(axis, last), step.shape(0)[axis],
                                     step.shape(0).back(), optionalInteger(step, 1, "length"), step.flag("onesided"));
    step.give(spectrum.swapped(axis, last));
}

void shortTimeFourier(Emitter& step) {
    if (!step.given(2) && !step.given(3))
        refuse("it has neither a window nor a frame length");
    const Size hop = step.elements(1).at(0);
    const Size length = step.given(2) ? step.sizeOf(2, 0) : step.elements(3).at(0);
    const Size count =
        step.keep(combine(combine(distance(length, step.sizeOf(0, 1)), "/", hop), "+", 1), "frame_count");
    const Term starts = step.keep(positionsAlong(count, 0, 2).with("*", hop.asI64()), "starts");
    const Term places = step.keep(starts.with("+", positionsAlong(length, 1, 2).expr), "places");
    const Size parts = step.rank(0) == 2 ? Size(1) : step.sizeOf(0, 2);
    Term frames = step.tensor(0).then("select", {index(1), places.flattened(0, 1).expr});
    frames = step.keep(frames.reshaped(shapeOf({step.sizeOf(0, 0), count, length, parts})), "frames");
    if (step.given(2))
        frames = step.keep(frames.with("*", laidAlong(step.tensor(2), 2, 4).expr), "frames");
    step.give(spectrumOf(step, frames, length.dim, parts.dim, std::nullopt, step.flag("onesided", true)));
}

/// `level - first · cos(a) + second · cos(2a)`. One of a constant length has been folded.
Rule taper(float level, float first, float second) {
    return [=](Emitter& step) {
        const Size length = step.elements(0).at(0);
        const Size period = step.flag("periodic", true) ? length : combine(length, "-", 1);
        const Term turns = positionsAlong(length, 0, 1).as(Kind::Float).with("/", period.asI64());
        const Term angles = step.keep(turns.with("*", real(2 * std::numbers::pi_v<float>)), "angles");
        const Term window = angles.then("cos").with("*", real(-first)).with("+", real(level));
        step.give((second == 0 ? window
                               : window.with("+", angles.with("*", real(2)).then("cos").with("*", real(second)).expr))
                      .as(step.outputKind()));
    };
}

}  // namespace

void addSignalRules(Rules& rules) {
    rules["DFT"] = modernOnly(fourier);
    rules["STFT"] = modernOnly(shortTimeFourier);
    rules["BlackmanWindow"] = taper(0.42F, 0.5F, 0.08F);
    rules["HammingWindow"] = [](Emitter& step) {
        const bool isRounded = step.opset >= 29;
        taper(step.real("alpha", isRounded ? 0.54F : 25.0F / 46), step.real("beta", isRounded ? 0.46F : 21.0F / 46),
              0)(step);
    };
    rules["HannWindow"] = taper(0.5F, 0.5F, 0);
    rules["MelWeightMatrix"] = [](Emitter& /*step*/) { refuse("its inputs must be constant"); };
}

}  // namespace ember::codegen
