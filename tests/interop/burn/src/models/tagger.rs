//! The modules that PyTorch and Burn store most differently. Its twin is in ../../../torch_models.py.

use burn::nn::attention::{MhaInput, MultiHeadAttention, MultiHeadAttentionConfig};
use burn::nn::gru::{Gru, GruConfig};
use burn::nn::transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::*;
use burn::prelude::*;
use burn::tensor::activation::relu;

/// Also the size of the vocabulary, so that no shape tells an Embedding from a Linear.
const WIDTH: usize = 8;

#[derive(Module, Debug)]
pub struct Tagger<B: Backend> {
    embedding: Embedding<B>,
    mix: Linear<B>,
    attention: MultiHeadAttention<B>,
    norm: LayerNorm<B>,
    encoder: TransformerEncoder<B>,
    lstm: Vec<BiLstm<B>>,
    gru: Gru<B>,
    head: Vec<Linear<B>>,
}

impl<B: Backend> Tagger<B> {
    pub fn new(device: &Device<B>) -> Self {
        Self {
            embedding: EmbeddingConfig::new(WIDTH, WIDTH).init(device),
            mix: LinearConfig::new(WIDTH, WIDTH).with_bias(false).init(device),
            attention: MultiHeadAttentionConfig::new(WIDTH, 2).init(device),
            norm: LayerNormConfig::new(WIDTH).init(device),
            encoder: TransformerEncoderConfig::new(WIDTH, 12, 2, 1).init(device),
            lstm: [WIDTH, 6].map(|inputs| BiLstmConfig::new(inputs, 3, true).init(device)).into(),
            gru: GruConfig::new(6, 5, true).init(device),
            head: [(5, 5), (5, 4)].map(|(from, to)| LinearConfig::new(from, to).init(device)).into(),
        }
    }

    /// The input has the shape [1, 5, 8].
    pub fn forward(&self, input: Tensor<B, 3>) -> Tensor<B, 2> {
        let tokens = Tensor::<B, 2, Int>::from_ints([[3, 1, 4, 1, 5]], &input.device());
        let x = self.mix.forward(self.embedding.forward(tokens) + input);
        let x = self.norm.forward(self.attention.forward(MhaInput::self_attn(x.clone())).context + x);
        let x = self.encoder.forward(TransformerEncoderInput::new(x));
        let x = self.gru.forward(self.lstm.iter().fold(x, |x, layer| layer.forward(x, None).0), None);
        self.head[1].forward(relu(self.head[0].forward(x))).flatten(0, 1)
    }
}
