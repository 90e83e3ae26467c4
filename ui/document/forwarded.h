#pragma once

#include "core/api/forward.h"

namespace ember::ui {

class Document;

/// The document's model under its forward pass, as the tasks of core take it. Its `model` is `Document::runnable`.
api::Forwarded forwardedOf(const Document& document);

}  // namespace ember::ui
