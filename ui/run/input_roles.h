#pragma once

#include "core/media/images.h"
#include "ui/run/text_fields.h"

namespace ember::ui {

/// An input of a graph, and what the files around the model tell about it.
struct InputRole {
    enum class Kind { Plain, Text, Sound, Implied };

    Value input;
    Kind kind = Kind::Plain;
    media::Preprocessor preprocessor;  ///< For one that can be a picture.
    TypedTexts example;                ///< For a text: one that suits the model's task.
};

/// For each required input. It reads files, so it belongs in a job.
std::vector<InputRole> rolesOf(const Model& model, Progress& progress);

}  // namespace ember::ui
