//! The destinations of ports from PyTorch and the subjects of sketches, from Burn 0.21 on. The twins in PyTorch are in
//! ../../torch_models.py.

#[path = "models/example_mnist.rs"]
mod example_mnist;
#[path = "models/folded.rs"]
mod folded;
#[path = "models/projections.rs"]
mod projections;
#[path = "models/resnet.rs"]
mod resnet;
#[path = "models/settings.rs"]
mod settings;
#[path = "models/squares.rs"]
mod squares;
#[path = "models/tagger.rs"]
mod tagger;
#[path = "models/transformers.rs"]
mod transformers;

use crate::backend::{fixed_input, Cpu as B};
use crate::forward::{judge, judge_as_loaded, save_and_judge, single, subject, Subject};
use crate::models::{mlp::Mlp, mnist::MnistCnn};
use crate::{report, Outcome};
use burn::nn::transformer::{TransformerEncoderConfig, TransformerEncoderLayer};
use burn::prelude::*;
use serde_json::Value;
use std::path::Path;

subject!(example_mnist::ExampleMnist<B>, [2, 1, 28, 28], single);
subject!(folded::Folded<B>, [3, 2, 5], single);
subject!(projections::Projections<B>, [3, 4], single);
subject!(resnet::ResNet<B>, [1, 3, 64, 64], single);
subject!(settings::Settings<B>, [2, 8, 6], crate::forward::by_name);
subject!(squares::Squares<B, true>, [3, 16], single);
subject!(squares::Squares<B, false>, [3, 16], single);
subject!(tagger::Tagger<B>, [1, 5, 8], single);
subject!(transformers::Encoder<B, true>, [2, 5, 8], single);
subject!(transformers::Encoder<B, false>, [2, 5, 8], single);
subject!(transformers::Decoder<B, true>, [2, 5, 8], single);
subject!(transformers::Decoder<B, false>, [2, 5, 8], single);

/// A layer that is the whole model.
impl Subject for TransformerEncoderLayer<B> {
    fn build(device: &Device<B>) -> Self {
        Self::new(&TransformerEncoderConfig::new(8, 16, 2, 1).with_norm_first(true), device)
    }

    fn outputs(&self, device: &Device<B>) -> Value {
        single(self.forward(fixed_input([2, 5, 8], device), None, None).flatten(0, 1))
    }
}

pub fn run(model: &str, action: &str, files: &[&str]) -> Outcome<()> {
    let run_on_model = match model {
        "decoder" => run_on::<transformers::Decoder<B, false>>,
        "decoder_norm_first" => run_on::<transformers::Decoder<B, true>>,
        "encoder" => run_on::<transformers::Encoder<B, false>>,
        "encoder_norm_first" => run_on::<transformers::Encoder<B, true>>,
        "example_mnist" => run_on::<example_mnist::ExampleMnist<B>>,
        "folded" => run_on::<folded::Folded<B>>,
        "layer_norm_first" => run_on::<TransformerEncoderLayer<B>>,
        "mlp" => run_on::<Mlp<B>>,
        "mnist" => run_on::<MnistCnn<B>>,
        "projections" => run_on::<projections::Projections<B>>,
        "resnet" => run_on::<resnet::ResNet<B>>,
        "settings" => run_on::<settings::Settings<B>>,
        "squares" => run_on::<squares::Squares<B, true>>,
        "squares_without_bias" => run_on::<squares::Squares<B, false>>,
        "tagger" => run_on::<tagger::Tagger<B>>,
        _ => return Err(format!("no model {model}").into()),
    };
    files.iter().for_each(|file| report(|| run_on_model(action, Path::new(file))));
    Ok(())
}

fn run_on<M: Subject>(action: &str, file: &Path) -> Outcome<Value> {
    match action {
        "save" => save_and_judge::<M>(file),
        "run" => judge_as_loaded::<M>(file),
        _ => judge::<M>(file),
    }
}
