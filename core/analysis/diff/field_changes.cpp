#include "core/analysis/diff/field_changes.h"

#include "core/base/text.h"
#include "core/model/node.h"
#include "core/model/package.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

namespace ember {
namespace {

using Part = FieldChange::Part;
using Visit = std::function<void(const std::string& name, const Node* a, const Node* b)>;

/// Visits every name of either side once, with null for the side that lacks it.
void forEachName(const Children& a, const Children& b, const Visit& visit) {
    if (std::ranges::equal(a, b, {}, &Child::name, &Child::name)) {
        for (std::size_t index = 0; index < a.size(); ++index)
            visit(a[index].name, a[index].node.get(), b[index].node.get());
        return;
    }
    std::unordered_map<std::string_view, const Node*> unvisited;
    for (const Child& child : b)
        unvisited.emplace(child.name, child.node.get());
    for (const Child& child : a) {
        const auto found = unvisited.extract(child.name);
        visit(child.name, child.node.get(), found ? found.mapped() : nullptr);
    }
    for (const Child& child : b) {
        if (unvisited.contains(child.name))
            visit(child.name, nullptr, child.node.get());
    }
}

std::optional<double> floatOf(const Scalar& scalar) {
    if (const auto* single = std::get_if<float>(&scalar))
        return *single;
    const auto* wide = std::get_if<double>(&scalar);
    return wide != nullptr ? std::optional(*wide) : std::nullopt;
}

bool areEqual(const Scalar& a, const Scalar& b, Tolerance tolerance) {
    if (std::holds_alternative<Bytes>(a) && std::holds_alternative<Bytes>(b))
        return std::get<Bytes>(a).text() == std::get<Bytes>(b).text();
    const std::optional<double> left = floatOf(a);
    const std::optional<double> right = floatOf(b);
    if (left && right && std::isfinite(*left) &&
        std::abs(*right - *left) <= tolerance.absolute + tolerance.relative * std::abs(*left))
        return true;
    // As text, since formats differ in which type they give one number.
    return formatScalar(a) == formatScalar(b);
}

std::optional<std::string> textIfThere(const Node* node) {
    return node != nullptr ? std::optional(formatValue(*node)) : std::nullopt;
}

/// The first place at or below `path` where two values differ.
std::optional<FieldChange> firstChange(const std::string& path, const Node* a, const Node* b) {
    if (a != nullptr && b != nullptr && a->isList() && b->isList() && lengthOf(*a) == lengthOf(*b)) {
        const LongList::Cursor left = cursorOn(*a);
        const LongList::Cursor right = cursorOn(*b);
        std::optional<FieldChange> first;
        for (std::uint64_t index = 0; !first && index < lengthOf(*a); ++index)
            first = firstChange(childPath(path, std::to_string(index)), left().get(), right().get());
        return first;
    }
    if (a != nullptr && b != nullptr && !a->children.empty() && a->children.size() == b->children.size()) {
        std::optional<FieldChange> first;
        forEachName(a->children, b->children, [&](const std::string& name, const Node* left, const Node* right) {
            if (!first)
                first = firstChange(childPath(path, name), left, right);
        });
        return first;
    }
    const bool areScalars = a != nullptr && b != nullptr && a->scalar && b->scalar;
    if (areScalars ? areEqual(*a->scalar, *b->scalar, {}) : textIfThere(a) == textIfThere(b))
        return std::nullopt;
    return FieldChange{Part::Metadata, path, textIfThere(a), textIfThere(b)};
}

void collectScalars(const NodePtr& node, const std::string& path, Children& scalars) {
    if (node->scalar)
        scalars.push_back({path, node});
    for (const Child& child : node->children) {
        if (!child.node->tensor)
            collectScalars(child.node, childPath(path, child.name), scalars);
    }
}

void addScalarChanges(const Model& a, const Model& b, ModelDiff& diff) {
    Children inA;
    Children inB;
    collectScalars(a.tree, {}, inA);
    collectScalars(b.tree, {}, inB);
    const FormatInfo& without = (inA.empty() ? a : b).origin.format;
    if (a.origin.format != b.origin.format && inA.empty() != inB.empty() && !without.id.empty() &&
        !without.holds.scalars) {
        diff.notes.push_back(
            noteThat(fmt::format("{} has {} of a kind that the other file's format does not store; scalars are "
                                 "not compared.",
                                 inA.empty() ? "B" : "A", counted(inA.size() + inB.size(), "value"))));
        return;
    }
    forEachName(inA, inB, [&](const std::string& path, const Node* left, const Node* right) {
        if (left == nullptr || right == nullptr || !areEqual(*left->scalar, *right->scalar, diff.tolerance))
            diff.fields.push_back({Part::Scalar, path, textIfThere(left), textIfThere(right)});
    });
}

bool isStateless(const Node& node) {
    return !node.tensor && !node.scalar &&
           std::ranges::all_of(node.children, [](const Child& child) { return isStateless(*child.node); });
}

bool hasStatelessFields(const Node& node) {
    return std::ranges::any_of(
        node.children, [](const Child& child) { return isStateless(*child.node) || hasStatelessFields(*child.node); });
}

void addStatelessChanges(const std::string& path, const Node& a, const Node& b, ModelDiff& diff) {
    // Burn's versions spell one constant as nil or as a list of nils.
    if (a.children.empty() || b.children.empty())
        return;
    forEachName(a.children, b.children, [&](const std::string& name, const Node* left, const Node* right) {
        if (left != nullptr && right != nullptr) {
            if (!left->children.empty())
                addStatelessChanges(childPath(path, name), *left, *right, diff);
        } else if (isStateless(left != nullptr ? *left : *right)) {
            diff.fields.push_back({Part::Stateless, childPath(path, name), textIfThere(left), textIfThere(right)});
        }
    });
}

std::string linesOnlyIn(const std::string& text, const std::string& other) {
    const std::vector<std::string_view> others = split(other, '\n');
    std::multiset<std::string_view> unmatched(others.begin(), others.end());
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, '\n')) {
        if (unmatched.extract(line).empty() && !line.empty())
            lines.emplace_back(line);
    }
    return lines.empty() ? "(no other lines)" : join(lines, "; ");
}

