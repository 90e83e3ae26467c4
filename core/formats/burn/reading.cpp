#include "core/formats/burn/reading.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/burn/schema/conform.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/doubts.h"
#include "core/formats/burn/templates/matching.h"
#include "core/formats/burn/record/optimizer.h"
#include "core/formats/burn/templates/template_choice.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::burn {
namespace {

NodePtr withKindsOf(const Template& pattern, const Model& model) {
    if (pattern.source) {
        Schema schema(detailsOf(model).fieldsOf.value_or(oldestWritten), pattern.source);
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

void describeOrigin(Model& model, const Envelope& envelope, Release encoding) {
    model.origin.writer = "Burn " + envelope.version;
    model.origin.precision = envelope.precision() ? nameOf(*envelope.precision()) : envelope.floatName;
    const std::optional<Release> stated = Release::parse(envelope.version);
    if (stated && (*stated < firstWithByteTensors) != (encoding < firstWithByteTensors))
        model.warnings.push_back(fmt::format("The file says Burn {}, but its tensors are stored as Burn {} does.",
                                             envelope.version,
                                             encoding < firstWithByteTensors ? "up to 0.13" : "from 0.14 on"));
}

void noteUnread(Model& model, const std::string& what) {
    model.omissions.push_back({fmt::format("The file has {}, which could not be read as part of the model.", what),
                               "Save or download the file anew."});
}

void completeWithTemplate(Model& model, const ReadRequest& request, Progress& progress) {
    const OpenOptions& options = request.options;
    const bool isOptimizer = !options.templateFile.empty() && optimizerStates(model);
    if (isOptimizer || !pathsWithGuessedKind(model.tree).empty()) {
        Template pattern = Template::load(options.templateFile, progress);
        if (std::error_code error; pattern.empty() && std::filesystem::is_regular_file(request.path, error)) {
            Diagnostics choice;
            pattern = sourceAtHand(model, request.path, oldestWritten, Needs::Names, choice, progress);
            std::ranges::transform(choice, std::back_inserter(model.warnings), &Diagnostic::message);
        }
        if (isOptimizer && pattern.model && !optimizerStates(*pattern.model)) {
            // The template may be there for the model's sake alone, as when a whole folder is converted.
            if (const Result<Model> named = attempt([&] { return withParameterNames(model, *pattern.model); }))
                model = *named;
            else
                model.warnings.emplace_back("None of the optimizer's param ids is one of the template's.");
        } else if (!isOptimizer && pattern.hasNames() && !model.namesGuessed) {
            model.tree = withKindsOf(pattern, model);
        }
    }
    if (const std::vector<std::string> guessed = pathsWithGuessedKind(model.tree); !guessed.empty())
        model.warnings.push_back(
            fmt::format("This old record does not say whether a list of integers holds floats, ints "
                        "or bools, so the dtype of {} is a guess. A template (--template) settles it.",
                        listSome(guessed)));
}

}  // namespace ember::burn
