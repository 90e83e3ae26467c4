//! Ordinary Burn models, one to a file. The files double as input for `emberscope-cli --template`.

#[allow(dead_code)] // a link to the sample, which has constants for its readers
pub mod fashion;
pub mod later_operations;
pub mod layers;
pub mod mlp;
pub mod mnist;
pub mod operations;
pub mod quirks;
pub mod tree;
pub mod zoo;

/// Up to Burn 0.18 the number of spatial dimensions is part of the type.
#[cfg(not(since_0_19))]
pub type BatchNorm<B> = burn::nn::BatchNorm<B, 2>;
#[cfg(since_0_19)]
pub use burn::nn::BatchNorm;
