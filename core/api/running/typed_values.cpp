#include "core/api/running/typed_values.h"

#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/runtime/engine/array.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace ember::api {
namespace {

template <typename T>
bool storeNumber(std::string_view word, DType from, DType to, std::byte* target) {
    const std::optional<T> value = parseNumber<T>(word.substr(word.starts_with('+') ? 1 : 0));
    return value && !convertElements(from, std::as_bytes(std::span(&*value, 1)), to, target).overflow &&
           (to != DType::Bool || *value <= 1);
}

bool storeWord(std::string_view word, DType dtype, std::byte* target) {
    const std::string lower = toLowerAscii(word);
    word = lower == "true" ? "1" : lower == "false" ? "0" : word;
    return kindOf(dtype) == Kind::Float ? storeNumber<double>(word, DType::F64, dtype, target)
           : isSignedInteger(dtype)     ? storeNumber<std::int64_t>(word, DType::I64, dtype, target)
                                        : storeNumber<std::uint64_t>(word, DType::U64, dtype, target);
}

/// The one that is most frequent in the first line, outside quotes.
char separatorOf(std::string_view text) {
    std::map<char, std::size_t> counts;
    bool isQuoted = false;
    for (const char letter : text.substr(0, text.find_first_of("\r\n"))) {
        isQuoted ^= letter == '"';
        counts[letter] += isQuoted ? 0 : 1;
    }
    return std::max({',', ';', '\t'}, [&](char a, char b) { return counts[a] < counts[b]; });
}

/// As skl2onnx names an input after a column.
std::string identifierOf(std::string_view column) {
    std::string name(trimmed(column));
    std::ranges::replace_if(name, [](char letter) { return !isWordCharacter(letter) && (letter & 0x80) == 0; }, '_');
    return !name.empty() && isDigit(name[0]) ? "_" + name : name;
}

/// Whether it is "0,1,2", which pandas writes above columns that have no names.
bool countsColumns(const StringList& row) {
    const std::size_t first = row[0].empty() ? 1 : 0;
    for (std::size_t column = first; column < row.size(); ++column) {
        if (parseIndex(row[column]) != column - first)
            return false;
    }
    return row.size() > 1;
}

}  // namespace

Tensor tensorFromWords(const StringList& words, ElementType element, Shape shape) {
    if (element == ElementType::String)
        return stringTensor(std::move(shape), words);
    const DType dtype = element == ElementType::Unknown ? DType::F32 : runtime::describeArray(element, {}).dtype;
    std::vector<std::byte> bytes(words.size() * sizeOf(dtype));
    for (std::size_t position = 0; position < words.size(); ++position) {
        if (!storeWord(trimmed(words[position]), dtype, &bytes[position * sizeOf(dtype)]))
            fail(ErrorCode::InvalidArgument,
                 fmt::format("'{}' is no value of {}", shortened(words[position]), nameOf(dtype)));
    }
    return {dtype, std::move(shape), Bytes::owning(std::move(bytes))};
}

Tensor mapFromText(std::string_view text, const Value& input) {
    const nlohmann::json object = nlohmann::json::parse(text, nullptr, false);
    if (!object.is_object() || !std::ranges::all_of(object, &nlohmann::json::is_primitive))
        fail(ErrorCode::InvalidArgument, fmt::format("the text for '{}' is no {}", input.name, formatType(input.type)),
             R"(Write a JSON object, such as {"width": 2, "height": 3.5}.)");
    StringList keys;
    StringList values;
    for (const auto& [key, value] : object.items()) {
        keys.push_back(key);
        values.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    }
    const ElementType element = input.type.inner.empty() ? ElementType::F32 : input.type.inner[0].element;
    return mapTensor(tensorFromWords(values, element, {values.size()}),
                     tensorFromWords(keys, input.type.element, {keys.size()}));
}

bool CsvTable::isNameOfOne(const std::filesystem::path& file) {
    return hasExtension(file, ".csv") || hasExtension(file, ".tsv");
}

