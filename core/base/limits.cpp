#include "core/base/limits.h"

#include "core/base/error.h"

#include <fmt/format.h>

namespace ember {

void Limit::refuse(std::uint64_t amount) const {
    fail(ErrorCode::LimitExceeded, fmt::format("{} {} are more than the limit of {}", amount, what, most),
         "No real model is known to need that, so the file is probably damaged.");
}

}  // namespace ember
