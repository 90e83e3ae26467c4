#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <string_view>

namespace ember::api {

/// A document with one long list, whose rows a program can print without having them in memory together.
struct JsonRows {
    std::function<nlohmann::ordered_json()> frame;  ///< The document, with null at `key`.
    std::string_view key;
    std::size_t count = 0;
    std::function<nlohmann::ordered_json(std::size_t)> row;  ///< Any thread may call it.
};

}  // namespace ember::api
