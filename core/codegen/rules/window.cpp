#include "core/codegen/rules/window.h"

#include "core/base/transformed.h"
#include "core/codegen/rules/rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::codegen {

bool isAlways(const Window& window, Part part, std::int64_t value) {
    return std::ranges::all_of(window, [&](const WindowAxis& axis) { return axis.*part == value; });
}

bool isSymmetric(const Window& window) {
    return std::ranges::all_of(window, [](const WindowAxis& axis) { return axis.padBegin == axis.padEnd; });
}

Expr perAxis(const Window& window, Part part, const std::string& name) {
    Exprs values = transformed(window, [&](const WindowAxis& axis) { return setting(name, axis.*part); });
    return values.size() == 1 ? values[0] : array(std::move(values));
}

void setUnlessAlways(Module& module, const std::string& option, const Window& window, Part part, std::int64_t usual) {
    module.set(option, perAxis(window, part, option), !isAlways(window, part, usual));
}

void setPadding(const Emitter& step, Module& module, const Window& window) {
    Exprs pads = transformed(window, [&](const WindowAxis& axis) { return setting("padding", axis.padBegin); });
    for (std::size_t axis = 0; step.isModern && window.size() < 3 && axis < window.size(); ++axis)
        pads.push_back(setting("padding", window[axis].padEnd));
    module.set("padding", call(fmt::format("PaddingConfig{}d::Explicit", window.size()), std::move(pads)),
               !isAlways(window, &WindowAxis::padBegin, 0) || !isAlways(window, &WindowAxis::padEnd, 0));
}

Term takePadding(const Emitter& step, const Term& x, Window& window, double value) {
    Integers before(2);
    Integers after(2);
    for (WindowAxis& axis : window) {
        before.push_back(std::exchange(axis.padBegin, 0));
        after.push_back(std::exchange(axis.padEnd, 0));
    }
    return padded(step, x, before, after, value);
}

std::size_t spatialRank(const Emitter& step, std::size_t most) {
    if (step.rank(0) < 3 || step.rank(0) > most + 2)
        refuse(fmt::format("Burn has it for up to {} spatial axes, and the input is {}", most,
                           formatShape(step.shape(0))));
    return step.rank(0) - 2;
}

bool hasOpenPadding(const Emitter& step, const Window& window) {
    for (std::size_t axis = 0; step.text("auto_pad").starts_with("SAME") && axis < window.size(); ++axis) {
        if (window[axis].stride > 1 && !step.shape(0)[axis + 2].number())
            return true;
    }
    return false;
}

Term takeOpenPadding(Emitter& step, const Term& x, Window& window, double value) {
    if (!hasOpenPadding(step, window))
        return x;
    step.requireModern("auto_pad with a stride on an open axis");
    Sizes before(2, 0);
    Sizes after(2, 0);
    for (std::size_t axis = 0; axis < window.size(); ++axis) {
        WindowAxis& each = window[axis];
        before.emplace_back(std::exchange(each.padBegin, 0));
        after.emplace_back(std::exchange(each.padEnd, 0));
        const Size length = step.sizeOf(0, axis + 2);
        if (each.stride == 1 || length.number())
            continue;
        // The last window starts this far before the last element.
        const Expr rest = binary(distance(1, length).expr, "%", integer(each.stride));
        const Size total =
            step.keep(Size({}, call("usize::saturating_sub", {integer(each.reach() - 1), rest})), "padding");
        const Size half({}, binary(total.expr, "/", integer(2)));
        const bool isUpper = step.text("auto_pad") == "SAME_UPPER";
        before.back() = isUpper ? half : distance(half, total);
        after.back() = isUpper ? distance(half, total) : half;
    }
    return step.keep(paddedBy(x, before, after, call("PadMode::Constant", {real(value)})), "padded");
}

}  // namespace ember::codegen
