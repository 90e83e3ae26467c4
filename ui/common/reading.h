#pragma once

#include <cstdint>

namespace ember::ui {

/// The most bytes of values that a view reads by itself. For more it offers a button.
inline constexpr std::uint64_t mostReadUnasked = std::uint64_t{4} << 30;

}  // namespace ember::ui
