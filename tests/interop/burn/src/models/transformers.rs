//! With `norm_first`, Burn applies the norms of a layer in another order than PyTorch does.

use burn::nn::transformer::*;
use burn::prelude::*;

#[derive(Module, Debug)]
pub struct Encoder<B: Backend, const NORM_FIRST: bool> {
    encoder: TransformerEncoder<B>,
}

impl<B: Backend, const NORM_FIRST: bool> Encoder<B, NORM_FIRST> {
    pub fn new(device: &Device<B>) -> Self {
        Self { encoder: TransformerEncoderConfig::new(8, 16, 2, 2).with_norm_first(NORM_FIRST).init(device) }
    }

    pub fn forward(&self, input: Tensor<B, 3>) -> Tensor<B, 2> {
        self.encoder.forward(TransformerEncoderInput::new(input)).flatten(0, 1)
    }
}

#[derive(Module, Debug)]
pub struct Decoder<B: Backend, const NORM_FIRST: bool> {
    decoder: TransformerDecoder<B>,
}

impl<B: Backend, const NORM_FIRST: bool> Decoder<B, NORM_FIRST> {
    pub fn new(device: &Device<B>) -> Self {
        Self { decoder: TransformerDecoderConfig::new(8, 16, 2, 2).with_norm_first(NORM_FIRST).init(device) }
    }

    pub fn forward(&self, input: Tensor<B, 3>) -> Tensor<B, 2> {
        let memory = input.clone().narrow(1, 1, 3) * 2.0;
        self.decoder.forward(TransformerDecoderInput::new(input, memory)).flatten(0, 1)
    }
}
