#include "core/base/text.h"
#include "core/rust/parser.h"

#include <charconv>
#include <limits>

namespace ember::rust {
namespace {

using Form = Expression::Form;

/// False where it is no number of Rust's.
bool readNumber(Expression& out, std::string digits) {
    std::erase(digits, '_');
    const int base = digits.starts_with("0x") ? 16 : digits.starts_with("0o") ? 8 : digits.starts_with("0b") ? 2 : 10;
    digits.erase(0, base == 10 ? 0 : 2);
    const std::size_t suffix = std::min(digits.find_first_of(base == 10 ? "iuf" : "iu"), digits.size());
    out.text = digits.substr(suffix);
    digits.erase(suffix);
    const char* end = digits.data() + digits.size();
    if (base == 10 && (out.text.starts_with('f') || digits.find_first_of(".eE") != std::string::npos)) {
        out.form = Form::Float;
        const std::from_chars_result read = std::from_chars(digits.data(), end, out.real);
        const bool isTiny = read.ec == std::errc::result_out_of_range && digits.find('-') != std::string::npos;
        return read.ptr == end && (read.ec == std::errc() || isTiny) && isOneOf(out.text, {"", "f32", "f64"});
    }
    out.form = Form::Integer;
    const std::from_chars_result read = std::from_chars(digits.data(), end, out.integer, base);
    if (read.ec == std::errc::result_out_of_range)
        out.integer = std::numeric_limits<std::int64_t>::max();
    return read.ptr == end && !digits.empty() &&
           (out.text.empty() || isOneOf(out.text.substr(1), {"8", "16", "32", "64", "128", "size"}));
}

std::int64_t firstCharacter(std::string_view text) {
    if (text.size() <= 1)
        return text.empty() ? 0 : static_cast<unsigned char>(text.front());
    text = text.substr(0, 4);
    std::int64_t code = text.front() & 0x7f >> text.size();
    for (const char byte : text.substr(1))
        code = code << 6 | (byte & 0x3f);
    return code;
}

}  // namespace

void Parser::literal(Expression& out) {
    const Token& token = m_in.peek();
    const bool isBytes = token.text().starts_with('b');
    if (token.kind == Token::Kind::Number) {
        if (!readNumber(out, std::string(token.text())))
            m_in.refuse("a number");
    } else if (token.kind == Token::Kind::Character) {
        out.form = Form::Integer;
        out.integer = firstCharacter(unescaped(token));
        out.text = isBytes ? "u8" : "char";
    } else if (token.kind != Token::Kind::String) {
        out.form = Form::Bool;
        out.integer = token.is("true") ? 1 : 0;
    } else if (isBytes) {
        out.form = Form::Array;
        const Location where = m_in.here();
        checkAt(where, most::expansion, m_expanded += token.size);
        for (const unsigned char byte : unescaped(token))
            out.operands.push_back(
                {.form = Form::Integer, .where = where, .head = where, .text = "u8", .integer = byte});
    } else {
        out.form = Form::String;
        out.text = unescaped(token);
    }
    m_in.take();
}

}  // namespace ember::rust
