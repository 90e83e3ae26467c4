#pragma once

#include "core/codegen/rust/expr.h"

namespace ember::codegen {

/// `before`, the expression and `after`, as whole lines that are indented by `indent` spaces. What is too long for one
/// line gets a line for each method of a chain, or for each argument.
std::string layOut(std::string_view before, const Expr& value, std::string_view after, std::size_t indent);
/// `head = value;`, where `head` is as "let x".
std::string layOutAssignment(const std::string& head, const Expr& value, std::size_t indent);
/// `head(parameters) -> result {`, inside an `impl`.
std::string layOutSignature(std::string head, const std::vector<std::string>& parameters, const std::string& result);

}  // namespace ember::codegen
