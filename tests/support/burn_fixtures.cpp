#include "tests/support/burn_fixtures.h"

#include "core/base/platform/mapped_file.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember::test {

namespace fs = std::filesystem;

bool BurnFixture::isScheduler() const {
    return record == "noam" || record == "linear" || record == "exponential" || record == "cosine";
}

fs::path BurnFixture::rustSource() const {
    const std::string type = record.substr(0, record.find('_'));
    const fs::path source = sourceFile("tests/interop/burn/src") / (type == "state" ? "" : "models") / (type + ".rs");
    return fs::exists(source) ? source : "";
}

std::vector<BurnFixture> burnFixtures() {
    std::vector<BurnFixture> files;
    for (const auto& entry : fs::recursive_directory_iterator(fixture("burn"))) {
        const std::string name = entry.path().filename().string();
        if (entry.is_regular_file() && name.find('-') != std::string::npos)
            files.push_back({entry.path(), entry.path().parent_path().filename().string(),
                             name.substr(0, name.find('.')), name.substr(0, name.find('-')),
                             name.substr(name.find('.') + 1)});
    }
    std::ranges::sort(files, {}, &BurnFixture::path);
    return files;
}

Snapshot openAlone(const fs::path& path, const OpenOptions& options) {
    return openBytes(mapFile(path), "/no/such/folder" / path.filename(), options);
}

std::string withReplaced(std::string text, const std::string& part, const std::string& with) {
    return text.replace(text.find(part), part.size(), with);
}

std::string differenceBetween(const Model& one, const Model& other) {
    for (const Child& leaf : tensorsOf(one.tree)) {
        const NodePtr twin = nodeAt(other.tree, leaf.name);
        if (!twin || !twin->tensor || twin->tensor->shape() != leaf.node->tensor->shape() ||
            twin->tensor->kind() != leaf.node->tensor->kind() ||
            valuesOf(*twin->tensor) != valuesOf(*leaf.node->tensor))
            return "'" + leaf.name + "'";
    }
    return pathsOf(one).size() == pathsOf(other).size() ? "" : "the number of tensors";
}

}  // namespace ember::test
