#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <vector>

namespace ember {

/// What tells one state of a file from the next. All zero where there is no file.
struct FileStamp {
    std::uint64_t size = 0;
    std::int64_t modified = 0;  ///< In nanoseconds since 1970.

    static FileStamp of(const std::filesystem::path& path);

    bool exists() const { return modified != 0; }
    /// The distance from now, as another machine's clock may be ahead.
    std::chrono::duration<double> age() const;
    /// Whether it changed so lately that its writer may still be at work.
    bool isFresh() const { return age() < std::chrono::minutes(1); }
    bool operator==(const FileStamp&) const = default;
};

/// What a folder holds, sorted by name; nothing where it cannot be listed.
std::vector<std::filesystem::directory_entry> entriesOf(const std::filesystem::path& folder);
bool isFolder(const std::filesystem::directory_entry& entry);

/// The files and folders that a reading of a run depends on. Asking is how they are watched, since the system reports
/// nothing of what another machine writes to a shared disk.
class Watchlist {
public:
    FileStamp stampOf(const std::filesystem::path& path);
    std::vector<std::filesystem::directory_entry> list(const std::filesystem::path& folder);
    /// Whether another reading could give something else.
    bool hasChanged() const;

private:
    struct Seen {
        FileStamp stamp;
        bool wasFresh;
    };

    std::map<std::string, Seen> m_seen;
    bool m_mayMissAChange = false;
};

}  // namespace ember
