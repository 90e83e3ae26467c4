//! Trains the MLP, saves the optimizer's state and resumes from it.

use crate::backend::{fixed_input, training_device, values, Training as B};
use crate::file_name::PRECISIONS;
use crate::write::Output;
use crate::{models::mlp::Mlp, module_files, params, summary, Outcome};
use burn::optim::{momentum::MomentumConfig, *};
use serde_json::{json, Value};
use std::path::Path;

const LEARNING_RATE: f64 = 0.05;
const STEPS: usize = 3;

#[cfg(not(since_0_22))]
mod files {
    use super::*;
    use crate::recorders;
    pub use crate::recorders::EXTENSIONS;
    use burn::record::FullPrecisionSettings;

    pub trait MlpOptimizer: Optimizer<Mlp<B>, B> + Sized {}
    impl<O: Optimizer<Mlp<B>, B>> MlpOptimizer for O {}

    pub fn step(optimizer: &mut impl MlpOptimizer, model: Mlp<B>, gradients: GradientsParams) -> Mlp<B> {
        optimizer.step(LEARNING_RATE, model, gradients)
    }

    pub fn save(optimizer: &impl MlpOptimizer, path: &Path) -> Outcome<()> {
        recorders::save(optimizer.to_record(), path)
    }

    /// Each precision costs compile time, which only Adam is worth.
    pub fn save_full(optimizer: &impl MlpOptimizer, path: &Path) -> Outcome<()> {
        recorders::save_as::<B, _, FullPrecisionSettings>(optimizer.to_record(), path)
    }

    pub fn load<O: MlpOptimizer>(optimizer: O, path: &Path) -> Outcome<O> {
        Ok(optimizer.load_record(recorders::load(path)?))
    }

    pub fn describe(optimizer: &impl MlpOptimizer) -> Outcome<Value> {
        summary::of_record(optimizer.to_record())
    }
}

#[cfg(since_0_22)]
mod files {
    use super::*;
    pub use save as save_full;
    pub use std::borrow::BorrowMut;

    pub const EXTENSIONS: [&str; 1] = ["bpk"];

    pub trait MlpOptimizer: BorrowMut<ModuleOptimizer> {}
    impl MlpOptimizer for ModuleOptimizer {}

    pub fn step(optimizer: &mut impl MlpOptimizer, model: Mlp, gradients: GradientsParams) -> Mlp {
        optimizer.borrow_mut().step(LEARNING_RATE, model, gradients)
    }

    pub fn save(optimizer: &impl MlpOptimizer, path: &Path) -> Outcome<()> {
        Ok(optimizer.borrow().save(path)?)
    }

    pub fn load(optimizer: ModuleOptimizer, path: &Path) -> Outcome<ModuleOptimizer> {
        Ok(optimizer.load(path)?)
    }

    pub fn describe(optimizer: &impl MlpOptimizer) -> Outcome<Value> {
        summary::of_burnpack(optimizer.borrow().into_bytes()?)
    }
}

use files::MlpOptimizer;

/// Writes `adam-*` and the other optimizers, and returns the model that Adam's state belongs to.
pub fn write(output: &mut Output, seed: u64) -> Outcome<Mlp<B>> {
    let untrained = params::scramble(Mlp::<B>::new(&training_device::<B>()), seed);
    let mut adam = AdamConfig::new().init();
    let (trained, _) = train(untrained.clone(), &mut adam);
    // From 0.22 an optimizer is saved as it is.
    for precision in PRECISIONS.into_iter().filter(|&precision| !cfg!(since_0_22) || precision == "full") {
        let stem = format!("adam-{precision}");
        let native = output.write(&stem, &files::EXTENSIONS, |path| files::save(&adam, path))?;
        output.expect(&stem, files::describe(&files::load(AdamConfig::new().init(), &native)?)?);
    }
    if cfg!(since_0_21) {
        write_other(output, "sgd", &untrained, SgdConfig::new().with_momentum(Some(MomentumConfig::new())).init())?;
        write_other(output, "rmsprop", &untrained, RmsPropConfig::new().with_centered(true).init())?;
        write_other(output, "adagrad", &untrained, AdaGradConfig::new().init())?;
    }
    Ok(trained)
}

fn write_other(output: &mut Output, name: &str, model: &Mlp<B>, mut optimizer: impl MlpOptimizer) -> Outcome<()> {
    train(model.clone(), &mut optimizer);
    let stem = format!("{name}-full");
    output.write(&stem, &files::EXTENSIONS, |path| files::save_full(&optimizer, path))?;
    output.expect(&stem, files::describe(&optimizer)?);
    Ok(())
}

/// Trains on with the saved Adam state, and again without it: equal results mean that the state went unused.
pub fn resume(model_path: &Path, optimizer_path: &Path) -> Outcome<Value> {
    let load_model = || module_files::load(Mlp::<B>::new(&training_device::<B>()), model_path);
    let mut saved = files::load(AdamConfig::new().init(), optimizer_path)?;
    let resumed = train(load_model()?, &mut saved);
    let fresh = train(load_model()?, &mut AdamConfig::new().init());
    let report = |(model, losses): (Mlp<B>, Vec<f64>)| json!({ "losses": losses, "output": values(model.forward(fixed_input([4, 8], &training_device::<B>()))) });
    Ok(json!({ "resumed": report(resumed), "fresh": report(fresh) }))
}

fn train(mut model: Mlp<B>, optimizer: &mut impl MlpOptimizer) -> (Mlp<B>, Vec<f64>) {
    let device = training_device::<B>();
    let mut losses = Vec::new();
    for _ in 0..STEPS {
        let error = model.forward(fixed_input([4, 8], &device)) - fixed_input([8, 4], &device).transpose() * 3.0;
        let loss = (error.clone() * error).sum();
        losses.extend(values(loss.clone()));
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        model = files::step(optimizer, model, gradients);
    }
    (model, losses)
}
