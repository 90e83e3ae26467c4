#pragma once

#include "core/frontends/rust/tensors/script.h"
#include "core/frontends/rust/tensors/traced.h"
#include "core/frontends/sketch/sketch_graph.h"
#include "core/rust/source_file.h"

namespace ember::rust {

/// An argument of one of the sketches' rules. The name is empty for one that is given by position.
struct Setting {
    std::string_view name;
    Traced value;
};

/// What a tracer has made.
struct Trace {
    GraphPtr graph;
    /// For each node, the calls in the user's source that led to it, the outermost first.
    std::vector<std::shared_ptr<const std::vector<Location>>> origins;
    /// The same steps as a sketch, without those that no output needs. It compiles to the same graph.
    std::string sketch;
};

/// Lowers operations on tensors with the sketches' rules, and writes each down as a line of a sketch. A copy goes on
/// by itself, so that one constructed model serves several forward passes.
class Tracer {
public:
    Tracer(const Model& checkpoint, BurnRelease release);

    BurnRelease release() const { return m_graph.release; }
    sketch::SketchGraph& graph() { return m_graph; }

    /// The interpreter keeps this up to date: the calls in the user's source that are under way, the outermost first.
    std::vector<Location> calls;
    /// While this is set, a random tensor is an Unknown, since it cannot be drawn again.
    bool isConstructing = true;

    /// An open axis is a symbol.
    Traced input(const std::string& name, DType dtype, const SymbolicShape& shape);
    /// A tensor of the checkpoint.
    Traced weight(const sketch::Part& tensor);
    /// One of the sketches' functions. Rules throw Undecided where they need an open size fixed, and their failures
    /// have no place.
    Traced call(std::string_view function, const std::vector<Setting>& arguments);
    /// The rule of one of Burn's module types, on a part of the checkpoint.
    Traced callModule(std::string_view type, const sketch::Part& module, const std::vector<Setting>& arguments);
    /// Each of the results of a call that has several.
    std::vector<Traced> results(const Traced& several);
    Traced sign(std::string_view sign, const Traced& value);
    /// On tensors, numbers and sizes. Two sizes divide as Rust's integers do. "min" and "max" are signs too.
    Traced sign(std::string_view sign, const Traced& left, const Traced& right);
    /// `value` again, on a line that is marked as a guess, in place of something that could not be followed.
    Traced standIn(const Traced& value, const Error& why);
    /// A tensor, a size, a number or a bool. The name is made unique.
    void output(const std::string& name, const Traced& value);
    /// Names the sketch's variable after the user's, if it has no name yet.
    void name(const Traced& value, std::string_view variable);

    /// What inference knows of a size.
    static SymbolicDim dimOf(const Traced& size);
    /// Notes that the code, or an operator, works only where these are equal. Fails where they cannot be.
    void expectEqual(const SymbolicDim& one, const SymbolicDim& other);
    /// All such pairs that are not equal by themselves: a Linear's width, a convolution's channels, the axes of a
    /// sum, the elements of a reshape, an `assert_eq!`.
    const std::vector<std::pair<SymbolicDim, SymbolicDim>>& expectations() const { return m_graph.ties(); }

    /// What each line of the user's source gives, first and last: "f32 batch × 10". The interpreter notes it.
    std::map<std::pair<const SourceFile*, std::size_t>, std::pair<std::string, std::string>> lines;

    /// Also after a failure, with the steps so far.
    Trace finish();

private:
    /// Runs a rule for the current `calls`, and words its failure for a reader of Rust.
    sketch::Item lower(const std::function<sketch::Item()>& rule);
    Traced note(sketch::Item item, Script::Step step);

    sketch::SketchGraph m_graph;
    Script m_script;
    /// By the builder's `line`.
    std::vector<std::shared_ptr<const std::vector<Location>>> m_origins;
};

}  // namespace ember::rust
