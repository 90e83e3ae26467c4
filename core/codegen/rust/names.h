#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace ember::codegen {

// Text from a file reaches generated code only through these and `stringLiteral`.

/// The ASCII letters and digits of `text` as lower-case words joined by "_": "LayerNorm.0" gives "layer_norm_0".
std::string snakeCase(std::string_view text);
/// A name for a field or a variable: never a keyword, nor anything that the code imports or that Burn's macros use.
/// A long one keeps its last words. `fallback` stands in for a text without letters.
std::string identifier(std::string_view text, std::string_view fallback, std::size_t longest = 24);
/// "layer_norm" gives "LayerNorm".
std::string camelCase(std::string_view text);
bool isFreeTypeName(std::string_view name);
/// `name`, or else the first of name2, name3, … that is not taken.
std::string numbered(const std::string& name, const std::function<bool(const std::string&)>& isTaken);

/// Code is first written generic over `B: Backend`. This gives it for Burn 0.22, which has no such parameter.
std::string withoutBackend(std::string_view code);

/// The `use` lines for the parts of Burn that a file mentions.
class Imports {
public:
    /// Looks for Burn's types and functions in a line of code. Its comments and strings do not count.
    void scan(std::string_view line);
    /// For a trait whose methods are called.
    void add(std::string_view name);
    std::vector<std::string> lines() const;

private:
    std::map<std::string, std::set<std::string>> m_names;
};

}  // namespace ember::codegen
