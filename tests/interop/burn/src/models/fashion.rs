//! The Fashion-MNIST classifier that Emberscope ships as its sample.

use super::BatchNorm;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::pool::{MaxPool2d, MaxPool2dConfig};
use burn::nn::{BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig, Relu};
use burn::prelude::*;

#[derive(Module, Debug)]
pub struct FashionCnn<B: Backend> {
    blocks: Vec<ConvBlock<B>>,
    hidden: Linear<B>,
    activation: Relu,
    dropout: Dropout,
    classifier: Linear<B>,
}

#[derive(Module, Debug)]
pub struct ConvBlock<B: Backend> {
    conv: Conv2d<B>,
    pool: MaxPool2d,
    norm: BatchNorm<B>,
    activation: Relu,
}

impl<B: Backend> ConvBlock<B> {
    fn new(channels: [usize; 2], kernel: usize, device: &Device<B>) -> Self {
        Self {
            conv: Conv2dConfig::new(channels, [kernel, kernel]).init(device),
            pool: MaxPool2dConfig::new([2, 2]).with_strides([2, 2]).init(),
            norm: BatchNormConfig::new(channels[1]).init(device),
            activation: Relu::new(),
        }
    }

    fn forward(&self, input: Tensor<B, 4>) -> Tensor<B, 4> {
        self.activation.forward(self.norm.forward(self.pool.forward(self.conv.forward(input))))
    }
}

impl<B: Backend> FashionCnn<B> {
    pub fn new(device: &Device<B>) -> Self {
        Self {
            blocks: vec![ConvBlock::new([1, 8], 5, device), ConvBlock::new([8, 16], 3, device)],
            hidden: LinearConfig::new(16 * 5 * 5, 96).init(device),
            activation: Relu::new(),
            dropout: DropoutConfig::new(0.2).init(),
            classifier: LinearConfig::new(96, 10).init(device),
        }
    }

    /// Takes images of shape [batch, 1, 28, 28] with values in 0..1, and gives ten logits for each.
    pub fn forward(&self, images: Tensor<B, 4>) -> Tensor<B, 2> {
        let features = self.blocks.iter().fold(images, |x, block| block.forward(x));
        let hidden = self.activation.forward(self.hidden.forward(features.flatten::<2>(1, 3)));
        self.classifier.forward(self.dropout.forward(hidden))
    }
}
