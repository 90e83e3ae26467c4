#pragma once

#include "core/base/diagnostic.h"
#include "core/base/progress.h"
#include "core/model/assets.h"
#include "core/model/burn_release.h"
#include "core/model/format_info.h"
#include "core/model/node.h"

#include <filesystem>
#include <functional>

namespace ember {

struct Graph;
struct Package;

/// Where a model came from, for people to read and for writers that keep what they are not asked to change.
struct Origin {
    std::string file;
    std::vector<std::string> companions;  ///< The other files that it was read from: shards, external data.
    std::uint64_t fileSize = 0;
    FormatInfo format;  ///< Empty for a model that was made in memory.
    bool gzipped = false;
    std::string writer;     ///< "Burn 0.16.1"; empty where the file does not say.
    std::string precision;  ///< "half", "full" or "double", where the file names one.
    /// The release of Burn whose tensor encoding the file has, which `writer` may contradict. Nothing for a burnpack
    /// that does not say, and for the state trees from before records.
    std::optional<BurnRelease> release;
    /// The release of Burn whose stateless fields the tree has. Nothing where it lacks them.
    std::optional<BurnRelease> fieldsOf;
    std::filesystem::path templateFile;       ///< What gave a nameless file its names, whether it was given or found.
    std::vector<std::string> rivalTemplates;  ///< Those nearby that fit the file too, and give it other names.

    /// The release of Burn that `writer` names.
    std::optional<BurnRelease> writerRelease() const {
        return writer.starts_with("Burn ") ? BurnRelease::parse(writer.substr(writer.find(' ') + 1)) : std::nullopt;
    }
};

/// All that a file holds, in a form that no longer depends on the format.
struct Model {
    Origin origin;
    Children metadata;  ///< In file order. `Node::storedType` has the width of a number.
    NodePtr tree = noneNode();
    std::shared_ptr<const Graph> graph;
    Assets assets;
    std::shared_ptr<const Package> package;  ///< Null for a model that is in no package.

    Layout layout = Layout::Burn;
    bool layoutGuessed = false;
    bool transposedByHand = false;  ///< An edit has transposed a matrix, which may or may not have been a port.
    bool namesGuessed = false;      ///< The file has no names, and those in the tree are ours.
    Diagnostics warnings;
    /// What the file holds or refers to, and the reader has left out. These and the guesses are an export's harms.
    Diagnostics omissions;
    Diagnostics guesses;  ///< What a port, a match or a sketch assumed, and nobody has confirmed.
    std::shared_ptr<const FormatDetails> details;
};

/// Views, jobs and the undo stack share one immutable model.
using Snapshot = std::shared_ptr<const Model>;

/// How a layer below core/api opens another model.
using ModelOpener = std::function<Snapshot(const std::filesystem::path&, Progress&)>;

}  // namespace ember
