#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text_file.h"
#include "core/formats/burn/record/value_builder.h"

#include <algorithm>
#include <array>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace ember::burn {
namespace {

using namespace std::string_view_literals;
using Json = nlohmann::json;

/// How far the parser has come. It keeps a copy of all that it has read since the last value, blanks included.
struct Position {
    const char* at;
    const char* lastValue = at;
};

/// An input iterator whose position others can see, for progress.
struct Cursor {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = const char&;

    Position* position;

    reference operator*() const { return *position->at; }
    Cursor& operator++() {
        constexpr Limit valueBytes{"bytes in one value", limits::headerBytes.most};
        valueBytes.check(++position->at - position->lastValue);
        return *this;
    }
    bool operator==(const Cursor& other) const { return position->at == other.position->at; }
};

struct Special {
    std::string_view bare;
    std::string_view quoted;  ///< What stands for it in a second parse.
    std::string_view parsed;
    double value;
};
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::array specials{Special{"NaN", R"("\u0000N")", "\0N"sv, std::numeric_limits<double>::quiet_NaN()},
                              Special{"Infinity", R"("\u0000I")", "\0I"sv, infinity},
                              Special{"-Infinity", R"("\u0000-")", "\0-"sv, -infinity}};

struct SyntaxError {
    std::size_t offset;
    std::string cause;
};

class Reader {
public:
    Reader(std::string_view input, Progress& progress)
        : m_read{input.begin()}, m_end{input.end()},
          m_builder(progress, [this, input] { return m_read.at - input.begin(); }) {}

    tl::expected<Document, SyntaxError> parse(Json::input_format_t format) {
        if (Json::sax_parse(Cursor{&m_read}, Cursor{&m_end}, this, format))
            return m_builder.finish();
        return tl::unexpected(m_error);
    }

    bool null() {
        m_read.lastValue = m_read.at;
        return then(&ValueBuilder::null);
    }
    bool boolean(bool value) { return put(value); }
    bool number_integer(std::int64_t value) { return put(value); }
    bool number_unsigned(std::uint64_t value) { return put(value); }
    bool number_float(double value, const std::string& /*text*/) { return put(value); }
    bool string(std::string& text) {
        const auto* special = std::ranges::find(specials, text, &Special::parsed);
        return special != specials.end() ? put(special->value) : put(std::move(text));
    }
    bool binary(Json::binary_t& bytes) { return put(Bytes::copyOf(std::as_bytes(std::span(bytes)))); }
    bool start_object(std::size_t count) { return begin(&ValueBuilder::beginMap, count); }
    bool start_array(std::size_t count) { return begin(&ValueBuilder::beginArray, count); }
    bool end_object() { return then(&ValueBuilder::end); }
    bool end_array() { return then(&ValueBuilder::end); }
    bool key(std::string& name) {
        m_builder.key(std::move(name));
        return true;
    }
    bool parse_error(std::size_t offset, const std::string& /*token*/, const Json::exception& exception) {
        // The library's message is "[id] parse error at …: syntax error while … - cause; last read: 'any length'".
        std::string_view cause = exception.what();
        cause = cause.substr(0, cause.find("; last read"));
        const std::size_t dash = cause.find(" - ");
        cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find("] ") + 2);
        m_error = {offset - 1, fmt::format("{} at '{}'", cause.substr(0, 200), m_builder.path())};
        return false;
    }

private:
    bool put(Scalar value) {
        m_read.lastValue = m_read.at;
        m_builder.scalar(std::move(value));
        return true;
    }
    bool begin(void (ValueBuilder::*event)(std::uint64_t), std::size_t count) {
        constexpr std::size_t notDeclared = SIZE_MAX;
        (m_builder.*event)(count == notDeclared ? 0 : count);
        return true;
    }
    bool then(void (ValueBuilder::*event)()) {
        (m_builder.*event)();
        return true;
    }

    Position m_read;
    Position m_end;
    ValueBuilder m_builder;
    SyntaxError m_error;
};

const Special* specialAt(std::string_view text) {
    const auto* special =
        std::ranges::find_if(specials, [text](const Special& each) { return text.starts_with(each.bare); });
    return special != specials.end() ? special : nullptr;
}

Bytes withSpecialsQuoted(std::string_view text, Progress& progress) {
    Spill result;
    std::size_t copied = 0;
    bool inString = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (at % (1 << 20) == 0)
            progress.reach(at);
        if (inString && text[at] == '\\') {
            ++at;
        } else if (text[at] == '"') {
            inString = !inString;
        } else if (const Special* special = inString ? nullptr : specialAt(text.substr(at))) {
            result.write(text.substr(copied, at - copied));
            result.write(special->quoted);
            copied = at + special->bare.size();
            at = copied - 1;
        }
    }
    result.write(text.substr(copied));
    return result.finish();
}

}  // namespace

Document parseJson(const Bytes& text, Progress& progress, Diagnostics& warnings) {
    Bytes source = decodeText(text);
    auto document = Reader(source.text(), progress).parse(Json::input_format_t::json);
    if (!document && specialAt(source.text().substr(std::min<std::size_t>(document.error().offset, source.size())))) {
        warnings.push_back(
            warningThat("The file has bare NaN or Infinity, which JSON does not allow and Burn cannot read."));
        source = withSpecialsQuoted(source.text(), progress);
        document = Reader(source.text(), progress).parse(Json::input_format_t::json);
    }
    if (document)
        return std::move(*document);
    const auto& [offset, cause] = document.error();
    if (offset >= source.size())
        failTruncated("the JSON", source.size(), 0, source.size());
    fail({.code = ErrorCode::Corrupt,
          .place = lineAndColumn(source.text(), offset),
          .cause = "the JSON is invalid: " + cause,
          .remedy = "Mend that place, or save the record anew."});
}

Document parseCbor(const Bytes& bytes, std::uint64_t offset, Progress& progress) {
    // The library recurses once for each piece of a string in pieces, which Burn never writes.
    constexpr std::size_t mostPieceMarks = 64;
    for (const char mark : {'\x5f', '\x7f'}) {
        if (const auto at = bytes.text().find(std::string(mostPieceMarks, mark) + mark); at != std::string_view::npos)
            failCorrupt(offset + at, "the CBOR index nests strings in strings");
    }
    auto document = Reader(bytes.text(), progress).parse(Json::input_format_t::cbor);
    if (!document)
        failCorrupt(offset + document.error().offset, "the CBOR index is invalid: " + document.error().cause);
    return std::move(*document);
}

}  // namespace ember::burn
