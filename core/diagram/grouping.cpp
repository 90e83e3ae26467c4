#include "core/diagram/grouping.h"

#include "core/base/transformed.h"
#include "core/graph/scopes.h"

#include <numeric>
#include <queue>
#include <unordered_map>
#include <unordered_set>

namespace ember::diagram {
namespace {

/// Orders the steps of one level so that those of a party come together. A party that another has to interrupt,
/// such as a module that is called twice, comes in several parts.
class Scheduler {
public:
    /// `needs` and `party` are by position in the level, which is in an order that can run.
    Scheduler(const std::vector<std::vector<Index>>& needs, std::vector<Index> party, std::size_t partyCount)
        : m_party(std::move(party)), m_parties(partyCount), m_users(needs.size()), m_waiting(needs.size()),
          m_done(needs.size()) {
        for (Index member = 0; member < needs.size(); ++member) {
            m_waiting[member] = needs[member].size();
            if (needs[member].empty())
                m_parties[m_party[member]].ready.push(member);
            for (const Index need : needs[member]) {
                m_users[need].push_back(member);
                m_parties[m_party[member]].waitingOutside += m_party[need] != m_party[member] ? 1 : 0;
            }
        }
        for (Index each = 0; each < partyCount; ++each) {
            if (m_parties[each].waitingOutside == 0)
                m_free.push(each);
        }
    }

    /// Empty at the end.
    std::vector<Index> nextPart() {
        while (m_earliest < m_done.size() && m_done[m_earliest])
            ++m_earliest;
        std::vector<Index> part;
        if (m_earliest == m_done.size())
            return part;
        const Index party = m_free.empty() ? m_party[m_earliest] : take(m_free);
        while (!m_parties[party].ready.empty()) {
            part.push_back(take(m_parties[party].ready));
            finish(part.back());
        }
        return part;
    }

private:
    using LeastFirst = std::priority_queue<Index, std::vector<Index>, std::greater<>>;
    struct Party {
        LeastFirst ready;
        std::size_t waitingOutside = 0;
    };

    static Index take(LeastFirst& queue) {
        const Index least = queue.top();
        queue.pop();
        return least;
    }

    void finish(Index member) {
        m_done[member] = true;
        for (const Index user : m_users[member]) {
            Party& party = m_parties[m_party[user]];
            if (--m_waiting[user] == 0)
                party.ready.push(user);
            if (m_party[user] != m_party[member] && --party.waitingOutside == 0)
                m_free.push(m_party[user]);
        }
    }

    std::vector<Index> m_party;
    std::vector<Party> m_parties;
    std::vector<std::vector<Index>> m_users;
    std::vector<std::size_t> m_waiting;
    std::vector<bool> m_done;
    LeastFirst m_free;
    Index m_earliest = 0;
};

/// For each step, the first of the steps that work out one shape together with it.
std::vector<Index> shapeClusters(const std::vector<Step>& steps) {
    std::vector<Index> leader(steps.size());
    std::iota(leader.begin(), leader.end(), 0);
    const auto find = [&](Index step) {
        while (leader[step] != step)
            step = leader[step] = leader[leader[step]];
        return step;
    };
    for (Index step = 0; step < steps.size(); ++step) {
        for (const Index need : steps[step].needs) {
            if (steps[step].computesShape && steps[need].computesShape && steps[step].scopes == steps[need].scopes) {
                const Index one = find(step);
                const Index other = find(need);
                leader[std::max(one, other)] = std::min(one, other);
            }
        }
    }
    for (Index step = 0; step < steps.size(); ++step)
        leader[step] = find(step);
    return leader;
}

class Grouper {
public:
    Grouper(const std::vector<Step>& steps, const Progress& progress)
        : m_steps(steps), m_progress(progress), m_sequence{steps, {}, std::vector<Index>(steps.size(), noIndex)},
          m_cluster(shapeClusters(steps)), m_local(steps.size()) {}

