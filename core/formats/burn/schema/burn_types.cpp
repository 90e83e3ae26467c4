#include "core/formats/burn/schema/rust_source.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <mutex>

namespace ember::burn {
namespace {

// Written as Rust, so that one parser serves these and the user's source. In a module, `C` is any constant.
constexpr std::string_view modules = R"(
type P<D> = Param<Tensor<B, D>>;
module Linear { weight: P<2>, bias: Option<P<1>> }
module Embedding { weight: P<2> }
module Conv1d { weight: P<3>, bias: Option<P<1>>, stride: C, kernel_size: C, dilation: C, groups: C, padding: C }
module Conv2d {
    weight: P<4>, bias: Option<P<1>>, stride: [C; 2], kernel_size: [C; 2], dilation: [C; 2], groups: C, padding: C }
module Conv3d {
    weight: P<5>, bias: Option<P<1>>, stride: [C; 3], kernel_size: [C; 3], dilation: [C; 3], groups: C, padding: C }
module ConvTranspose1d {
    weight: P<3>, bias: Option<P<1>>, stride: C, kernel_size: C, dilation: C, groups: C, padding: C, padding_out: C,
    #[since(14)] channels: [C; 2] }
module ConvTranspose2d {
    weight: P<4>, bias: Option<P<1>>, stride: [C; 2], kernel_size: [C; 2], dilation: [C; 2], groups: C,
    padding: [C; 2], padding_out: [C; 2], #[since(14)] channels: [C; 2] }
module ConvTranspose3d {
    weight: P<5>, bias: Option<P<1>>, stride: [C; 3], kernel_size: [C; 3], dilation: [C; 3], groups: C,
    padding: [C; 3], padding_out: [C; 3], channels: [C; 2] }
module DeformConv2d {
    weight: P<4>, bias: Option<P<1>>, stride: [C; 2], kernel_size: [C; 2], dilation: [C; 2], weight_groups: C,
    offset_groups: C, padding: C }
module BatchNorm { gamma: P<1>, beta: P<1>, running_mean: P<1>, running_var: P<1>, momentum: C, epsilon: C }
module LayerNorm { gamma: P<1>, #[until(19)] beta: P<1>, #[since(20)] beta: Option<P<1>>, epsilon: C }
module RmsNorm { gamma: P<1>, epsilon: C }
module GroupNorm {
    #[until(13)] num_groups: C, #[until(13)] num_channels: C, gamma: Option<P<1>>, beta: Option<P<1>>,
    #[since(14)] num_groups: C, #[since(14)] num_channels: C, epsilon: C, affine: C }
module InstanceNorm {
    #[until(13)] group_norm: GroupNorm, #[since(14)] gamma: Option<P<1>>, #[since(14)] beta: Option<P<1>>,
    #[since(14)] num_channels: C, #[since(14)] epsilon: C, #[since(14)] affine: C }
module PRelu { alpha: P<1>, #[since(14)] alpha_value: C }
module SwiGlu { linear_inner: Linear, linear_outer: Linear }
module GateController { input_transform: Linear, hidden_transform: Linear }
module Lstm {
    input_gate: GateController, forget_gate: GateController, output_gate: GateController, cell_gate: GateController,
    #[until(9)] batch_size: C, d_hidden: C, #[since(20)] batch_first: C, #[since(20)] reverse: C,
    #[since(20)] clip: Option<C>, #[since(20)] input_forget: C,
    #[since(20)] #[usually(Sigmoid)] gate_activation: Activation,
    #[since(20)] #[usually(Tanh)] cell_activation: Activation,
    #[since(20)] #[usually(Tanh)] hidden_activation: Activation }
module Gru {
    update_gate: GateController, reset_gate: GateController, new_gate: GateController, #[until(9)] batch_size: C,
    d_hidden: C, #[since(17)] reset_after: C, #[since(21)] #[usually(Sigmoid)] gate_activation: Activation,
    #[since(21)] #[usually(Tanh)] hidden_activation: Activation, #[since(21)] clip: Option<C> }
module Rnn {
    gate: GateController, d_hidden: C, batch_first: C, reverse: C, clip: Option<C>,
    #[usually(Tanh)] hidden_activation: Activation }
module BiLstm { forward: Lstm, reverse: Lstm, d_hidden: C, #[since(20)] batch_first: C }
module BiGru { forward: Gru, reverse: Gru, d_hidden: C, batch_first: C }
module BiRnn { forward: Rnn, reverse: Rnn, d_hidden: C, batch_first: C }
module MultiHeadAttention {
    query: Linear, key: Linear, value: Linear, output: Linear, dropout: C, activation: C, #[since(14)] d_model: C,
    n_heads: C, d_k: C, min_float: C, #[since(11)] quiet_softmax: C }
module CrossAttention {
    query: Linear, key: Linear, value: Linear, output: Linear, dropout: C, n_heads: C, n_heads_kv: C, d_head: C,
    scale: C, min_float: C, quiet_softmax: C }
module PositionWiseFeedForward {
    linear_inner: Linear, linear_outer: Linear, dropout: C, #[until(20)] gelu: C, #[since(21)] activation: C }
module TransformerEncoderLayer {
    mha: MultiHeadAttention, pwff: PositionWiseFeedForward, norm_1: LayerNorm, norm_2: LayerNorm, dropout: C,
    norm_first: C }
module TransformerDecoderLayer {
    cross_attn: MultiHeadAttention, self_attn: MultiHeadAttention, pwff: PositionWiseFeedForward, norm_1: LayerNorm,
    norm_2: LayerNorm, norm_3: LayerNorm, dropout: C, norm_first: C }
module TransformerEncoder {
    layers: Vec<TransformerEncoderLayer>, #[since(14)] d_model: C, #[since(14)] d_ff: C, #[since(14)] n_heads: C,
    #[since(14)] n_layers: C, #[since(14)] dropout: C, #[since(14)] norm_first: C, #[since(14)] quiet_softmax: C }
module TransformerDecoder {
    layers: Vec<TransformerDecoderLayer>, #[since(14)] d_model: C, #[since(14)] d_ff: C, #[since(14)] n_heads: C,
    #[since(14)] n_layers: C, #[since(14)] dropout: C, #[since(14)] norm_first: C, #[since(14)] quiet_softmax: C }
module PositionalEncoding { sinusoids: C, #[since(14)] max_sequence_size: C, #[since(14)] max_timescale: C }
module RotaryEncoding {
    freq_complex: C, #[since(14)] #[until(17)] max_sequence_length: C, #[since(14)] theta: C,
    #[since(18)] start_offset: C }
module CrossEntropyLoss { pad_tokens: Option<Vec<C>>, weights: Option<Tensor>, smoothing: Option<C>, logits: C }
module BinaryCrossEntropyLoss { weights: Option<Tensor>, smoothing: Option<C>, logits: C }
module LeakyRelu { #[until(13)] negative_slope: C, #[until(13)] phantom: C }
module HuberLoss { #[until(13)] delta: C, #[until(13)] lin_bias: C, #[until(13)] _backend: C }
#[derive(Module)] enum Activation<B> {
    Gelu(C), PRelu(PRelu), Relu(C), LeakyRelu(C), SwiGlu(SwiGlu), #[since(21)] Selu(C), Sigmoid(C), Tanh(C),
    HardSigmoid(C), #[since(20)] HardSwish(C), #[since(20)] Softplus(C), #[since(21)] Softsign(C),
    #[since(21)] Elu(C), #[since(21)] Celu(C), #[since(21)] ThresholdedRelu(C), #[since(21)] HardShrink(C),
    #[since(21)] SoftShrink(C), #[since(21)] Shrink(C) }
#[derive(Module)] enum Normalization<B> {
    Batch(BatchNorm), Group(GroupNorm), Instance(InstanceNorm), Layer(LayerNorm), Rms(RmsNorm) }
)";

constexpr std::string_view optimizers = R"(
type Optimizer<S> = HashMap<ParamId, Versioned<S>>;
choice Versioned<S> { V1(Ranked<S>) }
choice Ranked<S> { #[since(13)] Rank0(S), Rank1(S), Rank2(S), Rank3(S), Rank4(S), Rank5(S), Rank6(S), Rank7(S), Rank8(S) }
record Decay { grad_last_step: Tensor }
record Velocity { velocity: Tensor }
record Moments { time: usize, moment_1: Tensor, moment_2: Tensor, #[since(21)] max_moment_2: Option<Tensor> }
record AdanMoments { time: usize, exp_avg: Tensor, exp_avg_sq: Tensor, exp_avg_diff: Tensor, neg_pre_grad: Tensor }
record RateDecay { time: usize, sum: Tensor }
record SquareAverage { square_avg: Tensor }
record Centered { grad_avg: Option<Tensor>, avg: Tensor }
record Buffer { buf: Tensor }
record Adam { #[until(8)] weight_decay: Option<Decay>, momentum: Moments }
record Sgd { #[until(8)] weight_decay: Option<Decay>, momentum: Option<Velocity> }
record Muon { momentum: Velocity }
record AdaGrad { lr_decay: RateDecay }
record RmsProp { square_avg: SquareAverage, centered: Centered, momentum: Option<Buffer> }
record Adan { momentum: AdanMoments }
)";

constexpr std::string_view schedulers = R"(
type NoamScheduler = usize;
type LinearScheduler = usize;
type CosineScheduler = usize;
type ExponentialScheduler = f64;
type StepScheduler = i32;
type OldLinearScheduler = (f64, f64, usize);
type OldExponentialScheduler = (f64, f64);
type OldCosineScheduler = (f64, f64, f64, usize, usize);
choice AnyScheduler { Linear(usize), Cosine(usize), Exponential(f64), Noam(usize) }
record ComposedScheduler { schedulers: Vec<AnyScheduler> }
)";

constexpr std::string_view dtypes = R"(
choice DType {
    F64, F32, #[since(17)] Flex32, F16, BF16, I64, I32, I16, I8, U64, U32, #[since(16)] U16, U8,
    #[until(20)] Bool, #[since(21)] Bool(BoolStore), #[until(15)] QFloat(InlineScheme),
    #[since(16)] #[until(17)] QFloat(PerTensorScheme), #[since(18)] QFloat(QuantScheme) }
choice BoolStore { Native, U8, U32 }
choice InlineScheme { PerTensorAffineInt8(InlineAffine), PerTensorSymmetricInt8(InlineSymmetric) }
record InlineAffine { scale: f32, offset: i8 }
record InlineSymmetric { scale: f32 }
choice PerTensorScheme {
    #[until(16)] PerTensorAffine(QuantType), #[until(16)] PerTensorSymmetric(QuantType),
    #[since(17)] PerTensor(QuantMode, QuantType) }
record QuantScheme {
    #[since(19)] value: QuantValue, #[since(19)] param: QuantParam, #[since(19)] store: QuantStore,
    level: QuantLevel, mode: QuantMode, #[until(18)] q_type: QuantType, #[until(18)] acc_precision: QuantPrecision,
    #[until(18)] propagation: QuantPropagation }
choice QuantType { QInt8 }
choice QuantMode { Symmetric }
choice QuantPrecision { Full, Half }
choice QuantPropagation { Propagate, Inhibit }
choice QuantValue { Q8F, E5M2, E4M3, Q4F, E2M1, Q2F, Q8S, Q4S, Q2S }
choice QuantParam { F32, F16, BF16, UE8M0, UE4M3 }
choice QuantStore { Native, #[until(19)] U32, #[since(20)] PackedNative(usize), #[since(20)] PackedU32(usize) }
choice QuantLevel { Tensor, Block(BlockSize) }
record BlockSize { storage: [u8; 5], len: u8 }
)";

/// Spells out the three words that keep the lists above short.
std::string expanded(std::string_view line) {
    const std::string_view rest = line.substr(line.find(' ') + 1);
    if (line.starts_with("module ")) {
        const std::size_t nameEnd = rest.find(' ');
        return fmt::format("#[derive(Module)] struct {}<B>{}", rest.substr(0, nameEnd), rest.substr(nameEnd));
    }
    if (line.starts_with("record ") || line.starts_with("choice "))
        return fmt::format("#[derive(Record)] {} {}", line.starts_with("record") ? "struct" : "enum", rest);
    return std::string(line);
}

}  // namespace

const rust::Project& burnTypes(BurnRelease release) {
    static std::mutex mutex;
    static std::map<BurnRelease, rust::ProjectPtr> projects;
    const std::scoped_lock lock(mutex);
    rust::ProjectPtr& project = projects[release];
    if (!project) {
        std::string text;
        for (const std::string_view list : {modules, optimizers, schedulers, dtypes}) {
            for (const std::string_view line : split(list, '\n'))
                text += expanded(line) + "\n";
        }
        project = rust::Project::fromTexts({{{}, text}}, release);
    }
    return *project;
}

}  // namespace ember::burn
