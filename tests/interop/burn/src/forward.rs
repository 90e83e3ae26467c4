//! Loads a file into a real model type and runs it on a fixed input.

use crate::backend::{fixed_input, values, Cpu as B};
use crate::models::{
    fashion::FashionCnn, layers::Layers, mlp::Mlp, mnist::MnistCnn, operations::Operations, quirks::Quirks, tree::Tree,
    zoo::Zoo,
};
use crate::{module_files, params, Outcome};
use burn::prelude::*;
use serde_json::{json, Value};
use std::path::Path;

pub trait Subject: Module<B> {
    fn build(device: &Device<B>) -> Self;
    /// Named lists of numbers, so that a wrong result points at a module.
    fn outputs(&self, device: &Device<B>) -> Value;
}

pub fn judge<M: Subject>(path: &Path) -> Outcome<Value> {
    judge_after::<M>(path, params::to_f32)
}

/// As a user's program would: the weights meet the f32 input in whatever dtype they were loaded.
#[cfg(since_0_21)]
pub fn judge_as_loaded<M: Subject>(path: &Path) -> Outcome<Value> {
    judge_after::<M>(path, |model| model)
}

fn judge_after<M: Subject>(path: &Path, prepare: fn(M) -> M) -> Outcome<Value> {
    let device = Default::default();
    let fresh = M::build(&device);
    let wanted = shapes(&params::measure(&fresh));
    let model = module_files::load(fresh, path)?;
    let loaded = params::measure(&model);
    // Recorders accept other shapes, and drop optional parameters, without a word.
    if shapes(&loaded) != wanted {
        return Ok(json!({ "misloaded": format!("loaded the shapes {}, but the type has {wanted}", shapes(&loaded)) }));
    }
    Ok(json!({ "outputs": prepare(model).outputs(&device), "params": loaded }))
}

/// Writes the model with seeded weights, and judges that file.
pub fn save_and_judge<M: Subject>(path: &Path) -> Outcome<Value> {
    module_files::save(&params::scramble(M::build(&Default::default()), 1), path)?;
    judge::<M>(path)
}

fn shapes(params: &[Value]) -> Value {
    params.iter().map(|param| param["shape"].clone()).collect()
}

pub fn by_name(outputs: Vec<(&str, Tensor<B, 1>)>) -> Value {
    outputs.into_iter().map(|(name, output)| (name, values(output))).collect()
}

macro_rules! subject {
    ($model:ty, $input_shape:expr, $report:expr) => {
        impl Subject for $model {
            fn build(device: &Device<B>) -> Self {
                Self::new(device)
            }

            fn outputs(&self, device: &Device<B>) -> Value {
                $report(self.forward(fixed_input($input_shape, device)))
            }
        }
    };
}

#[allow(unused_imports)] // the ports start with Burn 0.21
pub(crate) use subject;

pub fn single(output: Tensor<B, 2>) -> Value {
    json!({ "output": values(output) })
}

subject!(Zoo<B>, [1, 4, 4], by_name);
subject!(Tree<B>, [2, 3], by_name);
subject!(Quirks<B>, [2, 4, 6], by_name);
subject!(Layers<B>, [2, 4, 6], by_name);
subject!(Operations<B>, [2, 4, 6], by_name);
subject!(Mlp<B>, [4, 8], single);
subject!(MnistCnn<B>, [2, 1, 28, 28], single);
subject!(FashionCnn<B>, [2, 1, 28, 28], single);