CsvTable::CsvTable(const Bytes& bytes, Progress& progress) {
    const Bytes decoded = decodeText(bytes);
    const std::string_view text = trimmed(decoded.text(), "\r\n");
    const char separator = separatorOf(text);
    StringList row(1);
    std::size_t line = 1;
    bool isQuoted = false;
    for (std::size_t position = 0; position < text.size(); ++position) {
        const char letter = text[position];
        const std::string_view rest = text.substr(position);
        if (isQuoted && rest.starts_with("\"\"")) {
            row.back() += text[++position];
        } else if (letter == '"' && (isQuoted || row.back().empty())) {
            isQuoted = !isQuoted;
        } else if (!isQuoted && letter == separator) {
            row.emplace_back();
        } else if (!isQuoted && (letter == '\n' || letter == '\r')) {
            position += rest.starts_with("\r\n") ? 1 : 0;
            addRow(std::exchange(row, StringList(1)), line++);
            progress.checkCancelled();
        } else {
            line += letter == '\n' ? 1 : 0;
            row.back() += letter;
        }
    }
    if (isQuoted)
        fail(ErrorCode::Corrupt, "a quotation mark is never closed");
    if (text.empty())
        fail(ErrorCode::Corrupt, "the table is empty");
    addRow(std::move(row), line);
    bytes.verifyUnchanged();
}

void CsvTable::addRow(StringList row, std::size_t line) {
    if (m_rows.empty() || row.size() == m_rows[0].size())
        return m_rows.push_back(std::move(row));
    if (row.size() > 1 || !trimmed(row[0]).empty())
        fail({.code = ErrorCode::Corrupt,
              .place = fmt::format("line {}", line),
              .cause =
                  fmt::format("the row has {}, and the first has {}", counted(row.size(), "cell"), m_rows[0].size())});
}

std::optional<std::size_t> CsvTable::columnFor(const Value& input) const {
    const StringList& header = m_rows[0];
    auto found = std::ranges::find(header, input.name);
    if (found == header.end())
        found = std::ranges::find(header, input.name, identifierOf);
    return found != header.end() ? std::optional<std::size_t>(found - header.begin()) : std::nullopt;
}

Tensor CsvTable::inputFor(const Value& input) const {
    const std::optional<std::size_t> column = columnFor(input);
    if (!column && takesStrings(input))
        fail(ErrorCode::InvalidArgument, fmt::format("the table has no column '{}'", input.name),
             "Its first row names " + listSome(m_rows[0], 10) + ".");
    const StringList& top = m_rows[0];
    const auto isNumber = [](const std::string& cell) { return parseNumber<double>(trimmed(cell)).has_value(); };
    const bool hasHeader = column || std::ranges::none_of(top, isNumber);
    // pandas and R leave the column of their index without a name.
    const std::size_t first = column.value_or(hasHeader && top.size() > 1 && top[0].empty() ? 1 : 0);
    if (!hasHeader && countsColumns(top))
        fail(ErrorCode::InvalidArgument, "its first row may be data, or the numbers of the columns",
             "Start the table with a row that names the columns in words.");
    const auto rows = std::span(m_rows).subspan(hasHeader ? 1 : 0);
    const std::size_t width = column ? 1 : top.size() - first;
    const bool takesNan =
        !takesStrings(input) && !isInteger(input.type.element) && input.type.element != ElementType::Bool;
    StringList cells;
    for (const StringList& row : rows) {
        for (const std::string& cell : std::span(row).subspan(first, width))
            cells.push_back(takesNan && isOneOf(trimmed(cell), {"", "NA", "N/A", "n/a"}) ? "nan" : cell);
    }
    const bool isVector = input.type.shape && input.type.shape->size() == 1 && (width == 1 || rows.size() == 1);
    Result<Tensor> tensor = attempt([&] {
        return tensorFromWords(cells, input.type.element, isVector ? Shape{cells.size()} : Shape{rows.size(), width});
    });
    if (!tensor)
        tensor.error().place = fmt::format("input '{}'", input.name);
    return orThrow(std::move(tensor));
}

}  // namespace ember::api
