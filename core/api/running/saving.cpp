#include "core/api/running/saving.h"

#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/formats/export.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <set>

namespace ember::api {

Diagnostics saveTensors(const std::vector<runtime::NamedTensor>& tensors, const std::filesystem::path& file,
                        Replace replace, Progress& progress) {
    Children leaves;
    std::set<std::string> names;
    for (const runtime::NamedTensor& each : tensors) {
        if (names.insert(each.name).second)
            leaves.push_back({each.name, paramNode(each.tensor)});
    }
    // PyTorch's exporter starts its names with a slash, which would be an absolute path in an archive.
    std::size_t renamed = 0;
    for (Child& leaf : leaves) {
        if (hasExtension(file, ".npz") && leaf.name.starts_with('/') && !names.contains(leaf.name.substr(1))) {
            leaf.name.erase(0, 1);
            ++renamed;
        }
    }
    Diagnostics notes;
    if (renamed > 0)
        notes.push_back(
            noteThat(fmt::format("In {}, the leading slash is left off {}.", file.string(), counted(renamed, "name"))));
    const Model model{.tree = treeFromDottedNames(std::move(leaves)), .layout = Layout::PyTorch};
    const ExportPlan plan = ExportPlan::make(model, file, {}, progress);
    plan.save(replace, progress);
    append(notes, plan.losses());
    return notes;
}

}  // namespace ember::api
