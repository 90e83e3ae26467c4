#pragma once

#include "core/rust/syntax.h"

namespace ember::rust {

/// What the expression `call`, of the form Macro, stands for. The project's own macros never have that form, since the
/// parser expands them, as it does `matches!`, `cfg!`, `stringify!` and `include!`.
///
/// It is a Call whose callee is the macro's path with "!" after the last name, and whose arguments are the expressions
/// between its commas:
/// - `vec![a; n]` has the one argument `[a; n]`, and `vec![a, b]` the one argument `[a, b]`.
/// - `s![0..4;2, 1]` has a tuple `(range, step)` for an entry with a step.
/// - `name = value` in a format's arguments is an Assign.
///
/// Fails where the arguments are no expressions, unless the macro only logs.
const Expression& expand(const Expression& call, const Module& from);

}  // namespace ember::rust
