#pragma once

#include <string_view>

/// What a graph for decoding looks like. It takes only the newest tokens of one sequence, and is never drawn or saved.
///
/// Its attention is the operator CachedAttention of our own domain:
/// - inputs: queries [1, n, heads × d], keys [1, m, kv heads × d], values [1, m, kv heads × e], and optionally a bias
///   by distance [heads, 2r + 1], whose column is the key's position minus the query's, held to ±r, plus r;
/// - output: [1, n, heads × e];
/// - attributes: q_num_heads, kv_num_heads, scale and softcap as in ONNX's Attention; `window`, the number of keys that
///   a query sees with its own (0 for all); `layer`; `slot`, which numbers the caches from 0; and `mode`.
namespace ember::decoding {

inline constexpr std::string_view domain = "emberscope";
inline constexpr std::string_view attention = "CachedAttention";

// The modes.
inline constexpr std::string_view appends = "append";  ///< Adds its keys and values to the slot, and is causal.
inline constexpr std::string_view shares = "share";    ///< Is causal over a slot that an earlier node has added to.
inline constexpr std::string_view crosses = "cross";   ///< Fills its slot once, and sees all of it.

// The inputs of a step. Any may be absent, except for one kind of ids. All other inputs are those of an encoder, and
// stay the same from step to step.
inline constexpr std::string_view ids = "input_ids";                 ///< i64 [1, n], unless there are `decoderIds`.
inline constexpr std::string_view decoderIds = "decoder_input_ids";  ///< i64 [1, n]
inline constexpr std::string_view positions = "position_ids";        ///< i64 [1, n]
/// i64 [1]: how many tokens there are after this step or, for a prompt that goes in by parts, after its last part.
inline constexpr std::string_view length = "sequence_length";
/// "past.0" has a fixed shape. It starts as zeros, and then is the output "present.0" of the step before.
inline constexpr std::string_view past = "past.";

// The outputs, all for the last position alone.
inline constexpr std::string_view present = "present.";
inline constexpr std::string_view logits = "logits";        ///< f32 [1, 1, vocabulary]
inline constexpr std::string_view residuals = "residuals";  ///< f32 [1, stages, width]; may be absent.
inline constexpr std::string_view lens = "lens";  ///< f32 [1, stages, vocabulary]: what each of them predicts.

}  // namespace ember::decoding
