#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

// What std::filesystem does wrongly on Windows, with the same meaning and the same way of failing. MinGW's library
// knows no links, and Windows neither renames nor removes a file that we have mapped.
namespace ember {

/// `equivalent`. False where either is absent.
bool isSameFile(const std::filesystem::path& a, const std::filesystem::path& b);
/// `is_symlink`, and true of a junction.
bool isLink(const std::filesystem::path& path);
/// `read_symlink`. Empty for what is no link.
std::filesystem::path linkTarget(const std::filesystem::path& path);
/// `canonical`, in the letter case that the disk has.
std::filesystem::path realPath(const std::filesystem::path& path, std::error_code& error);
/// `weakly_canonical`, of the absolute path.
std::filesystem::path weaklyRealPath(const std::filesystem::path& path, std::error_code& error);

struct FileFacts {
    std::uint64_t size = 0;     ///< Zero for a folder.
    std::int64_t modified = 0;  ///< In nanoseconds since 1970.
};
/// `file_size` and `last_write_time`, of what a link leads to.
std::optional<FileFacts> factsOf(const std::filesystem::path& path);
/// `last_write_time`'s setter, for folders too.
void setModified(const std::filesystem::path& path, std::filesystem::file_time_type time, std::error_code& error);

// This process's mappings of a file keep their content through these three.

/// `rename`.
void renameEntry(const std::filesystem::path& from, const std::filesystem::path& to, std::error_code& error);
/// `remove`.
bool removeEntry(const std::filesystem::path& path, std::error_code& error);
/// `remove_all`, which follows no link.
void removeTree(const std::filesystem::path& path, std::error_code& error);

/// Returns once this process's mappings hinder no change to their files, until they are next read. On Windows that
/// also happens by itself, soon after the last read; elsewhere they never do.
void letGoOfMappedFiles();

}  // namespace ember
