#include "core/edit/graph_attributes.h"

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/edit_kind.h"
#include "core/edit/literal.h"
#include "core/graph/operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <fmt/ranges.h>

namespace ember {
namespace {

using Content = Attribute::Content;
constexpr std::uint64_t mostTypedElements = 64;

template <typename Number>
Number numberIn(const std::string& word) {
    const std::optional<Number> number = parseNumber<Number>(word);
    if (!number)
        refuse(fmt::format("'{}' is not {}", word, std::is_integral_v<Number> ? "a whole number" : "an f32 number"));
    return *number;
}

Tensor tensorLike(const Tensor& like, const std::string& text) {
    const Texts words = wordsOf(text);
    if (like.rank() != 1 && words.size() != like.elementCount())
        refuse(fmt::format("the tensor has {}, not {}", counted(like.elementCount(), "element"), words.size()));
    std::string bytes;
    Progress progress;
    for (const std::string& word : words)
        bytes += parseElement(like.dtype(), word).contiguous(progress).text();
    return {like.dtype(), like.rank() == 1 ? Shape{words.size()} : like.shape(),
            Bytes::copyOf(std::as_bytes(std::span(bytes)))};
}

Content emptyOf(AttributeKind kind) {
    switch (kind) {
    case AttributeKind::Integer: return std::int64_t{0};
    case AttributeKind::Real: return 0.0F;
    case AttributeKind::Text: return std::string();
    case AttributeKind::Integers: return Integers();
    case AttributeKind::Reals: return std::vector<float>();
    case AttributeKind::Texts: return Texts();
    default: return {};
    }
}

/// For an operator that we do not know, the text has to tell the kind.
Content guessKind(const std::string& text) {
    const Texts words = wordsOf(text);
    const bool isList = words.size() != 1 || text.starts_with('[');
    if (std::ranges::all_of(words, [](const std::string& word) { return parseNumber<std::int64_t>(word).has_value(); }))
        return emptyOf(isList ? AttributeKind::Integers : AttributeKind::Integer);
    if (std::ranges::all_of(words, [](const std::string& word) { return parseNumber<float>(word).has_value(); }))
        return emptyOf(isList ? AttributeKind::Reals : AttributeKind::Real);
    return std::string();
}

Content parseLike(const Content& like, const std::string& name, const std::string& text) {
    if (std::holds_alternative<std::int64_t>(like))
        return text == "true" ? 1 : text == "false" ? 0 : numberIn<std::int64_t>(text);
    if (std::holds_alternative<float>(like))
        return numberIn<float>(text);
    if (std::holds_alternative<std::string>(like))
        return text;
    if (std::holds_alternative<Integers>(like))
        return transformed(wordsOf(text), numberIn<std::int64_t>);
    if (std::holds_alternative<std::vector<float>>(like))
        return transformed(wordsOf(text), numberIn<float>);
    if (std::holds_alternative<Texts>(like))
        return wordsOf(text);
    if (const auto* tensor = std::get_if<Tensor>(&like); tensor != nullptr && !tensor->encoding())
        return tensorLike(*tensor, text);
    refuse(fmt::format("'{}' holds something that cannot be typed, such as a graph", name));
}

}  // namespace

std::vector<std::string> wordsOf(std::string text) {
    for (std::size_t at = text.find("×"); at != std::string::npos; at = text.find("×", at))
        text.replace(at, std::string_view("×").size(), " ");
    std::ranges::replace_if(text, [](char letter) { return letter == ',' || letter == '[' || letter == ']'; }, ' ');
    Texts words;
    for (const std::string_view word : split(text, ' ')) {
        if (!word.empty())
            words.emplace_back(word);
    }
    return words;
}

void changeAttribute(GraphNode& node, std::int64_t opset, const std::string& name,
                     const std::optional<std::string>& text) {
    const Operator* op = findOperator(node);
    const std::vector<AttributeSpec> specs = op != nullptr ? op->attributes(opset) : std::vector<AttributeSpec>();
    const auto spec = std::ranges::find(specs, name, &AttributeSpec::name);
    const auto present = std::ranges::find(node.attributes, name, &Attribute::name);
    if (present == node.attributes.end() && (!text || name.empty() || (op != nullptr && spec == specs.end()))) {
        Texts names;
        for (const AttributeSpec& each : specs)
            names.emplace_back(each.name);
        refuse(fmt::format("this {} has no attribute '{}'", node.op, name),
               names.empty() ? "" : fmt::format("In opset {} it can have {}.", opset, join(names, ", ")));
    }
    if (!text && spec != specs.end() && spec->required)
        refuse(fmt::format("{} needs the attribute '{}'", node.op, name));
    if (!text)
        node.attributes.erase(present);
    else if (present != node.attributes.end() && !present->reference.empty())
        *present = {name, parseLike(spec != specs.end() ? emptyOf(spec->kind) : guessKind(*text), name, *text)};
    else if (present != node.attributes.end())
        present->content = parseLike(present->content, name, *text);
    else
        node.attributes.push_back(
            {name, parseLike(op != nullptr ? emptyOf(spec->kind) : guessKind(*text), name, *text)});
}

std::optional<std::string> typedForm(const Attribute& attribute) {
    return std::visit(
        []<typename T>(const T& content) -> std::optional<std::string> {
            if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
                return fmt::format("{}", content);
            } else if constexpr (std::is_same_v<T, Integers> || std::is_same_v<T, std::vector<float>> ||
                                 std::is_same_v<T, Texts>) {
                return fmt::format("{}", fmt::join(content, ", "));
            } else if constexpr (std::is_same_v<T, Tensor>) {
                if (content.encoding() || !content.hasValues() || content.elementCount() > mostTypedElements)
                    return std::nullopt;
                Texts elements(content.elementCount());
                for (std::size_t index = 0; index < elements.size(); ++index)
                    elements[index] = content.elementText(index);
                return join(elements, ", ");
            } else {
                return std::nullopt;
            }
        },
        attribute.content);
}

}  // namespace ember
