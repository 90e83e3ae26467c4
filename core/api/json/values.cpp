#include "core/api/json/values.h"

#include <cmath>

namespace ember::api {

Json objectOf(std::initializer_list<std::pair<std::string_view, Json>> members) {
    Json::object_t object;
    object.reserve(members.size());
    for (const auto& [key, value] : members)
        object.emplace_back(key, value);
    return object;
}

Json textOrNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json textsJson(std::span<const Diagnostic> diagnostics, OptionNames names) {
    Json list = Json::array();
    for (const Diagnostic& each : diagnostics)
        list.push_back(each.text(names));
    return list;
}

Json wholeJson(const JsonRows& rows) {
    Json document = rows.frame();
    Json& list = document[std::string(rows.key)] = Json::array();
    for (std::size_t row = 0; row < rows.count; ++row)
        list.push_back(rows.row(row));
    return document;
}

Json toJson(const Node& node) {
    if (node.scalar) {
        return std::visit(
            [&node]<typename T>(const T& value) -> Json {
                if constexpr (std::is_same_v<T, Bytes>)
                    return formatValue(node);
                else if constexpr (std::is_floating_point_v<T>)  // through text, so that an f32 of 0.1 stays 0.1
                    return std::isfinite(value) ? Json(std::strtod(formatValue(node).c_str(), nullptr))
                                                : Json(formatValue(node));
                else
                    return value;
            },
            *node.scalar);
    }
    if (node.kind == NodeKind::None || node.kind == NodeKind::Unit)
        return nullptr;
    if (node.tensor || node.kind == NodeKind::Opaque)
        return formatValue(node);
    if (!node.isList())
        return toJson(node.children);
    Json list = Json::array();
    list.get_ref<Json::array_t&>().reserve(lengthOf(node));
    const LongList::Cursor next = cursorOn(node);
    for (std::uint64_t left = lengthOf(node); left > 0; --left)
        list.push_back(toJson(*next()));
    return list;
}

Json toJson(const Children& entries) {
    Json object = Json::object();
    // An ordered object copies its values when it grows, and one of them may be a whole vocabulary.
    object.get_ref<Json::object_t&>().reserve(entries.size());
    for (const Child& entry : entries)
        object[entry.name] = toJson(*entry.node);
    return object;
}

}  // namespace ember::api
