#pragma once

#include "core/frontends/rust/construction/open_values.h"

#include <chrono>

namespace ember::rust {

/// What every step of reading works on.
struct Subject {
    const Project& project;
    const Model& checkpoint;
    BurnRelease release;
    const Answers& settings;  ///< The user's.
    Progress& progress;
    /// When to stop searching for open values, and ask for them instead.
    std::chrono::steady_clock::time_point patience;
};

/// Runs `work`, and gives what it failed with, unless it was cancelled.
template <typename Work>
std::optional<Error> failureOf(const Work& work) {
    Result<> outcome = attempt(work);
    if (!outcome && outcome.error().code == ErrorCode::Cancelled)
        fail(std::move(outcome.error()));
    return outcome ? std::nullopt : std::optional(std::move(outcome.error()));
}

/// How a run of the interpreter ended, where it did not end well.
struct Stop {
    Error error;
    std::optional<Undecided> undecided;
};

/// What keeps code that needs this value from going on.
Error refusalOf(const Undecided& undecided);

template <typename Work>
std::optional<Stop> stopOf(const Work& work) {
    std::optional<Undecided> open;
    std::optional<Error> error = failureOf([&] {
        try {
            work();
        } catch (const Undecided& undecided) {
            open = undecided;
        }
    });
    if (open)
        return Stop{refusalOf(*open), open};
    return error ? std::optional(Stop{std::move(*error)}) : std::nullopt;
}

}  // namespace ember::rust
