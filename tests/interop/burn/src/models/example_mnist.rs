//! A type for the MNIST weights that Burn's example of importing from PyTorch uses.

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::{log_softmax, relu};

#[derive(Module, Debug)]
pub struct ExampleMnist<B: Backend> {
    convolutions: Vec<Conv2d<B>>,
    feature_norm: BatchNorm<B>,
    hidden: Linear<B>,
    scores: Linear<B>,
    score_norm: BatchNorm<B>,
}

impl<B: Backend> ExampleMnist<B> {
    pub fn new(device: &Device<B>) -> Self {
        Self {
            convolutions: [[1, 8], [8, 16], [16, 24]].map(|sizes| Conv2dConfig::new(sizes, [3, 3]).init(device)).into(),
            feature_norm: BatchNormConfig::new(24).init(device),
            hidden: LinearConfig::new(24 * 22 * 22, 32).init(device),
            scores: LinearConfig::new(32, 10).init(device),
            score_norm: BatchNormConfig::new(10).init(device),
        }
    }

    pub fn forward(&self, images: Tensor<B, 4>) -> Tensor<B, 2> {
        let features = self.convolutions.iter().fold(images, |x, convolution| relu(convolution.forward(x)));
        let hidden = relu(self.hidden.forward(self.feature_norm.forward(features).flatten::<2>(1, 3)));
        log_softmax(self.score_norm.forward(self.scores.forward(hidden)), 1)
    }
}
