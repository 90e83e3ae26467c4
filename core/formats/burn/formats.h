#pragma once

#include "core/formats/format.h"

namespace ember::burn {

std::unique_ptr<Format> messagePackFormat();
std::unique_ptr<Format> jsonFormat();
std::unique_ptr<Format> bincodeFormat();
std::unique_ptr<Format> burnpackFormat();

}  // namespace ember::burn
