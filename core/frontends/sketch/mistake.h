#pragma once

#include "core/base/error.h"

#include <span>

namespace ember::sketch {

/// A stretch of one line. Lines and columns count from 1, and columns are characters.
struct Place {
    std::size_t line = 1;
    std::size_t column = 1;
    std::size_t length = 1;
};

/// What is wrong with a sketch, and where. It is thrown while a sketch is read, and handed over as a value.
struct Mistake : std::exception {
    Mistake(Place where, std::string why, std::string advice = {})
        : place(where), cause(std::move(why)), remedy(std::move(advice)) {}

    const char* what() const noexcept override { return cause.c_str(); }
    Error error(std::string file = {}) const;

    Place place;
    std::string cause;   ///< A lower-case clause.
    std::string remedy;  ///< Whole sentences.
};

/// "Did you mean 'conv1'?" for the nearest of `names`; empty where none is near.
std::string didYouMean(std::string_view typed, std::span<const std::string> names);

}  // namespace ember::sketch
