#pragma once

#include "core/api/running/inputs.h"
#include "core/runtime/session.h"
#include "ui/run/text_fields.h"

namespace ember::ui {

/// Where one input's values come from. It is plain data, so that a job can make the tensor.
struct InputChoice {
    enum class Source { Random, File, Typed, Drawn, Text, Implied };

    Value input;
    Source source = Source::Random;
    std::filesystem::path file;
    std::string text;
    media::Picture drawing;
    media::ImageOptions image;
    TypedTexts texts;
};

/// Whether the file holds sound.
bool isSoundFile(const std::filesystem::path& file);

struct InputChoices {
    std::vector<InputChoice> each;
    SymbolSizes sizes;
    std::uint64_t seed = 0;

    /// Empty where no input takes its values from a text.
    std::vector<api::TextInput> texts() const;
    /// All but the implied inputs that `encoded` does not have. A failure names the input.
    std::vector<api::InputSource> read(const Model& model, const api::EncodedTexts& encoded, Progress& progress) const;
};

}  // namespace ember::ui
