#include "core/edit/metadata_values.h"

#include "core/base/text.h"
#include "core/edit/edit_kind.h"
#include "core/edit/literal.h"
#include "core/media/chat/chat_template.h"
#include "core/media/chat/jinja/render.h"
#include "core/model/json_tree.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ember {
namespace {

constexpr std::string_view singleTypes = "string bool u32 i32 f32 u8 i8 u16 i16 u64 i64 f64";
constexpr std::string_view sampleQuestion = "And of Peru?";

bool isListType(std::string_view type) {
    return type.starts_with('[') && type.ends_with(']');
}

std::string_view elementsOf(std::string_view listType) {
    return listType.substr(1, listType.size() - 2);
}

void requireType(std::string_view type) {
    std::string_view inner = type;
    while (isListType(inner))
        inner = elementsOf(inner);
    if (inner.empty() || !isInWordList(inner, singleTypes))
        refuse(fmt::format("there is no type '{}'", type),
               fmt::format("The types are {}, and lists such as [string].", fmt::join(split(singleTypes, ' '), ", ")));
}

NodePtr singleValue(std::string_view type, const std::string& text) {
    const std::optional<DType> dtype = dtypeNamed(type);
    if (!dtype)
        return scalarNode(text);
    if (dtype == DType::Bool)
        return scalarNode(parseScalarLike(false, text));
    if (kindOf(*dtype) == Kind::Float)
        return makeNode({.kind = NodeKind::Scalar,
                         .scalar = parseScalarLike(dtype == DType::F32 ? Scalar(0.0F) : Scalar(0.0), text),
                         .storedType = dtype});
    const bool isSigned = isSignedInteger(*dtype);
    const Scalar whole = parseScalarLike(isSigned ? Scalar(std::int64_t{0}) : Scalar(std::uint64_t{0}), text);
    const std::uint64_t most = UINT64_MAX >> (64 - 8 * sizeOf(*dtype) + (isSigned ? 1 : 0));
    const std::int64_t least = isSigned ? -static_cast<std::int64_t>(most) - 1 : 0;
    const auto* signedValue = std::get_if<std::int64_t>(&whole);
    if (signedValue != nullptr ? *signedValue < least || std::cmp_greater(*signedValue, most)
                               : std::get<std::uint64_t>(whole) > most)
        refuse(fmt::format("{} does not fit {}, which holds {} to {}", text, type, least, most));
    const Scalar value = signedValue != nullptr && !isSigned ? Scalar(static_cast<std::uint64_t>(*signedValue)) : whole;
    return makeNode({.kind = NodeKind::Scalar, .scalar = value, .storedType = dtype});
}

/// Without a fraction where it has none, so that it also reads as an integer.
std::string textFor(const Scalar& scalar, std::string_view type) {
    const auto* single = std::get_if<float>(&scalar);
    const auto* wide = std::get_if<double>(&scalar);
    if (const auto* flag = std::get_if<bool>(&scalar); flag != nullptr && type != "string")
        return *flag ? "1" : "0";
    if ((single == nullptr && wide == nullptr) || type == "string")
        return formatScalar(scalar);
    const double real = single != nullptr ? *single : *wide;
    return real == std::trunc(real) && std::isfinite(real) ? fmt::format("{:.0f}", real) : formatExact(real);
}

NodePtr converted(const Node& value, std::string_view type) {
    if (isListType(type) ? !value.isList() : !value.scalar)
        refuse(fmt::format("{} is no {}", shortened(formatValue(value)), type));
    if (value.scalar)
        return singleValue(type, textFor(*value.scalar, type));
    if (lengthOf(value) == 0)
        return makeNode({.kind = NodeKind::Vec, .storedType = dtypeNamed(elementsOf(type))});
    std::vector<NodePtr> elements(lengthOf(value));
    const LongList::Cursor next = cursorOn(value);
    std::ranges::generate(elements, [&] { return converted(*next(), elementsOf(type)); });
    return listNode(NodeKind::Vec, std::move(elements));
}

std::string jsonOf(const Node& value) {
    if (value.isList()) {
        std::vector<std::string> elements(lengthOf(value));
        const LongList::Cursor next = cursorOn(value);
        std::ranges::generate(elements, [&] { return jsonOf(*next()); });
        return "[" + join(elements, ", ") + "]";
    }
    const std::string text = formatValue(value);
    // JSON has no NaN and no infinity.
    const bool isBare = textOf(&value) == nullptr && (isOneOf(text, {"true", "false"}) || isDigit(text.back()));
    return isBare ? text : jsonString(text);
}

/// Starts a walk through a long list with some items replaced or added.
struct PatchedList {
    NodePtr original;
    std::map<std::uint64_t, NodePtr> items;

