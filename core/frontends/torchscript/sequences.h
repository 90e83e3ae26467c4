#pragma once

#include "core/frontends/torchscript/datum.h"

/// Lists whose length depends on the inputs, as ONNX's sequences. The wire of one has the type of its members.
namespace ember::torchscript::sequences {

ValueInfo infoOf(const ValueInfo& member);
/// The list that a sequence stands for.
Datum listOf(Wire sequence);
/// A sequence of these members, which all have the type `member`.
Wire of(ScriptGraph& graph, const Wires& members, const ValueInfo& member);
/// Fails unless both have one dtype and one rank. Sizes that differ become unknown.
void widen(ValueInfo& type, const ValueInfo& other);
/// With a size of its own for each that is unknown.
ValueInfo withNewSizes(ScriptGraph& graph, ValueInfo type);

// These take any list.
void append(ScriptGraph& graph, const Datum& list, const Datum& item);
Wire lengthOf(ScriptGraph& graph, const Datum& list);
Datum itemOf(ScriptGraph& graph, const Datum& list, const Wire& index);

/// `torch.cat` of a sequence, or with `stacks`, `torch.stack`.
Wire joined(ScriptGraph& graph, const Datum& list, std::int64_t axis, bool stacks);

}  // namespace ember::torchscript::sequences
