//! The model that is trained and quantised.

use burn::nn::{Linear, LinearConfig};
use burn::prelude::*;

#[derive(Module, Debug)]
pub struct Mlp<B: Backend> {
    hidden: Linear<B>,
    output: Linear<B>,
}

impl<B: Backend> Mlp<B> {
    pub fn new(device: &Device<B>) -> Self {
        Self { hidden: LinearConfig::new(8, 4).init(device), output: LinearConfig::new(4, 8).init(device) }
    }

    pub fn forward(&self, input: Tensor<B, 2>) -> Tensor<B, 2> {
        self.output.forward(self.hidden.forward(input).tanh())
    }
}
