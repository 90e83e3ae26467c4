#pragma once

#include "core/frontends/rust/language/interpreter.h"

namespace ember::rust {

/// A constructed module with a checkpoint's tensors in it, as `load_record` would give it.
struct Loaded {
    /// Each Param reads its tensor, and each module has its `part`.
    Value model;
    /// The first place where the two differ: a tensor that one lacks, a shape, a list's length, a variant. It has the
    /// code TemplateMismatch, and the file and the span of the constructor.
    std::optional<Error> difference;
    std::size_t agreeing = 0;  ///< The tensors that fit, also after the difference.
    /// Each size of a Param that is an Unknown, and what the checkpoint has there.
    std::vector<std::pair<Value, std::int64_t>> sizes;
};

Loaded load(Interpreter& interpreter, const Value& constructed, const Model& checkpoint);

/// What the source tells of one module, and a record does not.
struct ModuleFacts {
    std::string type;  ///< "ConvBlock", "ConvTranspose2d"
    /// Of one of Burn's own, under the names of the sketches' settings: heads, norm_first, layout, epsilon, stride…
    std::map<std::string, std::string> settings;
};
/// By path; the root has the empty one.
std::map<std::string, ModuleFacts> factsOf(const Value& loaded);

/// Whether the declaration of a type can have the checkpoint's tensors, by the names of its fields alone. It is quick,
/// and errs towards yes.
bool mayHold(Interpreter& interpreter, const Item& type, const Node& tree);

}  // namespace ember::rust
