#pragma once

#include "core/base/error.h"
#include "core/base/progress.h"
#include "core/model/graph.h"
#include "core/model/model_template.h"

#include <map>

// A checkpoint's forward pass, read from the Rust that defines it. docs/burn-projects.md describes what is followed.

namespace ember::rust {

class Project;

/// What the user has chosen. All of it may be left out.
struct Choices {
    /// One of `Reading::methods`, or a part of one: "Model", "infer", "Model::infer".
    std::string method;
    /// By name: plain-number arguments, values that the source leaves open, and sizes of the inputs' axes.
    std::map<std::string, std::string> settings;
    /// The shapes of the inputs that are about to be run, by name; a lone input may have the empty name. They give
    /// the sizes of the axes that the code needs fixed.
    std::map<std::string, Shape> inputShapes;

    bool operator==(const Choices&) const = default;
};

/// A value that the user may give.
struct OpenSetting {
    std::string name;
    std::string type;                  ///< "f64", "usize", "bool"
    std::string value;                 ///< As it was used; empty where it is still needed.
    std::string origin;                ///< "an argument of forward", "axis 1 of x"
    std::vector<std::string> choices;  ///< Where there are few.
    std::string input;                 ///< Where it is the size of an axis, which the code needs fixed.
    std::size_t axis = 0;

    bool operator==(const OpenSetting&) const = default;
};

/// A line of one of `Reading::files`.
struct SourceLine {
    std::size_t file = 0;
    std::size_t line = 0;  ///< From 1.

    auto operator<=>(const SourceLine&) const = default;
};

struct ShownFile {
    std::filesystem::path path;
    std::string text;

    bool operator==(const ShownFile&) const = default;
};

/// What the source makes of one checkpoint.
struct Reading {
    /// After a refusal, the steps before it; null where there are none.
    GraphPtr graph;
    /// What does not fit, cannot be followed, or has to be chosen; with its file and span where it has a place.
    std::optional<Error> refusal;
    /// Where the settings came from, and the like.
    Diagnostics notes;

    std::string method;                ///< "Model::forward"; empty where none is settled.
    std::vector<std::string> methods;  ///< All that fit the checkpoint.
    std::vector<OpenSetting> settings;

    std::vector<ShownFile> files;  ///< Those that the forward pass goes through; the method's own is the first.
    SourceLine start;              ///< Of the method.
    /// What each line gives: "f32 batch × 10". One that runs several times has its first and last results.
    std::map<SourceLine, std::string> results;
    /// For each node, the calls that led to it, the outermost first.
    std::vector<std::vector<SourceLine>> linesOfNode;
    std::vector<std::filesystem::path> dependsOn;  ///< The files whose change outdates this reading.

    /// The same forward pass as a sketch, with a "# guess" at whatever could not be followed. Empty where no type fits.
    std::string sketch;
    std::vector<std::string> labels;  ///< Of the scores, from a constant such as `LABELS`.
    std::vector<std::string> unread;  ///< The checkpoint's tensors that no output depends on.
};

/// Reads no values of tensors. Fails only when it is cancelled. `checkpoint.origin.file` says where config.json is.
Reading read(const Project& project, const Model& checkpoint, const Choices& choices, Progress& progress);

/// What all the constructors that fit agree on; empty where none does. Fails only when it is cancelled.
DescribedModules describe(const Project& project, const Model& checkpoint, const Choices& choices, Progress& progress);

}  // namespace ember::rust
