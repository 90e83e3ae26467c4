#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ember::media::jinja {

struct Token {
    enum class Kind { Data, PrintStart, PrintEnd, TagStart, TagEnd, Name, Integer, Float, String, Sign, End };

    Kind kind = Kind::End;
    std::string text;  ///< Of a string, what its escapes stand for.
    std::size_t offset = 0;
};

/// With trim_blocks and lstrip_blocks. The lines of `source` end in LF. The last token is the End.
std::vector<Token> tokensOf(std::string_view source);

[[noreturn]] void failSyntax(std::string_view source, std::size_t offset, std::string cause);

}  // namespace ember::media::jinja
