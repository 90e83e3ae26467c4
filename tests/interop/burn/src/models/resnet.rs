//! ResNet-18, with the names and the nesting that a Burn user might choose.

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::pool::{MaxPool2d, MaxPool2dConfig};
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig, PaddingConfig2d};
use burn::prelude::*;
use burn::tensor::activation::relu;

#[derive(Module, Debug)]
pub struct ResNet<B: Backend> {
    stem: ConvNorm<B>,
    pool: MaxPool2d,
    stages: Vec<Vec<Residual<B>>>,
    head: Linear<B>,
}

#[derive(Module, Debug)]
pub struct Residual<B: Backend> {
    first: ConvNorm<B>,
    second: ConvNorm<B>,
    shortcut: Option<ConvNorm<B>>,
}

#[derive(Module, Debug)]
pub struct ConvNorm<B: Backend> {
    conv: Conv2d<B>,
    norm: BatchNorm<B>,
}

fn padding(size: usize) -> PaddingConfig2d {
    PaddingConfig2d::Explicit(size, size, size, size)
}

impl<B: Backend> ConvNorm<B> {
    fn new(channels: [usize; 2], kernel: usize, stride: usize, device: &Device<B>) -> Self {
        let conv = Conv2dConfig::new(channels, [kernel; 2]).with_stride([stride; 2]).with_padding(padding(kernel / 2));
        Self { conv: conv.with_bias(false).init(device), norm: BatchNormConfig::new(channels[1]).init(device) }
    }

    fn forward(&self, input: Tensor<B, 4>) -> Tensor<B, 4> {
        self.norm.forward(self.conv.forward(input))
    }
}

impl<B: Backend> Residual<B> {
    fn new(from: usize, to: usize, device: &Device<B>) -> Self {
        Self {
            first: ConvNorm::new([from, to], 3, to / from, device),
            second: ConvNorm::new([to, to], 3, 1, device),
            shortcut: (from != to).then(|| ConvNorm::new([from, to], 1, 2, device)),
        }
    }

    fn forward(&self, input: Tensor<B, 4>) -> Tensor<B, 4> {
        let skipped = self.shortcut.as_ref().map_or(input.clone(), |shortcut| shortcut.forward(input.clone()));
        relu(self.second.forward(relu(self.first.forward(input))) + skipped)
    }
}

impl<B: Backend> ResNet<B> {
    pub fn new(device: &Device<B>) -> Self {
        let stage = |(from, to)| vec![Residual::new(from, to, device), Residual::new(to, to, device)];
        Self {
            stem: ConvNorm::new([3, 64], 7, 2, device),
            pool: MaxPool2dConfig::new([3, 3]).with_strides([2, 2]).with_padding(padding(1)).init(),
            stages: [(64, 64), (64, 128), (128, 256), (256, 512)].map(stage).into(),
            head: LinearConfig::new(512, 1000).init(device),
        }
    }

    pub fn forward(&self, images: Tensor<B, 4>) -> Tensor<B, 2> {
        let stem = self.pool.forward(relu(self.stem.forward(images)));
        let features = self.stages.iter().flatten().fold(stem, |x, block| block.forward(x));
        self.head.forward(features.mean_dim(2).mean_dim(3).flatten::<2>(1, 3))
    }
}
