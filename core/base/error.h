#pragma once

#include "core/base/diagnostic.h"

#include <tl/expected.hpp>

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <type_traits>

namespace ember {

enum class ErrorCode {
    NotFound,
    Io,
    AlreadyExists,
    FileChanged,
    NotAModel,
    Truncated,
    Corrupt,
    UnsupportedVersion,
    Unsupported,
    LimitExceeded,
    NeedsTemplate,
    TemplateMismatch,
    Harmful,
    InvalidArgument,
    Cancelled,
    Internal,
};

/// What went wrong, as data: the banner and the command line show the same value.
struct Error {
    ErrorCode code = ErrorCode::Internal;
    std::string file;
    std::optional<std::uint64_t> offset;
    std::string place;   ///< Where a byte offset would not help: "line 3, column 7", "step 2".
    std::string cause;   ///< A lower-case clause with no full stop.
    std::string remedy;  ///< Whole sentences.
    Option option = Option::None;
    std::optional<TextSpan> span;  ///< In a text that an editor can show; the message spells it if `place` is empty.
    Diagnostics reasons;           ///< The harms behind a refusal.

    /// "model.mpk, byte 96: the cause. The remedy."
    std::string message(OptionNames names = nullptr) const;
    /// What follows the cause: the reasons, their remedies, and this error's own.
    std::string advice(OptionNames names = nullptr) const;
};

template <typename T = void>
using Result = tl::expected<T, Error>;

/// Every function of core fails by throwing this. A Result only keeps an outcome, or carries it to another thread.
class Failure : public std::exception {
public:
    explicit Failure(Error error);
    const Error& error() const { return m_error; }
    const char* what() const noexcept override { return m_message.c_str(); }

private:
    Error m_error;
    std::string m_message;
};

[[noreturn]] void fail(Error error);
[[noreturn]] void fail(ErrorCode code, std::string cause, std::string remedy = {}, Option option = Option::None);

/// The Error for the exception being handled, blamed on `file` unless it names one.
Error currentError(const std::string& file = {});

/// Runs `work` and returns its value or whatever it threw.
template <typename Work>
Result<std::invoke_result_t<Work>> attempt(Work&& work, const std::string& file = {}) {
    try {
        if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
            work();
            return {};
        } else {
            return work();
        }
    } catch (...) {
        return tl::unexpected(currentError(file));
    }
}

/// Runs `work`, and blames its failure on `file` unless that names one.
template <typename Work>
decltype(auto) inFile(const std::string& file, Work&& work) {
    try {
        return work();
    } catch (...) {
        fail(currentError(file));
    }
}

template <typename T>
T orThrow(Result<T> result) {
    if (!result)
        fail(std::move(result.error()));
    if constexpr (!std::is_void_v<T>)
        return std::move(*result);
}

}  // namespace ember
