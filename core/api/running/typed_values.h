#pragma once

#include "core/runtime/session.h"
#include "core/tensor/legend.h"

#include <filesystem>

// The inputs of classical models: strings, maps, and the columns of tables.
namespace ember::api {

inline bool takesStrings(const Value& input) {
    return input.type.form == ValueType::Form::Tensor && input.type.element == ElementType::String;
}

/// Elements of that type from their texts. Fails with InvalidArgument for a text that is no value of it.
Tensor tensorFromWords(const StringList& words, ElementType element, Shape shape);
/// A JSON object, for an input that is a map.
Tensor mapFromText(std::string_view text, const Value& input);

/// A file of comma-, semicolon- or tab-separated values.
class CsvTable {
public:
    static bool isNameOfOne(const std::filesystem::path& file);
    CsvTable(const Bytes& bytes, Progress& progress);

    /// Whether the first row names a column after this input.
    bool hasColumnFor(const Value& input) const { return columnFor(input).has_value(); }
    /// That column, or else all of them, without a first row that has no numbers. An empty cell is NaN.
    Tensor inputFor(const Value& input) const;

private:
    std::optional<std::size_t> columnFor(const Value& input) const;
    void addRow(StringList row, std::size_t line);

    std::vector<StringList> m_rows;
};

}  // namespace ember::api
