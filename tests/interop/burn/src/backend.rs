//! The backend of each release, and tensor helpers that hide how its API differs.

use burn::prelude::*;

#[cfg(not(since_0_21))]
pub type Cpu = burn::backend::NdArray;
// Unlike NdArray, Flex holds f16 and 4-bit tensors.
#[cfg(all(since_0_21, not(since_0_22)))]
pub type Cpu = burn::backend::Flex;
#[cfg(not(since_0_22))]
pub type Training = burn::backend::Autodiff<Cpu>;

// Only so that `use backend::Cpu as B` still compiles once build.rs has removed every use of `B`.
#[cfg(since_0_22)]
pub type Cpu = ();
#[cfg(since_0_22)]
pub type Training = ();

pub fn training_device<B: Backend>() -> Device<B> {
    #[cfg(not(since_0_22))]
    return Default::default();
    #[cfg(since_0_22)]
    return Device::default().autodiff();
}

/// A fixed input with values in -1..1.
pub fn fixed_input<B: Backend, const D: usize>(shape: [usize; D], device: &Device<B>) -> Tensor<B, D> {
    let count: usize = shape.iter().product();
    let values: Vec<f32> = (0..count).map(|index| ((index * 37 + 11) % 101) as f32 / 50.5 - 1.0).collect();
    Tensor::<B, 1>::from_floats(values.as_slice(), device).reshape(shape)
}

pub fn values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f64> {
    #[cfg(not(since_0_14))]
    return tensor.into_data().convert::<f64>().value;
    #[cfg(since_0_14)]
    return tensor.dequantize().into_data().iter::<f64>().collect();
}
