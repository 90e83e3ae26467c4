#include "ui/workspace/pages.h"

#include "core/edit/metadata_values.h"
#include "ui/code/code_page.h"
#include "ui/edit/edit_dialog.h"
#include "ui/edit/prefill.h"
#include "ui/forward/forward_page.h"
#include "ui/graph/graph_page.h"
#include "ui/graph/node_details.h"
#include "ui/metadata/metadata_page.h"
#include "ui/package/manifest_page.h"
#include "ui/run/run_page.h"
#include "ui/summary/summary_page.h"
#include "ui/tensor/tensor_page.h"
#include "ui/texts/texts_page.h"
#include "ui/tree/module_tree.h"
#include "ui/workspace/workspace.h"

namespace ember::ui {
namespace {

using enum PageKind::State;

PageKind::State always(const Document& /*document*/) {
    return Enabled;
}

PageKind::State forCheckpoints(const Document& document) {
    return document.forward().isOffered() ? Enabled : Hidden;
}

/// While a sketch has a mistake the tabs stay in their places, so that typing does not make them jump.
PageKind::State forGraphs(const Document& document) {
    return document.runnable() ? Enabled : document.forwardPass() ? Disabled : Hidden;
}

/// The values that the source asks for can be given on the Run page.
PageKind::State forRuns(const Document& document) {
    const auto reading = document.forward().reading();
    return reading && reading->refusal && includes(reading->refusal->option, Option::Setting) ? Enabled
                                                                                              : forGraphs(document);
}

PageKind::State forTexts(const Document& document) {
    return api::hasTexts(*document.snapshot()) ? Enabled : Hidden;
}

PageKind::State forTypedMetadata(const Document& document) {
    return hasTypedMetadata(*document.snapshot()) ? Enabled : Hidden;
}

PageKind::State forPackages(const Document& document) {
    return document.snapshot()->package ? Enabled : Hidden;
}

QWidget* makeSummary(Workspace& workspace, QWidget* parent) {
    auto* page = new SummaryPage(workspace.document(), parent);
    QObject::connect(page, &SummaryPage::marksChanged, &workspace.tree(), &ModuleTree::setMarks);
    QObject::connect(page, &SummaryPage::tensorChosen, &workspace, &Workspace::showViewer);
    QObject::connect(page, &SummaryPage::textRequested, &workspace, [&workspace](const std::string& id) {
        if (auto* texts = workspace.showPage<TextsPage>("textsPage"))
            texts->showText(id);
    });
    return page;
}

QWidget* makeTexts(Workspace& workspace, QWidget* parent) {
    auto* page = new TextsPage(workspace.document(), parent);
    QObject::connect(page, &TextsPage::tensorChosen, &workspace, &Workspace::showViewer);
    return page;
}

QWidget* makeMetadata(Workspace& workspace, QWidget* parent) {
    return new MetadataPage(workspace.document(), parent);
}

QWidget* makeViewer(Workspace& workspace, QWidget* parent) {
    auto* page = new TensorPage(workspace.document(), parent);
    const auto editCell = [&workspace](const std::string& path, std::uint64_t position) {
        workspace.document().select({path, position});
        showEditDialog(workspace.document(), prefilled("set_cell", workspace.document()), &workspace);
    };
    QObject::connect(page, &TensorPage::cellEditRequested, &workspace, editCell);
    return page;
}

QWidget* makeForwardPass(Workspace& workspace, QWidget* parent) {
    auto* page = new ForwardPage(workspace.document(), parent);
    QObject::connect(page, &ForwardPage::saveRequested, &workspace, &Workspace::sketchSaveRequested);
    QObject::connect(page, &ForwardPage::runRequested, &workspace, [&workspace] {
        if (auto* run = workspace.showPage<RunPage>("runPage"))
            run->run();
    });
    return page;
}

QWidget* makeGraph(Workspace& workspace, QWidget* parent) {
    auto* page = new GraphPage(workspace.document(), parent);
    const auto offerDetails = [&workspace, page, details = page->makeDetails()] {
        workspace.setDetails(*page, *details, page->wantsDetails());
    };
    offerDetails();
    QObject::connect(page, &GraphPage::wantsDetailsChanged, &workspace, offerDetails);
    QObject::connect(page, &GraphPage::viewerRequested, &workspace, &Workspace::showViewer);
    return page;
}

QWidget* makeRun(Workspace& workspace, QWidget* parent) {
    auto* page = new RunPage(workspace.document(), parent);
    QObject::connect(page, &RunPage::packRequested, &workspace, &Workspace::packRequested);
    return page;
}

QWidget* makeCode(Workspace& workspace, QWidget* parent) {
    return new CodePage(workspace.document(), parent);
}

QWidget* makeManifest(Workspace& workspace, QWidget* parent) {
    auto* page = new ManifestPage(workspace.document(), parent);
    QObject::connect(page, &ManifestPage::comparisonRequested, &workspace, &Workspace::comparisonRequested);
    return page;
}

}  // namespace

std::span<const PageKind> pageKinds() {
    const auto tr = [](const char* text) { return Workspace::tr(text); };
    using enum PageKind::Trait;
    static const PageKind kinds[] = {
        {"summary", tr("Summary"), tr("&Summary"), "Ctrl+1", always, makeSummary, Eager},
        {"viewer", tr("Tensor"), tr("Tensor &Viewer"), "Ctrl+2", always, makeViewer},
        {"textsPage", tr("Config"), tr("Config and Vocabular&y"), "Ctrl+8", forTexts, makeTexts, Wide | TakesFocus,
         tr("tokens tokenizer chat template model card readme")},
        {"metadataPage", tr("Metadata"), tr("Metadata &Keys"), "", forTypedMetadata, makeMetadata, Wide | TakesFocus,
         tr("gguf keys edit chat template")},
        {"forwardPage", tr("Forward Pass"), tr("Show the &Forward Pass"), "Ctrl+6", forCheckpoints, makeForwardPass,
         Wide | TakesFocus, tr("run a checkpoint graph weights")},
        {"graph", tr("Graph"), tr("&Graph"), "Ctrl+3", forGraphs, makeGraph, Eager | OpensFirst | Roomy},
        {"runPage", tr("Run"), tr("R&un Page"), "Ctrl+4", forRuns, makeRun, Wide},
        {"codePage", tr("Code"), tr("Burn &Code"), "Ctrl+7", forGraphs, makeCode, Wide, tr("generate rust crate")},
        {"manifest", tr("Manifest"), tr("M&anifest"), "Ctrl+5", forPackages, makeManifest, Eager | OpensFirst | Wide,
         tr("package self-tests examples")},
    };
    return kinds;
}

}  // namespace ember::ui
