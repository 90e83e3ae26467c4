#pragma once

#include "core/api/json/rows.h"
#include "core/base/diagnostic.h"
#include "core/model/node.h"

#include <nlohmann/json.hpp>

namespace ember::api {

using Json = nlohmann::ordered_json;

/// An object with distinct keys. It is several times quicker to make than one from Json's own braces.
Json objectOf(std::initializer_list<std::pair<std::string_view, Json>> members);

Json textOrNull(const std::string& text);
/// The text of each.
Json textsJson(std::span<const Diagnostic> diagnostics, OptionNames names);
Json wholeJson(const JsonRows& rows);

template <typename T, typename Convert>
Json arrayOf(const std::vector<T>& list, const Convert& convert) {
    Json array = Json::array();
    for (const T& element : list)
        array.push_back(convert(element));
    return array;
}

/// Scalars and groups as their JSON twins; tensors, bytes and non-finite numbers as a line of text.
Json toJson(const Node& node);
Json toJson(const Children& entries);

}  // namespace ember::api
