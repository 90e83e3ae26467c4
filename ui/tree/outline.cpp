#include "ui/tree/outline.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/weights/module_names.h"
#include "core/model/group_names.h"
#include "core/model/tree.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace ember::ui {
namespace {

constexpr std::string_view mixedTypes = "mixed";

std::string typeOf(const OutlineRow& row, const std::optional<ModuleType>& module, const Model& model) {
    const Node& node = *row.node;
    if (node.tensor)
        return formatShape(node.tensor->shape());
    if (module)
        return module->label();
    if (row.stateless)
        return "no state";
    return describeGroup(node, row.totals.tensors > 0, model);
}

void absorb(OutlineRow& parent, const OutlineRow& child) {
    parent.totals.add(child.totals);
    parent.stateless = parent.stateless && child.stateless;
    if (!child.dtype.empty())
        parent.dtype = parent.dtype.empty() || parent.dtype == child.dtype ? child.dtype : mixedTypes;
}

/// Runs of digits compare by value, so that "layer2" comes before "layer10".
bool naturallyBefore(std::string_view a, std::string_view b) {
    const auto digitsOf = [](std::string_view text) { return text.substr(0, text.find_first_not_of("0123456789")); };
    while (!a.empty() && !b.empty()) {
        const std::string_view left = digitsOf(a);
        const std::string_view right = digitsOf(b);
        const bool numbers = !left.empty() && !right.empty();
        if (numbers && left != right)
            return std::pair(left.size(), left) < std::pair(right.size(), right);
        if (a.front() != b.front())
            return a.front() < b.front();
        a.remove_prefix(numbers ? left.size() : 1);
        b.remove_prefix(numbers ? right.size() : 1);
    }
    return a.size() < b.size();
}

bool before(const OutlineRow& a, const OutlineRow& b, OutlineColumn column) {
    switch (column) {
    case OutlineColumn::Name: return naturallyBefore(a.name, b.name);
    case OutlineColumn::Type: return naturallyBefore(a.type, b.type);
    case OutlineColumn::DType: return a.dtype < b.dtype;
    case OutlineColumn::Count:
    case OutlineColumn::Share: break;
    }
    return a.totals.elements < b.totals.elements;
}

void splitIntoRanges(std::vector<OutlineRow>& rows) {
    const auto edgeName = [](const OutlineRow& row, bool last) {
        const OutlineRow* edge = &row;
        while (!edge->node)
            edge = last ? &edge->children.back() : &edge->children.front();
        return edge->name;
    };
    while (rows.size() > Outline::mostSiblings) {
        std::vector<OutlineRow> ranges((rows.size() + Outline::mostSiblings - 1) / Outline::mostSiblings);
        for (std::size_t index = 0; index < rows.size(); ++index) {
            OutlineRow& range = ranges[index / Outline::mostSiblings];
            absorb(range, rows[index]);
            range.children.push_back(std::move(rows[index]));
        }
        for (OutlineRow& range : ranges) {
            range.name = edgeName(range, false) + " … " + edgeName(range, true);
            range.type = counted(range.totals.tensors, "tensor");
        }
        rows = std::move(ranges);
    }
}

/// An exporter lists the weights that it has renamed last, which would put a layer's norms before all of its matrices.
Children inOrderOfUse(Children leaves, const Graph& graph, const ModuleNames& names) {
    std::unordered_map<std::string_view, std::size_t> places;
    for (const GraphNode& node : graph.nodes) {
        for (const std::string& input : node.inputs)
            places.emplace(pathInModule(names, input), places.size());
    }
    std::ranges::stable_sort(leaves, {}, [&](const Child& leaf) {
        const auto place = places.find(leaf.name);
        return place != places.end() ? place->second : places.size();
    });
    return leaves;
}

void link(OutlineRow& row) {
    int place = 0;
    for (OutlineRow& child : row.children) {
        child.parent = &row;
        child.place = place++;
        link(child);
    }
}

const OutlineRow* findBelow(const OutlineRow& row, std::string_view path) {
    const OutlineRow* group = nullptr;
    for (const OutlineRow& child : row.children) {
        const OutlineRow* found = nullptr;
        if (!child.node)
            found = findBelow(child, path);
        else if (path == child.name)
            found = &child;
        else if (path.starts_with(child.name) && path[child.name.size()] == '.')
            found = findBelow(child, path.substr(child.name.size() + 1));
        if (found && found->node->tensor)
            return found;
        group = group ? group : found;
    }
    return group;
}

}  // namespace

std::string OutlineRow::path() const {
    if (!parent)
        return {};
    if (!storedName.empty())
        return storedName;
    return node ? childPath(parent->path(), name) : parent->path();
}

Outline::Outline(Snapshot model, const OutlineOptions& options, Progress& progress) : m_model(std::move(model)) {
    const std::string filter = toLowerAscii(options.filter);
    for (const std::string_view word : split(filter, ' ')) {
        if (!word.empty())
            m_words.emplace_back(word);
    }
    placeWeightsInModules();
    m_root.node = m_shown.get();
    const bool shown = fill(m_root, {}, m_words.empty(), options, progress);
    // A record may be one bare tensor or value, which needs a row too.
    if (shown && (m_root.node->tensor || m_root.node->scalar))
        m_root.children = std::vector{m_root};
    if (m_model->graph && m_words.empty())
        groupSettings();
    link(m_root);
    m_hasGuesses = m_hasGuesses || m_model->namesGuessed;
}

