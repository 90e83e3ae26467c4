//! Burn 0.21's modules with the settings that records do not hold. Its sketch is ../../../sketches/settings.sketch.

use burn::nn::activation::ActivationConfig;
use burn::nn::attention::*;
use burn::nn::conv::*;
use burn::nn::interpolate::{Interpolate1dConfig, Interpolate2dConfig, InterpolateMode};
use burn::nn::pool::*;
use burn::nn::transformer::*;
use burn::nn::*;
use burn::prelude::*;
use burn::tensor::activation as act;

type Named<B> = Vec<(&'static str, Tensor<B, 1>)>;

fn flat<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Tensor<B, 1> {
    tensor.reshape([-1])
}

#[derive(Module, Debug)]
pub struct Settings<B: Backend> {
    encoder: TransformerEncoder<B>,
    decoder: TransformerDecoder<B>,
    early_decoder: TransformerDecoder<B>,
    attention: MultiHeadAttention<B>,
    cross: CrossAttention<B>,
    lstm: Lstm<B>,
    odd_lstm: Lstm<B>,
    bilstm: BiLstm<B>,
    bigru: BiGru<B>,
    clipped_gru: Gru<B>,
    rnn: Rnn<B>,
    birnn: BiRnn<B>,
    columns: Linear<B>,
    grouped: Conv2d<B>,
    even: Conv1d<B>,
    volume: Conv3d<B>,
    up: ConvTranspose2d<B>,
    deformed: DeformConv2d<B>,
}

impl<B: Backend> Settings<B> {
    pub fn new(device: &Device<B>) -> Self {
        let encoder = TransformerEncoderConfig::new(6, 8, 3, 2).with_norm_first(true).with_layer_norm_eps(0.1);
        let odd_lstm = LstmConfig::new(6, 3, false).with_clip(Some(0.1)).with_input_forget(true).with_reverse(true);
        let grouped = Conv2dConfig::new([2, 4], [2, 2]).with_groups(2).with_dilation([1, 2]).with_stride([2, 1]);
        let up = ConvTranspose2dConfig::new([2, 4], [3, 3]).with_stride([2, 2]).with_padding([1, 0]).with_groups(2);
        Self {
            encoder: encoder.with_activation(ActivationConfig::Relu).init(device),
            decoder: TransformerDecoderConfig::new(6, 8, 2, 2).init(device),
            early_decoder: TransformerDecoderConfig::new(6, 8, 2, 1).with_norm_first(true).init(device),
            attention: MultiHeadAttentionConfig::new(6, 3).with_min_float(-2.0).init(device),
            cross: CrossAttentionConfig::new(6, 6, 4, 2, 3).init(device),
            lstm: LstmConfig::new(6, 3, true).with_batch_first(false).init(device),
            odd_lstm: odd_lstm.with_cell_activation(ActivationConfig::Relu).init(device),
            bilstm: BiLstmConfig::new(6, 3, true).init(device),
            bigru: BiGruConfig::new(6, 3, false).with_reset_after(false).init(device),
            clipped_gru: GruConfig::new(6, 3, true).with_clip(Some(0.2)).init(device),
            rnn: RnnConfig::new(6, 3, true).with_reverse(true).init(device),
            birnn: BiRnnConfig::new(6, 3, true).with_hidden_activation(ActivationConfig::Relu).init(device),
            columns: LinearConfig::new(6, 6).with_layout(LinearLayout::Col).init(device),
            grouped: grouped.with_padding(PaddingConfig2d::Explicit(0, 1, 2, 3)).init(device),
            even: Conv1dConfig::new(8, 2, 4).with_padding(PaddingConfig1d::Same).init(device),
            volume: Conv3dConfig::new([1, 2], [1, 3, 3]).with_padding(PaddingConfig3d::Same).init(device),
            up: up.with_padding_out([1, 0]).init(device),
            deformed: DeformConv2dConfig::new([2, 3], [1, 1]).init(device),
        }
    }

    /// The input has the shape [2, 8, 6].
    pub fn forward(&self, input: Tensor<B, 3>) -> Named<B> {
        let image = input.clone().reshape([2, 2, 4, 6]);
        [self.sequences(&input), self.pictures(&input, &image), functions(&input, &image)].concat()
    }

    fn sequences(&self, input: &Tensor<B, 3>) -> Named<B> {
        let x = || input.clone();
        let memory = || x().narrow(1, 1, 5);
        let padding = |of: Tensor<B, 3>| of.narrow(2, 0, 1).squeeze_dim::<2>(2).greater_elem(0.4);
        let causal = || generate_autoregressive_mask(2, 8, &input.device());
        let encoding = TransformerEncoderInput::new(x()).mask_pad(padding(x())).mask_attn(causal());
        let decoding = || TransformerDecoderInput::new(x(), memory());
        let attended = self.attention.forward(MhaInput::new(x(), memory(), -memory()).mask_pad(padding(memory())));
        let start = |from| x().narrow(2, from, 3);
        let first = |from| start(from).narrow(0, 0, 1).squeeze_dim::<2>(0);
        let (states, last) = self.lstm.forward(x(), Some(LstmState::new(first(0), first(3))));
        let both = |from| start(from).narrow(1, 0, 2);
        let (both_states, both_last) = self.bilstm.forward(x(), Some(LstmState::new(both(0), both(3))));
        vec![
            ("encoder", flat(self.encoder.forward(encoding))),
            (
                "decoder",
                flat(self.decoder.forward(decoding().target_mask_attn(causal()).memory_mask_pad(padding(memory())))),
            ),
            ("early_decoder", flat(self.early_decoder.forward(decoding()))),
            ("attention", flat(attended.context)),
            ("attention_weights", flat(attended.weights)),
            ("cross", flat(self.cross.forward(x(), memory(), Some(padding(memory()))))),
            ("lstm", flat(states)),
            ("lstm_state", flat(last.hidden - last.cell * 2.0)),
            ("odd_lstm", flat(self.odd_lstm.forward(x(), None).0)),
            ("bilstm", flat(both_states)),
            ("bilstm_state", flat(both_last.hidden - both_last.cell * 2.0)),
            ("bigru", flat(self.bigru.forward(x(), None).0)),
            ("clipped_gru", flat(self.clipped_gru.forward(x(), None))),
            ("rnn", flat(self.rnn.forward(x(), None).0)),
            ("birnn", flat(self.birnn.forward(x(), None).0)),
            ("columns", flat(self.columns.forward(x()))),
            ("positions", flat(PositionalEncodingConfig::new(6).init(&input.device()).forward(x()))),
            ("rotary", flat(RotaryEncodingConfig::new(12, 6).with_theta(50.0).init(&input.device()).apply(x(), 2))),
        ]
    }

    fn pictures(&self, input: &Tensor<B, 3>, image: &Tensor<B, 4>) -> Named<B> {
        let x = || image.clone();
        let resized = |mode, aligns| {
            let config = Interpolate2dConfig::new().with_output_size(Some([7, 5])).with_align_corners(aligns);
            flat(config.with_mode(mode).init().forward(x()))
        };
        let padded = PaddingConfig2d::Explicit(1, 1, 1, 1);
        let mean = || AvgPool2dConfig::new([3, 3]).with_strides([2, 2]);
        let largest = MaxPool2dConfig::new([2, 2]).with_dilation([1, 2]).with_strides([3, 2]).with_ceil_mode(true);
        let mask = act::sigmoid(x().narrow(1, 0, 1));
        vec![
            ("grouped", flat(self.grouped.forward(x()))),
            ("even", flat(self.even.forward(input.clone()))),
            ("volume", flat(self.volume.forward(x().unsqueeze_dim(1)))),
            ("up", flat(self.up.forward(x()))),
            ("deformed", flat(self.deformed.forward(x(), x(), Some(mask)))),
            ("max_pool", flat(largest.init().forward(x()))),
            ("max_pool1d", flat(MaxPool1dConfig::new(2).init().forward(input.clone()))),
            ("avg_pool", flat(mean().with_padding(padded.clone()).init().forward(x()))),
            ("avg_pool_inside", flat(mean().with_padding(padded).with_count_include_pad(false).init().forward(x()))),
            (
                "avg_pool_same",
                flat(mean().with_padding(PaddingConfig2d::Same).with_count_include_pad(false).init().forward(x())),
            ),
            ("adaptive", flat(AdaptiveAvgPool2dConfig::new([3, 4]).init().forward(x()))),
            ("adaptive1d", flat(AdaptiveAvgPool1dConfig::new(3).init().forward(input.clone()))),
            ("nearest", resized(InterpolateMode::Nearest, true)),
            ("linear", resized(InterpolateMode::Linear, true)),
            ("linear_centres", resized(InterpolateMode::Linear, false)),
            ("cubic", resized(InterpolateMode::Cubic, true)),
            ("scaled", flat(Interpolate1dConfig::new().with_scale_factor(Some(1.5)).init().forward(input.clone()))),
            (
                "unfolded",
                flat(Unfold4dConfig::new([2, 3]).with_padding([1, 0]).with_stride([2, 1]).init().forward(x())),
            ),
        ]
    }
}

fn functions<B: Backend>(input: &Tensor<B, 3>, image: &Tensor<B, 4>) -> Named<B> {
    let x = || input.clone() * 4.0;
    let activations = [
        act::gelu_approximate(x()),
        act::silu(x()),
        act::mish(x()),
        act::leaky_relu(x(), 0.2),
        act::elu(x(), 0.5),
        act::celu(x(), 0.5),
        act::selu(x()),
        act::hard_sigmoid(x(), 0.2, 0.5),
        act::hard_swish(x()),
        act::softplus(x(), 2.0),
        act::softsign(x()),
        act::log_sigmoid(x()),
        act::thresholded_relu(x(), 1.0),
        act::hard_shrink(x(), 0.5),
        act::soft_shrink(x(), 0.5),
        act::shrink(x(), 1.0, 0.25),
        act::glu(x(), 2),
        act::softmax(x(), 1),
        act::log_softmax(x(), 2),
        act::softmin(x(), 2),
    ];
    let reduced = [x().mean_dim(1), x().sum_dim(1), x().max_dim(1), x().min_dim(1), x().argmax(1).float()];
    let padded = image.clone().pad((1, 0, 2, 3), burn::tensor::ops::PadMode::Constant(0.5));
    vec![
        ("activations", flat(Tensor::cat(activations.into(), 2))),
        ("reduced", flat(Tensor::stack::<4>(reduced.into(), 0))),
        ("padded", flat(padded.permute([0, 3, 1, 2]).repeat_dim(1, 2))),
        ("response", flat(LocalResponseNormConfig::new(3).with_alpha(0.5).init().forward(x().reshape([2, 8, 2, 3])))),
    ]
}
