#include "app/cli/behaviour.h"

#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::cli {
namespace {

using namespace api;

constexpr std::size_t mostLayers = 8;
constexpr std::size_t mostTokens = 5;
constexpr std::size_t tokensBefore = 6;

std::string inQuotes(const std::string& text) {
    return '"' + text + '"';
}

void printLayers(const std::vector<LayerError>& layers) {
    if (layers.empty() || layers.front().added == 0)
        return;
    Table table("lrr");
    table.add({"adds most error", "added", "accumulated"});
    for (const LayerError& layer : std::span(layers).first(std::min(layers.size(), mostLayers)))
        table.add({layer.name, formatNumber(layer.added), formatNumber(layer.accumulated)});
    printLine();
    table.print();
}

void printPartings(const std::vector<TokenDivergence>& tokens) {
    std::vector<std::size_t> worst;
    for (std::size_t index = 0; index < tokens.size(); ++index) {
        if (tokens[index].kl > 0)
            worst.push_back(index);
    }
    if (worst.empty())
        return;
    std::ranges::stable_sort(worst, std::greater(), [&](std::size_t index) { return tokens[index].kl; });
    worst.resize(std::min(worst.size(), mostTokens));
    Table table("lrll");
    table.add({"they part most at", "KL", "A expects", "B expects"});
    for (const std::size_t index : worst) {
        std::string before = index > tokensBefore ? "…" : "";
        for (std::size_t earlier = index - std::min(index, tokensBefore); earlier < index; ++earlier)
            before += tokens[earlier].text;
        const TokenDivergence& token = tokens[index];
        table.add({fmt::format("{}[{}]", before, token.text), formatNumber(token.kl), inQuotes(token.topA),
                   inQuotes(token.topB)});
    }
    printLine();
    table.print();
}

void printReplies(const Replies& replies) {
    printLine();
    printLine(
        fmt::format("The greedy replies to {} {}:", inQuotes(replies.prompt),
                    replies.a == replies.b ? "are the same" : "part after " + counted(replies.sharedTokens, "token")));
    printLine("A: " + inQuotes(replies.a));
    printLine("B: " + inQuotes(replies.b));
}

}  // namespace

std::vector<OptionSpec> behaviourOptions() {
    using enum OptionSpec::Takes;
    return {{"--text-file", "Also run both language models on this text, and compare their predictions", Value, "FILE"},
            {"--window", "How many tokens of that text they see at a time; the default is 512", Value, "N"},
            {"--prompt", "What their replies answer; by default they continue the start of the text", Value, "TEXT"},
            {"--max-tokens", "The length of those replies, or 0 for none; the default is 32", Value, "N"}};
}

BehaviourOptions behaviourOptionsOf(const Invocation& invocation) {
    for (const OptionSpec& option : behaviourOptions()) {
        if (invocation.has(option.name) && !invocation.has("--text-file"))
            fail(ErrorCode::InvalidArgument, option.name + " belongs to a comparison on a text",
                 "Give the text with --text-file.");
    }
    BehaviourOptions options;
    options.window = invocation.wholeNumber("--window", options.window);
    options.replyTokens = invocation.wholeNumber("--max-tokens", options.replyTokens);
    options.prompt = invocation.text("--prompt");
    return options;
}

void printBehaviour(const Behaviour& behaviour) {
    printNotes(behaviour.notes);
    printLine();
    printLine(fmt::format("Behaviour on {}:", counted(behaviour.positions, "token")));
    Table table("ll");
    table.add({"KL(A‖B)", fmt::format("{} nats on average, and at most {}", formatNumber(behaviour.kl),
                                      formatNumber(behaviour.maxKl))});
    table.add({"same top token", fmt::format("{:.1f}%", behaviour.top1 * 100)});
    table.add({"perplexity", fmt::format("{} in A, and {} in B", formatNumber(behaviour.perplexityA),
                                         formatNumber(behaviour.perplexityB))});
    table.print();
    printLayers(behaviour.layers);
    printPartings(behaviour.tokens);
    if (behaviour.replies)
        printReplies(*behaviour.replies);
}

}  // namespace ember::cli
