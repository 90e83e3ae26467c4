#include "core/edit/port_settings.h"

#include "core/base/platform/mapped_file.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/edit/pattern.h"
#include "core/mapping/matrix_roles.h"
#include "core/model/tree.h"

#include <set>

namespace ember {
namespace {

namespace fs = std::filesystem;
/// All that is said of one flag. Nothing stands for a value that is not a literal.
using Answers = std::set<std::optional<bool>>;

void addAnswers(const Node& node, std::string_view key, Answers& answers) {
    for (const Child& child : node.children) {
        const bool* flag = child.node->scalar ? std::get_if<bool>(&*child.node->scalar) : nullptr;
        if (child.name == key && flag != nullptr)
            answers.insert(*flag);
        addAnswers(*child.node, key, answers);
    }
}

/// Hugging Face keeps it beside the weights, and Burn's Learner one folder above its checkpoints.
NodePtr configOf(const Model& model) {
    const fs::path file = model.origin.file;
    NodePtr config = model.assets.json("config.json");
    if (!config && file.parent_path().filename() == "checkpoint")
        config = Assets::beside(file.parent_path()).json("config.json");
    return config ? config : noneNode();
}

/// Without comments and blanks.
std::string rustCodeAt(fs::path path) {
    if (!fs::exists(path))
        path = path.string().substr(0, path.string().rfind('#'));
    std::vector<fs::path> files{path};
    if (fs::is_directory(path))
        files = {fs::recursive_directory_iterator(path), {}};
    std::string code;
    for (const fs::path& file : files) {
        if (file.extension() == ".rs")
            code.append(decodeText(mapFile(file)).text()).push_back('\n');
    }
    return Pattern(R"(//.*|/\*(?s:.*?)\*/|\s)").replaceIn(std::move(code), "");
}

std::size_t occurrences(std::string_view text, std::string_view part) {
    std::size_t count = 0;
    for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
        ++count;
    return count;
}

/// What the builders of the configs `types` make of a flag, whose default is `usual`.
void addAnswers(std::string_view code, const std::vector<std::string>& types, const std::string& key, bool usual,
                Answers& answers) {
    std::size_t configs = 0;
    for (const std::string& type : types)
        configs += occurrences(code, type + "Config::new(");
    const std::size_t trues = occurrences(code, "with_" + key + "(true)");
    const std::size_t falses = occurrences(code, "with_" + key + "(false)");
    if (trues > 0)
        answers.insert(true);
    if (falses > 0)
        answers.insert(false);
    if (occurrences(code, key) > trues + falses)
        answers.insert(std::nullopt);
    else if (configs > trues + falses)
        answers.insert(usual);
}

std::optional<ModuleRole> declaredRole(const ModelTemplate& known, const std::string& path) {
    if (known.model) {
        const NodePtr module = nodeAt(known.model->tree, path);
        return module && known.model->origin.fieldsOf ? std::optional(roleInRecord(*module)) : std::nullopt;
    }
    std::vector<std::string_view> steps = split(path, '.');
    std::erase_if(steps, [](std::string_view step) { return parseIndex(step).has_value(); });
    const auto types = steps.empty() ? known.fieldTypes.end() : known.fieldTypes.find(steps.back());
    if (types == known.fieldTypes.end() || types->second.size() != 1)
        return std::nullopt;
    const std::string& type = *types->second.begin();
    return type == "Linear" || type == "Embedding" ? std::optional(roleNamed(type)) : std::nullopt;
}

/// What the constructors settle of a module's port.
std::optional<ModuleRole> describedRole(const DescribedModules& modules, const std::string& path) {
    const auto module = modules.find(path);
    if (module == modules.end())
        return std::nullopt;
    const auto& [type, settings] = module->second;
    // Only Burn's own Linear has a layout.
    if (type == "Linear" && settings.contains("layout"))
        return settings.at("layout") == "col" ? ModuleRole::Keep : ModuleRole::Linear;
    return type == "Embedding" ? std::optional(ModuleRole::Embedding) : std::nullopt;
}

Answers describedAnswers(const DescribedModules& modules, const std::string& key) {
    Answers answers;
    for (const auto& [path, module] : modules) {
        if (const auto setting = module.settings.find(key); setting != module.settings.end())
            answers.insert(setting->second == "true");
    }
    return answers;
}

PortOptions withDescribedSettings(PortOptions options, DescribedModules described) {
    const Answers normFirst = describedAnswers(described, "norm_first");
    const bool differs = !options.normFirst && normFirst.size() > 1;
    if (!options.normFirst && normFirst.size() == 1)
        options.normFirst = *normFirst.begin();
    options.resetsAfter = options.resetsAfter && !describedAnswers(described, "reset_after").contains(false);
    const auto modules = std::make_shared<const DescribedModules>(std::move(described));
    options.declaredRoleOf = [modules](const std::string& path) { return describedRole(*modules, path); };
    options.roleOf = [=, stated = options.roleOf](const std::string& path) -> std::optional<ModuleRole> {
        const auto module = modules->find(path);
        if (const std::optional<ModuleRole> role = stated ? stated(path) : std::nullopt;
            role || module == modules->end())
            return role;
        const auto& [type, settings] = module->second;
        if (differs && type.ends_with("coderLayer") && settings.contains("norm_first"))
            return settings.at("norm_first") == "true" ? ModuleRole::PreNorm : ModuleRole::PostNorm;
        // A square weight in the column layout looks like any other.
        const bool isColumnar = describedRole(*modules, path) == ModuleRole::Keep;
        return isColumnar ? std::optional(ModuleRole::Keep) : std::nullopt;
    };
    return options;
}

}  // namespace

PortOptions withKnownSettings(PortOptions options, const Model& model, const fs::path& templateFile,
                              const EditContext& context, Progress& progress) {
    const fs::path& pattern = templateFile.empty() ? model.origin.templateFile : templateFile;
    if (DescribedModules described = context.describeModules(model, pattern, progress); !described.empty())
        return withDescribedSettings(std::move(options), std::move(described));
    const ModelTemplate known = context.readTemplate(pattern, progress);
    if (known.model || known.isSource)
        options.declaredRoleOf = [known](const std::string& path) { return declaredRole(known, path); };

    Answers normFirst;
    Answers resetAfter;
    for (const NodePtr& values : {model.tree, configOf(model)}) {
        addAnswers(*values, "norm_first", normFirst);
        addAnswers(*values, "reset_after", resetAfter);
    }
    if (known.isSource) {
        const std::string code = rustCodeAt(pattern);
        // Code that passes the flag on takes it from the config.
        Answers inCode;
        addAnswers(code, {"TransformerEncoder", "TransformerDecoder"}, "norm_first", false, inCode);
        if (normFirst.empty() || !inCode.contains(std::nullopt))
            normFirst.merge(inCode);
        addAnswers(code, {"Gru"}, "reset_after", true, resetAfter);
    }
    if (!options.normFirst && normFirst.size() == 1)
        options.normFirst = *normFirst.begin();
    options.resetsAfter = options.resetsAfter && !resetAfter.contains(false);
    return options;
}

}  // namespace ember