void Outline::placeWeightsInModules() {
    m_shown = m_model->tree;
    const ModuleNames names = m_model->graph ? moduleNamesOf(*m_model->graph) : ModuleNames();
    if (names.empty())
        return;
    Children leaves = leavesOf(m_shown);
    std::map<std::string, std::string, std::less<>> paths;
    std::map<const Node*, Child> stored;
    for (Child& leaf : leaves) {
        const auto own = names.find(leaf.name);
        if (own == names.end() || !leaf.node->tensor)
            continue;
        // Its module is recognised by the shape that it had there.
        Node standIn = *leaf.node;
        if (const Shape shape = standIn.tensor->shape(); own->second.isTurned && shape.size() == 2)
            standIn.tensor = Tensor(standIn.tensor->dtype(), {shape[1], shape[0]}, nullptr);
        paths[leaf.name] = own->second.path;
        const Child before = std::exchange(leaf, {own->second.path, makeNode(std::move(standIn))});
        stored[leaf.node.get()] = before;
    }
    // An edit may have put another tensor at such a path.
    if (const Result<NodePtr> tree =
            attempt([&] { return treeFromDottedNames(inOrderOfUse(std::move(leaves), *m_model->graph, names)); })) {
        m_shown = *tree;
        m_shownPaths = std::move(paths);
        m_stored = std::move(stored);
    }
}

/// An exporter leaves dozens of shapes, axes and single numbers beside the modules.
void Outline::groupSettings() {
    constexpr std::ptrdiff_t fewest = 4;
    std::vector<OutlineRow>& rows = m_root.children;
    const auto staysOutside = [](const OutlineRow& row) {
        const Tensor* tensor = row.node && row.node->tensor ? &*row.node->tensor : nullptr;
        return tensor == nullptr || (tensor->elementCount() > 1 && row.node->role != TensorRole::Setting &&
                                     row.node->role != TensorRole::Scale && tensor->dtype() != DType::I64);
    };
    if (std::ssize(rows) - std::ranges::count_if(rows, staysOutside) < fewest)
        return;
    const auto settings = std::ranges::stable_partition(rows, staysOutside);
    OutlineRow group{.name = "constants", .repeats = true};
    for (OutlineRow& row : settings) {
        absorb(group, row);
        group.children.push_back(std::move(row));
    }
    group.type = counted(group.totals.tensors, "tensor");
    rows.erase(settings.begin(), settings.end());
    rows.push_back(std::move(group));
}

/// Returns whether the row passes the filter: by itself, or through a row above or below it.
bool Outline::fill(OutlineRow& row, const std::string& path, bool ancestorMatches, const OutlineOptions& options,
                   Progress& progress) {
    progress.checkCancelled();
    if (const auto stored = m_stored.find(row.node); stored != m_stored.end()) {
        row.storedName = stored->second.name;
        row.node = stored->second.node.get();
    }
    const Node& node = *row.node;
    const std::optional<ModuleType> module = recogniseModule(node, m_model->layout);
    row.typeGuessed = module && module->guessed;
    m_hasGuesses = m_hasGuesses || node.dtypeGuessed || (row.typeGuessed && &row != &m_root);
    row.stateless = !node.tensor && !node.scalar && node.kind != NodeKind::Opaque && node.kind != NodeKind::Enum;
    if (node.tensor) {
        row.totals.add(*node.tensor);
        row.dtype = node.tensor->typeName();
    }
    const bool isLayer = module && (module->guessed || m_model->layout != Layout::Burn || recogniseBurnModule(node));
    if (node.children.empty() || module)
        row.type = typeOf(row, module, *m_model);
    const bool matched = ancestorMatches || ((!path.empty() || node.children.empty()) && matches(row, path));

    row.children.reserve(node.children.size());
    for (const Child& child : node.children) {
        OutlineRow below{.node = child.node.get(), .name = child.name};
        const bool passes =
            fill(below, matched ? std::string() : childPath(path, child.name), matched, options, progress);
        absorb(row, below);
        // A convolution's stride and padding are such fields. In the user's own struct they are layers, and stay.
        const bool isClutter = below.stateless && isLayer && !options.showsStateless;
        if (passes && !isClutter)
            row.children.push_back(std::move(below));
    }
    if (row.stateless && !options.showsStateless && &row != &m_root)
        row.children.clear();
    if (row.type.empty())
        row.type = typeOf(row, module, *m_model);
    row.repeats =
        m_model->layout == Layout::PyTorch && node.isList() && node.children.size() > 2 &&
        std::ranges::all_of(node.children, [&](const Child& child) {
            return !child.node->typeName.empty() && child.node->typeName == node.children.front().node->typeName;
        });
    if (options.sortBy)
        std::ranges::stable_sort(row.children, [&](const OutlineRow& a, const OutlineRow& b) {
            return options.descending ? before(b, a, *options.sortBy) : before(a, b, *options.sortBy);
        });
    splitIntoRanges(row.children);
    m_shownTensors += matched && node.tensor ? 1 : 0;
    return matched || !row.children.empty();
}

bool Outline::matches(const OutlineRow& row, const std::string& path) const {
    const std::string text = toLowerAscii(path + ' ' + row.storedName + ' ' + row.type + ' ' + std::string(row.dtype));
    return std::ranges::all_of(m_words, [&](const std::string& word) { return text.find(word) != std::string::npos; });
}

const OutlineRow* Outline::find(std::string_view path) const {
    const auto shown = m_shownPaths.find(path);
    return findBelow(m_root, shown != m_shownPaths.end() ? shown->second : path);
}

}  // namespace ember::ui
