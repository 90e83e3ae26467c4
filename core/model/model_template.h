#pragma once

#include "core/base/progress.h"
#include "core/model/model.h"

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>

namespace ember {

/// What a template says about a model's modules. A template is another file of the model, or its Rust source.
struct ModelTemplate {
    Snapshot model;  ///< Null for Rust source.
    bool isSource = false;
    /// The types that the source's modules give to fields of each name, without Vec, Option or array around them.
    std::map<std::string, std::set<std::string>, std::less<>> fieldTypes;
};

/// What the constructors in a model's Rust source tell of one module, and its file does not.
struct DescribedModule {
    std::string type;                             ///< "ConvBlock", "ConvTranspose2d"
    std::map<std::string, std::string> settings;  ///< As sketches name them: heads, norm_first, layout, epsilon…
};
/// By path; the root has the empty one.
using DescribedModules = std::map<std::string, DescribedModule>;

/// Finds the source by the template, which may be empty, or around the model's file. Empty where none fits.
using ModuleDescriber = std::function<DescribedModules(const Model&, const std::filesystem::path&, Progress&)>;

/// Gives an empty template for an empty path.
using TemplateReader = std::function<ModelTemplate(const std::filesystem::path&, Progress&)>;

}  // namespace ember