    LongList::Cursor operator()() const {
        return [list = *this, next = cursorOn(*original), position = std::uint64_t{0}]() mutable {
            const NodePtr old = position < lengthOf(*list.original) ? next() : nullptr;
            const auto item = list.items.find(position++);
            return item != list.items.end() ? item->second : old;
        };
    }
};

std::string tokenNamedBy(const Model& model, std::string_view key) {
    const Node* tokens = findChild(model.metadata, "tokenizer.ggml.tokens");
    const std::optional<std::uint64_t> id = unsignedOf(findChild(model.metadata, key));
    if (tokens == nullptr || !tokens->isList() || !id || *id >= lengthOf(*tokens))
        return {};
    const LongList::Cursor next = cursorOn(*tokens);
    for (std::uint64_t left = *id; left > 0; --left)
        next();
    return formatValue(*next());
}

}  // namespace

bool hasTypedMetadata(const Model& model) {
    return std::ranges::count(model.origin.format.extensions, "gguf") > 0 ||
           std::ranges::any_of(model.metadata, [](const Child& key) {
               return key.node->storedType && key.name.starts_with("general.");
           });
}

std::vector<std::string> metadataTypes() {
    std::vector<std::string> types;
    for (const bool isList : {false, true}) {
        for (const std::string_view type : split(singleTypes, ' '))
            types.push_back(isList ? fmt::format("[{}]", type) : std::string(type));
    }
    return types;
}

std::string metadataTypeOf(const Node& value) {
    const std::string stated(value.storedType ? nameOf(*value.storedType) : "");
    if (value.isList())
        return fmt::format("[{}]", lengthOf(value) > 0 ? metadataTypeOf(*cursorOn(value)())
                                   : stated.empty()    ? "string"
                                                       : stated);
    // In the order of Scalar.
    constexpr const char* types[] = {"bool", "i32", "u32", "f32", "f64", "string", "string"};
    return !stated.empty() ? stated : value.scalar ? types[value.scalar->index()] : "string";
}

std::string usualTypeOf(std::string_view key) {
    const auto endsIn = [key](std::string_view endings) {
        return std::ranges::any_of(split(endings, ' '), [key](std::string_view end) { return key.ends_with(end); });
    };
    if (isOneOf(key, {"general.tags", "general.languages", "tokenizer.chat_templates", "tokenizer.ggml.tokens",
                      "tokenizer.ggml.merges"}))
        return "[string]";
    if (key.starts_with("general.sampling."))
        return endsIn("sequence") ? "string" : endsIn("top_k last_n mirostat") ? "i32" : "f32";
    if (key.starts_with("general."))
        return endsIn(".alignment .file_type .quantization_version .count") ? "u32" : "string";
    if (key.starts_with(chatTemplateKey))
        return "string";
    if (key.starts_with("tokenizer.ggml.add_") || endsIn(".finetuned .causal .remove_extra_whitespaces"))
        return "bool";
    if (endsIn("_token_id _count _count_kv _length .vocab_size .sliding_window .pooling_type"))
        return "u32";
    if (endsIn("freq_base freq_base_swa _epsilon factor _scale .scale _softcapping _beta_fast _beta_slow"))
        return "f32";
    return {};
}

