#pragma once

#include "core/edit/edit.h"

namespace ember::ui {

class Document;

/// An edit of that kind, with the arguments that the document's selection suggests.
Edit prefilled(const std::string& op, const Document& document);

}  // namespace ember::ui
