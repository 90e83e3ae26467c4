#pragma once

#include "core/analysis/diff/difference.h"
#include "core/mapping/pairing_reason.h"
#include "core/model/model.h"

#include <array>

namespace ember {

/// The first that applies of Added, Removed, Reshaped, Changed (values, past the tolerance), Renamed and Same.
enum class DiffStatus { Same, Changed, Renamed, Reshaped, Added, Removed };

inline constexpr std::array allDiffStatuses{DiffStatus::Same,     DiffStatus::Changed, DiffStatus::Renamed,
                                            DiffStatus::Reshaped, DiffStatus::Added,   DiffStatus::Removed};
std::string_view nameOf(DiffStatus status);  ///< "same", "changed"

/// One tensor of A, of B, or of both.
struct DiffRow {
    DiffStatus status = DiffStatus::Same;
    std::string pathA;  ///< Empty when added.
    std::string pathB;  ///< Empty when removed.
    std::optional<Tensor> a;
    std::optional<Tensor> b;  ///< In A's layout: already transposed where `transposed` says so.

    PairedBy pairedBy = PairedBy::Nothing;
    bool transposed = false;
    bool retyped = false;
    /// Absent where there is one tensor only, the shapes differ, or a side has no values.
    std::optional<Difference> difference;
    std::string note;  ///< What was assumed or could not be compared, as a lower-case clause; mostly empty.

    const std::string& path() const { return a ? pathA : pathB; }
    bool roundingOnly() const { return difference && difference->roundingOnly; }
    /// Whether name, shape, dtype or value differs, or the matrix is turned where the layouts do not call for it.
    bool differs() const {
        return status != DiffStatus::Same || retyped || (transposed && pairedBy != PairedBy::Layout);
    }
    /// "by param id", "by layout, transposed"; empty for a plain pair of one path.
    std::string pairingText() const;
    /// For sorting and colouring: 0 for no change, relL2 up to 1 for changed values, 1 for what has no measure.
    double magnitude() const;
};

/// A difference in something that is not a tensor.
struct FieldChange {
    enum class Part {
        Metadata,
        Scalar,
        Stateless,  ///< A field that holds nothing, such as a dropout layer, and that only one side has.
        Graph,      ///< The inputs, outputs, opsets or functions of a graph.
    };

    Part part = Part::Scalar;
    std::string path;
    std::optional<std::string> a;  ///< As text; absent where that side lacks the field.
    std::optional<std::string> b;
};

std::string_view nameOf(FieldChange::Part part);  ///< "metadata", "scalar", "stateless", "graph"

/// One way in which two matched nodes differ.
struct NodeDetail {
    enum class Part { Op, Attribute, Weight, Input, Outputs };

    Part part = Part::Op;
    std::string name;  ///< Of the attribute or the weight; the position of an input.
    std::string a;     ///< As text; empty where that side has none.
    std::string b;

    std::string text() const;  ///< "attribute strides: [1, 1] → [2, 2]"
};

std::string_view nameOf(NodeDetail::Part part);  ///< "op", "attribute", "weight", "input", "outputs"

/// A node of either graph, by its name or else its first output. It is same, changed, renamed, added or removed.
struct NodeChange {
    std::string name;  ///< In A, unless it is added.
    DiffStatus status = DiffStatus::Same;
    std::string otherName;         ///< In B, where both have the node.
    std::optional<std::size_t> a;  ///< Its position among A's nodes.
    std::optional<std::size_t> b;
    std::vector<NodeDetail> details;  ///< Why it is changed.

    std::string text() const;  ///< The new name and the details in one line; empty where there are none.
};

struct ModelDiff {
    std::vector<DiffRow> rows;  ///< In A's order, then what B adds.
    std::vector<FieldChange> fields;
    std::optional<std::vector<NodeChange>> nodes;  ///< Where both models have a graph.
    Diagnostics notes;                             ///< What was assumed or left out.
    Tolerance tolerance;

    std::size_t count(DiffStatus status) const;
    /// Whether a tensor, a scalar of the record or the graph differs. Metadata and stateless fields are only listed.
    bool differs() const;
    /// "3 changed, 1 renamed, 12 same", of the tensors.
    std::string summary() const;
};

/// Pairs the tensors and compares their values, between any two formats, precisions and layouts.
ModelDiff diffModels(const Model& a, const Model& b, Tolerance tolerance, Progress& progress);

}  // namespace ember
