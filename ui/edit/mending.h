#pragma once

#include "core/edit/edit.h"
#include "ui/common/row_table.h"

namespace ember::ui {

/// What a port assumes or a match proposes, as a table in which the user can overrule it.
struct Mending {
    QString title;
    Rows rows;
    /// The argument that carries a choice, given the edit so far: its name and its new value.
    std::function<std::pair<std::string, Argument>(const Edit& edit, std::size_t row, int choice)> choose;
    /// What has to be answered before the edit is applied; empty for nothing.
    QString question;
};

/// The parameters that such a table sets; empty for an edit that has none.
Texts mendedParameters(std::string_view op);
/// For a job. Fails where the edit cannot even be proposed.
Mending mendingFor(const Model& model, const Edit& edit, Progress& progress);

}  // namespace ember::ui
