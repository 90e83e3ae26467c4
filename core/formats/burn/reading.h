#pragma once

#include "core/formats/burn/record/envelope.h"
#include "core/formats/burn/templates/template.h"
#include "core/formats/format.h"

namespace ember::burn {

// What the readers of Burn's formats do alike.

/// Completes an origin that has its `release` from the envelope, and warns where the two disagree.
void describeOrigin(Model& model, const Envelope& envelope);

/// Records that a reader has passed over `what`, such as "3 bytes after the record".
void noteUnread(Model& model, const std::string& what);

/// Applies a template to a model that has names: an optimizer's states get the names of their parameters, and
/// tensors whose kind was guessed get those of the template, or of Rust source nearby. Then it warns of the guesses
/// that are left.
void completeWithTemplate(Model& model, const ReadRequest& request, Progress& progress);

}  // namespace ember::burn
