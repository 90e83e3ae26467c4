#pragma once

#include "core/model/model.h"

namespace ember {

/// Names the model's scores. With no labels, it keeps those that it has.
void setLabels(Model& model, const std::vector<std::string>& labels);

}  // namespace ember
