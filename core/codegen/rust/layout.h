#pragma once

#include "core/codegen/rust/expr.h"

namespace ember::codegen {

// Breaks lines where rustfmt does with its default settings. Each function gives whole lines, indented by `indent`
// spaces and joined by newlines. tests/interop/test_codegen.py has the real rustfmt judge them.

/// `head = value;`, where `head` is as "let x".
std::string layOutAssignment(std::string_view head, const Expr& value, int indent);
/// An expression with `ending` after it, which is ";" or nothing.
std::string layOutStatement(const Expr& value, std::string_view ending, int indent);
/// The field of a struct literal, with its comma.
std::string layOutField(std::string_view name, const Expr& value, int indent);
/// `head(parameters) -> result {`
std::string layOutSignature(std::string_view head, const std::vector<std::string>& parameters, std::string_view result,
                            int indent);
/// `use module::{names};`
std::string layOutImport(std::string_view module, const std::vector<std::string>& names);
/// Whether a struct literal with these fields, joined by commas, stays on one line.
bool isShortStructLiteral(std::string_view fields);

}  // namespace ember::codegen
