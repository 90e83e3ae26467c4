#include "core/model/role.h"

#include "core/base/text.h"

#include <algorithm>

namespace ember {
namespace {

using Words = std::initializer_list<std::string_view>;

/// Whether `name` is one of the words, or ends in one after an underscore.
bool endsInWord(std::string_view name, Words words) {
    return std::ranges::any_of(words, [name](std::string_view word) {
        return name.ends_with(word) && (name.size() == word.size() || name[name.size() - word.size() - 1] == '_');
    });
}

std::string_view fieldOf(std::string_view path) {
    return path.substr(path.rfind('.') + 1);
}

bool isVarianceName(std::string_view field) {
    return endsInWord(field, {"running_var", "moving_var", "moving_variance", "exp_avg_sq", "square_avg"});
}

bool isScaleName(std::string_view field) {
    return endsInWord(field, {"weight_scale", "weight_scale_2", "scale_inv", "input_scale", "output_scale",
                              "activation_scale", "global_scale", "zero_point", "absmax", "quant_map"}) ||
           isOneOf(field, {"scales", "qzeros", "k_scale", "v_scale", "kv_scale", "scale_weight", "scale_input", "SCB"});
}

bool isBufferName(std::string_view path) {
    return endsInWord(fieldOf(path), {"mask", "masked_bias", "inv_freq", "cos_cached", "sin_cached", "freqs_cis",
                                      "relative_coords_table", "num_batches_tracked"}) ||
           isOneOf(fieldOf(path), {"pe", "sinusoids", "tril", "step", "g_idx", "min_val", "max_val", "weight_u"}) ||
           isOneOf(path, {"rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight"});
}

/// GPT-2 and its descendants keep their causal mask as `attn.bias`, of shape 1 × 1 × n × n.
bool isCausalMask(std::string_view path, const Shape& shape) {
    const std::string_view module = fieldOf(path.substr(0, path.rfind('.')));
    return fieldOf(path) == "bias" && endsInWord(module, {"attn", "attention", "crossattention"}) &&
           shape.size() == 4 && shape[0] == 1 && shape[1] == 1 && shape[2] == shape[3];
}

/// Quantised weights are narrow integers or are packed into i32. Nothing learns a bool or a 64-bit index.
bool holdsIndicesOrFlags(const Tensor& tensor) {
    return !tensor.encoding() &&
           (tensor.kind() == Kind::Bool || (tensor.kind() == Kind::Int && sizeOf(tensor.dtype()) == 8));
}

}  // namespace

TensorRole roleOf(std::string_view path, const Node& node) {
    if (node.role)
        return *node.role;
    const std::string_view field = fieldOf(path);
    if (isVarianceName(field) || endsInWord(field, {"running_mean", "moving_mean", "exp_avg", "momentum_buffer"}))
        return TensorRole::Statistic;
    if (isScaleName(field))
        return TensorRole::Scale;
    if (isOneOf(field, {"eps", "epsilon"}))
        return TensorRole::Setting;
    if (isBufferName(path) ||
        (node.tensor && (isCausalMask(path, node.tensor->shape()) || holdsIndicesOrFlags(*node.tensor))))
        return TensorRole::Buffer;
    return TensorRole::Weight;
}

bool isVariance(std::string_view path, const Node& node) {
    // A graph tells that a tensor is a statistic, whatever it is called.
    const bool mayBeOne =
        node.role ? fieldOf(path).find("mean") == std::string_view::npos : isVarianceName(fieldOf(path));
    return mayBeOne && roleOf(path, node) == TensorRole::Statistic;
}

std::string_view nameOf(TensorRole role) {
    constexpr std::string_view names[] = {"weight", "statistic", "buffer", "scale", "setting"};
    return names[static_cast<std::size_t>(role)];
}

}  // namespace ember
