#pragma once

#include "core/base/progress.h"

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <thread>
#include <vector>

namespace ember::cli {

// Everything is printed through these, which escape whatever in a file's text could drive the terminal.
void printLine(std::string_view line = {});
void printErrorLine(std::string_view line);
/// Always valid JSON: invalid UTF-8 is replaced, and NaN and the infinities become null.
void printJson(const nlohmann::ordered_json& document);

/// The same, with a list of `count` rows in place of the null at `key`. They are made on all threads, and printed a
/// line each without ever being in memory together.
void printJson(const nlohmann::ordered_json& document, std::string_view key, std::size_t count,
               const std::function<nlohmann::ordered_json(std::size_t row)>& rowAt);

/// Columns padded to their widest cell.
class Table {
public:
    /// One letter per column: 'l' or 'r' for its alignment.
    explicit Table(std::string alignment) : m_alignment(std::move(alignment)) {}
    void add(std::vector<std::string> row);
    void print() const;

private:
    std::string m_alignment;
    std::vector<std::vector<std::string>> m_rows;
};

/// While it lives, shows slow work on standard error if that is a terminal.
class ProgressLine {
public:
    explicit ProgressLine(const Progress& progress);

private:
    std::jthread m_thread;
};

}  // namespace ember::cli
