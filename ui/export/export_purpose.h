#pragma once

#include "core/formats/format.h"

#include <QString>

#include <array>

namespace ember::ui {

/// What an export is for. It settles the format and the layout, and which fields are left to fill in.
enum class Purpose { Burn, OlderBurn, PyTorch, HuggingFace, OnnxRuntime, Carton, AsItIs, Other };

inline constexpr std::array allPurposes{Purpose::Burn,        Purpose::OlderBurn,   Purpose::PyTorch,
                                        Purpose::HuggingFace, Purpose::OnnxRuntime, Purpose::Carton,
                                        Purpose::AsItIs,      Purpose::Other};

QString titleOf(Purpose purpose);
/// What is written, and how it is loaded.
QString descriptionOf(Purpose purpose);

/// The id of the format that it means; empty where the person or the source picks it.
std::string formatOf(Purpose purpose);
/// The purpose that a format speaks for by itself.
Purpose purposeOf(std::string_view format);
/// The purpose that these options describe. Where they name no format, the likeliest for this model.
Purpose purposeFor(const Model& model, const ExportOptions& options);

}  // namespace ember::ui
