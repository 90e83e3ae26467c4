//! Plain layers, whose twins in PyTorch have weight norm, spectral norm and pruning.

use burn::nn::conv::{Conv1d, Conv1dConfig};
use burn::nn::{Linear, LinearConfig};
use burn::prelude::*;

#[derive(Module, Debug)]
pub struct Folded<B: Backend> {
    conv: Conv1d<B>,
    normed: Linear<B>,
    spectral: Linear<B>,
    pruned: Linear<B>,
    self_: Linear<B>,
}

impl<B: Backend> Folded<B> {
    pub fn new(device: &Device<B>) -> Self {
        let square = || LinearConfig::new(6, 6).init(device);
        Self {
            conv: Conv1dConfig::new(2, 2, 3).init(device),
            normed: square(),
            spectral: square(),
            pruned: square(),
            self_: square(),
        }
    }

    /// The input has the shape [batch, 2, 5].
    pub fn forward(&self, input: Tensor<B, 3>) -> Tensor<B, 2> {
        let features = self.conv.forward(input).flatten::<2>(1, 2);
        [&self.normed, &self.spectral, &self.pruned, &self.self_]
            .iter()
            .fold(features, |x, layer| layer.forward(x.tanh()))
    }
}
