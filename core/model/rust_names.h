#pragma once

#include <string_view>

namespace ember {

bool isRustKeyword(std::string_view name);

}  // namespace ember
