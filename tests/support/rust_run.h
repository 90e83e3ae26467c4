#pragma once

#include "core/frontends/rust/language/interpreter.h"

namespace ember::test {

/// Rust text as the one file "main.rs" of a project, with an interpreter for it.
class RustRun {
public:
    struct Options {
        rust::Interpreter::Mode mode = rust::Interpreter::Mode::Strict;
        BurnRelease release{21};
        rust::Interpreter::Observer observer;
        Model checkpoint;
    };

    /// Fails where a declaration has a mistake.
    explicit RustRun(std::string source);
    RustRun(std::string source, Options options);

    /// Of the root module. Fails where there is none.
    const rust::Item& item(std::string_view name) const;
    rust::Value call(std::string_view function, rust::Values arguments = {});
    /// A float tensor that is an input of the graph. From now on, the model counts as constructed.
    rust::Value input(const std::string& name, const SymbolicShape& shape);

    Progress progress;
    Model checkpoint;
    rust::ProjectPtr project;
    rust::Tracer tracer;
    rust::Interpreter interpreter;
};

/// "7", "[1, 2]", "Some(0.5)", "Point { x: 1 }", "f32 batch × 3". An Unknown is "?".
std::string shown(const rust::Value& value);

}  // namespace ember::test