    /// Recurses on the depth of scopes only, which is bounded.
    std::vector<Group> group(const std::vector<Index>& members, std::size_t depth) {
        m_progress.checkCancelled();
        std::vector<Group> row;
        Scheduler scheduler = schedulerFor(members, depth);
        for (std::vector<Index> part = scheduler.nextPart(); !part.empty(); part = scheduler.nextPart()) {
            for (Index& member : part)
                member = members[member];
            const Step& first = m_steps[part.front()];
            if (part.size() == 1) {
                row.push_back(single(part.front()));
            } else if (depth < first.scopes.size()) {
                std::vector<Group> inner = group(part, depth + 1);
                // A module that holds just one thing adds nothing but a frame.
                row.push_back(inner.size() == 1
                                  ? std::move(inner.front())
                                  : m_sequence.enclose(Group::Kind::Scope, std::move(inner), first.scopes[depth]));
            } else {
                std::vector<Group> inner = transformed(part, [&](const Index step) { return single(step); });
                row.push_back(m_sequence.enclose(Group::Kind::Shapes, std::move(inner)));
            }
        }
        return foldByStructure(std::move(row), m_sequence, m_progress);
    }

private:
    Scheduler schedulerFor(const std::vector<Index>& members, std::size_t depth) {
        std::unordered_map<std::string_view, Index> byScope;
        std::unordered_map<Index, Index> byCluster;
        std::vector<std::vector<Index>> needs(members.size());
        std::vector<Index> party(members.size());
        for (Index member = 0; member < members.size(); ++member) {
            const Step& step = m_steps[members[member]];
            m_local[members[member]] = member;
            const auto next = static_cast<Index>(byScope.size() + byCluster.size());
            party[member] = depth < step.scopes.size()
                                ? byScope.try_emplace(step.scopes[depth], next).first->second
                                : byCluster.try_emplace(m_cluster[members[member]], next).first->second;
            // A step with no position yet belongs to this level.
            for (const Index need : step.needs) {
                if (m_sequence.position[need] == noIndex)
                    needs[member].push_back(m_local[need]);
            }
        }
        return {needs, std::move(party), byScope.size() + byCluster.size()};
    }

    Group single(Index step) {
        const auto position = static_cast<Index>(m_sequence.order.size());
        m_sequence.position[step] = position;
        m_sequence.order.push_back(step);
        const std::vector<std::string>& scopes = m_steps[step].scopes;
        return {.step = step,
                .path = scopes.empty() ? std::string() : scopes.back(),
                .first = position,
                .end = position + 1,
                .signature = m_steps[step].signature};
    }

    const std::vector<Step>& m_steps;
    const Progress& m_progress;
    Sequence m_sequence;
    std::vector<Index> m_cluster;
    std::vector<Index> m_local;
};

}  // namespace

std::vector<std::size_t> readingOrder(const Graph& graph, const Topology& topology) {
    std::unordered_set<std::string_view> weights;
    for (const Initializer& initializer : graph.initializers)
        weights.insert(initializer.name);
    std::vector<bool> isWaiting(graph.nodes.size());
    std::vector<bool> isConstant(graph.nodes.size());
    const auto isFixed = [&](std::string_view name) {
        const auto producer = topology.producers.find(name);
        return producer != topology.producers.end() ? isConstant[producer->second] : weights.contains(name);
    };
    std::vector<std::size_t> order;
    std::vector<std::pair<std::size_t, std::size_t>> path;  // nodes, each with its next predecessor
    for (const std::size_t node : topology.order) {
        isConstant[node] = std::ranges::all_of(valuesNeededBy(graph.nodes[node]), isFixed);
        isWaiting[node] = isConstant[node] && !topology.successors[node].empty();
        if (!isWaiting[node])
            path.emplace_back(node, 0);
        while (!path.empty()) {
            const std::vector<std::size_t>& needs = topology.predecessors[path.back().first];
            if (path.back().second == needs.size()) {
                order.push_back(path.back().first);
                path.pop_back();
            } else if (const std::size_t need = needs[path.back().second++]; isWaiting[need]) {
                isWaiting[need] = false;
                path.emplace_back(need, 0);
            }
        }
    }
    return order;
}

std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 1;
    return hash ^ hash >> 29;
}

Group Sequence::enclose(Group::Kind kind, std::vector<Group> children, std::string path) const {
    Group group{.kind = kind, .path = std::move(path), .first = children.front().first, .end = children.back().end};
    group.signature = mixed(static_cast<std::uint64_t>(kind), std::hash<std::string>()(stemOf(group.path)));
    for (const Group& child : children)
        group.signature = mixed(group.signature, child.signature);
    for (Index place = group.first; place < group.end; ++place) {
        for (const Index need : steps[order[place]].needs) {
            if (position[need] >= group.first)
                group.signature = mixed(mixed(group.signature, place - group.first), place - position[need]);
        }
    }
    group.children = std::move(children);
    return group;
}

std::vector<Group> groupSteps(const std::vector<Step>& steps, const Progress& progress) {
    std::vector<Index> all(steps.size());
    std::iota(all.begin(), all.end(), 0);
    return Grouper(steps, progress).group(all, 0);
}

}  // namespace ember::diagram
