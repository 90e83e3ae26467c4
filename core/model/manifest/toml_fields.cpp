#include "core/model/manifest/toml_fields.h"

#include "core/base/limits.h"
#include "core/base/text_file.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

[[noreturn]] void refuseAt(const toml::source_position& position, std::string cause, std::string remedy) {
    fail({.code = ErrorCode::Corrupt,
          .place = fmt::format("line {}, column {}", std::max(position.line, 1U), std::max(position.column, 1U)),
          .cause = std::move(cause),
          .remedy = std::move(remedy)});
}

/// toml++ recurses once for each part of a dotted key, and bounds only the nesting of values.
void refuseLongKeys(std::string_view text) {
    constexpr std::size_t mostParts = 2000;
    std::size_t dots = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        dots = text[at] == '\n' || text[at] == ',' ? 0 : dots + (text[at] == '.');
        if (dots > mostParts)
            fail({.code = ErrorCode::LimitExceeded,
                  .place = lineAndColumn(text, at),
                  .cause = fmt::format("a line has more than {} dots in a row of text without a comma", mostParts),
                  .remedy = "Break the line."});
    }
}

}  // namespace

toml::table parseToml(std::string_view text) {
    constexpr Limit tomlBytes{"bytes of TOML", 64 << 20};
    tomlBytes.check(text.size());
    refuseLongKeys(text);
    try {
        return toml::parse(text);
    } catch (const toml::parse_error& error) {
        const std::string_view reason = error.description();
        const std::size_t colon = reason.find(": ");
        refuseAt(error.source().begin,
                 fmt::format("the TOML is invalid: {}", reason.substr(colon == std::string_view::npos ? 0 : colon + 2)),
                 "Mend it in an editor.");
    }
}

void refuseAt(const toml::node& node, std::string cause, std::string remedy) {
    refuseAt(node.source().begin, std::move(cause), std::move(remedy));
}

const toml::node& required(const toml::table& table, std::string_view key) {
    if (!table.contains(key))
        refuseAt(table, fmt::format("the key '{}' is missing", key), "Add it to the table that starts here.");
    return *table.get(key);
}

const toml::table& tableOf(const toml::node& node, std::string_view what) {
    if (!node.is_table())
        refuseAt(node, fmt::format("'{}' must be a table", what));
    return *node.as_table();
}

std::string stringOf(const toml::node& node, std::string_view what) {
    if (!node.is_string())
        refuseAt(node, fmt::format("'{}' must be a string", what), "Put it in quotes.");
    return node.as_string()->get();
}

std::uint64_t countOf(const toml::node& node, std::string_view what) {
    if (!node.is_integer() || node.as_integer()->get() < 0)
        refuseAt(node, fmt::format("'{}' must be a whole number of zero or more", what));
    return node.as_integer()->get();
}

std::string optionalString(const toml::table& table, std::string_view key) {
    return table.contains(key) ? stringOf(*table.get(key), key) : std::string();
}

std::vector<const toml::node*> elementsOf(const toml::table& table, std::string_view key) {
    const toml::node* node = table.get(key);
    if (node == nullptr)
        return {};
    if (!node->is_array())
        refuseAt(*node, fmt::format("'{}' must be an array", key),
                 node->is_table() ? fmt::format("Start each of its tables with [[{}]].", key) : "");
    return transformed(*node->as_array(), [](const toml::node& element) { return &element; });
}

std::vector<std::string> stringsOf(const toml::table& table, std::string_view key) {
    return transformed(elementsOf(table, key), [&](const toml::node* element) { return stringOf(*element, key); });
}

}  // namespace ember
