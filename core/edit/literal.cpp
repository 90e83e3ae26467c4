#include "core/edit/literal.h"

#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/edit/edit_kind.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>

namespace ember {
namespace {

template <typename Number>
std::optional<Number> numberIn(std::string_view text) {
    text = trimmed(text);
    text.remove_prefix(text.starts_with('+') ? 1 : 0);
    return parseNumber<Number>(text);
}

std::optional<bool> flagIn(std::string_view text) {
    const std::string word = toLowerAscii(trimmed(text));
    if (word == "true" || word == "1")
        return true;
    return word == "false" || word == "0" ? std::optional(false) : std::nullopt;
}

template <typename Value>
Value required(std::optional<Value> value, std::string_view text, std::string_view wanted) {
    if (!value)
        refuse(fmt::format("'{}' is not {}", text, wanted));
    return *value;
}

template <typename Number>
Tensor converted(DType from, Number number, DType to, std::string_view text) {
    std::vector<std::byte> element(sizeOf(to));
    const CastDamage damage = convertElements(from, std::as_bytes(std::span(&number, 1)), to, element.data());
    if (damage.overflow || damage.underflow)
        refuse(fmt::format("{} is too {} for {}", text, damage.overflow ? "far from zero" : "small", nameOf(to)),
               "Choose another value, or cast the tensor first.");
    return {to, {1}, Bytes::owning(std::move(element))};
}

}  // namespace

Tensor parseElement(DType dtype, std::string_view text) {
    if (dtype == DType::Bool)
        return converted(DType::Bool, required(flagIn(text), text, "true or false"), dtype, text);
    if (kindOf(dtype) == Kind::Float)
        return converted(DType::F64, required(numberIn<double>(text), text, "a number such as -0.5 or 1e-3"), dtype,
                         text);
    if (const auto large = numberIn<std::uint64_t>(text))
        return converted(DType::U64, *large, dtype, text);
    return converted(DType::I64, required(numberIn<std::int64_t>(text), text, "a whole number"), dtype, text);
}

Scalar parseScalarLike(const Scalar& like, const std::string& text) {
    if (std::holds_alternative<std::string>(like))
        return text;
    if (std::holds_alternative<Bytes>(like))
        return Bytes::copyOf(asBytes(text));
    if (std::holds_alternative<bool>(like))
        return required(flagIn(text), text, "true or false");
    if (std::holds_alternative<float>(like))
        return required(numberIn<float>(text), text, "a number that f32 holds");
    if (std::holds_alternative<double>(like))
        return required(numberIn<double>(text), text, "a number");
    // Files store a positive integer as unsigned, whatever its type.
    if (const auto number = numberIn<std::uint64_t>(text); number && std::holds_alternative<std::uint64_t>(like))
        return *number;
    return required(numberIn<std::int64_t>(text), text, "a whole number");
}

Scalar parseScalar(const std::string& text) {
    if (const auto whole = numberIn<std::int64_t>(text))
        return *whole;
    if (const auto number = numberIn<double>(text))
        return *number;
    if (const auto flag = flagIn(text))
        return *flag;
    return text;
}

}  // namespace ember
