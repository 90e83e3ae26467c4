#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace ember::test {

/// Gives up root's right to write anywhere, for this thread and for the threads and programs that it goes on to start.
void obeyPermissions();

/// While it lives, nothing can be added to the folder or those below it. Root needs `obeyPermissions` first.
class ReadOnlyFolder {
public:
    explicit ReadOnlyFolder(std::filesystem::path folder);
    ~ReadOnlyFolder();
    ReadOnlyFolder(const ReadOnlyFolder&) = delete;
    ReadOnlyFolder& operator=(const ReadOnlyFolder&) = delete;

private:
    std::filesystem::path m_folder;
};

/// While it lives, no file of this process or of one that it starts can grow past `room` bytes.
class FullDisk {
public:
    /// The second is a kill at the very byte: the signal ends a program without running any of its code.
    enum class Outcome { WriteFails, ProgramDies };

    explicit FullDisk(std::uint64_t room, Outcome outcome = Outcome::WriteFails);
    ~FullDisk();
    FullDisk(const FullDisk&) = delete;
    FullDisk& operator=(const FullDisk&) = delete;

private:
    std::uint64_t m_usualRoom;
};

/// The content of each file in and below a folder, hidden ones included.
std::map<std::filesystem::path, std::string> contentsBelow(const std::filesystem::path& folder);

}  // namespace ember::test
