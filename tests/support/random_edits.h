#pragma once

#include "core/edit/edit.h"

#include <random>

namespace ember::test {

/// An edit of any kind that needs no other file, aimed at what the model has. Some are invalid.
Edit randomEdit(const Model& model, std::mt19937& random);

}  // namespace ember::test
