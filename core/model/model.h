#pragma once

#include "core/base/diagnostic.h"
#include "core/model/node.h"

namespace ember {

struct Graph;

/// Whose conventions the weights follow: a Burn Linear is [in, out] and its norms have gamma and beta.
enum class Layout { Burn, PyTorch };

/// Where a model came from, for people to read and for writers that keep what they are not asked to change.
struct Origin {
    std::string file;
    std::vector<std::string> companions;  ///< The other files that it was read from: shards, external data.
    std::uint64_t fileSize = 0;
    std::string format;  ///< The id in the format registry.
    bool gzipped = false;
    std::string writer;     ///< "Burn 0.16.1"; empty where the file does not say.
    std::string precision;  ///< "half", "full" or "double", where the file names one.
};

/// All that a file holds, in a form that no longer depends on the format.
struct Model {
    Origin origin;
    Children metadata;  ///< In file order.
    NodePtr tree = noneNode();
    std::shared_ptr<const Graph> graph;

    Layout layout = Layout::Burn;
    bool layoutGuessed = false;
    bool transposedByHand = false;      ///< An edit has turned a matrix round, which may or may not have been a port.
    bool namesGuessed = false;          ///< The file has no names, and those in the tree are ours.
    Diagnostics warnings;
    /// What the file holds or refers to, and the reader has left out. These and the guesses are an export's harms.
    Diagnostics omissions;
    Diagnostics guesses;  ///< What a port, a match or a sketch assumed, and nobody has confirmed.
    std::shared_ptr<const FormatDetails> details;
};

/// Views, jobs and the undo stack share one immutable model.
using Snapshot = std::shared_ptr<const Model>;

}  // namespace ember
