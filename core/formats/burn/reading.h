#pragma once

#include "core/formats/burn/record/envelope.h"
#include "core/formats/burn/templates/template.h"

namespace ember::burn {

// What the readers of Burn's formats do alike.

/// Sets the origin of a model from its record's envelope, and warns where the tensors belie its version.
void describeOrigin(Model& model, const Envelope& envelope, Release encoding);

/// Records that a reader has passed over `what`, such as "3 bytes after the record".
void noteUnread(Model& model, const std::string& what);

/// Applies a template to a model that has names: an optimizer's states get the names of their parameters, and
/// tensors whose kind was guessed get those of the template, or of Rust source at hand. Then it warns of the guesses
/// that are left.
void completeWithTemplate(Model& model, const ReadRequest& request, Progress& progress);

}  // namespace ember::burn
