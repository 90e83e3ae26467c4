#pragma once

#include "core/api/write.h"

// Between Hugging Face's folders and GGUF.
namespace ember::api {

/// The format of a Destination that is a folder for transformers.
inline constexpr std::string_view hubFolderFormat = "huggingface";

/// A folder's model as llama.cpp's converter would write it, with lazy tensors. A GGUF comes back as it is.
///
/// Vectors are f32. Matrices take `precision`; without one, they keep a type of 16 bits, and f32 becomes f16 unless a
/// value would overflow. With Precision::Full nothing is read or rounded, which suits a quantiser. The tensors have
/// their final types, so the export that follows needs no precision. A setting that GGUF cannot carry is a harm.
Model asGguf(const Model& folder, Diagnostics& diagnostics, Progress& progress,
             std::optional<Precision> precision = std::nullopt);

/// The files and the losses of `writeHubFolder`, with its harms unrefused. Reads the values that may overflow their
/// type.
WritePlan planHubFolder(const Model& model, const Destination& destination, Progress& progress);

/// Writes a folder's model or a GGUF as a folder that transformers loads, with its config and its tokenizer.
/// `losses` are those of the steps before. Of the destination's options it heeds precision, shardSize and acceptsLoss.
WriteReport writeHubFolder(const Model& model, const Destination& destination, Diagnostics losses, Progress& progress);

}  // namespace ember::api