std::string evidentTypeOf(const std::string& text) {
    const Scalar value = parseScalar(text);
    if (const auto* whole = std::get_if<std::int64_t>(&value))
        return std::in_range<std::uint32_t>(*whole) ? "u32" : std::in_range<std::int32_t>(*whole) ? "i32" : "i64";
    if (std::holds_alternative<double>(value))
        return std::ranges::any_of(text, isDigit) ? "f32" : "string";
    return std::holds_alternative<bool>(value) ? "bool" : "string";
}

NodePtr parseMetadata(std::string_view type, const std::string& text) {
    requireType(type);
    if (!isListType(type))
        return singleValue(type, text);
    const Result<NodePtr> list = attempt([&] { return parseJsonTree(text); });
    if (!list || !(*list)->isList())
        refuse(fmt::format("'{}' is not a list", shortened(text)), R"(Write it as JSON, like [1, 2] or ["a", "b"].)");
    return converted(**list, type);
}

std::string metadataText(const Node& value) {
    return value.isList() ? jsonOf(value) : formatValue(value);
}

NodePtr retyped(const Node& value, std::string_view type) {
    requireType(type);
    const std::string* text = textOf(&value);
    return text != nullptr ? parseMetadata(type, *text) : converted(value, type);
}

NodePtr withElement(const NodePtr& list, std::uint64_t index, const std::string& text) {
    const std::uint64_t length = lengthOf(*list);
    if (index > length)
        refuse(fmt::format("the list has {}, so it has no place {}", counted(length, "item"), index),
               "Items count from 0, and the length adds one at the end.");
    const NodePtr element = parseMetadata(elementsOf(metadataTypeOf(*list)), text);
    const auto* stored = dynamic_cast<const LongList*>(list->details.get());
    if (stored == nullptr) {
        Node changed = *list;
        changed.children.resize(std::max(length, index + 1));
        changed.children[index] = {std::to_string(index), element};
        return makeNode(std::move(changed));
    }
    auto changed = std::make_shared<LongList>();
    changed->length = std::max(length, index + 1);
    const auto* earlier = stored->start.target<PatchedList>();
    PatchedList patched = earlier != nullptr ? *earlier : PatchedList{list};
    patched.items[index] = element;
    changed->start = std::move(patched);
    return makeNode({.kind = NodeKind::Vec, .storedType = list->storedType, .details = std::move(changed)});
}

std::string sampleChat(const Model& model, const std::string& chatTemplate, Progress& progress) {
    const std::pair<std::string, std::string> tokens[] = {
        {"bos_token", tokenNamedBy(model, "tokenizer.ggml.bos_token_id")},
        {"eos_token", tokenNamedBy(model, "tokenizer.ggml.eos_token_id")}};
    const media::ChatMessage messages[] = {{"system", "Answer briefly."},
                                           {"user", "What is the capital of Norway?"},
                                           {"assistant", "Oslo."},
                                           {"user", std::string(sampleQuestion)}};
    const auto render = [&](std::size_t first) {
        return media::renderChat({.text = chatTemplate}, std::span(messages).subspan(first), tokens, progress);
    };
    // Some templates refuse a system message.
    const Result<std::string> withSystem = attempt([&] { return render(0); });
    return withSystem ? *withSystem : render(1);
}

std::optional<std::string> mistakeInTemplate(const Child& key, Progress& progress) {
    if (key.name != chatTemplateKey && !key.name.starts_with(std::string(chatTemplateKey) + '.'))
        return std::nullopt;
    const std::string* text = textOf(key.node.get());
    if (text == nullptr)
        return "it is no string";
    const Result<> parsed = attempt([&] { media::jinja::checkSyntax(*text, progress); });
    progress.checkCancelled();
    if (parsed || parsed.error().code == ErrorCode::Unsupported)
        return std::nullopt;
    const Error& mistake = parsed.error();
    return mistake.place.empty() ? mistake.cause : mistake.place + ": " + mistake.cause;
}

bool hasSampleQuestion(std::string_view chat) {
    return chat.find(sampleQuestion) != std::string_view::npos;
}

}  // namespace ember
