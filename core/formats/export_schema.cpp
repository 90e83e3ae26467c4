#include "core/formats/export_schema.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/torch_pickle/rebuild.h"
#include "core/model/json_tree.h"

#include <fmt/format.h>

#include <cmath>

namespace ember::exported {
namespace {

[[noreturn]] void failDamaged(const std::string& cause) {
    fail(ErrorCode::Corrupt, "the JSON of the exported program is damaged: " + cause, "Export the model again.");
}

template <typename T>
const T* scalarIn(const Node& node) {
    return node.scalar ? std::get_if<T>(&*node.scalar) : nullptr;
}

}  // namespace

void Json::failAsNot(std::string_view kind) const {
    failDamaged(fmt::format("'{}' is not {}", shortened(std::string(m_name)), kind));
}

std::optional<Json> Json::find(std::string_view key) const {
    if (m_node->kind != NodeKind::Struct)
        failAsNot("an object");
    for (const Child& child : m_node->children) {
        if (child.name == key && child.node->kind != NodeKind::None)
            return Json(*child.node, child.name);
    }
    return std::nullopt;
}

Json Json::operator[](std::string_view key) const {
    if (const std::optional<Json> member = find(key))
        return *member;
    failDamaged(fmt::format("'{}' has no '{}'", shortened(std::string(m_name)), key));
}

std::vector<Json> Json::items() const {
    if (m_node->kind != NodeKind::Struct && !m_node->isList())
        failAsNot("a list");
    std::vector<Json> all;
    all.reserve(m_node->children.size());
    for (const Child& child : m_node->children)
        all.emplace_back(*child.node, m_node->isList() ? m_name : std::string_view(child.name));
    return all;
}

Json Json::choice() const {
    if (m_node->kind != NodeKind::Struct || m_node->children.size() != 1)
        failAsNot("an object with one member");
    return {*m_node->children[0].node, m_node->children[0].name};
}

std::int64_t Json::integer() const {
    if (const auto* number = scalarIn<std::int64_t>(*m_node))
        return *number;
    if (const auto* number = scalarIn<std::uint64_t>(*m_node); number != nullptr && *number <= INT64_MAX)
        return static_cast<std::int64_t>(*number);
    if (const auto* truth = scalarIn<bool>(*m_node))
        return *truth ? 1 : 0;
    failAsNot("an integer");
}

double Json::real() const {
    if (const auto* number = scalarIn<double>(*m_node))
        return *number;
    if (const std::string* word = textOf(m_node); word != nullptr && isOneOf(*word, {"Infinity", "-Infinity", "NaN"}))
        return *word == "NaN" ? NAN : *word == "Infinity" ? INFINITY : -INFINITY;
    return static_cast<double>(integer());
}

bool Json::flag() const {
    return integer() != 0;
}

const std::string& Json::text() const {
    if (const std::string* text = textOf(m_node))
        return *text;
    failAsNot("a string");
}

NodePtr parseJson(std::string_view text) {
    limits::headerBytes.check(text.size());
    std::string quoted;
    std::size_t copied = 0;
    bool isInString = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '"')
            isInString = !isInString;
        at += isInString && text[at] == '\\' ? 1 : 0;
        if (isInString || (text[at] != '-' && text[at] != 'I' && text[at] != 'N'))
            continue;
        for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
            if (!text.substr(at).starts_with(word))
                continue;
            quoted.append(text.substr(copied, at - copied)).append("\"").append(word).append("\"");
            copied = at + word.size();
            at = copied - 1;
            break;
        }
    }
    return parseJsonTree(copied == 0 ? text : std::string_view(quoted.append(text.substr(copied))));
}

std::string typeNameOf(const Json& scalarType) {
    static const std::vector<std::string_view> early =
        split("uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool bfloat16", ' ');
    static const std::vector<std::string_view> late =
        split("uint16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu uint32 uint64", ' ');
    const std::int64_t number = scalarType.integer();
    for (const auto& [first, names] : {std::pair{1, &early}, {28, &late}}) {
        if (number >= first && number - first < std::ssize(*names))
            return std::string((*names)[number - first]);
    }
    return fmt::format("type {}", number);
}

std::optional<DType> dtypeOf(const Json& scalarType) {
    const pytorch::TorchType* type = pytorch::typeNamed(typeNameOf(scalarType));
    return type != nullptr ? type->dtype : std::nullopt;
}

}  // namespace ember::exported
