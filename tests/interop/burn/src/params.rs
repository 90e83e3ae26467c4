//! Passes over every parameter of a module.

use crate::{backend::values, summary};
use burn::module::{ModuleMapper, ParamId};
use burn::prelude::*;
use serde_json::Value;

/// Gives every parameter, running statistics included, values that depend only on `seed`.
pub fn scramble<B: Backend, M: Module<B>>(module: M, seed: u64) -> M {
    module.map(&mut Pass::Scramble(Noise(seed)))
}

/// The id, shape and sums of every parameter, in declaration order.
pub fn measure<B: Backend, M: Module<B>>(module: &M) -> Vec<Value> {
    let mut rows = Vec::new();
    module.clone().map(&mut Pass::Measure(&mut rows));
    rows
}

/// Stores keep a file's dtype, and quantised weights stay quantised; the fixed inputs are f32.
pub fn to_f32<B: Backend, M: Module<B>>(module: M) -> M {
    #[cfg(since_0_14)]
    let module = module.map(&mut Pass::Dequantize);
    #[cfg(since_0_20)]
    let module = cast(module, burn::tensor::DType::F32);
    module
}

#[cfg(since_0_20)]
pub fn cast<B: Backend, M: Module<B>>(module: M, dtype: burn::tensor::DType) -> M {
    module.map(&mut Pass::Cast(dtype))
}

/// Burn's own generator gives other numbers in each release.
struct Noise(u64);

impl Noise {
    /// Values in -0.5..0.5.
    fn tensor<B: Backend, const D: usize>(&mut self, shape: [usize; D], device: &Device<B>) -> Tensor<B, D> {
        let count: usize = shape.iter().product();
        let mut next = || {
            self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (self.0 >> 40) as f32 / (1 << 24) as f32 - 0.5
        };
        let values: Vec<f32> = (0..count).map(|_| next()).collect();
        Tensor::<B, 1>::from_floats(values.as_slice(), device).reshape(shape)
    }
}

enum Pass<'a> {
    Scramble(Noise),
    Measure(&'a mut Vec<Value>),
    #[cfg(since_0_14)]
    Dequantize,
    #[cfg(since_0_20)]
    Cast(burn::tensor::DType),
}

impl Pass<'_> {
    fn float<B: Backend, const D: usize>(&mut self, id: &ParamId, tensor: Tensor<B, D>) -> Tensor<B, D> {
        match self {
            Pass::Scramble(noise) => {
                // Scales and variances start as ones, and must stay positive.
                let centre = if values(tensor.clone()).iter().all(|&value| value == 1.0) { 1.0 } else { 0.0 };
                let scrambled = noise.tensor::<B, D>(tensor.dims(), &tensor.device()) + centre;
                if tensor.is_require_grad() {
                    scrambled.require_grad()
                } else {
                    scrambled
                }
            }
            Pass::Measure(rows) => {
                rows.push(summary::tensor(Some(id_text(id)), "float", &tensor.dims(), &values(tensor.clone())));
                tensor
            }
            #[cfg(since_0_14)]
            Pass::Dequantize => tensor.dequantize(),
            #[cfg(since_0_20)]
            Pass::Cast(dtype) if tensor.dtype() != *dtype => tensor.cast(*dtype),
            #[cfg(since_0_20)]
            Pass::Cast(_) => tensor,
        }
    }

    fn int<B: Backend, const D: usize>(&mut self, id: &ParamId, tensor: Tensor<B, D, Int>) -> Tensor<B, D, Int> {
        match self {
            Pass::Scramble(noise) => return (noise.tensor::<B, D>(tensor.dims(), &tensor.device()) * 2000.0).int(),
            Pass::Measure(rows) => {
                rows.push(summary::tensor(Some(id_text(id)), "int", &tensor.dims(), &values(tensor.clone().float())));
            }
            #[cfg(since_0_14)]
            _ => {}
        }
        tensor
    }

    fn bool<B: Backend, const D: usize>(&mut self, id: &ParamId, tensor: Tensor<B, D, Bool>) -> Tensor<B, D, Bool> {
        match self {
            Pass::Scramble(noise) => return noise.tensor::<B, D>(tensor.dims(), &tensor.device()).greater_elem(0.0),
            Pass::Measure(rows) => {
                rows.push(summary::tensor(Some(id_text(id)), "bool", &tensor.dims(), &values(tensor.clone().float())));
            }
            #[cfg(since_0_14)]
            _ => {}
        }
        tensor
    }
}

/// An id as a record spells it.
pub fn id_text(id: &ParamId) -> String {
    #[cfg(not(since_0_15))]
    return id.to_string();
    #[cfg(all(since_0_15, not(since_0_22)))]
    return id.serialize();
    #[cfg(since_0_22)]
    {
        // Thirteen base32 digits hold the little-endian bytes and one spare bit.
        let bits = u128::from(id.val().swap_bytes()) << 1;
        (0..13).rev().filter_map(|place| char::from_digit((bits >> (5 * place)) as u32 & 31, 32)).collect()
    }
}

macro_rules! map_method {
    ($method:ident, $pass:ident, $tensor:ty) => {
        #[cfg(not(since_0_15))]
        fn $method<const D: usize>(&mut self, id: &ParamId, tensor: $tensor) -> $tensor {
            self.$pass(id, tensor)
        }

        #[cfg(all(since_0_15, not(since_0_19)))]
        fn $method<const D: usize>(&mut self, id: ParamId, tensor: $tensor) -> $tensor {
            self.$pass(&id, tensor)
        }

        #[cfg(since_0_19)]
        fn $method<const D: usize>(&mut self, param: burn::module::Param<$tensor>) -> burn::module::Param<$tensor> {
            let id = param.id;
            param.map(|tensor| self.$pass(&id, tensor))
        }
    };
}

impl<B: Backend> ModuleMapper<B> for Pass<'_> {
    map_method!(map_float, float, Tensor<B, D>);
    map_method!(map_int, int, Tensor<B, D, Int>);
    map_method!(map_bool, bool, Tensor<B, D, Bool>);
}
