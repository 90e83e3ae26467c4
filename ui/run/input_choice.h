#pragma once

#include "core/api/running/inputs.h"
#include "core/runtime/session.h"

namespace ember::ui {

/// Where one input's values come from. It is plain data, so that a job can make the tensor.
struct InputChoice {
    enum class Source { Random, File, Typed, Drawn };

    Value input;
    Source source = Source::Random;
    std::filesystem::path file;
    std::string text;
    media::Picture drawing;
    media::ImageOptions image;
};

struct InputChoices {
    std::vector<InputChoice> each;
    SymbolSizes sizes;
    std::uint64_t seed = 0;

    /// A failure names the input.
    std::vector<api::InputSource> read(Progress& progress) const;
};

}  // namespace ember::ui
