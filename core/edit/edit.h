#pragma once

#include "core/base/error.h"
#include "core/model/model_template.h"

#include <map>

namespace ember {

using Integers = std::vector<std::int64_t>;
using Texts = std::vector<std::string>;
using TextPairs = std::vector<std::pair<std::string, std::string>>;
using Argument = std::variant<bool, std::int64_t, double, std::string, Integers, Texts, TextPairs>;

/// One change to a model, as plain data: `{"cast", {{"match", "weight$"}, {"to", "f16"}}}`. It is also one step of a
/// recipe. edit_kind.h says how an `op` gets its meaning.
struct Edit {
    std::string op;
    std::map<std::string, Argument, std::less<>> arguments;

    bool operator==(const Edit&) const = default;
};

struct Edited {
    Snapshot model;
    Diagnostics notes;  ///< What was assumed, dropped or rounded.
    std::string focus;  ///< The path of what the edit made or moved, if that is one thing.
};

struct GraphNode;
struct QuantizableWeight;
struct RunComparison;

/// What edits need of the file formats and the runtime, which they do not know.
/// `editContext()` in core/api provides it.
struct EditContext {
    /// As a ModelOpener, with a template that may be empty.
    std::function<Snapshot(const std::filesystem::path& file, const std::filesystem::path& templateFile, Progress&)>
        open;
    TemplateReader readTemplate;
    ModuleDescriber describeModules;
    /// A new package for the model, with this manifest.
    std::function<Package(const Model&, std::string toml, Diagnostics& notes, Progress&)> packageAround;
    std::function<Diagnostics(const Model&, const Package&, Progress&)> checkManifest;
    /// Names the `weights` that hurt most, given the model and its copy in which they all are quantised.
    Texts (*measureWeights)(const Model& model, const Model& quantized, const std::vector<QuantizableWeight>& weights,
                            Diagnostics& notes, Progress&) = nullptr;
    /// Runs one node of an opset. An input that is left out is absent.
    std::vector<Tensor> (*evaluate)(GraphNode, std::int64_t opset, const std::vector<std::optional<Tensor>>& inputs,
                                    Progress&) = nullptr;
    /// Runs both graphs on the same made-up inputs.
    RunComparison (*compareRuns)(const Model& before, const Model& after, Progress&) = nullptr;
};

/// All or nothing. Tensor data is read only where an edit cannot be stated without it.
Edited applyEdit(const Model& before, const Edit& edit, const EditContext& context, Progress& progress);

/// One line for the undo history: "Cast fc.weight to f16".
std::string describe(const Edit& edit);

}  // namespace ember
