//! Three square Linears, which load either way round.

use burn::nn::{Linear, LinearConfig};
use burn::prelude::*;

#[derive(Module, Debug)]
pub struct Squares<B: Backend, const BIAS: bool> {
    fc1: Linear<B>,
    fc2: Linear<B>,
    fc3: Linear<B>,
}

impl<B: Backend, const BIAS: bool> Squares<B, BIAS> {
    pub fn new(device: &Device<B>) -> Self {
        let square = || LinearConfig::new(16, 16).with_bias(BIAS).init(device);
        Self { fc1: square(), fc2: square(), fc3: square() }
    }

    pub fn forward(&self, input: Tensor<B, 2>) -> Tensor<B, 2> {
        self.fc3.forward(self.fc2.forward(self.fc1.forward(input).tanh()).tanh())
    }
}
