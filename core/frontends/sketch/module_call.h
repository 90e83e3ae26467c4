#pragma once

#include "core/frontends/sketch/call.h"

namespace ember::sketch {

// Finding the parts of a checkpoint that a sketch names, and calling them.

/// Looks through an enum's variant, which Rust code would match on.
Part fieldOf(const Part& owner, std::string_view name);
/// The same, but fails with InvalidArgument where there are no tensors. `others` are further names to suggest.
Part existing(const Part& owner, std::string_view name, std::vector<std::string> others = {});

/// Applies the rule of the module's type. The setting `as` picks among the types that its tensors fit.
Item callModule(SketchGraph& graph, const Part& part, TextSpan place, std::vector<Argument> arguments);
/// The same for PyTorch's layout. It also gives the type that it took the module for.
std::pair<Item, std::string> callTorchModule(SketchGraph& graph, const Part& module, TextSpan place,
                                             std::vector<Argument> arguments);

}  // namespace ember::sketch
