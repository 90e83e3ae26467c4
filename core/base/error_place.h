#pragma once

#include "core/base/error.h"

namespace ember {

/// Runs `work`, and gives any failure of it a place, such as "tensor 'a'", unless it has one.
template <typename Work>
auto atPlace(const std::string& place, Work&& work) {
    try {
        return work();
    } catch (const Failure& failure) {
        Error error = failure.error();
        if (error.place.empty() && error.code != ErrorCode::Cancelled)
            error.place = place;
        fail(std::move(error));
    }
}

}  // namespace ember
