#include "core/formats/burn/doubts.h"

#include "core/base/text.h"
#include "core/formats/burn/details.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::burn {
namespace {

constexpr Release firstWithResetAfter{17};

bool hasGru(const Node& node) {
    return (node.find("update_gate") != nullptr && node.find("reset_gate") != nullptr &&
            node.find("new_gate") != nullptr && node.find("new_gate")->find("hidden_transform") != nullptr) ||
           std::ranges::any_of(node.children, [](const Child& child) { return hasGru(*child.node); });
}

/// Whether the file that declares the model, or failing that any other, builds every Gru with the old gate.
bool resetsBefore(const RustSource& source) {
    for (const auto& file : source.files()) {
        const std::vector<std::string_view>& tokens = file->tokens;
        std::size_t configs = 0;
        std::size_t oldOnes = 0;
        for (std::size_t at = 0; at + 2 < tokens.size(); ++at) {
            configs += tokens[at].ends_with("GruConfig") && tokens[at + 2] == "new" ? 1 : 0;
            oldOnes += tokens[at] == "with_reset_after" && tokens[at + 2] == "false" ? 1 : 0;
        }
        if (configs > 0)
            return oldOnes >= configs;
    }
    return false;
}

}  // namespace

bool movesResetGate(const Model& model, Release target) {
    const Release source = detailsOf(model).release.value_or(newestKnown);
    return (source < firstWithResetAfter) != (target < firstWithResetAfter) && hasGru(*model.tree);
}

void doubtResetGate(const Model& model, const Template& pattern, Release target, Diagnostics& losses) {
    if (!movesResetGate(model, target) || (pattern.source && resetsBefore(*pattern.source)))
        return;
    losses.push_back({.severity = Severity::Error,
                      .message = "Burn 0.17 moved the reset gate of a Gru, so by default these weights load and "
                                 "compute something else.",
                      .remedy = target < firstWithResetAfter
                                    ? "If they were trained with with_reset_after(false), give that Rust source with "
                                      "--template; otherwise write for Burn 0.17 or later."
                                    : "Build the Gru with with_reset_after(false), and give that Rust source with "
                                      "--template."});
}

std::vector<std::string> pathsWithGuessedKind(const NodePtr& tree) {
    std::vector<std::string> paths;
    for (const Child& leaf : tensorsOf(tree)) {
        if (leaf.node->dtypeGuessed)
            paths.push_back(leaf.name);
    }
    return paths;
}

void doubtGuessedKinds(const NodePtr& tree, Diagnostics& losses) {
    if (const std::vector<std::string> paths = pathsWithGuessedKind(tree); !paths.empty())
        losses.push_back({.severity = Severity::Error,
                          .message = fmt::format("The source does not say whether {} holds floats, integers or bools.",
                                                 listSome(paths)),
                          .remedy = "Give the model's Rust source with --template."});
}

void doubtRivalNames(const Model& model, Diagnostics& losses) {
    if (const std::vector<std::string>& rivals = detailsOf(model).rivalTemplates; model.namesGuessed && !rivals.empty())
        losses.push_back({.severity = Severity::Error,
                          .message = fmt::format("Several templates nearby fit the file, and give it different "
                                                 "names: {}.",
                                                 listSome(rivals)),
                          .remedy = "Choose one with --template."});
}

}  // namespace ember::burn
