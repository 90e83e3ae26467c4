#pragma once

#include "core/formats/format.h"

namespace ember {

std::unique_ptr<const Format> tfliteFormat();

}  // namespace ember
