#pragma once

#include <string>

namespace ember {

/// At most one screen line of a value.
std::string shortened(std::string text);

}  // namespace ember
