#pragma once

#include "core/edit/edit.h"

namespace ember::api {

/// Lets edits read files and packages of every format.
const EditContext& editContext();

}  // namespace ember::api
