//! The modules whose results differ between releases. Its sketch is ../../../sketches/quirks.sketch.

use burn::nn::attention::{MhaInput, MultiHeadAttention, MultiHeadAttentionConfig};
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::gru::{Gru, GruConfig};
use burn::nn::pool::MaxPool2dConfig;
use burn::nn::*;
use burn::prelude::*;

/// So large that it shows where it is added.
const EPSILON: f64 = 0.3;

#[derive(Module, Debug)]
pub struct Quirks<B: Backend> {
    layer_norm: LayerNorm<B>,
    group_norm: GroupNorm<B>,
    instance_norm: InstanceNorm<B>,
    gru: Gru<B>,
    attention: MultiHeadAttention<B>,
    strided: Conv2d<B>,
}

impl<B: Backend> Quirks<B> {
    pub fn new(device: &Device<B>) -> Self {
        let strided = Conv2dConfig::new([1, 2], [3, 3]).with_stride([2, 2]).with_padding(PaddingConfig2d::Same);
        Self {
            layer_norm: LayerNormConfig::new(6).with_epsilon(EPSILON).init(device),
            group_norm: GroupNormConfig::new(2, 4).with_epsilon(EPSILON).init(device),
            instance_norm: InstanceNormConfig::new(4).with_epsilon(EPSILON).init(device),
            gru: GruConfig::new(6, 3, true).init(device),
            attention: MultiHeadAttentionConfig::new(6, 2).with_quiet_softmax(true).init(device),
            strided: strided.init(device),
        }
    }

    /// The input has the shape [2, 4, 6].
    pub fn forward(&self, input: Tensor<B, 3>) -> Vec<(&'static str, Tensor<B, 1>)> {
        let x = || input.clone();
        let image = || x().reshape([2, 1, 4, 6]);
        vec![
            ("layer_norm", self.layer_norm.forward(x()).flatten(0, 2)),
            ("group_norm", self.group_norm.forward(x()).flatten(0, 2)),
            ("instance_norm", self.instance_norm.forward(x()).flatten(0, 2)),
            ("gru", self.gru.forward(x(), None).flatten(0, 2)),
            ("attention", self.attention.forward(MhaInput::self_attn(x())).context.flatten(0, 2)),
            ("strided", self.strided.forward(image()).flatten(0, 3)),
            ("pool", MaxPool2dConfig::new([2, 2]).init().forward(image()).flatten(0, 3)),
        ]
    }
}
