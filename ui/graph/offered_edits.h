#pragma once

#include "core/diagram/outline.h"
#include "core/edit/edit.h"

#include <QString>

namespace ember::ui {

struct OfferedEdit {
    QString text;
    Edit edit;  ///< Filled in as far as the selection tells.
};

/// The edits that make sense for an item, or for `noIndex`. What lies inside a subgraph or a function has none.
std::vector<OfferedEdit> editsFor(const diagram::Outline& outline, diagram::Index item);

}  // namespace ember::ui
