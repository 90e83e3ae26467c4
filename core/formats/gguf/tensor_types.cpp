#include "core/formats/gguf/tensor_types.h"

#include "core/base/text.h"
#include "core/formats/gguf/stored_file.h"
#include "core/tensor/quant/ggml_blocks.h"

namespace ember::gguf {

std::optional<std::uint32_t> typeIdOf(DType dtype) {
    switch (dtype) {
    case DType::F32: return 0;
    case DType::F16: return 1;
    case DType::I8: return 24;
    case DType::I16: return 25;
    case DType::I32: return 26;
    case DType::I64: return 27;
    case DType::F64: return 28;
    case DType::BF16: return 30;
    case DType::F8E4M3: return 43;
    default: return std::nullopt;
    }
}

std::optional<std::uint32_t> blockIdOf(const Tensor& tensor) {
    const std::uint64_t width = tensor.rank() == 0 ? 1 : tensor.shape().back();
    if (const BlockType* type = blockTypeOf(tensor))
        return tensor.encoding() && width % type->length == 0 ? std::optional(type->id) : std::nullopt;
    const auto* raw = dynamic_cast<const RawBlocks*>(tensor.encoding().get());
    return raw != nullptr && raw->width == width ? std::optional(raw->typeId) : std::nullopt;
}

bool needsF32(std::string_view name, const Tensor& tensor) {
    constexpr std::string_view modules =
        "ffn_gate_inp ffn_gate_inp_shexp position_embd token_types ssm_conv1d ssm_conv1d_q ssm_conv1d_k ssm_conv1d_v "
        "time_mix_first time_mix_w1 time_mix_w2 time_mix_decay_w1 time_mix_decay_w2 time_mix_lerp_fused norm1 norm2 "
        "altup_correct_coef altup_predict_coef";
    if (tensor.kind() != Kind::Float)
        return false;
    const std::vector<std::string_view> steps = split(name, '.');
    if (tensor.rank() < 2 || steps.size() < 2 || !isOneOf(steps.back(), {"weight", "lora_a", "lora_b"}))
        return true;
    const std::string_view module = steps[steps.size() - 2];
    return module.ends_with("_norm") || isInWordList(module, modules) || name.ends_with("shortconv.conv.weight") ||
           name.ends_with("indexer.proj.weight");
}

}  // namespace ember::gguf
