#include "core/ops/facts.h"

#include "core/base/error.h"
#include "core/ops/geometry.h"
#include "core/tensor/convert.h"

#include <algorithm>

namespace ember {
namespace {

/// Floats matter only as scales and bounds, and reading every small bias would touch the whole file.
constexpr std::size_t mostReals = 8;

void addElements(const Tensor& tensor, Facts& facts) {
    const std::uint64_t count = tensor.elementCount();
    Scratch scratch;
    if (tensor.kind() == Kind::Float) {
        std::vector<double> reals(count);
        if (count > 0)
            tensor.readValues(0, reals, scratch);
        facts.reals = std::move(reals);
        return;
    }
    Integers integers(count);
    if (count > 0 && convertElements(tensor.dtype(), tensor.read(0, count, scratch), DType::I64,
                                     reinterpret_cast<std::byte*>(integers.data()))
                         .overflow)
        return;
    facts.integers.emplace(integers.begin(), integers.end());
}

std::optional<Extents> commonExtents(const std::optional<Extents>& a, const std::optional<Extents>& b) {
    if (!a || !b || a->size() != b->size())
        return std::nullopt;
    Extents common(a->size());
    for (std::size_t index = 0; index < common.size(); ++index) {
        if ((*a)[index].equals((*b)[index]))
            common[index] = (*a)[index];
    }
    return common;
}

}  // namespace

Facts tensorFacts(std::string element, std::optional<Extents> shape) {
    return {ValueType::Form::Tensor, std::move(element), std::move(shape)};
}

Facts factsOf(const Tensor& tensor) {
    Facts facts = tensorFacts(std::string(tensor.typeName()), extentsOf(tensor.shape()));
    const std::size_t most = tensor.kind() == Kind::Float ? mostReals : Facts::mostElements;
    // Elements that cannot be read stay unknown; the health check is what reports them.
    if (tensor.hasValues() && tensor.elementCount() <= most)
        std::ignore = attempt([&] { addElements(tensor, facts); });
    return facts;
}

Facts factsOf(const ValueType& type, const SymbolSizes& sizes) {
    Facts facts{type.form, type.element == "onnx_0" ? "" : type.element};
    for (const ValueType& inner : type.inner)
        facts.inner.push_back(factsOf(inner, sizes));
    if (!type.shape)
        return facts;
    facts.shape.emplace();
    for (const Dimension& axis : *type.shape) {
        const auto fixed = sizes.find(axis.symbol);
        if (axis.size || fixed != sizes.end())
            facts.shape->emplace_back(std::min<std::uint64_t>(axis.size ? *axis.size : fixed->second, INT64_MAX));
        else
            facts.shape->push_back(axis.symbol.empty() || axis.symbol == "?" ? Extent() : Extent::symbol(axis.symbol));
    }
    return facts;
}

ValueType typeOf(const Facts& facts) {
    if (facts.form == ValueType::Form::Tensor && facts.element.empty() && !facts.shape)
        return {};
    ValueType type{facts.form, facts.element};
    for (const Facts& inner : facts.inner)
        type.inner.push_back(typeOf(inner));
    if (!facts.shape)
        return type;
    type.shape.emplace(facts.shape->size());
    for (std::size_t axis = 0; axis < facts.shape->size(); ++axis) {
        if (const Extent& extent = (*facts.shape)[axis]; extent.number())
            (*type.shape)[axis].size = *extent.number();
        else if (!extent.isNameless())
            (*type.shape)[axis].symbol = extent.text();
    }
    return type;
}

std::optional<Shape> fixedShapeOf(const Facts& facts) {
    if (!facts.shape)
        return std::nullopt;
    Shape shape;
    for (const Extent& extent : *facts.shape) {
        if (!extent.number())
            return std::nullopt;
        shape.push_back(*extent.number());
    }
    return shape;
}

Facts eitherOf(const Facts& a, const Facts& b) {
    // Both sides of a valid graph have one form and one element type, so either may supply them.
    Facts either{a.form == ValueType::Form::Unknown ? b.form : a.form, a.element.empty() ? b.element : a.element,
                 commonExtents(a.shape, b.shape)};
    if (!a.inner.empty() || !b.inner.empty())
        either.inner = {eitherOf(a.inner.empty() ? Facts() : a.inner[0], b.inner.empty() ? Facts() : b.inner[0])};
    if (fixedShapeOf(either))
        either.integers = commonExtents(a.integers, b.integers);
    return either;
}

}  // namespace ember
