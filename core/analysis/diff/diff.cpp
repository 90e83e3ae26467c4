#include "core/analysis/diff/diff.h"

#include "core/analysis/diff/field_changes.h"
#include "core/analysis/diff/graph_changes.h"
#include "core/base/text.h"
#include "core/mapping/layout_rules.h"
#include "core/mapping/pairing.h"
#include "core/model/aliases.h"

#include <algorithm>

namespace ember {
namespace {

/// Compares what is stored, for tensors whose values we cannot decode.
void compareUndecoded(const Tensor& a, const Tensor& b, DiffRow& row) {
    const bool areStored = a.encoding() && b.encoding() && !a.encoding()->stored.empty() && !row.retyped;
    if (!areStored) {
        // Values that cannot be compared count as changed.
        row.status = DiffStatus::Changed;
        row.note = "the values are not available, so they may or may not differ";
        return;
    }
    if (a.encoding()->stored.text() != b.encoding()->stored.text())
        row.status = DiffStatus::Changed;
    a.encoding()->stored.verifyUnchanged();
    b.encoding()->stored.verifyUnchanged();
    row.note = "the values cannot be decoded, so the stored bytes were compared";
}

/// A tensor as its own file has it, where it is one of a twin's port.
Twin::Source asStored(const ParamEntry& entry) {
    return Twin::sourceOf(entry).value_or(Twin::Source{{entry.path, {}, entry.node}});
}

DiffRow pairedRow(const ParamEntry& pairedA, const ParamEntry& pairedB, Pairing pairing) {
    const auto [a, turnedA] = asStored(pairedA);
    const auto [b, turnedB] = asStored(pairedB);
    pairing.transposed = pairing.transposed != (turnedA || turnedB);
    // A norm whose `bias` has not become `beta` was not ported.
    const bool isPort =
        pairing.by == PairedBy::Layout && pairedA.path.ends_with("beta") == pairedB.path.ends_with("beta");
    if (isPort && !pairing.transposed && a.path == b.path)
        pairing.by = PairedBy::Path;
    const bool keepsName = pairing.by == PairedBy::Layout ? isPort : a.path == b.path;
    DiffRow row{.status = keepsName ? DiffStatus::Same : DiffStatus::Renamed,
                .pathA = a.path,
                .pathB = b.path,
                .a = a.tensor(),
                .b = pairing.transposed ? transposedMatrix(b.tensor()) : b.tensor(),
                .pairedBy = pairing.by,
                .transposed = pairing.transposed,
                .retyped = a.tensor().typeName() != b.tensor().typeName(),
                .note = pairing.note};
    // A view forgets the encoding, which still names the type.
    if (pairing.transposed && b.tensor().encoding())
        row.b = Tensor(row.b->dtype(), row.b->shape(), row.b->source(), b.tensor().encoding());
    if (row.a->shape() != row.b->shape())
        row.status = DiffStatus::Reshaped;
    else if (!row.a->hasValues() || !row.b->hasValues())
        compareUndecoded(a.tensor(), b.tensor(), row);
    return row;
}

std::vector<DiffRow> rowsOf(const Model& a, const Model& b, const Twin* twin, Progress& progress) {
    const ParamMap paramsA(a);
    const ParamMap paramsB(b);
    const std::vector<Pairing> pairings = pairTensors(a, paramsA, b, paramsB, twin, progress);
    const std::vector<ParamEntry>& inA = paramsA.entries();
    const std::vector<ParamEntry>& inB = paramsB.entries();

    std::vector<DiffRow> rows;
    rows.reserve(inA.size() + inB.size() - pairings.size());
    std::vector<bool> isPairedInB(inB.size());
    auto pairing = pairings.begin();
    for (std::size_t position = 0; position < inA.size(); ++position) {
        progress.checkCancelled();
        const ParamEntry& entry = inA[position];
        if (pairing != pairings.end() && pairing->a == position) {
            rows.push_back(pairedRow(entry, inB[pairing->b], *pairing));
            isPairedInB[pairing++->b] = true;
        } else {
            const ParamEntry stored = asStored(entry).entry;
            rows.push_back({.status = DiffStatus::Removed, .pathA = stored.path, .a = stored.tensor()});
        }
    }
    for (std::size_t position = 0; position < inB.size(); ++position) {
        if (isPairedInB[position])
            continue;
        const ParamEntry stored = asStored(inB[position]).entry;
        rows.push_back({.status = DiffStatus::Added, .pathB = stored.path, .b = stored.tensor()});
    }
    return rows;
}

void compareValues(std::vector<DiffRow>& rows, Tolerance tolerance, Progress& progress) {
    std::vector<DiffRow*> comparable;
    std::vector<TensorPair> pairs;
    pairs.reserve(rows.size());
    for (DiffRow& row : rows) {
        if (row.a && row.b && row.status != DiffStatus::Reshaped && row.a->hasValues() && row.b->hasValues()) {
            comparable.push_back(&row);
            pairs.emplace_back(*row.a, *row.b);
        }
    }
    const std::vector<Difference> differences = differencesOf(pairs, tolerance, progress);
    for (std::size_t index = 0; index < comparable.size(); ++index) {
        comparable[index]->difference = differences[index];
        if (differences[index].changed != 0)
            comparable[index]->status = DiffStatus::Changed;
    }
}

}  // namespace

std::string_view nameOf(DiffStatus status) {
    constexpr std::array names{"same", "changed", "renamed", "reshaped", "added", "removed"};
    return names[static_cast<std::size_t>(status)];
}

std::string_view nameOf(FieldChange::Part part) {
    constexpr std::array names{"metadata", "scalar", "stateless", "graph"};
    return names[static_cast<std::size_t>(part)];
}

std::string DiffRow::pairingText() const {
    if (pairedBy == PairedBy::Nothing || (pairedBy == PairedBy::Path && !transposed))
        return {};
    return std::string(pairedBy == PairedBy::Id ? "by param " : "by ")
        .append(nameOf(pairedBy))
        .append(transposed ? ", transposed" : "");
}

double DiffRow::magnitude() const {
    if (status == DiffStatus::Same || status == DiffStatus::Renamed)
        return 0;
    return difference && difference->nonFinite == 0 ? std::min(difference->relL2, 1.0) : 1;
}

std::size_t ModelDiff::count(DiffStatus status) const {
    return std::ranges::count(rows, status, &DiffRow::status);
}

bool ModelDiff::differs() const {
    const auto matters = [](const FieldChange& field) {
        return field.part == FieldChange::Part::Scalar || field.part == FieldChange::Part::Graph;
    };
    const auto isChanged = [](const NodeChange& node) { return node.status != DiffStatus::Same; };
    return std::ranges::any_of(rows, &DiffRow::differs) || std::ranges::any_of(fields, matters) ||
           (nodes && std::ranges::any_of(*nodes, isChanged));
}

std::string ModelDiff::summary() const {
    std::vector<std::string> parts;
    const auto mention = [&](std::size_t number, std::string_view word) {
        if (number != 0)
            parts.push_back(formatExactCount(number).append(" ").append(word));
    };
    for (const DiffStatus status : std::span(allDiffStatuses).subspan(1))
        mention(count(status), nameOf(status));
    mention(count(DiffStatus::Same), "same");
    std::string text = parts.empty() ? "no tensors" : join(parts, ", ");

    parts.clear();
    mention(std::ranges::count_if(rows, &DiffRow::retyped), "retyped");
    mention(std::ranges::count_if(rows, &DiffRow::roundingOnly), "by rounding only");
    mention(std::ranges::count_if(rows, &DiffRow::transposed), "transposed");
    return parts.empty() ? text : text + " (" + join(parts, ", ") + ")";
}

ModelDiff diffModels(const Model& first, const Model& second, Tolerance tolerance, Progress& progress) {
    const Model a = withAliasesAsTensors(first);
    const Model b = withAliasesAsTensors(second);
    const bool aIsTorch = loadedLayout(a) == Layout::PyTorch;
    std::optional<Twin> twin;
    if (differInLayout(a, b) && !(a.graph && b.graph))
        twin = burnTwinOf(aIsTorch ? a : b, aIsTorch ? b : a, progress);
    const Model& left = twin && aIsTorch ? twin->model : a;
    const Model& right = twin && !aIsTorch ? twin->model : b;
    ModelDiff diff{.rows = rowsOf(left, right, twin ? &*twin : nullptr, progress), .tolerance = tolerance};
    compareValues(diff.rows, tolerance, progress);
    if (twin) {
        diff.notes.push_back(
            noteThat(aIsTorch ? "A has PyTorch's layout and B has Burn's, so B is compared with a port of A."
                              : "A has Burn's layout and B has PyTorch's, so A is compared with a port of B."));
        for (const std::string& note : twin->notes)
            diff.notes.push_back(noteThat(note));
        // The port takes its marks out of the metadata, which is listed as the files have it.
        twin->model.metadata = (aIsTorch ? a : b).metadata;
    }
    addFieldChanges(left, right, diff);
    if (a.graph && b.graph)
        addGraphChanges(*a.graph, *b.graph, diff, progress);
    else if (a.graph || b.graph)
        diff.notes.push_back(
            noteThat(std::string(a.graph ? "Only A" : "Only B") + " has a graph, so it is not compared."));
    return diff;
}

}  // namespace ember
