//! One of most kinds of module that Burn 0.13 to 0.22 all have.

use super::BatchNorm;
use burn::nn::attention::{MhaInput, MultiHeadAttention, MultiHeadAttentionConfig};
use burn::nn::conv::*;
use burn::nn::gru::{Gru, GruConfig};
use burn::nn::pool::{MaxPool2d, MaxPool2dConfig};
use burn::nn::transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::*;
use burn::prelude::*;

const WIDTH: usize = 4;
const HIDDEN: usize = 3;

#[derive(Module, Debug)]
pub struct Zoo<B: Backend> {
    embedding: Embedding<B>,
    linear: Linear<B>,
    projection: Linear<B>,
    conv1d: Conv1d<B>,
    conv2d: Conv2d<B>,
    deconv1d: ConvTranspose1d<B>,
    deconv2d: ConvTranspose2d<B>,
    pool: MaxPool2d,
    batch_norm: BatchNorm<B>,
    layer_norm: LayerNorm<B>,
    group_norm: GroupNorm<B>,
    instance_norm: InstanceNorm<B>,
    rms_norm: RmsNorm<B>,
    prelu: PRelu<B>,
    swiglu: SwiGlu<B>,
    lstm: Lstm<B>,
    gru: Gru<B>,
    attention: MultiHeadAttention<B>,
    encoder: TransformerEncoder<B>,
    blocks: Vec<Block<B>>,
    head: Option<Linear<B>>,
    adapter: Option<Linear<B>>,
    dropout: Dropout,
    activation: Gelu,
    width: usize,
    temperature: f64,
}

#[derive(Module, Debug)]
pub struct Block<B: Backend> {
    dense: Linear<B>,
    activation: Relu,
}

impl<B: Backend> Zoo<B> {
    pub fn new(device: &Device<B>) -> Self {
        let gru = GruConfig::new(WIDTH, HIDDEN, true);
        // Burn 0.17 moved the reset gate; this keeps it where earlier releases have it.
        #[cfg(since_0_17)]
        let gru = gru.with_reset_after(false);
        let block = || Block { dense: LinearConfig::new(WIDTH, WIDTH).init(device), activation: Relu::new() };
        Self {
            embedding: EmbeddingConfig::new(5, WIDTH).init(device),
            linear: LinearConfig::new(WIDTH, 6).init(device),
            projection: LinearConfig::new(6, WIDTH).with_bias(false).init(device),
            conv1d: Conv1dConfig::new(WIDTH, 2, 3).init(device),
            conv2d: Conv2dConfig::new([1, 3], [2, 3]).init(device),
            deconv1d: ConvTranspose1dConfig::new([WIDTH, 3], 2).init(device),
            deconv2d: ConvTranspose2dConfig::new([1, 2], [3, 2]).with_stride([2, 1]).init(device),
            pool: MaxPool2dConfig::new([2, 2]).with_strides([1, 1]).init(),
            batch_norm: BatchNormConfig::new(3).init(device),
            layer_norm: LayerNormConfig::new(WIDTH).init(device),
            group_norm: GroupNormConfig::new(2, WIDTH).init(device),
            instance_norm: InstanceNormConfig::new(WIDTH).init(device),
            rms_norm: RmsNormConfig::new(WIDTH).init(device),
            prelu: PReluConfig::new().with_num_parameters(WIDTH).init(device),
            swiglu: SwiGluConfig::new(WIDTH, 2).init(device),
            lstm: LstmConfig::new(WIDTH, HIDDEN, true).init(device),
            gru: gru.init(device),
            attention: MultiHeadAttentionConfig::new(WIDTH, 2).init(device),
            encoder: TransformerEncoderConfig::new(WIDTH, 6, 2, 1).init(device),
            blocks: vec![block(), block()],
            head: Some(LinearConfig::new(WIDTH, 2).init(device)),
            adapter: None,
            dropout: DropoutConfig::new(0.25).init(),
            activation: Gelu::new(),
            width: WIDTH,
            temperature: 0.5,
        }
    }

    /// Runs each module on an input of shape [1, 4, 4].
    pub fn forward(&self, input: Tensor<B, 3>) -> Vec<(&'static str, Tensor<B, 1>)> {
        let x = || input.clone();
        let image = || x().reshape([1, 1, self.width, self.width]);
        let tokens = Tensor::<B, 2, Int>::from_ints([[0, 1, 2, 3, 4]], &input.device());
        let features = self.batch_norm.forward(self.conv2d.forward(image()));
        vec![
            ("embedding", self.embedding.forward(tokens).flatten(0, 2)),
            ("linear", self.projection.forward(self.linear.forward(x())).flatten(0, 2)),
            ("conv1d", self.conv1d.forward(x()).flatten(0, 2)),
            ("conv2d", features.flatten(0, 3)),
            ("deconv1d", self.deconv1d.forward(x()).flatten(0, 2)),
            ("deconv2d", self.pool.forward(self.deconv2d.forward(image())).flatten(0, 3)),
            ("layer_norm", self.layer_norm.forward(x()).flatten(0, 2)),
            ("group_norm", self.group_norm.forward(x()).flatten(0, 2)),
            ("instance_norm", self.instance_norm.forward(x()).flatten(0, 2)),
            ("rms_norm", self.rms_norm.forward(x()).flatten(0, 2)),
            ("prelu", self.prelu.forward(x()).flatten(0, 2)),
            ("swiglu", self.swiglu.forward(x()).flatten(0, 2)),
            ("lstm", self.lstm_states(x()).flatten(0, 2)),
            ("gru", self.gru_step(x()).flatten(0, 2)),
            ("attention", self.attention.forward(MhaInput::self_attn(x())).context.flatten(0, 2)),
            ("encoder", self.encoder.forward(TransformerEncoderInput::new(x())).flatten(0, 2)),
            ("head", self.classify(x()).flatten(0, 2)),
        ]
    }

    fn lstm_states(&self, sequence: Tensor<B, 3>) -> Tensor<B, 3> {
        #[cfg(not(since_0_14))]
        return self.lstm.forward(sequence, None).1;
        #[cfg(since_0_14)]
        return self.lstm.forward(sequence, None).0;
    }

    /// One step from a given state: up to Burn 0.16 a Gru does not carry its state to the next step.
    fn gru_step(&self, sequence: Tensor<B, 3>) -> Tensor<B, 3> {
        let state = sequence.clone().slice([0..1, 1..2, 0..HIDDEN]).reshape([1, HIDDEN]);
        self.gru.forward(sequence.slice([0..1, 0..1, 0..WIDTH]), Some(state.unsqueeze()))
    }

    fn classify(&self, input: Tensor<B, 3>) -> Tensor<B, 3> {
        let x = self.blocks.iter().fold(input, |x, block| x.clone() + block.activation.forward(block.dense.forward(x)));
        let x = self.activation.forward(self.dropout.forward(x));
        self.adapter.iter().chain(&self.head).fold(x, |x, layer| layer.forward(x)) / self.temperature
    }
}
