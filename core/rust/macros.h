#pragma once

#include "core/rust/syntax.h"

namespace ember::rust {

/// What the expression `call`, of the form Macro, stands for. It is worked out once, from any thread.
///
/// A `macro_rules!` of the project is expanded. Any other macro gives a Call whose callee is its path with "!" after
/// the last name, and whose arguments are the expressions between its commas:
/// - `vec![a; n]` has the one argument `[a; n]`, and `vec![a, b]` the one argument `[a, b]`.
/// - `s![0..4;2, 1]` has a tuple `(range, step)` for an entry with a step.
/// - `matches!` gives the Match that it stands for, and `cfg!` a Bool.
/// - `name = value` in a format's arguments is an Assign.
///
/// Fails where the arguments are no expressions.
const Expression& expand(const Expression& call, const Module& from);

}  // namespace ember::rust
