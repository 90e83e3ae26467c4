#include "core/frontends/source_search.h"

#include "core/base/file_names.h"
#include "core/formats/templates.h"
#include "core/mapping/model_part.h"
#include "core/mapping/port.h"
#include "core/model/tree.h"
#include "core/rust/project.h"

#include <algorithm>

namespace ember {
namespace {

namespace fs = std::filesystem;

bool isSource(const fs::path& path) {
    std::error_code ignored;
    return hasExtension(path, ".rs") || path.filename() == "Cargo.toml" || fs::is_directory(path, ignored);
}

/// Empty where there is none.
fs::path sourceAround(const Model& checkpoint) {
    const fs::path file = checkpoint.origin.file;
    if (hasExtension(checkpoint.origin.templateFile, ".rs"))
        return checkpoint.origin.templateFile;
    if (fs::path manifest = rust::Project::manifestAround(file); file.empty() || !manifest.empty())
        return file.empty() ? fs::path() : manifest;
    std::error_code error;
    const fs::path folder = fs::absolute(file, error).parent_path();
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error)) {
        if (hasExtension(entry->path(), ".rs"))
            return folder;
    }
    return {};
}

std::optional<ForwardPass> readSource(const Model& model, const fs::path& named, Progress& progress) {
    if (model.graph || model.package || !holdsTensors(*model.tree) || isOptimizer(model))
        return std::nullopt;
    const std::string text = named.string();
    std::error_code ignored;
    const std::size_t mark = std::min(fs::exists(named, ignored) ? text.size() : text.rfind('#'), text.size());
    ForwardPass pass{.file = text.substr(0, mark)};
    if (isSource(pass.file))
        pass.choices.method = text.substr(std::min(mark + 1, text.size()));
    else
        pass.file = sourceAround(model);
    if (pass.file.empty())
        return std::nullopt;
    pass.project = rust::Project::load(pass.file, progress);
    return pass;
}

NodePtr withTypes(const NodePtr& node, const std::string& path, const DescribedModules& modules) {
    if (node->tensor || !holdsTensors(*node))
        return node;
    Node typed = *node;
    if (const auto module = modules.find(path); module != modules.end() && !node->isList())
        typed.typeName = module->second.type;
    for (Child& child : typed.children)
        child.node = withTypes(child.node, childPath(path, child.name), modules);
    return makeNode(std::move(typed));
}

}  // namespace

std::optional<ForwardPass> sourceFor(const Model& checkpoint, const fs::path& named, Progress& progress) {
    return sketch::whyNoSketch(checkpoint) ? std::nullopt : readSource(checkpoint, named, progress);
}

DescribedModules describeModules(const Model& model, const fs::path& named, Progress& progress) {
    // Source that cannot be read says nothing here. The forward pass tells why.
    const std::optional<ForwardPass> source =
        attempt([&] { return readSource(model, named, progress); }).value_or(std::nullopt);
    progress.checkCancelled();
    if (!source)
        return {};
    if (!sketch::whyNoSketch(model))
        return rust::describe(*source->project, model, source->choices, progress);
    Model part = model;
    const ModelPart place = modelPartOf(model.tree);
    part.tree = place.tree;
    DescribedModules modules;
    for (auto& [path, module] : rust::describe(*source->project, port(part, {}).model, source->choices, progress))
        modules[path.empty() ? place.path : childPath(place.path, path)] = std::move(module);
    return modules;
}

Snapshot withSourceTypes(Snapshot checkpoint, const fs::path& named, Progress& progress) {
    if (checkpoint->layout != Layout::Burn || checkpoint->namesGuessed)
        return checkpoint;
    const DescribedModules modules = describeModules(*checkpoint, named, progress);
    if (modules.empty())
        return checkpoint;
    auto typed = std::make_shared<Model>(*checkpoint);
    typed->tree = withTypes(checkpoint->tree, {}, modules);
    return typed;
}

}  // namespace ember
