#pragma once

#include "core/formats/format.h"

namespace ember {

std::unique_ptr<const Format> npyFormat();
std::unique_ptr<const Format> npzFormat();

}  // namespace ember
