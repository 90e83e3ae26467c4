#include "core/diagram/plumbing.h"

#include <algorithm>

namespace ember::diagram {
namespace {

std::size_t sharedDepth(const std::vector<std::string>& one, const std::vector<std::string>& other) {
    return std::ranges::mismatch(one, other).in1 - one.begin();
}

}  // namespace

void setPlumbingAside(std::vector<Step>& steps, const std::vector<Feed>& feeds) {
    std::vector<Feed> sources = feeds;
    std::vector<std::vector<Index>> readers(steps.size());
    for (Index step = 0; step < steps.size(); ++step) {
        for (const Index need : steps[step].needs) {
            readers[need].push_back(step);
            sources[step] = std::max(sources[step], sources[need]);
        }
        sources[step] = feeds[step] == Feed::Shape ? Feed::Layout : sources[step];
    }
    std::vector<std::vector<std::string>> formerScopes(steps.size());
    for (Index index = steps.size(); index-- > 0;) {
        Step& step = steps[index];
        const bool servesPlumbing =
            sources[index] == Feed::Constants && !readers[index].empty() &&
            std::ranges::all_of(readers[index], [&](Index reader) { return steps[reader].computesShape; });
        step.computesShape = step.computesShape || sources[index] == Feed::Layout || servesPlumbing;
        std::size_t deepest = 0;
        std::size_t common = step.scopes.size();
        for (const Index reader : step.computesShape ? readers[index] : std::vector<Index>()) {
            const std::vector<std::string>& now = steps[reader].scopes;
            deepest =
                std::max({deepest, sharedDepth(step.scopes, formerScopes[reader]), sharedDepth(step.scopes, now)});
            common = std::min(common, sharedDepth(step.scopes, now));
        }
        // A module whose results are all read outside it, such as a rotary embedding, stays whole.
        if (deepest > common) {
            formerScopes[index] = step.scopes;
            step.scopes.resize(common);
        }
    }
    // What has moved out joins the plumbing that it continues, instead of standing alone beside the modules.
    for (Index index = 0; index < steps.size(); ++index) {
        const std::vector<Index>& needs = steps[index].needs;
        if (!formerScopes[index].empty() && !needs.empty() &&
            std::ranges::all_of(needs, [&](Index need) { return steps[need].computesShape; }))
            steps[index].scopes = steps[std::ranges::max(needs)].scopes;
    }
}

}  // namespace ember::diagram
