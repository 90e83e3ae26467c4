#include "core/formats/burn/reading.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/harms.h"
#include "core/formats/burn/schema/conform.h"
#include "core/formats/burn/templates/matching.h"
#include "core/formats/burn/templates/structure.h"
#include "core/formats/templates.h"
#include "core/model/tree.h"

#include <fmt/format.h>

namespace ember::burn {
namespace {

NodePtr withKindsOf(const Template& pattern, const Model& model) {
    if (pattern.source) {
        Schema schema(model.origin.fieldsOf.value_or(oldestWritten), pattern.source);
        return conformToSource(model.tree, pattern, schema).second;
    }
    std::vector<NodePtr> tensors;
    for (const Child& leaf : tensorsOf(model.tree)) {
        const NodePtr twin = leaf.node->dtypeGuessed ? nodeAt(pattern.model->tree, leaf.name) : nullptr;
        const bool settles = twin && twin->tensor && !twin->dtypeGuessed;
        const Type::Form form = leaf.node->kind == NodeKind::Param ? Type::Form::Param : Type::Form::Tensor;
        tensors.push_back(settles ? conform(leaf.node, {.form = form, .kind = twin->tensor->kind()}, leaf.name)
                                  : leaf.node);
    }
    return withTensors(model.tree, tensors, Scalars::Kept);
}

}  // namespace

void describeOrigin(Model& model, const Envelope& envelope) {
    const BurnRelease encoding = model.origin.release.value();
    model.origin.writer = "Burn " + envelope.version;
    model.origin.precision = envelope.precision() ? nameOf(*envelope.precision()) : envelope.floatName;
    const std::optional<BurnRelease> stated = BurnRelease::parse(envelope.version);
    if (stated && (*stated < firstWithByteTensors) != (encoding < firstWithByteTensors))
        model.warnings.push_back(warningThat(
            fmt::format("The file says Burn {}, but its tensors are stored as Burn {} does.", envelope.version,
                        encoding < firstWithByteTensors ? "up to 0.13" : "from 0.14 on")));
}

void noteUnread(Model& model, const std::string& what) {
    model.omissions.push_back(
        harmThat(fmt::format("The file has {}, which could not be read as part of the model.", what),
                 "Save or download the file anew."));
}

void completeWithTemplate(Model& model, const ReadRequest& request, Progress& progress) {
    const OpenOptions& options = request.options;
    const bool namesStates = !options.templateFile.empty() && isOptimizer(model);
    if (namesStates || !pathsWithGuessedKind(model.tree).empty()) {
        Template pattern = Template::load(options.templateFile, progress);
        if (std::error_code error; pattern.empty() && std::filesystem::is_regular_file(request.path, error)) {
            Diagnostics choice;
            pattern = nearbySource(model, request.path, oldestWritten, Needs::Names, choice, progress);
            for (const Diagnostic& each : choice)
                model.warnings.push_back(warningThat(each.message));
        }
        if (namesStates && pattern.model && !isOptimizer(*pattern.model)) {
            // The template may be there for the model's sake alone, as when a whole folder is converted.
            if (const Result<Model> named = attempt([&] { return withParameterNames(model, *pattern.model); }))
                model = *named;
            else
                model.warnings.push_back(warningThat("None of the optimizer's param ids is one of the template's."));
        } else if (!namesStates && pattern.hasNames() && !model.namesGuessed) {
            model.tree = withKindsOf(pattern, model);
        }
    }
    if (const std::vector<std::string> guessed = pathsWithGuessedKind(model.tree); !guessed.empty())
        model.warnings.push_back({.severity = Severity::Warning,
                                  .message = fmt::format("This old record does not say whether a list of integers "
                                                         "holds floats, ints or bools, so the dtype of {} is a guess.",
                                                         listSome(guessed)),
                                  .remedy = "A template settles it.",
                                  .option = Option::Template});
}

}  // namespace ember::burn
