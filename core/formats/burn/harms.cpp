#include "core/formats/burn/harms.h"

#include "core/base/text.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {
namespace {

constexpr BurnRelease firstWithResetAfter{17};

bool hasGru(const Node& node) {
    return (node.find("update_gate") != nullptr && node.find("reset_gate") != nullptr &&
            node.find("new_gate") != nullptr && node.find("new_gate")->find("hidden_transform") != nullptr) ||
           std::ranges::any_of(node.children, [](const Child& child) { return hasGru(*child.node); });
}

/// Whether the file that declares the model, or failing that any other, builds every Gru with the old gate.
bool resetsBefore(const RustSource& source) {
    using rust::Expression;
    const std::vector<const rust::Item*> functions = functionsWith(*source.project, "GruConfig");
    for (const bool isOwnFile : {true, false}) {
        std::size_t configs = 0;
        std::size_t oldOnes = 0;
        const auto count = [&](const Expression& part, const rust::Module&) {
            configs += part.form == Expression::Form::Path && part.path.text().ends_with("GruConfig::new") ? 1 : 0;
            const bool isFalse = !part.operands.empty() && part.operands.back().form == Expression::Form::Bool &&
                                 part.operands.back().integer == 0;
            oldOnes += part.path.is("with_reset_after") && isFalse ? 1 : 0;
            return false;
        };
        for (const rust::Item* function : functions) {
            if (isOwnFile && function->where.file != source.own.front()->where.file)
                continue;
            if (!attempt([&] { anyPart(function->body(), *function->module, count); }))
                return false;
        }
        if (configs > 0)
            return oldOnes >= configs;
    }
    return false;
}

}  // namespace

bool movesResetGate(const Model& model, BurnRelease target) {
    const BurnRelease source = model.origin.release.value_or(newestKnown);
    return (source < firstWithResetAfter) != (target < firstWithResetAfter) && hasGru(*model.tree);
}

void reportResetGate(const Model& model, const Template& pattern, BurnRelease target, Diagnostics& diagnostics) {
    if (!movesResetGate(model, target) || (pattern.source && resetsBefore(*pattern.source)))
        return;
    diagnostics.push_back(harmThat("Burn 0.17 moved the reset gate of a Gru, so by default these weights load and "
                                   "compute something else.",
                                   target < firstWithResetAfter
                                       ? "Write for Burn 0.17 or later, or if they were trained with "
                                         "with_reset_after(false), give that Rust source."
                                       : "Build the Gru with with_reset_after(false), and give that Rust source.",
                                   Option::Template));
}

std::vector<std::string> pathsWithGuessedKind(const NodePtr& tree) {
    std::vector<std::string> paths;
    for (const Child& leaf : tensorsOf(tree)) {
        if (leaf.node->dtypeGuessed)
            paths.push_back(leaf.name);
    }
    return paths;
}

void reportGuessedKinds(const NodePtr& tree, Diagnostics& diagnostics) {
    if (const std::vector<std::string> paths = pathsWithGuessedKind(tree); !paths.empty())
        diagnostics.push_back(
            harmThat(fmt::format("The file does not say whether {} holds floats, integers or bools.", listSome(paths)),
                     "Give the model's Rust source.", Option::Template));
}

Diagnostic rivalNames(const Model& model, Severity severity) {
    return {.severity = severity,
            .message = fmt::format("Several templates nearby fit the file, and give it different names: {}.",
                                   listSome(model.origin.rivalTemplates)),
            .remedy = "Choose one as the template.",
            .option = Option::Template};
}

void reportRivalNames(const Model& model, Diagnostics& diagnostics) {
    if (model.namesGuessed && !model.origin.rivalTemplates.empty())
        diagnostics.push_back(rivalNames(model, Severity::Error));
}

}  // namespace ember::burn