/// The files around the model, which count as its metadata.
void addPackageChanges(const Package& a, const Package& b, ModelDiff& diff) {
    const auto sizeIn = [](const Package& package, const std::string& path) -> std::optional<std::string> {
        if (!package.files.contains(path))
            return std::nullopt;
        const std::optional<Bytes>& content = package.files.at(path).content;
        return content ? counted(content->size(), "byte") : "not at hand";
    };
    const auto isSame = [](const PackagedFile& left, const PackagedFile& right) {
        return left.content && right.content ? left.content->text() == right.content->text() : left.hash == right.hash;
    };
    PackageFiles all = a.files;
    all.insert(b.files.begin(), b.files.end());
    for (const auto& [path, file] : all) {
        const bool isInBoth = a.files.contains(path) && b.files.contains(path);
        if (path == a.modelPath || path == b.modelPath || (isInBoth && isSame(file, b.files.at(path))))
            continue;
        if (path == manifestPath)
            diff.fields.push_back({Part::Metadata, path, linesOnlyIn(a.manifest.text, b.manifest.text),
                                   linesOnlyIn(b.manifest.text, a.manifest.text)});
        else
            diff.fields.push_back({Part::Metadata, path, sizeIn(a, path),
                                   isInBoth ? *sizeIn(b, path) + " of other content" : sizeIn(b, path)});
    }
}

}  // namespace

void addFieldChanges(const Model& a, const Model& b, ModelDiff& diff) {
    forEachName(a.metadata, b.metadata, [&](const std::string& key, const Node* left, const Node* right) {
        if (std::optional<FieldChange> change = firstChange(key, left, right))
            diff.fields.push_back(std::move(*change));
    });
    if (a.package && b.package)
        addPackageChanges(*a.package, *b.package, diff);
    if (a.namesGuessed != b.namesGuessed) {
        diff.notes.push_back(noteThat("One file stores no names, so scalars and stateless fields are not compared."));
        return;
    }
    addScalarChanges(a, b, diff);
    if (a.origin.format == b.origin.format || (hasStatelessFields(*a.tree) && hasStatelessFields(*b.tree)))
        addStatelessChanges({}, *a.tree, *b.tree, diff);
}

}  // namespace ember
