#include "core/formats/burn/record/value_builder.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/formats/burn/record/spelling.h"
#include "core/model/tree.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

namespace ember::burn {
namespace {

using Holds = NumberRun::Holds;

constexpr std::size_t mostPending = 64 << 10;
constexpr double firstRoundedInteger = 0x1p53;

Holds kindOfNumber(const Scalar* value) {
    if (value == nullptr || std::holds_alternative<float>(*value) || std::holds_alternative<double>(*value))
        return Holds::Reals;
    return std::holds_alternative<bool>(*value) ? Holds::Bools : Holds::Integers;
}

std::size_t elementSize(const NumberRun& run) {
    return run.holds == Holds::Bytes ? 1 : sizeof(double);
}

std::vector<NodePtr> nodesOf(const NumberRun& run, ByteSpan data) {
    limits::treeNodes.check(run.count);
    std::vector<NodePtr> nodes;
    auto wide = run.wideIntegers.begin();
    for (std::uint64_t index = 0; index < run.count; ++index) {
        const std::byte* element = &data[index * elementSize(run)];
        const double number = run.holds == Holds::Bytes ? load<std::uint8_t>(element) : load<double>(element);
        if (wide != run.wideIntegers.end() && wide->first == index)
            nodes.push_back(scalarNode((wide++)->second));
        else if (run.holds == Holds::Reals)
            nodes.push_back(run.hasNulls && std::isnan(number) ? noneNode() : scalarNode(number));
        else if (run.holds == Holds::Bools)
            nodes.push_back(scalarNode(number != 0));
        else
            nodes.push_back(scalarNode(static_cast<std::int64_t>(number)));
    }
    return nodes;
}

}  // namespace

const NumberRun* Document::runOf(const Node* node) const {
    return node != nullptr && node->kind == NodeKind::Opaque ? &runs[*unsignedOf(node)] : nullptr;
}

Tensor Document::numbersOf(const NumberRun& run) const {
    return {run.holds == Holds::Bytes ? DType::U8 : DType::F64,
            {run.count},
            runData.slice(run.offset, run.count * elementSize(run))};
}

NodePtr Document::expanded(const NumberRun& run) const {
    return listNode(NodeKind::Vec, nodesOf(run, runData.span().subspan(run.offset)));
}

ValueBuilder::ValueBuilder(Progress& progress, std::function<std::uint64_t()> position)
    : m_progress(progress), m_position(std::move(position)) {}

void ValueBuilder::null() {
    if (!addToRun(nullptr))
        add(noneNode());
}

void ValueBuilder::scalar(Scalar value) {
    if (const auto* text = std::get_if<std::string>(&value))
        limits::headerBytes.check(m_textBytes += text->size());
    if (!addToRun(&value))
        add(scalarNode(std::move(value)));
}

void ValueBuilder::key(std::string name) {
    limits::headerBytes.check(m_textBytes += name.size());
    m_open.back().key = std::move(name);
}

void ValueBuilder::beginMap(std::uint64_t declared) {
    limits::treeNodes.check(declared);
    begin(NodeKind::Struct);
}

void ValueBuilder::beginArray(std::uint64_t declared) {
    const std::string key = m_open.empty() || m_open.back().kind != NodeKind::Struct ? "" : m_open.back().key;
    begin(NodeKind::Vec);
    if (key == "bytes" || key == "value")
        m_run = {.holds = key == "bytes" ? Holds::Bytes : Holds::Integers, .offset = m_runData.size()};
    else
        limits::treeNodes.check(declared);
}

void ValueBuilder::begin(NodeKind kind) {
    abandonRun();
    limits::nesting.check(m_open.size() + 1);
    const std::uint64_t pathLength = m_open.empty() ? 0 : m_open.back().pathLength + m_open.back().key.size() + 1;
    m_open.push_back({.kind = kind, .pathLength = pathLength});
}

void ValueBuilder::end() {
    Open closed = std::move(m_open.back());
    m_open.pop_back();
    if (closed.kind == NodeKind::Struct) {
        std::set<std::string_view> keys;
        for (const Child& child : closed.children) {
            if (!keys.insert(child.name).second)
                failCorrupt(m_position(), "the key '" + childPath(path(), child.name) + "' comes twice");
        }
    }
    if (!m_run) {
        add(groupNode(closed.kind, std::move(closed.children)));
        return;
    }
    m_runData.write(m_pending);
    m_pending.clear();
    m_document.runs.push_back(*std::exchange(m_run, std::nullopt));
    add(makeNode({.kind = NodeKind::Opaque, .scalar = std::uint64_t{m_document.runs.size() - 1}}));
}

void ValueBuilder::add(NodePtr node) {
    tick();
    limits::treeNodes.check(++m_nodes);
    if (m_open.empty()) {
        m_document.root = std::move(node);
        return;
    }
    Open& parent = m_open.back();
    std::string name = parent.kind == NodeKind::Vec ? std::to_string(parent.children.size()) : parent.key;
    pathBytes.check(m_pathBytes += parent.pathLength + name.size());
    parent.children.push_back({std::move(name), std::move(node)});
}

bool ValueBuilder::addToRun(const Scalar* value) {
    if (!m_run)
        return false;
    NumberRun& run = *m_run;
    const std::optional<double> number = value != nullptr ? realOf(*value) : std::numeric_limits<double>::quiet_NaN();
    const Holds holds = kindOfNumber(value);
    const bool fits = number && (run.holds == Holds::Bytes
                                     ? holds == Holds::Integers && *number >= 0 && *number <= UINT8_MAX
                                     : run.count == 0 || (holds == Holds::Bools) == (run.holds == Holds::Bools));
    if (!fits) {
        abandonRun();
        return false;
    }

    if (run.holds == Holds::Bytes) {
        m_pending.push_back(static_cast<std::byte>(static_cast<std::uint8_t>(*number)));
    } else {
        if (holds != Holds::Integers)
            run.holds = holds;
        else if (std::abs(*number) >= firstRoundedInteger)
            run.wideIntegers.emplace_back(run.count, *value);
        run.hasNulls = run.hasNulls || value == nullptr;
        run.lowest = std::min(run.lowest, *number);
        run.highest = std::max(run.highest, *number);
        const ByteSpan bytes = std::as_bytes(std::span(&*number, 1));
        m_pending.insert(m_pending.end(), bytes.begin(), bytes.end());
    }
    ++run.count;
    if (m_pending.size() >= mostPending) {
        m_runData.write(m_pending);
        m_pending.clear();
    }
    tick();
    return true;
}

void ValueBuilder::abandonRun() {
    if (!m_run)
        return;
    const NumberRun run = *std::exchange(m_run, std::nullopt);
    if (run.offset != m_runData.size())
        failCorrupt(m_position(), "element " + std::to_string(run.count) + " of a tensor is not of the tensor's type");
    for (NodePtr& node : nodesOf(run, m_pending))
        add(std::move(node));
    m_pending.clear();
}

void ValueBuilder::tick() {
    if (++m_events % 4096 == 0)
        m_progress.reach(m_position());
}

std::string ValueBuilder::path() const {
    std::string path;
    for (const Open& open : m_open)
        path = childPath(path, open.kind == NodeKind::Vec ? std::to_string(open.children.size()) : open.key);
    return path;
}

Document ValueBuilder::finish() {
    m_document.runData = m_runData.finish();
    return std::move(m_document);
}

}  // namespace ember::burn
