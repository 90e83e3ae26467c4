#include "core/base/text.h"
#include "core/codegen/rules/rules.h"
#include "core/codegen/rust/names.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::codegen {
namespace {

/// A Resize or an Upsample of any opset, with an entry for every axis.
struct Resizing {
    std::string mode;
    std::string coordinates;
    std::string rounding;
    std::vector<double> scales;  ///< Empty where it has sizes.
    Sizes sizes;
    std::map<std::size_t, Expr> computedScales;  ///< By axis: an f32, in place of its entry of `scales`.
};

Resizing resizingOf(Emitter& step) {
    const bool isEarly = step.opset < 11;
    Resizing resizing{step.text("mode", "nearest"),
                      step.text("coordinate_transformation_mode", isEarly ? "asymmetric" : "half_pixel"),
                      step.text("nearest_mode", isEarly ? "floor" : "round_prefer_floor")};
    if (resizing.coordinates == "tf_crop_and_resize" || step.text("keep_aspect_ratio_policy", "stretch") != "stretch")
        refuse("Burn neither crops nor keeps the aspect ratio while it resizes");
    Axes axes = resolveAxes(step.integers("axes"), step.rank(0));
    if (axes.empty()) {
        axes.resize(step.rank(0));
        std::iota(axes.begin(), axes.end(), 0);
    }
    if (step.given(3) && !step.shape(3).at(0).is(0)) {
        const Sizes given = step.elements(3);
        resizing.sizes = step.sizesOf(0);
        for (std::size_t each = 0; each < axes.size(); ++each)
            resizing.sizes[axes[each]] = given.at(each);
        return resizing;
    }
    const std::vector<float> declared = step.reals("scales");
    resizing.scales.assign(step.rank(0), 1);
    if (const std::size_t input = isEarly ? 1 : 2; declared.empty() && step.constant(input) == nullptr) {
        for (std::size_t each = 0; each < axes.size(); ++each) {
            const Expr scale = step.readBack(step.tensor(input).narrowed(0, index(each), index(1)));
            resizing.computedScales[axes[each]] =
                step.bind(scale, {{.holds = Variable::Holds::Other, .hint = "scale"}})[0];
        }
        return resizing;
    }
    const std::vector<double> given = declared.empty() ? valuesOf(step.constant(isEarly ? 1 : 2, "scales"))
                                                       : std::vector<double>(declared.begin(), declared.end());
    for (std::size_t each = 0; each < axes.size(); ++each)
        resizing.scales[axes[each]] = given.at(each);
    return resizing;
}

bool changes(const Emitter& step, const Resizing& resizing, std::size_t axis) {
    if (resizing.computedScales.contains(axis))
        return true;
    return resizing.scales.empty() ? !resizing.sizes[axis].dim.equals(step.shape(0)[axis]) : resizing.scales[axis] != 1;
}

bool isMultiple(const SymbolicDim& out, const SymbolicDim& in) {
    const SymbolicDim factor = in.is(0) ? SymbolicDim() : out / in;
    return factor.number() && out.equals(in * factor);
}

bool roundsDown(const Resizing& resizing) {
    return resizing.mode == "nearest" && resizing.coordinates == "asymmetric" && resizing.rounding == "floor";
}

/// Whether Burn's Interpolate samples an axis at the same places.
bool isLikeBurns(const Emitter& step, const Resizing& resizing, std::size_t axis) {
    const std::optional<std::int64_t> in = step.shape(0)[axis].number();
    const std::optional<std::int64_t> out = step.outputShape()[axis].number();
    const bool hasScales = !resizing.scales.empty();
    const bool growsByWhole = hasScales ? resizing.scales[axis] == std::floor(resizing.scales[axis])
                                        : isMultiple(step.outputShape()[axis], step.shape(0)[axis]);
    // Burn goes by the ratio of the sizes, and ONNX by the scale even where the size was rounded.
    if (hasScales && !growsByWhole &&
        !(in && out && static_cast<double>(*in) * resizing.scales[axis] == static_cast<double>(*out)))
        return false;
    const bool isCentred =
        resizing.coordinates == "half_pixel" || (resizing.coordinates == "pytorch_half_pixel" && !(out && *out == 1));
    if (resizing.mode == "nearest")
        // Under any other ratio, Burn's f64 and the f32 of ONNX's runtimes round some places to different sides.
        return growsByWhole && (roundsDown(resizing) || (isCentred && resizing.rounding.starts_with("round")));
    if (step.flag("antialias") || step.flag("exclude_outside") || step.real("cubic_coeff_a", -0.75F) != -0.75F)
        return false;
    // Burn 0.14 divides by zero on an axis of one, which its 1-D module adds.
    return step.isModern ? isCentred || resizing.coordinates == "align_corners"
                         : resizing.coordinates == "align_corners" && step.rank(0) == 4 && !(out && *out == 1);
}

Term interpolated(Emitter& step, const Resizing& resizing) {
    const bool hasScales = !resizing.scales.empty();
    const std::size_t rank = step.rank(0);
    Exprs amounts;
    for (std::size_t axis = 2; axis < rank; ++axis)
        amounts.push_back(hasScales ? real(resizing.scales[axis]) : resizing.sizes[axis].asUsize());
    const Expr amount = call("Some", {rank == 3 ? amounts[0] : array(amounts)});
    Module module(fmt::format("Interpolate{}d", rank - 2), "resize", {});
    module.set(hasScales ? "scale_factor" : "output_size", amount);
    const bool blends = resizing.mode != "nearest";
    module.set("mode", atom(resizing.mode == "cubic" ? "InterpolateMode::Cubic" : "InterpolateMode::Linear"), blends);
    module.set("align_corners", atom("false"), blends && resizing.coordinates != "align_corners");
    const Term x = step.tensor(0).as(Kind::Float);
    if (std::ranges::all_of(amounts, [](const Expr& each) { return each.form == Expr::Form::Atom; }))
        return step.apply(std::move(module), x);
    // A size that is known only now cannot be a field's.
    const Expr resize =
        step.bind(module.config.method("init"), {{.holds = Variable::Holds::Other, .hint = "resize"}})[0];
    return {Term{resize}.borrowed().method("forward", {x.expr}), x.kind, rank};
}

Expr asFloat(const Size& size) {
    return size.number() ? real(static_cast<double>(*size.number())) : size.expr.as("f32");
}

/// Where on the input's axis each place of the output lies. In f32, so that ties fall as in ONNX's runtimes.
Term sourcesOf(Emitter& step, const Resizing& resizing, const Size& in, const Size& out, const Expr& scale) {
    const Term places = step.keep(positionsAlong(out, 0, 1).as(Kind::Float), "places");
    if (resizing.coordinates == "asymmetric")
        return places.with("/", scale);
    const Size gaps = distance(1, out);
    if (resizing.coordinates == "align_corners")
        return places.with("*", asFloat(distance(1, in))).with("/", asFloat(combine(gaps, "max", 1)));
    const Term centred = places.with("+", real(0.5)).with("/", scale).with("-", real(0.5));
    return resizing.coordinates == "half_pixel" ? centred : centred.with("*", asFloat(combine(gaps, "min", 1)));
}

bool isPossibleAtRunTime(const Emitter& step, const Resizing& resizing) {
    if (roundsDown(resizing) && !resizing.sizes.empty())
        return true;
    // The Resize of opset 10 rounds up where it shrinks.
    return step.isModern && resizing.mode != "cubic" && !step.flag("antialias") &&
           isOneOf(resizing.coordinates, {"align_corners", "asymmetric", "half_pixel", "pytorch_half_pixel"}) &&
           !(step.opset < 11 && step.node.op == "Resize" && resizing.mode == "nearest");
}

/// For sizes or scales that only a run tells.
Term resizedAtRunTime(Emitter& step, const Resizing& resizing, const Term& x, std::size_t axis) {
    const Size in = step.sizeOf(0, axis);
    Expr scale = resizing.sizes.empty() ? real(resizing.scales[axis]) : Expr();
    if (const auto found = resizing.computedScales.find(axis); found != resizing.computedScales.end())
        scale = found->second;
    const Size out = step.keep(
        resizing.sizes.empty()
            ? Size({}, binary(in.number() ? atom(asFloat(in).text + "_f32") : asFloat(in), "*", scale).as("usize"))
            : resizing.sizes[axis],
        "size");
    if (!resizing.sizes.empty())
        scale = binary(asFloat(out), "/", asFloat(in));
    Term sources = sourcesOf(step, resizing, in, out, scale);
    const auto at = [&](const Term& places) {
        return x.then("select", {index(axis), step.keep(places.as(Kind::Int), "sources").expr});
    };
    if (roundsDown(resizing) && !resizing.sizes.empty())
        return at(sources);
    sources = step.keep(step.keep(sources, "places").then("clamp", {real(0), asFloat(distance(1, in))}), "places");
    if (resizing.mode == "nearest")
        return at(resizing.rounding == "round_prefer_floor" ? sources.with("-", real(0.5)).then("ceil")
                  : resizing.rounding == "round_prefer_ceil"
                      ? sources.with("+", real(0.5)).then("floor")
                      : sources.then(resizing.rounding == "ceil" ? "ceil" : "floor"));
    const Term share = step.keep(laidAlong(sources.with("-", sources.then("floor").expr), axis, x.rank), "share");
    const Term below = step.keep(at(sources.then("floor")), "below");
    const Term above = step.keep(at(sources.then("ceil")), "above");
    return below.with("*", share.then("neg").with("+", real(1)).expr).with("+", above.with("*", share.expr).expr);
}

/// Resizing is linear and goes axis by axis, so what our runtime makes of an identity matrix does it for any mode.
Term resizedByTable(Emitter& step, const Resizing& resizing, const Term& x, std::size_t axis) {
    constexpr std::int64_t longest = 4096;
    const std::optional<std::int64_t> in = step.shape(0)[axis].number();
    const std::optional<std::int64_t> out = step.outputShape()[axis].number();
    if (!in || !out || *in > longest || *out > longest)
        refuse(fmt::format("Burn does not resize with these modes ({}, {}), so axis {} needs fixed sizes of up to {}",
                           resizing.mode, resizing.coordinates, axis, longest));
    const bool picks = resizing.mode == "nearest";
    const auto length = static_cast<std::uint64_t>(*in);
    const std::uint64_t rows = picks ? 1 : length;
    std::vector<double> probe(rows * length);
    for (std::uint64_t place = 0; place < length; ++place)
        probe[picks ? place : place * (length + 1)] = picks ? static_cast<double>(place) : 1;

    GraphNode node = step.node;
    std::erase_if(node.attributes, [](const Attribute& each) { return each.name == "axes" || each.name == "scales"; });
    node.op = "Resize";
    std::vector<std::optional<Tensor>> inputs(step.opset < 11 ? 1 : resizing.scales.empty() ? 3 : 2);
    inputs[0] = tensorOf(DType::F32, {rows, length}, probe);
    inputs.emplace_back(resizing.scales.empty()
                            ? tensorOf(DType::I64, {2}, {static_cast<double>(rows), static_cast<double>(*out)})
                            : tensorOf(DType::F32, {2}, {1, resizing.scales[axis]}));
    const Tensor table =
        step.evaluator()(node, step.opset < 11 ? 10 : std::max<std::int64_t>(step.opset, 13), inputs, step.progress())
            .at(0);
    if (picks) {
        const Tensor places = cast(reshaped(table, {table.elementCount()}), DType::I64);
        return x.then("select", {index(axis), step.tensorOf(places, "resize_indices").expr});
    }
    const Term wide = x.raisedTo(2);
    const std::size_t last = wide.rank - 1;
    const std::size_t moved = x.rank == 1 ? last : axis;
    const Term matrix = step.tensorOf(table, "resize_matrix").raisedTo(wide.rank);
    const Term product = wide.swapped(moved, last).then("matmul", {matrix.expr}).swapped(moved, last);
    return x.rank == 1 ? product.squeezed({0}) : product;
}

void resize(Emitter& step) {
    const Resizing resizing = resizingOf(step);
    const std::size_t rank = step.rank(0);
    if (step.kind(0) != Kind::Float && resizing.mode != "nearest")
        refuse("Burn blends only floats");
    if (!resizing.computedScales.empty() && !isPossibleAtRunTime(step, resizing))
        refuse(
            fmt::format("with these modes ({}, {}), its scales must be constant", resizing.mode, resizing.coordinates));
    bool isBurns = (rank == 3 || rank == 4) && resizing.computedScales.empty();
    for (std::size_t axis = 0; isBurns && axis < rank; ++axis)
        isBurns = axis < 2 ? !changes(step, resizing, axis) : isLikeBurns(step, resizing, axis);
    if (isBurns)
        return step.give(interpolated(step, resizing).as(step.kind(0)));
    step.give(withNumbers(step, step.tensor(0), [&](Term x) {
        for (std::size_t axis = 0; axis < rank; ++axis) {
            if (!changes(step, resizing, axis))
                continue;
            const bool isOpen =
                !step.shape(0)[axis].number() || !step.outputShape()[axis].number() || !resizing.computedScales.empty();
            x = step.keep(x, "resized");
            x = isOpen && isPossibleAtRunTime(step, resizing) ? resizedAtRunTime(step, resizing, x, axis)
                                                              : resizedByTable(step, resizing, x, axis);
        }
        return x;
    }));
}

void gridSample(Emitter& step) {
    const std::string mode = step.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
    if (step.rank(0) != 4 || mode.ends_with("cubic") || step.kind(0) != Kind::Float)
        refuse("Burn samples only floats on two spatial axes, and not with cubic weights");
    if (mode == "nearest" && !step.isNewest)
        refuse("nearest sampling needs Burn 0.22, which rounds halves as ONNX does");
    Expr options = mode == "nearest"
                       ? call("GridSampleOptions::new", {atom("burn::tensor::ops::InterpolateMode::Nearest")})
                       : call("GridSampleOptions::default");
    if (const std::string padding = step.choice("padding_mode", {"zeros", "border", "reflection"}); padding != "zeros")
        options = options.method("with_padding_mode", {atom("GridSamplePaddingMode::" + camelCase(padding))});
    if (step.flag("align_corners"))
        options = options.method("with_align_corners", {atom("true")});
    const Term x = step.tensor(0);
    step.give(x.then("grid_sample_2d", {step.tensor(1).expr, options}));
}

}  // namespace

void addResizeRules(Rules& rules) {
    rules["Resize"] = rules["Upsample"] = resize;
    rules["GridSample"] = modernOnly(gridSample);
}

}  // namespace ember::codegen
