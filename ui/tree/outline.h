#pragma once

#include "core/base/progress.h"
#include "core/model/summary.h"

#include <map>

namespace ember::ui {

enum class OutlineColumn { Name, Type, DType, Count, Share };
inline constexpr int outlineColumns = 5;

struct OutlineOptions {
    /// Words that must all occur in a row's path, type, shape or dtype, in any case.
    std::string filter;
    std::optional<OutlineColumn> sortBy;  ///< File order when absent.
    bool descending = false;
    bool showsStateless = false;
};

struct OutlineRow {
    const Node* node = nullptr;  ///< Null for a range, which only keeps a long list of siblings short.
    std::string name;
    std::string storedName;  ///< The path of a graph's weight that is shown in its module instead.
    std::string type;        ///< A module's label, a tensor's shape or a scalar's value.
    std::string_view dtype;
    Totals totals;  ///< Of all that is below, whatever the filter hides.
    bool typeGuessed = false;
    bool stateless = false;  ///< Neither it nor anything below holds a value.
    bool repeats = false;    ///< It is a list of layers of one type, which its own row says enough of.

    OutlineRow* parent = nullptr;
    int place = 0;  ///< Among its parent's children.
    std::vector<OutlineRow> children;

    /// A range has the path of its parent.
    std::string path() const;
};

/// The rows of the module tree, filtered and sorted. It is built in a job, so that the view has only to read it.
class Outline {
public:
    /// More siblings than this are split into ranges, since a view lays out every row of an open branch at once.
    static constexpr std::size_t mostSiblings = 500;

    Outline(Snapshot model, const OutlineOptions& options, Progress& progress);
    Outline(const Outline&) = delete;
    Outline& operator=(const Outline&) = delete;

    const Model& model() const { return *m_model; }
    const OutlineRow& root() const { return m_root; }
    /// The tensors that passed the filter.
    std::uint64_t shownTensors() const { return m_shownTensors; }
    bool hasGuesses() const { return m_hasGuesses; }
    /// Null where the path is not shown. Where a tensor and a group share it, the tensor.
    const OutlineRow* find(std::string_view path) const;

private:
    bool fill(OutlineRow& row, const std::string& path, bool ancestorMatches, const OutlineOptions& options,
              Progress& progress);
    bool matches(const OutlineRow& row, const std::string& path) const;

    void placeWeightsInModules();
    void groupSettings();

    Snapshot m_model;
    NodePtr m_shown;                                               ///< The model's tree, with those weights moved.
    std::map<std::string, std::string, std::less<>> m_shownPaths;  ///< By their paths in the model.
    std::map<const Node*, Child> m_stored;                         ///< By what stands for them in `m_shown`.
    std::vector<std::string> m_words;
    OutlineRow m_root;
    std::uint64_t m_shownTensors = 0;
    bool m_hasGuesses = false;
};

}  // namespace ember::ui
