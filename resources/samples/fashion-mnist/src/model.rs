//! The Fashion-MNIST classifier that Emberscope ships as its sample.

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::pool::{MaxPool2d, MaxPool2dConfig};
use burn::nn::{BatchNorm, BatchNormConfig, Dropout, DropoutConfig, Linear, LinearConfig, Relu};
use burn::prelude::*;

pub const HEIGHT: usize = 28;
pub const WIDTH: usize = 28;
pub const LABELS: [&str; 10] =
    ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"];

#[derive(Module, Debug)]
pub struct FashionCnn<B: Backend> {
    blocks: Vec<ConvBlock<B>>,
    hidden: Linear<B>,
    activation: Relu,
    dropout: Dropout,
    classifier: Linear<B>,
}

impl<B: Backend> FashionCnn<B> {
    pub fn new(device: &Device<B>) -> Self {
        let first = ConvBlock::new([1, 8], 5, device);
        let second = ConvBlock::new([8, 16], 3, device);
        Self {
            blocks: vec![first, second],
            hidden: LinearConfig::new(16 * 5 * 5, 96).init(device),
            activation: Relu::new(),
            dropout: DropoutConfig::new(0.2).init(),
            classifier: LinearConfig::new(96, LABELS.len()).init(device),
        }
    }

    /// Takes [batch, 1, HEIGHT, WIDTH], white on black and from 0 to 1.
    /// Gives a logit for each label.
    pub fn forward(&self, images: Tensor<B, 4>) -> Tensor<B, 2> {
        let mut x = images;
        for block in &self.blocks {
            x = block.forward(x);
        }
        let x = x.flatten::<2>(1, 3);
        let x = self.activation.forward(self.hidden.forward(x));
        self.classifier.forward(self.dropout.forward(x))
    }
}

#[derive(Module, Debug)]
pub struct ConvBlock<B: Backend> {
    conv: Conv2d<B>,
    pool: MaxPool2d,
    norm: BatchNorm<B>,
    activation: Relu,
}

impl<B: Backend> ConvBlock<B> {
    fn forward(&self, x: Tensor<B, 4>) -> Tensor<B, 4> {
        let x = self.conv.forward(x);
        let x = self.pool.forward(x);
        self.activation.forward(self.norm.forward(x))
    }

    fn new(channels: [usize; 2], kernel: usize, device: &Device<B>) -> Self {
        Self {
            conv: Conv2dConfig::new(channels, [kernel, kernel]).init(device),
            pool: MaxPool2dConfig::new([2, 2]).with_strides([2, 2]).init(),
            norm: BatchNormConfig::new(channels[1]).init(device),
            activation: Relu::new(),
        }
    }
}
