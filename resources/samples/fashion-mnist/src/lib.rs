//! The network of a training run on Fashion-MNIST.

pub mod model;
