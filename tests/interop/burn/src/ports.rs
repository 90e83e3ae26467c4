//! The destinations of ports from PyTorch and the subjects of sketches, for Burn 0.21 alone.

#[path = "models/example_mnist.rs"]
mod example_mnist;
#[path = "models/resnet.rs"]
mod resnet;
#[path = "models/settings.rs"]
mod settings;
#[path = "models/tagger.rs"]
mod tagger;

use crate::backend::{fixed_input, Cpu as B};
use crate::forward::{by_name, judge, save_and_judge, single, subject, Subject};
use crate::{report, Outcome};
use burn::prelude::*;
use serde_json::Value;
use std::path::Path;

subject!(example_mnist::ExampleMnist<B>, [2, 1, 28, 28], single);
subject!(resnet::ResNet<B>, [1, 3, 64, 64], single);
subject!(settings::Settings<B>, [2, 8, 6], by_name);
subject!(tagger::Tagger<B>, [1, 5, 8], single);

pub fn run(model: &str, action: &str, files: &[&str]) -> Outcome<()> {
    match model {
        "example_mnist" => run_on::<example_mnist::ExampleMnist<B>>(action, files),
        "resnet" => run_on::<resnet::ResNet<B>>(action, files),
        "settings" => run_on::<settings::Settings<B>>(action, files),
        "tagger" => run_on::<tagger::Tagger<B>>(action, files),
        _ => Err(format!("no model {model}").into()),
    }
}

fn run_on<M: Subject>(action: &str, files: &[&str]) -> Outcome<()> {
    for file in files.iter().map(Path::new) {
        report(|| if action == "save" { save_and_judge::<M>(file) } else { judge::<M>(file) });
    }
    Ok(())
}
