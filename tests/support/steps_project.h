#pragma once

#include "tests/support/support.h"

#include <fstream>

namespace ember::test {

/// Copies the project tests/fixtures/projects/steps there, and returns the checkpoint that it saves in it. `forward`
/// gives the sum of a + 3b over the steps (a, b), where none of those is negative.
inline std::filesystem::path writeStepsProject(const std::filesystem::path& folder) {
    std::filesystem::copy(fixture("projects/steps"), folder, std::filesystem::copy_options::recursive);
    // A step (a, b) is mixed to (2b, a + 3b), of which the head takes the second.
    save(modelOf({{"cell.mix.weight", counting({2, 2})}, {"head.weight", counting({2, 1})}}), folder / "model.bpk");
    return folder / "model.bpk";
}

/// Replaces a text in a file as most editors save: into a new file, which is then renamed.
inline void replaceIn(const std::filesystem::path& file, const std::string& old, const std::string& text) {
    std::string content = readFile(file);
    content.replace(content.find(old), old.size(), text);
    const std::filesystem::path beside = file.string() + "~";
    std::ofstream(beside, std::ios::binary) << content;
    std::filesystem::rename(beside, file);
}

}  // namespace ember::test
