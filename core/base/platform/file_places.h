#pragma once

#include <filesystem>
#include <vector>

namespace ember {

// Which file a name stands for, and whether a save may take its place.

/// "." for a bare name.
std::filesystem::path folderOf(const std::filesystem::path& file);
/// The name with its folder resolved: what a rename onto `path` would replace.
std::filesystem::path placeOf(const std::filesystem::path& path);
/// The place of `path`, and of each name that it leads to if it is a link. Replacing any of them changes what it is.
std::vector<std::filesystem::path> placesBehind(const std::filesystem::path& path);
/// Also true of a link that leads nowhere.
bool isTaken(const std::filesystem::path& path);

/// Waits until the names in a folder are on the disk.
void syncFolder(const std::filesystem::path& folder);
/// Waits until what was written to a file is on the disk, and tells whether it got there.
bool syncFile(const std::filesystem::path& file);

/// What a save to `target` replaces. That is the file behind a link, unless others share it: one that is named by its
/// content, as in the caches of Hugging Face, DVC or git-annex. Then it is the link.
std::filesystem::path fileToReplace(const std::filesystem::path& target);
/// Whether it lies in such a cache itself, where nothing may change.
bool isCachedBlob(const std::filesystem::path& file);

/// Notes an input of the command that this process runs, which no output may then replace.
void protectInput(const std::filesystem::path& file);
/// Whether replacing this very name would change such an input.
bool isProtectedInput(const std::filesystem::path& file);
[[noreturn]] void refuseToReplaceInput(const std::filesystem::path& file);

}  // namespace ember
