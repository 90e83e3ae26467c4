#include "ui/document/unsaved_work.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

namespace ember::ui {

std::vector<Edit> copiesOf(const EditList& edits) {
    return transformed(edits, [](const EditPtr& edit) { return *edit; });
}

Texts UnsavedWork::parts() const {
    Texts all;
    if (!original.empty())
        all.emplace_back("an unsaved state of the model");
    else if (!edits.empty())
        all.push_back(counted(edits.size(), "unsaved edit"));
    if (form)
        all.emplace_back(form->op == "set_manifest" ? "unapplied changes to the manifest" : "an open form");
    if (sketch)
        all.emplace_back("an unsaved sketch");
    if (!graph.empty())
        all.push_back("a binding to " + graph.filename().string());
    if (!templateFile.empty())
        all.push_back("the template " + templateFile.filename().string());
    if (!keptRuns.empty())
        all.push_back(counted(keptRuns.size(), "kept run"));
    return all;
}

}  // namespace ember::ui
