#include "core/graph/geometry.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ember {
namespace {

[[noreturn]] void reject(std::string cause) {
    fail(ErrorCode::InvalidArgument, std::move(cause));
}

/// Checks a list with an entry per axis. The upper bound keeps the window's arithmetic from overflowing.
Integers checked(Integers list, std::string_view name, std::size_t length, std::int64_t least) {
    if (list.size() != length)
        reject(fmt::format("'{}' has {} where the input needs {}", name, counted(list.size(), "entry", "entries"),
                           length));
    for (const std::int64_t entry : list) {
        if (entry < least || entry > INT32_MAX)
            reject(fmt::format("'{}' cannot hold {}", name, entry));
    }
    return list;
}

Integers perAxis(const Attributes& attributes, std::string_view name, std::size_t length, std::int64_t neutral) {
    Integers list = attributes.integers(name);
    return list.empty() ? Integers(length, neutral) : checked(std::move(list), name, length, neutral);
}

std::string autoPadOf(const Attributes& attributes) {
    return attributes.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window declaredWindow(const Attributes& attributes, const SymbolicShape& input, const Integers& weightKernel) {
    if (input.size() < 3)
        reject(fmt::format("the input needs a batch, a channel and a spatial axis, and is {}", formatShape(input)));
    const std::size_t rank = input.size() - 2;
    const Integers kernel = checked(attributes.integers("kernel_shape", weightKernel), "kernel_shape", rank, 1);
    if (!weightKernel.empty() && kernel != weightKernel)
        reject("'kernel_shape' is not the shape of the weight's kernel");
    const Integers strides = perAxis(attributes, "strides", rank, 1);
    const Integers dilations = perAxis(attributes, "dilations", rank, 1);
    const Integers pads =
        autoPadOf(attributes) == "NOTSET" ? perAxis(attributes, "pads", 2 * rank, 0) : Integers(2 * rank);
    Window window(rank);
    for (std::size_t axis = 0; axis < rank; ++axis)
        window[axis] = {kernel[axis], strides[axis], dilations[axis], pads[axis], pads[rank + axis]};
    return window;
}

std::int64_t firstHalf(std::int64_t padding, std::string_view autoPad) {
    const std::int64_t total = std::max<std::int64_t>(padding, 0);
    return autoPad == "SAME_UPPER" ? total / 2 : total - total / 2;
}

std::optional<SymbolicDim> broadcastAxis(const SymbolicDim& a, const SymbolicDim& b) {
    if (a.is(1) || a.equals(b) || a.isCapOf(b))
        return b;
    if (b.is(1) || b.isCapOf(a))
        return a;
    if (a.number() && b.number())
        return std::nullopt;
    return a.number() ? a : b.number() ? b : SymbolicDim();  // of two symbols, either may be the 1
}

/// The letters of a term, with '.' in place of "...".
std::string lettersOf(std::string_view term) {
    std::string letters(term);
    const std::size_t dots = letters.find("...");
    if (dots != std::string::npos)
        letters.erase(dots, 2);
    for (std::size_t position = 0; position < letters.size(); ++position) {
        const char lower = static_cast<char>(letters[position] | 0x20);
        if (position != dots && (lower < 'a' || lower > 'z'))
            reject(fmt::format("'{}' is no term of an equation", term));
    }
    return letters;
}

}  // namespace

SymbolicShape dimsOf(const Shape& shape) {
    return {shape.begin(), shape.end()};
}

SymbolicShape broadcast(const SymbolicShape& a, const SymbolicShape& b) {
    SymbolicShape result = a.size() >= b.size() ? a : b;
    for (std::size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
        const auto axis = broadcastAxis(a[a.size() - back], b[b.size() - back]);
        if (!axis)
            reject(fmt::format("the shapes {} and {} do not broadcast", formatShape(a), formatShape(b)));
        result[result.size() - back] = *axis;
    }
    return result;
}

Shape broadcastShapes(const Shape& a, const Shape& b) {
    Shape shape;
    for (const SymbolicDim& axis : broadcast(dimsOf(a), dimsOf(b)))
        shape.push_back(*axis.number());
    return shape;
}

Shape alignLegacyOperand(const GraphNode& node, std::size_t rankOfFirst, const Shape& second) {
    const Attributes attributes(node);
    if (!attributes.flag("broadcast") || !attributes.has("axis") || second.empty())
        return second;
    const std::size_t axis = resolveAxis(attributes.integer("axis"), rankOfFirst);
    if (axis + second.size() > rankOfFirst)
        reject(fmt::format("an operand of shape {} does not fit at axis {}", formatShape(second), axis));
    Shape aligned(rankOfFirst, 1);
    std::ranges::copy(second, aligned.begin() + axis);
    return aligned;
}

Window windowOf(const GraphNode& node, const SymbolicShape& input, const Integers& kernel) {
    const Attributes attributes(node);
    Window window = declaredWindow(attributes, input, kernel);
    const std::string autoPad = autoPadOf(attributes);
    for (std::size_t index = 0; index < window.size(); ++index) {
        WindowAxis& axis = window[index];
        const SymbolicDim& size = input[index + 2];
        if (autoPad.starts_with("SAME")) {
            axis.output = divideRoundingUp(size, axis.stride);
            const SymbolicDim missing = (axis.output - 1) * axis.stride + axis.reach() - size;
            const std::int64_t padding = std::max<std::int64_t>(missing.number().value_or(0), 0);
            axis.padBegin = firstHalf(padding, autoPad);
            axis.padEnd = padding - axis.padBegin;
            continue;
        }
        std::int64_t slack = axis.padEnd - axis.reach() + axis.stride;
        if (attributes.flag("ceil_mode"))  // the last window may be cut short, but may not start in the padding
            slack = std::min(slack + axis.stride - 1, axis.stride - 1);
        axis.output = (size + (axis.padBegin + slack)) / axis.stride;
        if (axis.output.number() && *axis.output.number() < (size.is(0) ? 0 : 1))
            reject(fmt::format("a window of {} does not fit into axis {} of {}", axis.reach(), index + 2,
                               formatShape(input)));
    }
    return window;
}

Window transposedWindowOf(const GraphNode& node, const SymbolicShape& input, const Integers& kernel) {
    const Attributes attributes(node);
    Window window = declaredWindow(attributes, input, kernel);
    const std::string autoPad = autoPadOf(attributes);
    const Integers extra = perAxis(attributes, "output_padding", window.size(), 0);
    Integers wanted = attributes.integers("output_shape");
    if (wanted.size() == input.size())
        wanted.erase(wanted.begin(), wanted.begin() + 2);
    if (!wanted.empty())
        checked(wanted, "output_shape", window.size(), 1);
    for (std::size_t index = 0; index < window.size(); ++index) {
        WindowAxis& axis = window[index];
        const SymbolicDim full = (input[index + 2] - 1) * axis.stride + (axis.reach() + extra[index]);
        if (wanted.empty() && !autoPad.starts_with("SAME")) {
            axis.output = full - (axis.padBegin + axis.padEnd);
        } else {
            axis.output = wanted.empty() ? input[index + 2] * axis.stride : SymbolicDim(wanted[index]);
            const std::int64_t padding = (full - axis.output).number().value_or(0);
            axis.padBegin = firstHalf(padding, autoPad);
            axis.padEnd = padding - axis.padBegin;
        }
        axis.padEnd -= extra[index];
        if (axis.output.number() && *axis.output.number() < 0)
            reject(fmt::format("the pads leave nothing of axis {}", index + 2));
    }
    return window;
}

std::vector<std::size_t> permutationOf(const GraphNode& node, std::size_t rank) {
    Integers reversed(rank);
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return resolveAxes(Attributes(node).integers("perm", reversed), rank);
}

SliceRange sliceRange(std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step) {
    if (step == 0)
        reject("a slice cannot have a step of 0");
    if (size == 0)
        return {0, step, 0};
    const auto place = [size](std::int64_t index, std::int64_t least, std::int64_t most) {
        return std::clamp(index < 0 ? index + size : index, least, most);
    };
    step = std::clamp(step, -size, size);
    const std::int64_t first = place(start, 0, step > 0 ? size : size - 1);
    const std::int64_t span = step > 0 ? place(end, 0, size) - first : first - place(end, -1, size - 1);
    return {first, step, span <= 0 ? 0 : (span - 1) / std::abs(step) + 1};
}

EinsumTerms parseEinsum(std::string_view equation, const std::vector<std::size_t>& ranks) {
    std::string text(equation);
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    std::vector<std::string> terms = transformed(split(std::string_view(text).substr(0, arrow), ','),
                                                 [&](const std::string_view term) { return lettersOf(term); });
    if (terms.size() != ranks.size())
        reject(fmt::format("the equation '{}' is not for {}", equation, counted(ranks.size(), "operand")));

    std::size_t dotted = 0;
    std::map<char, std::size_t> uses;
    for (std::size_t operand = 0; operand < terms.size(); ++operand) {
        const bool hasDots = terms[operand].find('.') != std::string::npos;
        const std::size_t named = terms[operand].size() - (hasDots ? 1 : 0);
        if (hasDots ? named > ranks[operand] : named != ranks[operand])
            reject(fmt::format("operand {} has {}, unlike its term in '{}'", operand,
                               counted(ranks[operand], "axis", "axes"), equation));
        dotted = std::max(dotted, ranks[operand] - named);
        for (const char letter : terms[operand])
            ++uses[letter];
    }
    uses.erase('.');
    std::string result = arrow != std::string::npos ? lettersOf(text.substr(arrow + 2)) : ".";
    for (const auto& [letter, count] : uses) {
        if (arrow == std::string::npos && count == 1)
            result += letter;
    }
    for (const char letter : result) {
        if (letter != '.' && (!uses.contains(letter) || std::ranges::count(result, letter) > 1))
            reject(fmt::format("the result of '{}' has '{}' twice, or no operand has it", equation, letter));
    }

    const auto labelsOf = [&](const std::string& letters, std::size_t dots) {
        std::vector<std::size_t> labels;
        for (const char letter : letters) {
            if (letter != '.')
                labels.push_back(dotted + std::distance(uses.begin(), uses.find(letter)));
            for (std::size_t label = dotted - dots; letter == '.' && label < dotted; ++label)
                labels.push_back(label);
        }
        return labels;
    };
    EinsumTerms parsed{.output = labelsOf(result, dotted), .labelCount = dotted + uses.size()};
    for (std::size_t operand = 0; operand < terms.size(); ++operand)
        parsed.inputs.push_back(labelsOf(terms[operand], std::min(dotted, ranks[operand] + 1 - terms[operand].size())));
    return parsed;
}

}  // namespace ember
