#pragma once

#include "core/base/error.h"

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ember::rust {

struct SourceFile {
    std::filesystem::path path;  ///< Empty for a file of our own library.
    std::string text;            ///< UTF-8.
    std::vector<std::uint32_t> lineStarts;

    SourceFile(std::filesystem::path path, std::string text);
    bool isLibrary() const { return path.empty(); }
};

/// A stretch of a file, in bytes. What a macro expands to lies at the macro's call, except for its arguments.
struct Location {
    const SourceFile* file = nullptr;
    std::uint32_t begin = 0;
    std::uint32_t end = 0;

    std::string_view text() const;
    std::size_t line() const;
    /// Of its first line.
    TextSpan span() const;
    std::string place() const;  ///< "model.rs:12"
    bool operator==(const Location&) const = default;
};

/// An error of the code Unsupported, with the file and the span.
Error errorAt(Location where, std::string cause, std::string remedy = {});
[[noreturn]] void failAt(Location where, std::string cause, std::string remedy = {});

}  // namespace ember::rust
