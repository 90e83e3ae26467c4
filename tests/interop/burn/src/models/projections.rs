//! No bias or norm tells whose layout these weights have, and only one of them has a shape that does.

use burn::nn::{Linear, LinearConfig};
use burn::prelude::*;

#[derive(Module, Debug)]
pub struct Projections<B: Backend> {
    q_proj: Linear<B>,
    up_proj: Linear<B>,
}

impl<B: Backend> Projections<B> {
    pub fn new(device: &Device<B>) -> Self {
        Self {
            q_proj: LinearConfig::new(4, 4).with_bias(false).init(device),
            up_proj: LinearConfig::new(4, 8).with_bias(false).init(device),
        }
    }

    pub fn forward(&self, input: Tensor<B, 2>) -> Tensor<B, 2> {
        self.up_proj.forward(self.q_proj.forward(input).tanh())
    }
}
